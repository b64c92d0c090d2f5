//! A store that does not answer costs a run one deadline at most, and a live run usually none: it is tried
//! while the target is being watched.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use monitor_evidence::SharedError;
use monitor_issues::Server;
use monitor_model::Window;

use super::Storage;
use super::locations::Url;
use crate::Error;

/// A failure that comes faster than this is cheap to have again, and the store may be back by then.
const SLOW: Duration = Duration::from_secs(1);
const REMEMBERED: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Outages {
    server: Outage,
    bucket: Outage,
}

/// When a store last let a deadline pass, with its name and the cause.
#[derive(Debug, Default)]
struct Outage(Mutex<Option<(Instant, [String; 2])>>);

impl Outage {
    fn recent(&self) -> Option<[String; 2]> {
        let last = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        last.filter(|(noticed, _)| noticed.elapsed() < REMEMBERED).map(|(_, told)| told)
    }

    fn note(&self, began: Instant, unreachable: Option<[&String; 2]>) {
        let slow = unreachable.filter(|_| began.elapsed() >= SLOW);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) =
            slow.map(|told| (Instant::now(), told.map(String::clone)));
    }
}

impl Storage {
    /// Tries the shared stores in the background. It changes nothing in them.
    pub(crate) fn look_ahead(&self) {
        let in_background = |probe: fn(&Self) -> Result<(), Error>| {
            let storage = self.hurried(&Window::endless());
            // Without the thread, the steps find out for themselves.
            let _ = std::thread::Builder::new().spawn(move || probe(&storage));
        };
        if self.locations.shares_issues() {
            in_background(|storage| storage.existing_issues().map(drop));
        }
        if self.locations.shares_evidence() {
            in_background(|storage| {
                let shared = storage.shared()?;
                storage
                    .with_bucket(|| shared.map(|shared| shared.contains("000000000000")).transpose())
                    .map(drop)
            });
        }
    }

    pub(super) fn with_server<T>(
        &self,
        url: &Url,
        connect: impl FnOnce(&Server) -> Result<T, monitor_issues::Error>,
    ) -> Result<T, Error> {
        use monitor_issues::Error::Unreachable;
        let (outage, [patience, statement]) = (&self.outages.server, self.deadlines());
        if let Some([store, cause]) = outage.recent().filter(|_| self.is_hurried) {
            return Err(Unreachable { store, cause }.into());
        }
        let (began, server) = (Instant::now(), url.server()?);
        let outcome = connect(&server.with_deadlines(patience, statement));
        outage.note(
            began,
            if let Err(Unreachable { store, cause }) = &outcome { Some([store, cause]) } else { None },
        );
        Ok(outcome?)
    }

    pub(super) fn with_bucket<T>(
        &self,
        work: impl FnOnce() -> Result<T, monitor_evidence::Error>,
    ) -> Result<T, Error> {
        use SharedError::Unreachable;
        use monitor_evidence::Error::Shared;
        let (outage, began) = (&self.outages.bucket, Instant::now());
        if let Some([store, cause]) = outage.recent().filter(|_| self.is_hurried) {
            return Err(Shared(Unreachable { store, cause }).into());
        }
        let outcome = work();
        outage.note(
            began,
            if let Err(Shared(Unreachable { store, cause })) = &outcome {
                Some([store, cause])
            } else {
                None
            },
        );
        Ok(outcome?)
    }
}

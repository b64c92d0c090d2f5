//! Tells the client of appends to the feed, whichever process made them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use monitor_engine::Error;
use monitor_feed::{Cancel, Feed};

use super::monitor_at;
use crate::failure::Failure;
use crate::toolsets::Updated;

/// The protocol's least time between two notices of one resource.
const SPACING: Duration = Duration::from_millis(250);
const ONE_WAIT: Duration = Duration::from_secs(3600);
const MOST_SUBSCRIPTIONS: usize = 1000;

/// What the client wants to hear of.
#[derive(Default)]
pub(super) struct Audience {
    by_uri: Mutex<BTreeMap<String, Updated>>,
    list_changed: OnceLock<Updated>,
}

impl Audience {
    pub(super) fn add(&self, uri: &str, updated: Updated) -> Result<(), Failure> {
        let mut by_uri = self.by_uri();
        if by_uri.len() >= MOST_SUBSCRIPTIONS && !by_uri.contains_key(uri) {
            return Err(Failure::invalid(format!(
                "{MOST_SUBSCRIPTIONS} resources are subscribed to; drop some"
            )));
        }
        by_uri.insert(uri.into(), updated);
        Ok(())
    }

    pub(super) fn remove(&self, uri: &str) {
        self.by_uri().remove(uri);
    }

    pub(super) fn on_list_change(&self, tell: Updated) {
        self.list_changed.get_or_init(|| tell);
    }

    fn tell_of(&self, monitors: &[String]) {
        let has_grown = |uri: &str| monitors.iter().any(|monitor| monitor_at(uri) == Some(monitor));
        self.by_uri().iter().filter(|(uri, _)| has_grown(uri)).for_each(|(_, updated)| updated());
    }

    fn by_uri(&self) -> MutexGuard<'_, BTreeMap<String, Updated>> {
        self.by_uri.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// They are sent until this is dropped.
pub(super) struct Notices(Cancel);

impl Notices {
    pub(super) fn start(feed: Feed, audience: Arc<Audience>) -> Result<Self, Failure> {
        let mut head = feed.head().map_err(Error::from)?;
        let (mut listed, stop) = (feed.resources().map_err(Error::from)?, Cancel::new());
        let notices = Self(stop.clone());
        let work = move || {
            while !stop.is_cancelled() {
                // The client meets a broken store in its own calls.
                if let Ok(Some(appended)) = feed.wait_for_append(head, ONE_WAIT, &stop) {
                    head = appended.head;
                    if let Some(now) = feed.resources().ok().filter(|now| *now != listed) {
                        listed = now;
                        audience.list_changed.get().inspect(|tell| tell());
                    }
                    audience.tell_of(&appended.monitors);
                }
                thread::sleep(SPACING);
            }
        };
        thread::Builder::new().name("notices".into()).spawn(work).map_err(Failure::internal)?;
        Ok(notices)
    }
}

impl Drop for Notices {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

//! Tests both stores, for `doctor`.

use std::path::Path;
use std::time::Instant;

use monitor_issues::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Storage;
use super::locations::IssueLocation;
use crate::{Engine, Error};

/// Whether issues and evidence can be stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StoreChecks {
    /// The issue store.
    pub issues: StoreCheck,
    /// The evidence store.
    pub evidence: StoreCheck,
}

/// The test of one store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StoreCheck {
    /// `sqlite`, `postgres`, `files` or `s3`.
    pub kind: String,
    /// Its path, or its URL without credentials. Null if the setting cannot be read.
    pub location: Option<String>,
    /// Whether it can be read and written.
    pub ok: bool,
    /// Why not, and what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How many occurrences or bundles are waiting on this machine for `monitor sync`.
    pub waiting: usize,
    /// How long the test took.
    pub duration_ms: u64,
}

impl Engine {
    /// Tests both stores at once. It leaves nothing in them.
    pub(crate) fn check_stores(&self) -> StoreChecks {
        std::thread::scope(|scope| {
            let issues = scope.spawn(|| self.storage.check_issues());
            let evidence = self.storage.check_evidence();
            StoreChecks {
                issues: issues.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                evidence,
            }
        })
    }
}

impl Storage {
    fn check_issues(&self) -> StoreCheck {
        let waiting = self.waiting().and_then(|waiting| waiting.occurrences()).map_or(0, |files| files.len());
        match &self.locations.issues {
            IssueLocation::Server(url) => {
                let location = url.server().ok().map(|server| server.to_string());
                StoreCheck::of("postgres", location, waiting, || {
                    self.locations.issues().and_then(|_| self.with_server(url, Store::check_server))
                })
            }
            IssueLocation::File(path) => {
                let location = path.as_ref().ok().map(|path| path.to_string_lossy().into_owned());
                StoreCheck::of("sqlite", location, waiting, || match self.existing_issues()? {
                    Some(store) => Ok(store.check_writable()?),
                    None => path.clone()?.parent().map_or(Ok(()), check_folder),
                })
            }
        }
    }

    fn check_evidence(&self) -> StoreCheck {
        let waiting = self.waiting().and_then(|waiting| waiting.bundles()).map_or(0, |ids| ids.len());
        let (kind, location) = match self.locations.shares_evidence() {
            true => ("s3", self.locations.bucket().ok().flatten().map(|bucket| bucket.to_string())),
            false => {
                ("files", self.archive().ok().map(|archive| archive.dir().to_string_lossy().into_owned()))
            }
        };
        StoreCheck::of(kind, location, waiting, || {
            // A shared bundle is written here first.
            check_folder(self.archive()?.dir())?;
            Ok(self.shared()?.map_or(Ok(()), |shared| shared.check())?)
        })
    }
}

impl StoreCheck {
    fn of(
        kind: &str,
        location: Option<String>,
        waiting: usize,
        test: impl FnOnce() -> Result<(), Error>,
    ) -> Self {
        let began = Instant::now();
        let error = test().err().map(|error| error.to_string());
        Self {
            kind: kind.into(),
            location,
            ok: error.is_none(),
            error,
            waiting,
            duration_ms: began.elapsed().as_millis() as u64,
        }
    }
}

/// Whether files can be written in `folder`, or in the folder that it would be created in.
fn check_folder(folder: &Path) -> Result<(), Error> {
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(folder);
    let written =
        tempfile::tempfile_in(nearest).and_then(|mut file| std::io::Write::write_all(&mut file, b"probe"));
    written.map_err(|cause| Error::unwritable(nearest, cause))
}

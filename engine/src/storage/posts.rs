//! The webhooks of new issues, kept on the disk until their receiver has taken them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use monitor_model::read_capped;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Storage;
use super::waiting::{Claim, MAX_BYTES, json_files, names_in, put_json};
use crate::{Engine, Error};

const FOLDER: &str = "posts";
const SCHEMA_VERSION: u64 = 1;

/// What waits for a receiver.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Letter {
    /// A capture is about to be recorded. If its watcher dies, the next one asks the store what became of it.
    Expected {
        /// The capture.
        capture_id: String,
        /// The alert that led to it.
        alert: Value,
    },
    /// It is ready to go.
    Ready {
        /// The same in each attempt, so that a receiver can tell a repeat.
        key: String,
        /// What is posted.
        body: Value,
    },
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    schema_version: u64,
    #[serde(flatten)]
    letter: Letter,
}

/// The letters for one receiver.
#[derive(Debug)]
pub struct PostQueue(PathBuf);

impl PostQueue {
    /// Puts a letter on the disk. No other watcher takes it while the claim is held.
    pub fn add(&self, letter: Letter) -> Result<Claim, Error> {
        put_json(&self.0, &Envelope { schema_version: SCHEMA_VERSION, letter })
    }

    /// The letters that no watcher has claimed, oldest first.
    pub fn unclaimed(&self) -> Result<impl Iterator<Item = (Claim, Letter)> + use<>, Error> {
        Ok(json_files(&self.0)?.into_iter().filter_map(|path| {
            let claim = Claim::take(&path)?;
            let envelope: Envelope = serde_json::from_slice(&read(&path)?).ok()?;
            (envelope.schema_version == SCHEMA_VERSION).then_some((claim, envelope.letter))
        }))
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    File::open(path).and_then(|file| read_capped(file, MAX_BYTES)).ok()
}

impl Engine {
    /// The queue of a receiver. Its name must not be its URL, which is usually the credential.
    pub fn post_queue(&self, receiver: &str) -> Result<PostQueue, Error> {
        Ok(PostQueue(self.storage.locations.waiting.clone()?.join(FOLDER).join(receiver)))
    }
}

impl Storage {
    /// Deletes every letter that names one of these issues or bundles.
    pub(super) fn drop_posts(&self, ids: &[String]) -> Result<(), Error> {
        let Ok(folder) = self.locations.waiting.as_ref().map(|waiting| waiting.join(FOLDER)) else {
            return Ok(());
        };
        for receiver in names_in(&folder)? {
            for path in json_files(&folder.join(receiver))? {
                let text = String::from_utf8_lossy(&read(&path).unwrap_or_default()).into_owned();
                if ids.iter().any(|id| text.contains(id)) {
                    fs::remove_file(&path).map_err(|cause| Error::unwritable(&path, cause))?;
                }
            }
        }
        Ok(())
    }
}

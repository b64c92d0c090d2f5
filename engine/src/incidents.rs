//! The archive of bundles: list, check, copy, expire and move them.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use jiff::Timestamp;
use monitor_evidence::{Entry, Listing, Manifest, NewBundle, Trigger, Ttl};
use monitor_model::{INCIDENT_URI_PREFIX, RunContext, Stash, Window, bytes_text, clip, mask_json};
use schemars::JsonSchema;
use serde::Serialize;

use crate::pipeline::{json_bytes, unique_capture_id};
use crate::storage::vault;
use crate::{Engine, Error, context};

/// A list of bundles.
#[derive(Clone, Debug)]
pub struct Incidents {
    /// Newest first.
    pub rows: Vec<IncidentRow>,
    /// Why each of the others cannot be listed.
    pub damaged: Vec<String>,
}

/// A bundle in a list. It has the fields of a row of `fcheap list` too.
#[derive(Clone, Debug, Serialize)]
pub struct IncidentRow {
    /// What opens it.
    pub uri: String,
    /// The archive's record of it.
    #[serde(flatten)]
    pub entry: Entry,
    tool: &'static str,
    total_size: u64,
}

impl IncidentRow {
    /// What it holds, in a sentence.
    pub fn about(&self) -> &str {
        self.entry.summary.as_deref().or(self.entry.note.as_deref()).unwrap_or("a snapshot of the machine")
    }
}

impl From<Listing> for Incidents {
    fn from(listing: Listing) -> Self {
        let row = |entry: Entry| IncidentRow {
            uri: format!("{INCIDENT_URI_PREFIX}{}", entry.id),
            tool: "monitor",
            total_size: entry.size_bytes,
            entry,
        };
        Self {
            rows: listing.entries.into_iter().map(row).collect(),
            damaged: listing.damaged.iter().map(ToString::to_string).collect(),
        }
    }
}

/// A bundle that has just been verified.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct IncidentDetail {
    /// Always true: a bundle that does not verify is an error.
    pub verified: bool,
    /// Where it is, and its files.
    #[serde(flatten)]
    pub stash: Stash,
    /// What it is about.
    pub manifest: Manifest,
}

/// The outcome of `monitor stash`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ManualStash {
    /// When the snapshot was taken.
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    /// The bundle, unless it could not be written.
    pub stash: Option<Stash>,
    /// Why there is no bundle, or no copy in file.cheap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stash_error: Option<String>,
    /// The bundle's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_path: Option<String>,
    /// The bundle's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry_id: Option<String>,
}

/// The outcome of trying a pending copy again.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Resumed {
    /// Whether file.cheap has the bundle now.
    pub resumed: bool,
    /// The bundle's id.
    pub id: String,
    /// The bundle, with its copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stash: Option<Stash>,
    /// Why it is still pending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What became of the bundles whose time had run out.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Pruned {
    /// The ids of those that were removed.
    pub removed: Vec<String>,
    /// The ids of those that stay, as the first or the latest evidence of an open issue.
    pub kept: Vec<String>,
}

impl Engine {
    /// Every bundle, newest first.
    pub fn incidents(&self) -> Result<Incidents, Error> {
        Ok(self.storage.archive()?.list()?.into())
    }

    /// The bundles that file.cheap has yet to take.
    pub fn pending_incidents(&self) -> Result<Incidents, Error> {
        Ok(self.storage.archive()?.pending()?.into())
    }

    /// Reads a whole bundle and checks every hash.
    pub fn verify_incident(&self, reference: &Path) -> Result<IncidentDetail, Error> {
        let bundle = self.storage.open_bundle(reference)?;
        Ok(IncidentDetail { verified: true, stash: bundle.stash(), manifest: bundle.manifest().clone() })
    }

    /// A file of a bundle that has just been verified, unless it is larger than `limit` bytes.
    pub fn incident_file(&self, reference: &Path, name: &str, limit: usize) -> Result<Vec<u8>, Error> {
        let bundle = self.storage.open_bundle(reference)?;
        let mistake = match bundle.file(name) {
            Some(bytes) if bytes.len() <= limit => return Ok(as_shown(name, bytes)),
            Some(_) => {
                format!(
                    "{name} is larger than {}; read it in {}",
                    bytes_text(limit as f64),
                    bundle.stash().local_path
                )
            }
            None => {
                format!(
                    "{} has no file {:?}; it has {}",
                    bundle.stash().uri,
                    clip(name, 80),
                    bundle.manifest().files.join(", ")
                )
            }
        };
        Err(Error::InvalidArgument(mistake))
    }

    /// Tries a bundle's copy to file.cheap again.
    pub fn resume_stash(&self, reference: &Path, run: &Window) -> Result<Resumed, Error> {
        let archive = self.storage.archive()?;
        let (stash, limitation) = vault::copy(&archive, archive.open(reference)?.stash(), run);
        let resumed = vault::holds(&stash);
        let error = limitation.filter(|_| !resumed).map(|limitation| limitation.to_string());
        Ok(Resumed { resumed, id: stash.registry_id.clone(), stash: resumed.then_some(stash), error })
    }

    /// Removes the bundles whose time has run out, except the first and the latest of each open issue.
    pub fn prune_incidents(&self) -> Result<Pruned, Error> {
        self.storage.prune(usize::MAX)
    }

    /// Stores a snapshot of the machine as a bundle.
    pub fn stash(&self, note: Option<String>, ttl: Option<Ttl>, run: &Window) -> ManualStash {
        let started_at = Timestamp::now();
        let mut bundle = NewBundle::new(Trigger::Manual, unique_capture_id(0), started_at);
        (bundle.note, bundle.context) = (note, context::from_environment(&RunContext::default()));
        bundle
            .files
            .push(("snapshot.json".into(), json_bytes(&monitor_host::snapshot(&Default::default(), run))));
        let saved = self
            .ttl_or_usual(ttl)
            .and_then(|ttl| self.storage.hurried(run).save(NewBundle { ttl: Some(ttl), ..bundle }, run));
        let (stash, stash_error) = match saved {
            Ok(saved) => (Some(saved.stash), saved.copy_error),
            Err(error) => (None, Some(error.to_string())),
        };
        let local_path = stash.as_ref().map(|stash| stash.local_path.clone());
        ManualStash {
            started_at,
            registry_id: stash.as_ref().map(|stash| stash.registry_id.clone()),
            local_path,
            stash,
            stash_error,
        }
    }

    /// A bundle as one archive file.
    pub fn export_incident(&self, reference: &Path) -> Result<(Stash, Vec<u8>), Error> {
        let (bundle, mut archive) = (self.storage.open_bundle(reference)?, Vec::new());
        bundle.export(&mut archive)?;
        Ok((bundle.stash(), archive))
    }

    /// Verifies an exported bundle, and adds it to the archive.
    pub fn import_incident(&self, path: &Path) -> Result<Stash, Error> {
        let opened = File::open(path).map_err(|cause| Error::unreadable(path, cause))?;
        self.storage.archive()?.import(BufReader::new(opened)).map_err(|error| match error {
            monitor_evidence::Error::BadImport(_) => Error::InvalidArgument(format!("{path:?}: {error}")),
            other => other.into(),
        })
    }
}

/// A bundle is never rewritten, so a file that was stored with a secret is masked as it is shown.
fn as_shown(name: &str, bytes: &[u8]) -> Vec<u8> {
    match name.ends_with(".json") {
        true => mask_json(&String::from_utf8_lossy(bytes)).into_owned().into_bytes(),
        false => monitor_formats::decode_to_keep(bytes.to_vec(), None)
            .map_or_else(|_| bytes.to_vec(), |(_, kept)| kept),
    }
}

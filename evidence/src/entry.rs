//! `entry.json`: the archive's record of a bundle, and all that can change after it was written.

use std::path::Path;

use jiff::Timestamp;
use monitor_model::{ArtifactRef, mask_json, read_capped};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::limits::MAX_MANIFEST_BYTES;
use crate::manifest::{SCHEMA_VERSION, newer_schema};
use crate::{Error, Manifest, Trigger, Ttl, disk};

pub(crate) const ENTRY: &str = "entry.json";
pub(crate) const BUNDLE_FOLDER: &str = "bundle";
pub(crate) const ID_DIGITS: usize = 12;
pub(crate) const COPY_URI_PREFIX: &str = "fcheap://stash/";

/// Where a bundle's copy in file.cheap stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CopyState {
    /// No copy was asked for.
    None,
    /// A save began, and failed or never finished.
    Pending,
    /// file.cheap has it.
    Saved,
}

/// The archive's record of a bundle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// The format's version.
    pub schema_version: u32,
    /// The first 12 digits of the tree hash.
    pub id: String,
    /// The SHA-256 over all the bundle's files.
    pub tree_hash: String,
    /// `monitor-<trigger>-<id>`, its name in file.cheap.
    pub name: String,
    /// The bundle's folder.
    pub bundle_path: String,
    /// The size of all its files.
    pub size_bytes: u64,
    /// How many files it has.
    pub file_count: usize,
    /// Labels to find it by.
    pub tags: Vec<String>,
    /// How long it is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub ttl: Option<Ttl>,
    /// What made it.
    pub trigger: Trigger,
    /// When it was made.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// When it may be removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
    /// The user's note.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What was found, in one sentence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Where its copy in file.cheap stands.
    pub copy: CopyState,
    /// How many saves to file.cheap began.
    pub attempts: u32,
    /// When the last one began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub last_attempt_at: Option<Timestamp>,
    /// Why the last one failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    /// The id of the copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stash_id: Option<String>,
    /// file.cheap's validated reference to the copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact_ref: Option<ArtifactRef>,
    /// The issue stores that cite it. Absent from an entry of monitor 0.1, which did not note them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cited_by: Option<Vec<Citer>>,
}

/// An issue store that cites a bundle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Citer {
    /// The store's id.
    pub store: String,
    /// Its file, unless it is on a server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl Entry {
    pub(crate) fn new(manifest: &Manifest, tree_hash: String, size_bytes: u64, bundle: &Path) -> Self {
        let id: String = tree_hash.chars().take(ID_DIGITS).collect();
        Self {
            schema_version: SCHEMA_VERSION,
            name: format!("monitor-{}-{id}", manifest.trigger),
            tags: tags(manifest, &id),
            id,
            tree_hash,
            bundle_path: bundle.to_string_lossy().into_owned(),
            size_bytes,
            file_count: manifest.files.len(),
            ttl: manifest.ttl,
            trigger: manifest.trigger,
            created_at: manifest.created_at,
            expires_at: manifest.ttl.and_then(|ttl| ttl.expires_at(manifest.created_at)),
            note: manifest.note.clone(),
            summary: text_of(manifest.diagnosis.as_ref(), "summary").map(str::to_owned),
            copy: CopyState::None,
            attempts: 0,
            last_attempt_at: None,
            last_error: None,
            stash_id: None,
            artifact_ref: None,
            cited_by: None,
        }
    }

    /// `fcheap://stash/<id>`, once file.cheap has a copy.
    pub fn copy_uri(&self) -> Option<String> {
        self.stash_id.as_ref().map(|id| format!("{COPY_URI_PREFIX}{id}"))
    }

    /// Reads the entry in `slot`, the archive's folder for one bundle.
    pub(crate) fn read(slot: &Path) -> Result<Self, Error> {
        let path = slot.join(ENTRY);
        let damaged = |cause: String| Error::DamagedEntry { path: path.clone(), cause };
        let bytes = disk::open_regular(&path)
            .and_then(|file| read_capped(file, 2 * MAX_MANIFEST_BYTES))
            .map_err(|cause| damaged(cause.to_string()))?;
        let parsed = serde_json::from_str::<Self>(&mask_json(&String::from_utf8_lossy(&bytes)));
        if !parsed.as_ref().is_ok_and(|entry| entry.schema_version == SCHEMA_VERSION)
            && let Some(found) = newer_schema(&bytes)
        {
            return Err(Error::NewerSchema { file: path, found });
        }
        let mut entry = parsed.map_err(|cause| damaged(cause.to_string()))?;
        if slot.file_name() != Some(entry.id.as_ref()) || !entry.tree_hash.starts_with(&entry.id) {
            return Err(damaged("it describes another bundle".to_owned()));
        }
        // The archive may have been moved since.
        entry.bundle_path = slot.join(BUNDLE_FOLDER).to_string_lossy().into_owned();
        Ok(entry)
    }

    pub(crate) fn write(&self, path: &Path) -> Result<(), Error> {
        serde_json::to_vec_pretty(self)
            .map_err(std::io::Error::from)
            .and_then(|json| disk::write_private(path, &json))
            .map_err(crate::error::failed("write", path))
    }
}

fn tags(manifest: &Manifest, id: &str) -> Vec<String> {
    let context = &manifest.context;
    let trigger = manifest.trigger.to_string();
    let codebase = manifest.codebase_root.as_deref().and_then(|root| Path::new(root).file_name()?.to_str());
    let labelled = [
        ("snapshot", Some(id)),
        ("trigger", Some(&*trigger)),
        ("alert", text_of(manifest.alert.as_ref(), "rule")),
        ("confidence", text_of(manifest.diagnosis.as_ref(), "confidence")),
        ("runtime", manifest.runtime.as_deref()),
        ("codebase", codebase),
        ("env", context.environment.as_deref()),
        ("deploy", context.deployment_id.as_deref()),
        ("run", context.run_id.as_deref()),
        ("step", context.step_id.as_deref()),
        ("suite", context.suite.as_deref()),
        ("attempt", context.attempt.as_deref()),
        ("release", context.release.as_deref()),
        ("service", context.service.as_deref()),
        ("git", context.git_sha.as_deref()),
    ];
    let derived = labelled.into_iter().filter_map(|(label, value)| Some(format!("{label}:{}", value?)));
    let mut tags: Vec<_> = ["monitor-incident".to_owned()].into_iter().chain(derived).collect();
    let given: Vec<_> = manifest.tags.iter().filter(|tag| !tags.contains(tag)).cloned().collect();
    tags.extend(given);
    tags
}

fn text_of<'a>(object: Option<&'a Value>, key: &str) -> Option<&'a str> {
    object?.get(key)?.as_str()
}

//! `manifest.json`: what a bundle is about and what it holds, sealed with a checksum of its own.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use monitor_model::{INCIDENT_KIND, RunContext, mask_json, sha256_hex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::limits::Budget;
use crate::{Flaw, Ttl};

pub(crate) const MANIFEST: &str = "manifest.json";
pub(crate) const SCHEMA_VERSION: u32 = 1;
const SNAPSHOT: &str = "snapshot.json";
const RAW_PROFILE: &str = "profile.data";

// A manifest ends in its seal, the SHA-256 of all the bytes before `SEAL_START`:
//
//   ],
//   "manifest_sha256": "9f2c…"
// }
const SEAL_START: &str = ",\n  \"manifest_sha256\": \"";
const SEAL_END: &str = "\"\n}\n";

/// A bundle's files by name, in the order of the tree hash.
pub(crate) type Contents = BTreeMap<String, Vec<u8>>;

/// What made a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// An investigation or a replay.
    Investigate,
    /// `monitor stash`.
    Manual,
    /// An alert rule.
    Alert,
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Investigate => "investigate",
            Self::Manual => "manual",
            Self::Alert => "alert",
        })
    }
}

/// A bundle to be written.
#[derive(Clone, Debug)]
pub struct NewBundle {
    /// What made it.
    pub trigger: Trigger,
    /// Identifies the capture, so that replaying the bundle records it once.
    pub capture_id: String,
    /// When it was made.
    pub created_at: Timestamp,
    /// How long it is kept. `None` is for ever.
    pub ttl: Option<Ttl>,
    /// The user's note.
    pub note: Option<String>,
    /// Labels, such as `pid:42`, beyond those that follow from the other fields.
    pub tags: Vec<String>,
    /// The context of the run.
    pub context: RunContext,
    /// What was found.
    pub diagnosis: Option<Value>,
    /// The alert that made it.
    pub alert: Option<Value>,
    /// How the profile was taken.
    pub profile_method: Option<String>,
    /// The codebase's folder.
    pub codebase_root: Option<String>,
    /// The target's runtime.
    pub runtime: Option<String>,
    /// The target's entry point.
    pub main_script: Option<String>,
    /// Names and contents. Every bundle has a `snapshot.json`: it holds `{}` unless one is given.
    pub files: Vec<(String, Vec<u8>)>,
}

/// The size and hash that a file must have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DeclaredFile {
    /// Its name.
    pub name: String,
    /// Its size.
    pub size_bytes: u64,
    /// Its SHA-256, in hex.
    pub sha256: String,
}

/// What a bundle says about itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// The format's version.
    pub schema_version: String,
    /// `monitor.incident`.
    pub kind: String,
    /// What made the bundle.
    pub trigger: Trigger,
    /// The alert that made it, or null.
    pub alert: Option<Value>,
    /// Identifies the capture.
    pub capture_id: String,
    /// When it was made.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// How long it is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub ttl: Option<Ttl>,
    /// The user's note.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Labels beyond those that follow from the other fields.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// What was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Value>,
    /// The context of the run.
    #[serde(default)]
    pub context: RunContext,
    /// How the profile was taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile_method: Option<String>,
    /// The codebase's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub codebase_root: Option<String>,
    /// The target's runtime.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
    /// The target's entry point.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub main_script: Option<String>,
    /// The file that holds the raw profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw_profile: Option<String>,
    /// Every file's name, the manifest's too.
    pub files: Vec<String>,
    /// Every file but the manifest.
    pub artifacts: Vec<DeclaredFile>,
}

impl NewBundle {
    /// A bundle with no files and no labels, kept for ever.
    pub fn new(trigger: Trigger, capture_id: impl Into<String>, created_at: Timestamp) -> Self {
        Self {
            trigger,
            capture_id: capture_id.into(),
            created_at,
            ttl: None,
            note: None,
            tags: Vec::new(),
            context: RunContext::default(),
            diagnosis: None,
            alert: None,
            profile_method: None,
            codebase_root: None,
            runtime: None,
            main_script: None,
            files: Vec::new(),
        }
    }

    /// All of the bundle's files, with the sealed manifest. Every document is masked here, whoever made it.
    pub(crate) fn into_contents(mut self) -> Result<Contents, Flaw> {
        if !self.files.iter().any(|(name, _)| name == SNAPSHOT) {
            self.files.push((SNAPSHOT.to_owned(), b"{}".to_vec()));
        }
        for (_, bytes) in self.files.iter_mut().filter(|(name, _)| name.ends_with(".json")) {
            if let Ok(Cow::Owned(masked)) = str::from_utf8(bytes).map(mask_json) {
                *bytes = masked.into_bytes();
            }
        }
        let mut budget = Budget::default();
        self.files.iter().try_for_each(|(name, bytes)| budget.admit(name, bytes.len() as u64))?;
        let mut contents: Contents = self.files.into_iter().collect();
        let mut files: Vec<_> = contents.keys().cloned().chain([MANIFEST.to_owned()]).collect();
        files.sort();
        let manifest = Manifest {
            schema_version: SCHEMA_VERSION.to_string(),
            kind: INCIDENT_KIND.to_owned(),
            trigger: self.trigger,
            alert: self.alert,
            capture_id: self.capture_id,
            created_at: self.created_at,
            ttl: self.ttl,
            note: self.note,
            tags: self.tags,
            diagnosis: self.diagnosis,
            context: self.context,
            profile_method: self.profile_method,
            codebase_root: self.codebase_root,
            runtime: self.runtime,
            main_script: self.main_script,
            raw_profile: contents.contains_key(RAW_PROFILE).then(|| RAW_PROFILE.to_owned()),
            files,
            artifacts: contents.iter().map(|(name, bytes)| DeclaredFile::of(name, bytes)).collect(),
        }
        .seal()?;
        budget.admit(MANIFEST, manifest.len() as u64)?;
        contents.insert(MANIFEST.to_owned(), manifest);
        Ok(contents)
    }
}

impl DeclaredFile {
    pub(crate) fn of(name: &str, bytes: &[u8]) -> Self {
        Self { name: name.to_owned(), size_bytes: bytes.len() as u64, sha256: sha256_hex(bytes) }
    }
}

impl Manifest {
    fn seal(&self) -> Result<Vec<u8>, Flaw> {
        let json = serde_json::to_string_pretty(self).map_err(bad)?;
        let json = mask_json(&json);
        let body = json.strip_suffix("\n}").ok_or_else(|| bad("it is not an object"))?;
        Ok(format!("{body}{SEAL_START}{}{SEAL_END}", sha256_hex(body.as_bytes())).into_bytes())
    }

    /// Reads a manifest in which no byte has changed.
    pub(crate) fn unseal(bytes: &[u8]) -> Result<Self, Flaw> {
        let text = str::from_utf8(bytes).map_err(bad)?;
        let (body, expected) = text
            .strip_suffix(SEAL_END)
            .and_then(|rest| rest.rsplit_once(SEAL_START))
            .ok_or_else(|| bad("it does not end in its checksum"))?;
        let found = sha256_hex(body.as_bytes());
        if found != expected {
            return Err(Flaw::Changed { file: MANIFEST.to_owned(), expected: expected.to_owned(), found });
        }
        // A bundle is never rewritten, so one that was stored with a secret is masked as it is read.
        let manifest: Self = serde_json::from_str(&mask_json(text)).map_err(bad)?;
        if manifest.kind != INCIDENT_KIND || manifest.schema_version != SCHEMA_VERSION.to_string() {
            return Err(bad(format!("it is version {} of {}", manifest.schema_version, manifest.kind)));
        }
        let mut hashed: Vec<_> =
            manifest.artifacts.iter().map(|file| &*file.name).chain([MANIFEST]).collect();
        hashed.sort_unstable();
        if manifest.files != hashed || hashed.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(bad("its files and its artifacts differ"));
        }
        Ok(manifest)
    }
}

/// The `schema_version` of a manifest or an entry, if it is later than this monitor's.
pub(crate) fn newer_schema(json: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Versioned {
        schema_version: Value,
    }
    let version = match serde_json::from_slice::<Versioned>(json).ok()?.schema_version {
        Value::String(text) => text,
        other => other.to_string(),
    };
    (version.parse::<f64>().ok()? > f64::from(SCHEMA_VERSION)).then_some(version)
}

fn bad(cause: impl ToString) -> Flaw {
    Flaw::BadManifest { cause: cause.to_string() }
}

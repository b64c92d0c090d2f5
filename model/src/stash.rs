//! References to stored evidence.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The kind of every bundle.
pub const INCIDENT_KIND: &str = "monitor.incident";
/// What a bundle's id follows in its URI.
pub const INCIDENT_URI_PREFIX: &str = "monitor://incidents/";

/// One file of a bundle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Artifact {
    /// The file's name.
    pub name: String,
    /// Its size.
    pub size_bytes: u64,
    /// Its SHA-256, in hex.
    pub sha256: String,
    /// Whether it was read back and found to match.
    pub verified: bool,
}

/// A stored bundle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stash {
    /// `monitor://incidents/<id>`.
    pub uri: String,
    /// The bundle's id: the first 12 digits of its tree hash.
    pub registry_id: String,
    /// The id of its copy in file.cheap, else `registry_id`.
    pub stash_id: String,
    /// The SHA-256 over all its files.
    pub tree_hash: String,
    /// `fcheap://stash/<id>` when file.cheap has a copy, else `local_path`.
    pub path: String,
    /// The bundle's folder.
    pub local_path: String,
    /// The size of all its files.
    pub size_bytes: u64,
    /// Labels to find it by.
    pub tags: Vec<String>,
    /// When it was made.
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// When `monitor incidents prune` may remove it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
    /// The user's note.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Its files.
    pub artifacts: Vec<Artifact>,
    /// file.cheap's validated reference to its copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact_ref: Option<ArtifactRef>,
}

/// file.cheap's ArtifactRefV1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ArtifactRef {
    /// `urn:filecheap.dev:artifact-ref:v1`.
    #[serde(rename = "$schema")]
    pub schema: String,
    /// 1.
    pub version: u32,
    /// `fcheap-local`.
    pub provider: String,
    /// `fcheap://stash/<artifact_id>`.
    pub uri: String,
    /// The stash's id.
    pub artifact_id: String,
    /// The kind of artifact.
    pub kind: String,
    /// The tool that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub producer: Option<ArtifactProducer>,
}

/// The tool behind an [`ArtifactRef`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ArtifactProducer {
    /// Its name.
    pub tool: String,
    /// Its version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The schema of what it stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native_schema: Option<String>,
    /// Its own id for what it stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native_id: Option<String>,
    /// The file to open first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entrypoint: Option<String>,
}

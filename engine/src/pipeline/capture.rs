//! What the first three steps leave, whether they ran on a process or on a file.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use monitor_codebase::Codebase;
use monitor_evidence::Bundle;
use monitor_model::{
    CodeMap, CommandEnding, Files, Finding, Recording, RunContext, Step, WindowSummary, sha256_hex,
};
use serde::{Deserialize, Serialize};

/// The input of the steps after the window. What it serialises to is a bundle's `case.json`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Capture {
    /// Equal for two runs only if they are of one and the same capture.
    pub(crate) capture_id: String,
    pub(crate) started_at: Timestamp,
    pub(crate) project: String,
    pub(crate) service: String,
    pub(crate) context: RunContext,
    pub(crate) host: Option<String>,
    /// The server that it was captured on, by its name in the settings of the monitor that asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) server: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) window: Option<WindowSummary>,
    pub(crate) touched: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<CommandEnding>,
    /// For a command that was watched to its end, how long it had run before the window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) missed: Option<Duration>,
    /// The steps so far.
    pub(crate) steps: Vec<Step>,
    /// A finding that stands, because the facts that it was made from are not in the recording.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) finding: Option<Finding>,
    /// The watcher's rule that made that finding, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rule: Option<String>,
    /// Where the recording is one profile, which the bundle holds as it came.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<ProfileFile>,
    #[serde(skip)]
    pub(crate) recording: Recording,
    #[serde(skip)]
    pub(crate) source: SourceCode,
    /// The bundle that it was read from.
    #[serde(skip)]
    pub(crate) stored: Option<Bundle>,
    /// A screen recording: its file name and bytes.
    #[serde(skip)]
    pub(crate) video: Option<(String, Vec<u8>)>,
}

/// A profile that did not come from a probe.
#[derive(Serialize, Deserialize)]
pub(crate) struct ProfileFile {
    /// Its name as a report's `profile_method`.
    pub(crate) method: String,
    pub(crate) code: CodeMap,
    #[serde(skip)]
    pub(crate) bytes: Vec<u8>,
}

/// Where the source can be read.
#[derive(Default)]
pub(crate) struct SourceCode {
    pub(crate) codebase: Option<Codebase>,
    /// Whether the codebase is inside a container, and not at the same path for monitor.
    pub(crate) is_contained: bool,
    /// The files as a live target sees them, for the source of its libraries.
    pub(crate) target_files: Option<Arc<dyn Files>>,
    /// Where the codebase is another than the one that the finding was made with: for each file as the finding has
    /// it, its path in this one.
    pub(crate) moved: Option<BTreeMap<String, String>>,
}

impl Capture {
    /// A capture with nothing in it.
    pub(crate) fn new(
        capture_id: String,
        started_at: Timestamp,
        project: String,
        service: String,
        context: RunContext,
    ) -> Self {
        Self {
            capture_id,
            started_at,
            project,
            context: RunContext { service: Some(service.clone()), ..context },
            service,
            host: None,
            server: None,
            window: None,
            touched: Vec::new(),
            command: None,
            missed: None,
            steps: Vec::new(),
            finding: None,
            rule: None,
            file: None,
            recording: Recording::default(),
            source: SourceCode::default(),
            stored: None,
            video: None,
        }
    }
}

/// No two live captures are the same one, even if they hold the same bytes.
pub(crate) fn unique_capture_id(pid: u32) -> String {
    let (host, now, random) = (monitor_host::hostname(), Timestamp::now(), RandomState::new().hash_one(pid));
    sha256_hex(format!("{host} {pid} {now} {random}").as_bytes())
}

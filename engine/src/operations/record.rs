//! Films the screen.

use std::time::Duration;

use monitor_adapters::recorder::{self, RecordError};
use monitor_model::{Limitation, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, analyze, artifacts};
use crate::target::open_allowed;
use crate::{Engine, Error, LONGEST_WINDOW, SHORTEST_WINDOW};

/// Asks for a [`ScreenRecording`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordRequest {
    /// The process that the recording is about.
    pub pid: u32,
    /// How long to film, brought within 1 s and 5 min.
    pub duration: Duration,
}

/// A video of the whole screen, or why there is none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScreenRecording {
    /// Whether there is a video.
    recording: bool,
    /// The process that it is about.
    pid: u32,
    /// Always `whole_screen`.
    scope: String,
    /// How long it was to be.
    duration_s: serde_json::Number,
    /// The video's path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bundle_id: Option<String>,
    /// Whether the file was seen to exist and not to be empty.
    artifact_verified: bool,
    /// Its size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    artifact_bytes: Option<u64>,
    /// Whether there is no recorder, display or permission.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    refused: bool,
    /// Which of them is missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// Why there is no video, or a shorter one.
    #[serde(flatten)]
    limitation: Option<Limitation>,
}

impl Operation for RecordRequest {
    const NAME: &str = "record";
    type Output = ScreenRecording;

    fn run(&self, _: &Engine, run: &Window) -> Result<ScreenRecording, Error> {
        open_allowed(self.pid)?;
        let stem = artifacts::new_stem("recordings", &self.pid.to_string())?;
        let window = run.dependant(self.length());
        let (video, limitation, refused) = match recorder::record(&stem, &window) {
            Ok(video) => (Some(video), window.cut_by().map(|cut| cut.limitation(window.elapsed())), false),
            Err(RecordError::Refused(why)) => (None, Some(why), true),
            Err(RecordError::Failed(why)) => (None, Some(why), false),
        };
        Ok(ScreenRecording {
            recording: video.is_some(),
            pid: self.pid,
            scope: "whole_screen".into(),
            duration_s: analyze::seconds(self.length()),
            bundle_id: video.as_ref().map(|video| video.path.to_string_lossy().into_owned()),
            artifact_verified: video.is_some(),
            artifact_bytes: video.map(|video| video.size_bytes),
            refused,
            reason: limitation.as_ref().filter(|_| refused).map(|why| format!("refused: {why}")),
            limitation,
        })
    }

    fn length(&self) -> Duration {
        self.duration.clamp(SHORTEST_WINDOW, LONGEST_WINDOW)
    }
}

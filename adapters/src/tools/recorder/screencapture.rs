//! Records a Mac's screen with the system's own screencapture.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use monitor_model::{Code, Limitation, Window};

use super::{RecordError, Recorder, Take, failed, supervise};
use crate::tools::{Environment, Tool};

/// Words by which screencapture shows that it may not see the screen.
const DENIALS: [&str; 5] = ["could not create", "permission", "not permitted", "not authorized", "declined"];

pub(super) struct Screencapture(Tool);

impl Screencapture {
    pub(super) fn find(environment: &Environment) -> Result<Self, Limitation> {
        environment.find("screencapture").map(Self).ok_or_else(|| {
            Limitation::new(Code::CompanionMissing, "screencapture is not on PATH", "add /usr/sbin to PATH")
        })
    }
}

impl Recorder for Screencapture {
    fn provider(&self) -> &'static str {
        "screencapture"
    }

    fn extension(&self) -> &'static str {
        "mov"
    }

    fn film(&self, file: &Path, length: Duration, window: &Window) -> Result<(), RecordError> {
        let seconds = length.as_secs_f64().ceil().to_string();
        let started = self.0.start(&[OsStr::new("-x"), OsStr::new("-V"), seconds.as_ref(), file.as_os_str()]);
        let Take { output, interrupted } = supervise(self.provider(), started, length, window, |_| true)?;

        let said = output.stderr.to_lowercase();
        if !file.exists() && DENIALS.iter().any(|denial| said.contains(denial)) {
            return Err(RecordError::Refused(Limitation::new(
                Code::PermissionDenied,
                format!("screencapture may not record the screen: {}", output.complaint()),
                "allow your terminal under System Settings, Privacy & Security, Screen Recording",
            )));
        }
        // One that the signal killed had no chance to complete its file.
        if output.status.success() || (interrupted && output.status.code().is_some()) {
            Ok(())
        } else {
            Err(failed(format!("screencapture failed with {}", output.complaint())))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::super::{Recording, record_with};
    use super::*;

    /// Records with a shell script in place of screencapture, which only a Mac has.
    fn record_by(script: &str) -> Result<Recording, RecordError> {
        let folder = tempfile::tempdir().unwrap();
        let (text, program) = (folder.path().join("text"), folder.path().join("screencapture"));
        fs::write(&text, format!("#!/bin/sh\n{script}\n")).unwrap();
        // Written by another process: a file that this one had open for writing may be busy when run.
        assert!(Command::new("install").args([text, program]).status().unwrap().success());
        let recorder = Screencapture::find(&Environment::default().with("PATH", folder.path())).unwrap();
        record_with(&recorder, &folder.path().join("video"), &Window::endless())
    }

    #[test]
    fn asks_for_a_silent_video_of_whole_seconds() {
        let recording = record_by(r#"[ "$1 $2 $3" = "-x -V 3600" ] && printf video > "$4""#).unwrap();
        assert_eq!((recording.size_bytes, recording.path.ends_with("video.mov")), (5, true));
    }

    #[test]
    fn a_denial_is_refused_and_an_empty_file_is_a_failure() {
        let denied = record_by("echo could not create image from display >&2; exit 1");
        assert!(matches!(denied, Err(RecordError::Refused(_))), "{denied:?}");
        assert!(matches!(record_by(r#": > "$4""#), Err(RecordError::Failed(_))));
    }
}

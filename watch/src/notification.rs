//! Desktop notifications. The text holds names that a process chose, so it only ever travels as an argument.

use std::process::{Command, Stdio};
use std::time::Duration;

use monitor_model::{Window, mask_and_clip, printable};

use crate::delivery::Failure;

const PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_TEXT: usize = 400;
const SCRIPT: &str =
    "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";

pub(crate) struct Notification {
    /// Starts with "monitor", so that no program takes it for an option.
    title: String,
    text: String,
}

impl Notification {
    pub(crate) fn new(subject: &str, text: &str) -> Self {
        Self {
            title: format!("monitor: {subject}"),
            text: printable(&mask_and_clip(text, LONGEST_TEXT)).into_owned(),
        }
    }

    fn command(&self) -> (&'static str, [String; 4]) {
        if cfg!(target_os = "macos") {
            return ("osascript", ["-e".into(), SCRIPT.into(), self.title.clone(), self.text.clone()]);
        }
        // notify-send expands backslashes in the text, and the desktop reads it as markup.
        let text =
            self.text.replace('\\', "\\\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        ("notify-send", ["--app-name=monitor".into(), "--".into(), self.title.clone(), text])
    }
}

/// A notification that comes late is of no use, so none is tried again.
pub(crate) fn show(notification: &Notification) -> Result<(), Failure> {
    let (program, arguments) = notification.command();
    let failed = |how: String| Failure { why: format!("{program} {how}"), retry_after: None };
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|cause| failed(format!("cannot be started: {cause}")))?;
    let wait = Window::of(PATIENCE);
    while matches!(child.try_wait(), Ok(None)) && wait.wait(Duration::from_millis(20)) {}
    let _ = child.kill();
    match child.wait() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(failed(format!("ended with {status}"))),
        Err(cause) => Err(failed(format!("was lost: {cause}"))),
    }
}

//! The command's process. It ends with all that it started when this is dropped.

use std::io::{self, BufReader, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::SyncSender;

use monitor_model::{clip, decode_text};
use rustix::process::{Pid, Signal, kill_process_group};

use super::Event;

const MOST_OUTPUT: u64 = 256 << 20;
const LAST_WORDS: i64 = 4096;

pub(super) struct Child {
    process: std::process::Child,
    errors: std::fs::File,
}

impl Child {
    /// The prompt goes to its input, since arguments are public. Each JSON value that it prints is an event.
    pub(super) fn start(
        mut command: Command,
        folder: &Path,
        prompt: &str,
        events: SyncSender<Event>,
    ) -> io::Result<Self> {
        let (mut input, errors) = (tempfile::tempfile_in(folder)?, tempfile::tempfile_in(folder)?);
        input.write_all(prompt.as_bytes())?;
        input.rewind()?;
        // An empty folder has no project whose settings and hooks it would take.
        command
            .current_dir(folder)
            .process_group(0)
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(errors.try_clone()?);
        #[cfg(target_os = "linux")]
        monitor_host::end_with_monitor(&mut command);
        let mut child = Self { process: command.spawn()?, errors };
        let output = child.process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        std::thread::Builder::new().name("command".into()).spawn(move || {
            let values =
                serde_json::Deserializer::from_reader(BufReader::new(output.take(MOST_OUTPUT))).into_iter();
            let said = values.map_while(Result::ok).map(Event::Said);
            said.chain([Event::Ended]).try_for_each(|event| events.send(event)).is_ok()
        })?;
        Ok(child)
    }

    /// The end of what it wrote to stderr.
    pub(super) fn last_words(&mut self) -> String {
        let mut bytes = Vec::new();
        let _ = self
            .errors
            .seek(io::SeekFrom::End(-LAST_WORDS))
            .or_else(|_| self.errors.seek(io::SeekFrom::Start(0)));
        let _ = (&self.errors).take(LAST_WORDS as u64).read_to_end(&mut bytes);
        let text = decode_text(&bytes);
        let lines = || text.lines().filter(|line| !line.trim().is_empty());
        let last = lines().rfind(|line| line.to_lowercase().contains("error")).or(lines().next_back());
        clip(last.unwrap_or("it said nothing"), 400).into()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // It is not reaped yet, so the id is still its own.
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        let _ = self.process.wait();
    }
}

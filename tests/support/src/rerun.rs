//! One test of the running test binary, in a process of its own.

use std::env;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

const FOLDER: &str = "MONITOR_TEST_RERUN_FOLDER";

/// A running test, which gets SIGKILL when this is dropped.
pub struct Rerun(Child);

impl Rerun {
    /// Starts the test of this full name, ignored or not, under a umask that hides nothing.
    pub fn start(test: &str, folder: &Path) -> Self {
        Self(command(&[], "umask 0", test, folder).spawn().unwrap())
    }

    /// In the started process, the folder that it was given.
    pub fn folder() -> Option<PathBuf> {
        env::var_os(FOLDER).map(PathBuf::from)
    }

    /// What follows `word` on the next line that has it.
    pub fn said(&mut self, word: &str) -> String {
        let unbuffered = BufReader::with_capacity(1, self.0.stdout.as_mut().unwrap());
        unbuffered.lines().find_map(|line| Some(line.ok()?.split_once(word)?.1.to_owned())).unwrap()
    }

    /// Ends its standard input.
    pub fn close_input(&mut self) {
        self.0.stdin = None;
    }
}

impl Drop for Rerun {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Runs `test` under `wrapper`, after the shell line `prelude`, to which the folder is `$0`.
pub(crate) fn command(wrapper: &[&str], prelude: &str, test: &str, folder: &Path) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).args(["sh", "-c", &format!("{prelude} && exec \"$@\"")]).arg(folder);
    command.arg(env::current_exe().unwrap()).args(["--include-ignored", "--nocapture", "--exact", test]);
    command.env(FOLDER, folder).stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

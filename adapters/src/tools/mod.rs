//! Finds outside programs and runs them within a deadline and a size cap.

pub mod codemap;
pub mod companions;
pub mod fcheap;
pub mod recorder;
pub mod ssh;
pub mod vecgrep;

mod companion;
mod group;
mod running;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use monitor_model::Window;

pub(crate) use companion::{Companion, resolve_root};
pub(crate) use running::{Output, RunError, Running, excerpt};

/// The variables with which outside programs are found and run. The default is monitor's own.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    overrides: BTreeMap<OsString, OsString>,
}

impl Environment {
    /// The same, with one variable set.
    #[must_use]
    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.overrides.insert(name.into(), value.into());
        self
    }

    /// The value of a variable, unless it is unset or empty.
    pub(crate) fn var(&self, name: &str) -> Option<OsString> {
        let value = self.overrides.get(OsStr::new(name)).cloned().or_else(|| env::var_os(name));
        value.filter(|value| !value.is_empty())
    }

    /// The program of that name on `PATH`.
    pub(crate) fn find(&self, name: &str) -> Option<Tool> {
        // A relative entry means the current folder, which may be the target's. The program gets the
        // same cleaned PATH, for its interpreter and whatever else it starts.
        let listed = self.var("PATH")?;
        let folders =
            env::join_paths(env::split_paths(&listed).filter(|folder| folder.is_absolute())).ok()?;
        let path = which::which_in_global(name, Some(&folders)).ok()?.find(|path| path.is_absolute())?;
        Some(Tool { path, environment: self.clone().with("PATH", folders), folder: None })
    }
}

/// A program that was found.
#[derive(Clone, Debug)]
pub(crate) struct Tool {
    path: PathBuf,
    environment: Environment,
    folder: Option<PathBuf>,
}

impl Tool {
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The same program, run with `folder` as its working folder.
    pub(crate) fn in_folder(self, folder: &Path) -> Self {
        Self { folder: Some(folder.to_owned()), ..self }
    }

    /// Starts it with a null stdin. Dropping the result ends it and all that it started.
    pub(crate) fn start(&self, args: &[impl AsRef<OsStr>]) -> Result<Running, RunError> {
        let mut command = Command::new(&self.path);
        command.args(args).envs(&self.environment.overrides);
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        Running::start(command)
    }

    /// Runs it until it exits, with any status, or the window ends.
    pub(crate) fn run(&self, args: &[impl AsRef<OsStr>], window: &Window) -> Result<Output, RunError> {
        if !window.is_open() {
            return Err(RunError::ended(window));
        }
        self.start(args)?.finish(window)
    }
}

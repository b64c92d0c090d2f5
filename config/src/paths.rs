//! monitor's folders, by the XDG rules on every system.

use std::ffi::OsString;
use std::path::PathBuf;

/// There is no folder to keep something in.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("monitor has nowhere to keep its files, because HOME is not set; set HOME or {0}")]
pub struct NoHome(&'static str);

/// Where monitor keeps things. Nothing is created until it is written.
#[derive(Clone, Debug)]
pub struct Paths {
    config: Result<PathBuf, NoHome>,
    data: Result<PathBuf, NoHome>,
    state: Result<PathBuf, NoHome>,
}

impl Paths {
    /// The folders that these variables name.
    pub fn from(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let absolute = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let folder = |name, under_home| {
            let base = absolute(name).or_else(|| Some(absolute("HOME")?.join(under_home)));
            base.map(|base| base.join("monitor")).ok_or(NoHome(name))
        };
        Self {
            config: folder("XDG_CONFIG_HOME", ".config"),
            data: folder("XDG_DATA_HOME", ".local/share"),
            state: folder("XDG_STATE_HOME", ".local/state"),
        }
    }

    /// The settings file.
    pub(crate) fn settings(&self) -> Result<PathBuf, NoHome> {
        Ok(self.config.clone()?.join("config.toml"))
    }

    /// The local issue store.
    pub fn issues(&self) -> Result<PathBuf, NoHome> {
        self.data("issues.db")
    }

    /// The local archive of bundles.
    pub fn incidents(&self) -> Result<PathBuf, NoHome> {
        self.state("incidents")
    }

    /// A file or folder that is worth a backup.
    pub fn data(&self, name: &str) -> Result<PathBuf, NoHome> {
        Ok(self.data.clone()?.join(name))
    }

    /// A file or folder that belongs to this machine.
    pub fn state(&self, name: &str) -> Result<PathBuf, NoHome> {
        Ok(self.state.clone()?.join(name))
    }
}

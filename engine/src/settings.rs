//! Reading and changing the settings.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use monitor_config::{Changed, Editor, Settings, SettingsError, duration_text};
use monitor_evidence::Ttl;
use serde_json::Value;

use crate::{Engine, Error, RunOptions};

/// `retention.evidence` as a bundle's time to live.
pub fn usual_ttl(settings: &Settings) -> Result<Ttl, Error> {
    let usual = settings.retention.evidence.map_or("never".into(), duration_text);
    usual.parse().map_err(|error| Error::InvalidArgument(format!("retention.evidence: {error}")))
}

impl Engine {
    /// The settings as the file has them now.
    pub fn settings(&self) -> Result<Settings, Error> {
        Ok(self.settings_file.read()?)
    }

    /// A folder among this user's data, which may not exist yet.
    pub fn data_folder(&self, name: &str) -> Result<std::path::PathBuf, Error> {
        Ok(monitor_config::Paths::from(|name| std::env::var_os(name)).data(name)?)
    }

    /// Where the settings file is, whether or not it exists or can be read.
    pub fn settings_path(&self) -> Result<&Path, Error> {
        Ok(self.settings_file.path()?)
    }

    /// One key, or every key of a section, with credentials hidden.
    pub fn setting(&self, key: &str) -> Result<BTreeMap<String, Value>, Error> {
        Ok(self.settings_file.get(key)?)
    }

    /// Makes all of the changes or none. Text is read as the key's type, and null restores its default.
    pub fn change_settings(&self, changes: &[(&str, Value)], editor: Editor) -> Result<Changed, Error> {
        Ok(self.settings_file.change(changes, editor)?)
    }

    /// `given`, else `retention.evidence`.
    pub(crate) fn ttl_or_usual(&self, given: Option<Ttl>) -> Result<Ttl, Error> {
        given.map_or_else(|| usual_ttl(&self.settings()?), Ok)
    }

    /// `options` with what the settings add, so that a mistake in them shows before any work is done.
    pub(crate) fn with_settings(&self, options: &RunOptions) -> Result<RunOptions, Error> {
        let ttl = match (!options.no_save).then(|| self.ttl_or_usual(options.ttl)).transpose() {
            // `sudo -u` can leave HOME as another user's. That costs the stores, whose steps say so, and no more.
            Err(Error::Settings(SettingsError::Read { cause, .. }))
                if cause.kind() == ErrorKind::PermissionDenied =>
            {
                None
            }
            ttl => ttl?,
        };
        Ok(RunOptions { ttl, ..options.clone() })
    }
}

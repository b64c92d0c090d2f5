//! Where the settings are, and reading them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use monitor_model::{Files, LocalFiles};
use serde_json::Value;

use crate::keys::{SERVERS, nearest};
use crate::parse::parse;
use crate::text::{MAX_BYTES, Text};
use crate::{Address, NoHome, Paths, Refusal, Settings, SettingsError};

/// The settings file. It is opened anew for each read, so a change needs no restart.
#[derive(Clone, Debug)]
pub struct SettingsFile {
    path: Result<PathBuf, NoHome>,
    /// A file that was asked for by name must exist; the usual one need not.
    was_chosen: bool,
    home: Option<PathBuf>,
}

impl SettingsFile {
    /// The file that is `chosen`, else the one that `MONITOR_CONFIG` names, else the usual one.
    pub fn locate(chosen: Option<&Path>, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let set = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let chosen = chosen.map(PathBuf::from).or_else(|| set("MONITOR_CONFIG"));
        let chosen = chosen.map(|path| std::path::absolute(&path).unwrap_or(path));
        Self {
            was_chosen: chosen.is_some(),
            path: chosen.map_or_else(|| Paths::from(&variable).settings(), Ok),
            home: set("HOME"),
        }
    }

    /// Its path, whether or not it exists.
    pub fn path(&self) -> Result<&Path, NoHome> {
        self.path.as_deref().map_err(|no_home| *no_home)
    }

    /// The settings now.
    pub fn read(&self) -> Result<Settings, SettingsError> {
        let Ok(path) = self.path() else { return Ok(Settings::default()) };
        let parsed = parse(path, &text_of(path, self.was_chosen)?)?;
        match parsed.mistake {
            Some(mistake) => Err(mistake.into()),
            None => Ok(self.anchored(parsed.settings, path.parent().unwrap_or(path))),
        }
    }

    /// The value of one key, or of all those in a section, with credentials hidden.
    pub fn get(&self, key: &str) -> Result<BTreeMap<String, Value>, SettingsError> {
        let mut values = self.read()?.values();
        values.retain(|name, _| {
            name.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        });
        if values.is_empty() && key != SERVERS {
            return Err(Refusal::UnknownKey { key: key.into(), nearest: nearest(key) }.into());
        }
        Ok(values)
    }

    /// A path means the same from any working folder: `~/` is the home, and the rest starts at the file.
    fn anchored(&self, mut settings: Settings, folder: &Path) -> Settings {
        let anchor = |path: &Path| match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => folder.join(path),
        };
        let stores = [&mut settings.stores.issues, &mut settings.stores.evidence];
        for store in stores.into_iter().flatten().filter(|store| !store.expose().contains("://")) {
            *store = Address::store(&anchor(Path::new(store.expose())).to_string_lossy());
        }
        for key in settings.servers.values_mut().filter_map(|server| server.key.as_mut()) {
            *key = anchor(key);
        }
        settings
    }
}

pub(crate) fn text_of(path: &Path, must_exist: bool) -> Result<Text, SettingsError> {
    if path == Path::new("/dev/null") {
        return Ok(Text::default());
    }
    match LocalFiles.read(path, MAX_BYTES).and_then(Text::decode) {
        Err(cause)
            if !must_exist && matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
        {
            Ok(Text::default())
        }
        read => read.map_err(|cause| SettingsError::Read { file: path.into(), cause }),
    }
}

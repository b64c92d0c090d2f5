//! Which stores to use: the flag, else the variable, else the settings, else monitor's own folders.
//!
//! A wrong URL is an error only when its store is used, so that it stops no diagnosis.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;

use monitor_config::{Address, NoHome, Paths, SettingsFile, Stores};
use monitor_evidence::Bucket;
use monitor_issues::Server;

use crate::Error;

#[derive(Debug)]
pub(super) struct Locations {
    pub(super) issues: IssueLocation,
    pub(super) incidents: Result<PathBuf, NoHome>,
    /// The issue store of a monitor with no settings.
    pub(super) own_issues: Result<PathBuf, NoHome>,
    pub(super) waiting: Result<PathBuf, NoHome>,
    bucket: Option<Url>,
    may_ask_metadata: bool,
    /// Why the settings, which may name a store, cannot be read.
    mistake: Option<String>,
}

#[derive(Debug)]
pub(super) enum IssueLocation {
    File(Result<PathBuf, NoHome>),
    Server(Url),
}

/// It may hold a password.
pub(super) struct Url(String);

impl Locations {
    pub(super) fn new(paths: &Paths, file: &SettingsFile, issue_store: Option<&OsStr>) -> Self {
        let (settings, mistake) = match file.read() {
            Ok(settings) => (settings.stores, None),
            Err(error) => (Stores::default(), Some(error.to_string())),
        };
        let chosen = |flag: Option<&OsStr>, variable, setting: &Option<Address>| {
            let setting = setting.as_ref().map(|address| address.expose().into());
            let choices = [flag.map(OsString::from), std::env::var_os(variable), setting];
            choices.into_iter().flatten().find(|choice| !choice.is_empty())
        };
        let issues = chosen(issue_store, "MONITOR_ISSUES_STORE", &settings.issues);
        let evidence = chosen(None, "MONITOR_EVIDENCE_STORE", &settings.evidence);
        let mistake = mistake.filter(|_| issues.is_none() || evidence.is_none());
        let bucket = Url::of(&evidence);
        let folder = evidence.filter(|_| bucket.is_none());
        let path_or = |path: Option<OsString>, usual| path.map_or(usual, |path| Ok(absolute(path.into())));
        Self {
            issues: Url::of(&issues)
                .map_or_else(|| IssueLocation::File(path_or(issues, paths.issues())), IssueLocation::Server),
            incidents: path_or(folder, paths.incidents()),
            own_issues: paths.issues(),
            waiting: paths.state("waiting"),
            bucket,
            may_ask_metadata: settings.metadata_credentials,
            mistake,
        }
    }

    /// Where issues go. To guess would split a team's history.
    pub(super) fn issues(&self) -> Result<&IssueLocation, Error> {
        self.check_settings().map(|()| &self.issues)
    }

    fn check_settings(&self) -> Result<(), Error> {
        self.mistake.clone().map_or(Ok(()), |mistake| Err(Error::InvalidArgument(mistake)))
    }

    /// The issue store's file, unless it is on a server.
    pub(super) fn issue_file(&self) -> Option<&PathBuf> {
        match &self.issues {
            IssueLocation::File(path) => path.as_ref().ok(),
            IssueLocation::Server(_) => None,
        }
    }

    pub(super) fn shares_issues(&self) -> bool {
        matches!(self.issues, IssueLocation::Server(_))
    }

    pub(super) fn shares_evidence(&self) -> bool {
        self.bucket.is_some()
    }

    pub(super) fn shares_anything(&self) -> bool {
        self.shares_issues() || self.shares_evidence()
    }

    /// Credentials are looked up anew each time: a watcher outlives them.
    pub(super) fn bucket(&self) -> Result<Option<Bucket>, Error> {
        self.check_settings()?;
        let read = |url: &Url| Bucket::from_url(&url.0, variable, self.may_ask_metadata);
        Ok(self.bucket.as_ref().map(read).transpose().map_err(monitor_evidence::Error::from)?)
    }
}

impl Url {
    fn of(location: &Option<OsString>) -> Option<Self> {
        let text = location.as_ref()?.to_string_lossy();
        // libpq's other spelling is no URL, and must not become a file that is named after a password.
        (Server::is_url(&text) || text.contains("password=")).then(|| Self(text.into_owned()))
    }

    pub(super) fn server(&self) -> Result<Server, Error> {
        Ok(Server::from_url(&self.0, variable)?)
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Url(…)")
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

//! The step graph, and one typed function for each thing that a user can ask for. The CLI and the MCP server
//! only parse, call these, and print.
//!
//! ```no_run
//! use monitor_engine::{Engine, InvestigateOptions, Target};
//! use monitor_model::Window;
//!
//! let engine = Engine::open(None, None);
//! let report = engine.investigate(&Target::Pid(4312), &InvestigateOptions::default(), &Window::endless())?;
//! println!("{}", report.finding.summary);
//! # Ok::<(), monitor_engine::Error>(())
//! ```

pub mod operations;
pub mod watching;

mod alert_history;
mod context;
mod dossier;
mod error;
mod failure;
mod feed;
mod gate;
mod incidents;
mod investigate;
mod issues;
mod pipeline;
mod remote;
mod replay;
mod settings;
mod storage;
mod target;
mod worker;

use std::ffi::OsStr;
use std::path::Path;

use monitor_config::{Paths, SettingsFile};

pub use error::Error;
pub use failure::ErrorKind;
pub use feed::{IssueSubscription, Relay, RelayNews};
pub use gate::Gate;
pub use incidents::{IncidentDetail, IncidentRow, Incidents, ManualStash, Pruned, Resumed};
pub use investigate::{InvestigateOptions, LONGEST_WINDOW, SHORTEST_WINDOW};
pub use issues::IssueWithHistory;
pub use monitor_config::{Address, Changed, Editor, Refusal, Settings, SettingsError};
pub use monitor_evidence::Ttl;
pub use monitor_issues::IssueQuery;
pub use pipeline::RunOptions;
pub use remote::{Access, FAR_SIDE_COMMAND, Link, RemoteError, Served};
pub use settings::usual_ttl;
pub use storage::{MovedHistory, StoreCheck, StoreChecks, Synced};
pub use target::Target;

use crate::feed::FeedLocation;
use crate::storage::Storage;

/// monitor, set up for one user. It opens nothing until it is asked to, and clones are cheap.
#[derive(Clone, Debug)]
pub struct Engine {
    storage: Storage,
    feed: FeedLocation,
    settings_file: SettingsFile,
    /// The server that operations run on, if not this machine.
    link: Option<remote::Link>,
}

impl Engine {
    /// The engine that the environment describes. The arguments override its issue store and its settings file.
    pub fn open(issue_store: Option<&OsStr>, settings_file: Option<&Path>) -> Self {
        let settings_file = SettingsFile::locate(settings_file, |name| std::env::var_os(name));
        let paths = Paths::from(|name| std::env::var_os(name));
        let feed = FeedLocation::new(&paths, |name| std::env::var_os(name));
        let storage = Storage::new(&paths, &settings_file, issue_store);
        Self { storage, feed, settings_file, link: None }
    }
}

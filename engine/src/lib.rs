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
mod error;
mod failure;
mod feed;
mod forest;
mod gate;
mod incidents;
mod investigate;
mod issues;
mod names;
mod pipeline;
mod remote;
mod replay;
mod resolve;
mod review;
mod settings;
mod storage;
mod survey;
mod target;
mod window;

use std::ffi::OsStr;
use std::path::Path;

use monitor_config::{Paths, SettingsFile};
use monitor_model::{Audience, Voice};

pub use error::Error;
pub use failure::ErrorKind;
pub use feed::{IssueSubscription, Relay, RelayNews};
pub use gate::{Gate, cost_gate};
pub use incidents::{IncidentDetail, IncidentRow, Incidents, ManualStash, Pruned, Resumed};
pub use investigate::{InvestigateOptions, LONGEST_RUN, LONGEST_WINDOW, SHORTEST_WINDOW};
pub use issues::IssueWithHistory;
pub use monitor_adapters::{
    CLOSE_INSPECTOR_COMMAND, END_SESSION_COMMAND, RESTORE_RATE_COMMAND, close_inspector, end_session,
    restore_rate,
};
pub use monitor_analysis::By;
pub use monitor_config::{Address, Changed, Editor, Refusal, Settings, SettingsError};
pub use monitor_evidence::Ttl;
pub use monitor_issues::IssueQuery;
pub use pipeline::RunOptions;
pub use remote::{Access, FAR_SIDE_COMMAND, Link, RemoteError, Served, Way};
pub use settings::usual_ttl;
pub use storage::{Deletion, MovedHistory, StoreCheck, StoreChecks, Synced};
pub use survey::Survey;
pub use target::Target;
pub use window::Progress;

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
    /// How its results say what to do next.
    voice: Voice,
}

impl Engine {
    /// The engine that the environment describes. The arguments override its issue store and its settings file.
    pub fn open(issue_store: Option<&OsStr>, settings_file: Option<&Path>) -> Self {
        let settings_file = SettingsFile::locate(settings_file, |name| std::env::var_os(name));
        let paths = Paths::from(|name| std::env::var_os(name));
        let feed = FeedLocation::new(&paths, |name| std::env::var_os(name));
        let storage = Storage::new(&paths, &settings_file, issue_store);
        Self { storage, feed, settings_file, link: None, voice: Voice::default() }
    }

    /// The same engine, with next steps that name tools in place of commands.
    #[must_use]
    pub fn for_an_agent(self) -> Self {
        Self { voice: Voice { audience: Audience::Agent, ..self.voice }, ..self }
    }
}

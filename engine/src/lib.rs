//! The step graph, and one typed function for each thing that a user can ask for. The CLI and the MCP server
//! only parse, call these, and print.
//!
//! ```no_run
//! use monitor_engine::{Engine, InvestigateOptions, Target};
//! use monitor_model::Window;
//!
//! let engine = Engine::from_environment(None)?;
//! let report = engine.investigate(&Target::Pid(4312), &InvestigateOptions::default(), &Window::endless())?;
//! println!("{}", report.finding.summary);
//! # Ok::<(), monitor_engine::Error>(())
//! ```

mod context;
mod dossier;
mod error;
mod incidents;
mod investigate;
mod issues;
mod pipeline;
mod replay;
mod storage;
mod target;

use monitor_config::Paths;

pub use error::Error;
pub use incidents::{IncidentDetail, ManualStash, Pruned, Resumed};
pub use investigate::{DEFAULT_WINDOW, InvestigateOptions, LONGEST_WINDOW, SHORTEST_WINDOW};
pub use monitor_evidence::{CopyState, Entry, Listing, Ttl};
pub use monitor_issues::IssueQuery;
pub use pipeline::RunOptions;
pub use target::Target;

use crate::storage::Storage;

/// monitor, set up for one user. It opens nothing until it is asked to, and clones are cheap.
#[derive(Clone, Debug)]
pub struct Engine {
    storage: Storage,
}

impl Engine {
    /// The engine that the environment describes. `issue_store` overrides where issues are kept.
    pub fn from_environment(issue_store: Option<&str>) -> Result<Self, Error> {
        let paths = Paths::from(|name| std::env::var_os(name));
        Ok(Self { storage: Storage::new(&paths, issue_store) })
    }
}

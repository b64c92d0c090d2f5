//! A folder per runtime in `runtimes`, and per outside program in `tools`. An adapter returns what it found, or a
//! [`Limitation`](monitor_model::Limitation) that says why it could not and what would help.
//!
//! ```
//! use std::path::Path;
//! use std::time::Duration;
//!
//! use monitor_adapters::{Environment, codemap};
//! use monitor_model::{Code, Window};
//!
//! let bare = Environment::default().with("PATH", "");
//! let found = codemap::correlate_in(&bare, Path::new("."), &[], &Window::of(Duration::from_secs(8)));
//! assert_eq!(found.unwrap_err().code, Code::CompanionMissing);
//! ```

mod addresses;
#[cfg(fuzzing)]
pub mod fuzzing;
mod runtimes;
mod tools;

pub use addresses::name_addresses;
pub use runtimes::{
    CLOSE_INSPECTOR_COMMAND, END_SESSION_COMMAND, RESTORE_RATE_COMMAND, end_session, restore_rate,
};
pub use runtimes::{EntryPoint, Permit, Probes, Request, Runtime, Touched, close_inspector, profilers};
pub use tools::{Environment, codemap, companions, fcheap, recorder, ssh, vecgrep};

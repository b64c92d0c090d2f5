//! This machine: its processes, their sockets and files, and what may be done to them.
//!
//! ```
//! let me = monitor_host::Process::open(std::process::id())?;
//! assert!(me.is_alive() && me.protection().is_some());
//! # Ok::<(), monitor_host::ProcessError>(())
//! ```

mod launch;
mod listener;
mod listing;
mod meter;
mod process;
mod protection;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
use macos as platform;

pub use launch::Launched;
pub use listener::{EventLoop, OwnedListener, PortError, owners_of_port};
pub use listing::{ProcessLoad, ProcessSummary, descendants, list_processes, measure_loads};
pub use meter::{Meter, hostname};
pub use process::{Process, ProcessError};
pub use protection::Protection;
pub use rustix::process::Signal;

//! This machine: its load, its processes, their sockets and files, and what may be done to them.
//!
//! ```
//! let me = monitor_host::Process::open(std::process::id())?;
//! assert!(me.is_alive() && me.protection().is_some());
//! # Ok::<(), monitor_host::ProcessError>(())
//! ```

mod blocking;
mod counters;
mod filesystems;
mod kill;
mod launch;
mod listener;
mod listing;
mod machine;
mod meter;
mod oom;
mod placement;
mod ports;
mod process;
mod protection;
mod pulse;
mod scan;
mod snapshot;
mod subnets;
mod table;
mod temperature;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use linux as platform;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "macos")]
use macos as platform;

pub use blocking::Blocking;
pub use kill::kill;
pub use launch::Launched;
#[cfg(all(fuzzing, target_os = "linux"))]
pub use linux::fuzzing;
#[cfg(target_os = "linux")]
pub use linux::{
    Call, Memory, Region, Stat, ThreadLook, Threads, WaitMeter, end_with_monitor, tracing_denied, yama,
};
pub use listener::{EventLoop, OwnedListener, PortError};
pub use listing::{ProcessLoad, ProcessSummary, descendants, list_processes, measure_loads};
pub use machine::{MachineMeter, host_load, hostname};
pub use meter::{Clock, Meter, OtherEnd, ThreadMeter};
pub use oom::{OomCounters, OomKill};
pub use placement::{Container, Placement};
pub use platform::{TrafficMeter, in_container};
pub use ports::{open_ports, owners_of_port};
pub use process::{Process, ProcessError};
pub use protection::Protection;
pub use rustix::process::Signal;
pub use scan::network_scan;
pub use snapshot::{SnapshotOptions, snapshot};
pub use subnets::scan_scope;
pub use table::{process_details, process_details_of, process_rows, rows_of};

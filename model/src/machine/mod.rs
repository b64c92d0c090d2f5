//! The whole machine, as the host tools report it.

mod compact;
mod compaction;
mod deployment;
mod kill;
mod metric;
mod network;
mod process_alert;
mod process_details;
mod process_row;
mod service;
mod snapshot;
mod usage;

pub use compact::{
    CompactDiskIo, CompactHost, CompactMemory, CompactProcess, CompactProcesses, CompactSnapshot,
};
pub use compaction::CompactOptions;
pub use deployment::Deployment;
pub use kill::{KillOutcome, KillReport, KillResult, KillSafety};
pub use metric::{Availability, MetricState, MetricStates};
pub use network::{Neighbour, OpenPort, OpenPorts, ScanScope};
pub use process_alert::{ProcessAlert, Severity};
pub use process_details::{CommandLine, ProcessDetails};
pub use process_row::ProcessRow;
pub use service::{Overview, Service, ServiceProcess};
pub use snapshot::{Snapshot, SnapshotCapture};
pub use usage::{CpuUsage, DiskUsage, MachineUsage, MemoryUsage, NetworkUsage, Partition, Temperature};

//! A host's state, which a container must not pass for.

use monitor_host::SnapshotOptions;
use monitor_model::{Code, Limitation, Partition, Snapshot, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GLANCE, Operation};
use crate::{Engine, Error};

pub(super) fn glance(run: &Window) -> Snapshot {
    monitor_host::snapshot(&SnapshotOptions { interval: GLANCE, temperature_source: false }, run)
}

pub(super) fn gibibytes(bytes: Option<u64>, decimals: i32) -> Option<f64> {
    let scale = 10_f64.powi(decimals);
    bytes.map(|bytes| (bytes as f64 / f64::from(1 << 30) * scale).round() / scale)
}

/// Asks for a [`SystemStatus`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatusRequest {}

/// The processors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct CpuStatus {
    /// How busy they are, from 0 to 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    usage_percent: Option<f64>,
    /// Logical CPUs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cores: Option<u32>,
}

/// Memory, or a disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Capacity {
    /// Where a disk is mounted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mount: Option<String>,
    /// Its size, in GiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    total_gb: Option<f64>,
    /// What is in use, in GiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    used_gb: Option<f64>,
    /// The share in use, in percent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    usage_percent: Option<f64>,
}

/// The state of a host. What could not be observed is left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SystemStatus {
    /// Always 1.
    schema_version: u32,
    /// The machine's name.
    hostname: String,
    /// `linux` or `darwin`.
    os: String,
    /// `amd64` or `arm64`.
    arch: String,
    /// The time since boot, as `14h 53m` or `3d 4h`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uptime: Option<String>,
    /// The processors.
    cpu: CpuStatus,
    /// Memory.
    memory: Capacity,
    /// `/`, and the mounts under `/home`, `/mnt` and `/Volumes`.
    disks: Vec<Capacity>,
    /// The local time, in RFC 3339.
    time: String,
    /// Whether these are a container's figures.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    container: bool,
}

/// Whether a file system counts as one of the host's disks.
pub(super) fn is_disk(partition: &Partition) -> bool {
    let mount = partition.mount_point.as_str();
    mount == "/" || ["/home", "/mnt", "/Volumes"].iter().any(|start| mount.starts_with(start))
}

fn uptime_text(seconds: u64) -> String {
    match (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60) {
        (0, hours, minutes) => format!("{hours}h {minutes}m"),
        (days, hours, _) => format!("{days}d {hours}h"),
    }
}

impl Operation for StatusRequest {
    const NAME: &str = "status";
    type Output = SystemStatus;

    fn run(&self, engine: &Engine, run: &Window) -> Result<SystemStatus, Error> {
        let container = monitor_host::in_container();
        if container && !engine.settings()?.machine.accept_container {
            return Err(Error::Limited(Limitation::new(
                Code::Unsupported,
                "monitor runs in a container, whose figures are not the host's",
                "run it on the host, or accept the container's with `monitor config set machine.accept_container true`",
            )));
        }
        let seen = glance(run);
        let capacity = |mount, total, used, usage_percent| Capacity {
            mount,
            total_gb: gibibytes(total, 2),
            used_gb: gibibytes(used, 2),
            usage_percent,
        };
        let disks = seen.disk.partitions.into_iter().filter(is_disk);
        let arch = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        Ok(SystemStatus {
            schema_version: 1,
            hostname: seen.hostname,
            os: seen.os,
            arch: arch.into(),
            uptime: seen.uptime.map(uptime_text),
            cpu: CpuStatus { usage_percent: seen.cpu.usage_percent, cores: seen.cpu.thread_count },
            memory: capacity(
                None,
                seen.memory.total_bytes,
                seen.memory.used_bytes,
                seen.memory.usage_percent,
            ),
            disks: disks
                .map(|disk| {
                    capacity(Some(disk.mount_point), disk.total_bytes, disk.used_bytes, disk.usage_percent)
                })
                .collect(),
            time: jiff::ZonedDateTime::now().strftime("%Y-%m-%dT%H:%M:%S%:z").to_string(),
            container,
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn uptime_has_two_units() {
        assert_eq!([59, 53_580, 273_600].map(super::uptime_text), ["0h 0m", "14h 53m", "3d 4h"]);
    }
}

//! The machine against its thresholds.

use monitor_model::Window;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::is_disk;
use super::{GLANCE, Operation};
use crate::{Engine, Error};

/// A warning begins at this share of the threshold.
const NEAR: f64 = 0.9;

/// How a reading stands to its threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Under 90% of the threshold, or the threshold is 0, which is off.
    Ok,
    /// At 90% of the threshold or above.
    Warning,
    /// At the threshold or above.
    Critical,
    /// It could not be read.
    Unknown,
}

/// A reading and its threshold, in percent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gauge {
    /// Where a disk is mounted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mount: Option<String>,
    /// How it stands.
    pub status: Level,
    /// The reading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current: Option<f64>,
    /// The threshold.
    pub threshold: f64,
}

impl Gauge {
    fn of(current: Option<f64>, threshold: f64) -> Self {
        let status = match current {
            None => Level::Unknown,
            Some(_) if threshold <= 0.0 => Level::Ok,
            Some(current) if current >= threshold => Level::Critical,
            Some(current) if current >= NEAR * threshold => Level::Warning,
            Some(_) => Level::Ok,
        };
        Self { mount: None, status, current, threshold }
    }
}

/// Asks for [`Gauges`]. Nothing is sent or recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GaugesRequest {}

/// The machine against its thresholds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gauges {
    /// The processors.
    pub cpu: Gauge,
    /// Memory.
    pub memory: Gauge,
    /// `/`, and the mounts under `/home`, `/mnt` and `/Volumes`.
    pub disks: Vec<Gauge>,
}

impl Operation for GaugesRequest {
    const NAME: &str = "alerts";
    type Output = Gauges;

    fn run(&self, engine: &Engine, run: &Window) -> Result<Gauges, Error> {
        let (thresholds, mut meter) = (engine.settings()?.thresholds, monitor_host::MachineMeter::new());
        run.wait(GLANCE);
        let usage = meter.tick();
        let disks = usage.disk.partitions.into_iter().filter(is_disk);
        Ok(Gauges {
            cpu: Gauge::of(usage.cpu.usage_percent, thresholds.cpu),
            memory: Gauge::of(usage.memory.usage_percent, thresholds.memory),
            disks: disks
                .map(|disk| Gauge {
                    mount: Some(disk.mount_point),
                    ..Gauge::of(disk.usage_percent, thresholds.disk)
                })
                .collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_begins_at_nine_tenths_of_the_threshold() {
        let levels =
            [Some(71.9), Some(72.0), Some(80.0), None].map(|current| Gauge::of(current, 80.0).status);
        assert_eq!(levels, [Level::Ok, Level::Warning, Level::Critical, Level::Unknown]);
        assert_eq!(Gauge::of(Some(99.0), 0.0).status, Level::Ok);
    }
}

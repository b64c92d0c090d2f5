//! One look at the whole machine, and what it means.

use std::time::Duration;

use monitor_host::SnapshotOptions;
use monitor_model::{CompactOptions, CompactSnapshot, Snapshot, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, passes};
use crate::{Engine, Error};

const USUAL_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);
const MOST_PROCESSES: usize = 25;
const MOST_FILESYSTEMS: usize = 50;

/// Asks for a [`MachineView`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SnapshotRequest {
    /// The time to measure rates over: 1 s by default, at most 60 s. Zero leaves them out.
    pub interval: Option<Duration>,
    /// Whether to leave the temperature sensors alone.
    pub no_temperature_source: bool,
    /// Whether to give the bounded form.
    pub compact: bool,
    /// The most processes in a list, up to 25.
    pub process_limit: Option<usize>,
    /// Part of a process's name, in any case.
    pub process_filter: Option<String>,
    /// The most file systems, up to 50.
    pub filesystem_limit: Option<usize>,
    /// Part of a mount point, device or type, in any case.
    pub filesystem_filter: Option<String>,
}

/// A snapshot in either form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum SnapshotForm {
    /// Bounded, and without history.
    Compact(Box<CompactSnapshot>),
    /// Everything.
    Full(Box<Snapshot>),
}

/// A snapshot, and what it means.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MachineView {
    /// The state of the whole machine in a few sentences, whatever the filters.
    pub summary: String,
    /// What to look at next.
    pub next: Vec<String>,
    /// What filters and limits left out of the full form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The measurements.
    #[serde(flatten)]
    pub snapshot: SnapshotForm,
}

impl Operation for SnapshotRequest {
    const NAME: &str = "snapshot";
    type Output = MachineView;

    fn run(&self, engine: &Engine, run: &Window) -> Result<MachineView, Error> {
        if self.length() > LONGEST_INTERVAL {
            return Err(Error::InvalidArgument("the interval is too long; give one from 0 to 60s".into()));
        }
        let options =
            SnapshotOptions { interval: self.length(), temperature_source: !self.no_temperature_source };
        let mut full = monitor_host::snapshot(&options, run);
        let (summary, next) = monitor_analysis::interpret(&full, &engine.voice);
        let (snapshot, note) = if self.compact {
            let compact = full.compact(&CompactOptions {
                process_limit: self.process_limit,
                process_filter: self.process_filter.clone(),
                filesystem_limit: self.filesystem_limit,
                filesystem_filter: self.filesystem_filter.clone(),
            });
            (SnapshotForm::Compact(Box::new(compact)), None)
        } else {
            let note = self.narrow(&mut full);
            (SnapshotForm::Full(Box::new(full)), note)
        };
        Ok(MachineView { summary, next, note, snapshot })
    }

    fn length(&self) -> Duration {
        self.interval.unwrap_or(USUAL_INTERVAL)
    }
}

impl SnapshotRequest {
    /// Applies the filters and limits that were given to the full form, and says what they left out.
    fn narrow(&self, full: &mut Snapshot) -> Option<String> {
        let limit = |asked: Option<usize>, most| asked.filter(|n| *n > 0).map_or(usize::MAX, |n| n.min(most));
        let (processes, partitions) = (&mut full.processes, &mut full.disk.partitions);
        let before = (processes.len(), partitions.len());
        processes.retain(|row| passes(self.process_filter.as_deref(), &row.name));
        processes.truncate(limit(self.process_limit, MOST_PROCESSES));
        partitions.retain(|one| {
            let texts = [&one.mount_point, &one.device, &one.filesystem];
            texts.iter().any(|text| passes(self.filesystem_filter.as_deref(), text))
        });
        partitions.truncate(limit(self.filesystem_limit, MOST_FILESYSTEMS));
        let after = (processes.len(), partitions.len());
        (after != before).then(|| {
            format!(
                "{} of {} processes and {} of {} file systems are listed",
                after.0, before.0, after.1, before.1
            )
        })
    }
}

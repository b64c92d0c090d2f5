//! The machine's running totals, and the rates between two readings of them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use monitor_model::{MetricState, percent};

/// The kernel counts CPU time in hundredths of a second, so a shorter interval measures only noise.
pub(crate) const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// A value, or why there is none.
pub(crate) type Observed<T> = Result<T, MetricState>;

/// The totals of each device, by name.
pub(crate) type Totals<const N: usize> = BTreeMap<String, [u64; N]>;

/// The machine's CPU time so far, in any one unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CpuTimes {
    pub(crate) busy: f64,
    pub(crate) all: f64,
}

/// A control group's CPU quota.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quota {
    pub(crate) cores: f64,
    pub(crate) used_seconds: Option<f64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Counters {
    pub(crate) at: Instant,
    pub(crate) cpu: Observed<CpuTimes>,
    pub(crate) cores: Vec<CpuTimes>,
    pub(crate) quota: Option<Quota>,
    pub(crate) interfaces: Vec<String>,
    /// Bytes received, bytes sent, packets received, packets sent.
    pub(crate) network: Observed<Totals<4>>,
    /// Bytes read, bytes written.
    pub(crate) disks: Observed<Totals<2>>,
}

/// The stretch between two readings.
#[derive(Clone, Copy)]
pub(crate) struct Interval<'a> {
    pub(crate) before: &'a Counters,
    pub(crate) after: &'a Counters,
}

pub(crate) fn too_short() -> MetricState {
    MetricState::unavailable("a rate needs an interval of at least 100 ms")
}

pub(crate) fn total<const N: usize>(totals: &Observed<Totals<N>>, column: usize) -> Observed<u64> {
    let totals = totals.as_ref().map_err(Clone::clone)?;
    Ok(totals.values().fold(0, |sum, device| sum.saturating_add(device[column])))
}

fn busy_percent(before: CpuTimes, after: CpuTimes) -> Observed<f64> {
    let all = after.all - before.all;
    let share = (all > 0.0).then(|| percent(after.busy - before.busy, all).clamp(0.0, 100.0));
    share.ok_or_else(|| MetricState::unavailable("the system's CPU times did not advance"))
}

impl Interval<'_> {
    pub(crate) fn seconds(self) -> Observed<f64> {
        let length = self.after.at.duration_since(self.before.at);
        if length < SHORTEST_INTERVAL { Err(too_short()) } else { Ok(length.as_secs_f64()) }
    }

    /// The CPU time used under a quota, and the cores that it allows.
    fn quota_use(self) -> Option<(f64, f64)> {
        let (before, after) = self.before.quota.zip(self.after.quota)?;
        let machine = self.after.cores.len().max(1) as f64;
        Some((after.used_seconds? - before.used_seconds?, after.cores.min(machine)))
    }

    pub(crate) fn cpu_percent(self) -> Observed<f64> {
        let seconds = self.seconds()?;
        match self.quota_use() {
            Some((used, cores)) => Ok(percent(used, cores * seconds).clamp(0.0, 100.0)),
            None => busy_percent(self.before.cpu.clone()?, self.after.cpu.clone()?),
        }
    }

    /// What [`Self::cpu_percent`] is a share of, where that could be mistaken.
    pub(crate) fn cpu_remark(self) -> Option<&'static str> {
        self.after.quota.map(|_| match self.quota_use() {
            Some(_) => "against the control group's CPU quota",
            None => "of the whole machine: the control group has a quota, but its use cannot be read",
        })
    }

    pub(crate) fn core_percents(self) -> Observed<Vec<f64>> {
        self.seconds()?;
        let (before, after) = (&self.before.cores, &self.after.cores);
        if after.is_empty() || before.len() != after.len() {
            return Err(MetricState::unavailable("the CPUs cannot be read, or changed during the interval"));
        }
        before.iter().zip(after).map(|(before, after)| busy_percent(*before, *after)).collect()
    }

    pub(crate) fn network_rate(self, column: usize) -> Observed<u64> {
        self.rate(&self.before.network, &self.after.network, column)
    }

    pub(crate) fn disk_rate(self, column: usize) -> Observed<u64> {
        self.rate(&self.before.disks, &self.after.disks, column)
    }

    /// Device by device, so that one that appears, goes or is reset makes no spike.
    fn rate<const N: usize>(
        self,
        before: &Observed<Totals<N>>,
        after: &Observed<Totals<N>>,
        column: usize,
    ) -> Observed<u64> {
        let (after, before) = (after.as_ref().map_err(Clone::clone)?, before.as_ref().map_err(Clone::clone)?);
        let gains = after.iter().filter_map(|(name, now)| now[column].checked_sub(before.get(name)?[column]));
        Ok((gains.map(|gain| gain as f64).sum::<f64>() / self.seconds()?).round() as u64)
    }
}

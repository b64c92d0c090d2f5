//! The state and counters of a process or a thread.

use std::time::Duration;

use monitor_host::Process;
use rustix::time::{ClockId, clock_gettime};

use super::{read_proc_text, thread_path};

/// The parts of a `stat` file that matter here.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stat {
    pub(crate) name: String,
    pub(crate) state: char,
    pub(crate) minor_faults: u64,
    pub(crate) user_time: Duration,
    pub(crate) system_time: Duration,
    started_after_boot: Duration,
}

impl Stat {
    pub(crate) fn of(process: &Process) -> Option<Self> {
        Self::parse(&read_proc_text(process.proc_path("stat"))?)
    }

    pub(crate) fn of_thread(process: &Process, thread: u32) -> Option<Self> {
        Self::parse(&read_proc_text(thread_path(process, thread, "stat"))?)
    }

    // 4242 (my (odd) name) S 1 4242 4242 0 -1 4194304 85 0 0 0 12 3 0 0 20 0 1 0 917345 ...
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_ascii_whitespace().take(20).collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        let per_second = rustix::param::clock_ticks_per_second().max(1);
        let time = |index| Some(Duration::from_millis(number(index)?.saturating_mul(1000) / per_second));
        Some(Self {
            name: name.to_owned(),
            state: fields.first()?.chars().next()?,
            minor_faults: number(7)?,
            user_time: time(11)?,
            system_time: time(12)?,
            started_after_boot: time(19)?,
        })
    }

    pub(crate) fn has_exited(&self) -> bool {
        matches!(self.state, 'Z' | 'X')
    }

    pub(crate) fn age(&self) -> Duration {
        let since_boot = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        since_boot.saturating_sub(self.started_after_boot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_name_may_hold_brackets() {
        let stat =
            Stat::parse("7 (a) R (b) S 1 7 7 0 -1 4194304 85 0 0 0 12 3 0 0 20 0 1 0 917345 0").unwrap();
        assert_eq!((stat.name.as_str(), stat.state, stat.minor_faults), ("a) R (b", 'S', 85));
    }
}

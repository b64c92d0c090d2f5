//! Which threads of a process are running, and how much CPU time each has had.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::time::Duration;

use monitor_host::Process;

/// What the scheduler has given one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Clock {
    pub(crate) cpu: Duration,
    /// How often it was put on a CPU, or 0 where the kernel does not count that.
    pub(crate) turns: u64,
}

/// The threads of a process, by their ids on this machine.
pub(crate) struct Threads<'a> {
    process: &'a Process,
    /// From the id in the process's own pid namespace.
    outer_ids: HashMap<u32, u32>,
}

impl<'a> Threads<'a> {
    pub(crate) fn of(process: &'a Process) -> Self {
        Self { process, outer_ids: HashMap::new() }
    }

    /// The start of one of a thread's files in `/proc`.
    pub(crate) fn read(&self, id: u32, entry: &str) -> Option<String> {
        let mut bytes = [0; 512];
        let mut file = File::open(self.process.proc_path(&format!("task/{id}/{entry}"))).ok()?;
        let length = file.read(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
    }

    /// Lists them anew. Only those that were listed have an [`outer_id`](Self::outer_id).
    pub(crate) fn list(&mut self) -> Vec<u32> {
        let ids = self.process.thread_ids().unwrap_or_default();
        let known: HashMap<u32, u32> = self.outer_ids.drain().map(|(inner, outer)| (outer, inner)).collect();
        let inner = |id: u32| known.get(&id).copied().or_else(|| self.process.inner_thread_id(id));
        self.outer_ids.extend(ids.iter().map(|id| (inner(*id).unwrap_or(*id), *id)));
        ids
    }

    /// The id on this machine of the thread that the process knows as `inner`.
    pub(crate) fn outer_id(&self, inner: u64) -> Option<u32> {
        self.outer_ids.get(&u32::try_from(inner).ok()?).copied()
    }

    /// Whether it is on a CPU, or ready for one.
    pub(crate) fn is_running(&self, id: u32) -> bool {
        self.read(id, "stat")
            .is_some_and(|stat| stat.rsplit_once(") ").is_some_and(|it| it.1.starts_with('R')))
    }

    // 1503211840 63354 17
    pub(crate) fn clock(&self, id: u32) -> Option<Clock> {
        let text = self.read(id, "schedstat").unwrap_or_default();
        match text.split_whitespace().flat_map(str::parse).collect::<Vec<u64>>()[..] {
            [nanoseconds, _, turns] if turns > 0 => {
                Some(Clock { cpu: Duration::from_nanos(nanoseconds), turns })
            }
            _ => self.coarse_clock(id),
        }
    }

    /// For kernels without scheduler statistics: user and system time, in ticks.
    fn coarse_clock(&self, id: u32) -> Option<Clock> {
        let stat = self.read(id, "stat")?;
        let ticks: u64 =
            stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2).flat_map(str::parse::<u64>).sum();
        let per_second = rustix::param::clock_ticks_per_second().max(1);
        Some(Clock { cpu: Duration::from_millis(ticks * 1000 / per_second), turns: 0 })
    }

    /// The clock of every thread.
    pub(crate) fn clocks(&mut self) -> Clocks {
        Clocks(self.list().into_iter().filter_map(|id| Some((id, self.clock(id)?))).collect())
    }
}

/// The clocks of threads at one moment, or what they gained between two.
#[derive(Debug, Default)]
pub(crate) struct Clocks(pub(crate) HashMap<u32, Clock>);

impl Clocks {
    /// What each thread has gained. One that is new has gained all that it has.
    pub(crate) fn since(mut self, earlier: &Self) -> Self {
        for (id, clock) in &mut self.0 {
            let before = earlier.0.get(id).copied().unwrap_or_default();
            clock.cpu = clock.cpu.saturating_sub(before.cpu);
            clock.turns = clock.turns.saturating_sub(before.turns);
        }
        self
    }
}

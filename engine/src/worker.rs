//! From a wrapper or a master to the descendant that does the work.

use std::time::Duration;

use monitor_analysis::{Live, symptoms_of};
use monitor_host::{
    Meter, Process, ProcessLoad, ProcessSummary, Protection, descendants, list_processes, measure_loads,
};
use monitor_model::{HeapHabit, Reading, Symptom, Wait, Window};

use crate::Error;
use crate::target::open_allowed;

/// How long a family of processes is watched to see which of them works.
const LOOK: Duration = Duration::from_millis(250);
const MOST_WATCHED: usize = 32;
const WORKING_PERCENT: f64 = 10.0;
const GROWING_BYTES: u64 = 128 << 10;

/// Programs that only start another and wait for it, by the first word of their name.
const WRAPPERS: &str = "sh bash dash ash zsh ksh fish busybox env sudo su runuser doas gosu su-exec timeout time \
    nohup setsid flock xargs unshare nsenter bwrap npm npx yarn pnpm nodemon cross-env uv uvx poetry pipenv go \
    cargo make just mvn gradle script tini tini-static dumb-init docker-init podman-init catatonit";

/// The process to investigate.
pub(crate) struct Found {
    pub(crate) process: Process,
    /// The process that was asked for, if this is its descendant.
    pub(crate) wrapper: Option<u32>,
    /// Its descendants, of which none was seen to work.
    pub(crate) idle_descendants: Vec<u32>,
}

/// Goes from a wrapper or a master to the descendant that does the work.
pub(crate) fn find_worker(pid: u32, run: &Window) -> Result<Found, Error> {
    let asked = Process::open(pid)?;
    let before = list_processes();
    let may_descend = asked.protection().is_none_or(|why| why == Protection::ContainerInit);
    let family: Vec<u32> =
        descendants(pid, &before).iter().filter(|_| may_descend).map(|member| member.pid).collect();
    let worker = (!family.is_empty())
        .then(|| {
            let watched = [pid].into_iter().chain(family.iter().copied()).take(MOST_WATCHED);
            let meters: Vec<_> = watched.filter_map(|pid| Some((pid, watch(pid)?))).collect();
            let loads = measure_loads(LOOK, run);
            choose(
                asked.summary(),
                &before,
                &loads,
                meters.into_iter().find_map(|(pid, meter)| is_unwell(meter).then_some(pid)),
            )
        })
        .flatten();
    // A descendant can end at any moment; what was asked for is then still worth a look.
    match worker.map(open_allowed) {
        Some(Ok(process)) => Ok(Found { process, wrapper: Some(pid), idle_descendants: Vec::new() }),
        Some(Err(error)) if !error.is_not_found() && is_wrapper(asked.summary()) => Err(error),
        _ => Ok(Found { process: open_allowed(pid)?, wrapper: None, idle_descendants: family }),
    }
}

fn watch(pid: u32) -> Option<Meter> {
    let mut meter = Meter::start(&Process::open(pid).ok()?);
    meter.look_at_threads();
    Some(meter)
}

/// Whether a process is stuck, or gained descriptors or threads, since its meter started.
fn is_unwell(mut meter: Meter) -> bool {
    meter.read();
    meter.look_at_threads();
    let measurements = meter.so_far();
    let gained = |count: fn(&Reading) -> Option<u32>| match measurements.readings.as_slice() {
        [before, after] => count(after) > count(before).map(|count| count + 1),
        _ => false,
    };
    let symptoms = symptoms_of(Live { measurements, heap: HeapHabit::Exact });
    // A single thread that waits on a futex or a file lock is how many idle helpers look.
    let may_idle =
        matches!(measurements.threads.as_slice(), [only] if !matches!(only.wait, Wait::Peer { .. }));
    let is_stuck = !may_idle && symptoms.iter().any(|(symptom, ..)| *symptom == Symptom::Blocked);
    is_stuck || gained(|reading| reading.descriptors) || gained(|reading| reading.threads)
}

fn is_wrapper(process: &ProcessSummary) -> bool {
    let first_word = process.name.split(' ').next().unwrap_or_default();
    WRAPPERS.split_ascii_whitespace().any(|wrapper| wrapper == first_word) || process.name.ends_with(".sh")
}

fn choose(
    asked: &ProcessSummary,
    before: &[ProcessSummary],
    loads: &[ProcessLoad],
    unwell: Option<u32>,
) -> Option<u32> {
    let family = descendants(asked.pid, loads.iter().map(|load| &load.process));
    let is_kin = |load: &&ProcessLoad| {
        load.process.pid == asked.pid || family.iter().any(|member| member.pid == load.process.pid)
    };
    let kin: Vec<&ProcessLoad> = loads.iter().filter(is_kin).collect();
    let growth = |load: &ProcessLoad| {
        let earlier = before.iter().find(|earlier| earlier.pid == load.process.pid);
        earlier.map_or(0, |earlier| load.process.rss_bytes.saturating_sub(earlier.rss_bytes))
    };
    let works = |load: &&ProcessLoad| load.cpu_percent >= WORKING_PERCENT;
    // A program that works itself is what the user meant, whatever its children do.
    let itself = kin.iter().copied().find(|load| load.process.pid == asked.pid && !is_wrapper(asked));
    let busiest = || kin.iter().copied().find(works);
    let growing =
        || kin.iter().copied().filter(|load| growth(load) >= GROWING_BYTES).max_by_key(|load| growth(load));
    let active =
        itself.filter(|load| load.cpu_percent >= 2.5 * WORKING_PERCENT).or_else(busiest).or_else(growing);
    let wrapped =
        || family.iter().find(|member| is_wrapper(asked) && !is_wrapper(member)).map(|member| member.pid);
    active.map(|load| load.process.pid).or(unwell).or_else(wrapped).filter(|pid| *pid != asked.pid)
}

//! From what the user typed to the process that does the work.

use std::ffi::OsString;
use std::str::FromStr;
use std::time::Duration;

use monitor_analysis::{Live, symptoms_of};
use monitor_host::{
    Launched, Meter, Process, ProcessLoad, ProcessSummary, Protection, descendants, list_processes,
    measure_loads, owners_of_port,
};
use monitor_model::{HeapHabit, Reading, Symptom, Window};

use crate::Error;

/// How long a command gets to load and open its ports.
const WARM_UP: Duration = Duration::from_millis(600);
/// How long a family of processes is watched to see which of them works.
const LOOK: Duration = Duration::from_millis(250);
const MOST_WATCHED: usize = 32;
const WORKING_PERCENT: f64 = 10.0;
const GROWING_BYTES: u64 = 128 << 10;
/// The kernel keeps this many bytes of a name.
const NAME_LENGTH: usize = 15;

/// Programs that only start another and wait for it, by the first word of their name.
const WRAPPERS: &str = "sh bash dash ash zsh ksh fish busybox env sudo su runuser doas gosu su-exec timeout time \
    nohup setsid flock xargs unshare nsenter bwrap npm npx yarn pnpm nodemon cross-env uv uvx poetry pipenv go \
    cargo make just mvn gradle script tini tini-static dumb-init docker-init podman-init catatonit";

/// What to investigate.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// A process.
    Pid(u32),
    /// The one process of that name.
    Name(String),
    /// The process that listens on a TCP port.
    Port(u16),
    /// A command to start, investigate and end.
    Command(Vec<OsString>),
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |what| {
            Error::InvalidArgument(format!("{text:?} is not {what}; give a pid, a process name or :PORT"))
        };
        if let Some(port) = text.strip_prefix(':') {
            return port
                .parse()
                .ok()
                .filter(|port| *port > 0)
                .map(Self::Port)
                .ok_or_else(|| invalid("a port"));
        }
        if text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
            return text.parse().ok().filter(|pid| *pid > 0).map(Self::Pid).ok_or_else(|| invalid("a pid"));
        }
        Ok(Self::Name(text.into()))
    }
}

/// The process to investigate.
pub(crate) struct Found {
    pub(crate) process: Process,
    /// The process that was asked for, if this is its descendant.
    pub(crate) wrapper: Option<u32>,
    /// Its descendants, of which none was seen to work.
    pub(crate) idle_descendants: Vec<u32>,
}

impl Target {
    /// The pid that this names. A command is started, and ends when the second value is dropped.
    pub(crate) fn locate(&self, run: &Window) -> Result<(u32, Option<Launched>), Error> {
        match self {
            Self::Pid(pid) => Ok((*pid, None)),
            Self::Name(name) => {
                let pid = eldest(named(name), format!("the name {name:?}"))?;
                Ok((pid.ok_or_else(|| Error::NoSuchName(name.clone()))?, None))
            }
            Self::Port(port) => Ok((
                eldest(owners_of_port(*port), format!("port {port}"))?.ok_or(Error::NoSuchPort(*port))?,
                None,
            )),
            Self::Command(words) => launch(words, run).map(|launched| (launched.pid(), Some(launched))),
        }
    }
}

fn launch(words: &[OsString], run: &Window) -> Result<Launched, Error> {
    let (name, arguments) =
        words.split_first().ok_or(Error::InvalidArgument("give a command after `--`".into()))?;
    let program = name.to_string_lossy().into_owned();
    let launched = Launched::start(name, arguments)
        .map_err(|cause| Error::Launch { program: program.clone(), cause })?;
    if let Ok(process) = Process::open(launched.pid()) {
        process.wait_for_exit(&run.dependant(WARM_UP));
    }
    launched.ending().map_or(Ok(launched), |ending| Err(Error::EndedEarly { program, ending }))
}

fn named(name: &str) -> Vec<u32> {
    let mut all = list_processes();
    all.retain(|process| !process.is_zombie() && process.pid != std::process::id());
    let pids = |matches: &dyn Fn(&ProcessSummary) -> bool| -> Vec<u32> {
        all.iter().filter(|process| matches(process)).map(|process| process.pid).collect()
    };
    let by_name = pids(&|process| {
        process.name == name || (process.name.len() == NAME_LENGTH && name.starts_with(&process.name))
    });
    if !by_name.is_empty() {
        return by_name;
    }
    // Runtimes rename their main thread, and with it the process.
    let executable = |process: &ProcessSummary| Process::open(process.pid).ok()?.executable();
    pids(&|process| executable(process).is_some_and(|path| path.file_name().is_some_and(|file| file == name)))
}

/// The one process among `pids` that the others descend from, as workers do from their master.
fn eldest(pids: Vec<u32>, what: String) -> Result<Option<u32>, Error> {
    let all = list_processes();
    let heads_the_rest = |pid: &u32| {
        let family = descendants(*pid, &all);
        pids.iter().all(|other| other == pid || family.iter().any(|member| member.pid == *other))
    };
    let oldest = all
        .iter()
        .filter(|process| pids.contains(&process.pid))
        .min_by_key(|process| (process.started, process.pid));
    match oldest.map(|process| process.pid) {
        Some(pid) if !heads_the_rest(&pid) => Err(Error::Ambiguous { what, pids }),
        oldest => Ok(oldest),
    }
}

/// Opens a process that may be observed: alive, not protected, and this user's to see.
pub(crate) fn open_allowed(pid: u32) -> Result<Process, Error> {
    let process = Process::open(pid)?;
    if let Some(why) = process.protection() {
        return Err(Error::Protected { pid, name: process.name().into(), why });
    }
    process.check_access()?;
    Ok(process)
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
    // A single thread that waits on a futex is how many idle helpers look.
    let is_stuck =
        measurements.threads.len() > 1 && symptoms.iter().any(|(symptom, ..)| *symptom == Symptom::Blocked);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_a_pid_a_port_or_a_name() {
        let read = |text: &str| text.parse::<Target>().ok();
        assert_eq!(read("4312"), Some(Target::Pid(4312)));
        assert_eq!(read(":8080"), Some(Target::Port(8080)));
        assert_eq!(read("7z"), Some(Target::Name("7z".into())));
        assert_eq!(["0", "-1", "", ":", ":0", ":70000", "99999999999"].map(read), [const { None }; 7]);
    }
}

//! Ends processes, and says only what it saw.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use monitor_model::{KillOutcome, KillReport, KillResult, KillSafety, printable};
use rustix::io::Errno;
use rustix::process::test_kill_process;

use crate::process::system_pid;
use crate::{Process, ProcessError, ProcessSummary, Signal, platform, table};

const PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

/// Sends SIGTERM, or with `force` SIGKILL, and waits up to 2 s to see the processes go. It never sends a second
/// signal. If any process is protected or system-owned, none is signalled.
pub fn kill(pids: &[u32], force: bool) -> KillReport {
    let mut seen = HashSet::new();
    let targets: Vec<_> =
        pids.iter().filter(|pid| seen.insert(**pid)).map(|pid| (*pid, find(*pid))).collect();
    let safety = check(targets.iter().filter_map(|(_, found)| found.as_ref().ok()));
    if safety.has_protected || safety.has_system {
        return KillReport {
            refused: true,
            reason: Some(KillReport::REFUSAL.into()),
            protected: Some(safety.has_protected),
            safety_warnings: safety.safety_warnings.clone(),
            safety,
            ..KillReport::default()
        };
    }
    let mut attempts: Vec<_> =
        targets.into_iter().map(|(pid, found)| Attempt::make(pid, found, force)).collect();
    let sent = Instant::now();
    loop {
        attempts.iter_mut().for_each(|attempt| attempt.look(sent.elapsed(), force));
        if attempts.iter().all(|attempt| attempt.awaited.is_none()) {
            break;
        }
        std::thread::sleep(POLL);
    }
    let results: Vec<_> = attempts.into_iter().map(|attempt| attempt.result).collect();
    let killed = !results.is_empty() && results.iter().all(|result| result.killed);
    KillReport { killed, results, safety, ..KillReport::default() }
}

fn find(pid: u32) -> Result<ProcessSummary, String> {
    if system_pid(pid).is_err() {
        return Err(format!("{pid} is not a valid pid; `monitor ps` lists the processes that run"));
    }
    if let Some(leader) = platform::process_of_thread(pid) {
        return Err(ProcessError::Thread { id: pid, pid: leader }.to_string());
    }
    platform::summary(pid).ok_or_else(|| ProcessError::NotFound(pid).to_string())
}

fn check<'a>(processes: impl Iterator<Item = &'a ProcessSummary>) -> KillSafety {
    let (memory, users) = (table::memory_total(), platform::user_names());
    let mut safety = KillSafety::default();
    for process in processes {
        let row = table::row(process, None, memory, &users);
        let is_unknown = row.user.is_none() && !matches!(presence(process), Presence::Gone);
        let warning = match (process.protection(), &row.user) {
            (Some(protection), _) => Some(format!("is protected: {protection}")),
            _ if row.is_system => Some("is system-owned; stop it through its service manager".into()),
            _ => is_unknown.then(|| "may be system-owned: its owner cannot be read".into()),
        };
        let name = printable(&process.name);
        safety.safety_warnings.extend(warning.map(|why| format!("process {} ({name}) {why}", process.pid)));
        safety.has_protected |= row.is_protected;
        safety.has_system |= row.is_system || is_unknown;
        safety.processes.push(row);
    }
    safety
}

enum Presence {
    Running {
        state: char,
    },
    Gone,
    /// Its pid is in use, but the process table does not show it.
    Hidden,
}

fn presence(process: &ProcessSummary) -> Presence {
    match platform::summary(process.pid) {
        Some(now) if now.started == process.started && !now.is_zombie() => {
            Presence::Running { state: now.state }
        }
        Some(_) => Presence::Gone,
        None if system_pid(process.pid).is_ok_and(|pid| test_kill_process(pid) == Err(Errno::SRCH)) => {
            Presence::Gone
        }
        None => Presence::Hidden,
    }
}

struct Attempt {
    result: KillResult,
    /// The process, for as long as it is watched.
    awaited: Option<ProcessSummary>,
}

impl Attempt {
    fn make(pid: u32, found: Result<ProcessSummary, String>, force: bool) -> Self {
        let (signal, name) = if force { (Signal::KILL, "SIGKILL") } else { (Signal::TERM, "SIGTERM") };
        let mut result = KillResult {
            pid,
            killed: false,
            outcome: KillOutcome::Unknown,
            signal: name.into(),
            waited_ms: 0,
            error: found.as_ref().err().cloned(),
            next_action: None,
        };
        let Ok(checked) = found else { return Self { result, awaited: None } };
        if checked.is_zombie() {
            result.next_action = Some(format!(
                "it had already exited, and is listed until its parent, {}, collects it",
                checked.parent
            ));
        }
        // Only the process that passed the check is signalled. If that one is gone, watching will show it.
        let same = Process::open(pid).ok().filter(|now| now.summary().started == checked.started);
        match same.map_or(Err(Errno::SRCH.into()), |process| process.signal(signal)) {
            Err(error) if matches!(presence(&checked), Presence::Running { .. }) => {
                result.outcome = KillOutcome::StillRunning;
                result.error = Some(format!("cannot signal process {pid}: {error}"));
                result.next_action = (error.kind() == ErrorKind::PermissionDenied)
                    .then(|| "run monitor as the process's user, or with sudo".into());
                Self { result, awaited: None }
            }
            _ => Self { result, awaited: Some(checked) },
        }
    }

    fn look(&mut self, waited: Duration, force: bool) {
        let Some(process) = &self.awaited else { return };
        match presence(process) {
            Presence::Gone => (self.result.killed, self.result.outcome) = (true, KillOutcome::Terminated),
            _ if waited < PATIENCE => return,
            Presence::Running { state } => {
                self.result.outcome = KillOutcome::StillRunning;
                self.result.next_action = Some(advice(process.pid, state, force));
            }
            Presence::Hidden => {
                self.result.next_action =
                    Some("it can no longer be seen; list the processes to look for it".into());
            }
        }
        self.result.waited_ms = waited.as_millis() as u64;
        self.awaited = None;
    }
}

fn advice(pid: u32, state: char, force: bool) -> String {
    let with_force = String::from("the same again with --force (force=true over MCP) sends SIGKILL");
    match state {
        _ if pid == 1 => "pid 1 gets only the signals that it handles, and never SIGKILL, from inside its \
                          container; if it does not exit, stop the container from outside"
            .into(),
        'D' => "it waits for a disk or a network file system, and cannot exit until that answers".into(),
        _ if force => {
            "SIGKILL is pending: it may be frozen, or still giving back memory; look again shortly".into()
        }
        'T' | 't' => format!("it is stopped, and acts on SIGTERM only once it is continued; {with_force}"),
        _ => format!("it ignores SIGTERM or is still shutting down; look again, or {with_force}"),
    }
}

//! A watched process: who it is, and its investigation.

use std::ffi::OsStr;
use std::path::Path;

use jiff::Timestamp;
use monitor_adapters::Runtime;
use monitor_host::{Meter, Process, ProcessError, ProcessSummary};
use monitor_model::{HeapHabit, Investigation, ProcessIdentity, ThreadState, Window};

use crate::target::{has_kernel_name, open_allowed};
use crate::worker::Found;
use crate::{Engine, Error, InvestigateOptions, RunOptions, pipeline};

/// Who a process is. It is learnt while the process lives, because afterwards nothing can be.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subject {
    /// Its project.
    pub project: String,
    /// Its service.
    pub service: String,
    /// Its runtime, executable and codebase.
    pub identity: ProcessIdentity,
}

impl Subject {
    /// What the process table alone says. Its runtime is unknown, so its heap may be one that grows for garbage.
    pub fn unexamined(process: &ProcessSummary) -> Self {
        let identity = ProcessIdentity {
            pid: process.pid,
            runtime: "unknown".into(),
            name: Some(process.name.clone()),
            argv_redacted: true,
            heap: HeapHabit::Elastic,
            ..ProcessIdentity::default()
        };
        Self { project: process.name.clone(), service: process.name.clone(), identity }
    }
}

/// Whether `name` is that of the process, of its executable, or of the script or module that it runs.
pub fn answers_to(process: &ProcessSummary, name: &str) -> bool {
    if has_kernel_name(process, name) {
        return true;
    }
    let Ok(process) = Process::open(process.pid) else { return false };
    let is_named = |path: &Path| [path.file_name(), path.file_stem()].contains(&Some(OsStr::new(name)));
    // Finding the entry point is dear, and it is always among the arguments.
    let is_its_entry = || {
        let entry = Runtime::of(&process).entry_point(&process);
        entry.name.as_deref() == Some(name) || entry.script.as_deref().is_some_and(is_named)
    };
    process.executable().is_some_and(|path| path.file_name() == Some(OsStr::new(name)))
        || (process.arguments().iter().any(|word| word.to_string_lossy().contains(name)) && is_its_entry())
}

/// Looks at what a process's threads wait for, without stopping them.
#[derive(Debug)]
pub struct ThreadWatch(Meter);

impl ThreadWatch {
    /// `None` for a process that is gone, protected, or not this user's to see.
    pub fn of(process: &ProcessSummary) -> Option<Self> {
        Some(Self(Meter::start(&open_same(process).ok()?)))
    }

    /// Its threads now. One is `still` if it has not run since the last look.
    pub fn look(&mut self) -> Vec<ThreadState> {
        self.0.look_at_threads();
        self.0.so_far().threads.clone()
    }
}

/// That very process: neither a later owner of its pid nor, as for a user's target, a busier descendant.
fn open_same(process: &ProcessSummary) -> Result<Process, Error> {
    let opened = open_allowed(process.pid)?;
    let is_same = opened.summary().started == process.started;
    if is_same { Ok(opened) } else { Err(ProcessError::NotFound(process.pid).into()) }
}

fn found(process: &ProcessSummary) -> impl FnOnce() -> Result<Found, Error> + Send + 'static {
    let process = process.clone();
    move || Ok(Found { process: open_same(&process)?, wrapper: None, idle_descendants: Vec::new() })
}

impl Engine {
    /// The living process that has `pid`.
    pub fn process_to_watch(&self, pid: u32) -> Result<ProcessSummary, Error> {
        Ok(Process::open(pid)?.summary().clone())
    }

    /// Who a process is.
    pub fn subject(&self, process: &ProcessSummary, options: &RunOptions) -> Result<Subject, Error> {
        let (found, _) = pipeline::identify_found(found(process), options)?;
        Ok(Subject { project: found.project, service: found.service, identity: found.identity })
    }

    /// Runs the seven steps on exactly this process.
    pub fn investigate_watched(
        &self,
        process: &ProcessSummary,
        options: &InvestigateOptions,
        run: &Window,
    ) -> Result<Investigation, Error> {
        let options = InvestigateOptions { run: self.with_settings(&options.run)?, ..options.clone() };
        self.storage.look_ahead();
        let started_at = Timestamp::now();
        let (identified, step) = pipeline::identify_found(found(process), &options.run)?;
        let captured = pipeline::capture(identified, step, started_at, &options, run);
        Ok(self.announced(pipeline::conclude(&self.storage, captured, &options.run, run)))
    }
}

//! A watched process: who it is, and its investigation.

use monitor_host::{Process, ProcessError, ProcessSummary};
use monitor_model::{HeapHabit, Investigation, ProcessIdentity, Window};

use crate::target::open_allowed;
use crate::window::Reach;
use crate::{Engine, Error, InvestigateOptions, RunOptions, Target, pipeline};

/// Who a process is. It is learnt while the process lives, because afterwards nothing can be.
#[derive(Clone, Debug)]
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

/// Whether a process is this user's to see, and not protected.
pub fn may_look_into(process: &ProcessSummary) -> bool {
    open_same(process).is_ok()
}

/// That very process, and not a later owner of its pid.
fn open_same(process: &ProcessSummary) -> Result<Process, Error> {
    let opened = open_allowed(process.pid)?;
    let is_same = opened.summary().started == process.started;
    if is_same { Ok(opened) } else { Err(ProcessError::NotFound(process.pid).into()) }
}

impl Engine {
    /// The living process that `target` names.
    pub fn process_to_watch(&self, target: &Target) -> Result<ProcessSummary, Error> {
        Ok(Process::open(target.find()?.head)?.summary().clone())
    }

    /// Who a process is.
    pub fn subject(&self, process: &ProcessSummary, options: &RunOptions) -> Result<Subject, Error> {
        let found = pipeline::identify(open_same(process)?, options)?;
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
        let capture = pipeline::capture(open_same(process)?, Reach::Process, &options, run)?;
        self.announced(pipeline::conclude(self, capture, &options.run, run)?)
    }
}

//! Ends processes.

use std::time::Duration;

use monitor_host::{Process, ProcessError};
use monitor_model::{KillReport, Window};
use serde::{Deserialize, Serialize};

use super::Operation;
use crate::{Engine, Error, Target};

/// Asks for processes to be ended. One that is protected or root's refuses the whole list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KillRequest {
    /// The processes. A name or a port means the processes that match it, and not their descendants.
    pub targets: Vec<Target>,
    /// Whether to send SIGKILL, and not SIGTERM.
    #[serde(default)]
    pub force: bool,
}

impl Operation for KillRequest {
    const NAME: &str = "kill";
    type Output = KillReport;

    fn run(&self, _: &Engine, run: &Window) -> Result<KillReport, Error> {
        // A mistake anywhere in the list must stop it before any signal.
        let found = self.targets.iter().map(|target| Ok(target.find()?.roots));
        let pids = found.collect::<Result<Vec<_>, Error>>()?.concat();
        for &pid in &pids {
            if !i32::try_from(pid).is_ok_and(|pid| pid > 0) {
                return Err(Error::InvalidArgument(format!("{pid} is not a pid; `monitor ps` lists them")));
            }
            if let Err(thread @ ProcessError::Thread { .. }) = Process::open(pid) {
                return Err(thread.into());
            }
        }
        match run.cut_by() {
            Some(cut) => Err(cut.limitation(Duration::ZERO).into()),
            None => Ok(monitor_host::kill(&pids, self.force)),
        }
    }

    fn length(&self) -> Duration {
        Duration::from_secs(2)
    }
}

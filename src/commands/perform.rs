//! How a command names a process, and runs one of the engine's operations.

use std::time::Duration;

use anyhow::Result;
use monitor_engine::operations::Operation;

use crate::cli::Global;
use crate::interrupt::interruptible;
use crate::progress;

const WORTH_A_BAR: Duration = Duration::from_secs(3);

/// Runs it until it ends or Ctrl-C cuts it. A long one gets a bar, labelled `doing`.
pub(super) fn perform<O: Operation>(global: &Global, doing: &str, operation: &O) -> Result<O::Output> {
    let (engine, run) = (global.engine()?, interruptible()?);
    let work = || engine.perform(operation, &run);
    Ok(if operation.length() < WORTH_A_BAR {
        work()
    } else {
        progress::during(doing, operation.length(), work)
    }?)
}

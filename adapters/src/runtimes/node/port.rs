//! Telling Node's inspector from the application's ports, without a byte being sent to either.

use std::ffi::OsString;

use monitor_host::{OwnedListener, Process};

use crate::runtimes::inspector::InspectOption;
use crate::runtimes::option_value;

const USUAL_PORT: u16 = 9229;
/// Node starts three event loops before any other: two of its own, and the main one. The inspector has a
/// later one to itself.
const STARTING_LOOPS: usize = 3;

/// `NODE_OPTIONS`, and then the command line, which wins.
fn options(process: &Process) -> Vec<OsString> {
    let variable = process.variable("NODE_OPTIONS").unwrap_or_default();
    variable.to_string_lossy().split_whitespace().map(OsString::from).chain(process.arguments()).collect()
}

/// The port that the inspector has, or would take. 0 means any.
pub(super) fn planned_port(process: &Process) -> u16 {
    let options = options(process);
    let flagged = InspectOption::among(&options).and_then(|option| option.port);
    let configured =
        || InspectOption::parse(&option_value(&options, &["--inspect-port", "--debug-port"])?).port;
    flagged.or_else(configured).unwrap_or(USUAL_PORT)
}

/// The inspector, however it was opened: by a flag, by a signal or by the program.
pub(super) fn find(process: &Process) -> Option<OwnedListener> {
    let (planned, is_flagged) = (planned_port(process), InspectOption::among(&options(process)).is_some());
    let mut candidates = process.listeners();
    candidates.retain(|listener| match listener.event_loop() {
        Some(event_loop) => event_loop.rank >= STARTING_LOOPS,
        None => listener.port() == planned || (is_flagged && planned == 0),
    });
    // A worker's server has a later loop too. Unless it is on the planned port, an inspector is on loopback.
    let on_planned = candidates.iter().position(|listener| listener.port() == planned);
    let likely = || candidates.iter().position(|listener| is_flagged || listener.is_loopback_only());
    Some(candidates.swap_remove(on_planned.or_else(likely)?))
}

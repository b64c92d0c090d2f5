//! The JVMs that must not be sent SIGQUIT: it would kill them, or only fill their output.

use std::path::Path;

use monitor_host::{Process, Signal};
use monitor_model::{Code, Limitation};

const LARGEST_COUNTERS: u64 = 4 << 20;
const CAPABILITIES: &[u8] = b"sun.rt.jvmCapabilities\0";

pub(super) fn check(process: &Process) -> Result<(), Limitation> {
    let refuse = |code, why: &str, recovery: &str| {
        Err(Limitation::new(code, format!("{why}, so no signal was sent"), recovery))
    };
    let options = super::options::options(process);
    let is_on = |flag: &str| {
        let mut settings =
            options.iter().filter_map(|option| option.strip_prefix("-XX:")?.strip_suffix(flag));
        settings.next_back() == Some("+")
    };
    if super::maps(process, "libj9vm") {
        return refuse(Code::Unsupported, "it is OpenJ9 and not HotSpot", "use OpenJ9's own `jcmd`");
    }
    if !says_attachable(process).unwrap_or_else(|| !is_on("DisableAttachMechanism")) {
        let why = "it runs with -XX:+DisableAttachMechanism";
        return refuse(Code::NoProfilingPort, why, "restart it without that option");
    }
    if is_on("ReduceSignalUsage") || options.iter().any(|option| option == "-Xrs") {
        let why = "it runs with -Xrs and has no attach socket in its /tmp, and SIGQUIT would kill it";
        return refuse(Code::NoProfilingPort, why, "restart it without -Xrs");
    }
    if !process.catches(Signal::QUIT) {
        let why = "it does not handle SIGQUIT, which would kill it";
        return refuse(Code::NoProfilingPort, why, "let it finish starting, or restart it without -Xrs");
    }
    if process.refresh().is_some_and(|now| matches!(now.state, 'T' | 't')) {
        return refuse(Code::ProfilerFailed, "it is stopped", "resume it with `kill -CONT`");
    }
    Ok(())
}

/// What its own counters say, which holds however its options were given. It may keep none.
// 7f5e1c0f3000-7f5e1c0fb000 rw-s 00000000 fe:00 1311 /tmp/hsperfdata_app/4021
fn says_attachable(process: &Process) -> Option<bool> {
    let maps = std::fs::read(process.proc_path("maps")).ok()?;
    let (maps, ending) = (String::from_utf8_lossy(&maps), format!("/{}", process.inner_pid()));
    let line = maps.lines().find(|line| line.contains("/hsperfdata_") && line.ends_with(&ending))?;
    let counters = process.files().read(Path::new(&line[line.find('/')?..]), LARGEST_COUNTERS).ok()?;
    let value = counters.get(memchr::memmem::find(&counters, CAPABILITIES)? + CAPABILITIES.len()..)?;
    value.iter().take(8).find(|byte| **byte != 0).map(|first| *first == b'1')
}

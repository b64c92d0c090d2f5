//! The JVMs that must not be sent SIGQUIT: it would kill them, or only fill their output.

use monitor_host::{Process, Signal};
use monitor_model::{Code, Limitation};

use super::counters::CounterFile;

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
    if crate::runtimes::has_library(process, "libj9vm") {
        return refuse(Code::Unsupported, "it is OpenJ9 and not HotSpot", "use OpenJ9's own `jcmd`");
    }
    // What its own counters say holds however its options were given.
    if !CounterFile::of(process)
        .and_then(|file| file.read()?.says_attachable())
        .unwrap_or_else(|| !is_on("DisableAttachMechanism"))
    {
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

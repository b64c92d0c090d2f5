use std::ffi::OsString;

use monitor_host::{Launched, Process};

use crate::stage::{Stage, wait_until};

/// Starts `script`, and returns the processes whose pids it writes to `pids`, once there are `count`.
fn launch(stage: &Stage, script: &str, count: usize) -> (Launched, Vec<Process>) {
    let script = format!("cd '{}'; exec > /dev/null; {script}", stage.path("").display());
    let launched = Launched::start(&"sh".into(), &["-c".into(), script.into()]).unwrap();
    let pids = || std::fs::read_to_string(stage.path("pids")).unwrap_or_default();
    wait_until("all have started", || pids().matches('\n').count() == count);
    (launched, pids().lines().map(|pid| Process::open(pid.parse().unwrap()).unwrap()).collect())
}

#[test]
fn dropping_it_ends_children_orphans_and_those_that_left_the_group() {
    let Some(stage) = Stage::new() else { return };
    let script = "echo $$ >> pids
        setsid sh -c 'trap \"\" TERM; echo $$ >> pids; exec ./subject' &
        (sh -c 'trap \"\" TERM; echo $$ >> pids; exec ./subject' &)
        exec ./subject";
    let (launched, family) = launch(&stage, script, 3);
    let pid = launched.pid();
    assert_eq!(launched.ending(), None);
    drop(launched);
    assert!(family.iter().all(|process| !process.is_alive()), "{family:?}");
    assert!(!std::path::Path::new(&format!("/proc/{pid}")).exists(), "it is collected");
}

#[test]
fn an_orphan_is_given_time_to_clean_up() {
    let Some(stage) = Stage::new() else { return };
    let script = "sh -c 'trap \"sleep 0.2; : > cleaned; exit\" TERM; echo $$ >> pids; for _ in $(seq 120); do sleep 1; done' & exit 3";
    let (launched, _) = launch(&stage, script, 1);
    wait_until("the command ends", || launched.ending().is_some());
    assert_eq!(launched.ending().unwrap().exit_status, Some(3));
    drop(launched);
    assert!(stage.path("cleaned").exists());
}

#[test]
fn a_missing_program_is_an_error() {
    let error = Launched::start(&OsString::from("/no/such/program"), &[]).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::NotFound);
}

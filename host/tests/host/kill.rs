//! Each of these runs in a pid namespace of its own, where nothing but its own processes can be signalled.

use monitor_host::{Signal, kill};
use monitor_model::{KillOutcome, KillReport, KillResult};

use crate::stage::{NOBODY, OWN_PIDS, Stage, wait_until};

fn isolated() -> Option<Stage> {
    Stage::as_root()?.inside("pid", OWN_PIDS)
}

fn only(report: &KillReport) -> &KillResult {
    assert_eq!(report.results.len(), 1, "{report:?}");
    assert_eq!(report.killed, report.results[0].killed);
    &report.results[0]
}

#[test]
fn a_process_is_killed_once_it_is_a_zombie_and_stays_so() {
    let Some(stage) = isolated() else { return };
    let subject = stage.start(&format!("{NOBODY} ./subject"));
    let process = subject.process();
    let report = kill(&[subject.pid(), subject.pid()], false);
    let result = only(&report);
    assert_eq!((result.killed, result.outcome, &*result.signal), (true, KillOutcome::Terminated, "SIGTERM"));
    assert!(!process.is_alive() && report.safety.processes[0].name == "subject");
    let again = kill(&[subject.pid()], false);
    assert!(again.killed && only(&again).next_action.as_ref().unwrap().contains("its parent"));
}

#[test]
fn a_survivor_gets_one_signal_and_no_escalation() {
    let Some(stage) = isolated() else { return };
    let mut stubborn = stage.start(&format!("{NOBODY} ./subject stubborn"));
    let meek = stage.start(&format!("{NOBODY} ./subject"));
    let report = kill(&[stubborn.pid(), meek.pid()], false);
    let [survivor, gone] = &report.results[..] else { panic!("{report:?}") };
    assert_eq!((report.killed, survivor.outcome, gone.killed), (false, KillOutcome::StillRunning, true));
    assert!(survivor.waited_ms >= 2000 && survivor.next_action.as_ref().unwrap().contains("--force"));
    assert!(stubborn.process().is_alive() && stubborn.next_number() == 1);
    let forced = kill(&[stubborn.pid()], true);
    assert_eq!((forced.killed, &*only(&forced).signal), (true, "SIGKILL"));
}

#[test]
fn a_stopped_process_is_said_to_be_stopped() {
    let Some(stage) = isolated() else { return };
    let subject = stage.start(&format!("{NOBODY} ./subject stubborn"));
    subject.process().signal(Signal::STOP).unwrap();
    wait_until("it stops", || subject.process().summary().state == 'T');
    assert!(only(&kill(&[subject.pid()], false)).next_action.as_ref().unwrap().contains("stopped"));
}

#[test]
fn a_process_whose_main_thread_has_ended_is_no_zombie() {
    let Some(stage) = isolated() else { return };
    let subject = stage.start(&format!("{NOBODY} ./subject headless"));
    wait_until("its main thread ends", || subject.process().summary().state == 'Z');
    let process = subject.process();
    assert!(kill(&[subject.pid()], false).killed && !process.is_alive());
}

#[test]
fn one_protected_or_system_owned_process_refuses_the_whole_list() {
    let Some(stage) = isolated() else { return };
    let bystander = stage.start(&format!("{NOBODY} ./subject"));
    let commands = [
        ("./subject".to_owned(), false),
        ("setpriv --ruid=65534 ./subject".to_owned(), false),
        (format!("{NOBODY} ./subject named systemd"), true),
        (format!("{NOBODY} ./subject named WindowServer"), true),
    ];
    for (command, protected) in commands {
        let subject = stage.start(&command);
        let report = kill(&[bystander.pid(), subject.pid()], true);
        assert_eq!(
            (report.refused, report.killed, report.protected),
            (true, false, Some(protected)),
            "{command}"
        );
        let reason = "refused: target is a protected or system-owned process; this tool cannot terminate it";
        assert_eq!((report.reason.as_deref(), report.safety_warnings.len()), (Some(reason), 1));
        assert!(report.results.is_empty() && subject.process().is_alive() && bystander.process().is_alive());
    }
    assert_eq!(kill(&[std::process::id()], true).protected, Some(true));
}

#[test]
fn groups_threads_and_missing_pids_are_errors() {
    let Some(stage) = isolated() else { return };
    let subject = stage.start(&format!("{NOBODY} ./subject thread"));
    let thread = subject.process().thread_ids().unwrap().into_iter().find(|id| *id != subject.pid()).unwrap();
    let cases =
        [(0, "not a valid pid"), (u32::MAX, "not a valid pid"), (thread, "a thread"), (30_000, "no process")];
    for (pid, complaint) in cases {
        let report = kill(&[pid], true);
        assert_eq!((report.killed, only(&report).outcome), (false, KillOutcome::Unknown));
        assert!(only(&report).error.as_ref().unwrap().contains(complaint), "{report:?}");
    }
    assert!(subject.process().is_alive() && !kill(&[], true).killed);
}

#[test]
fn another_users_process_is_an_error_that_says_what_to_do() {
    let Some(stage) = isolated() else { return };
    let subject = stage.start("setpriv --reuid=4242 --regid=4242 --clear-groups ./subject");
    let nobody = rustix::process::Uid::from_raw(65534);
    let pid = subject.pid();
    let as_nobody = move || {
        rustix::thread::set_thread_res_uid(nobody, nobody, nobody).unwrap();
        kill(&[pid], true)
    };
    let report = std::thread::spawn(as_nobody).join().unwrap();
    assert_eq!(only(&report).outcome, KillOutcome::StillRunning);
    assert!(only(&report).error.is_some() && only(&report).next_action.as_ref().unwrap().contains("sudo"));
}

#[test]
fn an_application_at_pid_1_is_not_protected() {
    let Some(stage) = Stage::as_root() else { return };
    if !stage.is_second_run() {
        let mut application = stage.start(&format!("{OWN_PIDS} {NOBODY} ./subject stubborn"));
        stage.run_again_under(&format!("nsenter --pid --mount --target {}", application.wrapped().pid()));
        assert_eq!(application.next_number(), 1, "it got SIGTERM");
        return;
    }
    stage.inside("pid", "").unwrap();
    let report = kill(&[1], false);
    assert_eq!((report.refused, only(&report).outcome), (false, KillOutcome::StillRunning));
    assert!(only(&report).next_action.as_ref().unwrap().contains("container"));
}

#[test]
fn a_containers_first_process_is_killed_from_outside_it() {
    let Some(stage) = isolated() else { return };
    let wrapper = stage.start(&format!("{OWN_PIDS} {NOBODY} ./subject"));
    let application = wrapper.wrapped();
    assert_eq!(application.inner_pid(), 1);
    assert!(kill(&[application.pid()], true).killed && !application.is_alive());
}

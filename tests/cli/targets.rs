//! Naming a target, and targets that misbehave.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use serde_json::Value;

use crate::sandbox::{AS_NOBODY, Sandbox, json_of, step, text, wait_for};
use crate::workload::{BUN, NODE, Workload, assert_blamed_within};

/// Starts a five-minute investigation, and returns once the target has worked for two seconds under it.
fn begin(sandbox: &Sandbox, workload: &Workload, flags: &[&str]) -> Child {
    let mut command = sandbox.command(&["investigate", &workload.pid().to_string(), "--duration", "5m"]);
    let monitor = command.args(flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_for("monitor to connect", || workload.is_connected().then_some(()));
    let ticks = workload.cpu_ticks();
    wait_for("the target to work", || (workload.cpu_ticks() > ticks + 200).then_some(()));
    monitor
}

fn finish(mut monitor: Child) -> Value {
    let stdout = monitor.stdout.take().unwrap();
    let reader = std::thread::spawn(|| serde_json::from_reader(stdout).unwrap());
    assert!(wait_for("the window to end early", || monitor.try_wait().unwrap()).success());
    reader.join().unwrap()
}

#[test]
fn a_target_is_found_by_its_name_or_its_port() {
    require!("go");
    let (sandbox, name) = (Sandbox::new(), format!("gw{}", std::process::id()));
    let start = || {
        sandbox
            .checkout("gateway-go")
            .built()
            .sh(&format!("mv app {name}"))
            .start(&format!("./{name} leak pprof"))
    };
    let workload = start();
    for target in [name.clone(), format!(":{}", workload.ports().first().unwrap())] {
        assert_eq!(sandbox.json(&["investigate", &target, "-d", "1s"])["pid"], workload.pid());
    }
    let twin = start();
    let message = sandbox.error(&["investigate", &name]);
    assert!([workload.pid(), twin.pid()].iter().all(|pid| message.contains(&pid.to_string())), "{message}");
}

#[test]
fn a_shell_npm_and_a_prefork_master_lead_to_the_process_that_works() {
    require!("node", "npm", "gcc");
    let sandbox = Sandbox::new();
    let through_npm =
        sandbox.checkout("shop-js").sh(&format!("npm pkg set scripts.start='{NODE} server.js render'"));
    let cases = [
        (sandbox.checkout("shop-js"), format!("sh -c '{NODE} server.js render; true'"), "renderCatalog"),
        (through_npm, "npm start --no-update-notifier".into(), "renderCatalog"),
        (sandbox.checkout("pool-c").built(), "./app prefork".into(), "count_request"),
    ];
    for (checkout, command, function) in cases {
        let workload = checkout.start(&command);
        let report = sandbox.investigate(&workload, &[]);
        workload.assert_blamed(&report, "cpu", &[function]);
        assert_eq!(report["process"]["wrapper_pid"], workload.pid());
    }
}

#[test]
fn a_command_is_started_investigated_and_ended() {
    require!("node");
    let sandbox = Sandbox::new();
    let folder = sandbox.checkout("shop-js").folder;
    let script = folder.join("server.js");
    let report = json_of(&sandbox.run(&[
        "investigate",
        "-d",
        "2s",
        "--",
        "node",
        "--inspect-port=0",
        script.to_str().unwrap(),
        "render",
    ]));
    assert_blamed_within(&folder, 0, &report, "cpu", &["renderCatalog"]);
    assert!(!std::path::Path::new(&format!("/proc/{}", report["pid"])).exists(), "it still runs");
}

#[test]
fn with_no_target_the_busiest_processes_are_listed() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let workload = sandbox.start("indexer-c", "./app words");
    let listed = sandbox.json(&["investigate"]);
    for list in ["processes", "services"] {
        assert!(listed[list].as_array().unwrap().iter().any(|row| row["pid"] == workload.pid()), "{listed}");
    }
}

#[test]
fn a_run_that_cannot_start_names_the_cause_and_stores_nothing() {
    let sandbox = Sandbox::new();
    let mut zombie = Command::new("true").spawn().unwrap();
    waitid(WaitId::Pid(Pid::from_child(&zombie)), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
    let (zombie_pid, me) = (zombie.id().to_string(), std::process::id().to_string());
    for (arguments, cause) in [
        (&["4194305"][..], "there is no process 4194305"),
        (&[&zombie_pid], "is a zombie"),
        (&["0"], "is not a pid"),
        (&["-1"], "is not a pid"),
        (&["no-such-name"], "no process is named"),
        (&[&me, "--duration", "6m"], "from 1s to 5m"),
        (&[&me, "--duration", "soon"], "not a duration"),
        (&["--", "no-such-program"], "cannot start"),
        (&["--", "false"], "ended with status 1"),
    ] {
        let message = sandbox.error(&[&["investigate"], arguments].concat());
        assert!(message.contains(cause), "{arguments:?}: {message}");
    }
    zombie.wait().unwrap();
    assert!(text(&sandbox.shell("exec $MONITOR investigate $$").stderr).contains("it is monitor itself"));
    assert_eq!(std::fs::read_dir(sandbox.home()).unwrap().count(), 0);
}

#[test]
fn another_users_process_is_refused_with_the_remedy() {
    require!("setpriv");
    require_root!();
    let sandbox = Sandbox::new();
    let mut roots = Command::new("sleep").arg("600").process_group(0).spawn().unwrap();
    let output = sandbox.shell(&format!("{AS_NOBODY} $MONITOR investigate {}", roots.id()));
    roots.kill().and_then(|()| roots.wait()).unwrap();
    assert!(output.status.code() == Some(1) && text(&output.stderr).contains("with sudo"), "{output:?}");
}

#[test]
fn a_target_that_dies_ends_the_window_and_what_was_captured_is_used() {
    require!("node", "go");
    let sandbox = Sandbox::new();
    for (program, command, function) in [
        ("shop-js", &format!("{NODE} server.js render")[..], "renderCatalog"),
        ("gateway-go", "./app route pprof", "matchRoute"),
    ] {
        let workload = sandbox.start(program, command);
        let monitor = begin(&sandbox, &workload, &[]);
        workload.signal(Signal::KILL);
        let report = finish(monitor);
        workload.assert_blamed(&report, "cpu", &[function]);
        assert_eq!(step(&report, "profile")["limitation_code"], "target_exited");
    }
}

#[test]
fn a_node_that_finishes_is_not_held_up_by_the_session() {
    require!("node");
    let sandbox = Sandbox::new();
    let checkout =
        sandbox.checkout("shop-js").sh("echo 'process.on(\"SIGTERM\", () => process.exit(0));' >> server.js");
    let workload = checkout.start(&format!("{NODE} server.js render"));
    let monitor = begin(&sandbox, &workload, &[]);
    workload.signal(Signal::TERM);
    assert_eq!(step(&finish(monitor), "snapshot")["limitation_code"], "target_exited");
}

#[test]
fn ctrl_c_ends_the_window_and_puts_the_target_back() {
    require!("node", "go");
    let sandbox = Sandbox::new();
    for (program, command, function) in [
        ("shop-js", "node-unread --inspect-port=0 server.js render", "renderCatalog"),
        ("gateway-go", "./app route pprof", "matchRoute"),
    ] {
        let workload = sandbox.start(program, command);
        let (ports, monitor) = (workload.ports(), begin(&sandbox, &workload, &["--attach"]));
        kill_process(Pid::from_child(&monitor), Signal::INT).unwrap();
        let report = finish(monitor);
        workload.assert_blamed(&report, "cpu", &[function]);
        assert_eq!(step(&report, "profile")["limitation_code"], "interrupted");
        assert_eq!((report["issue"].is_object(), workload.ports()), (true, ports));
        workload.assert_running_freely();
    }
}

#[test]
fn two_investigations_of_one_process_both_name_the_line() {
    require!("node", "go", "bun", "python3", "gcc");
    let sandbox = Sandbox::new();
    for (program, command, function) in [
        ("billing-ts", &format!("{BUN} src/main.ts")[..], "exportLedger"),
        ("reports-py", "python3 worker.py report", "build_report"),
        ("indexer-c", "./app words", "count_words"),
        ("shop-js", &format!("{NODE} server.js render")[..], "renderCatalog"),
        ("gateway-go", "./app route pprof", "matchRoute"),
    ] {
        let workload = sandbox.start(program, command);
        let reports = std::thread::scope(|scope| {
            [(); 2]
                .map(|()| scope.spawn(|| sandbox.investigate(&workload, &[])))
                .map(|run| run.join().unwrap())
        });
        reports.iter().for_each(|report| workload.assert_blamed(report, "cpu", &[function]));
        assert_eq!(reports[0]["issue"]["id"], reports[1]["issue"]["id"]);
    }
}

#[test]
fn a_folder_that_is_not_utf8_costs_the_source_and_not_the_finding() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let checkout = sandbox
        .checkout("indexer-c")
        .sh("d=$(printf 'caf\\351'); mkdir $d; mv indexer.c $d; cd $d; gcc -O2 -g -pthread -o $d indexer.c");
    let report = sandbox.investigate(&checkout.start("sh -c 'cd caf*; exec ./caf* words'"), &[]);
    assert_eq!([&report["finding"]["culprit"]["func"], &report["verdict"]], ["count_words", "complete"]);
}

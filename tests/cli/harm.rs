//! Nothing that monitor does stops, breaks or opens up a target.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::sandbox::{Sandbox, step, wait_for};
use crate::workload::{CLOSED_NODE, NODE, Workload};

fn node(sandbox: &Sandbox, command: &str, script: &str) -> Workload {
    sandbox
        .program_of("app", &[("app.js", script), ("package.json", "{}")])
        .start(&format!("{command} app.js"))
}

#[test]
fn a_large_heap_is_not_walked_unless_that_is_allowed_and_its_line_is_still_found() {
    require!("node");
    let sandbox = Sandbox::new();
    let script = "globalThis.rows = Array.from({ length: 2e6 }, (_, id) => ({ id, tags: [id] }));
        function spin() { for (;;) rows[0].id++; }
        console.log('ready'); setTimeout(spin, 0);";
    let app = node(&sandbox, NODE, script);
    let report = sandbox.investigate(&app, &["--duration", "3s"]);
    assert_eq!(report["finding"]["culprit"]["line"], 2, "{:#}", report["finding"]);
    assert_eq!(step(&report, "profile")["receipt"]["provider"], "memory");
    assert!(!report["touched"].to_string().contains("paused"), "{}", report["touched"]);

    let asked = sandbox
        .investigate(&node(&sandbox, "node-unread --inspect=127.0.0.1:0", script), &["--duration", "3s"]);
    assert_eq!(asked["finding"]["culprit"]["line"], 2, "{:#}", asked["finding"]);
    assert!(
        step(&asked, "profile")["limitation"].to_string().contains("would pause it"),
        "{:#}",
        asked["steps"]
    );

    let touched = sandbox.investigate(&app, &["--max-pause", "30s"])["touched"].to_string();
    assert!(
        touched.contains("ran its CPU profiler") && touched.contains("paused it for at most"),
        "{touched}"
    );
}

#[test]
fn the_inspector_closes_when_monitor_is_killed_and_after_two_runs_at_once() {
    require!("node");
    let sandbox = Sandbox::new();
    let app = sandbox.start("shop-js", &format!("{CLOSED_NODE} server.js render"));
    let start = |duration| {
        let arguments = ["investigate", &app.pid().to_string(), "--attach", "--duration", duration];
        let run = sandbox.command(&arguments).stdout(Stdio::piped()).spawn().unwrap();
        wait_for("a session", || app.is_connected().then_some(()));
        run
    };
    let is_closed = || wait_for("the inspector to close", || app.ports().is_empty().then_some(()));
    let mut run = start("5m");
    kill_process(Pid::from_child(&run), Signal::KILL).unwrap();
    run.wait().unwrap();
    is_closed();

    for run in [start("3s"), start("6s")] {
        app.assert_blamed(
            &crate::sandbox::json_of(&run.wait_with_output().unwrap()),
            "cpu",
            &["renderCatalog"],
        );
    }
    is_closed();
}

#[test]
fn the_inspector_does_not_stay_open_when_a_stuck_loop_turns_after_the_run() {
    require!("node");
    let sandbox = Sandbox::new();
    let script = "const fs = require('fs');
        function spin() { while (!fs.existsSync('go')) for (let turn = 0; turn < 1e7; turn++); }
        const mark = () => fs.writeFileSync('turned', '');
        console.log('ready'); setTimeout(() => { spin(); setImmediate(mark); setInterval(mark, 1e3); }, 0);";
    let app = node(&sandbox, CLOSED_NODE, script);
    let touched = sandbox.investigate(&app, &["--attach"])["touched"].to_string();
    assert!(touched.contains("closed the inspector") && touched.contains("once more"), "{touched}");
    std::fs::write(app.folder.join("go"), "").unwrap();
    wait_for("its loop to turn", || app.folder.join("turned").exists().then_some(()));
    wait_for("the inspector to close", || app.ports().is_empty().then_some(()));
}

/// Node crashes if it answers a session that has just hung up.
#[test]
fn a_session_outlasts_a_killed_monitor_until_node_has_answered() {
    require!("node");
    let sandbox = Sandbox::new();
    let app = sandbox.start("shop-js", &format!("{NODE} server.js render"));
    let arguments = ["investigate", &app.pid().to_string(), "--duration", "5m"];
    let mut run = sandbox.command(&arguments).stdout(Stdio::null()).spawn().unwrap();
    wait_for("a session", || app.is_connected().then_some(()));
    let ticks = app.cpu_ticks();
    wait_for("the target to work", || (app.cpu_ticks() > ticks + 100).then_some(()));
    app.signal(Signal::STOP);
    kill_process(Pid::from_child(&run), Signal::KILL).unwrap();
    run.wait().unwrap();
    assert!(app.is_connected());
    app.signal(Signal::CONT);
    wait_for("the session to end", || (!app.is_connected()).then_some(()));
    app.assert_running_freely();
}

#[test]
fn node_is_not_signalled_if_it_has_its_own_handler_or_sleeps_in_a_native_call() {
    require!("node");
    for (script, why) in [
        (
            "process.on('SIGUSR1', () => process.exit()); console.log('ready'); setInterval(() => {}, 99)",
            "own handler",
        ),
        ("require('child_process').execSync('echo ready; sleep 600', { stdio: 'inherit' })", "native call"),
    ] {
        let sandbox = Sandbox::new();
        let report = sandbox.investigate(&node(&sandbox, CLOSED_NODE, script), &["--attach"]);
        assert!(!report["touched"].to_string().contains("SIGUSR1"), "{}", report["touched"]);
        assert!(
            step(&report, "profile")["limitation"].as_str().unwrap().contains(why),
            "{:#}",
            report["steps"]
        );
    }
}

#[test]
fn a_go_heap_of_many_objects_is_not_collected_unless_that_is_allowed() {
    require!("go");
    let source = r#"package main
import ("fmt"; "net"; "net/http"; _ "net/http/pprof"; "time")
type row struct{ next *row }
var rows *row
var pages [][]byte
func main() {
	for i := 0; i < 6e6; i++ { rows = &row{rows} }
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go http.Serve(listener, nil)
	fmt.Println("ready")
	for ; len(pages) < 9000; time.Sleep(5 * time.Millisecond) { pages = append(pages, []byte(fmt.Sprintf("%65000d", 1))) }
}"#;
    let sandbox = Sandbox::new();
    let checkout = sandbox.program_of("app", &[("main.go", source), ("go.mod", "module app\ngo 1.21")]);
    let app = checkout.sh("go build -o app .").start("./app");
    let touched = sandbox.investigate(&app, &["--duration", "4s"])["touched"].to_string();
    assert!(touched.contains("took heap profiles") && !touched.contains("forced"), "{touched}");
    let touched =
        sandbox.investigate(&app, &["--duration", "4s", "--max-pause", "5s"])["touched"].to_string();
    assert!(touched.contains("forced collections"), "{touched}");
}

#[test]
fn a_port_that_is_not_http_gets_no_byte_and_goroutines_need_none() {
    require!("go");
    let source = r#"package main
import ("fmt"; "net"; _ "net/http/pprof"; "os"; "time")
func forget(never chan int) {
	<-never // CULPRIT forget
}
func main() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go func() { listener.Accept(); os.Exit(1) }()
	for i := 0; i < 5000; i++ { go time.Sleep(time.Hour) }
	fmt.Println("ready")
	for { go forget(make(chan int)); time.Sleep(2 * time.Millisecond) }
}"#;
    for flags in ["-ldflags='-s -w'", "-buildmode=pie"] {
        let sandbox = Sandbox::new();
        let checkout = sandbox.program_of("app", &[("main.go", source), ("go.mod", "module app\ngo 1.21")]);
        let app = checkout.sh(&format!("go build {flags} -o app .")).start("./app");
        let report = sandbox.investigate(&app, &["--duration", "4s"]);
        app.assert_blamed(&report, "tasks", &["forget"]);
        assert!(
            report["finding"]["evidence"].to_string().contains("main.main (main.go:11)"),
            "{:#}",
            report["finding"]
        );
    }
}

//! Files that real tools have just written, beside what each tool's own reader says of them.

use serde_json::Value;

use crate::sandbox::{Sandbox, text};
use crate::workload::{Checkout, assert_blamed_within};

/// Runs `script` in a checkout, and returns what it prints.
fn run(sandbox: &Sandbox, checkout: &Checkout, script: &str) -> String {
    let output = sandbox.shell(&format!("set -e; cd {}; {script}", checkout.folder.display()));
    assert!(output.status.success(), "`{script}`: {}", text(&output.stderr));
    text(&output.stdout)
}

fn replay(sandbox: &Sandbox, checkout: &Checkout, arguments: &str) -> Value {
    serde_json::from_str(&run(sandbox, checkout, &format!("$MONITOR replay {arguments} --codebase . --json")))
        .unwrap()
}

fn expect(sandbox: &Sandbox, checkout: &Checkout, arguments: &str, symptom: &str, function: &str) -> Value {
    let report = replay(sandbox, checkout, arguments);
    // A JVM gives a thread that waits for a monitor the line after it.
    assert_blamed_within(&checkout.folder, u64::from(function == "enter"), &report, symptom, &[function]);
    let again = replay(sandbox, checkout, report["stash"]["uri"].as_str().unwrap());
    assert_eq!(again["finding"], report["finding"], "its bundle says something else");
    report
}

#[test]
fn a_flight_recording_gives_its_samples_allocations_and_locks_and_its_environment_is_not_stored() {
    require!("java", "javac", "jfr");
    let sandbox = Sandbox::new();
    let record = |program: &str, arguments: &str| {
        let checkout = sandbox.checkout(program).sh("javac -g *.java");
        let script = format!(
            "PLANTED=only-in-the-environment java -XX:CompileCommand=dontinline,Hot::mix \
             -XX:StartFlightRecording=filename=run.jfr,settings=profile,duration=3s {arguments} >/dev/null & java=$!
            for try in $(seq 600); do jfr summary run.jfr >/dev/null 2>&1 && break; sleep 0.1; done; kill $java"
        );
        run(&sandbox, &checkout, &script);
        checkout
    };
    let hot = record("hot-mix", "Hot");
    let samples = run(&sandbox, &hot, "jfr print --events jdk.ExecutionSample run.jfr")
        .matches("jdk.ExecutionSample {")
        .count();
    assert_eq!(expect(&sandbox, &hot, "run.jfr --type cpu", "cpu", "mix")["profile"]["samples"], samples);
    expect(&sandbox, &hot, "run.jfr --type heap", "memory", "mix");
    expect(&sandbox, &record("dumps-mix", "Crowd slow"), "run.jfr", "blocked", "enter");
    assert!(sandbox.files_holding("only-in-the-environment").iter().all(|file| file.ends_with("run.jfr")));
}

#[test]
fn several_dumps_tell_a_stuck_lock_from_a_slow_one() {
    require!("java", "javac", "jcmd");
    let sandbox = Sandbox::new();
    for (mode, symptom, function) in
        [("stuck", "blocked", "enter"), ("slow", "waiting", "enter"), ("crossed", "blocked", "crossed")]
    {
        let app =
            sandbox.checkout("dumps-mix").sh("javac -g Crowd.java").start(&format!("java Crowd {mode}"));
        let checkout = Checkout { folder: app.folder.clone() };
        run(
            &sandbox,
            &checkout,
            &format!("for n in 1 2 3 4 5 6 7 8 9; do jcmd {} Thread.print > $n.txt; done", app.pid()),
        );
        expect(&sandbox, &checkout, "?.txt", symptom, function);
    }
}

#[test]
fn go_gives_the_line_of_a_panic_and_of_a_heap_in_text() {
    require!("go");
    let sandbox = Sandbox::new();
    let script =
        "go build -o app crash.go; ./app 2>panic.txt || true; ./app serve 2>served.txt; ./app heap >heap.txt";
    let checkout = sandbox.checkout("dumps-mix").sh(script);
    let issues = ["panic.txt", "served.txt"]
        .map(|file| expect(&sandbox, &checkout, file, "crash", "restock")["issue"]["id"].clone());
    assert_eq!(issues[0], issues[1]);
    let bytes = &expect(&sandbox, &checkout, "heap.txt", "memory", "cache")["profile"]["total"];
    let top = run(&sandbox, &checkout, "go tool pprof -unit=B -top app heap.txt");
    let theirs: f64 = top.split_once("B total").unwrap().0.rsplit(' ').next().unwrap().parse().unwrap();
    assert!((bytes.as_f64().unwrap() / theirs - 1.0).abs() < 0.001, "{bytes} and {theirs}");
}

#[test]
fn gdb_gives_the_lines_of_a_deadlock_and_of_a_crash() {
    require!("gcc", "gdb");
    let sandbox = Sandbox::new();
    let app =
        sandbox.checkout("deployed-mix").sh("gcc -O2 -g -pthread -o app labels.c").start("./app crossed");
    let checkout = Checkout { folder: app.folder.clone() };
    let dump =
        format!("gdb -batch -p {} -ex 'set width 60' -ex 'thread apply all bt full' > bt.txt", app.pid());
    crate::sandbox::wait_for("the deadlock", || {
        (run(&sandbox, &checkout, &format!("{dump}; cat bt.txt")).matches("labels.c:24").count() == 2)
            .then_some(())
    });
    expect(&sandbox, &checkout, "bt.txt", "blocked", "crossed");

    let source = "void store(int *to) {\n    *to = 1; // CULPRIT store\n}\nint main(void) { store(0); }\n";
    let crash = sandbox
        .program_of("crash", &[("crash.c", source)])
        .sh("gcc -g -o app crash.c; gdb -batch -ex run -ex bt ./app > bt.txt");
    expect(&sandbox, &crash, "bt.txt", "crash", "store");
}

#[test]
fn samplys_addresses_are_named_from_the_program_and_agree_with_perf() {
    require!("gcc", "perf", "samply");
    let sandbox = Sandbox::new();
    let script = "gcc -O2 -g -pthread -o app labels.c; perf record -o perf.data -q -F 500 --call-graph dwarf -- timeout 2 ./app || true
        samply import --save-only -o profile.json.gz perf.data";
    let checkout = sandbox.checkout("deployed-mix").sh(script);
    let ours = expect(&sandbox, &checkout, "profile.json.gz", "cpu", "label")["profile"]["samples"]
        .as_f64()
        .unwrap();
    let theirs = run(&sandbox, &checkout, "perf script -i perf.data -G -F period").lines().count() as f64;
    assert!((ours / theirs - 1.0).abs() < 0.05, "{ours} and {theirs}");
}

#[test]
fn pythons_profilers_and_its_dump_give_the_busy_function() {
    require!("python3", "austin", "py-spy");
    let sandbox = Sandbox::new();
    let app = sandbox.checkout("hot-mix").start("python3 hot.py");
    let checkout = Checkout { folder: app.folder.clone() };
    run(
        &sandbox,
        &checkout,
        &format!(
            "austin -s -i 5000 -x 1 -p {0} -o austin.txt; py-spy dump --locals -p {0} > dump.txt",
            app.pid()
        ),
    );
    expect(&sandbox, &checkout, "austin.txt", "cpu", "mix");
    assert!(replay(&sandbox, &checkout, "dump.txt")["finding"]["culprit"]["file"] == "hot.py");

    let script = r#"sed '/^threading/,$d' hot.py > once.py; echo 'for _ in range(3000): mix(2)' >> once.py
        python3 -m cProfile -o once.prof once.py; python3 -c 'import pstats; print(pstats.Stats("once.prof").total_tt)'"#;
    let seconds: f64 = run(&sandbox, &checkout, script).trim().parse().unwrap();
    let report = replay(&sandbox, &checkout, "once.prof");
    assert_eq!(
        [&report["finding"]["culprit"]["func"], &report["finding"]["callee"]],
        ["mix", "builtins.pow"]
    );
    assert!((report["profile"]["total"].as_f64().unwrap() / 1e9 / seconds - 1.0).abs() < 1e-6);
}

#[test]
fn a_trace_of_nodes_agrees_with_its_cpu_profile() {
    require!("node");
    let sandbox = Sandbox::new();
    let checkout = sandbox.checkout("hot-mix").sh(
        "node --no-turbo-inlining --no-maglev --cpu-prof --cpu-prof-name own.cpuprofile --trace-event-file-pattern trace.json \
         --trace-event-categories disabled-by-default-v8.cpu_profiler -e 'require(\"./hot.js\"); setTimeout(process.exit, 1500)'",
    );
    for file in ["trace.json", "own.cpuprofile"] {
        expect(&sandbox, &checkout, file, "cpu", "mix");
    }
}

#[test]
fn an_export_opens_as_it_is() {
    let sandbox = Sandbox::new();
    let (report, export) = (sandbox.replay_fault(1, &[]), sandbox.path("export").display().to_string());
    sandbox.stdout(&["incidents", "export", report["stash"]["uri"].as_str().unwrap(), "-o", &export]);
    let elsewhere = Sandbox::new();
    assert!(elsewhere.stdout(&["report", &export, "--format", "markdown"]).contains("parse"));
    assert_eq!(elsewhere.json(&["replay", &export])["finding"], report["finding"]);
}

//! Leaks and hangs, and the healthy programs that look like them.

use rustix::process::Signal;
use serde_json::Value;

use crate::sandbox::Sandbox;
use crate::workload::{BUN, NODE, assert_blamed_within};

const WINDOW: [&str; 2] = ["--duration", "3s"];

fn investigate(program: &str, command: &str, flags: &[&str]) -> Value {
    let sandbox = Sandbox::new();
    let window = if flags.contains(&"--duration") { &[][..] } else { &WINDOW };
    sandbox.investigate(&sandbox.start(program, command), &[window, flags].concat())
}

/// Expects the symptom at a marked line, and returns the evidence as one text.
fn expect(program: &str, command: &str, flags: &[&str], symptom: &str, functions: &[&str]) -> String {
    let sandbox = Sandbox::new();
    let workload = sandbox.start(program, command);
    // A heap's growth takes several collections to show, and they are slow beside the other tests.
    let window = if symptom == "memory" { ["--duration", "11s"] } else { WINDOW };
    let report = sandbox.investigate(&workload, &[&window, flags].concat());
    // V8's heap profiler knows only the line that declares a function.
    let slack = u64::from(report["finding"]["culprit"]["precision"] == "function");
    assert_blamed_within(&workload.folder, slack, &report, symptom, functions);
    report["finding"]["evidence"].to_string()
}

fn expect_healthy(program: &str, command: &str, flags: &[&str]) -> Value {
    let report = investigate(program, command, flags);
    let finding = &report["finding"];
    assert_eq!((&finding["symptom"], &finding["culprit"]), (&"none".into(), &Value::Null), "{finding:#}");
    assert_eq!(report["verdict"], "complete", "{:#}", report["steps"]);
    finding.clone()
}

#[test]
fn a_node_leak_gives_the_rate_the_time_left_and_the_function() {
    require!("node");
    let evidence = expect("shop-js", &format!("{NODE} server.js leak"), &[], "memory", &["rememberSession"]);
    assert!(evidence.contains("MiB/s") && evidence.contains("at this rate"), "{evidence}");
}

#[test]
fn a_node_leak_of_buffers_is_found_by_attaching() {
    require!("node");
    expect("shop-js", "node --inspect-port=0 memory.js buffers", &["--attach"], "memory", &["keepUpload"]);
}

#[test]
fn a_leak_that_makes_the_collector_spin_is_a_leak() {
    require!("node");
    let command = format!("{NODE} --max-semi-space-size=1 memory.js crowded");
    let sandbox = Sandbox::new();
    let workload = sandbox.start("shop-js", &command);
    // Its work in flight is as large as what it leaks in a second.
    let report = sandbox.investigate(&workload, &["--duration", "10s", "--attach", "--max-pause", "5s"]);
    assert_blamed_within(&workload.folder, 1, &report, "memory", &["indexOrders"]);
    let evidence = report["finding"]["evidence"].to_string();
    assert!(evidence.contains("also cpu"), "{evidence}");
}

#[test]
fn a_deno_leak_is_found() {
    require!("deno");
    let sandbox = Sandbox::new();
    let checkout = sandbox.checkout("shop-js").sh("mv server.js server.cjs");
    let workload = checkout.start("deno run -A --inspect=127.0.0.1:0 server.cjs leak");
    assert_blamed_within(
        &workload.folder,
        1,
        &sandbox.investigate(&workload, &WINDOW),
        "memory",
        &["rememberSession"],
    );
}

#[test]
fn a_bun_leak_gives_the_rate_and_its_sawtooth_is_healthy() {
    require!("bun");
    let finding =
        &investigate("shop-js", &format!("{BUN} server.js leak"), &["--duration", "11s"])["finding"];
    assert!(
        finding["symptom"] == "memory"
            && finding["culprit"].is_null()
            && finding["evidence"].to_string().contains("the live heap"),
        "{finding:#}"
    );
    expect_healthy("shop-js", &format!("{BUN} memory.js sawtooth"), &[]);
}

#[test]
fn a_go_leak_is_found_with_and_without_pprof() {
    require!("go");
    expect("gateway-go", "./app leak pprof", &[], "memory", &["cacheResponse"]);
    let sampled = investigate("gateway-go", "./app leak", &[]);
    assert_eq!(
        [&sampled["finding"]["symptom"], &sampled["finding"]["culprit"]["func"]],
        ["memory", "main.cacheResponse"]
    );
}

#[test]
fn a_native_leak_is_found_by_its_page_faults() {
    require!("gcc");
    expect("indexer-c", "./app leak", &[], "memory", &["cache_segment"]);
}

#[test]
fn goroutines_that_pile_up_show_where_they_wait_and_were_started() {
    require!("go");
    let evidence = expect("gateway-go", "./app goroutines pprof", &[], "tasks", &["awaitReply"]);
    assert!(evidence.contains("created by main.main (main.go:"), "{evidence}");
}

#[test]
fn threads_that_pile_up_show_where_they_wait() {
    require!("gcc", "python3");
    expect("pool-c", "./app threads", &["--attach"], "tasks", &["await_job"]);
    expect("reports-py", "python3 traps.py threads", &[], "tasks", &["await_reply"]);
}

#[test]
fn leaking_descriptors_are_named_by_path_or_by_peer_and_state() {
    require!("gcc");
    for (program, command, named) in
        [("indexer-c", "./app descriptors", "indexer.c"), ("pool-c", "./app sockets", "CLOSE_WAIT")]
    {
        let finding = &investigate(program, command, &[])["finding"];
        assert_eq!(finding["symptom"], "descriptors", "{finding:#}");
        assert!(
            finding["summary"].to_string().contains(named)
                && finding["evidence"].to_string().contains("the limit of"),
            "{finding:#}"
        );
    }
}

#[test]
fn a_second_symptom_is_listed_after_the_first() {
    require!("gcc");
    let finding = &investigate("pool-c", "./app both", &[])["finding"];
    assert!(
        finding["symptom"] == "descriptors" && finding["evidence"].to_string().contains("also memory"),
        "{finding:#}"
    );
}

#[test]
fn a_native_deadlock_is_proven_and_placed_without_attaching() {
    require!("gcc");
    let evidence = expect("indexer-c", "./app deadlock", &[], "blocked", &["flush_index", "rotate_log"]);
    assert!(
        ["flush_index", "rotate_log", "held by thread"].iter().all(|part| evidence.contains(part)),
        "{evidence}"
    );
}

#[test]
fn a_mutex_kept_across_a_sleep_blocks_its_waiters() {
    require!("gcc");
    let evidence = expect("pool-c", "./app held", &["--attach"], "blocked", &["take_turns"]);
    assert!(evidence.contains("a sleep"), "{evidence}");
}

#[test]
fn a_rust_deadlock_is_found_beside_a_thread_that_still_runs() {
    require!("rustc");
    for (lock, function) in [("mutex", "move_stock"), ("rwlock", "reprice")] {
        expect("stock-rs", &format!("./app {lock}"), &["--attach"], "blocked", &[function]);
    }
}

#[test]
fn one_thread_at_a_read_write_lock_is_enough() {
    require!("gcc");
    expect("pool-c", "./app upgrade", &["--attach"], "blocked", &["upgrade_to_writer"]);
    let evidence =
        expect("pool-c", "./app mixed", &["--attach"], "blocked", &["reload_settings", "size_queue"]);
    assert!(
        ["reload_settings", "size_queue", "a mutex held by"].iter().all(|part| evidence.contains(part)),
        "{evidence}"
    );
}

#[test]
fn a_write_to_a_pipe_that_nobody_reads_is_blocked() {
    require!("gcc");
    for in_a_thread_or_a_child in ["./app pipe", "./app unread"] {
        let evidence = expect("pool-c", in_a_thread_or_a_child, &["--attach"], "blocked", &["log_to_nobody"]);
        assert!(evidence.contains("room to write to pipe:"), "{evidence}");
    }
}

#[test]
fn a_python_deadlock_needs_no_flag() {
    require!("python3");
    expect("reports-py", "python3 worker.py deadlock", &[], "blocked", &["transfer", "reconcile"]);
}

#[test]
fn a_java_deadlock_names_the_owners() {
    require!("javac");
    let evidence = expect(
        "search-java",
        "java -cp classes search.Search deadlock",
        &["--attach"],
        "blocked",
        &["lockBoth"],
    );
    assert!(evidence.contains("held by thread"), "{evidence}");
}

#[test]
fn a_go_deadlock_is_found_beside_goroutines_that_still_run() {
    require!("go");
    expect("ledger-go", "./app deadlock", &[], "blocked", &["lockBoth"]);
}

#[test]
fn an_inspector_that_runs_no_command_shows_a_blocked_event_loop() {
    require!("node");
    let report = investigate(
        "shop-js",
        "node-unread --inspect=127.0.0.1:0 traps.js waitForChild",
        &["--duration", "9s"],
    );
    assert_eq!(report["finding"]["symptom"], "blocked", "{:#}", report["finding"]);
}

#[test]
fn nodes_memory_shows_the_line_that_holds_up_its_event_loop() {
    require!("node");
    let finding = &investigate("shop-js", "node traps.js waitForChild", &[])["finding"];
    assert!(finding["symptom"] == "blocked" && finding["culprit"]["func"] == "waitForChild", "{finding:#}");
}

#[test]
fn a_stopped_process_is_blocked_and_stays_stopped() {
    require!("node");
    let sandbox = Sandbox::new();
    let workload = sandbox.start("shop-js", &format!("{NODE} server.js render"));
    workload.signal(Signal::STOP);
    let report = sandbox.json(&["investigate", &workload.pid().to_string(), "--duration", "1s", "--attach"]);
    assert!(report["finding"]["summary"].to_string().contains("it is stopped"), "{:#}", report["finding"]);
    assert!(
        std::fs::read_to_string(format!("/proc/{}/status", workload.pid())).unwrap().contains("State:\tT")
    );
}

#[test]
fn an_idle_server_is_healthy() {
    require!("node");
    expect_healthy("shop-js", &format!("{NODE} server.js idle"), &[]);
}

#[test]
fn parked_pools_are_healthy() {
    require!("gcc", "python3");
    expect_healthy("pool-c", "./app parked", &["--attach"]);
    expect_healthy("pool-c", "./app turns", &["--attach"]);
    expect_healthy("reports-py", "python3 traps.py parked", &[]);
}

#[test]
fn a_collectors_sawtooth_is_healthy() {
    require!("node", "go");
    expect_healthy("shop-js", &format!("{NODE} memory.js sawtooth"), &[]);
    expect_healthy("ledger-go", "./app sawtooth", &[]);
}

#[test]
fn a_young_jvm_is_healthy_and_names_the_window_that_would_tell() {
    require!("javac");
    let finding = expect_healthy("search-java", "java -Xmn512m -cp classes search.Garbage", &[]);
    assert!(finding["next_actions"].to_string().contains("without --duration"), "{finding:#}");
    expect_healthy("search-java", "java -Xmn512m -cp classes search.Garbage", &["--attach"]);
}

#[test]
fn a_cache_that_has_filled_is_healthy() {
    require!("node", "gcc");
    expect_healthy("shop-js", &format!("{NODE} memory.js cache"), &[]);
    expect_healthy("pool-c", "./app cache", &[]);
}

#[test]
fn a_warm_up_that_slows_is_healthy() {
    require!("gcc");
    expect_healthy("pool-c", "./app warmup", &[]);
}

#[test]
fn a_slow_go_leak_of_small_values_is_found() {
    require!("go");
    expect("ledger-go", "./app slow", &[], "memory", &["keepReceipt"]);
}

#[test]
fn no_other_profile_is_served_while_a_go_heap_is_counted() {
    require!("go");
    let sandbox = Sandbox::new();
    let workload = sandbox.start("ledger-go", "./app slow alone");
    let report = sandbox.investigate(&workload, &WINDOW);
    let told = report.to_string();
    assert!(told.contains("forced collections") && !told.contains("target_exited"), "{report:#}");
}

#[test]
fn go_with_no_pprof_may_double_its_heap_for_garbage() {
    require!("go");
    let sandbox = Sandbox::new();
    let unlinked = sandbox.checkout("ledger-go").sh("sed -i '/http\\/pprof/d' main.go").built();
    let finding = &sandbox.investigate(&unlinked.start("./app cache"), &WINDOW)["finding"];
    assert!(finding["symptom"] == "none" && finding["unseen"] == serde_json::json!([]), "{finding:#}");
}

#[test]
fn a_deadlock_of_locks_that_name_no_owner_is_found_beside_a_thread_that_runs() {
    require!("gcc");
    expect("pool-c", "./app rwlocks", &["--attach"], "blocked", &["swap_tables"]);
}

#[test]
fn a_main_thread_in_atomics_wait_is_blocked() {
    require!("node");
    expect("shop-js", &format!("{NODE} traps.js waitForWorker"), &[], "blocked", &["waitForWorker"]);
}

#[test]
fn an_event_loop_that_waits_for_one_child_after_another_is_blocked() {
    require!("node");
    let report = investigate("shop-js", &format!("{NODE} traps.js makeThumbnail"), &[]);
    let finding = &report["finding"];
    assert_eq!(
        [&finding["symptom"], &finding["culprit"]["func"]],
        ["blocked", "makeThumbnail"],
        "{finding:#}"
    );
    assert!(finding["advice"]["trap"].to_string().contains("child process"), "{finding:#}");
}

#[test]
fn a_child_that_leaks_descriptors_is_found_under_its_idle_parent() {
    require!("gcc");
    assert_eq!(investigate("pool-c", "./app child", &[])["finding"]["symptom"], "descriptors");
}

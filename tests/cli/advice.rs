//! Each trap of the table, triggered by a real program.

use crate::sandbox::Sandbox;
use crate::workload::NODE;

/// The trap that is named for a program whose culprit is `function`.
fn trap(program: &str, command: &str, function: &str) -> Option<String> {
    let sandbox = Sandbox::new();
    let workload = sandbox.start(program, command);
    let report = sandbox.investigate(&workload, &[]);
    workload.assert_blamed(&report, "cpu", &[function]);
    report["finding"]["advice"]["trap"].as_str().map(String::from)
}

fn expect(program: &str, command: &str, function: &str, words: &str) {
    let named = trap(program, command, function);
    assert!(named.as_ref().is_some_and(|trap| trap.contains(words)), "{function}: {named:?}");
}

#[test]
fn regular_expressions_that_are_recompiled_or_backtrack() {
    require!("go", "node");
    expect("gateway-go", "./app route pprof", "matchRoute", "compiled again");
    expect("shop-js", &format!("{NODE} server.js coupon"), "validateCoupon", "backtracks");
}

#[test]
fn synchronous_work_on_an_event_loop() {
    require!("node");
    for (function, words) in
        [("hashPassword", "cryptography"), ("compressPage", "compression"), ("loadTemplate", "file I/O")]
    {
        expect("shop-js", &format!("{NODE} traps.js {function}"), function, words);
    }
}

#[test]
fn json_of_large_values() {
    require!("node", "python3");
    expect("shop-js", &format!("{NODE} server.js render"), "renderCatalog", "JSON");
    expect("reports-py", "python3 traps.py encode", "encode", "JSON");
}

#[test]
fn deep_copies_of_large_values() {
    require!("node", "python3");
    expect("shop-js", &format!("{NODE} traps.js copyCart"), "copyCart", "copied whole");
    expect("reports-py", "python3 worker.py report", "build_report", "copied whole");
}

#[test]
fn allocation_that_keeps_the_collector_busy() {
    require!("go");
    expect("ledger-go", "./app garbage", "newBuffer", "garbage collector");
}

#[test]
fn a_spin_on_a_lock() {
    require!("gcc");
    expect("pool-c", "./app spin", "count_request", "spins");
}

#[test]
fn anything_else_gets_no_advice() {
    require!("node");
    assert_eq!(trap("shop-js", &format!("{NODE} traps.js addUp"), "addUp"), None);
}

//! Recorded profiles, through the same code as live ones.

use std::fs;

use serde_json::json;

use crate::sandbox::{Sandbox, fixture, step};

/// A recording is named `<program>.<fault>.<extension>`.
#[test]
fn each_recording_gives_its_golden_report() {
    for path in fs::read_dir(fixture("recordings")).unwrap().map(|entry| entry.unwrap().path()) {
        let (sandbox, name) = (Sandbox::new(), path.file_name().unwrap().to_str().unwrap());
        let codebase = sandbox.checkout(name.split('.').next().unwrap()).folder;
        let report =
            sandbox.json(&["replay", path.to_str().unwrap(), "--codebase", codebase.to_str().unwrap()]);
        let golden = json!({
            "verdict": report["verdict"],
            "issue": report["issue"]["id"],
            "format": report["profile_method"],
            "finding": report["finding"],
            "top_symbol": report["profile"]["symbols"][0],
            "enclosing": report["correlations"][0]["fqn"],
        });
        insta::assert_json_snapshot!(name, golden);
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    require!("gzip");
    let sandbox = Sandbox::new();
    let clean = fs::read_to_string(fixture("recordings/shop-js.render.cpuprofile")).unwrap();
    let finding = |file: &str| sandbox.json(&["replay", file, "--no-save"])["finding"].clone();
    let expected = finding(&sandbox.write("clean", &clean));
    let utf16: Vec<u8> = format!("\u{feff}{clean}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.shell("gzip < ../clean > ../año.txt");
    for file in [
        sandbox.write("bom.pprof", format!("\u{feff}{clean}")),
        sandbox.write("utf16", utf16),
        "../año.txt".into(),
    ] {
        assert_eq!(finding(&file), expected, "{file}");
    }
}

#[test]
fn a_broken_file_is_refused_by_name_and_opens_no_issue() {
    let sandbox = Sandbox::new();
    let whole = fs::read(fixture("recordings/gateway-go.route.pb.gz")).unwrap();
    let huge = sandbox.write("huge.prof", "");
    fs::File::options().write(true).open(&huge).unwrap().set_len(2 << 30).unwrap();
    for (file, cause) in [
        (sandbox.write("empty.prof", ""), "empty"),
        (sandbox.write("cut.pb.gz", &whole[..whole.len() / 2]), "cut"),
        (sandbox.write("login.pprof", "<!doctype html><title>Sign in</title>"), "HTML"),
        (huge, "1 GiB"),
        ("no/such.prof".into(), "No such file"),
    ] {
        let message = sandbox.error(&["replay", &file]);
        assert!(message.split_once(&file).is_some_and(|(_, rest)| rest.contains(cause)), "{message}");
    }
    assert_eq!(sandbox.json(&["issues", "list"]), json!([]));
}

#[test]
fn a_stack_30000_frames_deep_is_read_and_blamed() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("deep.folded", format!("main;{}leaf;memcpy 7\n", "descend;".repeat(30_000)));
    let finding = &sandbox.json(&["replay", &file])["finding"];
    assert_eq!(
        [&finding["culprit"]["func"], &finding["callee"], &finding["confidence"]],
        ["leaf", "memcpy", "low"]
    );
}

#[test]
fn cost_that_is_spread_thin_has_no_culprit() {
    let sandbox = Sandbox::new();
    let file = sandbox.write(
        "flat.folded",
        (0..100).map(|number| format!("main;handler{number} 50\n")).collect::<String>(),
    );
    let report = sandbox.json(&["replay", &file]);
    assert!(
        report["finding"]["culprit"].is_null()
            && report["finding"]["summary"].to_string().contains("spread thin")
    );
    assert_eq!([&report["service"], &step(&report, "snapshot")["status"]], ["unknown", "skipped"]);
}

#[test]
fn a_goroutine_dump_with_waiters_at_a_mutex_is_blocked() {
    let sandbox = Sandbox::new();
    let waiter = |id| {
        format!(
            "goroutine {id} [sync.Mutex.Lock]:\nsync.(*Mutex).Lock(...)\n\t/go/src/sync/mutex.go:46\nmain.pay()\n\t/app/main.go:9 +0x1\n\n"
        )
    };
    let finding = &sandbox.json(&["replay", &sandbox.write("dump.txt", waiter(7) + &waiter(8))])["finding"];
    assert_eq!([&finding["symptom"], &finding["culprit"]["func"]], ["blocked", "main.pay"]);
}

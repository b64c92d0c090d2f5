//! Evidence is what it claims to be, keeps no secret, and survives faults.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use monitor_model::sha256_hex;
use serde_json::{Value, json};

use crate::sandbox::{AS_NOBODY, Sandbox, files_under, fixture, json_of, step, text, wait_for};
use crate::workload::NODE;

fn uri(report: &Value) -> &str {
    report["stash"]["uri"].as_str().unwrap()
}

#[test]
fn a_bundle_is_verified_private_free_of_secrets_and_replays_on_another_machine() {
    require!("node");
    let (sandbox, secret) = (Sandbox::new(), "made-up-51c0de");
    let workload =
        sandbox.start("shop-js", &format!("env TOKEN={secret} {NODE} server.js render --password {secret}"));
    let live = sandbox.investigate(&workload, &[]);
    fs::remove_dir_all(&workload.folder).unwrap();
    drop(workload);

    let folder = Path::new(live["stash"]["local_path"].as_str().unwrap());
    for artifact in live["stash"]["artifacts"].as_array().unwrap() {
        let content = fs::read(folder.join(artifact["name"].as_str().unwrap())).unwrap();
        assert_eq!(
            [&artifact["sha256"], &artifact["size_bytes"]],
            [&json!(sha256_hex(&content)), &json!(content.len())]
        );
    }
    for file in files_under(&sandbox.home()) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?} is not private");
        assert!(!text(&fs::read(&file).unwrap()).contains(secret), "{file:?} holds the secret");
    }

    assert_eq!(sandbox.json(&["replay", uri(&live)])["issue"]["occurrence_count"], 1);
    let elsewhere = Sandbox::new().json(&["replay", folder.to_str().unwrap()]);
    for field in ["finding", "correlations", "semantic_hits", "process", "touched"] {
        assert_eq!(elsewhere[field], live[field]);
    }
    assert_eq!(elsewhere["issue"]["id"], live["issue"]["id"]);
}

#[test]
fn a_culprit_in_a_library_outside_the_codebase_is_quoted_if_the_target_can_read_it() {
    require!("gcc", "setpriv");
    require_root!();
    let sandbox = Sandbox::new();
    let checkout = sandbox.checkout("indexer-c").built();
    let (source, codebase) = (checkout.folder.join("indexer.c"), sandbox.path("shop"));
    let workload = checkout.start(&format!("{AS_NOBODY} ./app words"));
    sandbox.write("shop/Cargo.toml", "");
    let investigate = || sandbox.investigate(&workload, &["--codebase", codebase.to_str().unwrap()]);
    let report = investigate();
    assert_eq!(report["finding"]["culprit"]["file"], source.to_str().unwrap());
    assert!(report["correlations"][0]["source"].to_string().contains("CULPRIT"), "{:#}", report["steps"]);

    fs::set_permissions(&source, fs::Permissions::from_mode(0o600)).unwrap();
    let report = investigate();
    assert!(step(&report, "correlate")["limitation"].to_string().contains("cannot be read"));
    assert!(!report.to_string().contains("CULPRIT"));
}

#[test]
fn a_bundle_of_every_format_version_replays_to_its_finding() {
    for version in fs::read_dir(fixture("bundles")).unwrap().map(|entry| entry.unwrap().path()) {
        let manifest: Value =
            serde_json::from_slice(&fs::read(version.join("manifest.json")).unwrap()).unwrap();
        let report = Sandbox::new().json(&["replay", version.to_str().unwrap()]);
        assert_eq!(report["finding"]["culprit"], manifest["diagnosis"]["culprit"], "{version:?}");
        assert!(report["correlations"][0]["source"].is_array() && report["verdict"] == "complete");
    }
}

#[test]
fn one_changed_bit_is_caught_and_named() {
    let sandbox = Sandbox::new();
    let report = sandbox.replay_fault(0, &[]);
    assert_eq!(sandbox.json(&["incidents", "verify", uri(&report)])["verified"], true);
    let path = Path::new(report["stash"]["local_path"].as_str().unwrap()).join("profile.data");
    let mut content = fs::read(&path).unwrap();
    content[3] ^= 1;
    fs::write(&path, content).unwrap();
    for command in [&["incidents", "verify"][..], &["replay"], &["report"]] {
        assert!(sandbox.error(&[command, &[uri(&report)]].concat()).contains("profile.data was changed"));
    }
}

#[test]
fn the_same_bytes_are_recorded_and_stored_once() {
    let sandbox = Sandbox::new();
    let (first, second) = (sandbox.replay_fault(0, &[]), sandbox.replay_fault(0, &[]));
    assert_eq!((&second["novelty"], uri(&second)), (&json!("already_recorded"), uri(&first)));
    assert_eq!(sandbox.json(&["incidents"]).as_array().unwrap().len(), 1);
}

#[test]
fn no_save_records_the_occurrence_without_evidence() {
    let sandbox = Sandbox::new();
    let report = sandbox.replay_fault(0, &["--no-save"]);
    assert_eq!(
        (&report["occurrence"]["evidence_refs"], sandbox.json(&["incidents"])),
        (&json!([]), json!([]))
    );
    assert_eq!([&step(&report, "stash")["status"], &report["verdict"]], ["skipped", "complete"]);
}

#[test]
fn parallel_runs_lose_nothing() {
    let sandbox = &Sandbox::new();
    std::thread::scope(|scope| {
        (0..24).for_each(|number| drop(scope.spawn(move || sandbox.replay_fault(number, &[]))))
    });
    assert_eq!(sandbox.json(&["issues"])[0]["occurrence_count"], 24);
}

#[test]
fn expiry_spares_the_first_and_the_latest_bundle_of_an_open_issue() {
    let sandbox = Sandbox::new();
    let reports = [0, 1, 2].map(|number| sandbox.replay_fault(number, &["--ttl", "1s"]));
    wait_for("the bundles to expire", || {
        (sandbox.json(&["incidents", "prune"])["kept"].as_array()?.len() == 2).then_some(())
    });
    let id = reports[0]["issue"]["id"].as_str().unwrap();
    let shown = sandbox.json(&["issues", "show", id]);
    let expired: Vec<_> = shown["occurrences"]
        .as_array()
        .unwrap()
        .iter()
        .map(|seen| seen["evidence"][0]["expired"] == true)
        .collect();
    assert_eq!(expired, [false, true, false]);
    assert!(sandbox.error(&["incidents", "verify", uri(&reports[1])]).contains("may have expired"));
    sandbox.json(&["issues", "resolve", id]);
    assert_eq!(sandbox.json(&["incidents", "prune"])["removed"].as_array().unwrap().len(), 2);
}

#[test]
fn a_manual_stash_holds_the_machine() {
    let sandbox = Sandbox::new();
    let stashed = sandbox.json(&["stash", "--note", "before the upgrade"]);
    let snapshot =
        fs::read(Path::new(stashed["local_path"].as_str().unwrap()).join("snapshot.json")).unwrap();
    assert!(serde_json::from_slice::<Value>(&snapshot).unwrap()["memory"]["total_bytes"].as_u64() > Some(0));
    assert!(sandbox.stdout(&["incidents", "show", uri(&stashed)]).contains("before the upgrade"));
}

#[test]
fn a_damaged_store_is_named_and_left_alone_and_the_finding_still_comes() {
    let sandbox = Sandbox::new();
    let store = sandbox.write("issues.db", "these are someone's notes, and no database\n".repeat(200));
    let report = sandbox.replay_fault(0, &["--store", &store]);
    assert_eq!([&report["verdict"], &report["finding"]["culprit"]["func"]], ["partial", "parse"]);
    assert!(step(&report, "issue")["recovery"].to_string().contains(uri(&report)));
    assert!(sandbox.error(&["issues", "list", "--store", &store]).contains("issues.db"));
    assert!(fs::read_to_string(&store).unwrap().starts_with("these are"));
}

#[test]
fn a_missing_home_costs_the_storage_and_not_the_finding() {
    let sandbox = Sandbox::new();
    let report =
        json_of(&sandbox.command(&["replay", &sandbox.fault_file(0)]).env_remove("HOME").output().unwrap());
    assert_eq!([&report["verdict"], &report["finding"]["culprit"]["func"]], ["partial", "parse"]);
    assert!(report["stash_error"].to_string().contains("HOME is not set"));
}

#[test]
fn a_full_or_read_only_disk_harms_nothing_that_is_stored() {
    require!("unshare");
    require_root!();
    let sandbox = Sandbox::new();
    let [first, second] = [0, 1].map(|number| sandbox.fault_file(number));
    for (spoil, cause) in
        [("cat /dev/zero > $HOME/filler", "free some space"), ("mount -o remount,ro $HOME", "Read-only")]
    {
        let script = format!(
            "mount -t tmpfs -o size=2m none $HOME; $MONITOR replay {first} > ../first.json; {spoil}; $MONITOR replay {second} > ../second.json
             mount -o remount,rw $HOME; rm -f $HOME/filler; $MONITOR incidents verify $HOME/.local/state/monitor/incidents/*/bundle >&2 && $MONITOR issues --json"
        );
        let issues = json_of(&sandbox.shell(&format!("unshare --mount sh -c '{script}'")));
        let report: Value = serde_json::from_slice(&fs::read(sandbox.path("second.json")).unwrap()).unwrap();
        assert!(
            report["verdict"] == "partial" && report["stash_error"].to_string().contains(cause),
            "{:#}",
            report["steps"]
        );
        assert_eq!(issues[0]["occurrence_count"], 1);
    }
}

//! codemap, vecgrep and fcheap in a whole run, played by the executables in `fixtures/companions`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, fixture, step};

fn with_companions() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("PATH", format!("{}:{}", fixture("companions").display(), std::env::var("PATH").unwrap()));
    std::fs::create_dir(sandbox.path("vault")).unwrap();
    sandbox.set("FCHEAP_DOUBLE_VAULT", sandbox.path("vault"));
    sandbox
}

fn replay(sandbox: &Sandbox) -> Value {
    let (recording, codebase) =
        (fixture("recordings/shop-js.render.cpuprofile"), sandbox.checkout("shop-js").folder);
    sandbox.json(&["replay", recording.to_str().unwrap(), "--codebase", codebase.to_str().unwrap()])
}

fn served(report: &Value, field: &str) -> Value {
    ["correlate", "semantic", "stash"].iter().map(|name| step(report, name).pointer(field).cloned()).collect()
}

#[test]
fn on_a_bare_machine_the_built_ins_serve() {
    let report = replay(&Sandbox::new());
    assert_eq!(served(&report, "/receipt/provider"), json!(["built-in", "keyword", "local-archive"]));
    assert_eq!(
        served(&report, "/limitation_code"),
        json!(["companion_missing", "companion_missing", "companion_missing"])
    );
    assert_eq!(report["verdict"], "complete");
}

#[test]
fn companions_that_work_are_preferred() {
    require!("python3");
    let report = replay(&with_companions());
    assert_eq!(
        served(&report, "/receipt/provider"),
        json!(["codemap", "vecgrep", "fcheap"]),
        "{:#}",
        report["steps"]
    );
    assert_eq!(report["stash"]["artifact_ref"]["uri"], report["stash"]["path"]);
    assert!(
        report["correlations"][0]["call_graph"].is_string() && report["correlations"][0]["source"].is_array()
    );
}

#[test]
fn companions_that_misbehave_are_a_limitation_and_the_built_ins_serve() {
    require!("python3");
    for (mode, code) in [
        ("stale", "index_stale"),
        ("garbage", "companion_failed"),
        ("endless", "companion_failed"),
        ("hang", "timeout"),
    ] {
        let mut sandbox = with_companions();
        ["CODEMAP_DOUBLE", "VECGREP_DOUBLE"].into_iter().for_each(|name| sandbox.set(name, mode));
        let report = replay(&sandbox);
        assert_eq!(served(&report, "/receipt/provider"), json!(["built-in", "keyword", "fcheap"]));
        assert_eq!(served(&report, "/limitation_code"), json!([code, code, null]));
        assert_eq!(report["verdict"], "complete");
    }
}

#[test]
fn a_failed_save_stays_pending_until_it_is_resumed() {
    require!("python3");
    let mut sandbox = with_companions();
    sandbox.set("FCHEAP_DOUBLE", "garbage");
    let report = replay(&sandbox);
    let id = report["stash"]["registry_id"].as_str().unwrap();
    assert!(
        report["stash_error"].is_string()
            && report["occurrence"]["evidence_refs"][0] == report["stash"]["uri"]
    );
    assert_eq!(sandbox.json(&["incidents", "pending"])[0]["id"], id);
    assert!(sandbox.error(&["incidents", "resume-stash", id]).contains("still pending"));
    sandbox.set("FCHEAP_DOUBLE", "");
    assert_eq!(sandbox.json(&["incidents", "resume-stash", id])["resumed"], true);
    assert_eq!(sandbox.json(&["incidents", "pending"]), json!([]));
}

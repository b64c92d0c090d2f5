use std::fs;

use monitor_adapters::Environment;
use monitor_adapters::fcheap::{SaveRequest, Saved, is_installed_in, save_in};
use monitor_model::{Code, Limitation, Window};
use serde_json::{Value, json};

use crate::stage::{Stage, assert_limited, assert_misbehaviour_is_limited, patient};

const TAGS: [&str; 5] = ["monitor-incident", "service:a,b", "env:\"prod\"", "--ttl", "run:a\nb"];

fn save(stage: &Stage, environment: &Environment, ttl: &str, window: &Window) -> Result<Saved, Limitation> {
    stage.write("bundle/manifest.json", "{}");
    let request = SaveRequest {
        dir: &stage.path("bundle"),
        name: "monitor-investigate-966c9b9d303a",
        tags: &TAGS.map(String::from),
        ttl,
        tree_hash: &"966c9b9d303aecd3".repeat(4),
    };
    save_in(environment, &request, window)
}

#[test]
fn a_bundle_is_saved_with_its_tags_whole_and_a_reference() {
    let stage = Stage::new();
    let saved = save(&stage, &stage.environment(""), "7d", &patient()).unwrap();
    let reference = saved.artifact_ref.unwrap();
    assert_eq!((reference.uri, saved.limitation), (format!("fcheap://stash/{}", saved.stash_id), None));
    assert_eq!(reference.producer.unwrap().native_id.as_deref(), Some("966c9b9d303aecd3"));

    let stash = stage.path("vault").join(saved.stash_id);
    assert_eq!(fs::read(stash.join("content/manifest.json")).unwrap(), b"{}");
    let stored: Value = serde_json::from_slice(&fs::read(stash.join("stash.json")).unwrap()).unwrap();
    assert_eq!(
        stored["tags"],
        json!(["monitor-incident", "service:a,b", "env:\"prod\"", "--ttl", "run:a\\nb"])
    );
    assert!(stored["expires_at"].is_string());
}

#[test]
fn a_bundle_that_never_expires_does_not_get_the_vault_s_default() {
    let stage = Stage::new();
    let saved = save(&stage, &stage.environment(""), "", &patient()).unwrap();
    let stored = fs::read(stage.path("vault").join(saved.stash_id).join("stash.json")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&stored).unwrap().get("expires_at"), None);
}

#[test]
fn trouble_after_the_save_keeps_the_stash() {
    for (mode, has_reference, words) in [
        ("with-failures", true, "index: database is locked"),
        ("secrets", true, "secrets in it: 2 (generic-token)"),
        ("no-ref", false, "is not in stash"),
        ("bad-ref", false, "web_url"),
        ("other-ref", false, "`artifact_id`"),
    ] {
        let stage = Stage::new();
        let saved = save(&stage, &stage.environment(mode), "7d", &patient()).unwrap();
        assert!(stage.path("vault").join(&saved.stash_id).is_dir());
        assert_eq!(saved.artifact_ref.is_some(), has_reference, "{mode}");
        assert_limited(&saved.limitation.unwrap(), Code::CompanionFailed, words);
    }
}

#[test]
fn a_failed_save_gives_the_reason_and_asks_for_no_reference() {
    for (mode, ttl, words) in
        [("fail", "7d", "no space left"), ("", "soon", "invalid ttl"), ("bad-id", "7d", "not a stash id")]
    {
        let stage = Stage::new();
        let limitation = save(&stage, &stage.environment(mode), ttl, &patient()).unwrap_err();
        assert_limited(&limitation, Code::CompanionFailed, words);
        assert_eq!(stage.calls().len(), 2);
    }
}

#[test]
fn a_misbehaving_fcheap_is_a_limitation() {
    assert_misbehaviour_is_limited(|stage, environment, window| {
        save(stage, environment, "7d", window).unwrap_err()
    });
}

#[test]
fn installed_means_on_path() {
    let stage = Stage::new();
    assert!(is_installed_in(&stage.environment("")));
    assert!(!is_installed_in(&Environment::default().with("PATH", stage.path("bin"))));
    assert!(stage.calls().is_empty());
}

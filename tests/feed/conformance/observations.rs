//! What is published, and what may be claimed about it.

use serde_json::json;

use crate::scene::{expect, refused, text};
use crate::server::Server;

#[test]
fn c04_an_agent_cannot_assert_tier_src() {
    let server = Server::start();
    let monitor = server.monitor();
    refused(monitor.try_publish(json!({"tier": "src", "origin": "agent"})), 400, "TIER_NOT_ASSERTABLE");
}

#[test]
fn c09_an_observation_has_its_envelope_and_extensions() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let seq = monitor.publish(json!({
        "subject": "s", "time": "2026-01-02T04:04:05+01:00", "actor": "probe:disk",
        "data": {"free": 3}, "tags": {"env": "prod", "monitor": "forged"},
    }));
    let expected = json!({
        "specversion": "1.0", "id": seq.to_string(), "source": format!("monitor:{}", monitor.id),
        "type": "test.a", "subject": "s", "time": "2026-01-02T03:04:05.000Z",
        "datacontenttype": "application/json", "sequence": format!("{seq:020}"), "tier": "measured",
        "origin": "probe", "verified": "machine_verified", "horizon": "event", "actor": "probe:disk",
        "data": {
            "free": 3,
            "tags": {"env": "prod", "monitor": monitor.id, "origin": "probe"},
            "provenance": {
                "origin": "probe", "tier": "measured", "verification": "machine_verified",
                "actor": "probe:disk", "on_behalf_of": null, "attested": false, "source_ref": "s",
                "rule": null, "wasDerivedFrom": [], "wasAttributedTo": "probe:disk", "supersedes": null,
            },
        },
    });
    assert_eq!(reader.page("")["observations"], json!([expected]));
}

#[test]
fn c10_sequence_has_twenty_digits_and_rises() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    (0..12).for_each(|_| _ = monitor.publish(json!({})));
    let page = reader.page("");
    let all: Vec<_> =
        page["observations"].as_array().unwrap().iter().map(|it| text(&it["sequence"])).collect();
    assert_eq!(all.iter().filter(|it| it.len() == 20 && it.parse::<u64>().is_ok()).count(), 12);
    assert!(all.is_sorted_by(|earlier, later| earlier < later));
}

#[test]
fn c16_an_unknown_tier_is_refused_and_logged() {
    let server = Server::start();
    let monitor = server.monitor();
    let body = refused(monitor.try_publish(json!({"tier": "gospel"})), 400, "UNKNOWN_VOCABULARY");
    assert_eq!(body["rejected_seq"], monitor.state()["head"]);
    assert_eq!(body["known"]["tier"][0], "src");
    assert_eq!(monitor.logged("rejected")[0]["raw"], json!({"type": "test.a", "tier": "gospel"}));
}

#[test]
fn c21_a_correction_leaves_the_original_unchanged() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let original = expect(monitor.try_publish(json!({"data": {"n": 1}})), 201)["observation"].clone();
    let reference = json!({"source": original["source"], "id": original["id"]});
    monitor.publish(json!({"data": {"n": 2}, "supersedes": reference}));
    let page = reader.page(&format!("cursor={}", text(&original["id"])));
    assert_eq!(page["observations"][0], original);
    assert_eq!(page["observations"][1]["data"]["provenance"]["supersedes"], reference);
}

#[test]
fn c26_provenance_has_a_ceiling() {
    let server = Server::start();
    let monitor = server.monitor();
    for claim in [
        json!({"on_behalf_of": "human:somebody", "tier": "src"}),
        json!({"origin": "human"}),
        json!({"origin": "human", "tier": "src"}),
        json!({"verification": "human_verified"}),
        json!({"verification": "certified"}),
    ] {
        refused(monitor.try_publish(claim), 403, "PROVENANCE_CEILING");
    }
    refused(monitor.try_publish(json!({"tier": "src", "actor": "human:tester"})), 400, "TIER_NOT_ASSERTABLE");

    let owned = server.monitor_with(json!({"owner": "human:tester"}));
    let mut claim = json!({"actor": "agent:scribe", "origin": "human", "tier": "src"});
    refused(owned.try_publish(claim.clone()), 403, "PROVENANCE_CEILING");
    claim["on_behalf_of"] = json!("human:tester");
    let kept = &expect(owned.try_publish(claim), 201)["observation"]["data"]["provenance"];
    assert_eq!(
        json!([kept["tier"], kept["actor"], kept["on_behalf_of"]]),
        json!(["src", "agent:scribe", "human:tester"])
    );

    for (monitor, expected) in
        [(&owned, "human measured reported"), (&monitor, "agent unverified unverified")]
    {
        let event = &monitor.try_publish(json!({"actor": "human:tester"})).body["observation"];
        assert_eq!(["origin", "tier", "verified"].map(|field| text(&event[field])).join(" "), expected);
    }
}

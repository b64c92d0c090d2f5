//! The protocol's 34 conformance checks, by their numbers. There is no 31.

use std::collections::BTreeSet;
use std::sync::Barrier;
use std::thread;

use serde_json::json;

use crate::scene::{expect, number, refused, seqs, text, wait_until};
use crate::server::{Server, reply};
use crate::shapes;

#[test]
fn c01_discover_has_versions_capabilities_server_info_and_ttl() {
    let server = Server::start();
    let found = expect(server.get("/discover", ""), 200);
    let expected = json!({
        "supportedVersions": ["0.1"],
        "protocol": "monitor-protocol",
        "capabilities": {
            "monitors": {"listChanged": false, "publish": true},
            "feeds": {"pull": true, "http": false, "mcp": true, "sse": true},
            "leases": {"delivery_count_limit": 5},
            "extensions": {"ai.mentu/monitors": {"version": "0.1"}},
        },
        "limits": {
            "max_limit": 200, "default_limit": 50, "max_wait_seconds": 50,
            "retire_after_mute_seconds_default": 604_800, "retention_floor": 0,
        },
        "serverInfo": {"name": "monitor", "version": env!("CARGO_PKG_VERSION")},
        "ttlMs": 3_600_000,
        "cacheScope": "public",
    });
    assert_eq!(found, expected);
}

#[test]
fn c02_an_unknown_filter_key_is_refused_with_the_known_ones() {
    let server = Server::start();
    let monitor = server.monitor();
    let reply = monitor.try_subscribe("reader", "", json!({"filter": {"colour": ["red"]}}));
    let body = refused(reply, 400, "INVALID_FILTER");
    assert_eq!(body["invalid"], json!(["colour"]));
    assert!(body["known_keys"].as_array().unwrap().contains(&json!("types")));
}

#[test]
fn c03_an_unknown_filter_type_is_refused_with_the_known_ones() {
    let server = Server::start();
    let monitor = server.monitor();
    monitor.publish(json!({"type": "not.declared"}));
    let reply = monitor.try_subscribe("reader", "", json!({"filter": {"types": ["no.such"]}}));
    let known = refused(reply, 400, "INVALID_FILTER")["known_types"].as_array().unwrap().clone();
    assert_eq!(known.len(), 9 + 2 + 1);
    assert!(known.contains(&json!("not.declared")));
}

#[test]
fn c04_an_agent_cannot_assert_tier_src() {
    let server = Server::start();
    let monitor = server.monitor();
    refused(monitor.try_publish(json!({"tier": "src", "origin": "agent"})), 400, "TIER_NOT_ASSERTABLE");
}

#[test]
fn c05_a_pull_commits_nothing() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let published = [monitor.publish(json!({})), monitor.publish(json!({}))];
    let (first, second) = (reader.page(""), reader.page(""));
    assert_eq!((seqs(&first), seqs(&second)), (published.into(), published.into()));
    assert_eq!(first["cursor"], second["cursor"]);
    assert_eq!((&first["redelivered"], &second["redelivered"]), (&json!(0), &json!(2)));
    assert_eq!(first["observations"][0].get("redelivered"), None);
    assert_eq!(second["observations"][0]["redelivered"], true);
}

#[test]
fn c06_an_ack_cannot_go_backwards() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let seq = monitor.publish(json!({}));
    let next = number(&reader.page("")["next"]);
    expect(reader.ack(next), 200);
    let body = refused(reader.ack(next - 1), 409, "CURSOR_BACKWARDS");
    assert_eq!(json!([body["cursor"], body["requested"], body["head"]]), json!([seq + 1, seq, seq]));
}

#[test]
fn c07_head_ignores_the_filter() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.publish(json!({}));
    let hidden = monitor.publish(json!({"type": "other.thing"}));
    let page = reader.page("");
    assert_eq!((seqs(&page).len(), number(&page["head"])), (1, hidden));
}

#[test]
fn c08_an_inline_filter_cannot_widen_the_stored_one() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe_with("reader", json!({"filter": {"types": ["test.a"]}}));
    let body = refused(reader.pull("types=test.b"), 400, "INVALID_FILTER");
    assert_eq!(json!([body["key"], body["stored"]]), json!(["types", ["test.a"]]));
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
fn c11_a_claim_needs_act() {
    let server = Server::start();
    let monitor = server.monitor();
    monitor.publish(json!({"subject": "job"}));
    refused(monitor.subscribe_with("reader", json!({})).lease("claim", "job"), 403, "CAPABILITY_MISSING");
}

#[test]
fn c12_one_of_two_racing_claims_wins() {
    let server = Server::start();
    let monitor = server.monitor();
    monitor.publish(json!({"subject": "job"}));
    let start = Barrier::new(2);
    let mut replies = thread::scope(|scope| {
        let racers = [monitor.subscribe("one"), monitor.subscribe("two")].map(|racer| {
            let start = &start;
            scope.spawn(move || {
                start.wait();
                racer.lease("claim", "job")
            })
        });
        racers.map(|racer| racer.join().unwrap())
    });
    replies.sort_by_key(|reply| reply.status);
    let [won, lost] = replies;
    assert_eq!(refused(lost, 409, "LEASE_HELD")["holder"], expect(won, 201)["lease"]["holder"]);
}

#[test]
fn c13_a_lapsed_lease_is_taken_over_and_lost() {
    let server = Server::start();
    let monitor = server.monitor();
    monitor.publish(json!({"subject": "job"}));
    let (old, new) = (monitor.subscribe("old"), monitor.subscribe("new"));
    expect(old.post("leases/claim", json!({"subject": "job", "lease_duration_seconds": 1})), 201);
    wait_until(|| new.lease("claim", "job").status == 201);
    assert_eq!(refused(old.lease("complete", "job"), 409, "LEASE_LOST")["holder"], format!("sub:{}", new.id));
    let actions: Vec<_> = monitor.logged("lease").iter().map(|it| text(&it["action"])).collect();
    assert_eq!(actions, ["claim", "expired", "claim"]);
}

#[test]
fn c14_pausing_resuming_and_retiring_are_logged() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    expect(monitor.post("pause", json!({"reason": "deploy"})), 200);
    let body = refused(monitor.try_publish(json!({})), 409, "UNAVAILABLE");
    assert_eq!(body["live"], json!({"value": false, "reason": "paused"}));
    expect(monitor.post("resume", json!({})), 200);
    monitor.publish(json!({}));
    expect(reader.post("retire", json!({"reason": "done"})), 200);
    let actions: Vec<_> = monitor.logged("configured").iter().map(|it| text(&it["action"])).collect();
    assert_eq!(actions, ["create", "pause", "resume"]);
    assert_eq!(monitor.logged("subscription_retired")[0]["reason"], "done");
}

#[test]
fn c15_confidence_is_null_while_inputs_are_missing() {
    let server = Server::start();
    let monitor = server.monitor();
    let confidence = &monitor.state()["confidence"];
    assert_eq!(confidence.get("value"), Some(&json!(null)));
    assert_eq!(confidence["inputs"]["missing"], json!(["independence", "corroboration", "track_record"]));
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
fn c17_a_replay_below_the_floor_has_expired() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let head = monitor.publish(json!({}));
    assert_eq!(seqs(&reader.page("cursor=0")), [head]);
    assert_eq!(server.compact(head - 1), json!({"compacted": head - 1, "retention_floor": head}));
    let body = refused(reader.pull("cursor=0"), 410, "CURSOR_EXPIRED");
    assert_eq!(body["retention_floor"], head);
    assert_eq!(body["relist"], format!("monitors/state?id={}", monitor.id));
}

#[test]
fn c18_a_private_monitor_is_listed_only_to_its_owner() {
    let server = Server::start();
    let monitor = server.monitor_with(json!({"visibility": "private"}));
    assert_eq!(server.get("/monitors", "").body["monitors"], json!([]));
    assert_eq!(server.get("/monitors", &monitor.token).body["monitors"][0]["id"], monitor.id);
}

#[test]
fn c19_a_mute_subscription_is_retired_and_keeps_its_place() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe_with("reader", json!({"retire_after_mute_seconds": 1, "from": "head"}));
    wait_until(|| monitor.state()["counters"]["subscriptions_active"] == 0);
    let body = refused(reader.pull(""), 404, "NOT_FOUND");
    assert_eq!(json!([body["retired"], body["cursor"]]), json!([true, 2]));
    assert_eq!(monitor.logged("subscription_retired")[0]["reason"], "mute");
    let again = &expect(monitor.try_subscribe("reader", &reader.token, json!({})), 201)["subscription"];
    assert_eq!(json!([again["id"], again["cursor"], again["active"]]), json!([reader.id, 2, true]));
}

#[test]
fn c20_a_repeated_ack_has_the_same_body() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let next = monitor.publish(json!({})) + 1;
    assert_eq!(expect(reader.ack(next), 200), expect(reader.ack(next), 200));
}

#[test]
fn c20b_the_holders_repeated_claim_changes_nothing() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.publish(json!({"subject": "job"}));
    let first = expect(reader.lease("claim", "job"), 201);
    let second = expect(reader.lease("claim", "job"), 200);
    assert_eq!(json!([first["idempotent"], second["idempotent"]]), json!([false, true]));
    assert_eq!(first["lease"], second["lease"]);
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
fn c22_what_is_acknowledged_does_not_return() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let [_, second, third] = [0; 3].map(|_| monitor.publish(json!({})));
    expect(reader.ack(second + 1), 200);
    assert_eq!(seqs(&reader.page("")), [third]);
}

#[test]
fn c23_a_pull_needs_the_subscriptions_token() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    for token in ["", "wrong", &monitor.token] {
        refused(server.get(&format!("/subscriptions/{}/pull", reader.id), token), 401, "UNAUTHORIZED");
    }
}

#[test]
fn c24_the_holder_completes() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.publish(json!({"subject": "job"}));
    expect(reader.lease("claim", "job"), 201);
    let body = expect(reader.lease("complete", "job"), 200);
    assert_eq!(body, json!({"ok": true, "seq": monitor.state()["head"]}));
    assert_eq!(monitor.state()["counters"]["acted"], 1);
}

#[test]
fn c25_another_monitor_moves_neither_lag_nor_head() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let head = monitor.publish(json!({}));
    assert_eq!(reader.page("")["lag"], 1);
    assert_eq!(reader.ack(head + 1).body["lag"], 0);
    server.monitor().publish(json!({}));
    let page = reader.page("");
    assert_eq!(json!([page["lag"], page["head"], page["next"]]), json!([0, head, head + 1]));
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

#[test]
fn c27_a_cursor_is_a_whole_number() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    for cursor in [json!("abc"), json!(-1), json!(1.5), json!(""), json!("1e3"), json!(null), json!(true)] {
        refused(reader.post("ack", json!({"cursor": cursor})), 400, "INVALID");
    }
    refused(reader.pull("cursor=abc"), 400, "INVALID");
    assert_eq!(reader.post("ack", json!({"cursor": "2"})).body["cursor"], 2);
}

#[test]
fn c28_act_is_not_granted_to_strangers() {
    let server = Server::start();
    let monitor = server.monitor();
    let reply = monitor.try_subscribe("reader", "", json!({"capabilities": ["observe", "act"]}));
    let body = refused(reply, 403, "CAPABILITY_MISSING");
    assert_eq!(
        json!([body["granted"], body["monitor_capabilities"]]),
        json!([["observe"], ["observe", "act"]])
    );
}

#[test]
fn c29_every_object_fits_its_shape() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.publish(json!({"subject": "job"}));
    let replies = [
        server.get("/monitors", ""),
        server.get(&format!("/monitors/{}/state", monitor.id), ""),
        server.get("/monitors/absent", ""),
        monitor.try_subscribe("other", "", json!({})),
        reader.lease("claim", "job"),
        reader.pull(""),
    ];
    let found: BTreeSet<_> = replies.iter().flat_map(shapes::check).collect();
    assert_eq!(found, ["error", "lease", "monitor", "observation", "page", "state", "subscription"].into());
}

#[test]
fn c30_a_foreign_origin_is_refused() {
    let server = Server::start();
    for path in ["/discover", "/no/such/route"] {
        refused(
            reply(server.send("GET", path, "", &[("origin", "https://page.example")], "")),
            403,
            "ORIGIN_REFUSED",
        );
    }
    expect(server.get("/discover", ""), 200);
}

#[test]
fn c32_a_taken_name_needs_its_token() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let body = refused(monitor.try_subscribe("reader", "", json!({})), 401, "UNAUTHORIZED");
    assert_eq!(json!([body["subscription"], body["existing"]]), json!([reader.id, true]));
    expect(reader.pull(""), 200);
}

#[test]
fn c33_the_fifth_rejection_is_for_good() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.publish(json!({"subject": "job"}));
    for attempt in 1..=5 {
        let lease = &expect(reader.lease("claim", "job"), 201)["lease"];
        assert_eq!(json!([lease["attempts"], lease["lease_transitions"]]), json!([attempt, attempt - 1]));
        assert_eq!(reader.lease("reject", "job").body["dead_letter"], attempt == 5);
    }
    for worker in [reader, monitor.subscribe("other")] {
        assert_eq!(refused(worker.lease("claim", "job"), 409, "DEAD_LETTERED")["attempts"], 5);
    }
}

#[test]
fn c34_only_the_monitors_own_subjects_can_be_claimed() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    server.monitor().publish(json!({"subject": "theirs"}));
    let body = refused(reader.lease("claim", "theirs"), 404, "NOT_FOUND");
    assert_eq!(json!([body["subject"], body["monitor"]]), json!(["theirs", monitor.id]));
}

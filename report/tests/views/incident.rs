//! One incident of a shop's API, with every part of a report filled in.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use monitor_model::{
    Bucket, CodeMap, ComparedProfile, Comparison, Confidence, Finding, Frame, FunctionChange, IssueDetail,
    IssueHistory, Lane, Measure, Measurements, Movement, Outcome, Party, Profile, ProfileBuilder,
    ProfileKind, Reading, Review, Sighting, Stretch, Symptom, Unit, WaitKind, WaitsFor, sha256_hex,
};
use serde_json::{from_value, json};

/// A Friday.
pub(crate) fn now() -> Timestamp {
    "2026-03-06T14:30:00Z".parse().unwrap()
}

fn hours_ago(hours: i64) -> Timestamp {
    now() - SignedDuration::from_hours(hours)
}

/// The shop's profile, with this many samples under `culprit`.
pub(crate) fn profile(culprit: &str, guilty: u64) -> Profile {
    let own = |name: &str, file: &str, line| Frame::named(name).at(format!("src/{file}"), line);
    let library = |name: &str| Frame::named(name).at("node:http", 1);
    let (render, price) = (|line| own(culprit, "catalog.js", line), own("applyDiscounts", "pricing.js", 31));
    let (list, checkout) = (own("listProducts", "routes.js", 18), own("checkout", "routes.js", 52));
    let stacks = [
        (vec![list.clone(), render(42), Frame::named("JSON.stringify")], guilty * 7 / 10),
        (vec![list.clone(), render(42), Frame::named("JSON.parse")], guilty * 2 / 10),
        (vec![list.clone(), render(43)], guilty / 10),
        (vec![list, library("end"), library("writeHead")], 130),
        (vec![checkout.clone(), price.clone(), Frame::named("Array.sort")], 240),
        (vec![checkout.clone(), price], 120),
        (vec![checkout, own("signReceipt", "receipt.js", 9), library("createHmac")], 150),
    ];
    let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Nanoseconds);
    for (frames, samples) in stacks {
        let outer = [library("parserOnIncoming"), library("emit"), own("route", "server.js", 12)];
        let stack = builder.stack_of(outer.into_iter().chain(frames));
        builder.add(stack, samples as f64 * 1e6, samples);
    }
    let collector = builder.stack_of([Frame::named("(garbage collector)")]);
    builder.add(collector, 260e6, 260);
    let mut profile = builder.finish();
    profile.duration = Some(Duration::from_secs(3));
    profile
}

pub(crate) fn review() -> Review {
    review_with(str::to_owned)
}

/// The incident, with each text that comes from outside passed through `outside`.
pub(crate) fn review_with(outside: impl Fn(&str) -> String) -> Review {
    let (func, file, service) = (outside("renderCatalog"), "src/catalog.js", outside("shop-api"));
    let culprit = json!({"func": func, "file": file, "line": 42, "weight": 70.0, "precision": "line"});
    let summary = format!("{func} ({file}:42) takes 70% of the CPU time, most of it in JSON.stringify");
    let finding = json!({
        "symptom": "cpu", "summary": summary, "confidence": "high", "culprit": culprit,
        "suspects": [{"func": "applyDiscounts", "file": outside("src/pricing.js"), "line": 31,
                      "weight": 12.0, "precision": "line"}],
        "evidence": [outside("1.0 cores busy for 3 s"), "3,000 samples"],
        "next_actions": [outside("start at src/catalog.js:42")],
        "callee": outside("JSON.stringify"),
        "call_path": [
            {"func": outside("emit"), "file": "node:events", "line": 519, "own": false},
            {"func": "route", "file": outside("src/server.js"), "line": 12, "own": true},
            {"func": "listProducts", "file": "src/routes.js", "line": 18, "own": true},
            {"func": func, "file": file, "line": 42, "own": true},
        ],
        "advice": {"trap": "a large value is turned into JSON again and again",
                   "fix": outside("serialize it once and keep the text, or copy only the fields that change")},
    });
    let source = [
        ("function renderCatalog(catalog, user) {", None),
        ("  const rows = [];", None),
        ("  for (const product of catalog.products) {", None),
        ("    const copy = JSON.parse(JSON.stringify(catalog));", Some(63.0)),
        ("    rows.push(renderRow(copy, product, user.currency));", Some(7.0)),
        ("  }", None),
        ("  return rows.join(\"\");", None),
    ];
    let source = (39..)
        .zip(source)
        .map(|(n, (text, weight))| json!({"line": n, "text": outside(text), "weight": weight}));
    let artifacts = [("profile.data", 48_211), ("report.json", 6_120)].map(|(name, size)| {
        json!({"name": outside(name), "size_bytes": size, "sha256": sha256_hex(name.as_bytes()), "verified": true})
    });
    let step = |step, code, limitation: &str, recovery| {
        json!({"step": step, "status": "ok", "duration_ms": 4, "limitation_code": code,
               "limitation": outside(limitation), "recovery": recovery})
    };
    let mut investigation = json!({
        "schema": "monitor.investigation/1", "pid": 4242, "started_at": now(), "verdict": "complete", "note": "",
        "project": outside("shop"), "service": service, "finding": finding,
        "steps": [
            step("correlate", "index_stale", "codemap's index is older than the code", "run `codemap index`"),
            step("semantic", "companion_missing", "vecgrep is not installed", "install vecgrep"),
        ],
        "touched": [outside("connected to the inspector on port 9229")],
        "context": {"release": outside("1.4")}, "process": {"pid": 4242, "runtime": "node"}, "novelty": "regressed",
        "correlations": [{"func": func, "file": file, "line": 42, "source": source.collect::<Vec<_>>(),
            "last_commit": {"sha": sha256_hex(b"commit"), "author": outside("Test Author"),
                            "time": hours_ago(96), "subject": outside("Show prices in the user's currency")}}],
    });
    investigation["stash"] = json!({
        "uri": "monitor://incidents/966c9b9d303a", "registry_id": "966c9b9d303a", "stash_id": "966c9b9d303a",
        "tree_hash": "", "path": "", "local_path": "", "size_bytes": 54_331, "tags": [], "created_at": now(),
        "artifacts": artifacts,
    });
    investigation["issue"] = json!({
        "id": "ISS-5D41402ABC4B2A76", "project": outside("shop"), "service": service, "kind": "investigation",
        "title": format!("CPU in {func}"), "message": summary, "exception_type": "cpu", "symbols": [],
        "severity": "warning", "symptom": "cpu", "culprit": culprit, "fingerprint": "", "status": "open",
        "fingerprint_version": "v2", "first_seen": hours_ago(72), "last_seen": now(), "occurrence_count": 7,
        "reopened_count": 1,
    });
    let review = Review {
        investigation: from_value(investigation).unwrap(),
        profile: None,
        own_frames: Vec::new(),
        lanes: Vec::new(),
        code: CodeMap::default(),
        measurements: Some(measurements()),
        history: Some(history(outside)),
    };
    with_profile(review, profile(&func, 2100))
}

/// The same for a service that waits for a peer that waits too, and has a deadlock besides.
pub(crate) fn waiting_with(outside: impl Fn(&str) -> String) -> Review {
    let mut review = review_with(&outside);
    let (finding, peer) = (&mut review.investigation.finding, outside("127.0.0.1:5432"));
    let mut theirs =
        Finding::new(Symptom::Cpu, outside("ExecScan takes 61% of the CPU time"), Confidence::High);
    theirs.waits_for =
        Some(WaitsFor { peer: Some(outside("10.0.0.7:443")), ..WaitsFor::of(WaitKind::Socket) });
    finding.symptom = Symptom::Waiting;
    finding.waits_for = Some(WaitsFor {
        peer: Some(peer.clone()),
        pid: Some(640),
        process: Some(outside("postgres")),
        finding: Some(Box::new(theirs)),
        ..WaitsFor::of(WaitKind::Socket)
    });
    finding.time =
        from_value(json!([{"what": peer, "weight": 91.0}, {"what": "running", "weight": 9.0}])).unwrap();
    finding.cause =
        from_value(json!({"func": outside("query"), "weight": 70.0, "package": outside("pg")})).unwrap();
    let place = finding.call_path[3].clone();
    finding.deadlock = vec![Party { who: outside("thread 7"), place, waits_for: outside("a mutex") }];
    review.lanes =
        vec![Lane { name: outside("worker"), stretches: vec![Stretch { seconds: [0.5, 2.0], what: peer }] }];
    review
}

pub(crate) fn with_profile(review: Review, profile: Profile) -> Review {
    let is_own = |frame: &Frame| frame.file.as_ref().is_some_and(|file| file.starts_with("src/"));
    Review { own_frames: profile.frames().iter().map(is_own).collect(), profile: Some(profile), ..review }
}

fn measurements() -> Measurements {
    let reading = |tick: u32| Reading {
        at_seconds: f64::from(tick) / 4.0,
        cpu_seconds: f64::from(tick) / 4.0 - f64::from(tick % 3) / 100.0,
        rss_bytes: u64::from(90 + tick % 5 * 9) << 20,
        threads: Some(11),
        descriptors: Some(24 + tick / 4),
        ..Reading::default()
    };
    Measurements { readings: (0..=12).map(reading).collect(), ..Measurements::default() }
}

fn history(outside: impl Fn(&str) -> String) -> IssueHistory {
    let counts = [0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 1, 3];
    let bucket = |(index, count): (i64, u64)| Bucket {
        start: hours_ago(168 - 12 * index),
        end: hours_ago(156 - 12 * index),
        count,
    };
    let seen = |name, count, hours| Sighting {
        name: outside(name),
        count,
        first_seen: hours_ago(72),
        last_seen: hours_ago(hours),
    };
    IssueHistory {
        buckets: (0..).zip(counts).map(bucket).collect(),
        releases: vec![seen("1.4", 4, 0), seen("1.2", 3, 50)],
        hosts: vec![seen("web-1", 5, 0), seen("web-2", 2, 13)],
        ..IssueHistory::default()
    }
}

/// The review's issue with two occurrences, of which the older has lost its evidence.
pub(crate) fn detail(review: &Review) -> IssueDetail {
    let run = &review.investigation;
    let occurrence = |hours| {
        let mut occurrence = serde_json::to_value(&run.issue).unwrap();
        let more = json!({
            "issue_id": "", "observed_at": hours_ago(hours), "novelty": "recurred", "evidence_refs": [],
            "evidence": [{"kind": "monitor.incident", "uri": "monitor://incidents/966c9b9d303a", "expired": hours > 0}],
            "finding": run.finding, "host": "web-1", "release": run.context.release,
        });
        occurrence.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        from_value(occurrence).unwrap()
    };
    IssueDetail {
        issue: run.issue.clone().unwrap(),
        occurrences: [0, 50].map(occurrence).into(),
        occurrences_truncated: true,
        lease: None,
        lease_error: None,
    }
}

/// The shop before and after a fix of `culprit`, and what changed.
pub(crate) fn fix_of(culprit: &str) -> (Comparison, [Profile; 2]) {
    let profiles = [profile(culprit, 2100), profile(culprit, 150)];
    let side = |label: String, samples| ComparedProfile {
        label,
        samples,
        seconds: Some(3.0),
        cost: samples as f64 * 1e6 / 3.0,
    };
    let frames = profiles.each_ref().map(|profile| {
        (0..profile.frames().len()).filter(|index| &*profile.frames()[*index].function == culprit).collect()
    });
    let comparison = Comparison {
        schema: Comparison::SCHEMA.into(),
        outcome: Outcome::Better,
        summary: format!("{culprit} fell from 700 ms/s to 50 ms/s of CPU time"),
        kind: ProfileKind::Cpu,
        unit: Unit::Nanoseconds,
        measure: Measure::PerSecond,
        by_total: None,
        before: side("966c9b9d303a".into(), 3000),
        after: side(format!("{culprit}-fixed.cpuprofile"), 1050),
        regression: 0.0,
        changes: vec![FunctionChange {
            func: culprit.into(),
            file: Some("src/catalog.js".into()),
            line: Some(42),
            movement: Movement::Fell,
            before: 700e6,
            after: 50e6,
            change: -65.0,
            frames,
        }],
        unchanged: 4,
        notes: Vec::new(),
    };
    (comparison, profiles)
}

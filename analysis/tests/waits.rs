//! The rules for waits, on recordings of real runs.
#![allow(clippy::unwrap_used)]

mod windows;

use monitor_analysis::{Want, advise, assess, lanes, triage};
use monitor_model::{
    CodeMap, Confidence, Finding, Frame, ProfileBuilder, ProfileKind, Recording, Symptom, Track, Unit,
    WaitKind,
};
use windows::recording;

fn finding(name: &str) -> Finding {
    assess(&recording(name)).unwrap().finding
}

#[test]
fn each_wait_has_its_kind_and_its_line() {
    for (name, kind, function) in [
        ("python-threads", WaitKind::Socket, "fetch"),
        ("python-queue", WaitKind::Socket, "fetch"),
        ("python-round-trips", WaitKind::Socket, "fetch"),
        ("python-hung-peer", WaitKind::Socket, "fetch"),
        ("python-convoy", WaitKind::Lock, "rate"),
        ("python-child", WaitKind::Child, "thumbnail"),
        ("python-file-lock", WaitKind::File, "journal"),
        ("python-unix-peer", WaitKind::Socket, "local"),
        ("python-batch", WaitKind::Socket, "fetch"),
        ("flask-retries", WaitKind::Timer, "retry_charge"),
        ("gevent", WaitKind::Socket, "application"),
        ("asyncio-streams", WaitKind::Socket, "ask"),
        ("aiohttp", WaitKind::Socket, "forward"),
        ("tornado-blocking", WaitKind::Timer, "get"),
        ("go-worker-pool", WaitKind::Socket, "main.ask"),
        ("go-fan-out", WaitKind::Socket, "main.shard"),
        ("go-semaphore", WaitKind::Socket, "main.ask"),
        ("rust-convoy", WaitKind::Lock, "pool::rate"),
        ("node-nested-await", WaitKind::Socket, "loadProfile"),
        ("java-client", WaitKind::Socket, "Shop.ask"),
        ("java-virtual", WaitKind::Socket, "Shop.ask"),
    ] {
        let assessment = assess(&recording(&format!("slow-{name}"))).unwrap();
        let found = assessment.finding;
        assert_eq!(
            (found.symptom, found.waits_for.map(|it| it.kind)),
            (Symptom::Waiting, Some(kind)),
            "{name}"
        );
        assert!(found.culprit.unwrap().func.ends_with(function), "{name}: {}", found.summary);
        assert!(!assessment.wants.iter().any(|want| matches!(want, Want::Time(..))), "{name}");
    }
}

#[test]
fn without_stacks_the_peer_is_still_named_and_a_subscriber_is_not_blamed() {
    for name in ["slow-c-event-loop", "slow-node-callbacks", "slow-java-no-attach"] {
        let found = finding(name);
        assert_eq!((found.symptom, found.culprit), (Symptom::Waiting, None), "{name}");
        let mean = found.waits_for.unwrap().mean_ms.unwrap();
        assert!((750.0..1250.0).contains(&mean), "{name}: its peer takes 1,000 ms, and not {mean}");
    }
}

#[test]
fn the_sockets_alone_show_a_slow_peer() {
    let track = recording("slow-go-fan-out").tracks.remove(0);
    assert_eq!(triage(&Track { streams: Vec::new(), ..track }).faults[0].symptom, Symptom::Waiting);
}

#[test]
fn a_queue_and_a_chain_are_told() {
    let queued = finding("slow-python-queue").summary;
    assert!(
        queued.starts_with("its one worker spends") && queued.contains("7 connections queue on"),
        "{queued}"
    );
    let next = |finding: Finding| *finding.waits_for.unwrap().finding.unwrap();
    let middle = next(finding("slow-python-chain"));
    assert_eq!(middle.culprit.as_ref().unwrap().func, "fetch");
    assert_eq!(next(middle).symptom, Symptom::Waiting);
}

#[test]
fn a_convoy_has_its_holder_and_the_pace_of_the_lock() {
    for (name, holder) in [("slow-python-convoy", "fetch"), ("slow-rust-convoy", "pool::ask")] {
        let waits_for = finding(name).waits_for.unwrap();
        assert_eq!(waits_for.holder.unwrap().func, holder);
        assert!(
            (6.0..14.0).contains(&waits_for.calls_per_second.unwrap()),
            "{name}: {:?}",
            waits_for.calls_per_second
        );
    }
}

#[test]
fn the_usual_traps_are_named() {
    for (name, trap) in [
        ("python-round-trips", Some("(N+1)")),
        ("python-hung-peer", Some("no timeout")),
        ("python-convoy", Some("a lock is held across I/O")),
        ("tornado-blocking", Some("holds up the event loop")),
        ("python-threads", None),
    ] {
        let advice = advise(&assess(&recording(&format!("slow-{name}"))).unwrap(), None, None);
        assert_eq!(
            advice.as_ref().map(|it| trap.is_some_and(|trap| it.trap.contains(trap))),
            trap.map(|_| true),
            "{name}: {advice:?}"
        );
    }
}

#[test]
fn a_stall_is_a_cpu_fault_of_the_event_loop() {
    let found = finding("slow-node-stall");
    assert_eq!((found.symptom, &*found.culprit.unwrap().func), (Symptom::Cpu, "rebuildIndex"));
    assert!(
        found.summary.starts_with("its event loop stalls for up to") && found.summary.contains(" ms"),
        "{}",
        found.summary
    );
}

#[test]
fn a_deadlock_of_tasks_has_both_sides() {
    let found = finding("asyncio-deadlock");
    assert_eq!((found.symptom, found.deadlock.len()), (Symptom::Blocked, 2));
}

#[test]
fn requests_that_get_no_answer_are_no_clean_bill_of_health() {
    let found = finding("healthy-go-long-polls");
    assert_eq!((found.symptom, found.confidence), (Symptom::None, Confidence::Low));
    assert!(
        found.unseen[0].contains("20 requests") && found.unseen[0].contains("main.go"),
        "{:?}",
        found.unseen
    );
}

#[test]
fn the_stretches_of_a_lane_do_not_overlap() {
    let lanes = lanes(&recording("slow-go-fan-out"));
    assert!(lanes.len() >= 12);
    assert!(
        lanes
            .iter()
            .flat_map(|lane| lane.stretches.windows(2))
            .all(|pair| pair[0].seconds[1] <= pair[1].seconds[0])
    );
}

#[test]
fn a_wall_clock_profile_blames_the_wait_of_a_request_and_not_the_idle_threads() {
    let library = |name: &str, file: &str| Frame::named(name).at(format!("/usr/lib/python3.12/{file}"), 9);
    let own = |name: &str| Frame::named(name).at("/srv/shop.py", 7);
    let of = |at_peer: f64| {
        let (mut builder, request) = (
            ProfileBuilder::new(ProfileKind::Cpu, Unit::Count),
            library("handle_one_request", "http/server.py"),
        );
        for (frames, weight) in [
            (vec![own("worker"), library("get", "queue.py"), library("wait", "threading.py")], 5000.0),
            (
                vec![
                    request.clone(),
                    own("quote"),
                    library("getresponse", "http/client.py"),
                    library("readinto", "socket.py"),
                ],
                at_peer,
            ),
            (vec![request, own("render")], 200.0),
        ] {
            let stack = builder.stack_of(frames);
            builder.add(stack, weight, weight as u64);
        }
        let found =
            assess(&Recording::of_file(builder.finish(), "speedscope", CodeMap::default())).unwrap().finding;
        (found.symptom, found.culprit.unwrap().func)
    };
    assert_eq!([of(800.0), of(50.0)], [(Symptom::Waiting, "quote".into()), (Symptom::Cpu, "render".into())]);
}

#[test]
fn a_wait_that_is_too_short_to_be_a_fault_is_still_shown() {
    let waits = |name| {
        let found = finding(name);
        assert_eq!((found.symptom, &found.culprit), (Symptom::None, &None));
        found.evidence.into_iter().find(|line| line.contains("working time"))
    };
    let shown = waits("healthy-python-brief-waits").unwrap();
    let each = shown.rsplit(", ").next().unwrap().strip_suffix(" ms each time").unwrap();
    assert!(shown.contains("in fetch (slow.py:") && (180..240).contains(&each.parse().unwrap()), "{shown}");
    for idle in ["healthy-python-long-polls", "healthy-python-consumers", "healthy-python-event-stream"] {
        assert_eq!(waits(idle), None, "{idle}");
    }
}

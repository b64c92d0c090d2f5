//! The rules, on recordings of real runs.
#![allow(clippy::unwrap_used)]

mod windows;

use monitor_analysis::{Assessment, Want, assess, triage};
use monitor_model::{Code, Confidence, Limitation, Recording, Symptom, Track};
use windows::recording;

const SICK: &[(&str, Symptom, &str)] = &[
    ("c-cpu", Symptom::Cpu, "count_words"),
    ("c-deadlock", Symptom::Blocked, "indexer.c"),
    ("c-leak", Symptom::Memory, "cache_segment"),
    ("go-cpu", Symptom::Cpu, "matchRoute"),
    ("go-goroutines", Symptom::Tasks, "awaitReply"),
    ("node-cpu", Symptom::Cpu, "renderCatalog"),
    ("node-leak", Symptom::Memory, "rememberSession"),
    ("java-cpu", Symptom::Cpu, "tokenize"),
    ("python-deadlock", Symptom::Blocked, "worker.py"),
    ("python-one-hot-worker", Symptom::Cpu, "service.py:16"),
];
const HEALTHY: &str = "c-pool c-turns c-warm-up go-garbage node-idle python-load python-workers python-consumers \
    python-future python-pool-fills python-quick-peer python-event-stream python-long-polls python-config-watch \
    python-redis-consumer flask gevent asyncio-idle-workers aiohttp go-quick-peer go-long-polls rust-shared-receiver \
    c-subscription node-quick-peer java-quick-peer";

fn wants_time(assessment: &Assessment) -> bool {
    assessment.wants.iter().any(|want| matches!(want, Want::Time(..)))
}

/// The readings as they stood at that time.
fn until(mut recording: Recording, seconds: f64) -> Recording {
    for track in &mut recording.tracks {
        track.measurements.readings.retain(|reading| reading.at_seconds <= seconds);
        track.streams.iter_mut().for_each(|stream| stream.chunks.retain(|chunk| chunk.at_seconds <= seconds));
    }
    Recording { seconds, ..recording }
}

#[test]
fn each_fault_is_named_and_needs_no_more_time() {
    for (name, symptom, place) in SICK {
        let assessment = assess(&recording(name)).unwrap();
        assert!(!wants_time(&assessment), "{name}: {:?}", assessment.wants);
        assert_eq!(assessment.finding.symptom, *symptom, "{name}");
        assert!(assessment.finding.culprit.unwrap().to_string().contains(place), "{name}");
    }
}

#[test]
fn a_healthy_service_is_never_sure_to_be_sick_and_is_not_let_go_early() {
    for name in HEALTHY.split_whitespace() {
        let whole = recording(&format!("healthy-{name}"));
        assert_eq!(assess(&whole).unwrap().finding.symptom, Symptom::None, "{name}");
        for seconds in [0.5, 1.0, 2.0, 3.0, 4.5] {
            assert!(wants_time(&assess(&until(whole.clone(), seconds)).unwrap()), "{name} at {seconds} s");
        }
    }
}

#[test]
fn a_pool_that_fills_looks_like_a_leak_and_is_watched_until_it_stops() {
    let early = assess(&until(recording("healthy-python-pool-fills"), 5.0)).unwrap();
    assert!(early.finding.symptom == Symptom::Tasks && wants_time(&early));
}

#[test]
fn ordinary_load_still_shows_where_its_time_goes() {
    let finding = assess(&recording("healthy-python-load")).unwrap().finding;
    assert!(
        finding.summary.contains("ordinary load") && finding.culprit.is_none() && finding.suspects.len() >= 3
    );
}

#[test]
fn one_sick_worker_is_singled_out() {
    let assessment = assess(&recording("python-one-hot-worker")).unwrap();
    let sick: Vec<_> = assessment.members.iter().filter(|member| member.symptom.is_fault()).collect();
    assert_eq!((assessment.members.len(), sick.len()), (5, 1));
    assert!(assessment.finding.summary.starts_with(&format!("in 1 of 4 workers (pid {})", sick[0].pid)));
}

#[test]
fn workers_with_one_fault_are_added_together() {
    let mut twice = recording("python-one-hot-worker");
    let once = assess(&twice).unwrap();
    let mut twin = twice.tracks[once.subject].clone();
    twin.key.pid += 1000;
    twice.tracks.push(twin);
    let both = assess(&twice).unwrap();
    assert!(both.finding.summary.starts_with("in 2 of 5 workers, "), "{}", both.finding.summary);
    assert_eq!(both.shown.unwrap().1.samples(), 2 * once.shown.unwrap().1.samples());
}

#[test]
fn a_stream_of_short_children_is_a_finding_about_them() {
    let finding = assess(&recording("python-short-children")).unwrap().finding;
    assert!(finding.symptom == Symptom::Cpu && finding.summary.contains("awk"), "{}", finding.summary);
}

#[test]
fn a_heap_that_grew_until_its_counts_stopped_is_watched_further() {
    let mut uncounted = until(recording("node-leak"), 20.0);
    let track = &mut uncounted.tracks[0];
    track.streams.iter_mut().for_each(|stream| stream.chunks.retain(|chunk| chunk.at_seconds < 10.0));
    for reading in &mut track.measurements.readings {
        (reading.rss_bytes, reading.anonymous_bytes) = (1 << 30, Some(1 << 30));
    }
    let assessment = assess(&uncounted).unwrap();
    assert!(wants_time(&assessment) && assessment.finding.confidence == Confidence::Low);
}

#[test]
fn a_wait_that_only_one_look_found_is_no_fault() {
    // A real run, to which the number of looks at its one wait for the disk was added.
    let mut starved = recording("healthy-python-starved-look");
    assert_ne!(assess(&starved).unwrap().finding.symptom, Symptom::Waiting);
    let timelines = starved.tracks[0]
        .streams
        .iter_mut()
        .flat_map(|it| &mut it.chunks)
        .filter_map(|it| it.timeline.as_mut());
    timelines
        .flat_map(|it| &mut it.tasks)
        .filter_map(|task| task.span.as_mut())
        .for_each(|span| span.looks = Some(9));
    assert_eq!(assess(&starved).unwrap().finding.symptom, Symptom::Waiting);
}

#[test]
fn a_descriptor_leak_says_how_long_is_left() {
    let finding = assess(&recording("c-descriptors")).unwrap().finding;
    assert!(finding.symptom == Symptom::Descriptors && finding.seconds_left > Some(0.0));
}

#[test]
fn a_deadlock_whose_threads_cannot_be_read_is_no_clean_bill_of_health() {
    let mut hidden = recording("c-deadlock");
    let track = &mut hidden.tracks[0];
    track.streams.clear();
    track.measurements.threads.iter_mut().for_each(|thread| thread.wait = monitor_model::Wait::Unknown);
    let yama =
        Limitation::new(Code::PermissionDenied, "kernel.yama.ptrace_scope is 1", "run monitor with sudo");
    track.measurements.waits_hidden = Some(yama);
    let Assessment { finding, actions, .. } = assess(&hidden).unwrap();
    assert_eq!((finding.symptom, finding.confidence), (Symptom::None, Confidence::Low));
    assert_eq!(finding.unseen, ["thread states: kernel.yama.ptrace_scope is 1"]);
    assert!(
        finding.summary.starts_with("thread states could not be seen") && !finding.summary.contains("stuck")
    );
    assert!(!format!("{actions:?}").contains("--attach"));
}

#[test]
fn the_kernels_facts_alone_raise_no_alarm_that_an_investigation_would_not() {
    for name in HEALTHY.split_whitespace() {
        for track in recording(&format!("healthy-{name}")).tracks {
            assert_eq!(triage(&Track { streams: Vec::new(), ..track }).faults, [], "{name}");
        }
    }
}

#[test]
fn a_real_bug_has_its_line_and_the_function_that_upstream_fixed() {
    for (name, culprit, cause, package) in [
        ("marshmallow_forms", "validate_submission", "register", "marshmallow 2.16.2"),
        ("babel_notices", "write_notice", "parse_pattern", "Babel 2.11.0"),
        ("idna_signups", "normalise_domain", "valid_contextj", "idna 3.6"),
    ] {
        let found = assess(&recording(&format!("bug-{name}"))).unwrap().finding;
        let (blamed, under) = (found.culprit.unwrap(), found.cause.unwrap());
        assert_eq!((blamed.func.as_str(), under.func.as_str()), (culprit, cause));
        assert_eq!(format!("{} {}", under.package.unwrap(), under.version.unwrap()), package);
    }
}

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use monitor_formats::{DecodeError, decode, folded, pprof, speedscope};
use monitor_model::{Frame, NodeId, Profile, ProfileBuilder, ProfileKind, Task, Unit};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::samples::CPUPROFILE;
use crate::stacks::{listed, read};

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn name() -> impl Strategy<Value = String> {
    let awkward = [
        "a;b",
        "x\ny 7",
        "\x1b[2J\0\0\0",
        "</script>",
        "{\"a\":",
        "# note",
        "#",
        " ",
        "año 3",
        "goroutine 1 [x]:",
        "{",
    ];
    prop_oneof!["[a-c]{1,2}", select(awkward.to_vec()).prop_map(String::from), "\\PC{1,8}"]
}

prop_compose! {
    fn frame()(
        function in name(), file in option::of(name()), module in option::of(name()),
        line in option::of(1..u32::MAX), declared_line in option::of(1..99u32),
    ) -> Frame {
        Frame { function: function.into(), file: file.map(Into::into), line, declared_line, module: module.map(Into::into) }
    }
}

prop_compose! {
    fn profile()(
        kind in select(vec![ProfileKind::Cpu, ProfileKind::Wall, ProfileKind::Heap, ProfileKind::Tasks, ProfileKind::Blocked]),
        unit in select(vec![Unit::Count, Unit::Nanoseconds, Unit::Bytes]),
        frames in vec(frame(), 5),
        stacks in vec((vec(0..5usize, 1..6), prop_oneof![(1..1000u32).prop_map(f64::from), 1e-6..1e20], 0..99u64), 1..8),
        tasks in vec((any::<u64>(), option::of(name()), vec(0..5usize, 0..4), name(), option::of(any::<u64>())), 0..3),
        nanos in option::of(0..1u64 << 62), lost_samples in any::<u64>(),
    ) -> Profile {
        let mut builder = ProfileBuilder::new(kind, unit);
        let stack_of = |builder: &mut ProfileBuilder, indexes: Vec<usize>| {
            builder.stack_of(indexes.into_iter().map(|index| frames[index].clone()))
        };
        for (indexes, weight, samples) in stacks {
            let stack = stack_of(&mut builder, indexes);
            builder.add(stack, weight, samples);
        }
        let tasks = tasks.into_iter().map(|(id, name, indexes, state, held_by)| {
            Task { id, waits_for: name.clone(), name, stack: stack_of(&mut builder, indexes), state, held_by, span: None }
        });
        let tasks = tasks.collect();
        let mut profile = builder.finish();
        (profile.tasks, profile.duration, profile.lost_samples) = (tasks, nanos.map(Duration::from_nanos), lost_samples);
        profile
    }
}

fn in_full(profile: &Profile, stack: NodeId) -> String {
    format!("{:?}", profile.frames_of(stack).map(|id| profile.frame(id)).collect::<Vec<_>>())
}

fn weights(profile: &Profile) -> BTreeMap<String, f64> {
    profile.stacks().map(|(stack, weight)| (in_full(profile, stack), weight)).collect()
}

fn facts(profile: &Profile) -> (ProfileKind, Unit, Option<Duration>, u64) {
    (profile.kind, profile.unit, profile.duration, profile.samples())
}

fn tasks(profile: &Profile) -> Vec<(String, Task)> {
    let placed = |task: &Task| (in_full(profile, task.stack), Task { stack: NodeId::ROOT, ..task.clone() });
    profile.tasks.iter().map(placed).collect()
}

fn weight_at_depth(profile: &Profile, depth: usize) -> f64 {
    profile
        .stacks()
        .filter(|(stack, _)| profile.frames_of(*stack).count() == depth)
        .map(|(_, weight)| weight)
        .sum()
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn pprof_keeps_everything(original in profile()) {
        let bytes = pprof::encode(&original);
        let replayed = read(&bytes);
        prop_assert_eq!((facts(&replayed), replayed.lost_samples), (facts(&original), original.lost_samples));
        prop_assert_eq!(weights(&replayed), weights(&original));
        prop_assert_eq!(tasks(&replayed), tasks(&original));
        prop_assert_eq!(pprof::encode(&original), bytes);
    }

    #[test]
    fn speedscope_keeps_frames_and_weights(original in profile()) {
        let replayed = read(speedscope::encode(&original));
        prop_assert_eq!((facts(&replayed), weights(&replayed)), (facts(&original), weights(&original)));
    }

    #[test]
    fn no_name_breaks_a_collapsed_stack(original in profile()) {
        let text = String::from_utf8(folded::encode(&original)).unwrap();
        prop_assert_eq!(text.matches(char::is_control).count(), original.stacks().count());
        let replayed = decode(text.as_bytes()).unwrap();
        prop_assert_eq!(replayed.format, "folded");
        for depth in 1..6 {
            let expected = weight_at_depth(&original, depth);
            prop_assert!((weight_at_depth(&replayed.profile, depth) - expected).abs() <= expected * 1e-12);
        }
    }
}

#[test]
fn collapsed_stacks_keep_files_and_lines() {
    let original = read(CPUPROFILE);
    assert_eq!(listed(&read(folded::encode(&original))), listed(&original));
}

#[test]
fn version_1_of_the_speedscope_export_is_read_and_a_later_one_is_refused() {
    let text = include_str!("../recorded/stored-v1.speedscope.json");
    let stored = read(text);
    assert_eq!(listed(&stored), ["main@a.go:7;wait 40"]);
    assert_eq!(facts(&stored), (ProfileKind::Tasks, Unit::Count, Some(Duration::from_millis(2500)), 3));
    let main = &stored.frames()[0];
    assert_eq!((main.declared_line, main.module.as_deref()), (Some(5), Some("/srv/app")));

    let later = text.replace("\"version\":1", "\"version\":2");
    assert_eq!(decode(later.as_bytes()), Err(DecodeError::Newer { version: 2 }));
}

#[test]
fn go_tool_pprof_reads_the_export_with_the_same_shares() {
    if !monitor_test_support::installed(&["go"]) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("export.pb.gz");
    std::fs::write(&file, pprof::encode(&read("main;rank (shop.go:7) 0.3\nmain (shop.go:2) 0.1\n"))).unwrap();
    let mut go = Command::new("go");
    let output = go.args(["tool", "pprof", "-top", "-lines"]).arg(&file).output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    let table = String::from_utf8(output.stdout).unwrap();
    let top = table.lines().skip_while(|line| !line.contains("flat%")).nth(1).unwrap();
    assert!(top.contains("75.00%") && top.ends_with("rank shop.go:7"), "{table}");
}

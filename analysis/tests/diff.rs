//! What `compare` makes of two profiles.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use monitor_analysis::{By, Side, compare, own_frames};
use monitor_model::{
    CodeMap, Comparison, Frame, Measure, Movement, Outcome, Profile, ProfileBuilder, ProfileKind, Unit,
};

/// Ten seconds at 1,000 samples a second, so 10,000 samples are one busy core.
fn timed(functions: &[(&str, u64)]) -> Profile {
    let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Nanoseconds);
    for (name, samples) in functions {
        let stack = builder.stack_of([Frame::named(*name).at("app.c", 7), Frame::named("memcpy")]);
        builder.add(stack, *samples as f64 * 1e6, *samples);
    }
    let mut profile = builder.finish();
    profile.duration = Some(Duration::from_secs(10));
    profile
}

fn untimed(functions: &[(&str, u64)]) -> Profile {
    let mut profile = timed(functions);
    profile.duration = None;
    profile
}

fn diff(before: &Profile, after: &Profile) -> Comparison {
    let code = &CodeMap::default();
    compare(
        Side { label: "a", profile: before, code },
        Side { label: "b", profile: after, code },
        Some(By::Rate),
    )
    .unwrap()
}

fn moves(comparison: &Comparison) -> Vec<(&str, Movement)> {
    comparison.changes.iter().map(|change| (change.func.as_str(), change.movement)).collect()
}

#[test]
fn a_fix_under_a_fixed_load_is_the_only_change() {
    let fixed = diff(&timed(&[("parse", 3000), ("send", 1000)]), &timed(&[("parse", 1000), ("send", 1000)]));
    assert_eq!(moves(&fixed), [("parse", Movement::Fell)]);
    assert_eq!(fixed.summary, "parse fell from 300 ms/s to 100 ms/s of CPU time");
    assert_eq!(
        (fixed.outcome, fixed.changes[0].change, fixed.fails_above(0.0)),
        (Outcome::Better, -50.0, false)
    );
}

#[test]
fn the_gate_is_the_added_cost_in_percent_of_the_whole_before() {
    let slower = diff(&timed(&[("parse", 1000), ("send", 3000)]), &timed(&[("parse", 1800), ("send", 3000)]));
    assert_eq!((slower.outcome, slower.regression), (Outcome::Worse, 20.0));
    assert!(slower.fails_above(19.0) && !slower.fails_above(20.0));
}

#[test]
fn equal_shares_do_not_hide_a_cost_that_grew() {
    let grown = diff(&timed(&[("parse", 1500)]), &timed(&[("parse", 3000)]));
    assert_eq!((moves(&grown), grown.regression), (vec![("parse", Movement::Rose)], 100.0));
    let mut twice_as_long = timed(&[("parse", 3000)]);
    twice_as_long.duration = Some(Duration::from_secs(20));
    assert_eq!(diff(&timed(&[("parse", 1500)]), &twice_as_long).outcome, Outcome::Unchanged);
}

#[test]
fn a_cost_spread_over_many_functions_still_fails_the_gate() {
    let names: Vec<_> = (0..200).map(|index| format!("f{index}")).collect();
    let each = |samples| timed(&names.iter().map(|name| (name.as_str(), samples)).collect::<Vec<_>>());
    let grown = diff(&each(10), &each(40));
    assert_eq!((grown.outcome, grown.changes.len(), grown.regression), (Outcome::Worse, 0, 300.0));
}

#[test]
fn a_busy_program_that_gets_half_the_machine_has_not_changed() {
    let halved = diff(&timed(&[("parse", 7000), ("send", 3000)]), &timed(&[("parse", 3300), ("send", 1600)]));
    assert_eq!((halved.outcome, halved.regression), (Outcome::Unchanged, 0.0));
    assert!(halved.notes[0].contains("1,000 ms/s to 490 ms/s"), "{:?}", halved.notes);
}

#[test]
fn sampling_the_same_hundred_functions_again_shows_no_change() {
    let names: Vec<_> = (0..100).map(|index| format!("f{index}")).collect();
    let mut state = 1_u64;
    let mut capture = |samples: usize| {
        let mut counts: Vec<_> = names.iter().map(|name| (name.as_str(), 0)).collect();
        for _ in 0..samples / 2 {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let uniform = (state >> 11) as f64 / (1_u64 << 53) as f64;
            counts[(100.0 * uniform.powi(4)) as usize].1 += 2;
        }
        untimed(&counts)
    };
    for samples in [30, 300, 3000].repeat(30) {
        assert_eq!(moves(&diff(&capture(samples), &capture(samples))), []);
    }
}

#[test]
fn in_a_closed_loop_the_odd_one_out_is_the_change() {
    let slow = timed(&[("parse", 8000), ("send", 1500), ("log", 500)]);
    let fast = timed(&[("parse", 1000), ("send", 6700), ("log", 2300)]);
    let (fixed, broken) = (diff(&slow, &fast), diff(&fast, &slow));
    let displaced = [("send", Movement::Displaced), ("log", Movement::Displaced)];
    assert_eq!(moves(&fixed), [("parse", Movement::Fell), displaced[0], displaced[1]]);
    assert_eq!(moves(&broken), [("parse", Movement::Rose), displaced[0], displaced[1]]);
    assert_eq!((fixed.regression, broken.regression), (0.0, 70.0));
}

#[test]
fn where_either_of_two_could_be_the_cause_the_fall_leads_and_the_doubt_is_stated() {
    for before in [timed(&[("parse", 9600), ("send", 400)]), timed(&[("parse", 9600)])] {
        let either = diff(&before, &timed(&[("parse", 50), ("send", 9950)]));
        assert_eq!((either.outcome, moves(&either)[0]), (Outcome::Mixed, ("parse", Movement::Fell)));
        assert!(either.notes[0].contains("fixed rate of work"));
    }
}

#[test]
fn a_rise_is_not_excused_by_a_fall_while_the_rest_stands_still() {
    let before = untimed(&[("parse", 3000), ("send", 2000), ("log", 5000)]);
    let swapped = diff(&before, &untimed(&[("send", 5000), ("log", 5000)]));
    assert_eq!(moves(&swapped), [("parse", Movement::Vanished), ("send", Movement::Rose)]);
    assert_eq!((swapped.measure, swapped.regression), (Measure::Share, 30.0));
}

#[test]
fn functions_that_vanish_or_appear_count() {
    let (with, without) = (untimed(&[("parse", 600), ("send", 400)]), untimed(&[("send", 1000)]));
    assert_eq!(moves(&diff(&with, &without)), [("parse", Movement::Vanished), ("send", Movement::Displaced)]);
    assert_eq!(moves(&diff(&without, &with)), [("parse", Movement::Appeared), ("send", Movement::Displaced)]);
}

#[test]
fn idle_is_the_best_fix() {
    let busy = timed(&[("parse", 300)]);
    for idle in [timed(&[]), untimed(&[])] {
        let fixed = diff(&busy, &idle);
        assert_eq!((fixed.outcome, moves(&fixed)), (Outcome::Better, vec![("parse", Movement::Vanished)]));
        assert_eq!(diff(&idle, &busy).regression, 100.0);
        assert_eq!(diff(&idle, &idle).outcome, Outcome::Unchanged);
        assert_eq!(diff(&idle, &timed(&[("tick", 3)])).outcome, Outcome::Unchanged);
    }
}

#[test]
fn a_function_is_matched_across_builds_and_with_or_without_its_source() {
    let placed = |name: &str, file: &str, line| {
        timed(&[("parse", 5000)]).map_frames(|frame| match frame.file {
            Some(_) => Frame::named(name).at(file, line),
            None => frame.clone(),
        })
    };
    let (before, after) =
        (placed("parse.isra.0", "/srv/41/src/a.c", 3), placed("parse", "/srv/42/src/a.c", 9));
    assert_eq!(moves(&diff(&before, &after)), []);
    let code = CodeMap { files: [("/srv/41/src/a.c".into(), "src/a.c".into())].into(), ..CodeMap::default() };
    let bare = Side { label: "b", profile: &after, code: &CodeMap::default() };
    assert_eq!(moves(&compare(Side { label: "a", profile: &before, code: &code }, bare, None).unwrap()), []);
    assert_eq!(own_frames(&before, &code), [true, false]);
}

#[test]
fn namesakes_in_two_folders_stay_apart() {
    let split = |api: u64, web: u64| {
        let file = |frame: &Frame| Frame::named("handle").at(format!("{}/index.js", frame.function), 1);
        timed(&[("api", api), ("web", web)])
            .map_frames(|it| if it.file.is_some() { file(it) } else { it.clone() })
    };
    let changes = diff(&split(1000, 1000), &split(1000, 3000)).changes;
    assert_eq!(
        changes.iter().map(|change| change.file.as_deref()).collect::<Vec<_>>(),
        [Some("web/index.js")]
    );
}

#[test]
fn dumps_are_compared_by_what_they_hold() {
    let dump = |tasks: u64| {
        let mut builder = ProfileBuilder::new(ProfileKind::Tasks, Unit::Count);
        let stack = builder.stack_of([Frame::named("wait").at("app.go", 3)]);
        builder.add(stack, tasks as f64, tasks);
        builder.finish()
    };
    assert_eq!(diff(&dump(5000), &dump(50)).summary, "wait fell from 5,000 to 50 tasks");
}

#[test]
fn different_kinds_are_refused() {
    let (cpu, heap) = (timed(&[]), ProfileBuilder::new(ProfileKind::Heap, Unit::Bytes).finish());
    let code = &CodeMap::default();
    let refusal =
        compare(Side { label: "a", profile: &cpu, code }, Side { label: "b", profile: &heap, code }, None);
    assert_eq!(
        refusal.unwrap_err().to_string(),
        "a measures CPU time and b measures memory; compare two profiles of one kind"
    );
}

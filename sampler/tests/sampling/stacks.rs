//! Which threads are sampled, and how far their stacks are followed.

use std::time::Duration;

use monitor_model::{Code, Cut, ProfileKind, Unit, Window};
use monitor_sampler::Method;

use crate::profiles::*;
use crate::workshop::{GCC, Workshop, wait_until};

#[test]
fn a_libc_leaf_is_unwound_to_its_caller_without_frame_pointers() {
    for build in [GCC, &format!("{GCC} -static"), &format!("{GCC} -fno-asynchronous-unwind-tables")] {
        let Some(shop) = Workshop::building(build) else { return };
        let sampled = cpu_of(&shop.start("./sick words").process);
        assert_share(&sampled, 0.9, |stack| has_hot(&stack[1..], "count_words") && has(stack, "main"));
        assert_eq!((sampled.profile.kind, sampled.profile.unit), (ProfileKind::Cpu, Unit::Nanoseconds));
        assert_eq!(limitation(&sampled, Code::MissingSymbols), None);
    }
}

#[test]
fn the_vdso_is_unwound() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let sampled = cpu_of(&shop.start("./sick clock").process);
    assert_share(&sampled, 0.4, |stack| stack[0].module.as_deref() == Some("[vdso]"));
    assert_share(&sampled, 0.95, |stack| has_hot(stack, "read_clock"));
}

#[test]
fn a_signal_handler_is_unwound_into_the_code_that_it_interrupted() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let sampled = cpu_of(&shop.start("./sick handler").process);
    assert_share(&sampled, 0.9, |stack| has(stack, "spin_in_handler") && has_hot(stack, "main"));
}

#[test]
fn threads_that_start_in_the_window_are_sampled_once() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let sampled = cpu_of(&shop.start("./sick threads").process);
    assert_share(&sampled, 0.9, |stack| has(stack, "work_briefly"));
    assert!(sampled.profile.total_weight() < 1.2 * sampled.profile.duration.unwrap().as_nanos() as f64);
}

#[test]
fn threads_too_brief_to_sample_are_sampled_or_reported() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick instants");
    let used = || target.process.refresh().unwrap().cpu_seconds;
    let (before, mut sampler) = (used(), Method::PerfCpu.open(&target.process, &Window::endless()).unwrap());
    let mut slices = (0..300).map(|_| (sampler.sample(&moment()).unwrap(), used() - before));
    let (sampled, seconds) = slices.find(|(_, seconds)| *seconds >= 1.0).unwrap();
    let is_reported =
        limitation(&sampled, Code::LostSamples).is_some_and(|text| text.contains("ms are missed"));
    assert!(is_reported || sampled.profile.total_weight() / 1e9 > seconds / 4.0, "{:?}", sampled.limitations);
}

#[test]
fn the_busy_one_of_two_thousand_threads_is_found() {
    let Some(shop) = Workshop::building(GCC) else { return };
    assert_blames(&cpu_of(&shop.start("./sick crowd 2000").process), "mix");
}

#[test]
fn threads_that_each_run_for_less_than_a_period_are_sampled_more_often() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick moments");
    let sampled = until(
        |sampled| sampled.profile.samples() >= 100,
        |window| sample(&target.process, Method::PerfCpu, window),
    );
    assert_share(&sampled, 0.5, |stack| is_hot(stack[0], "work_for_a_moment"));
}

#[test]
fn a_process_whose_main_thread_has_exited_is_sampled() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick orphans");
    wait_until("the main thread is a zombie", || {
        target.statuses("State").iter().any(|it| it.starts_with('Z'))
    });
    assert_blames(&cpu_of(&target.process), "mix");
}

#[test]
fn forked_children_are_left_out() {
    let Some(shop) = Workshop::building(GCC) else { return };
    assert_eq!(weight(&cpu_of(&shop.start("./sick fork").process), |stack| has(stack, "decoy")), 0.0);
}

#[test]
fn deep_recursion_keeps_its_innermost_frames_and_frame_pointers_reach_past_the_copy() {
    let depth_with = |flag: &str| {
        let shop = Workshop::building(&format!("{GCC} {flag}"))?;
        let sampled = cpu_of(&shop.start("./sick deep").process);
        assert_blames(&sampled, "descend");
        sampled.profile.stacks().map(|(stack, _)| frames(&sampled, stack).len()).max()
    };
    let Some((without, with)) = depth_with("").zip(depth_with("-fno-omit-frame-pointer")) else { return };
    // The stack is 10,000 deep. Inlined calls come on top of the 512 that are kept.
    assert!((16..520).contains(&without) && (121..520).contains(&with), "{without} and {with} frames");
}

#[test]
fn libraries_that_take_turns_at_one_address_are_told_apart() {
    let plugins =
        "gcc -O2 -g -shared -fPIC -o a.so plugin.c; gcc -O2 -g -shared -fPIC -DOTHER -o b.so plugin.c";
    let Some(shop) = Workshop::building(&format!("{GCC}; {plugins}")) else { return };
    let sampled = cpu_of(&shop.start("./sick plugins ./a.so ./b.so").process);
    assert_blames(&sampled, "run_plugin");
    for plugin in ["first_plugin", "other_plugin"] {
        assert!(weight(&sampled, |stack| is_hot(stack[0], plugin)) > 0.0, "{plugin}");
    }
}

#[test]
fn an_exec_in_the_window_is_followed() {
    let Some(shop) = Workshop::building(&format!("{GCC}; cp sick twin")) else { return };
    let sampled = cpu_of(&shop.start("./sick exec ./twin first").process);
    for program in ["sick", "twin"] {
        assert_share(&sampled, 0.15, |stack| {
            is_hot(stack[0], "mix") && stack[0].module.as_deref() == shop.path(program).to_str()
        });
    }
}

#[test]
fn an_idle_or_stopped_target_gives_an_empty_profile() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let (idle, stopped) = (shop.start("./sick idle"), shop.start("./sick words"));
    idle.wait_for_state('S');
    stopped.stop();
    for target in [idle, stopped] {
        let sampled = sample(&target.process, Method::PerfCpu, &moment()).unwrap();
        assert!(sampled.profile.is_empty() && sampled.limitations.is_empty());
    }
}

#[test]
fn an_endless_window_ends_with_a_cut_or_with_the_target() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let (target, window) = (shop.start("./sick idle"), Window::endless());
    std::thread::scope(|scope| {
        scope.spawn(|| (window.wait(Duration::from_millis(100)), window.cut(Cut::Interrupted)));
        sample(&target.process, Method::PerfCpu, &window).unwrap();
    });

    // It exits by itself after 500 signals, which take a second or more.
    let target = shop.start("./sick signals");
    assert_blames(&sample(&target.process, Method::PerfCpu, &Window::endless()).unwrap(), "mix");
    assert_eq!(sample(&target.process, Method::PerfCpu, &moment()).unwrap_err().code, Code::TargetExited);
}

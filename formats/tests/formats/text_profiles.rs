use std::time::Duration;

use monitor_model::{ProfileKind, Unit};

use crate::samples::{MACOS_SAMPLE, PERF_FLAT, PERF_SRCLINE, SPEEDSCOPE};
use crate::stacks::{frame, listed, read};

#[test]
fn collapsed_frames_are_read_in_each_profilers_dialect() {
    for (line, expected) in [
        ("<module> (my (old) app.py:3);run (app.py) 4", "<module>@my (old) app.py:3;run@app.py 4"),
        ("block in work - app.rb:9;sleep [c function] - (unknown) 2", "block in work@app.rb:9;sleep 2"),
        (
            "Main.run_[j];Tree::walk(Node*, int);vfs_write_[k] 2.5",
            "Main.run;Tree::walk(Node*, int);vfs_write 2.5",
        ),
        ("libc.so.1`write+0x14;_ZN4shop5totalEl 1e3", "write;shop::total 1000"),
        ("# mode: 1\n{closure};#secret;;[unknown] 3\n 12", "{closure};#secret;(anonymous);[unknown] 3"),
        ("before;after 10 20", "before;after 20"),
    ] {
        assert_eq!(listed(&read(line)), [expected]);
    }
}

#[test]
fn a_sample_rows_own_weight_is_its_count_less_its_callees() {
    let profile = read(MACOS_SAMPLE);
    let expected = [
        "main@main.c:12 10",
        "main@main.c:12;-[Cart add:] 20",
        "main@main.c:12;shop::total@cart.rs:7 55",
        "main@main.c:12;shop::total@cart.rs:7;[unknown] 5",
        "poll 90",
    ];
    assert_eq!(listed(&profile), expected);
    assert_eq!((profile.kind, profile.samples()), (ProfileKind::Wall, 180));
    assert_eq!(frame(&profile, "[unknown]").module.as_deref(), Some("libz.dylib"));
}

#[test]
fn perf_source_lines_belong_to_the_frame_above() {
    let profile = read(PERF_SRCLINE);
    let callers = "_start;__libc_start_main_impl@libc-start.c:360;__libc_start_call_main@libc-start.c:58";
    assert!(listed(&profile).contains(&format!("{callers};main@spin.cc:4;shop::total@spin.cc:3 2")));
    assert_eq!(frame(&profile, "main").module.as_deref(), Some("/tmp/demo/my spin"));
    assert_eq!((profile.samples(), profile.duration.map(|span| span.as_millis())), (8, Some(71)));
}

#[test]
fn perf_samples_need_no_call_chain_and_its_other_records_do_not_count() {
    assert_eq!(listed(&read(PERF_FLAT)), ["shop::total 7"]);
}

#[test]
fn a_perf_sample_weighs_its_period_where_all_have_one() {
    let chains = |headers: [&str; 2]| {
        let sample = |header, name| format!("shop 7 {header}\n\t            1169 {name} (/shop)\n\n");
        sample(headers[0], "start").repeat(3) + &sample(headers[1], "total")
    };
    for headers in [["5.1: 10 cycles:", "5.2: 130 cycles:"], ["[001] 5.1: 10", "[001] 5.2: 130"]] {
        let profile = read(chains(headers));
        assert_eq!(
            (listed(&profile), profile.samples()),
            (vec!["start 0.75".into(), "total 3.25".into()], 4)
        );
    }
    for headers in [["5.1: cycles:", "5.2: 130 cycles:"], ["10 cycles:", "130 cycles:"]] {
        assert_eq!(listed(&read(chains(headers))), ["start 3", "total 1"]);
    }
}

#[test]
fn perf_fields_can_be_left_out() {
    for text in [
        "shop \n\t            1169 total\n\t           2724a main\n\n",
        "\n\t            1169 total\n\t           2724a main\n\n",
        "# ====\n# cpus : 4\nshop 12 cycles: \n\t 1169 total (/shop)\n\t 2724a main (/shop)\n\n",
    ] {
        assert_eq!(listed(&read(text)), ["main;total 1"], "{text}");
    }
    assert_eq!(listed(&read("   pool 7 4711   55bf8db68154 total (/shop)\n")), ["total 1"]);
}

#[test]
fn perf_counts_the_first_event_and_the_samples_that_it_lost() {
    let profile = read(
        "pool 2 7/8 [000] 5.1: 9 cpu_core/cycles/: \n\t 10 mix+0x1 (inlined)\n\t 10 run(int) (/shop (deleted))\n\n\
         pool 2 7/8 [001] 5.2: 9 page-faults: \n\t 20 grow (/shop)\n\n\
         pool 2 7/8 [001] 5.3: PERF_RECORD_LOST lost 12\n\
         pool 2 7/8 [001] 5.4: 9 cpu_atom/cycles/: \n\n",
    );
    assert_eq!(listed(&profile), ["[unknown] 1", "run(int);mix 1"]);
    assert_eq!((frame(&profile, "mix").module.as_deref(), profile.lost_samples), (Some("/shop"), 12));
}

#[test]
fn speedscope_events_weigh_the_time_between_them() {
    let profile = read(SPEEDSCOPE);
    assert_eq!(listed(&profile), ["main@a.py 3000000", "main@a.py;work 7000000"]);
    assert_eq!((profile.unit, profile.duration), (Unit::Nanoseconds, Some(Duration::from_millis(10))));
    assert_eq!(frame(&profile, "main").declared_line, Some(1));
}

#[test]
fn speedscope_threads_are_added_and_two_lines_of_a_function_were_executing() {
    let profile = read(
        r#"{"shared":{"frames":[{"name":"f","file":"a.py","line":2},{"name":"f","file":"a.py","line":3}]},"profiles":[
            {"type":"sampled","unit":"none","samples":[[0],[],[1]],"weights":[2,9,1]},
            {"type":"sampled","unit":"none","samples":[[1]],"weights":[4]}]}"#,
    );
    assert_eq!(listed(&profile), ["f@a.py:2 2", "f@a.py:3 5"]);
    assert_eq!(profile.samples(), 7);
}

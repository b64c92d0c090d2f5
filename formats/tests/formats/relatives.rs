//! Files that pass for another format, frames that are no code, and dumps inside logs.

use monitor_formats::{DecodeError, decode};
use monitor_model::{Profile, ProfileKind};

use crate::samples::{ACTUATOR, ACTUATOR_TEXT, GO_PANIC, JDK17};

fn read(text: &str) -> Profile {
    decode(text.as_bytes()).unwrap().profile
}

/// Each stack as `outer;inner:line weight`.
fn stacks(profile: &Profile) -> Vec<String> {
    let described = profile.stacks().map(|(stack, weight)| {
        let frames = profile.stack(stack);
        let names: Vec<&str> = frames.iter().map(|frame| &*frame.function).collect();
        format!("{}:{} {weight}", names.join(";"), frames.last().unwrap().line.unwrap_or(0))
    });
    described.collect()
}

#[test]
fn austin_weighs_microseconds_in_both_its_layouts_and_leaves_out_idle_samples() {
    for text in [
        "P7;T0:7;/a.py:main:3;/a.py:price:12 40\n",
        "P7;T7f3a;main (/a.py);L3;price (/a.py);L12 40\n",
        "# mode: full\nP7;T0:7;/a.py:main:3;/a.py:price:12 40,0,512\nP7;T0:8;/a.py:idle:9 900,1,0\n",
    ] {
        assert_eq!(stacks(&read(text)), ["main;price:12 40000"], "{text}");
    }
}

#[test]
fn labels_and_the_profilers_own_frames_are_no_code() {
    for text in [
        "process 7:\"python a.py\";thread (0x7F);main (a.py:3);price (a.py:12) 5\n",
        "[worker-1 tid=88];main (a.py:3);price (a.py:12) 5\n",
        "a.rs:3 - main;a.rs:12 - price;__restore_rt;lib.rs:9 - pprof::profiler::perf_signal_handler;mod.rs:66 - backtrace::trace 5\n",
    ] {
        assert_eq!(stacks(&read(text)), ["main;price:12 5"], "{text}");
    }
}

#[test]
fn a_stack_with_no_code_in_it_keeps_its_share() {
    let profile = read("[truncated] 80\nthread (0x7F);_sigtramp 10\nthread (0x7F);price (a.py:12) 10\n");
    assert_eq!(stacks(&profile), ["[unknown]:0 90", "price:12 10"]);
}

#[test]
fn dotnet_is_read_with_quoted_numbers_and_events_out_of_order() {
    let profile = read(
        r#"{"shared": {"frames": [{"name":"Thread (9)"}, {"name":"Shop!Shop.Cart.Total(int32)"}, {"name":"CPU_TIME"}, {"name":"UNMANAGED_CODE_TIME"}]},
        "profiles": [{"unit":"milliseconds","startValue":"0","endValue":"10","events": [
         {"type":"O","at":"2","frame":3}, {"type":"O","at":"0","frame":0}, {"type":"O","at":0,"frame":1}, {"type":"O","at":0,"frame":2},
         {"type":"C","at":2,"frame":2}, {"type":"C","at":10,"frame":0}, {"type":"C","at":10,"frame":1}, {"type":"C","at":10,"frame":3}]}]}"#,
    );
    assert_eq!(
        (profile.kind, stacks(&profile)),
        (ProfileKind::Cpu, vec!["Shop.Cart.Total:0 2000000".into()])
    );
    assert!(profile.caveats[0].starts_with("80% of its threads' time was in native code"));
}

#[test]
fn a_dump_reads_the_same_inside_a_log() {
    assert_eq!(stacks(&read(GO_PANIC)), ["main.main;main.restock:18 1"]);
    let forms: [fn(usize, &str) -> String; 3] = [
        |number, line| {
            format!("Jan  5 10:00:{:02} web shop[12]: {}\n", number % 60, line.replace('\t', "#011"))
        },
        |number, line| format!("2026-01-05T10:00:01.{number}Z stderr F {line}\n"),
        |_, line| format!("{}\n", serde_json::json!({"log": format!("{line}\n"), "stream": "stderr"})),
    ];
    for (form, dump) in forms.iter().flat_map(|form| [(form, GO_PANIC), (form, JDK17)]) {
        let log: String = ["listening on :80"]
            .into_iter()
            .chain(dump.lines())
            .enumerate()
            .map(|(number, line)| form(number, line))
            .collect();
        assert_eq!(read(&log), read(dump), "{log}");
    }
}

#[test]
fn both_forms_of_the_actuators_dump_name_the_holder() {
    for profile in [ACTUATOR, ACTUATOR_TEXT].map(read) {
        let waiter = &profile.tasks[0];
        assert_eq!((waiter.held_by, waiter.waits_for.as_deref()), (Some(8), Some("bank.Till <1f>")));
        assert_eq!(
            (stacks(&profile), profile.caveats.len()),
            (vec!["bank.Till.pay:9 1".into(), "bank.Till.count:21 1".into()], 0)
        );
    }
}

#[test]
fn spans_of_a_trace_are_nested_by_their_times() {
    let profile = read(include_str!("../../../fuzz/seeds/trace_events/spans"));
    assert_eq!(stacks(&profile), ["main:0 3000", "main;price:0 7000"]);
}

#[test]
fn what_is_well_known_is_refused_by_its_name() {
    let files: [(&[u8], &str); 7] = [
        (b"\x0a\x06\x0a\x04\x0a\x02\x0a\x00\x12\x02\x2a\x00", "OTLP"),
        (br#"{"resourceProfiles": []}"#, "OTLP"),
        (b"version: 1\ncreator: xdebug\nevents: Time\n\nfl=a.php\nfn=main\n1 20\n", "callgrind"),
        (br#"{"mode": "cpu", "missed_samples": 0, "frames": {}}"#, "stackprof"),
        (b"\0\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", "gperftools"),
        (b"heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x1\n", "gperftools"),
        (
            br#"{"traceEvents": [{"ph": "X", "cat": "v8", "name": "V8.GC", "ts": 1, "dur": 9}]}"#,
            "no JavaScript samples",
        ),
    ];
    for (bytes, name) in files {
        let refusal = decode(bytes).unwrap_err().to_string();
        assert!(refusal.contains(name), "{name}: {refusal}");
    }
}

#[test]
fn more_frames_than_fit_are_refused() {
    let stack: String = (0..=Profile::MOST_FRAMES).map(|number| format!("f{number};")).collect();
    assert_eq!(decode(format!("{stack} 1\n").as_bytes()), Err(DecodeError::TooIntricate));
}

//! The same stacks, written as each profiler would, keep their weights. `exports.rs` has pprof.

use std::collections::BTreeMap;

use monitor_formats::decode;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::exports::seeded;

/// Function names from the outermost in, and how often the stack was seen.
type Stacks = [(Vec<String>, u32)];

fn perf_script(stacks: &Stacks) -> String {
    let sample = |(names, second): (&Vec<String>, u32)| {
        let frames: String =
            names.iter().rev().map(|name| format!("\t  4011 {name}+0x1 (/srv/app)\n")).collect();
        format!("app 7 {second}.000000: 1000 cpu-clock:\n{frames}\n")
    };
    each_sighting(stacks).map(sample).collect()
}

fn goroutine_groups(stacks: &Stacks) -> String {
    let group = |(names, count): &(Vec<String>, u32)| {
        let frames: String =
            names.iter().rev().map(|name| format!("#\t0x41\t{name}+0x1\t/srv/a.go:3\n")).collect();
        format!("{count} @ 0x41\n{frames}\n")
    };
    let total: u32 = stacks.iter().map(|(_, count)| count).sum();
    format!("goroutine profile: total {total}\n{}", stacks.iter().map(group).collect::<String>())
}

/// Each stack as many times as it was seen, numbered from 1.
fn each_sighting(stacks: &Stacks) -> impl Iterator<Item = (&Vec<String>, u32)> {
    stacks.iter().flat_map(|(names, count)| std::iter::repeat_n(names, *count as usize)).zip(1..)
}

fn goroutine_tracebacks(stacks: &Stacks) -> String {
    let goroutine = |(names, id): (&Vec<String>, u32)| {
        let frames: String =
            names.iter().rev().map(|name| format!("{name}()\n\t/srv/a.go:3 +0x1\n")).collect();
        format!("goroutine {id} [select]:\n{frames}\n")
    };
    each_sighting(stacks).map(goroutine).collect()
}

fn jvm_dump(stacks: &Stacks) -> String {
    let thread = |(names, id): (&Vec<String>, u32)| {
        let frames: String = names.iter().rev().map(|name| format!("\tat {name}(A.java:3)\n")).collect();
        format!(
            "\"t{id}\" #{id} prio=5 os_prio=0 tid=0x{id:x} nid=0x{id:x} runnable [0x1]\n   \
             java.lang.Thread.State: RUNNABLE\n{frames}\n"
        )
    };
    let threads: String = each_sighting(stacks).map(thread).collect();
    format!("Full thread dump OpenJDK 64-Bit Server VM (17 mixed mode):\n\n{threads}JNI global refs: 1\n")
}

fn macos_sample(stacks: &Stacks) -> String {
    let thread = |(id, (names, count)): (usize, &(Vec<String>, u32))| {
        let line =
            |(depth, name)| format!("      {}{count} {name}  (in app) + 1  [0x1]\n", "  ".repeat(depth));
        format!("    {count} Thread_{id}\n{}", names.iter().enumerate().map(line).collect::<String>())
    };
    let threads: String = stacks.iter().enumerate().map(thread).collect();
    format!(
        "Analysis of sampling app (pid 7) every 1 millisecond\nCall graph:\n{threads}\nTotal number in stack:\n"
    )
}

fn call_frame(name: &str) -> Value {
    json!({"functionName": name, "url": "", "lineNumber": -1})
}

fn heapprofile(stacks: &Stacks) -> String {
    let branch = |(names, size): &(Vec<String>, u32)| {
        names.iter().rev().fold(Vec::new(), |children, name| {
            let size = if children.is_empty() { *size } else { 0 };
            vec![json!({"callFrame": call_frame(name), "selfSize": size, "children": children})]
        })
    };
    let children: Vec<Value> = stacks.iter().flat_map(branch).collect();
    json!({"head": {"callFrame": call_frame("(root)"), "selfSize": 0, "children": children}}).to_string()
}

fn cpuprofile(stacks: &Stacks) -> String {
    let (mut nodes, mut outermost, mut samples) = (Vec::new(), Vec::new(), Vec::new());
    for (names, count) in stacks {
        outermost.push(nodes.len() + 2);
        for (index, name) in names.iter().enumerate() {
            let id = nodes.len() + 2;
            let children = Vec::from_iter((index + 1 < names.len()).then_some(id + 1));
            nodes.push(json!({"id": id, "callFrame": call_frame(name), "children": children}));
        }
        samples.extend(std::iter::repeat_n(nodes.len() + 1, *count as usize));
    }
    nodes.insert(0, json!({"id": 1, "callFrame": call_frame("(root)"), "children": outermost}));
    json!({"nodes": nodes, "startTime": 0, "endTime": samples.len() * 1000, "samples": samples}).to_string()
}

fn folded(stacks: &Stacks) -> String {
    stacks.iter().map(|(names, count)| format!("{} {count}\n", names.join(";"))).collect()
}

fn speedscope_events(stacks: &Stacks) -> String {
    let (mut frames, mut events, mut now) = (Vec::new(), Vec::new(), 0);
    for (names, nanoseconds) in stacks {
        let indexes = frames.len()..frames.len() + names.len();
        frames.extend(names.iter().map(|name| json!({"name": name})));
        events.extend(indexes.clone().map(|frame| json!({"type": "O", "at": now, "frame": frame})));
        now += nanoseconds;
        events.extend(indexes.rev().map(|frame| json!({"type": "C", "at": now, "frame": frame})));
    }
    let recording = json!({"type": "evented", "unit": "nanoseconds", "endValue": now, "events": events});
    json!({"shared": {"frames": frames}, "profiles": [recording]}).to_string()
}

fn added_up(stacks: impl Iterator<Item = (Vec<String>, f64)>) -> BTreeMap<Vec<String>, f64> {
    let mut weights = BTreeMap::new();
    stacks.for_each(|(names, weight)| *weights.entry(names).or_default() += weight);
    weights
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn every_stack_keeps_its_weight_in_every_format(stacks in vec((vec("app\\.f[a-c]", 1..5), 1..9u32), 1..8)) {
        let expected = added_up(stacks.iter().map(|(names, count)| (names.clone(), f64::from(*count))));
        for (format, text) in [
            ("perf-script", perf_script(&stacks)),
            ("goroutine-dump", goroutine_groups(&stacks)),
            ("goroutine-dump", goroutine_tracebacks(&stacks)),
            ("jvm-thread-dump", jvm_dump(&stacks)),
            ("macos-sample", macos_sample(&stacks)),
            ("heapprofile", heapprofile(&stacks)),
            ("cpuprofile", cpuprofile(&stacks)),
            ("folded", folded(&stacks)),
            ("speedscope", speedscope_events(&stacks)),
        ] {
            let decoded = decode(text.as_bytes()).unwrap();
            prop_assert_eq!(decoded.format, format);
            let profile = decoded.profile;
            let found = added_up(profile.stacks().map(|(stack, weight)| {
                let mut names: Vec<_> = profile.frames_of(stack).map(|id| profile.frame(id).function.to_string()).collect();
                names.reverse();
                (names, weight)
            }));
            prop_assert_eq!(&found, &expected, "{}", format);
        }
    }
}

use std::time::Duration;

use monitor_formats::v8::{CallFrame, parse_cpu, parse_heap};
use monitor_formats::{DecodeError, decode};
use monitor_model::{ProfileKind, Unit};

use crate::samples::{CPUPROFILE, HEAPPROFILE};
use crate::stacks::{frame, listed, read};

#[test]
fn samples_are_split_among_lines_by_their_ticks() {
    let profile = read(CPUPROFILE);
    let expected = [
        "(anonymous)@node:main 1",
        "(anonymous)@node:main;año@/srv/my shop/a.js:11 3",
        "(anonymous)@node:main;año@/srv/my shop/a.js:12 1",
    ];
    assert_eq!(listed(&profile), expected);
    assert_eq!(frame(&profile, "año").declared_line, Some(10));
    assert_eq!((profile.samples(), profile.duration), (5, Some(Duration::from_secs(2))));
}

#[test]
fn the_call_tree_keeps_what_source_maps_need() {
    let tree = parse_cpu(CPUPROFILE.as_bytes()).unwrap();
    let [outer, inner] = &tree.nodes[..] else { panic!("{tree:?}") };
    assert_eq!((outer.parent, inner.parent, inner.weight), (None, Some(0), 4.0));
    assert_eq!(inner.line_ticks, [(11, 6), (12, 2)]);
    let url = "file:///srv/my%20shop/a.js".into();
    let expected =
        CallFrame { function: "año".into(), url, script_id: "7".into(), line: Some(10), column: Some(4) };
    assert_eq!(inner.frame, expected);
}

#[test]
fn an_idle_profile_is_an_empty_tree_and_a_file_with_no_samples() {
    let idle = CPUPROFILE.replace("[2,2,3,4,4,4,4]", "[2,2]");
    let tree = parse_cpu(idle.as_bytes()).unwrap();
    assert_eq!((tree.nodes.len(), tree.samples, tree.duration), (0, 0, Some(Duration::from_secs(2))));
    assert_eq!(decode(idle.as_bytes()), Err(DecodeError::NoSamples { format: "cpuprofile" }));
}

#[test]
fn the_old_layout_counts_lines_as_its_root_shows() {
    for (root_line, declared_line) in [(-1, 6), (0, 5)] {
        let profile = read(format!(
            r#"{{"head":{{"functionName":"(root)","lineNumber":{root_line},"hitCount":0,"children":[
               {{"functionName":"work","url":"/a.js","lineNumber":5,"scriptId":3,"hitCount":7,"children":[]}}]}},
               "startTime":10,"endTime":13}}"#
        ));
        assert_eq!(listed(&profile), ["work@/a.js 7"]);
        assert_eq!(frame(&profile, "work").declared_line, Some(declared_line));
        assert_eq!(profile.duration, Some(Duration::from_secs(3)));
    }
}

#[test]
fn a_heap_profile_weighs_bytes() {
    let profile = read(HEAPPROFILE);
    assert_eq!(listed(&profile), ["tick@/a.js 64", "tick@/a.js;keep@/a.js 4096"]);
    assert_eq!((profile.kind, profile.unit, profile.samples()), (ProfileKind::Heap, Unit::Bytes, 3));
    assert_eq!(parse_heap(HEAPPROFILE.as_bytes()).unwrap().nodes[1].frame.line, Some(5));
}

#[test]
fn links_that_are_no_tree_are_refused() {
    for (from, to, cause) in [
        (r#""hitCount":99"#, r#""children":[1]"#, "cycle"),
        (r#""hitCount":99"#, r#""children":[4]"#, "two parents"),
        ("[2,3]", "[2,3,9000000000000]", "node 9000000000000 is missing"),
        ("[2,2,3,", "[2,8,3,", "node 8 is missing"),
        (r#""id":2"#, r#""id":3"#, "two nodes have the id 3"),
    ] {
        let error = decode(CPUPROFILE.replace(from, to).as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

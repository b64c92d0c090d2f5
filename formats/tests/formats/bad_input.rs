use monitor_formats::{DecodeError, MAX_PROFILE_BYTES, decode, folded, pprof, speedscope};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::exports::seeded;
use crate::samples::*;
use crate::stacks::read;

const DEPTH: usize = 30_000;

#[test]
fn a_refusal_names_the_cause_or_the_remedy() {
    let cases: [(&[u8], &str); 17] = [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (&gzip(b""), "empty"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "HTML page"),
        (b"PERFILE2h\0\0\0\0\0\0\0", "perf script"),
        (b"FLR\0\0\x02\0\x01", "a chunk is cut"),
        (br#"{"snapshot":{"meta":{}},"nodes":[1,2]}"#, "heap snapshot"),
        (br#"{"name":"shop"}"#, "not a profile"),
        (b"```json\n{\"head\":{\"selfSize\":1}}\n```\n", "JSON with other lines before it"),
        (b"// saved today\n{\n\"head\":{\"selfSize\":1}}\n", "JSON with other lines before it"),
        (br#"{"head":{"selfSize":null}}"#, "a bad `selfSize`: invalid type: null, expected f64; copy"),
        (b"Dear reader,\nsee page 3\n", "not a profile"),
        (b"goroutine profile: total 0\n", "no samples"),
        (b"a;b 0\n", "no samples"),
        (b"a;b 1e308\na;c 1e308\n", "too large to add up"),
        (b"a;b 1\n\x1b[2J\na;c 2\n", "line 2 is not a stack and its weight: `\\u{1b}[2J`"),
        (&[b'['; 1_000_000], "not a profile"),
    ];
    for (bytes, expected) in cases {
        let error = decode(bytes).unwrap_err().to_string();
        assert!(error.contains(expected), "{expected}: {error}");
    }
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    assert_eq!(decode(&vec![0; MAX_PROFILE_BYTES as usize + 1]), Err(DecodeError::TooLarge));
}

/// A dump gives what it has, and says so.
fn is_cut(bytes: &[u8]) -> bool {
    let says_so =
        |it: &monitor_formats::Decoded| it.profile.caveats.iter().any(|caveat| caveat.contains("cut short"));
    decode(bytes).map_or_else(|error| matches!(error, DecodeError::Cut { .. }), |decoded| says_so(&decoded))
}

#[test]
fn formats_with_an_end_show_a_cut_anywhere() {
    let stored = gunzip(STORED_V1);
    let up_to = |text: &'static str, end: &str| &text.as_bytes()[..text.find(end).unwrap()];
    let files = [
        (GO_PPROF, 2),
        (&stored, 20),
        (CPUPROFILE.trim_end().as_bytes(), 1),
        (HEAPPROFILE.trim_end().as_bytes(), 1),
        (SPEEDSCOPE.trim_end().as_bytes(), 1),
        (up_to(MACOS_SAMPLE, " stack (recursive"), 30),
        (up_to(JDK17, "refs:"), 120),
        // Between these two, it cannot be told from a dump whose last goroutine has yet to start.
        (up_to(GO_DEBUG1, "0x442bf1"), 27),
        (up_to(GO_DEBUG1, "\t0x4c7210"), up_to(GO_DEBUG1, "x47cffd").len()),
    ];
    for (file, (bytes, recognisable)) in files.into_iter().enumerate() {
        for length in (recognisable..bytes.len()).step_by(1 + bytes.len() / 500) {
            assert!(
                is_cut(&bytes[..length]),
                "file {file} at {length}: {:?}",
                decode(&bytes[..length]).err()
            );
        }
    }
}

#[test]
fn formats_without_an_end_show_a_cut_inside_a_record() {
    let up_to_last = |text: &'static str, end: &str| &text.as_bytes()[..text.rfind(end).unwrap()];
    for (text, end) in [
        (FOLDED, "py:26"),
        (GO_DEBUG2, "7 +0x"),
        (GO_DEBUG2, "\t./main.go"),
        (GO_DEBUG2, "main.(*pool)"),
        (GO_DEBUG2, "receive]:"),
        (PERF_SRCLINE, "spin)"),
        (PERF_SRCLINE, "clock:"),
    ] {
        assert!(is_cut(up_to_last(text, end)), "{end}");
    }
}

#[test]
fn a_stack_30_000_frames_deep_is_read() {
    let nested = |node: &str, leaf: &str| {
        format!(r#"{{"head":{}{leaf}{}}}"#, node.repeat(DEPTH - 1), "]}".repeat(DEPTH - 1))
    };
    let node = |id| format!(r#"{{"id":{id},"callFrame":{{"functionName":"f"}},"children":[{}]}},"#, id + 1);
    let nodes: String = (1..DEPTH).map(node).collect();
    let opens = r#"{"type":"O","at":0,"frame":0},"#.repeat(DEPTH);
    let closes = vec![r#"{"type":"C","at":1,"frame":0}"#; DEPTH].join(",");
    let collapsed = format!("{} 1\n", vec!["f"; DEPTH].join(";"));
    let deep = read(&collapsed);
    let files: [Vec<u8>; 11] = [
        nested(r#"{"callFrame":{"functionName":"f"},"selfSize":0,"children":["#, r#"{"selfSize":8}"#).into(),
        nested(r#"{"functionName":"f","children":["#, r#"{"hitCount":1}"#).into(),
        format!(r#"{{"nodes":[{nodes}{{"id":{DEPTH}}}],"samples":[{DEPTH}]}}"#).into(),
        format!(r#"{{"shared":{{"frames":[{{"name":"f"}}]}},"profiles":[{{"events":[{opens}{closes}]}}]}}"#)
            .into(),
        format!("goroutine 1 [running]:\n{}", "main.f()\n\t/a.go:1 +0x1\n".repeat(DEPTH)).into(),
        format!("goroutine profile: total 1\n1 @ 0x1\n{}", "#\t0x1\tmain.f+0x1\t/a.go:1\n".repeat(DEPTH))
            .into(),
        format!(
            "\"a\" tid=0x1 nid=2 \n java.lang.Thread.State: RUNNABLE\n{}",
            "\tat A.f(A.java:1)\n".repeat(DEPTH)
        )
        .into(),
        format!("a 1 2.0: cycles:\n{}\n", "\t 1f f (/a)\n".repeat(DEPTH)).into(),
        folded::encode(&deep),
        pprof::encode(&deep),
        speedscope::encode(&deep),
    ];
    for (file, bytes) in files.iter().enumerate() {
        let profile = read(bytes);
        let depths: Vec<usize> =
            profile.stacks().map(|(stack, _)| profile.frames_of(stack).count()).collect();
        assert_eq!(depths, [DEPTH], "file {file}");
    }
}

#[test]
fn endless_nesting_inside_a_profile_is_refused() {
    let (open, close) = ("[".repeat(100_000), "]".repeat(100_000));
    assert!(is_cut(format!(r#"{{"nodes":{open}"#).as_bytes()));
    let closed = decode(CPUPROFILE.replace(r#""7""#, &format!("{open}{close}")).as_bytes());
    assert!(matches!(closed, Err(DecodeError::Damaged { .. })));
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_mutated_file_is_refused_or_reads_as_a_profile_that_can_be_stored(
        mut bytes in {
            let texts = TEXTS.iter().map(|(_, text)| text.as_bytes().to_vec());
            select(texts.chain([gunzip(GO_PPROF), gunzip(STORED_V1)]).collect::<Vec<_>>())
        },
        edits in vec((any::<Index>(), 0..12usize, prop_oneof![
            vec(any::<u8>(), 0..3),
            select(vec!["\n", " ", "\"", "(", ")", "é", "-", "99999999999999999999", "e308", "[", "}"]).prop_map(Vec::from),
        ]), 1..4),
    ) {
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + removed), inserted);
        }
        match decode(&bytes) {
            Ok(decoded) => prop_assert_eq!(read(pprof::encode(&decoded.profile)).samples(), decoded.profile.samples()),
            Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
        }
    }
}

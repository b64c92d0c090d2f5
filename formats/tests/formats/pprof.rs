use monitor_formats::{DecodeError, decode};
use monitor_model::{ProfileKind, Unit};
use prost::encoding::encode_varint;

use crate::samples::{GO_PPROF, JDK17, STORED_V1};
use crate::stacks::{frame, listed, path, read};

fn varints(numbers: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|number| encode_varint(*number, &mut bytes));
    bytes
}

fn nested(field: u64, content: &[u8]) -> Vec<u8> {
    [&varints(&[field << 3 | 2, content.len() as u64]), content].concat()
}

/// Fields that hold numbers, as `(field, value)`.
fn numbers(fields: &[(u64, u64)]) -> Vec<u8> {
    fields.iter().flat_map(|(field, value)| varints(&[field << 3, *value])).collect()
}

const LOCATION: u64 = u64::MAX - 1;

/// One sample, at a location where `inner` is inlined into `shop::outer`.
fn file(types: &[(&str, &str)], values: &[u64]) -> Vec<u8> {
    let mut strings = vec!["", "inner", "_ZN4shop5outerEv", "file:///srv/a.cc", "bytes"];
    let mut parts = Vec::new();
    for (name, unit) in types {
        let index = strings.len() as u64;
        strings.extend([name, unit]);
        parts.push(nested(1, &numbers(&[(1, index), (2, index + 1)])));
    }
    parts.push(nested(2, &[numbers(&[(1, LOCATION)]), nested(2, &varints(values))].concat()));
    let line = |function, line| nested(4, &numbers(&[(1, function), (2, line)]));
    parts.push(nested(4, &[numbers(&[(1, LOCATION)]), line(70, 3), line(80, 9)].concat()));
    parts.push(nested(5, &numbers(&[(1, 70), (2, 1), (4, 3), (5, 2)])));
    parts.push(nested(5, &numbers(&[(1, 80), (3, 2)])));
    parts.extend(strings.iter().map(|text| nested(6, text.as_bytes())));
    parts.concat()
}

#[test]
fn an_inlined_call_is_a_frame_and_the_count_column_gives_the_samples() {
    let profile = read(file(&[("samples", "count"), ("cpu", "milliseconds")], &[3, 30]));
    assert_eq!(listed(&profile), ["shop::outer:9;inner@/srv/a.cc:3 30000000"]);
    assert_eq!((profile.unit, profile.samples()), (Unit::Nanoseconds, 3));
    assert_eq!(frame(&profile, "inner").declared_line, Some(2));
}

#[test]
fn the_sample_type_gives_the_kind() {
    for (name, unit, kind) in [
        ("cpu", "nanoseconds", ProfileKind::Cpu),
        ("wall", "nanoseconds", ProfileKind::Wall),
        ("alloc_space", "bytes", ProfileKind::Heap),
        ("threadcreate", "count", ProfileKind::Tasks),
        ("delay", "nanoseconds", ProfileKind::Blocked),
    ] {
        assert_eq!(read(file(&[(name, unit)], &[1])).kind, kind);
    }
    let recorded = read(GO_PPROF);
    assert_eq!((recorded.kind, recorded.total_weight()), (ProfileKind::Tasks, 4.0));
}

#[test]
fn the_default_sample_type_wins_over_the_last() {
    let bytes = file(&[("alloc_space", "bytes"), ("inuse_space", "bytes")], &[900, 10]);
    assert_eq!(read(&bytes).total_weight(), 10.0);
    assert_eq!(read([bytes, numbers(&[(14, 5)])].concat()).total_weight(), 900.0);
}

#[test]
fn a_heap_profiles_estimated_objects_are_not_taken_for_samples() {
    let bytes = file(&[("inuse_objects", "count"), ("inuse_space", "bytes")], &[65_537, 16 * 65_537]);
    let period = [nested(11, &numbers(&[(2, 4)])), numbers(&[(12, 512 * 1024)])].concat();
    assert_eq!(read([bytes, period].concat()).samples(), 2);
}

#[test]
fn a_missing_location_is_named() {
    let sample = nested(2, &numbers(&[(1, 5), (2, 1)]));
    let error = decode(&[file(&[("cpu", "count")], &[1]), sample].concat()).unwrap_err();
    assert!(error.to_string().contains("location 5 is missing"), "{error}");
}

#[test]
fn a_small_file_cannot_inline_its_way_to_a_huge_tree() {
    let location = nested(4, &[numbers(&[(1, 1)]), nested(4, &numbers(&[(1, 70)])).repeat(1000)].concat());
    let sample = nested(2, &[nested(1, &[1; 1000]), numbers(&[(2, 1)])].concat());
    let error = decode(&[file(&[("cpu", "count")], &[1]), location, sample].concat()).unwrap_err();
    assert!(error.to_string().contains("inline more calls"), "{error}");
}

#[test]
fn version_1_of_the_stored_format_is_read_and_a_later_one_is_refused() {
    let (stored, original) = (read(STORED_V1), read(JDK17));
    assert_eq!((stored.kind, listed(&stored)), (original.kind, listed(&original)));
    let pay = stored.tasks.iter().find(|task| task.id == 0x255b).unwrap();
    assert_eq!((pay.held_by, stored.tasks.len(), stored.samples()), (Some(0x255c), 16, 8));
    assert!(path(&stored, pay.stack).ends_with("bank/Bank.java:9"));

    let later = [file(&[("cpu", "count")], &[1]), nested(28_015, &numbers(&[(1, 2)]))].concat();
    assert_eq!(decode(&later), Err(DecodeError::Newer { version: 2 }));
}

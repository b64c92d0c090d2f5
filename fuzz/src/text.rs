//! Settings, durations and the names in a fingerprint.

use std::fs;

use monitor_analysis::{fingerprint, without_content_hash};
use monitor_config::{Editor, SettingsFile, duration_text};
use monitor_model::{Precision, Suspect, Symptom, parse_duration};

/// A file that can be read can still be read after a change, and differs in nothing else.
pub fn settings(bytes: &[u8]) {
    const KEY: &str = "thresholds.cpu";
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.toml");
    fs::write(&path, bytes).unwrap();
    let file = SettingsFile::locate(Some(&path), |_| None);
    let before = file.read().map_err(|error| error.to_string());
    let change = file.change(&[(KEY, 73.into())], Editor::User);
    let Ok(before) = before else { return };
    change.expect("a sound file can be changed");
    let (mut before, mut after) = (before.values(), file.read().expect("a changed file is sound").values());
    before.remove(KEY);
    assert_eq!(after.remove(KEY).and_then(|value| value.as_f64()), Some(73.0));
    assert_eq!(before, after);
}

/// A duration is written as it is read, to the millisecond.
pub fn duration(text: &str) {
    let Ok(span) = parse_duration(text) else { return };
    let written = duration_text(span);
    let again = parse_duration(&written).unwrap_or_else(|error| panic!("{written}: {error}"));
    assert!(again.abs_diff(span).as_secs_f64() <= 1e-3 + span.as_secs_f64() * 1e-12, "{span:?} is {written}");
}

/// A function and a file, a line each. The line number never counts, and the service always does.
pub fn fingerprint_names(text: &str) {
    let (func, file) = text.split_once('\n').unwrap_or((text, ""));
    let of = |service, line| {
        let (func, file) = (func.into(), Some(file.into()));
        let culprit = Suspect { func, file, line: Some(line), weight: 50.0, precision: Precision::Line };
        fingerprint("shop", service, Symptom::Cpu, Some(&culprit))
    };
    assert_eq!(of("api", 1), of("api", 2));
    assert_ne!(of("api", 1), of("worker", 1));
    assert!(without_content_hash(file).len() <= file.len());
}

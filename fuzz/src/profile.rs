//! A recording is refused with a cause, or can be diagnosed and exported.

use std::hint::black_box;

use libfuzzer_sys::Corpus;
use monitor_analysis::{assess, top_symbols};
use monitor_formats::{decode, folded, pprof, speedscope};
use monitor_model::{CodeMap, Profile, Recording};

/// What turns into another format is left to that format's target.
pub fn check(bytes: &[u8], formats: &[&str]) -> Corpus {
    match decode(bytes) {
        Ok(decoded) if !formats.contains(&decoded.format) => return Corpus::Reject,
        Ok(decoded) => {
            exports_keep_the_weight(&decoded.profile);
            shares_are_percentages(decoded.profile);
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
    Corpus::Keep
}

fn exports_keep_the_weight(profile: &Profile) {
    if profile.is_empty() {
        return;
    }
    let expected = profile.total_weight();
    for (format, bytes) in [
        ("pprof", pprof::encode(profile)),
        ("speedscope", speedscope::encode(profile)),
        ("folded", folded::encode(profile)),
    ] {
        let replayed =
            decode(&bytes).unwrap_or_else(|error| panic!("the {format} export is refused: {error}"));
        assert_eq!(replayed.format, format);
        let found = replayed.profile.total_weight();
        assert!((found - expected).abs() <= expected * 1e-9, "{format} turns {expected:e} into {found:e}");
    }
}

fn shares_are_percentages(profile: Profile) {
    let is_percentage = |share: f64| (0.0..=100.001).contains(&share);
    let code = CodeMap::default();
    for symbol in top_symbols(&profile, &code, 10) {
        assert!(is_percentage(symbol.weight), "{symbol:?}");
    }
    black_box(assess(&Recording::of_file(profile, "fuzzed", code)));
}

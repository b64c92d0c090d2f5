//! How a capture is laid out in a bundle, and read back from one of any version.

use std::borrow::Cow;

use monitor_evidence::{Bundle, MAX_FILE_BYTES};
use monitor_formats::pprof;
use monitor_model::{Investigation, Recording, Track, mask_json};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Capture;
use super::assessed::Assessed;
use crate::Error;

const VERSION: u64 = 2;
const CASE: &str = "case.json";
const RECORDING: &str = "recording.json";
const SNAPSHOT: &str = "snapshot.json";
const PROCESS: &str = "process.json";
pub(super) const CORRELATIONS: &str = "correlations.json";
pub(super) const SEMANTIC: &str = "semantic.json";
/// A video is this, with the extension of its format.
pub(super) const SCREEN: &str = "screen";
/// The profile behind the finding, for other tools to read.
pub(super) const PROFILE: &str = "profile.data";

pub(crate) fn json_bytes(value: &impl Serialize) -> Vec<u8> {
    // Our own types, whose keys are all strings, cannot fail to serialise.
    serde_json::to_vec_pretty(value).unwrap_or_default()
}

pub(super) fn files(assessed: &Assessed, report: &Investigation) -> Vec<(String, Vec<u8>)> {
    let capture = &assessed.capture;
    let mut case = serde_json::to_value(capture).unwrap_or_default();
    (case["version"], case["steps"]) = (json!(VERSION), json!(report.steps));
    let as_it_came = capture
        .file
        .as_ref()
        .map(|file| file.bytes.clone())
        .filter(|bytes| bytes.len() as u64 <= MAX_FILE_BYTES);
    let documents = [
        (CASE, Some(json_bytes(&case))),
        (
            RECORDING,
            capture.file.is_none().then(|| serde_json::to_vec(&capture.recording).unwrap_or_default()),
        ),
        (PROFILE, as_it_came.or_else(|| assessed.profile().map(pprof::encode))),
        (SNAPSHOT, assessed.process().map(|_| json_bytes(&assessed.subject().measurements))),
        (PROCESS, assessed.process().map(json_bytes)),
        ("profile.json", report.profile.as_ref().map(json_bytes)),
        (CORRELATIONS, (!report.correlations.is_empty()).then(|| json_bytes(&report.correlations))),
        (SEMANTIC, (!report.semantic_hits.is_empty()).then(|| json_bytes(&report.semantic_hits))),
    ];
    let documents = documents.into_iter().filter_map(|(name, bytes)| Some((name.into(), bytes?)));
    capture.video.clone().into_iter().chain(documents).collect()
}

impl Capture {
    pub(crate) fn from_bundle(bundle: Bundle) -> Result<Self, Error> {
        let unusable = |why: &str| Error::UnusableBundle { uri: bundle.stash().uri, why: why.into() };
        let case: Value = document(&bundle, CASE)?.ok_or_else(|| {
            unusable("holds a snapshot and no investigation; `monitor incidents show` lists its files")
        })?;
        let case = match case["version"].as_u64() {
            Some(1) => from_version_1(case, &bundle),
            Some(VERSION) => case,
            _ => return Err(unusable("was written by a newer monitor; upgrade to read it")),
        };
        let mut capture: Self =
            serde_json::from_value(case).map_err(|error| unreadable(&bundle, CASE, &error))?;
        capture.recording = match &capture.file {
            None => document(&bundle, RECORDING)?.unwrap_or_default(),
            Some(file) => {
                let decoded =
                    bundle.file(PROFILE).map(|bytes| monitor_formats::decode(&as_it_was_read(bytes)));
                let decoded =
                    decoded.transpose().map_err(|cause| Error::Decode { file: PROFILE.into(), cause })?;
                let of_file = |it: monitor_formats::Decoded| {
                    Recording::of_file(it.profile, &file.method, file.code.clone())
                };
                let track = decoded.and_then(|it| of_file(it).tracks.pop()).unwrap_or_default();
                let (identity, measurements) = (document(&bundle, PROCESS)?, document(&bundle, SNAPSHOT)?);
                let measurements = measurements.filter(|_| identity.is_some()).unwrap_or_default();
                let track = Track { identity: identity.unwrap_or_default(), measurements, ..track };
                Recording { tracks: vec![track], is_file: true, ..Recording::default() }
            }
        };
        if capture.recording.tracks.is_empty() {
            return Err(unusable("holds no recording; capture again"));
        }
        Ok(Self { stored: Some(bundle), ..capture })
    }
}

/// Version 1 stored one process's profiles and verdicts, not the facts that today's rules need. Its leading profile
/// is read as a file, and a live process keeps the finding that it was given.
fn from_version_1(mut case: Value, bundle: &Bundle) -> Value {
    let leading = case["captures"].as_array().into_iter().flatten().find(|it| it["file"] == PROFILE);
    case["file"] = json!({"method": leading.and_then(|it| it["method"].as_str()).unwrap_or_default(), "code": case["code"]});
    case["rule"] = case["witnessed"]["rule"].clone();
    if bundle.file(PROCESS).is_some() {
        let finding =
            bundle.manifest().diagnosis.as_ref().map(|finding| mask_json(&finding.to_string()).into_owned());
        case["finding"] = finding.and_then(|finding| serde_json::from_str(&finding).ok()).unwrap_or_default();
    }
    case
}

/// A bundle of version 1 can hold a replayed file in UTF-16 with no byte order mark, which a file now needs.
fn as_it_was_read(profile: &[u8]) -> Cow<'_, [u8]> {
    match profile {
        [1..=0x7f, 0, 1..=0x7f, 0, ..] => [b"\xff\xfe", profile].concat().into(),
        [0, 1..=0x7f, 0, 1..=0x7f, ..] => [b"\xfe\xff", profile].concat().into(),
        _ => profile.into(),
    }
}

pub(super) fn document<T: DeserializeOwned>(bundle: &Bundle, name: &str) -> Result<Option<T>, Error> {
    // A bundle is never rewritten, so one that was stored with a secret is masked as it is read.
    let read = |bytes| serde_json::from_str(&mask_json(&String::from_utf8_lossy(bytes)));
    bundle.file(name).map(read).transpose().map_err(|error| unreadable(bundle, name, &error))
}

fn unreadable(bundle: &Bundle, name: &str, error: &serde_json::Error) -> Error {
    let why =
        format!("has a {name} that this monitor cannot read ({error}); upgrade monitor, or capture again");
    Error::UnusableBundle { uri: bundle.stash().uri, why }
}

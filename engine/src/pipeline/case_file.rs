//! All that a finding is made from, and how it is laid out in a bundle.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use monitor_adapters::Observed;
use monitor_evidence::{Bundle, MAX_FILE_BYTES};
use monitor_model::{
    Aspect, CodeMap, Files, Investigation, Limitation, Measurements, Observation, ProcessIdentity, Profile,
    RunContext, Step,
};
use monitor_source::Codebase;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;

const VERSION: u32 = 1;
const CASE: &str = "case.json";
const SNAPSHOT: &str = "snapshot.json";
const PROCESS: &str = "process.json";
pub(super) const CORRELATIONS: &str = "correlations.json";
pub(super) const SEMANTIC: &str = "semantic.json";
/// The profile behind the finding. Any other is `profile-<aspect>.data`.
pub(super) const LEADING_PROFILE: &str = "profile.data";

/// The capture behind an observation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub(crate) method: Option<String>,
    /// The file of the bundle that holds `bytes`.
    file: Option<String>,
    #[serde(skip)]
    pub(crate) bytes: Option<Vec<u8>>,
}

/// `case.json`: what another machine needs, beside the profiles and the snapshot, to reach the same finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CaseFile {
    version: u32,
    /// Equal for two runs only if they are of one and the same capture.
    pub(crate) capture_id: String,
    pub(crate) started_at: Timestamp,
    pub(crate) project: String,
    pub(crate) service: String,
    pub(crate) context: RunContext,
    pub(crate) host: Option<String>,
    /// The server that it was captured on, by its name in the settings of the monitor that asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) server: Option<String>,
    pub(crate) touched: Vec<String>,
    /// The steps so far.
    pub(crate) steps: Vec<Step>,
    pub(crate) code: CodeMap,
    pub(crate) observations: Vec<Observation>,
    /// One for each of `observations`.
    pub(crate) captures: Vec<Seen>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) witnessed: Option<super::Witnessed>,
    #[serde(skip)]
    pub(crate) process: Option<ProcessIdentity>,
    #[serde(skip)]
    pub(crate) measurements: Option<Measurements>,
    /// Why a live window ended early.
    #[serde(skip)]
    pub(crate) cut: Option<Limitation>,
    /// How long a live profile step took. The step itself is judged once the finding says what it needed.
    #[serde(skip)]
    pub(crate) profile_took: Option<Duration>,
}

/// The input of the steps after the window.
pub(crate) struct Captured {
    pub(crate) case: CaseFile,
    pub(crate) codebase: Option<Codebase>,
    /// Whether the codebase is at the same path for monitor, and not inside a container.
    pub(crate) codebase_is_local: bool,
    /// The files as a live target sees them, for the source of its libraries.
    pub(crate) target_files: Option<Arc<dyn Files>>,
    /// The bundle that it was read from.
    pub(crate) stored: Option<Bundle>,
    /// A screen recording: its file name and bytes.
    pub(crate) video: Option<(String, Vec<u8>)>,
}

pub(crate) fn json_bytes(value: &impl Serialize) -> Vec<u8> {
    // Our own types, whose keys are all strings, cannot fail to serialise.
    serde_json::to_vec_pretty(value).unwrap_or_default()
}

impl CaseFile {
    pub(crate) fn new(
        capture_id: String,
        started_at: Timestamp,
        project: String,
        service: String,
        context: RunContext,
    ) -> Self {
        Self {
            version: VERSION,
            capture_id,
            started_at,
            project,
            context: RunContext { service: Some(service.clone()), ..context },
            service,
            host: None,
            server: None,
            touched: Vec::new(),
            steps: Vec::new(),
            code: CodeMap::default(),
            observations: Vec::new(),
            captures: Vec::new(),
            witnessed: None,
            process: None,
            measurements: None,
            cut: None,
            profile_took: None,
        }
    }

    pub(crate) fn add(&mut self, observed: Observed) {
        self.observations.push(observed.observation);
        self.captures.push(Seen {
            method: observed.method.map(String::from),
            file: None,
            bytes: observed.bytes,
        });
    }

    pub(crate) fn profiles(&self) -> impl Iterator<Item = &Profile> {
        self.observations.iter().filter_map(|observation| observation.profile.as_ref())
    }

    pub(crate) fn get(&self, aspect: Aspect) -> Option<(&Observation, &Seen)> {
        self.observations.iter().zip(&self.captures).find(|(observation, _)| observation.aspect == aspect)
    }
}

impl Captured {
    pub(crate) fn of(case: CaseFile) -> Self {
        Self { case, codebase: None, codebase_is_local: true, target_files: None, stored: None, video: None }
    }

    /// The files of its bundle. `leading` is the aspect that the report shows.
    pub(super) fn files(&self, report: &Investigation, leading: Aspect) -> Vec<(String, Vec<u8>)> {
        let case = &self.case;
        let (mut files, mut captures) = (Vec::from_iter(self.video.clone()), Vec::new());
        for (observation, seen) in case.observations.iter().zip(&case.captures) {
            let aspect = observation.aspect;
            let name = if aspect == leading {
                LEADING_PROFILE.into()
            } else {
                format!("profile-{}.data", aspect.as_str())
            };
            let bytes = seen.bytes.as_ref().zip(observation.profile.as_ref()).map(|(raw, profile)| {
                if raw.len() as u64 <= MAX_FILE_BYTES {
                    raw.clone()
                } else {
                    monitor_formats::pprof::encode(profile)
                }
            });
            captures.push(Seen {
                method: seen.method.clone(),
                file: bytes.is_some().then(|| name.clone()),
                bytes: None,
            });
            files.extend(bytes.map(|bytes| (name, bytes)));
        }
        let mut described = serde_json::to_value(case).unwrap_or_default();
        described["captures"] = serde_json::json!(captures);
        described["steps"] = serde_json::json!(report.steps);
        let documents = [
            (CASE, Some(json_bytes(&described))),
            (SNAPSHOT, case.measurements.as_ref().map(json_bytes)),
            (PROCESS, case.process.as_ref().map(json_bytes)),
            ("profile.json", report.profile.as_ref().map(json_bytes)),
            (CORRELATIONS, (!report.correlations.is_empty()).then(|| json_bytes(&report.correlations))),
            (SEMANTIC, (!report.semantic_hits.is_empty()).then(|| json_bytes(&report.semantic_hits))),
        ];
        files.extend(documents.into_iter().filter_map(|(name, bytes)| Some((name.into(), bytes?))));
        files
    }

    /// Decodes a bundle's profiles again, by the code that decoded them when they were captured.
    pub(crate) fn from_bundle(bundle: Bundle) -> Result<Self, Error> {
        let unusable = |why: String| Error::UnusableBundle { uri: bundle.stash().uri, why };
        let version = document::<serde_json::Value>(&bundle, CASE)?.map(|case| case["version"].as_u64());
        if version.is_some_and(|version| version != Some(VERSION.into())) {
            return Err(unusable("was written by a newer monitor; upgrade to read it".into()));
        }
        let mut case: CaseFile = document(&bundle, CASE)?.ok_or_else(|| {
            unusable("holds a snapshot and no investigation; `monitor incidents show` lists its files".into())
        })?;
        for (observation, seen) in case.observations.iter_mut().zip(&mut case.captures) {
            let Some((name, bytes)) = seen.file.as_ref().and_then(|name| Some((name, bundle.file(name)?)))
            else {
                continue;
            };
            let decoded = monitor_formats::decode(bytes)
                .map_err(|cause| Error::Decode { file: name.clone(), cause })?;
            (observation.profile, seen.bytes) = (Some(decoded.profile), Some(bytes.to_vec()));
        }
        case.process = document(&bundle, PROCESS)?;
        case.measurements = document(&bundle, SNAPSHOT)?.filter(|_| case.process.is_some());
        Ok(Self { stored: Some(bundle), ..Self::of(case) })
    }
}

pub(super) fn document<T: DeserializeOwned>(bundle: &Bundle, name: &str) -> Result<Option<T>, Error> {
    bundle.file(name).map(serde_json::from_slice).transpose().map_err(|error| Error::UnusableBundle {
        uri: bundle.stash().uri,
        why: format!(
            "has a {name} that this monitor cannot read ({error}); upgrade monitor, or capture again"
        ),
    })
}

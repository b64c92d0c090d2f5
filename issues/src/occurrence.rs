//! An occurrence on its way into the store.

use std::collections::BTreeMap;

use jiff::Timestamp;
use monitor_model::{EvidenceRef, Finding, Issue, Novelty, Occurrence, OccurrenceRun, RunContext, masked};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::rules::{evidence, ids};

const MAX_SYMBOLS: usize = 10;

/// A sighting of a fault, to be recorded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewOccurrence {
    /// What identifies the fault: 64 hex digits.
    pub fingerprint: String,
    /// The recipe of the fingerprint.
    pub fingerprint_version: String,
    /// The fingerprints of the suspects that are within sampling noise of the culprit.
    pub rival_fingerprints: Vec<String>,
    /// The fingerprint that it would have without its culprit, if it has one.
    #[serde(default)]
    pub unblamed_fingerprint: Option<String>,
    /// What it looks like whatever its project.
    #[serde(default)]
    pub likeness: Option<Likeness>,
    /// Identifies the capture. Each is recorded once.
    pub capture_id: String,
    /// The project.
    pub project: String,
    /// The service.
    pub service: String,
    /// `investigation`, or `monitor.alert.<rule>`.
    pub kind: String,
    /// The fault in a few words.
    pub title: String,
    /// What was found.
    pub finding: Finding,
    /// When it was seen, by this host's clock.
    pub observed_at: Timestamp,
    /// The machine that it was seen on.
    pub host: Option<String>,
    /// The process.
    pub pid: Option<u32>,
    /// The context of the run.
    pub context: RunContext,
    /// The bundles that prove it.
    pub evidence: Vec<EvidenceRef>,
    /// Further labels.
    pub metadata: BTreeMap<String, String>,
}

/// A project's name is a guess where no codebase gives it: a program is started from another folder, or its
/// release is deleted. Two sightings with one likeness are one fault, unless both were placed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Likeness {
    /// A hash of the program, the service, the symptom and the culprit.
    pub hash: String,
    /// Whether the culprit lay in a codebase with a manifest or a repository.
    pub is_placed: bool,
}

/// An occurrence in the store, and its issue.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Recorded {
    /// The issue as it is now.
    pub issue: Issue,
    /// The occurrence.
    pub occurrence: Occurrence,
    /// What this call did. The occurrence's own `novelty` is what it meant when it was first recorded.
    pub novelty: Novelty,
}

impl NewOccurrence {
    /// An investigation with a `v2` fingerprint, titled by its finding, with no labels and no evidence.
    pub fn new(
        fingerprint: impl Into<String>,
        capture_id: impl Into<String>,
        finding: Finding,
        observed_at: Timestamp,
    ) -> Self {
        Self {
            fingerprint: fingerprint.into(),
            fingerprint_version: "v2".to_owned(),
            rival_fingerprints: Vec::new(),
            unblamed_fingerprint: None,
            likeness: None,
            capture_id: capture_id.into(),
            project: String::new(),
            service: String::new(),
            kind: "investigation".to_owned(),
            title: finding.summary.clone(),
            finding,
            observed_at,
            host: None,
            pid: None,
            context: RunContext::default(),
            evidence: Vec::new(),
            metadata: BTreeMap::new(),
        }
    }

    /// Refuses what would group wrongly, mends what could not be read back, and masks it. Recording does it too.
    pub fn checked(mut self) -> Result<Self, Error> {
        let invalid = |reason| Err(Error::InvalidOccurrence { reason });
        if self.capture_id.is_empty() {
            return invalid("it has no capture id".to_owned());
        }
        for fingerprint in self.rival_fingerprints.iter_mut().chain([&mut self.fingerprint]) {
            if fingerprint.len() != 64 || !fingerprint.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                return invalid(format!("the fingerprint {fingerprint:?} is not 64 hex digits"));
            }
            fingerprint.make_ascii_lowercase();
        }
        self.rival_fingerprints.retain(|rival| *rival != self.fingerprint);
        // JSON has no NaN.
        for suspect in self.finding.culprit.iter_mut().chain(&mut self.finding.suspects) {
            if !suspect.weight.is_finite() {
                suspect.weight = 0.0;
            }
        }
        masked(self).or_else(|cause| invalid(cause.to_string()))
    }

    /// Whether it is of a run that found nothing. An alert is news even when it has no symptom.
    pub(crate) fn is_healthy(&self) -> bool {
        self.kind == "investigation" && !self.finding.symptom.is_fault()
    }

    /// The id of the issue that it opens, if it opens one.
    pub fn issue_id(&self) -> String {
        ids::of_issue(&self.fingerprint)
    }

    /// Its own fingerprint, then its rivals'.
    pub(crate) fn fingerprints(&self) -> impl Iterator<Item = &str> {
        [&self.fingerprint].into_iter().chain(&self.rival_fingerprints).map(String::as_str)
    }

    /// The occurrence as the first of an issue of its own.
    pub(crate) fn to_occurrence(&self, id: String, observed_at: Timestamp) -> Occurrence {
        let finding = &self.finding;
        let mut symbols = Vec::new();
        for suspect in finding.culprit.iter().chain(&finding.suspects) {
            if symbols.len() < MAX_SYMBOLS && !symbols.contains(&suspect.func) {
                symbols.push(suspect.func.clone());
            }
        }
        let mut occurrence = Occurrence {
            id,
            issue_id: self.issue_id(),
            project: self.project.clone(),
            service: self.service.clone(),
            kind: self.kind.clone(),
            title: self.title.clone(),
            message: finding.summary.clone(),
            exception_type: finding.symptom.as_str().to_owned(),
            symbols,
            severity: if finding.symptom.is_fault() { "warning" } else { "info" }.to_owned(),
            observed_at,
            novelty: if self.is_healthy() { Novelty::Healthy } else { Novelty::New },
            evidence_refs: Vec::new(),
            evidence: Vec::new(),
            finding: Some(finding.clone()),
            host: self.host.clone(),
            run_id: self.context.run_id.clone(),
            release: self.context.release.clone(),
            pid: self.pid,
            tree_hash: None,
            metadata: self.metadata.clone(),
            run: OccurrenceRun::of(&self.context),
        };
        evidence::cite(&mut occurrence, self.evidence.clone());
        occurrence
    }
}

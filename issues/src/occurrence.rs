//! An occurrence on its way into the store.

use std::collections::BTreeMap;

use jiff::Timestamp;
use monitor_model::{EvidenceRef, Finding, Issue, Novelty, Occurrence, OccurrenceRun, RunContext};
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

/// An occurrence in the store, and its issue.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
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

    /// Refuses what would group wrongly, and mends what could not be read back. Recording does it too.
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
        Ok(self)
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
            issue_id: ids::of_issue(&self.fingerprint),
            project: self.project.clone(),
            service: self.service.clone(),
            kind: self.kind.clone(),
            title: self.title.clone(),
            message: finding.summary.clone(),
            exception_type: finding.symptom.as_str().to_owned(),
            symbols,
            severity: if finding.symptom.is_fault() { "warning" } else { "info" }.to_owned(),
            observed_at,
            novelty: Novelty::New,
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

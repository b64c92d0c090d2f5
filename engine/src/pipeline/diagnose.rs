//! diagnose: the pure join of snapshot and profile, and the map of the code that it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::Timestamp;
use monitor_analysis::{Case, Diagnosis, Live, is_system_module, may_be_own, top_symbols};
use monitor_model::{
    Aspect, CodeMap, Frame, Investigation, Profile, ProfileSummary, Receipt, StepName, Verdict,
};
use monitor_source::{Codebase, Recorded};
use serde::de::DeserializeOwned;

use super::{Captured, Outcome, case_file, profile};

const SYMBOLS: usize = 25;
/// The functions of one file that are offered as proof that a file of the same name is the same.
const WITNESSES: usize = 3;

/// Finds the profiles' files in the codebase. `executables` are the user's, where that is known.
pub(crate) fn code_map<'a>(
    profiles: impl IntoIterator<Item = &'a Profile>,
    codebase: Option<&Codebase>,
    executables: Option<BTreeSet<String>>,
) -> CodeMap {
    let mut map = CodeMap { files: BTreeMap::new(), own_modules: executables, interpreter: None };
    let Some(codebase) = codebase else { return map };
    // Without a marker the root may be `/` or a home folder, which holds everyone's code.
    let is_inside = |path: &str| codebase.has_marker() && Path::new(path).starts_with(codebase.root());
    let mut witnesses: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for frame in profiles.into_iter().flat_map(Profile::frames) {
        if let Some(file) = frame.file.as_deref().filter(|file| is_inside(file) || may_be_own(frame)) {
            let functions = witnesses.entry(file).or_default();
            if functions.len() < WITNESSES {
                functions.insert(frame.function.strip_prefix(Frame::STARTED_BY).unwrap_or(&frame.function));
            }
        }
        if let Some((own, module)) = map.own_modules.as_mut().zip(frame.module.as_deref())
            && is_inside(module)
            && module.contains(".so")
            && !is_system_module(module)
            && may_be_own(&Frame::named("").at(module, 0))
        {
            own.insert(module.into());
        }
    }
    let recorded = witnesses
        .iter()
        .flat_map(|(path, functions)| functions.iter().map(|function| Recorded { path, function }));
    map.files = codebase.place(&recorded.collect::<Vec<_>>());
    map
}

/// A profile in brief, without the path of its file.
pub(crate) fn summarise(
    profile: &Profile,
    code: &CodeMap,
    pid: Option<u32>,
    taken: Timestamp,
) -> ProfileSummary {
    ProfileSummary {
        pid,
        kind: profile.kind,
        taken,
        path: None,
        samples: profile.samples(),
        lost_samples: profile.lost_samples,
        total: profile.total_weight().round(),
        unit: profile.unit,
        symbols: top_symbols(profile, code, SYMBOLS),
    }
}

/// A capture and what it shows.
pub(super) struct Diagnosed {
    pub(super) captured: Captured,
    pub(super) diagnosis: Diagnosis,
    /// The aspect whose profile the report shows: the finding's, if that has one.
    pub(super) shown: Aspect,
}

pub(super) fn diagnose(mut captured: Captured) -> Diagnosed {
    let case = &mut captured.case;
    let unmeasured = Default::default();
    let live = case.process.as_ref().map(|process| Live {
        measurements: case.measurements.as_ref().unwrap_or(&unmeasured),
        heap: process.heap,
    });
    let mut diagnosis =
        monitor_analysis::diagnose(&Case { live, observations: &case.observations, code: &case.code });
    if !diagnosis.finding.symptom.is_fault() {
        diagnosis
            .finding
            .next_actions
            .extend(case.process.iter().flat_map(|process| process.limitations.clone()));
    }
    if let Some(witnessed) = &case.witnessed {
        diagnosis.finding = witnessed.finding.clone();
    }
    let has_profile =
        case.get(diagnosis.aspect).is_some_and(|(observation, _)| observation.profile.is_some());
    let shown = if has_profile { diagnosis.aspect } else { Aspect::Cpu };
    if let Some(took) = case.profile_took {
        case.steps.push(profile::outcome(case, diagnosis.aspect, shown).into_step(StepName::Profile, took).1);
    }
    Diagnosed { captured, diagnosis, shown }
}

impl Diagnosed {
    pub(super) fn profile(&self) -> Option<&Profile> {
        self.captured.case.get(self.shown)?.0.profile.as_ref()
    }

    /// What a step stored in the bundle that is being replayed, unless there is a codebase to do it again in.
    pub(super) fn recalled<T: DeserializeOwned>(&self, step: StepName, file: &str) -> Option<Outcome<T>> {
        let bundle = self.captured.stored.as_ref().filter(|_| self.captured.codebase.is_none())?;
        let stored = self.captured.case.steps.iter().find(|stored| stored.step == step)?;
        let receipt = Receipt::of("bundle", stored.receipt.as_ref()?.produced.clone(), bundle.file(file)?);
        Some(Outcome::ok(case_file::document(bundle, file).ok()??, receipt, stored.limitation.clone()))
    }

    /// The report as far as the first three steps take it.
    pub(super) fn draft(&self) -> Investigation {
        let case = &self.captured.case;
        let pid = case.process.as_ref().map(|process| process.pid);
        let profile = self.profile().map(|profile| summarise(profile, &case.code, pid, case.started_at));
        Investigation {
            schema: Investigation::SCHEMA.into(),
            pid,
            server: case.server.clone(),
            started_at: case.started_at,
            verdict: Verdict::Partial,
            note: String::new(),
            project: case.project.clone(),
            service: case.service.clone(),
            finding: self.diagnosis.finding.clone(),
            steps: case.steps.iter().take(3).cloned().collect(),
            touched: case.touched.clone(),
            context: case.context.clone(),
            process: case.process.clone(),
            profile_method: case.get(self.shown).and_then(|(_, seen)| seen.method.clone()),
            profile,
            correlations: Vec::new(),
            semantic_hits: Vec::new(),
            stash: None,
            stash_error: None,
            issue: None,
            novelty: None,
            occurrence: None,
            issue_error: None,
        }
    }
}

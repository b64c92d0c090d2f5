//! A capture with its assessment: what the four steps after the window work from.

use monitor_analysis::{Assessment, assess};
use monitor_model::{
    Audience, CodeMap, Extent, Finding, Investigation, NextStep, ProcessIdentity, Profile, Receipt, StepName,
    Track, Verdict, Voice, mask,
};
use serde::de::DeserializeOwned;

use super::{Capture, Outcome, bundle, summarise};
use crate::Error;

pub(super) struct Assessed {
    pub(super) capture: Capture,
    pub(super) assessment: Assessment,
    /// The code of every process whose stacks may be shown.
    pub(super) code: CodeMap,
    next: Vec<NextStep>,
}

impl Assessed {
    pub(super) fn of(capture: Capture, voice: &Voice) -> Result<Self, Error> {
        let mut assessment = assess(&capture.recording)
            .ok_or_else(|| Error::InvalidArgument("the recording is empty".into()))?;
        let voice = Voice { server: capture.server.clone(), ..voice.clone() };
        assessment.finding.next_actions = assessment.actions.iter().map(|action| voice.say(action)).collect();
        if let Some(stands) = capture.finding.clone() {
            // A codebase that is given now places the same function better.
            let is_same = |placed: &monitor_model::Suspect| {
                stands.culprit.as_ref().is_some_and(|it| it.func == placed.func)
            };
            let placed = assessment
                .finding
                .culprit
                .take()
                .filter(|it| capture.source.codebase.is_some() && is_same(it));
            assessment.finding = Finding { culprit: placed.or(stands.culprit.clone()), ..stands };
        }
        let Finding { symptom, confidence, summary, .. } = &assessment.finding;
        tracing::debug!(?symptom, ?confidence, summary = ?mask(summary), "decides");
        let tracks = &capture.recording.tracks;
        let mut code = tracks[assessment.subject].code.clone();
        for (recorded, placed) in tracks.iter().flat_map(|track| &track.code.files) {
            code.files.entry(recorded.clone()).or_insert_with(|| placed.clone());
        }
        let steps = assessment.actions.iter().filter(|_| voice.audience == Audience::Agent);
        let next = steps.map(|action| voice.step(action, tracks[0].key.pid)).collect();
        Ok(Self { capture, assessment, code, next })
    }

    /// The track that the finding is about.
    pub(super) fn subject(&self) -> &Track {
        &self.capture.recording.tracks[self.assessment.subject]
    }

    /// `None` for a file that was replayed.
    pub(super) fn process(&self) -> Option<&ProcessIdentity> {
        Some(&self.subject().identity).filter(|identity| identity.pid > 0)
    }

    /// The stacks that the report shows.
    pub(super) fn profile(&self) -> Option<&Profile> {
        let of_a_file = || self.subject().profiles().next().filter(|_| self.capture.recording.is_file);
        of_a_file().or(self.assessment.shown.as_ref().map(|(_, profile)| profile))
    }

    pub(super) fn extent(&self) -> Option<Extent> {
        self.process().map(|_| self.capture.missed.map_or(Extent::Window, |missed| Extent::Run { missed }))
    }

    /// The path in the codebase of a file that the finding names.
    pub(super) fn in_codebase<'a>(&'a self, file: &'a str) -> Option<&'a str> {
        match &self.capture.source.moved {
            Some(moved) => moved.get(file).map(String::as_str),
            None => self.code.files.values().any(|known| known == file).then_some(file),
        }
    }

    /// What a step stored in the bundle that is being replayed, unless there is a codebase to do it again in.
    pub(super) fn recalled<T: DeserializeOwned>(&self, step: StepName, file: &str) -> Option<Outcome<T>> {
        let bundle = self.capture.stored.as_ref().filter(|_| self.capture.source.codebase.is_none())?;
        let stored = self.capture.steps.iter().find(|stored| stored.step == step)?;
        let receipt = Receipt::of("bundle", stored.receipt.as_ref()?.produced.clone(), bundle.file(file)?);
        Some(Outcome::ok(bundle::document(bundle, file).ok()??, receipt, stored.limitation.clone()))
    }

    /// The report as far as the first three steps take it.
    pub(super) fn draft(&self) -> Investigation {
        let (capture, assessment, pid) =
            (&self.capture, &self.assessment, self.process().map(|process| process.pid));
        let probed = assessment
            .shown
            .as_ref()
            .and_then(|(signal, _)| capture.recording.source(assessment.subject, *signal));
        let method = capture.file.as_ref().map(|file| &file.method).or(probed.map(|source| &source.method));
        Investigation {
            schema: Investigation::SCHEMA.into(),
            pid,
            server: capture.server.clone(),
            started_at: capture.started_at,
            verdict: Verdict::Partial,
            note: String::new(),
            project: capture.project.clone(),
            service: capture.service.clone(),
            finding: assessment.finding.clone(),
            next: self.next.clone(),
            window: capture.window,
            processes: assessment.members.clone(),
            steps: capture.steps.iter().take(3).cloned().collect(),
            touched: capture.touched.clone(),
            command: capture.command,
            context: capture.context.clone(),
            process: self.process().cloned(),
            profile_method: method.filter(|method| !method.is_empty()).cloned(),
            profile: self.profile().map(|profile| summarise(profile, &self.code, pid, capture.started_at)),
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

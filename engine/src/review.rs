//! Everything that a report or a comparison is drawn from.

use std::path::{Path, PathBuf};
use std::time::Duration;

use monitor_analysis::{By, Side, compare, own_frames};
use monitor_model::{Comparison, Profile, ProfileBuilder, Review, Symptom, masked};

use crate::pipeline::{self, RunOptions};
use crate::replay::{is_bundle, read_recording};
use crate::{Engine, Error};

const OCCURRENCES_SEARCHED: usize = 200;

impl Engine {
    /// The contents of a bundle, of an issue's latest bundle, or of a profile file. Nothing is stored. The
    /// issue's history is added where the store has it.
    pub fn review(&self, path: &Path) -> Result<Review, Error> {
        let (reference, options) = (&*path.to_string_lossy(), RunOptions::default());
        let is_issue =
            reference.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("ISS-")) && !path.exists();
        let capture = if is_issue {
            self.recall(&self.latest_evidence(reference)?, &options)?
        } else if is_bundle(path) {
            // Bare hex digits can start either kind of id.
            self.recall(path, &options).or_else(|error| match self.latest_evidence(reference) {
                Ok(uri) if error.is_not_found() => self.recall(&uri, &options),
                Err(unread) if error.is_not_found() && unread.is_unreachable() => Err(unread),
                _ => Err(error),
            })?
        } else {
            read_recording(&[path.into()], None, &options)?
        };
        let mut review = pipeline::review(self, capture)?;
        review.own_frames =
            review.profile.as_ref().map(|profile| own_frames(profile, &review.code)).unwrap_or_default();
        let histories = self.issue_histories(review.investigation.issue.as_slice());
        review.history = histories.ok().and_then(|mut histories| histories.pop());
        review.investigation = masked(review.investigation)?;
        Ok(review)
    }

    fn latest_evidence(&self, issue: &str) -> Result<PathBuf, Error> {
        let detail = self.issue(issue, OCCURRENCES_SEARCHED)?;
        let mut evidence = detail.occurrences.iter().flat_map(|occurrence| &occurrence.evidence);
        evidence
            .find(|cited| !cited.expired)
            .map(|cited| cited.uri.as_str().into())
            .ok_or(Error::NoEvidence(detail.issue.id))
    }

    /// What changed between two bundles, issues or profile files. The two profiles come back for drawing.
    pub fn diff(
        &self,
        before: &Path,
        after: &Path,
        by: Option<By>,
    ) -> Result<(Comparison, [Profile; 2]), Error> {
        let [earlier, later] = [self.review(before)?, self.review(after)?];
        let (before, after) = (&*before.to_string_lossy(), &*after.to_string_lossy());
        let profiles =
            [profile_to_compare(before, &earlier, &later)?, profile_to_compare(after, &later, &earlier)?];
        let comparison = compare(
            Side { label: before, profile: &profiles[0], code: &earlier.code },
            Side { label: after, profile: &profiles[1], code: &later.code },
            by,
        );
        Ok((comparison.map_err(|different| Error::InvalidArgument(different.to_string()))?, profiles))
    }
}

/// A process that was found healthy has none of the cost that the other side has, which is the best of fixes.
fn profile_to_compare(label: &str, side: &Review, other: &Review) -> Result<Profile, Error> {
    let is_healthy = side.investigation.finding.symptom == Symptom::None;
    match (&side.profile, &other.profile) {
        (Some(own), theirs)
            if !is_healthy || theirs.as_ref().is_none_or(|theirs| theirs.kind == own.kind) =>
        {
            Ok(own.clone())
        }
        (_, Some(theirs)) if is_healthy => {
            let mut nothing = ProfileBuilder::new(theirs.kind, theirs.unit).finish();
            nothing.duration = side
                .measurements
                .as_ref()
                .and_then(|measured| Duration::try_from_secs_f64(measured.seconds()).ok());
            Ok(nothing)
        }
        _ => Err(Error::UnusableBundle {
            uri: label.into(),
            why: "holds no profile to compare; its steps say why".into(),
        }),
    }
}

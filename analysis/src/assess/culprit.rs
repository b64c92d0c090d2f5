//! Whether the heaviest function is the culprit, and how sure that is.

use monitor_model::{Action, Cause, Confidence, Frame, Precision, Profile, ProfileKind, Suspect, Symptom};

use super::Assessment;
use crate::blame::Blame;
use crate::symptoms::Fault;
use crate::wording::{self, Deed};

/// Below this share, in percent, no function matters.
const MATTERS: f64 = 5.0;
const SUSPECTS: usize = 4;
/// Two shares are told apart when they differ by this many standard errors.
const SURE: f64 = 3.0;
/// With fewer samples, a window does not end early whatever the lead.
const ENOUGH_TO_STOP: f64 = 60.0;

/// How many standard errors the first share is ahead of the second.
fn lead(first: &Suspect, second: Option<&Suspect>, samples: f64) -> f64 {
    let (first, second) = (first.weight / 100.0, second.map_or(0.0, |second| second.weight / 100.0));
    (first - second) * (samples / (first + second)).sqrt()
}

/// The lead that chance alone reaches less than once in a thousand runs, although it is tested again as samples
/// arrive. This is the bound of the iterated logarithm, for samples of which two count as one observation.
fn lasting_lead(samples: f64) -> f64 {
    const FALSE_STOPS: f64 = 0.001;
    let observations = samples / 2.0;
    1.7 * (2.0 * ((2.0 * observations).ln().ln() + 0.72 * (5.2 / FALSE_STOPS).ln())).sqrt()
}

pub(super) fn name_culprit(
    assessment: &mut Assessment,
    fault: &Fault,
    profile: &Profile,
    blame: Blame,
    deed: &Deed,
    in_package: Option<&Cause>,
) {
    let finding = &mut assessment.finding;
    let is_census = !fault.tasks.is_empty();
    if fault.symptom == Symptom::Cpu || profile.lost_samples > 0 {
        finding.evidence.push(wording::samples(profile));
    }
    let mut suspects = blame.spots.iter().map(|spot| spot.suspect.clone());
    let Some(top) = blame.spots.first().filter(|top| is_census || top.suspect.weight >= MATTERS) else {
        finding.summary = wording::cannot_tell(fault, &blame, profile);
        finding.confidence = Confidence::Low;
        finding.suspects = suspects.take(SUSPECTS).collect();
        assessment.hot_spots = blame.spots;
        return;
    };
    let (culprit, samples) = (&top.suspect, profile.samples() as f64);
    finding.summary = wording::accuse(fault, top, profile, deed, in_package);
    finding.culprit = suspects.next();
    finding.suspects = suspects.take(SUSPECTS).collect();
    finding.callee = top.callee.as_ref().map(|callee| callee.func.clone());
    finding.call_path.clone_from(&top.path);
    // Samples of one run are not independent, so a near tie is also any lead of under a tenth.
    let is_rival = |other: &&Suspect| {
        is_census || lead(culprit, Some(other), samples) < SURE || other.weight > 0.9 * culprit.weight
    };
    let comparable = |other: &&Suspect| other.weight >= culprit.weight / 2.0;
    assessment.rivals = finding.suspects.iter().filter(is_rival).filter(comparable).cloned().collect();

    let lead = lead(culprit, finding.suspects.first(), samples);
    let is_nameless = culprit.func.starts_with('[');
    let is_dominant =
        culprit.weight >= 25.0 && culprit.weight >= blame.runtime_share / 2.0 && top.is_own && !is_nameless;
    let is_keeper = matches!(deed, Deed::Keeps(_)) && top.is_own;
    let is_counted = matches!(profile.kind, ProfileKind::Descriptors | ProfileKind::Starts);
    let of_the_line = match samples {
        _ if is_census => Confidence::High,
        _ if matches!(deed, Deed::Touches | Deed::AllocatesLately) => Confidence::Low,
        // A few writes show the line. Of several containers, the one with the most entries need not be the largest.
        4.0.. if is_keeper && culprit.weight >= 90.0 => Confidence::High,
        4.0.. if is_keeper => Confidence::Medium,
        // These are counted, and not sampled.
        8.0.. if is_counted && assessment.rivals.is_empty() && is_dominant => Confidence::High,
        _ if is_counted && !top.is_own => Confidence::Low,
        80.0.. if lead >= SURE && assessment.rivals.is_empty() && is_dominant => Confidence::High,
        20.0.. if lead >= SURE / 2.0 => Confidence::Medium,
        _ => Confidence::Low,
    };
    finding.confidence = of_the_line.min(fault.confidence);

    if let Some(rival) = assessment.rivals.first().filter(|_| !is_census) {
        finding.evidence.push(format!("{rival} is within sampling noise of it, at {:.0}%", rival.weight));
    }
    if is_nameless {
        finding.evidence.push("that code has no symbols, so only its file can be named".into());
    } else if !top.is_own {
        finding.evidence.push("none of your own code is on its stacks: it is a library's".into());
    }
    if blame.runtime_share >= 20.0 {
        finding.evidence.push(wording::outside_own_code(&blame, fault.symptom, profile));
    }
    if let Some(starter) = top.path.iter().find(|step| step.func.starts_with(Frame::STARTED_BY)) {
        finding.evidence.push(format!("they were {starter}"));
    }
    assessment.actions.push(match (&culprit.file, culprit.line, culprit.precision) {
        (Some(file), Some(line), Precision::Line) => Action::StartAt(format!("{file}:{line}")),
        _ => Action::Advice(format!("start in {culprit}; the profile does not show which of its lines")),
    });
    assessment.has_clear_culprit = is_census
        || (samples >= ENOUGH_TO_STOP && assessment.rivals.is_empty() && lead >= lasting_lead(samples));
    assessment.hot_spots = blame.spots;
}

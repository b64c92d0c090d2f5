//! Whether the heaviest function is the culprit, and how sure that is.

use monitor_model::{Confidence, Frame, Precision, Profile, Suspect, Symptom};

use super::Diagnosis;
use crate::blame::Blame;
use crate::symptoms::Sign;
use crate::wording;

/// Below this share, in percent, no function matters.
const MATTERS: f64 = 5.0;
const SUSPECTS: usize = 4;
/// Two shares are told apart when they differ by this many standard errors.
const SURE: f64 = 3.0;

/// How many standard errors the first share is ahead of the second.
fn lead(first: &Suspect, second: Option<&Suspect>, samples: f64) -> f64 {
    let (first, second) = (first.weight / 100.0, second.map_or(0.0, |second| second.weight / 100.0));
    (first - second) * (samples / (first + second)).sqrt()
}

pub(super) fn name_culprit(diagnosis: &mut Diagnosis, sign: &Sign, profile: &Profile, blame: Blame) {
    let finding = &mut diagnosis.finding;
    let is_census = !sign.tasks.is_empty();
    if sign.symptom == Symptom::Cpu || profile.lost_samples > 0 {
        finding.evidence.push(wording::samples(profile));
    }
    let mut suspects = blame.spots.iter().map(|spot| spot.suspect.clone());
    let Some(top) = blame.spots.first().filter(|top| is_census || top.suspect.weight >= MATTERS) else {
        finding.summary = wording::cannot_tell(sign, &blame, profile);
        finding.confidence = Confidence::Low;
        finding.suspects = suspects.take(SUSPECTS).collect();
        diagnosis.hot_spots = blame.spots;
        return;
    };
    let (culprit, samples) = (&top.suspect, profile.samples() as f64);
    finding.summary = wording::accuse(sign, top, profile);
    finding.culprit = suspects.next();
    finding.suspects = suspects.take(SUSPECTS).collect();
    finding.callee = top.callee.as_ref().map(|callee| callee.func.clone());
    finding.call_path.clone_from(&top.path);
    // Samples of one run are not independent, so a near tie is also any lead of under a tenth.
    let is_rival = |other: &&Suspect| {
        is_census || lead(culprit, Some(other), samples) < SURE || other.weight > 0.9 * culprit.weight
    };
    let comparable = |other: &&Suspect| other.weight >= culprit.weight / 2.0;
    diagnosis.rivals = finding.suspects.iter().filter(is_rival).filter(comparable).cloned().collect();

    let lead = lead(culprit, finding.suspects.first(), samples);
    let is_nameless = culprit.func.starts_with('[');
    let is_dominant =
        culprit.weight >= 25.0 && culprit.weight >= blame.runtime_share / 2.0 && top.is_own && !is_nameless;
    let of_the_line = match samples {
        _ if is_census => Confidence::High,
        100.0.. if lead >= SURE && diagnosis.rivals.is_empty() && is_dominant => Confidence::High,
        20.0.. if lead >= SURE / 2.0 => Confidence::Medium,
        _ => Confidence::Low,
    };
    finding.confidence = of_the_line.min(sign.confidence);

    if let Some(rival) = diagnosis.rivals.first().filter(|_| !is_census) {
        finding.evidence.push(format!("{rival} is within sampling noise of it, at {:.0}%", rival.weight));
    }
    if is_nameless {
        finding.evidence.push("that code has no symbols, so only its file can be named".into());
    } else if !top.is_own {
        finding.evidence.push("none of your own code is on its stacks: it is a library's".into());
    }
    if blame.runtime_share >= 20.0 {
        finding.evidence.push(wording::outside_own_code(&blame, sign.symptom, profile));
    }
    if let Some(starter) = top.path.iter().find(|step| step.func.starts_with(Frame::STARTED_BY)) {
        finding.evidence.push(format!("they were {starter}"));
    }
    finding.next_actions.push(match (&culprit.file, culprit.line, culprit.precision) {
        (Some(file), Some(line), Precision::Line) => format!("start at {file}:{line}"),
        _ => format!("start in {culprit}; the profile does not show which of its lines"),
    });
    diagnosis.hot_spots = blame.spots;
}

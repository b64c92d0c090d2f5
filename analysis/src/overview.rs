//! A service's symptom for a list of services: the judgement of [`assess`], on readings alone.

use monitor_model::{Confidence, Recording, Symptom};

use crate::symptoms::HEALTH_SECONDS;
use crate::{Assessment, LONGEST_SECONDS, assess};

/// A list judges its services in rounds of this many seconds.
pub const ROUND_SECONDS: f64 = HEALTH_SECONDS;

/// Judges one round. Growth is judged together with the tracks' history, and is unsure until it has lasted for as
/// long as an investigation would watch it.
pub fn assess_round(round: &Recording) -> Option<Assessment> {
    let (recent, mut whole) = (assess(round)?, round.clone());
    for measured in whole.tracks.iter_mut().map(|track| &mut track.measurements) {
        measured.readings.splice(..0, std::mem::take(&mut measured.history));
        whole.seconds = whole.seconds.max(measured.seconds());
    }
    let grows = |it: &Assessment| it.finding.symptom.is_growth();
    let is_held_up = matches!(recent.finding.symptom, Symptom::Blocked | Symptom::Waiting)
        && recent.finding.confidence > Confidence::Low;
    let lasting = assess(&whole).filter(|it| grows(it) && !is_held_up);
    let has_lasted =
        lasting.as_ref().is_some_and(|it| whole.tracks[it.subject].measurements.seconds() >= LONGEST_SECONDS);
    let mut assessment = lasting.unwrap_or(recent);
    if grows(&assessment) && !has_lasted {
        assessment.finding.confidence = Confidence::Low;
    }
    Some(assessment)
}

#[cfg(test)]
mod tests {
    use monitor_model::{Measurements, Reading, Track};

    use super::*;

    /// A round of a process that has been watched for `before` seconds, and whose megabytes follow a curve.
    fn judge(before: i32, megabytes: fn(f64) -> f64) -> (Symptom, Confidence) {
        let reading = |second: i32| {
            let at_seconds = f64::from(second);
            Reading { at_seconds, rss_bytes: (megabytes(at_seconds) * 1e6) as u64, ..Reading::default() }
        };
        let (history, readings) = ((-before..0).map(reading).collect(), (0..=5).map(reading).collect());
        let measurements = Measurements { history, readings, ..Measurements::default() };
        let tracks = vec![Track { measurements, ..Track::default() }];
        let finding =
            assess_round(&Recording { seconds: 5.0, tracks, ..Recording::default() }).unwrap().finding;
        (finding.symptom, finding.confidence)
    }

    #[test]
    fn growth_is_sure_only_once_it_has_lasted() {
        assert_eq!(judge(5, |t| 400.0 + 9.0 * t), (Symptom::Memory, Confidence::Low));
        assert_eq!(judge(30, |t| 400.0 + 9.0 * t), (Symptom::Memory, Confidence::High));
        assert_eq!(judge(30, |t| 400.0 + 9.0 * t.min(-15.0)).0, Symptom::None);
    }
}

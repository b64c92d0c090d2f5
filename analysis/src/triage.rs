//! What readings alone say of a process, by the rules of an investigation and without its profiles.

use monitor_model::{Measurements, Point, Symptom, Track};

use crate::growth::Trend;
use crate::symptoms::{Examination, Fault, examine, memory};

const SAWTOOTH_TURNS: usize = 4;
const SWING_SHARE: f64 = 0.03;
const SWING_BYTES: f64 = 512.0 * 1024.0;
const TREND_FIT: f64 = 0.5;
/// CPU use is judged over this many parts of the window, since one reading holds only a few clock ticks.
const CPU_PARTS: usize = 6;
const CPU_RISE_PERCENT: f64 = 15.0;

/// The judgement of [`examine`], with each headline led by the fault's usual name.
pub fn triage(track: &Track) -> Examination {
    let mut found = examine(track);
    for fault in &mut found.faults {
        let (headline, remark) = name(fault, track);
        fault.headline = headline;
        fault.evidence.extend(remark.into_iter().chain(found.pressures.iter().cloned()));
    }
    found
}

/// The summary, and the evidence for its name where the fault lacks it.
fn name(fault: &Fault, track: &Track) -> (String, Option<String>) {
    let measured = &track.measurements;
    let point = |reading: &monitor_model::Reading| Point {
        at_seconds: reading.at_seconds,
        value: reading.memory_bytes() as f64,
    };
    let memory: Vec<Point> = measured.readings.iter().map(point).collect();
    let follows_a_line = Trend::of(&memory).is_some_and(|trend| trend.fit >= TREND_FIT);
    let memory_rises = follows_a_line && memory::resident(track).trend().is_some();
    let (headline, turns) = (&fault.headline, turns(&memory));
    match (fault.symptom, cpu_rise(measured).filter(|_| memory_rises)) {
        (Symptom::Cpu | Symptom::Memory, Some(rise)) => (
            format!("rising load: memory and CPU are both rising; {headline}"),
            Some(format!("CPU use rose by {rise:.0} points as memory grew")),
        ),
        (Symptom::Cpu, _) if turns >= SAWTOOTH_TURNS && !follows_a_line => (
            format!("GC pressure: {headline}, while memory rises and falls"),
            Some(format!("memory changed direction {turns} times")),
        ),
        (Symptom::Cpu, _) => (format!("CPU spin: {headline}"), None),
        (Symptom::Memory, _) => (format!("memory leak: {headline}"), None),
        _ => (headline.clone(), None),
    }
}

/// How often a series changed direction by more than noise.
fn turns(series: &[Point]) -> usize {
    let mean = series.iter().map(|point| point.value).sum::<f64>() / series.len() as f64;
    let swing = (mean * SWING_SHARE).max(SWING_BYTES);
    let (mut extreme, mut direction, mut turns) = (series.first().map_or(0.0, |first| first.value), 0.0, 0);
    for point in series {
        let change = point.value - extreme;
        if change * direction > 0.0 {
            extreme = point.value;
        } else if change.abs() >= swing {
            turns += usize::from(direction != 0.0);
            (extreme, direction) = (point.value, change.signum());
        }
    }
    turns
}

/// The percentage points by which CPU use rose, if it rose throughout.
fn cpu_rise(measured: &Measurements) -> Option<f64> {
    let marks: Vec<_> =
        measured.readings.iter().step_by((measured.readings.len() / CPU_PARTS).max(1)).collect();
    let rates = marks.iter().zip(marks.iter().skip(1)).map(|(before, after)| Point {
        at_seconds: after.at_seconds,
        value: 100.0 * (after.cpu_seconds - before.cpu_seconds) / (after.at_seconds - before.at_seconds),
    });
    let trend = Trend::of(&rates.collect::<Vec<_>>())?;
    (trend.is_steady() && trend.growth() >= CPU_RISE_PERCENT).then(|| trend.growth())
}

#[cfg(test)]
mod tests {
    use monitor_model::{Confidence, HeapHabit, ProcessIdentity, Reading};

    use super::*;

    /// Ten seconds of a process whose CPU seconds and megabytes follow these curves.
    fn judge(cpu: fn(f64) -> f64, megabytes: fn(f64) -> f64, heap: HeapHabit) -> Examination {
        let reading = |at_seconds| Reading {
            at_seconds,
            cpu_seconds: cpu(at_seconds),
            rss_bytes: (megabytes(at_seconds) * 1e6) as u64,
            ..Reading::default()
        };
        let readings = (0..=40).map(|step| reading(f64::from(step) / 4.0)).collect();
        let measurements = Measurements { readings, ..Measurements::default() };
        triage(&Track {
            measurements,
            identity: ProcessIdentity { heap, ..ProcessIdentity::default() },
            ..Track::default()
        })
    }

    fn leading_name(triage: &Examination) -> Option<&str> {
        triage.faults.first()?.headline.split(':').next()
    }

    #[test]
    fn each_shape_gets_its_usual_name() {
        let sawtooth = |t: f64| 80.0 + 30.0 * (t % 1.5);
        let leak = |t: f64| 80.0 + 9.0 * t;
        assert_eq!(leading_name(&judge(|t| t, |_| 80.0, HeapHabit::Exact)), Some("CPU spin"));
        assert_eq!(leading_name(&judge(|t| t, sawtooth, HeapHabit::Exact)), Some("GC pressure"));
        assert_eq!(leading_name(&judge(|_| 0.0, leak, HeapHabit::Exact)), Some("memory leak"));
        assert_eq!(leading_name(&judge(|t| t * t / 20.0, leak, HeapHabit::Exact)), Some("rising load"));
        assert_eq!(leading_name(&judge(|_| 0.0, sawtooth, HeapHabit::Exact)), None);
    }

    #[test]
    fn a_moment_shows_no_leak_and_no_sure_spin() {
        let reading = |at_seconds| Reading {
            at_seconds,
            cpu_seconds: at_seconds,
            rss_bytes: (at_seconds * 3e7) as u64,
            ..Reading::default()
        };
        let measurements = Measurements {
            readings: [0.0, 0.1, 0.2, 0.3, 0.4].map(reading).into(),
            ..Measurements::default()
        };
        let found = triage(&Track { measurements, ..Track::default() });
        let complaints: Vec<_> = found.faults.iter().map(|one| (one.symptom, one.confidence)).collect();
        assert_eq!((complaints, found.doubts.len()), (vec![(Symptom::Cpu, Confidence::Low)], 1));
    }

    #[test]
    fn growth_of_an_elastic_heap_is_only_a_doubt() {
        let triage = judge(|_| 0.0, |t| 80.0 + 9.0 * t, HeapHabit::Elastic);
        assert_eq!((triage.faults.len(), triage.doubts.len()), (0, 1));
    }
}

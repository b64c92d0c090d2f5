//! Watches one process, or all, and says what is wrong. It only reads what the kernel shows.

use std::time::Duration;

use monitor_adapters::Runtime;
use monitor_analysis::{Examination, Fault, triage};
use monitor_host::{Meter, Process, descendants, list_processes};
use monitor_model::{
    Action, Audience, Confidence, Measurements, ProcessIdentity, Symptom, Track, Voice, Window, clip,
    printable,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, processes};
use crate::{Engine, Error, Target};

const USUAL_WINDOW: Duration = Duration::from_secs(10);
const LONGEST_WINDOW: Duration = Duration::from_secs(60);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const FEWEST_SAMPLES: usize = 4;
const MOST_DIAGNOSES: usize = 20;
const MOST_NOTES: usize = 5;

/// Asks for an [`Analysis`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AnalyzeRequest {
    /// The process. Without one, every process is watched.
    pub target: Option<Target>,
    /// How long to watch: 10 s by default, at most 60 s.
    pub window: Option<Duration>,
    /// The time between readings: at least 100 ms. By default a twentieth of the window for an agent, and for a
    /// person 1 s, or a quarter of a shorter window.
    pub interval: Option<Duration>,
}

/// One thing that is wrong with one process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    /// The process.
    pub pid: u32,
    /// Its name.
    pub process: String,
    /// The kind of fault.
    pub symptom: Symptom,
    /// The fault in one sentence.
    pub summary: String,
    /// The measurements behind it.
    pub evidence: Vec<String>,
    /// How far it can be relied on.
    pub confidence: Confidence,
    /// At most two things to do.
    pub next_actions: Vec<String>,
}

/// What a window showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Analysis {
    /// The window.
    pub window_seconds: serde_json::Number,
    /// The time between readings.
    pub interval_seconds: serde_json::Number,
    /// The process that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// How many readings were taken of each process.
    pub samples: usize,
    /// Whether nothing was found.
    pub healthy: bool,
    /// What was found, the surest first.
    pub diagnoses: Vec<Diagnosis>,
    /// What the window could not judge, and what was left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Operation for AnalyzeRequest {
    const NAME: &str = "analyze";
    type Output = Analysis;

    fn run(&self, engine: &Engine, run: &Window) -> Result<Analysis, Error> {
        let (length, interval) = (self.length(), self.interval(engine.voice.audience)?);
        let pid = self.target.as_ref().map(Target::find).transpose()?.map(|found| found.head);
        let asked = pid.map(Process::open).transpose()?;
        let (watched, samples) = watch(asked.as_ref(), subjects(asked.as_ref())?, length, interval, run);
        if let Some(asked) = asked.filter(|asked| !asked.is_alive()) {
            return Err(monitor_host::ProcessError::NotFound(asked.pid()).into());
        }
        let cut = run.cut_by().map(|cut| cut.limitation(interval * (samples as u32 - 1)));
        if let Some(cut) = cut.clone().filter(|_| samples < FEWEST_SAMPLES) {
            return Err(cut.into());
        }
        let (mut diagnoses, mut notes) = (Vec::new(), Vec::from_iter(cut.map(|cut| cut.message)));
        for (process, measured) in &watched {
            let Examination { faults, doubts, unexplained, .. } = judge(process, measured);
            if pid.is_none_or(|pid| pid == process.pid()) {
                let unexplained = unexplained.filter(|_| faults.is_empty());
                notes.extend(unexplained.map(|what| format!("{}: it cannot tell {what}", named(process))));
                diagnoses.extend(faults.into_iter().map(|fault| diagnosis(&engine.voice, process, fault)));
                let tell = engine.voice.say(&Action::Investigate(process.pid()));
                notes.extend(
                    doubts
                        .iter()
                        .map(|doubt| format!("{}: {}; {tell} would tell", named(process), doubt.evidence)),
                );
            } else if let Some(fault) = faults.first() {
                notes.push(format!("its descendant {} is not healthy: {}", named(process), fault.headline));
            }
        }
        if pid.is_none() {
            diagnoses.sort_by_key(|diagnosis| std::cmp::Reverse(diagnosis.confidence));
        }
        let unsaid = [
            (diagnoses.len().saturating_sub(MOST_DIAGNOSES), "diagnoses"),
            (notes.len().saturating_sub(MOST_NOTES), "notes"),
        ];
        diagnoses.truncate(MOST_DIAGNOSES);
        notes.truncate(MOST_NOTES);
        let unsaid = unsaid.into_iter().filter(|(count, _)| *count > 0);
        notes.extend(unsaid.map(|(count, what)| format!("{count} more {what} are left out; give a pid")));
        Ok(Analysis {
            window_seconds: seconds(length),
            interval_seconds: seconds(interval),
            pid,
            samples,
            healthy: diagnoses.is_empty(),
            diagnoses,
            note: (!notes.is_empty()).then(|| notes.join(". ")),
        })
    }

    fn length(&self) -> Duration {
        self.window.unwrap_or(USUAL_WINDOW)
    }
}

impl AnalyzeRequest {
    fn interval(&self, audience: Audience) -> Result<Duration, Error> {
        let usual = match audience {
            Audience::Person => (self.length() / 4).min(Duration::from_secs(1)),
            Audience::Agent => self.length() / 20,
        };
        let interval = self.interval.unwrap_or(usual.max(SHORTEST_INTERVAL));
        let mistake = if self.length() > LONGEST_WINDOW {
            "the window is too long; give one of at most 60s"
        } else if interval < SHORTEST_INTERVAL {
            "the interval is too short; give one of at least 100ms"
        } else if interval > self.length() / (FEWEST_SAMPLES as u32 - 1) {
            "a diagnosis needs 4 readings; give a window of at least three intervals"
        } else {
            return Ok(interval);
        };
        Err(Error::InvalidArgument(mistake.into()))
    }
}

fn diagnosis(voice: &Voice, process: &Process, fault: Fault) -> Diagnosis {
    let may_investigate = process.protection().is_none();
    let investigate =
        may_investigate.then(|| format!("{} names the line", voice.say(&Action::Investigate(process.pid()))));
    Diagnosis {
        pid: process.pid(),
        process: process.name().into(),
        symptom: fault.symptom,
        summary: format!("{}: {}", named(process), fault.headline),
        evidence: fault.evidence,
        confidence: fault.confidence,
        next_actions: investigate.into_iter().chain(fault.action.map(|action| voice.say(&action))).collect(),
    }
}

/// A whole number where it is one, so that a client may read it as an integer.
pub(super) fn seconds(length: Duration) -> serde_json::Number {
    let fraction = serde_json::Number::from_f64(length.as_millis() as f64 / 1000.0);
    fraction.filter(|_| length.subsec_millis() > 0).unwrap_or(length.as_secs().into())
}

fn named(process: &Process) -> String {
    format!("{} (pid {})", clip(&printable(process.name()), 64), process.pid())
}

/// A wrapper is idle while its child is sick, so a process is watched together with its descendants.
fn subjects(asked: Option<&Process>) -> Result<Vec<Process>, Error> {
    let all = processes::readable(list_processes())?;
    let others = match asked {
        Some(asked) => descendants(asked.pid(), &all),
        None => all.iter().filter(|one| !one.is_kernel && one.pid != std::process::id()).collect(),
    };
    Ok(asked
        .cloned()
        .into_iter()
        .chain(others.iter().filter_map(|one| Process::open(one.pid).ok()))
        .collect())
}

/// The processes that outlived the window, busiest first, and the number of readings.
fn watch(
    asked: Option<&Process>,
    subjects: Vec<Process>,
    length: Duration,
    interval: Duration,
    run: &Window,
) -> (Vec<(Process, Measurements)>, usize) {
    let (clock, steps) = (Window::endless(), (length.as_millis() / interval.as_millis()) as u32);
    let now = || clock.elapsed().as_secs_f64();
    let mut meters: Vec<_> =
        subjects.into_iter().map(|process| (Meter::start(&process, now()), process)).collect();
    let mut samples = 1;
    for step in 1..=steps {
        run.wait((interval * step).saturating_sub(clock.elapsed()));
        // On a crowded machine a round of readings can take longer than the interval.
        let is_overdue = samples >= FEWEST_SAMPLES && clock.elapsed() > length + interval;
        if run.cut_by().is_some() || asked.is_some_and(|asked| !asked.is_alive()) || is_overdue {
            break;
        }
        meters.retain_mut(|((meter, measured), _)| {
            meter.look_at_sockets(measured, now());
            meter.read(measured, now())
        });
        samples += 1;
    }
    let finished = |((meter, mut measured), process): ((Meter, Measurements), Process)| {
        meter.look_at_threads(&mut measured);
        meter.look_around(&mut measured);
        (process, measured)
    };
    let mut watched: Vec<_> = meters.into_iter().map(finished).collect();
    let load = |measured: &Measurements| measured.cores_busy().unwrap_or(0.0);
    watched.sort_by(|a, b| load(&b.1).total_cmp(&load(&a.1)));
    (watched, samples)
}

/// Recognising a runtime reads its executable, so that is done only for a process that shows something.
fn judge(process: &Process, measurements: &Measurements) -> Examination {
    let mut track = Track { measurements: measurements.clone(), ..Track::default() };
    let strictly = triage(&track);
    if strictly.faults.is_empty() && strictly.doubts.is_empty() {
        return strictly;
    }
    let runtime = Runtime::of(process);
    track.identity = ProcessIdentity { runtime: runtime.name.into(), heap: runtime.heap, ..track.identity };
    triage(&track)
}

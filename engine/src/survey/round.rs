//! The readings of one service, taken in rounds, and what the last of them showed.

use std::collections::HashMap;

use monitor_adapters::Runtime;
use monitor_analysis::{LONGEST_SECONDS, ROUND_SECONDS, assess_round};
use monitor_host::{Meter, Process, ProcessSummary};
use monitor_model::{Confidence, Finding, Member, ProcessIdentity, ProcessKey, Reading, Recording, Track};

use crate::names::Names;

/// A fault that a round has shown for this long, in seconds, need not wait for its end.
const EARLY: f64 = 2.0;

pub(super) struct Verdict {
    pub(super) finding: Finding,
    /// The process that it is about.
    pub(super) subject: u32,
    pub(super) members: Vec<Member>,
}

#[derive(Default)]
pub(super) struct Rounds {
    began: f64,
    recording: Recording,
    meters: HashMap<ProcessKey, (Process, Meter)>,
    /// The children that have been seen once. Most short ones are gone before it would pay to read them.
    newcomers: HashMap<ProcessKey, String>,
    has_finished_one: bool,
    pub(super) verdict: Option<Verdict>,
}

impl Rounds {
    /// Reads the service's processes, of which the first is its head.
    pub(super) fn read(&mut self, now: f64, processes: &[(&ProcessSummary, &Names)]) {
        if self.recording.tracks.is_empty() {
            return self.begin(now, processes);
        }
        let at = now - self.began;
        self.recording.seconds = at;
        for track in self.recording.tracks.iter_mut().filter(|track| !track.has_exited) {
            let Some((_, meter)) = self.meters.get_mut(&track.key) else { continue };
            meter.look_at_sockets(&mut track.measurements, at);
            track.has_exited = !meter.read(&mut track.measurements, at);
        }
        let mut earlier = std::mem::take(&mut self.newcomers);
        for (process, names) in processes {
            if earlier.remove(&process.key()).is_some() {
                self.admit(process, names, at);
            } else if !self.meters.contains_key(&process.key()) {
                self.newcomers.insert(process.key(), process.name.clone());
            }
        }
        earlier.into_values().for_each(|name| self.glimpse(name));
        if at >= ROUND_SECONDS {
            (self.verdict, self.has_finished_one) = (self.judge(), true);
            self.begin(now, processes);
        } else if !self.has_finished_one {
            self.verdict = self.judge();
        } else if at >= EARLY && !self.verdict.as_ref().is_some_and(is_sure_fault) {
            self.verdict = self.judge().filter(is_sure_fault).or(self.verdict.take());
        }
    }

    /// Whether children come and go, and have not been watched for long enough to count them.
    pub(super) fn is_unsettled(&self) -> bool {
        let Recording { tracks, glimpsed, .. } = &self.recording;
        let has_churn =
            tracks.iter().any(|track| track.has_exited) || !glimpsed.is_empty() || !self.newcomers.is_empty();
        has_churn && !self.has_finished_one
    }

    /// Notes a child that was gone before it could be read.
    pub(super) fn glimpse(&mut self, name: String) {
        *self.recording.glimpsed.entry(name).or_default() += 1;
    }

    fn begin(&mut self, now: f64, processes: &[(&ProcessSummary, &Names)]) {
        let (ended, length) = (std::mem::take(&mut self.recording).tracks, now - self.began);
        (self.began, self.meters, self.newcomers) = (now, HashMap::new(), HashMap::new());
        processes.iter().for_each(|(process, names)| self.admit(process, names, 0.0));
        let mut ended: HashMap<_, _> = ended.into_iter().map(|track| (track.key, track)).collect();
        for track in &mut self.recording.tracks {
            let Some(Track { identity, measurements: mut earlier, .. }) = ended.remove(&track.key) else {
                continue;
            };
            // The new round has read that moment again.
            earlier.readings.pop();
            let shifted = |reading: Reading| Reading { at_seconds: reading.at_seconds - length, ..reading };
            let history = earlier.history.into_iter().chain(earlier.readings).map(shifted);
            track.measurements.history = history.filter(|it| it.at_seconds >= -LONGEST_SECONDS).collect();
            if identity.exe == track.identity.exe {
                (track.identity.runtime, track.identity.heap) = (identity.runtime, identity.heap);
            }
        }
    }

    fn admit(&mut self, summary: &ProcessSummary, names: &Names, at: f64) {
        let Ok(process) = Process::open(summary.pid) else { return };
        let (meter, measurements) = Meter::start(&process, at);
        let identity =
            ProcessIdentity { pid: summary.pid, name: Some(summary.name.clone()), ..names.identity() };
        let (key, parent) = (summary.key(), summary.parent);
        self.recording.tracks.push(Track { key, parent, identity, measurements, ..Track::default() });
        self.meters.insert(key, (process, meter));
    }

    fn judge(&mut self) -> Option<Verdict> {
        for track in self.recording.tracks.iter_mut().filter(|track| !track.has_exited) {
            self.meters.get(&track.key)?.1.look_at_threads(&mut track.measurements);
        }
        let mut assessment = assess_round(&self.recording)?;
        // A runtime, a control group and the sorts of descriptor are dear to read, and only explain what shows.
        if assessment.finding.symptom.is_fault() {
            for track in self.recording.tracks.iter_mut().filter(|track| !track.has_exited) {
                let (process, meter) = self.meters.get(&track.key)?;
                meter.look_around(&mut track.measurements);
                if track.identity.runtime.is_empty() {
                    let runtime = Runtime::of(process);
                    (track.identity.runtime, track.identity.heap) = (runtime.name.into(), runtime.heap);
                }
            }
            assessment = assess_round(&self.recording)?;
        }
        let subject = self.recording.tracks.get(assessment.subject)?.key.pid;
        Some(Verdict { finding: assessment.finding, subject, members: assessment.members })
    }
}

fn is_sure_fault(verdict: &Verdict) -> bool {
    verdict.finding.symptom.is_fault() && verdict.finding.confidence > Confidence::Low
}

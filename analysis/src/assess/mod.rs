//! From a recording to the finding so far, and to what would make it surer.

mod culprit;
mod dump;
mod explain;
mod file;
mod health;
mod service;
mod waiting;
mod wants;

use monitor_model::{
    Action, Code, Confidence, Finding, Limitation, Member, Profile, Recording, Signal, Suspect, Symptom,
    Track,
};

pub use self::wants::Want;
use crate::advice::WaitTrap;
use crate::blame::HotSpot;
use crate::symptoms::memory::collector_share;
use crate::symptoms::waiting::round_trips;
use crate::symptoms::{Examination, Fault, HEALTH_SECONDS, examine};
use crate::waits::load::Load;

/// A finding, and what the later steps need to know of it.
#[derive(Clone, Debug)]
pub struct Assessment {
    /// The finding. Its `next_actions` are empty until a front-end has worded `actions`.
    pub finding: Finding,
    /// What to do next.
    pub actions: Vec<Action>,
    /// The track that the finding is about.
    pub subject: usize,
    /// The signal that it rests on.
    pub signal: Signal,
    /// The stacks to show, of every process that shares the fault, and the signal that they are from.
    pub shown: Option<(Signal, Profile)>,
    /// The functions that the cost is charged to, heaviest first.
    pub hot_spots: Vec<HotSpot>,
    /// The suspects that are within sampling noise of the culprit.
    pub rivals: Vec<Suspect>,
    /// For a wait, the user's functions through which it reaches the culprit. Another route is another fault.
    pub route: Vec<String>,
    /// The frame of the finding's cause, as it was recorded.
    pub cause_frame: Option<monitor_model::Frame>,
    /// Every process, with what is most wrong with it.
    pub members: Vec<Member>,
    /// What would make it surer. The window may end once no [`Want::Time`] is among them.
    pub wants: Vec<Want>,
    /// Whether the culprit's lead would hold however often it were tested.
    pub(crate) has_clear_culprit: bool,
    /// The share of the CPU time that goes to collecting garbage, in percent.
    pub(crate) collector_share: f64,
    pub(crate) wait_trap: Option<WaitTrap>,
}

impl Assessment {
    fn of(finding: Finding, subject: usize, signal: Signal) -> Self {
        Self {
            finding,
            actions: Vec::new(),
            subject,
            signal,
            shown: None,
            hot_spots: Vec::new(),
            rivals: Vec::new(),
            members: Vec::new(),
            wants: Vec::new(),
            has_clear_culprit: false,
            collector_share: 0.0,
            route: Vec::new(),
            cause_frame: None,
            wait_trap: None,
        }
    }

    /// Advises what would lift a limitation. One mention of `--attach` is enough.
    fn recover(&mut self, why: &Limitation) {
        if why.code != Code::AttachRequired {
            self.advise(&why.recovery);
        } else if !self.actions.iter().any(|action| matches!(action, Action::Attach(_))) {
            self.actions.retain(|action| *action != Action::Advice(why.recovery.clone()));
            self.actions.push(Action::Attach(why.recovery.clone()));
        }
    }

    fn advise(&mut self, advice: &str) {
        let action = Action::Advice(advice.into());
        if !self.actions.contains(&action) && !self.actions.contains(&Action::Attach(advice.into())) {
            self.actions.push(action);
        }
    }
}

/// Decides what is wrong with a service, and whose fault it is. `None` for a recording of no process at all.
pub fn assess(recording: &Recording) -> Option<Assessment> {
    let first = recording.tracks.first()?;
    let mut examined: Vec<Examination> = match recording.is_file {
        true => vec![Examination { faults: Vec::from_iter(file::fault_of(first)), ..Examination::default() }],
        false => recording.tracks.iter().map(examine).collect(),
    };
    let leading = service::leading_fault(recording, &mut examined);
    let mut assessment = match &leading {
        Some(shared) => explain::explain(recording, shared),
        None => health::nothing_found(recording, &examined),
    };
    let subject = &recording.tracks[assessment.subject];
    assessment.collector_share = collector_share(subject);
    assessment.shown = assessment.shown.take().or_else(|| {
        Some((Signal::OnCpu, subject.profile(Signal::OnCpu)?.clone())).filter(|(_, it)| !it.is_empty())
    });
    if let Some(shared) = &leading {
        // A busy CPU may be the effect of growth that could not be settled.
        if shared.fault.symptom == Symptom::Cpu
            && recording.seconds >= HEALTH_SECONDS
            && examined[assessment.subject].doubts.iter().any(|doubt| doubt.may_outrank_cpu)
        {
            assessment.finding.confidence = assessment.finding.confidence.min(Confidence::Medium);
        }
        let trips = round_trips(&Load::of(&subject.measurements.traffic));
        if let Some((trips, are_many_each)) =
            trips.filter(|_| matches!(shared.fault.symptom, Symptom::Cpu | Symptom::Waiting))
        {
            assessment.finding.evidence.push(trips);
            assessment.wait_trap = assessment.wait_trap.or(are_many_each.then_some(WaitTrap::ManyRoundTrips));
        }
        assessment.finding.evidence.extend(service::other_faults(recording, &examined, shared));
        assessment
            .finding
            .evidence
            .extend(examined[assessment.subject].doubts.iter().map(|doubt| doubt.evidence.clone()));
    }
    assessment.finding.evidence.extend(examined[assessment.subject].pressures.iter().cloned());
    let refusals = subject.streams.iter().flat_map(|stream| &stream.refusals);
    refusals.filter(|why| why.code == Code::AttachRequired).for_each(|why| assessment.recover(why));
    if !recording.is_file {
        health::note_unseen(recording, &examined, &mut assessment);
        assessment.members = recording
            .tracks
            .iter()
            .zip(&examined)
            .map(|(track, it)| member(track, it.faults.first()))
            .collect();
        assessment.wants =
            wants::wants(recording, &examined, leading.as_ref().map(|shared| &shared.fault), &assessment);
    }
    Some(assessment)
}

fn member(track: &Track, fault: Option<&Fault>) -> Member {
    let cores = track.measurements.cores_busy();
    Member {
        pid: track.key.pid,
        parent: track.parent,
        name: track.identity.name.clone().unwrap_or_default(),
        symptom: fault.map_or(cores.map_or(Symptom::Unknown, |_| Symptom::None), |fault| fault.symptom),
        cpu_cores: (100.0 * cores.unwrap_or(0.0)).round() / 100.0,
    }
}

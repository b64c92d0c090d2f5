//! The watcher's rules: when to raise an alert, and when a process has been sick for long enough to investigate.
//!
//! A process's rules take its readings, oldest first, on any steady clock.

mod ending;
mod machine;
mod process;
mod sickness;

use monitor_model::{Confidence, Finding, Symptom};
use serde::Serialize;

pub use ending::{Ending, Killed};
pub use machine::{Limits, of_machine};
pub use process::{cpu_spike, rss_growth, zombie};
pub use sickness::{held_up, is_stirring, stays_sick};

/// What an alert is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "&str")]
pub enum Rule {
    /// The machine's CPUs are past their threshold.
    CpuThreshold,
    /// Its memory is.
    MemThreshold,
    /// One of its file systems is.
    DiskFill,
    /// Half of its swap is in use.
    SwapPressure,
    /// A process is far busier than it was.
    CpuSpike,
    /// A process's resident memory rises.
    RssGrowth,
    /// A process has exited, and nobody collects it.
    ZombieProcess,
    /// A process has had a symptom for a while.
    StaysSick(Symptom),
    /// A watched process is gone.
    ProcessVanished,
    /// It is gone, and the OOM killer was at work.
    OomKill,
}

impl Rule {
    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CpuThreshold => "cpu_threshold",
            Self::MemThreshold => "mem_threshold",
            Self::DiskFill => "disk_fill",
            Self::SwapPressure => "swap_pressure",
            Self::CpuSpike => "cpu_spike",
            Self::RssGrowth => "rss_growth",
            Self::ZombieProcess => "zombie_process",
            Self::StaysSick(_) => "stays_sick",
            Self::ProcessVanished => "process_vanished",
            Self::OomKill => "oom_kill",
        }
    }

    /// What it measures.
    pub fn metric(self) -> &'static str {
        match self {
            Self::DiskFill => "disk",
            Self::SwapPressure => "swap",
            Self::ZombieProcess | Self::ProcessVanished => "process",
            _ => self.symptom().as_str(),
        }
    }

    fn symptom(self) -> Symptom {
        match self {
            Self::CpuThreshold | Self::CpuSpike => Symptom::Cpu,
            Self::MemThreshold | Self::SwapPressure | Self::RssGrowth | Self::OomKill => Symptom::Memory,
            Self::StaysSick(symptom) => symptom,
            Self::DiskFill | Self::ZombieProcess | Self::ProcessVanished => Symptom::Unknown,
        }
    }
}

impl From<Rule> for &str {
    fn from(rule: Rule) -> Self {
        rule.as_str()
    }
}

/// A rule that fired.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Alert {
    /// The rule.
    pub rule: Rule,
    /// Always `warning`.
    pub severity: &'static str,
    /// What was measured.
    pub detail: String,
    /// The process that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// That process's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    /// The file system that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mount: Option<String>,
    /// What the readings alone say of the process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Remarks>,
}

/// What the readings alone say of a process.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remarks {
    /// In one sentence.
    pub summary: String,
    /// The measurements behind it.
    pub evidence: Vec<String>,
    /// How sure it is.
    pub confidence: Confidence,
    /// What to do next.
    pub next_actions: Vec<String>,
}

/// A process, as an alert names it.
#[derive(Clone, Copy, Debug)]
pub struct Who<'a> {
    /// Its pid.
    pub pid: u32,
    /// Its name.
    pub name: &'a str,
}

impl Alert {
    fn new(rule: Rule, detail: String) -> Self {
        Self { rule, severity: "warning", detail, pid: None, process: None, mount: None, diagnosis: None }
    }

    fn about(who: Who<'_>, rule: Rule, what: &str) -> Self {
        let alert = Self::new(rule, format!("{} (pid {}): {what}", who.name, who.pid));
        Self { pid: Some(who.pid), process: Some(who.name.into()), ..alert }
    }

    /// Adds a diagnosis whose next step is an investigation.
    fn suggesting(self, summary: &str, confidence: Confidence) -> Self {
        let next = self.pid.map(|pid| format!("`monitor investigate {pid}` names the line"));
        let (evidence, next_actions) = (vec![self.detail.clone()], Vec::from_iter(next));
        Self {
            diagnosis: Some(Remarks { summary: summary.into(), evidence, confidence, next_actions }),
            ..self
        }
    }

    /// The alert as the finding of an occurrence. It blames no line.
    pub fn finding(&self) -> Finding {
        let remarks = self.diagnosis.as_ref();
        let confidence = remarks.map_or(Confidence::High, |remarks| remarks.confidence);
        Finding {
            evidence: remarks.map(|remarks| remarks.evidence.clone()).unwrap_or_default(),
            next_actions: remarks.map(|remarks| remarks.next_actions.clone()).unwrap_or_default(),
            ..Finding::new(self.rule.symptom(), &self.detail, confidence)
        }
    }
}

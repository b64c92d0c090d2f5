//! The raw facts of a window. A bundle stores them, so that a better rule can be tried on an old incident.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CodeMap, KeptBy, Limitation, Measurements, Peer, ProcessIdentity, Profile};

/// All that was seen of a service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recording {
    /// How long the window has been open.
    pub seconds: f64,
    /// How long it was told to stay open. `None` leaves that to what is seen.
    pub planned_seconds: Option<f64>,
    /// The target, and then its descendants as they were found.
    pub tracks: Vec<Track>,
    /// By name, how often a descendant was glimpsed that was gone before it could be measured.
    pub glimpsed: BTreeMap<String, u32>,
    /// The descendants that were not looked at, and why.
    pub left_out: Vec<String>,
    /// Whether this is a profile from a file, with one track and no process.
    pub is_file: bool,
    /// The peers that it was followed to.
    pub peers: Vec<Peer>,
    /// How many peers away from the target this service is.
    pub hops: u8,
}

/// A pid and its start time, so that a reused pid is another process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessKey {
    /// The pid.
    pub pid: u32,
    /// In the system's own unit.
    pub started: u64,
}

/// All that was seen of one process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Track {
    /// Which process.
    pub key: ProcessKey,
    /// Its parent's pid.
    pub parent: u32,
    /// What it is.
    pub identity: ProcessIdentity,
    /// Whether it exited during the window.
    pub has_exited: bool,
    /// What the kernel showed of it.
    pub measurements: Measurements,
    /// The CPU time that monitor's probes have made it use.
    pub caused_cpu_seconds: f64,
    /// From when until when they paused it, in seconds since the window opened.
    pub pauses: Vec<[f64; 2]>,
    /// Which of the code in its streams is the user's.
    pub code: CodeMap,
    /// What its probes brought, one for each signal.
    pub streams: Vec<Stream>,
}

/// What a probe can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// Where the CPU time has gone since the probe started.
    OnCpu,
    /// Where each thread is, and has been.
    Threads,
    /// The same for tasks that are not threads, and how many there are.
    Tasks,
    /// The bytes that the runtime's heap holds, with their stacks where it knows them.
    LiveHeap,
    /// What a runtime tells of its heap's generations without being asked.
    Generations,
    /// The memory that was allocated since the probe started, and is still held.
    Allocations,
    /// The same for descriptors that were opened.
    Opens,
    /// The same for threads that were started.
    Starts,
    /// What holds the memory that was gained, where that is learnt apart from who allocated it.
    Holders,
}

/// One signal of one process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    /// What was asked for.
    pub signal: Signal,
    /// The probe that served, if one did.
    pub source: Option<Source>,
    /// What it brought, oldest first.
    pub chunks: Vec<Chunk>,
    /// Why the preferred probes did not serve, and why this one stopped.
    pub refusals: Vec<Limitation>,
    /// Whether no more can be had.
    pub is_over: bool,
}

/// A probe that served.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// Its name on a receipt.
    pub provider: String,
    /// Its name as a report's `profile_method`.
    pub method: String,
    /// For one that has the target do work, from when until when it was being set up. What the target gained
    /// in that time is monitor's doing.
    pub setup_seconds: Option<[f64; 2]>,
}

/// What a probe brought back once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Chunk {
    /// When, in seconds since the window opened.
    pub at_seconds: f64,
    /// The runtime's own count, of live bytes or of tasks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<f64>,
    /// The bytes of a heap that have outlived its young collections. Some may be garbage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenured_bytes: Option<f64>,
    /// The share of the young generation that outlived its last collection, and is not yet tenured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub surviving_share: Option<f64>,
    /// The bytes that are left until the runtime's own limit on its heap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room_bytes: Option<f64>,
    /// What holds the memory of its heaviest stack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_by: Option<KeptBy>,
    /// Whether its stacks end at the line that puts the memory there, and not at the one that allocates it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shows_keeping: bool,
    /// Whether no collection has yet told what its stacks keep from their garbage.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_be_garbage: bool,
    /// Whether its stacks may show a caller in place of a function that was inlined.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_hide_calls: bool,
    /// Its stacks, until a later chunk makes them spare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// Where each thread or task has been since the probe started, until a later chunk makes that spare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Profile>,
    /// Facts for the finding's evidence.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What it lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub limitations: Vec<Limitation>,
}

/// A quantity at a moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// When, in seconds from any fixed start.
    pub at_seconds: f64,
    /// How much.
    pub value: f64,
}

/// How long a window was open, and why no longer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WindowSummary {
    /// Its length.
    pub seconds: f64,
    /// Why it ended.
    pub ended: Ended,
}

/// Why a window ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ended {
    /// More time would not have changed the answer.
    Sure,
    /// It reached the limit, or the duration that was asked for.
    Time,
    /// The target exited.
    Exit,
    /// It was interrupted.
    Interrupt,
}

impl Recording {
    /// A profile from a file, as the stream that a probe would have made of it.
    pub fn of_file(profile: Profile, format: &str, code: CodeMap) -> Self {
        let source = Source { provider: "replay".into(), method: format.into(), setup_seconds: None };
        let mut stream = Stream { source: Some(source), ..Stream::of(profile.kind.signal()) };
        let notes = profile.caveats.clone();
        stream.add(Chunk { notes, ..Chunk::of(profile) });
        Self {
            tracks: vec![Track { code, streams: vec![stream], ..Track::default() }],
            is_file: true,
            ..Self::default()
        }
    }

    /// The probe that served a track with a signal, or else one that served another.
    pub fn source(&self, track: usize, signal: Signal) -> Option<&Source> {
        self.tracks
            .get(track)
            .into_iter()
            .chain(&self.tracks)
            .find_map(|track| track.stream(signal)?.source.as_ref())
    }
}

impl Track {
    /// Its stream of a signal, if that was asked for.
    pub fn stream(&self, signal: Signal) -> Option<&Stream> {
        self.streams.iter().find(|stream| stream.signal == signal)
    }

    /// The latest stacks of a signal.
    pub fn profile(&self, signal: Signal) -> Option<&Profile> {
        self.stream(signal)?.profiles().next_back()
    }

    /// Every profile that it holds.
    pub fn profiles(&self) -> impl Iterator<Item = &Profile> {
        self.streams.iter().flat_map(|stream| stream.profiles().chain(stream.timeline().map(|(_, it)| it)))
    }
}

impl Signal {
    /// All of them.
    pub const ALL: [Self; 9] = [
        Self::OnCpu,
        Self::Threads,
        Self::Tasks,
        Self::LiveHeap,
        Self::Generations,
        Self::Allocations,
        Self::Opens,
        Self::Starts,
        Self::Holders,
    ];

    /// What it is of, in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::OnCpu => "cpu",
            Self::Threads => "thread",
            Self::Tasks => "task",
            Self::LiveHeap | Self::Generations | Self::Holders => "heap",
            Self::Allocations => "allocation",
            Self::Opens => "descriptor",
            Self::Starts => "thread start",
        }
    }
}

impl Stream {
    /// A stream with nothing in it yet.
    pub fn of(signal: Signal) -> Self {
        Self { signal, source: None, chunks: Vec::new(), refusals: Vec::new(), is_over: false }
    }

    /// Appends a chunk, and lets go of the stacks that no rule will read again: all but the first and the latest.
    pub fn add(&mut self, chunk: Chunk) {
        if chunk.timeline.is_some() {
            self.chunks.iter_mut().for_each(|earlier| earlier.timeline = None);
        }
        self.chunks.push(chunk);
        let (first, latest) = match self.signal {
            Signal::OnCpu | Signal::Generations | Signal::Opens | Signal::Starts | Signal::Holders => (0, 1),
            Signal::Threads | Signal::Tasks | Signal::LiveHeap => (1, 2),
            Signal::Allocations => (1, 24),
        };
        let with_stacks = self.chunks.iter_mut().filter(|chunk| chunk.profile.is_some()).skip(first);
        with_stacks.collect::<Vec<_>>().into_iter().rev().skip(latest).for_each(|chunk| chunk.profile = None);
    }

    /// Oldest first.
    pub fn profiles(&self) -> impl DoubleEndedIterator<Item = &Profile> {
        self.chunks.iter().filter_map(|chunk| chunk.profile.as_ref())
    }

    /// Its timeline, and when that ends.
    pub fn timeline(&self) -> Option<(f64, &Profile)> {
        self.chunks.iter().rev().find_map(|chunk| Some((chunk.at_seconds, chunk.timeline.as_ref()?)))
    }

    /// The runtime's counts.
    pub fn counts(&self) -> Vec<Point> {
        self.chunks
            .iter()
            .filter_map(|chunk| Some(Point { at_seconds: chunk.at_seconds, value: chunk.count? }))
            .collect()
    }

    /// What the latest chunk with something to say adds to the evidence.
    pub fn notes(&self) -> &[String] {
        self.chunks.iter().rfind(|chunk| !chunk.notes.is_empty()).map_or(&[], |chunk| &chunk.notes)
    }

    /// All that stood in its way.
    pub fn limitations(&self) -> impl Iterator<Item = &Limitation> {
        self.refusals.iter().chain(self.chunks.last().into_iter().flat_map(|chunk| &chunk.limitations))
    }
}

impl Chunk {
    /// These stacks, and nothing else.
    pub fn of(profile: Profile) -> Self {
        Self { profile: Some(profile), ..Self::default() }
    }
}

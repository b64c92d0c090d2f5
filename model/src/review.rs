//! All that a report is drawn from.

use crate::{CodeMap, Investigation, IssueHistory, Measurements, Profile};

/// An investigation with the evidence of its bundle, and its issue's history where the store has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Review {
    /// The report of the run.
    pub investigation: Investigation,
    /// The profile behind the finding.
    pub profile: Option<Profile>,
    /// Whether each of the profile's frames is the user's own code, by [`FrameId::index`](crate::FrameId::index).
    pub own_frames: Vec<bool>,
    /// Where the profile's paths lie in the codebase.
    pub code: CodeMap,
    /// The process across the window.
    pub measurements: Option<Measurements>,
    /// What the busiest workers did across the window.
    pub lanes: Vec<Lane>,
    /// When and where the issue was seen.
    pub history: Option<IssueHistory>,
}

/// One thread or task across a window.
#[derive(Clone, Debug, PartialEq)]
pub struct Lane {
    /// Which.
    pub name: String,
    /// When it was not idle, in order.
    pub stretches: Vec<Stretch>,
}

/// A time in which a worker did one thing.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    /// From when until when, in seconds since the window opened.
    pub seconds: [f64; 2],
    /// The same words as in a [`TimeShare`](crate::TimeShare).
    pub what: String,
}

//! All that a report is drawn from.

use crate::{CodeMap, Investigation, IssueHistory, Measurements, Profile};

/// An investigation with the evidence of its bundle, and its issue's history where the store has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Dossier {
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
    /// When and where the issue was seen.
    pub history: Option<IssueHistory>,
}

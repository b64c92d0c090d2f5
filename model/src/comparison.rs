//! What changed between two profiles.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{ProfileKind, Unit, bytes_text, count_text};

/// What the costs of a comparison are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// The profile's unit for each second of recording.
    PerSecond,
    /// The profile's unit, over the whole of a job that both sides did.
    Total,
    /// The profile's unit: the memory or tasks that a snapshot holds.
    Amount,
    /// Percent of the profile, because a duration is not known or the units differ.
    Share,
}

/// How one function's cost moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Movement {
    /// It costs more.
    Rose,
    /// It costs less.
    Fell,
    /// Only the later profile has it.
    Appeared,
    /// Only the earlier profile has it.
    Vanished,
    /// It moved with the rest, into or out of the room that another function's change made.
    Displaced,
}

/// What a comparison comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Nothing moved by more than noise.
    Unchanged,
    /// Costs fell, and none rose.
    Better,
    /// Costs rose, and none fell.
    Worse,
    /// Some fell and some rose.
    Mixed,
}

/// One of the two profiles, in brief.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ComparedProfile {
    /// What the user called it.
    pub label: String,
    /// How many observations it stands on.
    pub samples: u64,
    /// How long it ran, where it says.
    pub seconds: Option<f64>,
    /// Its whole cost, in the comparison's measure.
    pub cost: f64,
}

/// A function whose cost moved by more than noise.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct FunctionChange {
    /// The function.
    pub func: String,
    /// Its file, relative to the codebase where it lies inside it.
    pub file: Option<String>,
    /// Its heaviest line, in the profile where it costs more.
    pub line: Option<u32>,
    /// How it moved.
    pub movement: Movement,
    /// Its earlier cost, in the comparison's measure.
    pub before: f64,
    /// Its later cost.
    pub after: f64,
    /// The difference, in percent of the earlier profile's whole cost.
    pub change: f64,
    /// Its places in the earlier and the later profile's frames, for drawing.
    #[serde(skip)]
    pub frames: [Vec<usize>; 2],
}

/// The report of `monitor diff`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Comparison {
    /// [`Comparison::SCHEMA`].
    pub schema: String,
    /// What it comes to.
    pub outcome: Outcome,
    /// The same in one sentence.
    pub summary: String,
    /// What the profiles measure.
    pub kind: ProfileKind,
    /// The unit of their weights.
    pub unit: Unit,
    /// What the costs are.
    pub measure: Measure,
    /// The earlier profile.
    pub before: ComparedProfile,
    /// The later profile.
    pub after: ComparedProfile,
    /// The cost that was added, in percent of the earlier profile's whole cost. Savings do not offset it.
    pub regression: f64,
    /// The functions that moved, the largest move first and the displaced last.
    pub changes: Vec<FunctionChange>,
    /// How many functions stayed within noise.
    pub unchanged: usize,
    /// What the profiles cannot tell.
    pub notes: Vec<String>,
    /// The same by total, where the profiles leave open whether they are of one job or of two stretches of time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_total: Option<Box<Comparison>>,
}

impl Comparison {
    /// The name and version of this shape.
    pub const SCHEMA: &str = "monitor.diff/1";

    /// Whether the functions that got costlier together added more than `percent` of the earlier
    /// profile's whole cost. Noise and displaced functions add nothing, so 0 means "any real rise".
    pub fn fails_above(&self, percent: f64) -> bool {
        self.regression > percent
    }

    /// Whether its costs are samples, for profiles that do not say how long a sample is.
    pub fn counts_samples(&self) -> bool {
        let is_time = matches!(self.kind, ProfileKind::Cpu | ProfileKind::Wall);
        is_time && self.unit == Unit::Count && matches!(self.measure, Measure::PerSecond | Measure::Total)
    }

    /// A cost as people read it: `420 ms/s`, `3.0 MiB/s`, `12.5%`.
    pub fn cost_text(&self, cost: f64) -> String {
        let number =
            |n: f64| if n > 0.0 && n < 9.95 { format!("{n:.1}") } else { count_text(n.round() as u64) };
        let amount = match self.unit {
            Unit::Nanoseconds => format!("{} ms", number(cost / 1e6)),
            Unit::Bytes => bytes_text(cost),
            Unit::Count => number(cost),
        };
        match self.measure {
            Measure::PerSecond => format!("{amount}/s"),
            Measure::Amount | Measure::Total => amount,
            Measure::Share => format!("{cost:.1}%"),
        }
    }
}

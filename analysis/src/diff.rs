//! What changed between two profiles. `docs/reports.md` gives the method.

mod costs;
mod displacement;
mod noise;
mod sentences;

use std::fmt;

use monitor_model::{
    CodeMap, ComparedProfile, Comparison, Extent, FunctionChange, Measure, Movement, Outcome, Profile,
    ProfileKind, Unit, percent,
};

use crate::origin::{Origin, origins};
use costs::{Costs, Function};
use noise::Noise;

/// One of the two profiles to compare.
#[derive(Clone, Copy, Debug)]
pub struct Side<'a> {
    /// What the user called it.
    pub label: &'a str,
    /// The profile. An empty one stands for an idle process.
    pub profile: &'a Profile,
    /// Which code is the user's.
    pub code: &'a CodeMap,
}

/// What two profiles have in common, which decides what is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    /// Both did the same job, so their totals compare.
    Total,
    /// Both watched a program under the same load, so their costs per second compare.
    Rate,
}

/// Within this factor, two durations are too alike for the choice of [`By`] to matter.
const ABOUT_EQUAL: f64 = 1.05;

/// Why two profiles cannot be compared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DifferentKinds {
    /// The label and the kind of the earlier and of the later profile.
    pub sides: [(String, ProfileKind); 2],
}

impl fmt::Display for DifferentKinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [before, after] =
            self.sides.each_ref().map(|(label, kind)| format!("{label} measures {}", kind.noun()));
        write!(f, "{before} and {after}; compare two profiles of one kind")
    }
}

impl std::error::Error for DifferentKinds {}

/// Whether each of the profile's frames is the user's own code.
pub fn own_frames(profile: &Profile, code: &CodeMap) -> Vec<bool> {
    origins(profile, code).into_iter().map(|origin| origin == Origin::Own).collect()
}

/// The functions whose cost moved by more than noise. Without `by`, it is by rate and also by total, unless the
/// profiles settle the matter.
pub fn compare(before: Side<'_>, after: Side<'_>, by: Option<By>) -> Result<Comparison, DifferentKinds> {
    let sides = [before, after];
    if before.profile.kind != after.profile.kind {
        return Err(DifferentKinds { sides: sides.map(|side| (side.label.into(), side.profile.kind)) });
    }
    let by = by.or_else(|| settled([before.profile, after.profile]));
    let mut comparison = compare_by(sides, by.unwrap_or(By::Rate));
    let by_total = by.is_none().then(|| compare_by(sides, By::Total));
    if let Some(by_total) = by_total.filter(|by_total| by_total.measure == Measure::Total) {
        comparison.notes.insert(0, sentences::unsettled(&by_total));
        comparison.by_total = Some(by_total.into());
    }
    Ok(comparison)
}

fn settled(profiles: [&Profile; 2]) -> Option<By> {
    let are_alike = |[one, other]: [f64; 2]| one.max(other) <= ABOUT_EQUAL * one.min(other);
    match (profiles.map(|profile| profile.extent), profiles.map(|profile| profile.duration)) {
        ([Some(Extent::Run { .. }), Some(Extent::Run { .. })], _) => Some(By::Total),
        ([Some(Extent::Window), Some(Extent::Window)], _) => Some(By::Rate),
        _ if profiles.iter().any(|profile| profile.is_empty()) => Some(By::Rate),
        (_, [Some(one), Some(other)]) => {
            are_alike([one, other].map(|ran| ran.as_secs_f64())).then_some(By::Rate)
        }
        _ => are_alike(profiles.map(Profile::total_weight)).then_some(By::Rate),
    }
}

fn compare_by(sides @ [before, after]: [Side<'_>; 2], by: By) -> Comparison {
    let (kind, unit) =
        (before.profile.kind, if before.profile.is_empty() { after } else { before }.profile.unit);
    let seconds =
        sides.map(|side| side.profile.duration.map(|ran| ran.as_secs_f64()).filter(|ran| *ran > 0.0));
    let is_snapshot = kind == ProfileKind::Tasks || (kind, unit) == (ProfileKind::Heap, Unit::Bytes);
    let measure = match seconds {
        _ if after.profile.unit != unit && !after.profile.is_empty() => Measure::Share,
        [None, None] if is_snapshot => Measure::Amount,
        _ if by == By::Total => Measure::Total,
        [Some(_), Some(_)] => Measure::PerSecond,
        _ => Measure::Share,
    };
    let costs = Costs::of(sides, measure);
    let noise = Noise::of(&costs, kind, unit);
    let mut movements: Vec<_> =
        costs.functions.iter().map(|function| noise.movement(function.cost)).collect();
    if noise.whole_is_steady {
        displacement::mark(&costs, &mut movements);
    }
    let changes = changes(&costs, &movements, &noise);
    let whole = noise.movement_of_whole();
    let added = changes.iter().filter(|change| is_rise(change.movement)).map(|rise| rise.after - rise.before);
    let added = added.fold(0.0, |sum, rise| sum + rise);
    let added = if whole.is_some_and(is_rise) { added.max(costs.whole[1] - costs.whole[0]) } else { added };
    let moves = || changes.iter().map(|change| change.movement).chain(whole);
    let [before, after] = [0, 1].map(|side| ComparedProfile {
        label: sides[side].label.into(),
        samples: sides[side].profile.samples(),
        seconds: seconds[side],
        cost: costs.whole[side],
    });
    let mut comparison = Comparison {
        schema: Comparison::SCHEMA.into(),
        outcome: match (moves().any(is_rise), moves().any(is_fall)) {
            (false, false) => Outcome::Unchanged,
            (false, true) => Outcome::Better,
            (true, false) => Outcome::Worse,
            (true, true) => Outcome::Mixed,
        },
        summary: String::new(),
        kind,
        unit,
        measure,
        before,
        after,
        regression: percent(added, costs.baseline()),
        unchanged: costs.functions.len() - changes.len(),
        changes,
        notes: Vec::new(),
        by_total: None,
    };
    comparison.summary = sentences::summary(&comparison);
    comparison.notes = sentences::notes(&comparison, noise.whole_is_steady);
    comparison
}

fn is_rise(movement: Movement) -> bool {
    matches!(movement, Movement::Rose | Movement::Appeared)
}

fn is_fall(movement: Movement) -> bool {
    matches!(movement, Movement::Fell | Movement::Vanished)
}

fn changes(costs: &Costs, movements: &[Option<Movement>], noise: &Noise) -> Vec<FunctionChange> {
    let size = |function: &Function, movement| {
        let [before, after] = if noise.whole_is_steady { costs.shares(function.cost) } else { function.cost };
        // In a closed loop another function gains just what a fixed one lost. The fix is the news.
        (after - before).abs() * if is_fall(movement) { 1.25 } else { 1.0 }
    };
    let moved =
        costs.functions.iter().zip(movements).filter_map(|(function, moved)| Some((function, (*moved)?)));
    let mut moved: Vec<_> = moved.collect();
    moved.sort_by(|a, b| {
        let is_displaced = |movement| movement == Movement::Displaced;
        is_displaced(a.1).cmp(&is_displaced(b.1)).then(size(b.0, b.1).total_cmp(&size(a.0, a.1)))
    });
    let change = |(function, movement): (&Function, Movement)| {
        let ([before, after], place) = (function.cost, function.place.clone());
        FunctionChange {
            func: place.func,
            file: place.file,
            line: place.line,
            movement,
            before,
            after,
            change: percent(after - before, costs.baseline()),
            frames: function.frames.clone(),
        }
    };
    moved.into_iter().map(change).collect()
}

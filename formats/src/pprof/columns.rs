//! Which of a sample's values is its weight, what it measures, and how many observations it stands on.

use monitor_model::{ProfileKind, Unit};

use crate::units;

/// A sample type, such as `inuse_space` in `bytes`.
pub(super) struct Column<'a> {
    pub(super) name: &'a str,
    pub(super) unit: &'a str,
}

pub(super) struct Columns {
    pub(super) kind: ProfileKind,
    pub(super) unit: Unit,
    weight: usize,
    scale: f64,
    count: Option<usize>,
    /// The weight between two observations, where the file gives it in the weight's unit.
    period: Option<f64>,
}

impl Columns {
    /// The default sample type is the one named so, else the last.
    pub(super) fn choose(
        columns: &[Column],
        default: &str,
        period_type: &Column,
        period: u64,
    ) -> Option<Self> {
        let named = columns.iter().position(|column| !default.is_empty() && column.name == default);
        let weight = named.or(columns.len().checked_sub(1))?;
        // A scaled column's unit reads `bytes/100`.
        let (unit, scale) = units::parse(columns[weight].unit.split('/').next()?);
        let (period_unit, period_scale) = units::parse(period_type.unit);
        // Counts come just before what they count: `alloc_objects alloc_space inuse_objects inuse_space`.
        let mut nearest = (0..=weight).rev().chain(weight + 1..columns.len());
        let kinds = [columns[weight].name, period_type.name].into_iter();
        let kind = kinds.chain(columns.iter().map(|column| column.name)).find_map(kind_of);
        Some(Self {
            kind: kind.unwrap_or(if unit == Unit::Bytes { ProfileKind::Heap } else { ProfileKind::Cpu }),
            unit,
            weight,
            scale,
            count: nearest.find(|index| columns[*index].unit == "count"),
            period: (period_unit == unit && period > 1).then_some(period as f64 * period_scale),
        })
    }

    /// The weight of a sample that has a value in every column, and the observations behind it.
    pub(super) fn read(&self, values: &[i64]) -> (f64, u64) {
        let value = |index: usize| values.get(index).map_or(0.0, |value| *value as f64);
        let weight = value(self.weight) * self.scale;
        let observations = match (self.count.map(value), self.period) {
            // A heap profile's objects are an estimate: those seen, over the chance of seeing one that size.
            (Some(objects), Some(period)) if self.unit == Unit::Bytes => {
                objects * -(-weight / objects / period).exp_m1()
            }
            (Some(count), _) => count,
            (None, Some(period)) => weight / period,
            (None, None) => 1.0,
        };
        (weight, (observations.round() as u64).max(1))
    }
}

fn kind_of(sample_type: &str) -> Option<ProfileKind> {
    let sample_type = sample_type.to_ascii_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| sample_type.contains(word));
    if sample_type == "crash" {
        Some(ProfileKind::Crash)
    } else if says(&["contention", "delay", "block", "mutex", "lock_", "off_cpu", "offcpu"]) {
        Some(ProfileKind::Blocked)
    } else if says(&["goroutine", "thread", "tasks"]) {
        Some(ProfileKind::Tasks)
    } else if says(&["alloc", "inuse", "heap", "space", "objects"]) {
        Some(ProfileKind::Heap)
    } else if says(&["wall"]) {
        Some(ProfileKind::Wall)
    } else {
        says(&["cpu"]).then_some(ProfileKind::Cpu)
    }
}

/// The sample type that reads back as `kind`.
pub(super) fn name_of(kind: ProfileKind) -> &'static str {
    match kind {
        ProfileKind::Wall => "wall",
        ProfileKind::Descriptors => "descriptors",
        ProfileKind::Heap => "inuse_space",
        ProfileKind::Tasks => "tasks",
        ProfileKind::Blocked => "blocked",
        ProfileKind::Crash => "crash",
        _ => "cpu",
    }
}

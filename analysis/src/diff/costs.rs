//! Each function's cost in both profiles, charged as blame charges it and matched as fingerprints match.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use monitor_model::{Extent, Measure, Precision, Profile, ProfileKind, Suspect, Symptom};

use super::Side;
use crate::blame::{Ledger, Tally, display_file, display_name};
use crate::fingerprint::fingerprint;
use crate::libraries::{base_name, is_waiting};

/// A function's name and file, as one profile gives them.
type Name = (String, Option<String>);

#[derive(Clone, Debug, Default)]
pub(super) struct Place {
    pub(super) func: String,
    pub(super) file: Option<String>,
    pub(super) line: Option<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Function {
    /// Its heaviest line in either profile.
    pub(super) place: Place,
    heaviest: f64,
    /// Before and after.
    pub(super) cost: [f64; 2],
    pub(super) frames: [Vec<usize>; 2],
    /// Whether its stacks hold only the runtime, whose work follows other functions' work.
    pub(super) is_runtime: bool,
}

pub(super) struct Costs {
    pub(super) measure: Measure,
    pub(super) functions: Vec<Function>,
    pub(super) whole: [f64; 2],
    pub(super) samples: [f64; 2],
}

impl Costs {
    pub(super) fn of(sides: [Side<'_>; 2], measure: Measure) -> Self {
        let profiles = sides.map(|side| without_waiting(side.profile));
        let keys = Keys::of(sides);
        let (mut functions, mut whole) = (BTreeMap::<&str, Function>::new(), [0.0; 2]);
        for (side, profile) in profiles.iter().enumerate().filter(|(_, profile)| !profile.is_empty()) {
            let scale = match (measure, profile.duration) {
                (Measure::PerSecond, Some(duration)) => 1.0 / duration.as_secs_f64(),
                // A command runs for a moment before it can be sampled, which is taken to cost as much as any other.
                (Measure::Total, Some(duration)) if let Some(Extent::Run { missed }) = profile.extent => {
                    1.0 + missed.div_duration_f64(duration)
                }
                (Measure::Share, _) => 100.0 / profile.total_weight(),
                _ => 1.0,
            };
            whole[side] = profile.total_weight() * scale;
            for ((name, line, is_runtime), weight) in charges(profile, sides[side]).ranked() {
                let Some(key) = keys.0.get(&name) else { continue };
                let (function, cost) = (functions.entry(key).or_default(), weight * scale);
                function.cost[side] += cost;
                if cost > function.heaviest {
                    function.place = Place { func: name.0, file: name.1, line };
                    (function.heaviest, function.is_runtime) = (cost, is_runtime);
                }
            }
        }
        for (side, names) in sides.into_iter().map(names).enumerate() {
            for (index, key) in
                names.enumerate().filter_map(|(index, name)| Some((index, keys.0.get(&name)?)))
            {
                functions.get_mut(key.as_str()).into_iter().for_each(|it| it.frames[side].push(index));
            }
        }
        let samples = profiles.map(|profile| profile.samples().max(1) as f64);
        Self { measure, functions: functions.into_values().collect(), whole, samples }
    }

    /// What changes are a percentage of. A process that was idle has only its later cost to offer.
    pub(super) fn baseline(&self) -> f64 {
        if self.whole[0] > 0.0 { self.whole[0] } else { self.whole[1] }
    }

    /// Costs as fractions of their profiles, neither of which may be empty.
    pub(super) fn shares(&self, cost: [f64; 2]) -> [f64; 2] {
        [cost[0] / self.whole[0], cost[1] / self.whole[1]]
    }
}

fn without_waiting(profile: &Profile) -> Cow<'_, Profile> {
    if profile.kind != ProfileKind::Wall {
        return Cow::Borrowed(profile);
    }
    let waiting: Vec<bool> = profile.frames().iter().map(|frame| is_waiting(&frame.function)).collect();
    let waits = |stack| profile.frames_of(stack).next().is_some_and(|leaf| waiting[leaf.index()]);
    Cow::Owned(profile.reweighted(|stack, weight| if waits(stack) { 0.0 } else { weight }))
}

fn names(side: Side<'_>) -> impl Iterator<Item = Name> + '_ {
    side.profile.frames().iter().map(|frame| (display_name(frame), display_file(frame, side.code)))
}

/// The weight of each paying line, and whether it is the runtime's. Those stacks go by their innermost frame.
fn charges(profile: &Profile, side: Side<'_>) -> Tally<(Name, Option<u32>, bool)> {
    let (ledger, mut lines) = (Ledger::of(profile, side.code), Tally::default());
    for (stack, weight) in profile.stacks() {
        let line =
            ledger.payer_of(stack).map(|payer| ((payer.func, payer.file), payer.line, false)).or_else(|| {
                let leaf = profile.frame(profile.frames_of(stack).next()?);
                Some(((display_name(leaf), display_file(leaf, side.code)), leaf.line, true))
            });
        line.into_iter().for_each(|line| lines.add(line, weight));
    }
    lines
}

/// For each name of either profile, a key that is equal for one function in any build.
struct Keys(BTreeMap<Name, String>);

impl Keys {
    /// A bundle knows `src/a.js` where a bare file has `/srv/41/src/a.js`. So folders count only where
    /// one profile needs them to tell two functions apart.
    fn of(sides: [Side<'_>; 2]) -> Self {
        let keyed = sides.map(|side| {
            let keyed = names(side).collect::<BTreeSet<_>>().into_iter().map(|name| {
                let file = name.1.as_deref();
                let (loose, strict) = (key(&name.0, file.map(base_name)), key(&name.0, file));
                (name, loose, strict)
            });
            keyed.collect::<Vec<_>>()
        });
        let mut ambiguous = BTreeSet::new();
        for side in &keyed {
            let mut first = BTreeMap::new();
            for (_, loose, strict) in side {
                if *first.entry(loose).or_insert(strict) != strict {
                    ambiguous.insert(loose.clone());
                }
            }
        }
        let choose = |(name, loose, strict)| (name, if ambiguous.contains(&loose) { strict } else { loose });
        Self(keyed.into_iter().flatten().map(choose).collect())
    }
}

fn key(func: &str, file: Option<&str>) -> String {
    let (func, file) = (func.to_owned(), file.map(str::to_owned));
    let suspect = Suspect { func, file, line: None, weight: 0.0, precision: Precision::Function };
    fingerprint("", "", Symptom::Cpu, Some(&suspect))
}

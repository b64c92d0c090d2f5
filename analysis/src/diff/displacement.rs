//! Tells a change from its echo. Where the whole is fixed, the share that one function gives up goes to
//! the others, in proportion. So functions that moved by one factor did not change: the odd one out did.

use monitor_model::Movement;

use super::costs::{Costs, Function};
use super::{is_fall, is_rise};

/// With fewer samples in either profile, a function's factor says nothing.
const WITNESS_SAMPLES: f64 = 5.0;
/// A function that is the only witness must also have this share of both.
const LONE_WITNESS_SHARE: f64 = 0.02;
/// Factors this close are one: a loop that turns faster also finds its caches warmer.
const ALIKE: f64 = 1.5;

/// Marks the rises that the falls explain, or the reverse. Where neither is shown, both stand.
pub(super) fn mark(costs: &Costs, movements: &mut [Option<Movement>]) {
    let directions: [fn(Movement) -> bool; 2] = [is_rise, is_fall];
    let [risen, fallen] = directions.map(|goes| {
        let moved = costs.functions.iter().zip(&*movements).filter(|(_, moved)| moved.is_some_and(goes));
        moved.fold([0.0; 2], |sum, (function, _)| [sum[0] + function.cost[0], sum[1] + function.cost[1]])
    });
    if risen[1] == 0.0 || fallen[0] == 0.0 {
        return;
    }
    // The rest of the program went with the rises, went with the falls, or stayed.
    let factors = [log_factor(costs, risen), log_factor(costs, fallen), 0.0];
    let mut witnesses: [Vec<&Function>; 3] = Default::default();
    for function in costs.functions.iter().filter(|function| !function.is_runtime) {
        let distance = |story: &usize| (log_factor(costs, function.cost) - factors[*story]).abs();
        let nearest = (0..3).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(2);
        let is_seen = samples(costs, function).iter().all(|samples| *samples >= WITNESS_SAMPLES);
        if is_seen && follows(costs, function, factors[nearest]) {
            witnesses[nearest].push(function);
        }
    }
    for (story, cause_is_absent) in [(0, fallen[1] == 0.0), (1, risen[0] == 0.0)] {
        let is_shown = match witnesses[story][..] {
            [lone] => {
                cause_is_absent && costs.shares(lone.cost).iter().all(|share| *share >= LONE_WITNESS_SHARE)
            }
            _ => true,
        };
        if !is_shown || witnesses[story].len() <= witnesses[1 - story].len().max(witnesses[2].len()) {
            continue;
        }
        for (function, movement) in costs.functions.iter().zip(&mut *movements) {
            if movement.is_some_and(directions[story]) && follows(costs, function, factors[story]) {
                *movement = Some(Movement::Displaced);
            }
        }
    }
}

fn log_factor(costs: &Costs, cost: [f64; 2]) -> f64 {
    let [before, after] = costs.shares(cost);
    (after / before).ln()
}

fn samples(costs: &Costs, function: &Function) -> [f64; 2] {
    let [before, after] = costs.shares(function.cost);
    [before * costs.samples[0], after * costs.samples[1]]
}

/// Whether a function's own factor is this one, give or take two standard errors.
fn follows(costs: &Costs, function: &Function, log_factor: f64) -> bool {
    // Half a sample keeps a function that one profile missed from having an infinite factor.
    let [before, after] = samples(costs, function).map(|samples| samples.max(0.5));
    let own = (after / costs.samples[1] / (before / costs.samples[0])).ln();
    (own - log_factor).abs() <= ALIKE.ln() + 2.0 * (1.0 / before + 1.0 / after).sqrt().min(0.5)
}

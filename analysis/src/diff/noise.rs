//! How far a cost can move in a program that has not changed.

use monitor_model::{Measure, Movement, ProfileKind, Unit};

use super::costs::Costs;

/// Neighbouring samples catch the same work, so this many count as one observation.
const SAMPLES_PER_OBSERVATION: f64 = 2.0;
/// The chance that sampling alone flags any function at all.
const FALSE_ALARMS: f64 = 0.01;
/// Caches, compilers and collectors move this much of the whole from run to run, however many samples.
const SMALLEST_MOVE: f64 = 0.02;
/// They also move a function against the rest by this much.
const SHARE_JITTER: f64 = 0.2;
/// And its own cost by this much.
const COST_JITTER: f64 = 0.1;
/// A process that takes what CPU it can get runs this many times faster or slower with its neighbours.
const BUSY_DRIFT: f64 = 2.5;
/// One that waits for its work feels them less.
const PACED_DRIFT: f64 = 1.6;
/// Nanoseconds a second from which a process may be taking all that it can get.
const BUSY: f64 = 0.45e9;

pub(super) struct Noise {
    /// Whether the whole cost moved no further than the machine could move it.
    pub(super) whole_is_steady: bool,
    measure: Measure,
    whole: [f64; 2],
    observations: [f64; 2],
    /// How many standard errors a move must exceed.
    sure: f64,
}

impl Noise {
    pub(super) fn of(costs: &Costs, kind: ProfileKind, unit: Unit) -> Self {
        let [least, most] = [costs.whole[0].min(costs.whole[1]), costs.whole[0].max(costs.whole[1])];
        let is_paced = costs.measure == Measure::Amount || (unit == Unit::Nanoseconds && most < BUSY);
        let drift = match costs.measure {
            // A job that takes longer is what a comparison by total is there to find.
            Measure::Total => 1.0 + COST_JITTER,
            _ if is_paced => PACED_DRIFT,
            _ => BUSY_DRIFT,
        };
        let per_observation = if kind == ProfileKind::Tasks { 1.0 } else { SAMPLES_PER_OBSERVATION };
        Self {
            whole_is_steady: least > 0.0 && most <= least * drift,
            measure: costs.measure,
            whole: costs.whole,
            observations: costs.samples.map(|samples| samples / per_observation),
            // A normal tail holds less than exp(-z²/2), and each function gets an equal part of the chance.
            sure: (2.0 * (costs.functions.len().max(1) as f64 / FALSE_ALARMS).ln()).sqrt(),
        }
    }

    /// How a function moved, if by more than noise.
    pub(super) fn movement(&self, cost: [f64; 2]) -> Option<Movement> {
        let rose = match (self.whole_is_steady, self.measure) {
            (true, Measure::Share) => self.share_rose(cost)?,
            // The machine moves costs and leaves shares; another function moves shares and leaves costs.
            (true, _) => {
                self.share_rose(cost).filter(|rose| self.cost_rose(cost, COST_JITTER) == Some(*rose))?
            }
            (false, Measure::Total) => self.cost_rose(cost, COST_JITTER)?,
            (false, _) => self.cost_rose(cost, 1.0 - 1.0 / PACED_DRIFT)?,
        };
        Some(match (rose, cost) {
            (true, [0.0, _]) => Movement::Appeared,
            (true, _) => Movement::Rose,
            (false, [_, 0.0]) => Movement::Vanished,
            (false, _) => Movement::Fell,
        })
    }

    /// The whole can move although it is spread over so many functions that none does.
    pub(super) fn movement_of_whole(&self) -> Option<Movement> {
        self.movement(self.whole).filter(|_| !self.whole_is_steady)
    }

    /// The test of two proportions.
    fn share_rose(&self, cost: [f64; 2]) -> Option<bool> {
        let ([before, after], [n, m]) = ([0, 1].map(|side| cost[side] / self.whole[side]), self.observations);
        let spread = |share: f64| (share * (1.0 - share)).max(0.0);
        let error = (spread((before * n + after * m) / (n + m)) * (1.0 / n + 1.0 / m)).sqrt();
        let jitter = SMALLEST_MOVE.max(SHARE_JITTER * spread(before.midpoint(after)));
        self.beyond(after - before, error, jitter)
    }

    /// The test of two Poisson rates. An empty profile is taken to be as fine-grained as the other.
    fn cost_rose(&self, [before, after]: [f64; 2], jitter: f64) -> Option<bool> {
        let grains = [0, 1].map(|side| self.whole[side] / self.observations[side]);
        let [g, h] = grains.map(|grain| if grain > 0.0 { grain } else { grains[0].max(grains[1]) });
        let error = (before * h + after * g).sqrt();
        let jitter = (SMALLEST_MOVE * self.whole[0].max(self.whole[1])).max(jitter * before.max(after));
        self.beyond(after - before, error, jitter)
    }

    fn beyond(&self, difference: f64, error: f64, jitter: f64) -> Option<bool> {
        (difference.abs() > (self.sure * error).hypot(jitter)).then_some(difference > 0.0)
    }
}

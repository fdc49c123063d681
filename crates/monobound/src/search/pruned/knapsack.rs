//! The linear programme of a branch: one choice from each block, at the least cost that reaches a needed gain.
//!
//! A choice that is ruled out gets a gain of −∞, so that no pick takes it.

use std::ops::Range;

/// Rounds of the search for the multiplier. Any multiplier gives a valid bound.
const ROUNDS: usize = 3;

/// What a unit of gain and a unit of cost are worth. The first is never zero, which would make −∞ a NaN.
type Rates = [f32; 2];
const RICHEST: Rates = [1.0, 0.0];
const CHEAPEST: Rates = [1e-20, 1.0];

#[derive(Default)]
pub(super) struct Knapsack {
    pub gains: Vec<f32>,
    pub costs: Vec<f32>,
    /// The solution mixes a cheap pick that falls short of the gain with a dear one that reaches it.
    cheap: Pick,
    dear: Pick,
    dear_share: f32,
    trial: Pick,
}

/// One place in each block.
#[derive(Default)]
struct Pick {
    places: Vec<usize>,
    gain: f32,
    cost: f32,
}

impl Knapsack {
    pub fn is_open(&self, place: usize) -> bool {
        self.gains[place] > f32::NEG_INFINITY
    }

    /// Rules out the choices with which the gain cannot be reached. Returns whether it can be at all.
    pub fn require_gain(&mut self, blocks: &[Range<usize>], needed: f32) -> bool {
        self.costs.resize(self.gains.len(), 0.0);
        self.try_rates(blocks, RICHEST);
        self.keep_within(blocks, self.trial.gain - needed, RICHEST)
    }

    /// Rules out the choices with which the gain cannot be reached at an affordable cost. Returns whether it can at all.
    pub fn require_cost(&mut self, blocks: &[Range<usize>], needed: f32, affordable: f32) -> bool {
        self.dear_share = 0.0;
        self.try_rates(blocks, CHEAPEST);
        self.cheap.copy(&self.trial);
        if self.cheap.gain >= needed {
            return self.keep_within(blocks, affordable - self.trial.cost, CHEAPEST);
        }
        self.try_rates(blocks, RICHEST);
        self.dear.copy(&self.trial);
        if self.dear.gain < needed {
            return false;
        }
        let mut multiplier = 0.0;
        for _ in 0..ROUNDS {
            multiplier =
                ((self.dear.cost - self.cheap.cost) / (self.dear.gain - self.cheap.gain)).clamp(CHEAPEST[0], 1e6);
            self.try_rates(blocks, [multiplier, 1.0]);
            let end = if self.trial.gain >= needed { &mut self.dear } else { &mut self.cheap };
            if end.places == self.trial.places {
                break;
            }
            end.copy(&self.trial);
        }
        self.dear_share = (needed - self.cheap.gain) / (self.dear.gain - self.cheap.gain);
        let slack = affordable - self.trial.cost + multiplier * (self.trial.gain - needed);
        self.keep_within(blocks, slack, [multiplier, 1.0])
    }

    /// The places of the last solution, each with its share.
    pub fn solution(&self) -> impl Iterator<Item = (usize, f32)> {
        let picks = [(&self.cheap, 1.0 - self.dear_share), (&self.dear, self.dear_share)];
        let used = picks.into_iter().filter(|(_, share)| *share > 0.0);
        used.flat_map(|(pick, share)| pick.places.iter().map(move |&place| (place, share)))
    }

    /// Makes the trial the pick that is worth most at these rates.
    fn try_rates(&mut self, blocks: &[Range<usize>], rates: Rates) {
        let Pick { places: picked, gain, cost } = &mut self.trial;
        picked.clear();
        (*gain, *cost) = (0.0, 0.0);
        for places in blocks {
            let choices = self.gains[places.clone()].iter().zip(&self.costs[places.clone()]);
            // With the worth in the high bits and the place in the low ones, the best is one integer maximum.
            let keys = choices.zip(0_u32..).map(|((&gain, &cost), offset)| {
                let bits = worth(gain, cost, rates).to_bits() as i32;
                i64::from(bits ^ ((bits >> 31) & i32::MAX)) << 32 | i64::from(!offset)
            });
            let best = places.start + !(keys.max().unwrap_or(-1) as u32) as usize;
            picked.push(best);
            (*gain, *cost) = (*gain + self.gains[best], *cost + self.costs[best]);
        }
    }

    /// Rules out the choices that are worth more than `slack` less than the trial's. Returns whether there is slack.
    fn keep_within(&mut self, blocks: &[Range<usize>], slack: f32, rates: Rates) -> bool {
        for (places, &best) in blocks.iter().zip(&self.trial.places) {
            let least = worth(self.gains[best], self.costs[best], rates) - slack;
            for (gain, &cost) in self.gains[places.clone()].iter_mut().zip(&self.costs[places.clone()]) {
                *gain = if worth(*gain, cost, rates) < least { f32::NEG_INFINITY } else { *gain };
            }
        }
        slack >= 0.0
    }
}

fn worth(gain: f32, cost: f32, [gain_rate, cost_rate]: Rates) -> f32 {
    gain_rate * gain - cost_rate * cost
}

impl Pick {
    fn copy(&mut self, other: &Self) {
        self.places.clone_from(&other.places);
        (self.gain, self.cost) = (other.gain, other.cost);
    }
}

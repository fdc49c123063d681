//! The linear programme of a branch: one choice from each block, at the least cost that reaches a needed gain.

use std::ops::Range;

/// Rounds of the search for the multiplier. Any multiplier gives a valid bound.
const ROUNDS: usize = 3;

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
    /// Kills the choices with which the gain cannot be reached. Returns whether it can be at all.
    pub fn require_gain(&mut self, blocks: &[Range<usize>], needed: f32, alive: &mut [bool]) -> bool {
        self.costs.resize(self.gains.len(), 0.0);
        self.trial.take_best(blocks, &self.gains, &self.costs, alive, [1.0, 0.0]);
        self.keep_within(blocks, self.trial.gain - needed, [1.0, 0.0], alive)
    }

    /// Kills the choices with which the gain cannot be reached at an affordable cost. Returns whether it can at all.
    pub fn require_cost(&mut self, blocks: &[Range<usize>], needed: f32, affordable: f32, alive: &mut [bool]) -> bool {
        self.dear_share = 0.0;
        self.trial.take_best(blocks, &self.gains, &self.costs, alive, [0.0, 1.0]);
        self.cheap.copy(&self.trial);
        if self.cheap.gain >= needed {
            return self.keep_within(blocks, affordable - self.trial.cost, [0.0, 1.0], alive);
        }
        self.dear.take_best(blocks, &self.gains, &self.costs, alive, [1.0, 0.0]);
        if self.dear.gain < needed {
            return false;
        }
        let mut multiplier = 0.0;
        for _ in 0..ROUNDS {
            multiplier = ((self.dear.cost - self.cheap.cost) / (self.dear.gain - self.cheap.gain)).clamp(0.0, 1e6);
            self.trial.take_best(blocks, &self.gains, &self.costs, alive, [multiplier, 1.0]);
            let end = if self.trial.gain >= needed { &mut self.dear } else { &mut self.cheap };
            if end.places == self.trial.places {
                break;
            }
            end.copy(&self.trial);
        }
        self.dear_share = (needed - self.cheap.gain) / (self.dear.gain - self.cheap.gain);
        let slack = affordable - self.trial.cost + multiplier * (self.trial.gain - needed);
        self.keep_within(blocks, slack, [multiplier, 1.0], alive)
    }

    /// The places of the last solution, each with its share.
    pub fn solution(&self) -> impl Iterator<Item = (usize, f32)> {
        let picks = [(&self.cheap, 1.0 - self.dear_share), (&self.dear, self.dear_share)];
        picks
            .into_iter()
            .filter(|(_, share)| *share > 0.0)
            .flat_map(|(pick, share)| pick.places.iter().map(move |&place| (place, share)))
    }

    /// The place in a block that has most of the last solution.
    pub fn lead(&self, block: usize) -> usize {
        if self.dear_share > 0.5 { self.dear.places[block] } else { self.cheap.places[block] }
    }

    /// Kills the choices that are worth more than `slack` less than the trial's. Returns whether there is any slack.
    fn keep_within(&self, blocks: &[Range<usize>], slack: f32, rates: [f32; 2], alive: &mut [bool]) -> bool {
        for (places, &best) in blocks.iter().zip(&self.trial.places) {
            let least = worth(self.gains[best], self.costs[best], rates) - slack;
            for place in places.clone() {
                alive[place] &= worth(self.gains[place], self.costs[place], rates) >= least;
            }
        }
        slack >= 0.0
    }
}

fn worth(gain: f32, cost: f32, [gain_rate, cost_rate]: [f32; 2]) -> f32 {
    gain_rate * gain - cost_rate * cost
}

impl Pick {
    fn take_best(&mut self, blocks: &[Range<usize>], gains: &[f32], costs: &[f32], alive: &[bool], rates: [f32; 2]) {
        self.places.clear();
        (self.gain, self.cost) = (0.0, 0.0);
        for places in blocks {
            let (mut best, mut most) = (places.start, f32::NEG_INFINITY);
            for place in places.clone() {
                let worth = worth(gains[place], costs[place], rates);
                (best, most) =
                    std::hint::select_unpredictable(alive[place] & (worth > most), (place, worth), (best, most));
            }
            self.places.push(best);
            (self.gain, self.cost) = (self.gain + gains[best], self.cost + costs[best]);
        }
    }

    fn copy(&mut self, other: &Self) {
        self.places.clone_from(&other.places);
        (self.gain, self.cost) = (other.gain, other.cost);
    }
}

//! The linear programme of a node: one candidate from each block, at the least cost that reaches a needed gain.
//!
//! A candidate that is ruled out gets a gain of −∞, so that no pick takes it.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::lanes::{LANES, first_lanes, greatest_lane, load_from};

/// Rounds of the search for the multiplier. Any multiplier gives a valid bound.
const ROUNDS: usize = 3;

/// What a unit of gain and a unit of cost are worth. The first is never zero, which would make −∞ a NaN.
type Prices = [f32; 2];
const MOST_GAIN: Prices = [1.0, 0.0];
const LEAST_COST: Prices = [1e-20, 1.0];

#[derive(Default)]
pub(super) struct Knapsack {
    /// One for each place in the node, and then padding, so that sixteen can be loaded from any of them.
    pub gains: Vec<f32>,
    pub costs: Vec<f32>,
    /// Whether a block may also take a mixture of its candidates. Then none is ruled out, as one that is of no use
    /// alone may be part of a mixture that is.
    pub allows_mixtures: bool,
    /// The solution mixes a cheap pick that falls short of the gain with a costly one that reaches it.
    cheap: Pick,
    costly: Pick,
    costly_share: f32,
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
    pub(crate) fn is_open(&self, place: usize) -> bool {
        self.gains[place] > f32::NEG_INFINITY
    }

    /// Rules out the candidates with which the gain cannot be reached. Returns whether it can be at all.
    #[inline(always)]
    pub(crate) fn require_gain<S: Simd>(&mut self, simd: S, blocks: &[Range<usize>], needed: f32) -> bool {
        self.costs.resize(self.gains.len(), 0.0);
        self.pick_at(simd, blocks, MOST_GAIN);
        self.keep_within(simd, blocks, self.trial.gain - needed, MOST_GAIN)
    }

    /// Rules out the candidates with which the gain cannot be reached affordably. Returns whether it can at all.
    #[inline(always)]
    pub(crate) fn require_cost<S: Simd>(
        &mut self,
        simd: S,
        blocks: &[Range<usize>],
        needed: f32,
        affordable: f32,
    ) -> bool {
        self.costly_share = 0.0;
        self.pick_at(simd, blocks, LEAST_COST);
        self.cheap.copy(&self.trial);
        if self.cheap.gain >= needed {
            return self.keep_within(simd, blocks, affordable - self.trial.cost, LEAST_COST);
        }
        self.pick_at(simd, blocks, MOST_GAIN);
        self.costly.copy(&self.trial);
        if self.costly.gain < needed {
            return false;
        }
        let mut multiplier = 0.0;
        for _ in 0..ROUNDS {
            multiplier =
                ((self.costly.cost - self.cheap.cost) / (self.costly.gain - self.cheap.gain)).clamp(LEAST_COST[0], 1e6);
            self.pick_at(simd, blocks, [multiplier, 1.0]);
            let end = if self.trial.gain >= needed { &mut self.costly } else { &mut self.cheap };
            if end.places == self.trial.places {
                break;
            }
            end.copy(&self.trial);
        }
        self.costly_share = (needed - self.cheap.gain) / (self.costly.gain - self.cheap.gain);
        let slack = affordable - self.trial.cost + multiplier * (self.trial.gain - needed);
        self.keep_within(simd, blocks, slack, [multiplier, 1.0])
    }

    /// The places of the last solution, each with its share.
    pub(crate) fn solution(&self) -> impl Iterator<Item = (usize, f32)> {
        let picks = [(&self.cheap, 1.0 - self.costly_share), (&self.costly, self.costly_share)];
        let used = picks.into_iter().filter(|(_, share)| *share > 0.0);
        used.flat_map(|(pick, share)| pick.places.iter().map(move |&place| (place, share)))
    }

    /// Makes the trial the pick that is worth most at these prices.
    #[inline(always)]
    fn pick_at<S: Simd>(&mut self, simd: S, blocks: &[Range<usize>], prices: Prices) {
        self.trial.places.clear();
        let (mut gain, mut cost) = (0.0, 0.0);
        for places in blocks {
            let mut best = (f32::NEG_INFINITY, places.start);
            for start in places.clone().step_by(LANES) {
                let none = f32x16::splat(simd, f32::NEG_INFINITY);
                let worths = first_lanes(simd, places.end - start).select(self.worths(simd, start, prices), none);
                let found = (worths.reduce_max(), start + greatest_lane(worths));
                best = select_unpredictable(found.0 > best.0, found, best);
            }
            self.trial.places.push(best.1);
            (gain, cost) = (gain + self.gains[best.1], cost + self.costs[best.1]);
        }
        (self.trial.gain, self.trial.cost) = (gain, cost);
    }

    /// Rules out the candidates that are worth more than `slack` less than the trial's. Returns whether there is slack.
    #[inline(always)]
    fn keep_within<S: Simd>(&mut self, simd: S, blocks: &[Range<usize>], slack: f32, prices: Prices) -> bool {
        if self.allows_mixtures {
            return slack >= 0.0;
        }
        for (places, &best) in blocks.iter().zip(&self.trial.places) {
            let least = prices[0] * self.gains[best] - prices[1] * self.costs[best] - slack;
            for start in places.clone().step_by(LANES) {
                let is_out = first_lanes(simd, places.end - start) & self.worths(simd, start, prices).simd_lt(least);
                let gains =
                    is_out.select(f32x16::splat(simd, f32::NEG_INFINITY), load_from(simd, &self.gains[start..]));
                gains.store_slice(&mut self.gains[start..][..LANES]);
            }
        }
        slack >= 0.0
    }

    #[inline(always)]
    fn worths<S: Simd>(&self, simd: S, start: usize, [gain_price, cost_price]: Prices) -> f32x16<S> {
        load_from(simd, &self.gains[start..]) * gain_price - load_from(simd, &self.costs[start..]) * cost_price
    }
}

impl Pick {
    fn copy(&mut self, other: &Self) {
        self.places.clone_from(&other.places);
        (self.gain, self.cost) = (other.gain, other.cost);
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use rand::RngExt;

    use super::*;
    use crate::tests::support::{product, random};

    /// A random knapsack, its blocks, and every pick with its gain and cost.
    fn problem(seed: u64) -> (Knapsack, Vec<Range<usize>>, Vec<Pick>) {
        let mut random = random(seed);
        let mut blocks: Vec<Range<usize>> = Vec::new();
        for _ in 0..random.random_range(1..=3) {
            let start = blocks.last().map_or(0, |block| block.end);
            blocks.push(start..start + random.random_range(1..=LANES + 4));
        }
        // Eighths add up without rounding, and often tie.
        let places = blocks[blocks.len() - 1].end + LANES;
        let mut draw = || (0..places).map(|_| f32::from(random.random_range(-16..=16_i8)) / 8.0).collect::<Vec<_>>();
        let knapsack = Knapsack { gains: draw(), costs: draw(), ..Knapsack::default() };
        let pick = |places: Vec<usize>| {
            let total = |values: &[f32]| places.iter().map(|&place| values[place]).sum();
            Pick { gain: total(&knapsack.gains), cost: total(&knapsack.costs), places }
        };
        let lines: Vec<Vec<usize>> = blocks.iter().map(|block| block.clone().collect()).collect();
        let picks = product(&lines).into_iter().map(pick).collect();
        (knapsack, blocks, picks)
    }

    #[test]
    fn requiring_a_gain_leaves_open_just_the_candidates_of_the_picks_that_reach_it() {
        for seed in 0..300 {
            let (mut knapsack, blocks, picks) = problem(seed);
            let needed = (seed % 40) as f32 / 8.0;
            let reaching: Vec<&Pick> = picks.iter().filter(|pick| pick.gain >= needed).collect();
            let can = dispatch!(Level::new(), simd => knapsack.require_gain(simd, &blocks, needed));
            assert_eq!(can, !reaching.is_empty(), "seed {seed}");
            for place in 0..blocks[blocks.len() - 1].end {
                let is_used = reaching.iter().any(|pick| pick.places.contains(&place));
                assert_eq!(knapsack.is_open(place), is_used, "seed {seed}");
            }
        }
    }

    #[test]
    fn a_mixture_may_be_feasible_where_no_candidate_is() {
        // One candidate gains too little and the other costs too much, but half of each meets both limits.
        let padded = |values: [f32; 2]| values.into_iter().chain([0.0; LANES]).collect::<Vec<f32>>();
        let is_feasible = |allows_mixtures, affordable| {
            let (gains, costs, block) = (padded([0.0, 1.0]), padded([0.0, 1.0]), 0..2);
            let mut knapsack = Knapsack { gains, costs, allows_mixtures, ..Knapsack::default() };
            let blocks = std::slice::from_ref(&block);
            dispatch!(Level::new(), simd => {
                knapsack.require_gain(simd, blocks, 0.4) && knapsack.require_cost(simd, blocks, 0.4, affordable)
            })
        };
        assert!(is_feasible(true, 0.6));
        assert!(!is_feasible(true, 0.3) && !is_feasible(false, 0.6));
    }

    #[test]
    fn requiring_a_cost_keeps_every_feasible_pick_and_refutes_most_problems_that_have_none() {
        let (mut infeasible, mut refuted) = (0, 0);
        for seed in 0..1000 {
            let (mut knapsack, blocks, picks) = problem(seed);
            // The sixteenths keep every pick clear of the limits, where rounding would decide.
            let (needed, affordable) = ((seed % 31) as f32 / 8.0 - 0.0625, 0.0625 - (seed % 29) as f32 / 8.0);
            let feasible: Vec<&Pick> =
                picks.iter().filter(|pick| pick.gain >= needed && pick.cost <= affordable).collect();
            let can = dispatch!(Level::new(), simd => knapsack.require_cost(simd, &blocks, needed, affordable));
            assert!(can || feasible.is_empty(), "seed {seed}");
            assert!(feasible.iter().flat_map(|pick| &pick.places).all(|&place| knapsack.is_open(place)), "seed {seed}");
            infeasible += usize::from(feasible.is_empty());
            refuted += usize::from(!can);
        }
        assert!((200..800).contains(&infeasible) && 10 * refuted > 8 * infeasible, "{refuted} of {infeasible}");
    }
}

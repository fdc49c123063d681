//! The linear programme of a branch: one choice from each block, at the least cost that reaches a needed gain.
//!
//! A choice that is ruled out gets a gain of −∞, so that no pick takes it.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::lanes::{LANES, first_lanes, greatest_lane, load_from};

/// Rounds of the search for the multiplier. Any multiplier gives a valid bound.
const ROUNDS: usize = 3;

/// What a unit of gain and a unit of cost are worth. The first is never zero, which would make −∞ a NaN.
type Rates = [f32; 2];
const RICHEST: Rates = [1.0, 0.0];
const CHEAPEST: Rates = [1e-20, 1.0];

#[derive(Default)]
pub(super) struct Knapsack {
    /// One for each place in the branch, and then padding, so that sixteen can be loaded from any of them.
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
    #[inline(always)]
    pub fn require_gain<S: Simd>(&mut self, simd: S, blocks: &[Range<usize>], needed: f32) -> bool {
        self.costs.resize(self.gains.len(), 0.0);
        self.try_rates(simd, blocks, RICHEST);
        self.keep_within(simd, blocks, self.trial.gain - needed, RICHEST)
    }

    /// Rules out the choices with which the gain cannot be reached at an affordable cost. Returns whether it can at all.
    #[inline(always)]
    pub fn require_cost<S: Simd>(&mut self, simd: S, blocks: &[Range<usize>], needed: f32, affordable: f32) -> bool {
        self.dear_share = 0.0;
        self.try_rates(simd, blocks, CHEAPEST);
        self.cheap.copy(&self.trial);
        if self.cheap.gain >= needed {
            return self.keep_within(simd, blocks, affordable - self.trial.cost, CHEAPEST);
        }
        self.try_rates(simd, blocks, RICHEST);
        self.dear.copy(&self.trial);
        if self.dear.gain < needed {
            return false;
        }
        let mut multiplier = 0.0;
        for _ in 0..ROUNDS {
            multiplier =
                ((self.dear.cost - self.cheap.cost) / (self.dear.gain - self.cheap.gain)).clamp(CHEAPEST[0], 1e6);
            self.try_rates(simd, blocks, [multiplier, 1.0]);
            let end = if self.trial.gain >= needed { &mut self.dear } else { &mut self.cheap };
            if end.places == self.trial.places {
                break;
            }
            end.copy(&self.trial);
        }
        self.dear_share = (needed - self.cheap.gain) / (self.dear.gain - self.cheap.gain);
        let slack = affordable - self.trial.cost + multiplier * (self.trial.gain - needed);
        self.keep_within(simd, blocks, slack, [multiplier, 1.0])
    }

    /// The places of the last solution, each with its share.
    pub fn solution(&self) -> impl Iterator<Item = (usize, f32)> {
        let picks = [(&self.cheap, 1.0 - self.dear_share), (&self.dear, self.dear_share)];
        let used = picks.into_iter().filter(|(_, share)| *share > 0.0);
        used.flat_map(|(pick, share)| pick.places.iter().map(move |&place| (place, share)))
    }

    /// Makes the trial the pick that is worth most at these rates.
    #[inline(always)]
    fn try_rates<S: Simd>(&mut self, simd: S, blocks: &[Range<usize>], rates: Rates) {
        self.trial.places.clear();
        let (mut gain, mut cost) = (0.0, 0.0);
        for places in blocks {
            let mut best = (f32::NEG_INFINITY, places.start);
            for start in places.clone().step_by(LANES) {
                let none = f32x16::splat(simd, f32::NEG_INFINITY);
                let worths = first_lanes(simd, places.end - start).select(self.worths(simd, start, rates), none);
                let found = (worths.reduce_max(), start + greatest_lane(worths));
                best = select_unpredictable(found.0 > best.0, found, best);
            }
            self.trial.places.push(best.1);
            (gain, cost) = (gain + self.gains[best.1], cost + self.costs[best.1]);
        }
        (self.trial.gain, self.trial.cost) = (gain, cost);
    }

    /// Rules out the choices that are worth more than `slack` less than the trial's. Returns whether there is slack.
    #[inline(always)]
    fn keep_within<S: Simd>(&mut self, simd: S, blocks: &[Range<usize>], slack: f32, rates: Rates) -> bool {
        for (places, &best) in blocks.iter().zip(&self.trial.places) {
            let least = rates[0] * self.gains[best] - rates[1] * self.costs[best] - slack;
            for start in places.clone().step_by(LANES) {
                let is_out = first_lanes(simd, places.end - start) & self.worths(simd, start, rates).simd_lt(least);
                let gains =
                    is_out.select(f32x16::splat(simd, f32::NEG_INFINITY), load_from(simd, &self.gains[start..]));
                gains.store_slice(&mut self.gains[start..][..LANES]);
            }
        }
        slack >= 0.0
    }

    #[inline(always)]
    fn worths<S: Simd>(&self, simd: S, start: usize, [gain_rate, cost_rate]: Rates) -> f32x16<S> {
        load_from(simd, &self.gains[start..]) * gain_rate - load_from(simd, &self.costs[start..]) * cost_rate
    }
}

impl Pick {
    fn copy(&mut self, other: &Self) {
        self.places.clone_from(&other.places);
        (self.gain, self.cost) = (other.gain, other.cost);
    }
}

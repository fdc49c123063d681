//! Showing that a branch holds no confident point above the bar, or which of its choices cannot be part of one.
//!
//! For a unit vector d whose entries sum to zero, √((M − 1) × variance) ≥ d·p, where p holds the members'
//! predictions. Over a branch each member's link lies in a narrow band around a line, which makes d·p and the mean
//! sums over the blocks, up to a known error. The least d·p among points whose mean clears the bar is then bounded by
//! a small linear programme, and a few Frank-Wolfe steps choose a d that makes the bound high.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::board::Board;
use super::branch::Branch;
use super::judge::{Judge, add_scaled};
use super::knapsack::Knapsack;
use crate::ensemble::Measure;
use crate::family::Envelope;
use crate::lanes::{LANES, Lanes};

/// Frank-Wolfe steps for one branch, at most.
const STEPS: usize = 3;

/// Working space, kept from one branch to the next.
pub(super) struct Relaxation {
    pub knapsack: Knapsack,
    /// What a point gains beyond its choices' gains, at most.
    free_gain: f32,
    /// What a confident point's choices cost, at most.
    pub affordable: f32,
    /// Each member's least and greatest sum over the branch.
    extremes: [Vec<Lanes>; 2],
    /// The bands around the predictions, and around what the measure takes the variance of.
    mean_bands: Vec<Envelope>,
    spread_bands: Vec<Envelope>,
    weights: Vec<Lanes>,
    target: Vec<Lanes>,
    direction: Vec<Lanes>,
}

impl Relaxation {
    pub fn new(width: usize) -> Self {
        let (vectors, bands) = (vec![Lanes::default(); width], vec![Envelope::default(); width]);
        Self {
            free_gain: 0.0,
            affordable: 0.0,
            knapsack: Knapsack::default(),
            extremes: [vectors.clone(), vectors.clone()],
            mean_bands: bands.clone(),
            spread_bands: bands,
            weights: vectors.clone(),
            target: vectors.clone(),
            direction: vectors,
        }
    }

    /// `None` when the branch holds nothing of use; otherwise the block that is best split.
    #[inline(always)]
    pub fn bound<S: Simd>(
        &mut self,
        simd: S,
        board: &Board<'_>,
        branch: &mut Branch,
        judge: &mut Judge<'_>,
    ) -> Option<usize> {
        let pass = branch.choices.len() as u64 + 8;
        judge.quest.spend(pass);
        let widest = self.find_extremes(simd, board, branch);
        self.target.fill(Lanes::default());
        let tightest = &self.extremes[usize::from(judge.sign > 0.0)];
        if judge.sign * judge.estimate(simd, tightest, &self.target).mean <= judge.bar {
            return None;
        }
        if branch.guess.is_empty() {
            branch.guess.clone_from(tightest);
        }
        self.find_bands(simd, judge);

        // The gain, in units of a member's prediction, is at most `constant` plus the sum of the choices' gains.
        judge.quest.spend(pass);
        let (sign, members) = (judge.sign as f32, judge.output.members() as f32);
        let mut constant = f32x16::splat(simd, 0.0);
        for ((weight, band), base) in self.weights.iter_mut().zip(&self.mean_bands).zip(&board.base) {
            weight.store(band.slope.load(simd) * (sign / members));
            constant +=
                (band.slope.load(simd) * base.load(simd) + band.intercept.load(simd)) * sign + band.error.load(simd);
        }
        dot_each(simd, board, branch, &self.weights, &mut self.knapsack.gains);
        self.free_gain = constant.reduce_sum() / members;
        let needed = self.needed(judge);
        if !self.knapsack.require_gain(simd, &branch.blocks, needed) {
            return None;
        }

        let radius = (judge.spread / judge.scale) as f32 * (members - 1.0).sqrt();
        for _ in 0..STEPS {
            judge.quest.spend(2 * pass);
            let length = self.aim(simd, judge, &branch.guess);
            // d·p is at least `constant` plus the sum of the choices' costs.
            let (mut constant, mut error) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
            for (vector, band) in self.spread_bands.iter().enumerate() {
                let direction = self.direction[vector].load(simd);
                self.weights[vector].store(direction * band.slope.load(simd));
                constant +=
                    direction * (band.slope.load(simd) * board.base[vector].load(simd) + band.intercept.load(simd));
                error += direction.abs() * band.error.load(simd);
            }
            dot_each(simd, board, branch, &self.weights, &mut self.knapsack.costs);
            self.affordable = radius + error.reduce_sum() - constant.reduce_sum();
            if !self.knapsack.require_cost(simd, &branch.blocks, needed, self.affordable) {
                return None;
            }
            self.step(simd, board, branch, judge, length);
            // No direction closes a branch whose guess is confident, to within the bands.
            if length < radius + error.reduce_sum() {
                break;
            }
        }
        Some(widest)
    }

    /// The gain that a point's choices need to clear the bar as it now stands.
    pub fn needed(&self, judge: &Judge<'_>) -> f32 {
        judge.standard_bar() as f32 - self.free_gain
    }

    /// Returns the block over which the members' sums vary most.
    #[inline(always)]
    fn find_extremes<S: Simd>(&mut self, simd: S, board: &Board<'_>, branch: &Branch) -> usize {
        let [least, greatest] = &mut self.extremes;
        least.copy_from_slice(&board.base);
        greatest.copy_from_slice(&board.base);
        let mut widest = (0, -1.0);
        for (block, places) in branch.blocks.iter().enumerate() {
            // Every member falls along a chain, so only its ends matter.
            let ends = [branch.choices[places.start], branch.choices[places.end - 1]];
            let others = if board.is_chain(block) { &[] } else { &branch.choices[places.clone()] };
            let (mut width, ends) = (f32x16::splat(simd, 0.0), board.vector(ends[0]).iter().zip(board.vector(ends[1])));
            for (vector, ((least, greatest), (first, last))) in
                least.iter_mut().zip(&mut *greatest).zip(ends).enumerate()
            {
                let (first, last) = (first.load(simd), last.load(simd));
                let (mut low, mut high) = (first.min(last), first.max(last));
                for &choice in others {
                    let values = board.vector(choice)[vector].load(simd);
                    (low, high) = (low.min(values), high.max(values));
                }
                least.store(least.load(simd) + low);
                greatest.store(greatest.load(simd) + high);
                width += high - low;
            }
            let width = if places.len() > 1 { width.reduce_sum() } else { -1.0 };
            widest = std::hint::select_unpredictable(width > widest.1, (block, width), widest);
        }
        widest.0
    }

    #[inline(always)]
    fn find_bands<S: Simd>(&mut self, simd: S, judge: &Judge<'_>) {
        for (vector, mask) in judge.output.mask().iter().enumerate() {
            let [low, high] = [&self.extremes[0][vector], &self.extremes[1][vector]];
            let link = judge.output.family().envelope(simd, low.load(simd), high.load(simd), mask.load(simd));
            self.mean_bands[vector] = link;
            self.spread_bands[vector] = match judge.quest.settings.measure {
                Measure::Variance => link,
                Measure::LogitVariance => Envelope::of_identity(mask.load(simd)),
            };
        }
    }

    /// Points the direction at the deviations of the members at `sums`, and returns their length.
    #[inline(always)]
    fn aim<S: Simd>(&mut self, simd: S, judge: &Judge<'_>, sums: &[Lanes]) -> f32 {
        for ((direction, band), sum) in self.direction.iter_mut().zip(&self.spread_bands).zip(sums) {
            direction.store(band.slope.load(simd) * sum.load(simd) + band.intercept.load(simd));
        }
        // The bound needs entries that sum to zero, so what rounding leaves of their mean is taken out again.
        let (mut length, members) = (1.0, judge.output.members() as f32);
        for pass in 0..2 {
            let (mean, variance) = judge.output.moments(simd, &self.direction);
            let norm = (variance * (members - 1.0)).sqrt().max(1e-12);
            for (direction, mask) in self.direction.iter_mut().zip(judge.output.mask()) {
                direction.store((direction.load(simd) - mean) * mask.load(simd) / norm);
            }
            length = if pass == 0 { norm } else { length };
        }
        length
    }

    /// Moves the guess toward the programme's solution, as far as shortens its deviations most.
    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, board: &Board<'_>, branch: &mut Branch, judge: &Judge<'_>, length: f32) {
        self.target.copy_from_slice(&board.base);
        for (place, share) in self.knapsack.solution() {
            add_scaled(simd, &mut self.target, board.vector(branch.choices[place]), share);
        }
        add_scaled(simd, &mut self.target, &branch.guess, -1.0);
        let mut along = f32x16::splat(simd, 0.0);
        for (vector, band) in self.spread_bands.iter().enumerate() {
            let change = band.slope.load(simd) * self.target[vector].load(simd);
            self.weights[vector].store(change);
            along += change * self.direction[vector].load(simd);
        }
        let squared = judge.output.moments(simd, &self.weights).1 * (judge.output.members() - 1) as f32;
        // The guess comes from the parent and may lie outside this branch, so it always moves a little.
        let share = (-length * along.reduce_sum() / squared.max(1e-12)).clamp(0.2, 1.0);
        add_scaled(simd, &mut branch.guess, &self.target, share);
    }
}

#[inline(always)]
fn dot_each<S: Simd>(simd: S, board: &Board<'_>, branch: &Branch, weights: &[Lanes], dots: &mut Vec<f32>) {
    dots.resize(branch.choices.len() + LANES, 0.0);
    for (dots, choices) in dots.chunks_exact_mut(LANES).zip(branch.choices.chunks(LANES)) {
        board.dots(simd, choices, weights).store_slice(dots);
    }
}

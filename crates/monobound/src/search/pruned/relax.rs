//! Showing that a node holds no confident point above the cutoff, or which of its candidates cannot be part of one.
//!
//! For a unit vector d whose entries sum to zero, √((M − 1) × variance) ≥ d·p, where p holds the members'
//! predictions. Over a node each member's link lies in a narrow envelope around a line, which makes d·p and the mean
//! sums over the blocks, up to a known error. The least d·p among points whose mean passes the cutoff is then bounded
//! by a small linear programme, and a few Frank-Wolfe steps choose a d that makes the bound high.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::branch::Node;
use super::evaluator::{Evaluator, add_scaled};
use super::knapsack::Knapsack;
use super::table::{BlockTable, Kind};
use crate::ensemble::Measure;
use crate::family::Envelope;
use crate::lanes::{LANES, Lanes};

/// Frank-Wolfe steps for one node, at most.
const STEPS: usize = 3;

/// Working space, kept from one node to the next.
pub(super) struct Relaxation {
    pub knapsack: Knapsack,
    /// What a point gains beyond its candidates' gains, at most.
    free_gain: f32,
    /// What a confident point's candidates cost, at most.
    pub affordable: f32,
    /// Each member's least and greatest sum over the node.
    extremes: [Vec<Lanes>; 2],
    /// The envelopes around the predictions, and around what the measure takes the variance of.
    mean_envelopes: Vec<Envelope>,
    variance_envelopes: Vec<Envelope>,
    weights: Vec<Lanes>,
    target: Vec<Lanes>,
    direction: Vec<Lanes>,
}

impl Relaxation {
    pub(crate) fn new(width: usize) -> Self {
        let (vectors, bands) = (vec![Lanes::default(); width], vec![Envelope::default(); width]);
        Self {
            free_gain: 0.0,
            affordable: 0.0,
            knapsack: Knapsack::default(),
            extremes: [vectors.clone(), vectors.clone()],
            mean_envelopes: bands.clone(),
            variance_envelopes: bands,
            weights: vectors.clone(),
            target: vectors.clone(),
            direction: vectors,
        }
    }

    /// `None` when the node holds nothing of use; otherwise the block that is best split.
    #[inline(always)]
    pub(crate) fn bound<S: Simd>(
        &mut self,
        simd: S,
        table: &BlockTable<'_>,
        node: &mut Node,
        evaluator: &mut Evaluator<'_>,
    ) -> Option<usize> {
        let pass = node.candidates.len() as u64 + 8;
        evaluator.state.spend(pass);
        let widest = self.find_extremes(simd, table, node);
        let tightest = &self.extremes[usize::from(evaluator.sign > 0.0)];
        if evaluator.sign * evaluator.estimate_sums(simd, tightest).mean <= evaluator.cutoff {
            return None;
        }
        if node.guess.is_empty() {
            node.guess.clone_from(tightest);
        }
        self.find_envelopes(simd, evaluator);

        // The gain, in units of a member's prediction, is at most `constant` plus the sum of the candidates' gains.
        evaluator.state.spend(pass);
        let (sign, members) = (evaluator.sign as f32, evaluator.output.members() as f32);
        let mut constant = f32x16::splat(simd, 0.0);
        for ((weight, envelope), base) in self.weights.iter_mut().zip(&self.mean_envelopes).zip(table.base()) {
            weight.store(envelope.slope.load(simd) * (sign / members));
            constant += (envelope.slope.load(simd) * base.load(simd) + envelope.intercept.load(simd)) * sign
                + envelope.error.load(simd);
        }
        dot_each(simd, table, node, &self.weights, &mut self.knapsack.gains);
        self.free_gain = constant.reduce_sum() / members;
        let needed = self.needed(evaluator);
        if !self.knapsack.require_gain(simd, &node.blocks, needed) {
            return None;
        }

        let radius = (evaluator.sd_limit / evaluator.sd_unit) as f32 * (members - 1.0).sqrt();
        for _ in 0..STEPS {
            evaluator.state.spend(2 * pass);
            let length = self.aim(simd, evaluator, &node.guess);
            // d·p is at least `constant` plus the sum of the candidates' costs.
            let (mut constant, mut error) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
            for (vector, envelope) in self.variance_envelopes.iter().enumerate() {
                let direction = self.direction[vector].load(simd);
                self.weights[vector].store(direction * envelope.slope.load(simd));
                constant += direction
                    * (envelope.slope.load(simd) * table.base()[vector].load(simd) + envelope.intercept.load(simd));
                error += direction.abs() * envelope.error.load(simd);
            }
            dot_each(simd, table, node, &self.weights, &mut self.knapsack.costs);
            self.affordable = radius + error.reduce_sum() - constant.reduce_sum();
            if !self.knapsack.require_cost(simd, &node.blocks, needed, self.affordable) {
                return None;
            }
            self.step(simd, table, node, evaluator, length);
            // No direction closes a node whose guess is confident, to within the envelopes.
            if length < radius + error.reduce_sum() {
                break;
            }
        }
        Some(widest)
    }

    /// The gain that a point's candidates need to pass the cutoff as it now stands.
    pub(crate) fn needed(&self, evaluator: &Evaluator<'_>) -> f32 {
        evaluator.standard_cutoff() as f32 - self.free_gain
    }

    /// Returns the block over which the members' sums vary most.
    #[inline(always)]
    fn find_extremes<S: Simd>(&mut self, simd: S, table: &BlockTable<'_>, node: &Node) -> usize {
        let [least, greatest] = &mut self.extremes;
        least.copy_from_slice(table.base());
        greatest.copy_from_slice(table.base());
        let mut widest = (0, -1.0);
        for (block, places) in node.blocks.iter().enumerate() {
            // Every member falls along a chain, so only its ends matter.
            let ends = [node.candidates[places.start], node.candidates[places.end - 1]];
            let others = if table.kind(block) == Kind::Chain { &[] } else { &node.candidates[places.clone()] };
            let (mut width, ends) = (f32x16::splat(simd, 0.0), table.vector(ends[0]).iter().zip(table.vector(ends[1])));
            for (vector, ((least, greatest), (first, last))) in
                least.iter_mut().zip(&mut *greatest).zip(ends).enumerate()
            {
                let (first, last) = (first.load(simd), last.load(simd));
                let (mut low, mut high) = (first.min(last), first.max(last));
                for &candidate in others {
                    let values = table.vector(candidate)[vector].load(simd);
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
    fn find_envelopes<S: Simd>(&mut self, simd: S, evaluator: &Evaluator<'_>) {
        for (vector, mask) in evaluator.output.mask().iter().enumerate() {
            let [low, high] = [&self.extremes[0][vector], &self.extremes[1][vector]];
            let link = evaluator.output.family().envelope(simd, low.load(simd), high.load(simd), mask.load(simd));
            self.mean_envelopes[vector] = link;
            self.variance_envelopes[vector] = match evaluator.state.settings.measure {
                Measure::Variance => link,
                Measure::LogitVariance => Envelope::of_identity(mask.load(simd)),
            };
        }
    }

    /// Points the direction at the deviations of the members at `sums`, and returns their length.
    #[inline(always)]
    fn aim<S: Simd>(&mut self, simd: S, evaluator: &Evaluator<'_>, sums: &[Lanes]) -> f32 {
        for ((direction, envelope), sum) in self.direction.iter_mut().zip(&self.variance_envelopes).zip(sums) {
            direction.store(envelope.slope.load(simd) * sum.load(simd) + envelope.intercept.load(simd));
        }
        // The bound needs entries that sum to zero, so what rounding leaves of their mean is taken out again.
        let (mut length, members) = (1.0, evaluator.output.members() as f32);
        for pass in 0..2 {
            let (mean, variance) = evaluator.output.moments(simd, &self.direction);
            let norm = (variance * (members - 1.0)).sqrt().max(1e-12);
            for (direction, mask) in self.direction.iter_mut().zip(evaluator.output.mask()) {
                direction.store((direction.load(simd) - mean) * mask.load(simd) / norm);
            }
            length = if pass == 0 { norm } else { length };
        }
        length
    }

    /// Moves the guess toward the programme's solution, as far as shortens its deviations most.
    #[inline(always)]
    fn step<S: Simd>(
        &mut self,
        simd: S,
        table: &BlockTable<'_>,
        node: &mut Node,
        evaluator: &Evaluator<'_>,
        length: f32,
    ) {
        self.target.copy_from_slice(table.base());
        for (place, share) in self.knapsack.solution() {
            add_scaled(simd, &mut self.target, table.vector(node.candidates[place]), share);
        }
        add_scaled(simd, &mut self.target, &node.guess, -1.0);
        let mut along = f32x16::splat(simd, 0.0);
        for (vector, envelope) in self.variance_envelopes.iter().enumerate() {
            let change = envelope.slope.load(simd) * self.target[vector].load(simd);
            self.weights[vector].store(change);
            along += change * self.direction[vector].load(simd);
        }
        let squared = evaluator.output.moments(simd, &self.weights).1 * (evaluator.output.members() - 1) as f32;
        // The guess comes from the parent and may lie outside this node, so it always moves a little.
        let share = (-length * along.reduce_sum() / squared.max(1e-12)).clamp(0.2, 1.0);
        add_scaled(simd, &mut node.guess, &self.target, share);
    }
}

#[inline(always)]
fn dot_each<S: Simd>(simd: S, table: &BlockTable<'_>, node: &Node, weights: &[Lanes], dots: &mut Vec<f32>) {
    dots.resize(node.candidates.len() + LANES, 0.0);
    for (dots, candidates) in dots.chunks_exact_mut(LANES).zip(node.candidates.chunks(LANES)) {
        table.dots(simd, candidates, weights).store_slice(dots);
    }
}

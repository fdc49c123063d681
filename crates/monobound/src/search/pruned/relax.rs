//! Showing that a node holds no confident point above the cutoff, or which of its candidates cannot be part of one.
//!
//! For a unit vector d whose entries sum to zero, √((M − 1) × variance) ≥ d·p, where p holds the members'
//! predictions. Over a node each member's link lies in a narrow envelope around a line, which makes d·p a sum over
//! the blocks, up to a known error. On the scale of the link a central model is such a sum as it stands; an average of
//! the members needs the envelopes too. The least d·p among points whose mean passes the cutoff is then bounded by a
//! small linear programme, and a few Frank-Wolfe steps choose a d that makes the bound high.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::branch::Node;
use super::evaluator::{Evaluator, ROUNDING};
use super::knapsack::Knapsack;
use super::table::{BlockTable, Kind};
use crate::ensemble::{Mean, Measure};
use crate::family::Envelope;
use crate::lanes::{LANES, Lanes, add_scaled};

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
    /// The envelopes around the members' predictions, or around their sums.
    envelopes: Vec<Envelope>,
    weights: Vec<Lanes>,
    target: Vec<Lanes>,
    direction: Vec<Lanes>,
}

impl Relaxation {
    pub(crate) fn new(width: usize) -> Self {
        let vectors = vec![Lanes::default(); width];
        Self {
            free_gain: 0.0,
            affordable: 0.0,
            knapsack: Knapsack::default(),
            extremes: [vectors.clone(), vectors.clone()],
            envelopes: vec![Envelope::default(); width],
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
        evaluator.state.budget.spend(pass);
        let (has_central, measure) = (evaluator.output.mean() == Mean::Central, evaluator.state.settings.measure);
        if has_central && !self.take_central_gains(table, node, evaluator) {
            return None;
        }
        let widest = self.find_extremes(simd, table, node);
        let tightest = &self.extremes[usize::from(evaluator.sign > 0.0)];
        if node.guess.is_empty() {
            node.guess.clone_from(tightest);
        }
        if !has_central {
            if evaluator.sign * evaluator.estimate_sums(simd, f64::NAN, tightest).mean <= evaluator.cutoff {
                return None;
            }
            evaluator.state.budget.spend(pass);
            self.find_envelopes(simd, evaluator, Measure::Variance);
            self.take_average_gains(simd, table, node, evaluator);
        }
        let needed = self.needed(evaluator);
        if !self.knapsack.require_gain(simd, &node.blocks, needed) {
            return None;
        }

        // An average has already needed those of the predictions.
        if has_central || measure != Measure::Variance {
            self.find_envelopes(simd, evaluator, measure);
        }
        let radius = (evaluator.sd_limit / evaluator.sd_unit) as f32 * (evaluator.output.members() as f32 - 1.0).sqrt();
        for _ in 0..STEPS {
            evaluator.state.budget.spend(2 * pass);
            let length = self.aim(simd, evaluator, &node.guess);
            // d·p is at least `constant` plus the sum of the candidates' costs.
            let (mut constant, mut error) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
            for (vector, envelope) in self.envelopes.iter().enumerate() {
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
        evaluator.additive_cutoff - self.free_gain
    }

    /// Sets the gains to the central model's signed summands. Returns whether the node's best passes the cutoff.
    #[inline(always)]
    fn take_central_gains(&mut self, table: &BlockTable<'_>, node: &Node, evaluator: &Evaluator<'_>) -> bool {
        let (gains, sign) = (&mut self.knapsack.gains, evaluator.sign);
        gains.resize(node.candidates.len() + LANES, 0.0);
        let (mut best, mut size) = (sign * table.central_base, 1.0 + table.central_base.abs());
        for places in &node.blocks {
            let mut greatest = f64::NEG_INFINITY;
            for (gain, &candidate) in gains[places.clone()].iter_mut().zip(&node.candidates[places.clone()]) {
                let own = sign * table.central(candidate);
                (*gain, greatest) = (own as f32, if own > greatest { own } else { greatest });
            }
            (best, size) = (best + greatest, size + greatest.abs());
        }
        self.free_gain = (sign * table.central_base + ROUNDING * size) as f32;
        sign * evaluator.output.prediction(sign * best) > evaluator.cutoff
    }

    /// Sets gains whose sum bounds the members' average prediction, from the envelopes around their links.
    #[inline(always)]
    fn take_average_gains<S: Simd>(&mut self, simd: S, table: &BlockTable<'_>, node: &Node, evaluator: &Evaluator<'_>) {
        let (sign, members) = (evaluator.sign as f32, evaluator.output.members() as f32);
        let mut constant = f32x16::splat(simd, 0.0);
        for ((weight, envelope), base) in self.weights.iter_mut().zip(&self.envelopes).zip(table.base()) {
            weight.store(envelope.slope.load(simd) * (sign / members));
            constant += (envelope.slope.load(simd) * base.load(simd) + envelope.intercept.load(simd)) * sign
                + envelope.error.load(simd);
        }
        dot_each(simd, table, node, &self.weights, &mut self.knapsack.gains);
        self.free_gain = constant.reduce_sum() / members;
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

    /// Around what this measure takes the variance of.
    #[inline(always)]
    fn find_envelopes<S: Simd>(&mut self, simd: S, evaluator: &Evaluator<'_>, measure: Measure) {
        for (vector, mask) in evaluator.output.mask().iter().enumerate() {
            let (low, high) = (self.extremes[0][vector].load(simd), self.extremes[1][vector].load(simd));
            self.envelopes[vector] = match measure {
                Measure::Variance => evaluator.output.family().envelope(simd, low, high, mask.load(simd)),
                Measure::LogitVariance => Envelope::of_identity(mask.load(simd)),
            };
        }
    }

    /// Points the direction at the deviations of the members at `sums`, and returns their length.
    #[inline(always)]
    fn aim<S: Simd>(&mut self, simd: S, evaluator: &Evaluator<'_>, sums: &[Lanes]) -> f32 {
        for ((direction, envelope), sum) in self.direction.iter_mut().zip(&self.envelopes).zip(sums) {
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
        for (vector, envelope) in self.envelopes.iter().enumerate() {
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

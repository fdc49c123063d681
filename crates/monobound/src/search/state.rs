//! What every search keeps track of: the incumbent, which is the best witness so far, and the work left.

use super::budget::Budget;
use super::{Bound, Score, Settings, Stop, Witness};
use crate::encode::{Encoder, Value};
use crate::order::Side;

pub(super) struct SearchState<'a> {
    pub settings: &'a Settings,
    pub side: Side,
    pub iterations: u64,
    pub budget: Budget,
    pub encoder: &'a Encoder,
    row: &'a [Value],
    incumbent: Option<Witness>,
}

impl<'a> SearchState<'a> {
    pub(crate) fn new(encoder: &'a Encoder, settings: &'a Settings, row: &'a [Value], side: Side) -> Self {
        Self { settings, side, iterations: 0, budget: Budget::new(settings.budget), encoder, row, incumbent: None }
    }

    /// Whether the work is spent, or the decision that is all that was asked for is settled.
    pub(crate) fn is_over(&self) -> bool {
        self.budget.left() == 0 || self.is_settled()
    }

    pub(crate) fn is_settled(&self) -> bool {
        let settles = |threshold| self.incumbent.as_ref().is_some_and(|best| self.side.settles(best.mean, threshold));
        self.settings.settle.is_some_and(settles)
    }

    pub(crate) fn incumbent(&self) -> Option<&Witness> {
        self.incumbent.as_ref()
    }

    /// The mean, times the side's sign, below which a point is of no use.
    fn cutoff(&self) -> f64 {
        let best = self.incumbent.as_ref().map(|best| best.mean);
        best.into_iter()
            .chain(self.settings.settle)
            .map(|mean| self.side.sign() * mean)
            .fold(f64::NEG_INFINITY, f64::max)
    }

    /// Whether a witness with this mean would be tighter than the best so far, and settle what is to be settled.
    pub(crate) fn could_use(&self, mean: f64) -> bool {
        self.is_tighter(mean) && self.settings.settle.is_none_or(|threshold| self.side.settles(mean, threshold))
    }

    pub(crate) fn is_tighter(&self, mean: f64) -> bool {
        self.incumbent.as_ref().is_none_or(|best| self.side.sign() * mean > self.side.sign() * best.mean)
    }

    /// Whether a point with this score, from plain scoring, would be the best witness so far if training covers it.
    pub(crate) fn is_improved_by(&self, score: &Score) -> bool {
        score.uncertainty < self.settings.epsilon && self.is_tighter(score.mean)
    }

    /// Makes a point that is ordered against the row the incumbent, if it is the best witness so far.
    pub(crate) fn offer(&mut self, point: &[Value], score: &Score) -> bool {
        if !self.is_improved_by(score) {
            return false;
        }
        let (spec, mut values) = (self.encoder.spec(), point.to_vec());
        spec.follow(&mut values);
        // The domain keeps to the ranges of sums and formulas, but not out of their gaps; and a climb may leave it.
        let is_better = self.encoder.unsupported(&values).is_none() && spec.keeps_directions(self.row, &values);
        if is_better {
            self.incumbent = Some(Witness { values, mean: score.mean, variance: score.variance });
        }
        is_better
    }

    /// `exhausted` says that no point above the [`cutoff`](Self::cutoff) is left.
    pub(crate) fn finish(self, exhausted: bool) -> Bound {
        let best = self.incumbent.as_ref().map_or(f64::NEG_INFINITY, |best| self.side.sign() * best.mean);
        let stop = match exhausted {
            true if best >= self.cutoff() => Stop::Proven,
            true => Stop::DecisionSettled,
            false if self.is_settled() => Stop::DecisionSettled,
            false => self.budget.stop(),
        };
        let (iterations, evaluations) = (self.iterations, self.budget.spent());
        Bound { witness: self.incumbent, stop, iterations, evaluations }
    }
}

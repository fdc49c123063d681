//! What every search keeps track of: the best witness so far, and the work left.

use super::{Bound, Score, Settings, Witness};
use crate::encode::Value;
use crate::order::Side;

/// Work is counted in ticks, and scoring a point takes this many. A bounding step takes one for each value it looks at.
pub(super) const EVALUATION: u64 = 4;

pub(super) struct Quest<'a> {
    pub settings: &'a Settings,
    pub side: Side,
    pub iterations: u64,
    best: Option<Witness>,
    ticks: u64,
}

impl<'a> Quest<'a> {
    pub fn new(settings: &'a Settings, side: Side) -> Self {
        Self { settings, side, iterations: 0, best: None, ticks: 0 }
    }

    pub fn spend(&mut self, ticks: u64) {
        self.ticks += ticks;
    }

    pub fn evaluations_left(&self) -> u64 {
        self.settings.budget.saturating_sub(self.ticks.div_ceil(EVALUATION))
    }

    /// Whether the work is spent, or the decision that is all that was asked for is settled.
    pub fn is_over(&self) -> bool {
        let settles = |threshold| self.best.as_ref().is_some_and(|best| self.side.settles(best.mean, threshold));
        self.evaluations_left() == 0 || self.settings.settle.is_some_and(settles)
    }

    pub fn best(&self) -> Option<&Witness> {
        self.best.as_ref()
    }

    /// The mean, times the side's sign, below which a point is of no use.
    pub fn bar(&self) -> f64 {
        let best = self.best.as_ref().map(|best| best.mean);
        best.into_iter()
            .chain(self.settings.settle)
            .map(|mean| self.side.sign() * mean)
            .fold(f64::NEG_INFINITY, f64::max)
    }

    /// Whether a witness with this mean would be tighter than the best so far, and settle what is to be settled.
    pub fn could_use(&self, mean: f64) -> bool {
        self.is_tighter(mean) && self.settings.settle.is_none_or(|threshold| self.side.settles(mean, threshold))
    }

    fn is_tighter(&self, mean: f64) -> bool {
        self.best.as_ref().is_none_or(|best| self.side.sign() * mean > self.side.sign() * best.mean)
    }

    /// Whether a point of the domain with this score, from plain scoring, would be the best witness so far.
    pub fn is_bettered_by(&self, score: &Score) -> bool {
        score.uncertainty < self.settings.epsilon && self.is_tighter(score.mean)
    }

    pub fn accept(&mut self, point: &[Value], score: &Score) {
        self.best = Some(Witness { values: point.to_vec(), mean: score.mean, variance: score.variance });
    }

    /// `exhausted` says that no point above the [`bar`](Self::bar) is left.
    pub fn finish(self, exhausted: bool) -> Bound {
        let best = self.best.as_ref().map_or(f64::NEG_INFINITY, |best| self.side.sign() * best.mean);
        let exact = exhausted && best >= self.bar();
        Bound { witness: self.best, exact, iterations: self.iterations, evaluations: self.ticks.div_ceil(EVALUATION) }
    }
}

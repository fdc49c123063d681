//! The tolerance that a budget of referrals takes.

use monobound_support::words::rounded;
use rayon::prelude::*;

use crate::ensemble::Thresholds;
use crate::predict::Predictions;

/// The tolerance that each row needs to be decided, greatest first, with the number of cases so far.
pub(super) struct Shortfalls(Vec<(f64, f64)>);

impl Shortfalls {
    pub(super) fn new(predictions: &Predictions<'_>, thresholds: Thresholds, counts: &[f64]) -> Self {
        let decider = predictions.decider_at(thresholds);
        let shortfalls = predictions.iter().map(|row| decider.shortfall(row.score.mean, row.bounds()));
        let mut all: Vec<(f64, f64)> = shortfalls.zip(counts.iter().copied()).collect();
        all.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        (1..all.len()).for_each(|at| all[at].1 += all[at - 1].1);
        Self(all)
    }

    fn cases(&self) -> f64 {
        self.0[self.0.len() - 1].1
    }

    /// A budget, to the nearest case.
    pub(super) fn allowed(&self, share: f64) -> f64 {
        (share * self.cases()).round().min(self.cases() - 1.0) / self.cases()
    }

    /// The share that a tolerance refers.
    pub(super) fn referred(&self, tolerance: f64) -> f64 {
        let referred = &self.0[..self.0.partition_point(|&(shortfall, _)| shortfall > tolerance)];
        referred.last().map_or(0.0, |&(_, cases)| cases / self.cases())
    }

    /// About the least tolerance that refers no more than this share, in few digits; `None` if none does.
    pub(super) fn tolerance(&self, share: f64) -> Option<f64> {
        let first_decided = self.0.partition_point(|&(_, cases)| cases / self.cases() <= self.allowed(share));
        let needed = self.0[first_decided].0.max(0.0);
        // A little over half a unit in the fourth digit, so that rounding to four digits rounds up.
        let margin = 0.51 * libm::pow(10.0, libm::log10(needed).floor() - 3.0);
        (needed < f64::INFINITY).then(|| rounded(needed + margin, 4))
    }
}

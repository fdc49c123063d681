//! The values of ε and the thresholds that figures range over, and the decisions that a policy can give.

use monobound_support::words::{fixed, short};

use crate::encode::{Distribution, Doubt};
use crate::ensemble::Thresholds;
use crate::predict::{Decision, Prediction, Predictions};
use crate::spec::Task;

/// The multiples of ε at which the unsure share is given.
const EPSILON_STEPS: [f64; 7] = [0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0];
/// The thresholds for a probability. For a quantity they are these quantiles of the predictions.
const THRESHOLDS: [f64; 10] = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];

impl Predictions<'_> {
    /// Each row's decision; empty without a threshold.
    pub(super) fn decisions(&self) -> Vec<Decision> {
        self.decider().map_or_else(Vec::new, |decider| self.iter().map(|row| row.decided_by(&decider)).collect())
    }

    /// The policy's bands from the lowest up, and then a referral; none without a threshold.
    pub(super) fn possible_decisions(&self) -> impl Iterator<Item = Decision> + Clone + use<> {
        let thresholds = self.decider().and(self.policy().thresholds).into_iter();
        thresholds.flat_map(|thresholds| Decision::bands(thresholds).iter().copied().chain([Decision::Refer]))
    }

    /// A range of ε around the one in force.
    pub(in crate::review) fn epsilons(&self) -> [f64; 7] {
        let epsilon = self.policy().epsilon;
        EPSILON_STEPS.map(
            |step| {
                if step == 1.0 { epsilon } else { short(step * epsilon).parse().unwrap_or(step * epsilon) }
            },
        )
    }

    /// A range of thresholds, with the policy's.
    pub(in crate::review) fn thresholds(&self) -> Vec<f64> {
        let mut thresholds = THRESHOLDS.to_vec();
        if self.ensemble.encoder().spec().task() == Task::Regression {
            let means = Distribution::new(self.iter().map(|row| row.score.mean));
            let rounded = |&share: &f64| fixed(means.quantile(share)?, 10.0 * self.ensemble.unit()).parse().ok();
            thresholds = THRESHOLDS.iter().filter_map(rounded).collect();
        }
        thresholds.extend(self.policy().thresholds.into_iter().flat_map(Thresholds::ends));
        thresholds.sort_by(f64::total_cmp);
        thresholds.dedup();
        thresholds
    }
}

impl Prediction<'_> {
    /// Whether the row would be unsure at another ε.
    pub(in crate::review) fn is_unsure_at(&self, epsilon: f64) -> bool {
        self.score.uncertainty >= epsilon || self.doubt.is_some_and(|doubt| doubt != Doubt::Disagreement)
    }
}

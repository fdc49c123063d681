//! What the paper's rule cannot allow for: a fixed ε that does not suit, and decisions without a margin.

use std::collections::BTreeMap;

use monobound_support::words::{percent, rounded};

use super::{Decision, Predictions};
use crate::encode::Doubt;
use crate::ensemble::{Measure, Policy};
use crate::order::Side;
use crate::spec::Task;

/// With more than this share of the rows in doubt, ε is called too fine.
const NEARLY_ALL: f64 = 0.8;

#[derive(Clone, Debug, Default)]
pub(super) struct Advice {
    /// Decisions whose bound lies within two of its standard deviations of a threshold.
    pub close_calls: usize,
    task: Task,
    /// How many of the rows where the members disagree would be confident from each [`round_epsilon`] on.
    doubts: BTreeMap<i32, usize>,
}

impl Advice {
    pub(crate) fn add(&mut self, predictions: &Predictions<'_>) {
        self.task = predictions.ensemble.encoder().spec().task();
        for row in predictions.iter().filter(|row| row.doubt == Some(Doubt::Disagreement)) {
            *self.doubts.entry(rung_above(row.score.uncertainty)).or_default() += 1;
        }
        let Some(decider) = predictions.decider() else { return };
        for row in predictions.iter().filter(|row| row.decided_by(&decider) != Decision::Refer) {
            let is_close = |&side: &Side| {
                let witness = row.search(side).and_then(|search| search.witness.as_ref());
                let (bound, variance) =
                    witness.map_or((row.score.mean, row.score.variance), |at| (at.mean, at.variance));
                let threshold = decider.limit(decider.band(row.score.mean), side);
                threshold.is_some_and(|threshold| (bound - threshold).abs() < 2.0 * variance.sqrt())
            };
            self.close_calls += usize::from(Side::ALL.iter().any(is_close));
        }
    }

    /// Sentences on an ε that does not suit the threshold or the data, each naming one that would.
    pub(crate) fn sentences(&self, policy: &Policy, rows: usize, mut confident: usize) -> Vec<String> {
        let mut advice = Vec::new();
        let is_probability = self.task == Task::Classification && policy.measure == Measure::Variance;
        let mut thresholds = policy.thresholds.map_or(Vec::new(), |thresholds| thresholds.ends().into());
        thresholds.dedup();
        for threshold in thresholds.into_iter().filter(|_| is_probability) {
            // Two standard deviations should not span more than two thirds of the way to 0 or 1.
            let suited = (threshold.min(1.0 - threshold) / 3.0).powi(2);
            if suited > 0.0 && policy.epsilon > suited {
                advice.push(format!(
                    "Epsilon {} is too coarse for a threshold of {threshold}: a confident row may be off by {:.3}. \
                     An epsilon of {} would suit, or the logit-variance measure.",
                    rounded(policy.epsilon, 3),
                    2.0 * policy.epsilon.sqrt(),
                    round_epsilon(rung_above(suited) - 1),
                ));
            }
        }
        let disagreeing = self.doubts.values().sum::<usize>();
        if disagreeing as f64 > NEARLY_ALL * rows as f64 && rows >= 20 {
            let enough = self.doubts.iter().find(|(_, gained)| {
                confident += **gained;
                2 * confident >= rows
            });
            let suited = enough.map_or(policy.epsilon, |(&rung, _)| round_epsilon(rung));
            advice.push(format!(
                "Nearly every row is unsure: the training data cannot give the precision that epsilon {} asks for. \
                 An epsilon of {suited} would make {} of them confident, each then good to about ±{} in {}.",
                rounded(policy.epsilon, 3),
                percent(confident as f64 / rows as f64),
                rounded(2.0 * suited.sqrt(), 3),
                if policy.measure == Measure::Variance { "the prediction" } else { "the log odds" },
            ));
        }
        advice
    }
}

/// The ladder …, 0.5, 1, 2, 5, 10, …, with 1 at rung 0.
fn round_epsilon(rung: i32) -> f64 {
    rounded([1.0, 2.0, 5.0][rung.rem_euclid(3) as usize] * 10_f64.powi(rung.div_euclid(3)), 1)
}

fn rung_above(uncertainty: f64) -> i32 {
    let decade = uncertainty.log10().floor();
    let leading = uncertainty / 10_f64.powf(decade);
    3 * decade.clamp(-300.0, 300.0) as i32 + 1 + i32::from(leading >= 2.0) + i32::from(leading >= 5.0)
}

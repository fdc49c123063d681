//! Observed and predicted rates in sets of rows, as a one-way table has them.

use super::Evaluator;
use crate::predict::Predictions;

/// What came to pass in some rows. The rates are NaN when they have no weight.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Experience {
    /// Their total exposure. Without such a column, each case has one unit.
    pub exposure: f64,
    /// Their outcome for each unit of it.
    pub observed: f64,
    /// Their prediction, likewise.
    pub predicted: f64,
}

impl Evaluator<'_> {
    /// One for each of `count` sets, given the set that each row is in. `None` when the data has no outcomes.
    pub fn experience(
        &self,
        scored: &Predictions<'_>,
        sets: impl Iterator<Item = Option<usize>>,
        count: usize,
    ) -> Option<Vec<Experience>> {
        let (target, mut totals) = (&self.evidence.target, vec![[0.0; 4]; count]);
        for (row, set) in sets.enumerate().filter_map(|(row, set)| Some((row, set?))) {
            let (weight, exposure) = (target.weights[row], target.count(row) * target.exposure(row));
            let own = [exposure, weight, weight * target.values[row], weight * scored.mean(row)];
            totals[set].iter_mut().zip(own).filter(|_| weight > 0.0).for_each(|(total, own)| *total += own);
        }
        let rates = |[exposure, weight, observed, predicted]: [f64; 4]| Experience {
            exposure,
            observed: observed / weight,
            predicted: predicted / weight,
        };
        self.evidence.has_outcomes.then(|| totals.into_iter().map(rates).collect())
    }
}

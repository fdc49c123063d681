//! What each threshold on the favourable side would approve.

use monobound_support::words::percent;
use rayon::prelude::*;

use crate::ensemble::Thresholds;
use crate::order::Side;
use crate::predict::Predictions;
use crate::spec::Adverse;

/// The significant digits that the grid of thresholds gives to an ensemble's unit.
const DIGITS: f64 = 4.0;

/// The favourable side, with the threshold on the other side if there is one.
#[derive(Clone, Copy)]
pub(super) struct ApprovalSide {
    pub adverse: Adverse,
    pub second: Option<f64>,
}

/// A threshold, with sums over the cases that it approves.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cutoff {
    pub threshold: f64,
    pub cases: f64,
    /// The predicted number of bad outcomes.
    pub expected: f64,
    /// The observed number.
    pub bad: f64,
}

impl ApprovalSide {
    /// The policy's thresholds, with this as the favourable one.
    pub(super) fn thresholds(self, favourable: f64) -> Thresholds {
        self.second.map_or(favourable.into(), |second| [favourable.min(second), favourable.max(second)].into())
    }

    /// For each row that can be approved, the strictest threshold that approves it, and the row; the strictest first.
    /// Thresholds lie on a decimal grid that does not depend on these rows.
    fn entries(self, predictions: &Predictions<'_>, tolerance: f64) -> Vec<(f64, usize)> {
        let (family, sign) = (predictions.ensemble.family(), self.adverse.sign());
        let decimals = DIGITS - 1.0 - libm::log10(predictions.ensemble.unit()).floor();
        // Whole powers of ten are exact, so that a threshold is the very number that its digits spell.
        let [scale, step] = [decimals, -decimals].map(|power| libm::pow(10.0, power.max(0.0)));
        let on_grid = |index: f64| index * step / scale + 0.0;
        let entry = |row: usize| {
            let prediction = predictions.row(row);
            let bound = prediction.bound(if self.adverse == Adverse::High { Side::Upper } else { Side::Lower })?;
            let worse = sign * (sign * prediction.score.mean).max(sign * family.shifted(bound, -sign * tolerance));
            let nearest = (worse * scale / step).round();
            // A row that lies on a threshold is above it.
            let approves = (worse < on_grid(nearest)) == (self.adverse == Adverse::High);
            let threshold = on_grid(if approves { nearest } else { nearest + sign });
            let is_before_second = self.second.is_none_or(|second| sign * threshold < sign * second);
            (is_before_second && family.range().contains(&threshold)).then_some((threshold, row))
        };
        let mut entries: Vec<(f64, usize)> = (0..predictions.len()).into_par_iter().filter_map(entry).collect();
        entries.par_sort_by(|a, b| (sign * a.0).total_cmp(&(sign * b.0)));
        entries
    }

    /// The thresholds at which more cases are approved, from the strictest on. `sums` gives a row's number of cases,
    /// and its expected and observed number of bad outcomes.
    pub(super) fn cutoffs(
        self,
        predictions: &Predictions<'_>,
        tolerance: f64,
        sums: impl Fn(usize) -> [f64; 3],
    ) -> Vec<Cutoff> {
        let (mut cutoffs, mut so_far) = (Vec::<Cutoff>::new(), Cutoff::default());
        for (threshold, row) in self.entries(predictions, tolerance) {
            let [cases, expected, bad] = sums(row);
            if cases > 0.0 {
                let (cases, expected, bad) = (so_far.cases + cases, so_far.expected + expected, so_far.bad + bad);
                so_far = Cutoff { threshold, cases, expected, bad };
                cutoffs.pop_if(|last| last.threshold == threshold);
                cutoffs.push(so_far);
            }
        }
        cutoffs
    }

    /// The thresholds that come nearest to approving this share of the cases, or why none do.
    pub(super) fn approving(
        self,
        share: f64,
        predictions: &Predictions<'_>,
        tolerance: f64,
        counts: &[f64],
    ) -> Result<Thresholds, String> {
        let cutoffs = self.cutoffs(predictions, tolerance, |row| [counts[row], 0.0, 0.0]);
        let (all, most) = (counts.iter().sum::<f64>(), cutoffs.last().map_or(0.0, |last| last.cases));
        let miss = |cutoff: &&Cutoff| (cutoff.cases - share * all).abs();
        let nearest = cutoffs.iter().min_by(|a, b| miss(a).total_cmp(&miss(b))).filter(|_| most + 0.5 >= share * all);
        nearest.map(|cutoff| self.thresholds(cutoff.threshold)).ok_or_else(|| {
            let second = self.second.map_or(String::new(), |second| format!(", or need a threshold beyond {second}"));
            format!(
                "No threshold approves {} of these rows. The most is {}: the others are unusual and have no witness{second}.",
                percent(share),
                percent(most / all),
            )
        })
    }
}

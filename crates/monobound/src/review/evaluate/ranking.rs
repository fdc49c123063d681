//! How well predictions order the outcomes, for any kind of target.
//!
//! The normalised Gini coefficient is Σ wᵢwⱼ (yᵢ − yⱼ) sign(pᵢ − pⱼ) / Σ wᵢwⱼ |yᵢ − yⱼ|, over all pairs of cases. For two
//! labels it is 2 × AUC − 1, and the standard error from its influence function is DeLong's.

use rayon::prelude::*;
use serde::Serialize;

use super::band::OutcomeTest;
use crate::family::{Family, Link};
use crate::review::evidence::{Case, average, total_weight};
use crate::review::inference::{FEWEST_CASES, Z};

/// The fewest cases above the least outcome, and below the greatest, from which a standard error can be trusted.
const FEWEST_OF_A_KIND: f64 = 10.0;

/// The AUC of a probability, or the normalised Gini coefficient of a quantity.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ranking {
    /// `AUC` or `Gini`.
    pub measure: &'static str,
    /// Its value.
    pub value: f64,
    /// A 95% interval, unless there are too few rows for one.
    pub interval: Option<[f64; 2]>,
    /// What it would be on these rows if the predictions were right.
    pub expected: f64,
    /// The value, its standard error and its expected value, as Gini coefficients.
    #[serde(skip)]
    pub(super) ginis: [f64; 3],
}

/// A Gini coefficient, and each case's term in its sampling error.
pub(super) struct Gini {
    pub value: f64,
    pub influence: Vec<f64>,
    /// Its denominator.
    spread: f64,
}

impl Gini {
    /// `None` when all outcomes are equal.
    pub(crate) fn new(cases: &[Case]) -> Option<Self> {
        cases.iter().find(|case| case.outcome != cases[0].outcome)?;
        let ordered = pair_sums(cases, |case| case.predicted, |case| case.outcome);
        let all = pair_sums(cases, |case| case.outcome, |case| case.outcome);
        let spread: f64 = all.iter().sum();
        let value = ordered.iter().sum::<f64>() / spread;
        let influence = ordered.iter().zip(all).map(|(ordered, all)| 2.0 * (ordered - value * all) / spread).collect();
        value.is_finite().then_some(Self { value, influence, spread })
    }
}

/// For each case i, wᵢ Σ wⱼ (valueᵢ − valueⱼ) sign(keyᵢ − keyⱼ).
fn pair_sums(cases: &[Case], key: fn(&Case) -> f64, value: fn(&Case) -> f64) -> Vec<f64> {
    let mut order: Vec<usize> = (0..cases.len()).collect();
    order.par_sort_by(|&a, &b| key(&cases[a]).total_cmp(&key(&cases[b])));
    // About their mean, the values above a case and below it sum to minus its own.
    let (mean, total) = (average(cases, value), total_weight(cases));
    let (mut sums, mut weight_below, mut sum_below) = (vec![0.0; cases.len()], 0.0, 0.0);
    for tie in order.chunk_by(|&a, &b| key(&cases[a]) == key(&cases[b])) {
        let weight: f64 = tie.iter().map(|&at| cases[at].weight).sum();
        let sum: f64 = tie.iter().map(|&at| cases[at].weight * (value(&cases[at]) - mean)).sum();
        for &at in tie {
            let own = (value(&cases[at]) - mean) * (2.0 * weight_below + weight - total);
            sums[at] = cases[at].weight * (own - (2.0 * sum_below + sum));
        }
        (weight_below, sum_below) = (weight_below + weight, sum_below + sum);
    }
    sums
}

impl OutcomeTest<'_> {
    /// The name of the measure, and its value for a Gini coefficient.
    pub(crate) fn measure(&self) -> (&'static str, fn(f64) -> f64) {
        if self.family == Family::Bernoulli { ("AUC", |gini| (1.0 + gini) / 2.0) } else { ("Gini", |gini| gini) }
    }

    /// Whether enough cases differ in their outcomes for a standard error to be trusted.
    pub(crate) fn can_rank(&self, cases: &[Case]) -> bool {
        let has_others = |extreme: fn(f64, f64) -> f64| {
            let end = cases.iter().map(|case| case.outcome).reduce(extreme);
            self.evidence.size(cases.iter().filter(|case| Some(case.outcome) != end)) >= FEWEST_OF_A_KIND
        };
        self.evidence.size(cases) >= FEWEST_CASES && has_others(f64::min) && has_others(f64::max)
    }

    pub(crate) fn ranking(&self, cases: &[Case]) -> Option<Ranking> {
        let Gini { value, influence, spread } = Gini::new(cases)?;
        let error = self.evidence.error(cases.iter().map(|case| case.row).zip(influence.iter().copied()));
        // A change in the outcomes' level is the concern of calibration, and should not move this.
        let predicted = average(cases, |case| case.predicted);
        let expected_spread = match self.family.link_kind() {
            Link::Logit if self.family == Family::Bernoulli => {
                2.0 * predicted * (1.0 - predicted) * total_weight(cases).powi(2)
            }
            Link::Log => spread * predicted / average(cases, |case| case.outcome),
            Link::Logit | Link::Identity => spread,
        };
        let claimed: f64 = pair_sums(cases, |case| case.predicted, |case| case.predicted).iter().sum();
        // Where nothing varies the ratio is NaN, which this makes zero.
        let claimed = (claimed / expected_spread).max(0.0);
        let (expected, (measure, scaled)) = (claimed.min(1.0), self.measure());
        Some(Ranking {
            measure,
            value: scaled(value),
            interval: self.can_rank(cases).then(|| [-Z, Z].map(|z| scaled((value + z * error).clamp(-1.0, 1.0)))),
            expected: scaled(expected),
            ginis: [value, error, expected],
        })
    }
}

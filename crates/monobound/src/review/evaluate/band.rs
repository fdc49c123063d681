//! Some rows' predictions against their outcomes: the one test behind calibration, intervals and groups.

use serde::Serialize;
use statrs::distribution::ContinuousCDF;

use crate::ensemble::{Ensemble, Measure, Policy};
use crate::family::{Family, Link};
use crate::order::Side;
use crate::review::evidence::{Case, Evidence, average, total_weight};
use crate::review::inference::{FALSE_ALARMS, FEWEST_CASES, jeffreys, student, wilson};

/// The Jeffreys test needs no approximation, but with fewer cases than this a single outcome would decide it.
const FEWEST_FOR_A_RATE: f64 = 5.0;
/// The dispersion is a trimmed estimate. At most this many rows are trimmed for their weight, and as many more are
/// winsorised for their residual.
const MOST_TRIMMED: usize = 10;
/// A 95% interval is narrow enough to pass a model when it is at most this many times as wide as the least difference
/// that matters. It then reaches twice that difference each way.
const WIDEST_INTERVAL: f64 = 4.0;

/// Some rows' predictions, or bounds, beside their outcomes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Band {
    /// The rows, without those of weight zero.
    pub rows: usize,
    /// The least prediction or bound.
    pub from: f64,
    /// The greatest.
    pub to: f64,
    /// Their weighted mean.
    pub predicted: f64,
    /// The weighted mean outcome.
    pub observed: f64,
    /// A 95% interval for the expected outcome: Wilson's for a rate, and Student's for a quantity.
    pub interval: [f64; 2],
    /// One-sided, of the Jeffreys test for a rate and the t-test for a quantity. It is near 0 when the outcomes exceed
    /// the predictions, and near 1 when they fall short.
    pub p_value: f64,
    /// What to make of the difference.
    pub gap: Gap,
    /// Whether the interval is narrow enough for the lack of a gap to mean something.
    #[serde(skip)]
    pub(super) is_precise: bool,
    /// The difference on the scale of the link, without its sign.
    #[serde(skip)]
    pub(super) distance: f64,
}

/// How outcomes stand to predictions, or to bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// They agree, within the 95% interval.
    None,
    /// There are too few rows to judge.
    TooFewRows,
    /// They differ by more than the interval, but no more than one of so many bands does by chance.
    Chance,
    /// They differ beyond chance, but by too little to matter.
    Small,
    /// They differ beyond chance, and by enough to matter. This raises a warning.
    Clear,
}

/// What it takes for a gap to be clear.
#[derive(Clone, Copy)]
pub(super) struct Criterion {
    /// How many tests share one finding.
    pub tests: usize,
    /// The least difference that matters, as a share of the [`OutcomeTest`]'s.
    pub share: f64,
    /// For bounds: only outcomes beyond this side count against them.
    pub side: Option<Side>,
}

/// Tests whether some rows' outcomes agree with their predictions.
pub(super) struct OutcomeTest<'a> {
    pub evidence: &'a Evidence,
    pub family: Family,
    /// The least difference that matters, on the scale of the link.
    material: f64,
    /// φ in Var(y) = φ V(μ) / exposure, from all rows.
    dispersion: f64,
}

impl<'a> OutcomeTest<'a> {
    pub(crate) fn new(ensemble: &dyn Ensemble, evidence: &'a Evidence, cases: &[Case]) -> Self {
        let (family, material) = (ensemble.family(), Policy::usual(ensemble, Measure::Variance).tolerance);
        let mut test = Self { evidence, family, material, dispersion: 1.0 };
        let mut dispersion = test.robust_dispersion(cases);
        // A table with few claims, or none, shows little of how much they vary. The training data does.
        if evidence.size(cases.iter().filter(|case| case.outcome != 0.0)) < FEWEST_CASES {
            let time = |case: &Case| case.weight / evidence.target.exposure(case.row);
            let exposure = total_weight(cases) / cases.iter().map(time).sum::<f64>();
            let mean = ensemble.target_mean().unwrap_or(average(cases, |case| case.predicted));
            dispersion = dispersion.max(exposure * ensemble.target_variance() / family.variance(mean));
        }
        test.dispersion = dispersion;
        test
    }

    /// Pearson's estimate of φ: the squared residuals over what the variance function gives. The residuals are taken
    /// after a recalibration to the outcomes' mean, so that a biased model does not pass for a noisy one.
    fn robust_dispersion(&self, cases: &[Case]) -> f64 {
        let few = MOST_TRIMMED.min(cases.len() / FEWEST_CASES as usize);
        // The heaviest rows are known by their predictions, so leaving them out costs no bias.
        let rest = without_greatest(cases, few, |case| self.usual_variance(&[*case]));
        let ordinary = without_greatest(&rest, few, |case| case.weight * (case.outcome - case.predicted).abs());
        let level = self.recalibration(&ordinary);
        // A large claim is real noise. But none counts for more than all the ordinary rows together.
        let most = self.evidence.variance(residuals(&ordinary, level));
        let squares = residuals(&rest, level).map(|term| self.evidence.variance([term].into_iter()).min(most));
        (squares.sum::<f64>() / self.usual_variance(&rest)).max(0.0)
    }

    /// Recalibrates predictions so that these cases' mean is that of their outcomes: by a factor under a log link, and
    /// otherwise by a constant.
    fn recalibration(&self, cases: &[Case]) -> impl Fn(f64) -> f64 + Copy + use<> {
        let (predicted, observed) = (average(cases, |case| case.predicted), average(cases, |case| case.outcome));
        let is_ratio = self.family.link_kind() == Link::Log && predicted > 0.0;
        move |mean| if is_ratio { mean * observed / predicted } else { mean + observed - predicted }
    }

    /// The variance of the weighted sum of outcomes, by the family's variance function.
    fn usual_variance(&self, cases: &[Case]) -> f64 {
        let term = |case: &Case| {
            let variance = self.family.variance(case.predicted) / self.evidence.target.exposure(case.row);
            (case.row, case.weight * variance.sqrt())
        };
        self.dispersion * self.evidence.variance(cases.iter().map(term))
    }

    pub(crate) fn band(&self, cases: &[Case], Criterion { tests, share, side }: Criterion) -> Option<Band> {
        let predictions = || cases.iter().map(|case| case.predicted);
        let (from, to) = (predictions().reduce(f64::min)?, predictions().reduce(f64::max)?);
        let (predicted, observed) = (average(cases, |case| case.predicted), average(cases, |case| case.outcome));
        let design_effect = self.evidence.design_effect(residuals(cases, |mean| mean));
        let mut size = (self.evidence.size(cases) / design_effect).max(1.0);
        let (interval, p_value, fewest) = if self.family == Family::Bernoulli {
            (wilson(observed, size), jeffreys(predicted, observed, size), FEWEST_FOR_A_RATE)
        } else {
            let own =
                self.evidence.variance(residuals(cases, self.recalibration(cases))) * size / (size - 1.0).max(1.0);
            // A band's own spread is understated when it has few rows, or happens to miss the large claims.
            let is_unreliable = size < FEWEST_CASES || self.family.link_kind() == Link::Log;
            // The variance grows with the mean, so it is taken at the observed mean where that gives more.
            let growth = (self.family.variance(observed) / self.family.variance(predicted)).max(1.0);
            let variance = if is_unreliable { own.max(growth * self.usual_variance(cases)) } else { own };
            let error = ((variance * design_effect).sqrt() / total_weight(cases)).max(f64::MIN_POSITIVE);
            // A row with a long exposure holds many events, however few rows there are.
            if self.evidence.target.exposures.is_some() {
                size = size.max((predicted / error).powi(2));
            }
            let (student, (least, most)) = (student(size), self.family.range().into_inner());
            let reach = student.inverse_cdf(0.975) * error;
            let t = ((predicted - observed) / error).clamp(-1e6, 1e6);
            ([(observed - reach).max(least), (observed + reach).min(most)], student.cdf(t), FEWEST_CASES)
        };
        let between = |low: f64, high: f64| (self.family.link(high) - self.family.link(low)).abs().max(0.0);
        let (distance, is_enough) = (between(predicted, observed), size + 1e-6 >= fewest);
        let is_adverse = side.is_none_or(|side| side.sign() * (predicted - observed) > 0.0);
        let is_significant = 2.0 * p_value.min(1.0 - p_value) < FALSE_ALARMS / tests as f64;
        let gap = match () {
            () if !is_enough => Gap::TooFewRows,
            () if is_adverse && is_significant && distance > share * self.material => Gap::Clear,
            () if is_adverse && is_significant => Gap::Small,
            () if is_adverse && !(interval[0]..=interval[1]).contains(&predicted) => Gap::Chance,
            () => Gap::None,
        };
        let is_precise =
            is_enough && (self.material == 0.0 || between(interval[0], interval[1]) <= WIDEST_INTERVAL * self.material);
        Some(Band { rows: cases.len(), from, to, predicted, observed, interval, p_value, gap, is_precise, distance })
    }
}

/// All but the `few` cases with the greatest key, in any order.
fn without_greatest(cases: &[Case], few: usize, key: impl Fn(&Case) -> f64) -> Vec<Case> {
    let (mut keyed, kept) = (Vec::from_iter(cases.iter().map(|case| (key(case), *case))), cases.len() - few);
    if few > 0 {
        keyed.select_nth_unstable_by(kept, |a, b| a.0.total_cmp(&b.0));
    }
    keyed[..kept].iter().map(|&(_, case)| case).collect()
}

fn residuals(cases: &[Case], centre: impl Fn(f64) -> f64 + Copy) -> impl Iterator<Item = (usize, f64)> + Clone {
    cases.iter().map(move |case| (case.row, case.weight * (case.outcome - centre(case.predicted))))
}

/// Up to `count` runs of about equal weight, of cases that are ascending by prediction. Equal predictions share one.
pub(super) fn split(cases: &[Case], count: usize) -> Vec<&[Case]> {
    let share = total_weight(cases) / count as f64;
    let (mut ends, mut passed) = (vec![0; count + 1], 0.0);
    for tie in cases.chunk_by(|a, b| a.predicted == b.predicted) {
        let weight = total_weight(tie);
        ends[1 + (((passed + weight / 2.0) / share) as usize).min(count - 1)] += tie.len();
        passed += weight;
    }
    (1..=count).for_each(|run| ends[run] += ends[run - 1]);
    ends.windows(2).map(|span| &cases[span[0]..span[1]]).filter(|run| !run.is_empty()).collect()
}

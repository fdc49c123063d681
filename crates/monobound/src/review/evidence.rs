//! A table's outcomes, and how much each row is worth as evidence.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::Result;
use crate::data::Batch;
use crate::encode::{Population, Profile, Source, Target};
use crate::ensemble::Ensemble;
use crate::predict::Predictions;
use crate::resample::Resampler;
use crate::spec::Spec;

/// A prediction, or a bound, with what came to pass.
#[derive(Clone, Copy, Debug)]
pub(super) struct Case {
    pub row: usize,
    pub predicted: f64,
    pub outcome: f64,
    pub weight: f64,
}

pub(super) fn total_weight(cases: &[Case]) -> f64 {
    cases.iter().map(|case| case.weight).sum()
}

pub(super) fn average(cases: &[Case], of: impl Fn(&Case) -> f64) -> f64 {
    cases.iter().map(|case| case.weight * of(case)).sum::<f64>() / total_weight(cases)
}

/// A counted row is that many cases. The rows of a `group`, and the copies of a row, are one unit of evidence.
pub(super) struct Evidence {
    /// Without outcomes, only its counts and groups mean anything.
    pub target: Target,
    pub has_outcomes: bool,
    /// Whether these look like the very rows that the ensemble was fitted to.
    pub is_training: bool,
    /// Each row's unit, when some rows share one.
    units: Option<Vec<u32>>,
    unit_count: usize,
}

impl Evidence {
    /// A batch that has no target column, or an empty one, has no outcomes. `is_sampled` says whether they were
    /// sampled as the training rows were.
    pub(crate) fn read(
        ensemble: &dyn Ensemble,
        spec: &Spec,
        batch: &Batch<'_>,
        source: &Source<'_>,
        is_sampled: impl Fn(&Target) -> bool,
    ) -> Result<Self> {
        if !Target::is_in(spec, batch) {
            return Self::without_outcomes(spec, batch, source);
        }
        let mut target = Target::for_review(spec, batch, ensemble.labels())?;
        let is_training = is_training(ensemble, source, &target);
        if is_sampled(&target) {
            target.weight_to_population(ensemble.target_mean())?;
        }
        Ok(Self { is_training, ..Self::new(target, true, source) })
    }

    pub(crate) fn without_outcomes(spec: &Spec, batch: &Batch<'_>, source: &Source<'_>) -> Result<Self> {
        Ok(Self::new(Target::without_outcomes(spec, batch)?, false, source))
    }

    fn new(target: Target, has_outcomes: bool, source: &Source<'_>) -> Self {
        let (resampler, rows) = (Resampler::new(&source.encode(), &target), source.rows());
        let unit_count = resampler.unit_count();
        let units = (unit_count < rows).then(|| (0..rows).map(|row| resampler.unit(row) as u32).collect());
        Self { target, has_outcomes, is_training: false, units, unit_count }
    }

    /// Whether some rows share a unit.
    pub(crate) fn has_groups(&self) -> bool {
        self.units.is_some() || self.target.groups.is_some() && self.target.counts.is_some()
    }

    /// How many cases each row stands for.
    pub(crate) fn counts(&self) -> Vec<f64> {
        (0..self.target.weights.len()).map(|row| self.target.count(row)).collect()
    }

    /// The weight of each of a row's cases, apart from its exposure.
    fn importance(&self, row: usize) -> f64 {
        self.target.weights[row] / (self.target.count(row) * self.target.exposure(row))
    }

    /// Whether all cases that count at all count alike.
    pub(crate) fn has_equal_weights(&self) -> bool {
        let counted = (0..self.target.weights.len()).filter(|&row| self.target.weights[row] > 0.0);
        let weights = counted.map(|row| self.importance(row));
        weights.clone().fold(0.0, f64::max) <= (1.0 + 1e-9) * weights.fold(f64::INFINITY, f64::min)
    }

    /// For each row, how many of its cases belong to a sample of independent ones: all, or else one case of each unit,
    /// drawn without regard to its outcome.
    pub(crate) fn independent_cases(&self) -> Vec<f64> {
        let mut cases = self.counts();
        cases.iter_mut().zip(&self.target.weights).for_each(|(cases, &weight)| *cases *= f64::from(weight > 0.0));
        if !self.has_groups() {
            return cases;
        }
        // A reservoir of one case for each unit: its cases so far, and the row of the one that is kept.
        let (mut kept, mut random) = (vec![(0.0, None); self.unit_count], ChaCha8Rng::seed_from_u64(0));
        for (row, cases) in cases.iter_mut().enumerate() {
            let (seen, chosen) = &mut kept[self.units.as_ref().map_or(row, |units| units[row] as usize)];
            *seen += *cases;
            if random.random::<f64>() * *seen < std::mem::take(cases) {
                *chosen = Some(row);
            }
        }
        kept.into_iter().filter_map(|(_, chosen)| chosen).for_each(|row| cases[row] = 1.0);
        cases
    }

    /// Those of these rows that have an outcome, a weight and a prediction.
    pub(crate) fn cases(&self, rows: &[usize], predicted: impl Fn(usize) -> Option<f64>) -> Vec<Case> {
        let Target { values, weights, .. } = &self.target;
        let case =
            |&row: &usize| Some(Case { row, predicted: predicted(row)?, outcome: values[row], weight: weights[row] });
        rows.iter().filter(|&&row| self.has_outcomes && weights[row] > 0.0).filter_map(case).collect()
    }

    /// How many cases of equal weight these are worth, were they independent (Kish's effective sample size). Exposure
    /// plays no part: a long one adds evidence, and takes none from the other rows.
    pub(crate) fn size<'a>(&self, cases: impl IntoIterator<Item = &'a Case>) -> f64 {
        let add = |(sum, squares): (f64, f64), case: &Case| {
            let (count, weight) = (self.target.count(case.row), self.importance(case.row));
            (sum + count * weight, squares + count * weight * weight)
        };
        let (sum, squares) = cases.into_iter().fold((0.0, 0.0), add);
        if squares > 0.0 { sum * sum / squares } else { 0.0 }
    }

    /// The variance of a sum of rows' terms, each of mean zero, if all cases are independent.
    pub(crate) fn variance(&self, terms: impl Iterator<Item = (usize, f64)>) -> f64 {
        terms.map(|(row, term)| term * term / self.target.count(row)).sum()
    }

    /// The factor by which that variance grows because rows share units. It is never under 1.
    pub(crate) fn design_effect(&self, terms: impl Iterator<Item = (usize, f64)> + Clone) -> f64 {
        let Some(units) = &self.units else { return 1.0 };
        let mut by_unit: Vec<(u32, f64)> = terms.clone().map(|(row, term)| (units[row], term)).collect();
        by_unit.sort_by_key(|&(unit, _)| unit);
        let sums = by_unit.chunk_by(|a, b| a.0 == b.0).map(|unit| unit.iter().map(|(_, term)| term).sum::<f64>());
        (sums.map(|sum| sum * sum).sum::<f64>() / self.variance(terms)).max(1.0)
    }

    /// The standard error of such a sum.
    pub(crate) fn error(&self, terms: impl Iterator<Item = (usize, f64)> + Clone) -> f64 {
        (self.variance(terms.clone()) * self.design_effect(terms)).sqrt()
    }

    /// The share of these rows' cases that pass a test, and the effective number of cases behind it.
    pub(crate) fn share(&self, rows: &[usize], passes: impl Fn(usize) -> bool) -> (f64, f64) {
        let count = |&row: &usize| self.target.count(row);
        let cases = rows.iter().map(count).sum::<f64>().max(f64::MIN_POSITIVE);
        let share = rows.iter().filter(|&&row| passes(row)).map(count).fold(0.0, |sum, count| sum + count) / cases;
        let counted = rows.iter().filter(|row| count(row) > 0.0);
        (share, cases / self.design_effect(counted.map(|row| (*row, count(row) * (f64::from(passes(*row)) - share)))))
    }

    /// The histograms of these rows, in the bins of `like`.
    pub(crate) fn population(&self, rows: &Predictions<'_>, like: Option<&Population>) -> Population {
        let counts = self.counts();
        let weights = if self.target.is_reweighted { &self.target.weights } else { &counts };
        // The rows of a unit may have all their features in common.
        let cases = if self.units.is_some() { self.unit_count as f64 } else { counts.iter().sum() };
        let (column, means) = (|at| rows.source.column(at).into_owned(), rows.iter().map(|row| row.score.mean));
        Population::new(rows.ensemble.encoder(), column, means, (weights, cases), like)
    }

    /// The share of the cases that are unsure at this ε. A value that only rounding takes out of the training data's
    /// cover is not counted.
    pub(crate) fn unsure_share(&self, rows: &Predictions<'_>, epsilon: f64) -> f64 {
        let is_uncovered =
            |row: usize| rows.ensemble.encoder().is_clearly_unsupported(rows.source.encode_row(row).row(0));
        let is_unsure = |row: usize| {
            let scored = rows.row(row);
            scored.score.uncertainty >= epsilon || !scored.is_confident() && is_uncovered(row)
        };
        let weights = if self.target.is_reweighted { self.target.weights.clone() } else { self.counts() };
        let unsure = (0..rows.len()).filter(|&row| is_unsure(row)).fold(0.0, |sum, row| sum + weights[row]);
        unsure / weights.iter().sum::<f64>()
    }
}

/// Whether the rows have the training data's number, and its mean of the target and of each feature.
fn is_training(ensemble: &dyn Ensemble, source: &Source<'_>, target: &Target) -> bool {
    let is_near = |mean: f64, known: f64, size: f64| (mean - known).abs() <= 1e-9 * size;
    let has_mean = |(position, profile): (usize, &Profile)| {
        let (feature, column) = (&ensemble.encoder().spec().features()[position], source.column(position));
        let quantities = column.iter().zip(&target.weights).filter(|(value, _)| value.is_quantity());
        let (sum, total) = quantities.fold((0.0, 0.0), |(sum, total), (value, weight)| {
            (sum + weight * feature.number(value.height()), total + weight)
        });
        profile
            .mean
            .zip(profile.range)
            .is_none_or(|(mean, [low, high])| is_near(sum / total, mean, low.abs() + high.abs()))
    };
    let rows = target.weights.iter().filter(|&&weight| weight > 0.0).count();
    ensemble.certified().is_none_or(|model| model.training().rows == rows)
        && ensemble.target_mean().is_some_and(|mean| is_near(target.moments().0, mean, mean.abs() + ensemble.unit()))
        && ensemble.encoder().profiles().iter().enumerate().all(has_mean)
}

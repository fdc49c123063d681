//! A table's outcomes, and how much each row is worth as evidence.

use crate::Result;
use crate::data::Batch;
use crate::encode::{Population, Source, Target};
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
        if is_sampled(&target) {
            target.weight_to_population(ensemble.target_mean())?;
        }
        Ok(Self::new(target, true, source))
    }

    pub(crate) fn without_outcomes(spec: &Spec, batch: &Batch<'_>, source: &Source<'_>) -> Result<Self> {
        Ok(Self::new(Target::without_outcomes(spec, batch)?, false, source))
    }

    fn new(target: Target, has_outcomes: bool, source: &Source<'_>) -> Self {
        let (resampler, rows) = (Resampler::new(&source.encode(), &target), source.rows());
        let unit_count = resampler.unit_count();
        let units = (unit_count < rows).then(|| (0..rows).map(|row| resampler.unit(row) as u32).collect());
        Self { target, has_outcomes, units, unit_count }
    }

    /// Those of these rows that have an outcome, a weight and a prediction.
    pub(crate) fn cases(&self, rows: &[usize], predicted: impl Fn(usize) -> Option<f64>) -> Vec<Case> {
        let Target { values, weights, .. } = &self.target;
        let case =
            |&row: &usize| Some(Case { row, predicted: predicted(row)?, outcome: values[row], weight: weights[row] });
        rows.iter().filter(|&&row| self.has_outcomes && weights[row] > 0.0).filter_map(case).collect()
    }

    /// How many cases of equal weight these are worth, were they independent (Kish's effective sample size).
    pub(crate) fn size<'a>(&self, cases: impl IntoIterator<Item = &'a Case>) -> f64 {
        let add = |(sum, squares): (f64, f64), case: &Case| {
            (sum + case.weight, squares + case.weight.powi(2) / self.target.count(case.row))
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
        let counts: Vec<f64> = (0..rows.len()).map(|row| self.target.count(row)).collect();
        let weights = if self.target.is_reweighted { &self.target.weights } else { &counts };
        // The rows of a unit may have all their features in common.
        let cases = if self.units.is_some() { self.unit_count as f64 } else { counts.iter().sum() };
        let (column, means) = (|at| rows.source.column(at).into_owned(), rows.iter().map(|row| row.score.mean));
        Population::new(rows.ensemble.encoder(), column, means, (weights, cases), like)
    }
}

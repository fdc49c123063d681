//! How much evidence each row is, and the random weights and folds that follow from it.
//!
//! A *unit* is one independent piece of evidence: the rows of a `group`, or the copies of a row, or else one row. A row
//! with a `count` holds that many units. Every fit, ours or an outside learner's, resamples units rather than rows.

mod copies;
mod draws;
mod near;
#[cfg(test)]
mod tests;
mod wild;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand_distr::{Binomial, Distribution};

pub(crate) use wild::wild_rows;

use crate::encode::{Rows, Target};
use crate::family::Family;

/// Bayesian-bootstrap weights that respect a table's groups, copies and counts.
#[derive(Clone, Debug)]
pub struct Resampler {
    /// They sum to the [`evidence`](Self::evidence).
    weights: Vec<f32>,
    /// `None` when no two rows share a unit.
    units: Option<Units>,
    counts: Option<Vec<f64>>,
    /// Kish's effective number of cases, were they all independent.
    cases: f64,
    /// Rows whose target may be an error, ascending.
    wild: Vec<usize>,
    /// Factors that take rows which were sampled by outcome to the population.
    to_population: Option<Vec<f64>>,
}

/// Each row's unit, numbered from 0 in order of appearance.
#[derive(Clone, Debug)]
struct Units {
    of_row: Vec<u32>,
    count: usize,
}

impl Units {
    /// From any small numbers that are equal within a unit.
    fn new(names: &[u32]) -> Self {
        let mut numbers = vec![None; names.iter().max().map_or(0, |&last| last as usize + 1)];
        let mut count = 0;
        let number = |&name: &u32| {
            *numbers[name as usize].get_or_insert_with(|| {
                count += 1;
                count - 1
            })
        };
        Self { of_row: names.iter().map(number).collect(), count: count as usize }
    }
}

impl Resampler {
    /// For the rows and the target of one [`Sample`](crate::encode::Sample).
    pub fn new(rows: &Rows, target: &Target) -> Self {
        let units = match (&target.groups, &target.counts) {
            (Some(groups), _) => Some(Units::new(groups)),
            // Whoever counted the cases has said how many are distinct.
            (None, Some(_)) => None,
            (None, None) => copies::originals(rows, target).map(|originals| Units::new(&originals)),
        };
        let sum = |of: &dyn Fn(usize) -> f64| (0..rows.len()).map(|row| target.count(row) * of(row)).sum::<f64>();
        let importance = |row: usize| target.weights[row] / (target.count(row) * target.exposure(row));
        let total = sum(&importance);
        let cases = sum(&|row| (importance(row) / total).powi(2)).recip();
        let evidence = units.as_ref().map_or(cases, |units| cases * units.count as f64 / sum(&|_| 1.0));
        let scale = evidence / target.weights.iter().sum::<f64>();
        Self {
            weights: target.weights.iter().map(|weight| (scale * weight) as f32).collect(),
            units,
            counts: target.counts.clone(),
            cases,
            wild: wild_rows(target),
            to_population: target.base_rate.map(|_| target.odds_factors(target.shift_to_population())),
        }
    }

    /// One member's row weights, for a learner that takes them. Their mean over the cases is 1, and under a
    /// `base_rate` they restore it.
    pub fn member_weights(&self, seed: u64, member: usize) -> Vec<f64> {
        let mut drawn = self.draw_member(seed, member);
        drawn.iter_mut().zip(self.to_population.iter().flatten()).for_each(|(weight, factor)| *weight *= factor);
        let cases = self.counts.as_ref().map_or(drawn.len() as f64, |counts| counts.iter().sum());
        let scale = cases / drawn.iter().sum::<f64>();
        drawn.into_iter().map(|weight| scale * weight).collect()
    }

    /// Each row's weight in the log likelihood, on the scale against which a prior is weighed.
    pub(crate) fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// About how many independent cases the table holds.
    pub(crate) fn evidence(&self) -> f64 {
        self.weights.iter().copied().map(f64::from).sum()
    }

    /// A number that a row shares with the others of its unit. It is less than the number of rows.
    pub(crate) fn unit(&self, row: usize) -> usize {
        self.units.as_ref().map_or(row, |units| units.of_row[row] as usize)
    }

    /// How many distinct [`unit`](Self::unit) numbers there are.
    pub(crate) fn unit_count(&self) -> usize {
        self.units.as_ref().map_or(self.weights.len(), |units| units.count)
    }

    /// How many independent draws a row holds. The cases of a group share one.
    pub(crate) fn draws_in(&self, row: usize) -> f64 {
        self.counts.as_ref().filter(|_| self.units.is_none()).map_or(1.0, |counts| counts[row])
    }

    /// For each of `count` folds, the share of each row's weight that it holds. A unit lies whole in one fold, so a
    /// share is 0 or 1, except that the cases of a counted row are dealt out one by one.
    pub fn folds(&self, count: usize, seed: u64) -> Vec<Vec<f32>> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut fold_of: Vec<usize> = (0..self.unit_count()).map(|unit| unit % count).collect();
        fold_of.shuffle(&mut random);
        let mut folds = vec![vec![0.0; self.weights.len()]; count];
        for row in 0..self.weights.len() {
            let cases = self.draws_in(row);
            if cases == 1.0 {
                folds[fold_of[self.unit(row)]][row] = 1.0;
                continue;
            }
            let mut left = cases as u64;
            for (at, shares) in folds.iter_mut().enumerate() {
                let dealt = Binomial::new(left, 1.0 / (count - at) as f64).map_or(0, |law| law.sample(&mut random));
                shares[row] = (dealt as f64 / cases) as f32;
                left -= dealt;
            }
        }
        folds
    }

    /// How many cases a row stands for.
    pub(crate) fn cases_in(&self, row: usize) -> f64 {
        self.counts.as_ref().map_or(1.0, |counts| counts[row])
    }

    /// The rows whose target may be an error, ascending.
    pub(crate) fn wild(&self) -> &[usize] {
        &self.wild
    }

    /// The sums of the squares and of the fourth powers of the units' parts in Σ term(row), where each term has a mean of
    /// zero and includes its row's weight. The first is the sampling variance.
    pub(crate) fn moments_of_sum(&self, term: impl Fn(usize) -> f64) -> [f64; 2] {
        let mut sums = vec![0.0; self.unit_count()];
        (0..self.weights.len()).for_each(|row| sums[self.unit(row)] += term(row));
        sums.iter().enumerate().fold([0.0; 2], |[squares, fourths], (unit, sum)| {
            let square = sum * sum / self.draws_in(unit);
            [squares + square, fourths + square * square / self.draws_in(unit)]
        })
    }

    /// That variance if every case were a unit.
    pub(crate) fn variance_if_independent(&self, term: impl Fn(usize) -> f64) -> f64 {
        (0..self.weights.len()).map(|row| term(row).powi(2) / self.cases_in(row)).sum()
    }

    /// The φ by which the weighted loss is divided, so that its curvature equals the variance of its gradient:
    ///
    /// φ = Var(Σ w ∂loss/∂η) / Σ w ∂²loss/∂η².
    ///
    /// That is a regression's noise, the overdispersion of counts, and the design effect of groups and copies, all in
    /// one. Unlike the mean Pearson residual, it is not ruled by a few rows of tiny exposure. The fit that gave each row's
    /// `gradient` and their total `curvature` has `spent` degrees of freedom, and one with no features has the `null` φ.
    pub(crate) fn dispersion(
        &self,
        family: Family,
        gradient: impl Fn(usize) -> f64,
        curvature: f64,
        null: f64,
        spent: f64,
    ) -> f64 {
        let if_independent = match family.dispersion() {
            Some(fixed) if self.units.is_none() => return fixed,
            Some(fixed) => fixed * self.evidence() / self.cases,
            // One more residual, as large as with no features, keeps a few rows that fit exactly from looking sure.
            None => {
                let squares = self.cases * self.variance_if_independent(&gradient) / curvature;
                (squares + null) / ((self.cases - spent).max(0.0) + 1.0)
            }
        };
        let Some(units) = &self.units else { return if_independent };
        // Degrees of freedom may also be spent within units, so they are charged for at most half of them.
        let share_left = (1.0 - spent / units.count as f64).max(0.5);
        (self.moments_of_sum(gradient)[0] / (curvature * share_left)).max(if_independent)
    }
}

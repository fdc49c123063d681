//! A score that came with the table, such as that of the scorecard in use, made fit to compare with.

use super::ranking::Gini;
use crate::data::Batch;
use crate::encode::read_numbers;
use crate::family::Link;
use crate::predict::{Decision, Predictions};
use crate::review::evidence::{Case, average};
use crate::{Error, Result};

/// A score whose mean, or the odds of that, is further than this factor from the model's is not in the same units.
const SAME_UNITS: f64 = 2.0;

/// A column's scores as predictions, with NaN for a row that has none.
pub(super) struct Incumbent {
    pub means: Vec<f64>,
    /// Whether the scores were on another scale, as points are, so that only their order is used.
    pub is_ranked: bool,
}

pub(super) fn read_scores(batch: &Batch<'_>, column: &str) -> Result<Vec<f64>> {
    let scores = read_numbers(column, batch.column(column)?)?;
    if scores.iter().all(|score| score.is_nan()) {
        return Err(Error::in_column(column, "is empty, so there is no score to compare with"));
    }
    Ok(scores.into_owned())
}

impl Incumbent {
    /// Scores on another scale take the model's own predictions, rank for rank. They point the way that agrees with
    /// the model, and the outcomes play no part in either choice.
    pub(super) fn new(scores: &[f64], predictions: &Predictions<'_>) -> Self {
        let case = |row: usize| Case { row, predicted: scores[row], outcome: predictions.mean(row), weight: 1.0 };
        let mut cases = Vec::from_iter((0..scores.len()).filter(|&row| !scores[row].is_nan()).map(case));
        let agrees = Gini::new(&cases).is_none_or(|gini| gini.value >= 0.0);
        let (family, unit) = (predictions.ensemble.family(), predictions.ensemble.unit());
        let (score, mean) = (average(&cases, |case| case.predicted), average(&cases, |case| case.outcome));
        let is_near = match family.link_kind() {
            Link::Logit | Link::Log => (family.link(score) - family.link(mean)).abs() <= SAME_UNITS.ln(),
            Link::Identity => (score - mean).abs() <= unit,
        };
        let mut means = scores.to_vec();
        if agrees && is_near && cases.iter().all(|case| family.range().contains(&case.predicted)) {
            return Self { means, is_ranked: false };
        }
        let mut own = Vec::from_iter(cases.iter().map(|case| case.outcome));
        own.sort_by(|a, b| if agrees { a.total_cmp(b) } else { b.total_cmp(a) });
        cases.sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
        cases.iter_mut().zip(own).for_each(|(case, mean)| case.outcome = mean);
        for tie in cases.chunk_by(|a, b| a.predicted == b.predicted) {
            let mean = average(tie, |case| case.outcome);
            tie.iter().for_each(|case| means[case.row] = mean);
        }
        Self { means, is_ranked: true }
    }

    /// The best-scored of these rows that come nearest to this number of cases. Equal scores go together.
    pub(super) fn best(&self, rows: &[usize], side: Decision, cases: f64, count: impl Fn(usize) -> f64) -> Vec<usize> {
        let (mut ranked, sign) = (rows.to_vec(), if side == Decision::Below { 1.0 } else { -1.0 });
        ranked.sort_by(|&a, &b| (sign * self.means[a]).total_cmp(&(sign * self.means[b])));
        let mut so_far = 0.0;
        let fits = |tie: &&[usize]| {
            let size: f64 = tie.iter().map(|&row| count(row)).sum();
            so_far += size;
            so_far - size / 2.0 < cases
        };
        ranked.chunk_by(|&a, &b| self.means[a] == self.means[b]).take_while(fits).flatten().copied().collect()
    }
}

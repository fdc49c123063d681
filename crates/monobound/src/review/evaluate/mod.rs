//! How an ensemble fares on a table: accuracy, calibration, doubt, referrals, and whether its bounds were borne out.

mod groups;
mod metrics;
mod tables;

use rayon::prelude::*;
use serde::Serialize;

pub use groups::Groups;
pub use metrics::{Band, Metrics};

use super::sampling::require_rows;
use crate::data::Batch;
use crate::encode::{Distribution, Doubt, Target};
use crate::ensemble::{Ensemble, Measure};
use crate::order::Side;
use crate::predict::{Decision, PredictOptions, Prediction, Predictions, Predictor};
use crate::search::SearchOptions;
use crate::spec::Task;
use crate::{Progress, Result};
use metrics::Case;
use monobound_support::words::{fixed, short};

/// The multiples of ε at which the unsure share is given.
const EPSILON_STEPS: [f64; 7] = [0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0];
/// The thresholds for a probability. For a quantity they are these quantiles of the predictions.
const THRESHOLDS: [f64; 10] = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];

/// How to evaluate.
#[derive(Clone, Debug, Default)]
pub struct EvaluateOptions {
    /// A threshold to add to the usual range.
    pub threshold: Option<f64>,
    /// A column of the batch by whose values to repeat every figure.
    pub by: Option<String>,
    /// What counts as confident, and how to search.
    pub search: SearchOptions,
}

/// The figures for a table, and for each group of its rows. Its `Display` is a few tables with sentences.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// What is compared with ε.
    pub measure: Measure,
    /// The ε in force.
    pub epsilon: f64,
    /// The threshold that was asked for.
    pub threshold: Option<f64>,
    /// All rows.
    #[serde(flatten)]
    pub overall: Figures,
    /// The column that makes the groups.
    pub by: Option<String>,
    /// Each group's value of it, and its figures.
    pub groups: Vec<GroupFigures>,
}

/// One group of rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GroupFigures {
    /// The value that its rows share.
    pub group: String,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
}

/// The figures for some rows. Whatever involves outcomes uses the spec's weights; counts and shares of rows do not.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// The rows.
    pub rows: usize,
    /// Those that are not confident.
    pub unsure: usize,
    /// The accuracy of the mean, if there are outcomes.
    #[serde(flatten)]
    pub metrics: Option<Metrics>,
    /// All predictions beside all outcomes.
    pub outcomes: Option<Band>,
    /// The same in bands, from the lowest predictions up.
    pub calibration: Vec<Band>,
    /// The unsure share over a range of ε.
    pub epsilons: Vec<AtEpsilon>,
    /// What becomes of the unsure rows over a range of thresholds.
    pub thresholds: Vec<AtThreshold>,
    #[serde(skip)]
    unit: f64,
}

/// The unsure rows at one ε.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AtEpsilon {
    /// The ε.
    pub epsilon: f64,
    /// The rows that would not be confident.
    pub unsure: usize,
    /// Their share of all rows.
    pub unsure_share: f64,
}

/// The unsure rows at one threshold.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AtThreshold {
    /// The threshold.
    pub threshold: f64,
    /// The unsure rows that a lower bound puts above it.
    pub above: usize,
    /// Those that an upper bound puts below it.
    pub below: usize,
    /// Those left undecided.
    pub referred: usize,
    /// Their share of all rows.
    pub referred_share: f64,
    /// The lower bounds of the rows put above, beside their outcomes.
    pub above_outcomes: Option<Band>,
    /// The upper bounds of the rows put below, beside their outcomes.
    pub below_outcomes: Option<Band>,
}

/// Scores and bounds a batch that holds the spec's target, and evaluates the results.
///
/// # Errors
/// Those of [`Target::read`], [`Groups::read`], [`Predictor::new`] and [`Predictor::predict`].
pub fn evaluate(
    ensemble: &dyn Ensemble,
    batch: &Batch<'_>,
    options: &EvaluateOptions,
    progress: &dyn Progress,
) -> Result<Evaluation> {
    let EvaluateOptions { threshold, by, search } = options.clone();
    let predictor = Predictor::new(ensemble, &PredictOptions { threshold, search, ..PredictOptions::default() })?;
    require_rows(batch.rows())?;
    let target = Target::read(ensemble.encoder().spec(), batch, ensemble.labels())?;
    let groups = by.map(|column| Groups::read(batch, &column)).transpose()?;
    predictor.predict(batch, progress)?.evaluate(Some(&target), groups.as_ref())
}

impl Predictions<'_> {
    /// Evaluates these results without searching again. Without a target, it gives all that needs no outcomes.
    ///
    /// # Errors
    /// [`Error::Data`](crate::Error::Data) when there are no rows.
    pub fn evaluate(&self, target: Option<&Target>, groups: Option<&Groups>) -> Result<Evaluation> {
        require_rows(self.len())?;
        let evaluator = Evaluator {
            predictions: self.iter().collect(),
            target,
            epsilons: self.epsilons(),
            thresholds: self.thresholds(),
            unit: self.ensemble.unit(),
        };
        let members = groups.map_or(&[][..], |groups| &groups.members);
        let of_group = |(group, rows): &(String, Vec<usize>)| GroupFigures {
            group: group.clone(),
            figures: evaluator.figures(rows),
        };
        Ok(Evaluation {
            measure: self.options.search.measure,
            epsilon: self.epsilon,
            threshold: self.options.threshold,
            overall: evaluator.figures(&(0..self.len()).collect::<Vec<_>>()),
            by: groups.map(|groups| groups.column.clone()),
            groups: members.par_iter().map(of_group).collect(),
        })
    }

    /// A range of ε around the one in force.
    pub(super) fn epsilons(&self) -> [f64; 7] {
        EPSILON_STEPS.map(|step| {
            if step == 1.0 { self.epsilon } else { short(step * self.epsilon).parse().unwrap_or(step * self.epsilon) }
        })
    }

    fn thresholds(&self) -> Vec<f64> {
        let mut thresholds = THRESHOLDS.to_vec();
        if self.ensemble.encoder().spec().task() == Task::Regression {
            let means = Distribution::new(self.iter().map(|row| row.score.mean));
            let rounded = |&share: &f64| fixed(means.quantile(share)?, 10.0 * self.ensemble.unit()).parse().ok();
            thresholds = THRESHOLDS.iter().filter_map(rounded).collect();
        }
        thresholds.extend(self.options.threshold);
        thresholds.sort_by(f64::total_cmp);
        thresholds.dedup();
        thresholds
    }
}

impl Prediction<'_> {
    /// Whether the row would be unsure at another ε.
    pub(super) fn is_unsure_at(&self, epsilon: f64) -> bool {
        self.score.uncertainty >= epsilon || self.doubt.is_some_and(|doubt| doubt != Doubt::Disagreement)
    }
}

struct Evaluator<'a> {
    predictions: Vec<Prediction<'a>>,
    target: Option<&'a Target>,
    epsilons: [f64; 7],
    thresholds: Vec<f64>,
    unit: f64,
}

impl Evaluator<'_> {
    fn figures(&self, rows: &[usize]) -> Figures {
        let unsure: Vec<usize> = rows.iter().copied().filter(|&row| !self.predictions[row].is_confident()).collect();
        let mut cases: Vec<Case> =
            rows.iter().filter_map(|&row| self.case(row, self.predictions[row].score.mean)).collect();
        cases.par_sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
        let task = self.target.map(|target| target.task).filter(|_| !cases.is_empty());
        let at_epsilon = |&epsilon: &f64| {
            let unsure = rows.iter().filter(|&&row| self.predictions[row].is_unsure_at(epsilon)).count();
            AtEpsilon { epsilon, unsure, unsure_share: unsure as f64 / rows.len() as f64 }
        };
        Figures {
            rows: rows.len(),
            unit: self.unit,
            unsure: unsure.len(),
            metrics: task.map(|task| Metrics::new(task, &cases)),
            outcomes: task.and_then(|task| Band::new(task, &cases)),
            calibration: task.map_or_else(Vec::new, |task| Band::calibration(task, &cases)),
            epsilons: self.epsilons.iter().map(at_epsilon).collect(),
            thresholds: self.thresholds.par_iter().map(|&at| self.at_threshold(at, &unsure, rows.len())).collect(),
        }
    }

    fn at_threshold(&self, threshold: f64, unsure: &[usize], rows: usize) -> AtThreshold {
        let decided = |decision: Decision, side: Side| {
            let rows = unsure.iter().filter(|&&row| self.predictions[row].decision(threshold) == decision);
            let cases: Vec<Case> =
                rows.clone().filter_map(|&row| self.case(row, self.predictions[row].bound(side)?)).collect();
            (rows.count(), self.target.and_then(|target| Band::new(target.task, &cases)))
        };
        let (above, above_outcomes) = decided(Decision::Above, Side::Lower);
        let (below, below_outcomes) = decided(Decision::Below, Side::Upper);
        let referred = unsure.len() - above - below;
        let referred_share = referred as f64 / rows as f64;
        AtThreshold { threshold, above, below, referred, referred_share, above_outcomes, below_outcomes }
    }

    fn case(&self, row: usize, predicted: f64) -> Option<Case> {
        let case = |target: &Target| Case { predicted, outcome: target.values[row], weight: target.weights[row] };
        self.target.map(case).filter(|case| case.weight > 0.0)
    }
}

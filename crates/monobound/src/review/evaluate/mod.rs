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
use crate::ensemble::{Ensemble, Policy, Thresholds};
use crate::order::Side;
use crate::predict::{Decider, Decision, PredictOptions, Prediction, Predictions, Predictor};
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
#[non_exhaustive]
pub struct EvaluateOptions {
    /// The policy and the search. Its thresholds are added to the usual range.
    pub predict: PredictOptions,
    /// A column of the batch by whose values to repeat every figure.
    pub by: Option<String>,
}

/// The figures for a table, and for each group of its rows. Its `Display` is a few tables with sentences.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The policy in force.
    #[serde(flatten)]
    pub policy: Policy,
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

/// The rows at one threshold.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AtThreshold {
    /// The threshold.
    pub threshold: f64,
    /// The unsure rows that a lower bound puts above it.
    pub above: usize,
    /// Those that an upper bound puts below it.
    pub below: usize,
    /// The rows left undecided, confident or not.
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
    let predictor = Predictor::new(ensemble, &options.predict.in_full())?;
    require_rows(batch.rows())?;
    let target = Target::for_review(ensemble.encoder().spec(), batch, ensemble.labels(), ensemble.target_mean())?;
    let groups = options.by.as_ref().map(|column| Groups::read(batch, column)).transpose()?;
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
            thresholds: self.thresholds().into_iter().map(|at| (at, self.decider_at(at))).collect(),
            unit: self.ensemble.unit(),
        };
        let members = groups.map_or(&[][..], |groups| &groups.members);
        let of_group = |(group, rows): &(String, Vec<usize>)| GroupFigures {
            group: group.clone(),
            figures: evaluator.figures(rows),
        };
        Ok(Evaluation {
            policy: self.policy().clone(),
            overall: evaluator.figures(&(0..self.len()).collect::<Vec<_>>()),
            by: groups.map(|groups| groups.column.clone()),
            groups: members.par_iter().map(of_group).collect(),
        })
    }

    /// A range of ε around the one in force.
    pub(super) fn epsilons(&self) -> [f64; 7] {
        let epsilon = self.policy().epsilon;
        EPSILON_STEPS.map(
            |step| {
                if step == 1.0 { epsilon } else { short(step * epsilon).parse().unwrap_or(step * epsilon) }
            },
        )
    }

    /// A range of thresholds, with the policy's.
    pub(super) fn thresholds(&self) -> Vec<f64> {
        let mut thresholds = THRESHOLDS.to_vec();
        if self.ensemble.encoder().spec().task() == Task::Regression {
            let means = Distribution::new(self.iter().map(|row| row.score.mean));
            let rounded = |&share: &f64| fixed(means.quantile(share)?, 10.0 * self.ensemble.unit()).parse().ok();
            thresholds = THRESHOLDS.iter().filter_map(rounded).collect();
        }
        thresholds.extend(self.policy().thresholds.into_iter().flat_map(Thresholds::ends));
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
    thresholds: Vec<(f64, Decider)>,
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
            thresholds: self
                .thresholds
                .par_iter()
                .map(|(at, decider)| self.at_threshold(*at, decider, &unsure, rows))
                .collect(),
        }
    }

    fn at_threshold(&self, threshold: f64, decider: &Decider, unsure: &[usize], rows: &[usize]) -> AtThreshold {
        let decided = |decision: Decision, side: Side| {
            let rows = unsure.iter().filter(|&&row| self.predictions[row].decided_by(decider) == decision);
            let cases: Vec<Case> =
                rows.clone().filter_map(|&row| self.case(row, self.predictions[row].bound(side)?)).collect();
            (rows.count(), self.target.and_then(|target| Band::new(target.task, &cases)))
        };
        let (above, above_outcomes) = decided(Decision::Above, Side::Lower);
        let (below, below_outcomes) = decided(Decision::Below, Side::Upper);
        let referred = rows.iter().filter(|&&row| self.predictions[row].decided_by(decider) == Decision::Refer).count();
        let referred_share = referred as f64 / rows.len() as f64;
        AtThreshold { threshold, above, below, referred, referred_share, above_outcomes, below_outcomes }
    }

    fn case(&self, row: usize, predicted: f64) -> Option<Case> {
        let case = |target: &Target| Case { predicted, outcome: target.values[row], weight: target.weights[row] };
        self.target.map(case).filter(|case| case.weight > 0.0)
    }
}

//! How well predictions match outcomes, with row weights. The definitions are scikit-learn's.

use serde::Serialize;

use crate::spec::Task;

/// Bands of about equal weight in a calibration table.
const BANDS: usize = 10;

/// A prediction, or a bound, with what came to pass.
#[derive(Clone, Copy, Debug)]
pub(super) struct Case {
    pub predicted: f64,
    pub outcome: f64,
    pub weight: f64,
}

/// The accuracy of the mean. A figure is `None` where it is undefined: with one class only, or a constant target.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Metrics {
    /// For a probability.
    Classification {
        /// The area under the ROC curve.
        auc: Option<f64>,
        /// 2 × AUC − 1.
        gini: Option<f64>,
        /// The largest gap between the two classes' distributions of the prediction.
        ks: Option<f64>,
        /// The mean negative log likelihood.
        log_loss: f64,
        /// The mean squared error.
        brier: f64,
    },
    /// For a quantity.
    Regression {
        /// The root of the mean squared error.
        rmse: f64,
        /// The mean absolute error.
        mae: f64,
        /// One less the mean squared error over the target's variance.
        r2: Option<f64>,
    },
}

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
    /// A 95% interval for the expected outcome: Wilson's for a rate, and the normal one for a quantity.
    pub interval: [f64; 2],
}

fn total_weight(cases: &[Case]) -> f64 {
    cases.iter().map(|case| case.weight).sum()
}

fn average(cases: &[Case], of: impl Fn(&Case) -> f64) -> f64 {
    cases.iter().map(|case| case.weight * of(case)).sum::<f64>() / total_weight(cases)
}

fn ties(cases: &[Case]) -> impl Iterator<Item = &[Case]> {
    cases.chunk_by(|a, b| a.predicted == b.predicted)
}

impl Metrics {
    /// `cases` are ascending by prediction, and not empty.
    pub(super) fn new(task: Task, cases: &[Case]) -> Self {
        let squared_error = average(cases, |case| (case.outcome - case.predicted).powi(2));
        let varies = cases.iter().any(|case| case.outcome != cases[0].outcome);
        if task == Task::Regression {
            let mean = average(cases, |case| case.outcome);
            return Self::Regression {
                rmse: squared_error.sqrt(),
                mae: average(cases, |case| (case.outcome - case.predicted).abs()),
                r2: varies.then(|| 1.0 - squared_error / average(cases, |case| (case.outcome - mean).powi(2))),
            };
        }
        let likelihood = |case: &Case| if case.outcome > 0.0 { case.predicted } else { 1.0 - case.predicted };
        let (auc, ks) = varies.then(|| separation(cases)).unzip();
        Self::Classification {
            auc,
            gini: auc.map(|auc| 2.0 * auc - 1.0),
            ks,
            log_loss: average(cases, |case| -likelihood(case).clamp(f64::EPSILON, 1.0 - f64::EPSILON).ln()),
            brier: squared_error,
        }
    }

    /// Each figure with its usual name.
    pub fn named(&self) -> Vec<(&'static str, Option<f64>)> {
        match *self {
            Self::Classification { auc, gini, ks, log_loss, brier } => {
                vec![("AUC", auc), ("Gini", gini), ("KS", ks), ("log loss", Some(log_loss)), ("Brier", Some(brier))]
            }
            Self::Regression { rmse, mae, r2 } => vec![("RMSE", Some(rmse)), ("MAE", Some(mae)), ("R²", r2)],
        }
    }
}

/// The AUC and the KS statistic. Tied predictions count half.
fn separation(cases: &[Case]) -> (f64, f64) {
    let class_weights = |cases: &[Case]| {
        cases.iter().fold([0.0, 0.0], |[others, events], case| {
            [others + case.weight * (1.0 - case.outcome), events + case.weight * case.outcome]
        })
    };
    let [all_others, all_events] = class_weights(cases);
    let (mut others_below, mut events_below, mut auc, mut ks) = (0.0, 0.0, 0.0, 0.0_f64);
    for [others, events] in ties(cases).map(class_weights) {
        let (others, events) = (others / all_others, events / all_events);
        auc += events * (others_below + others / 2.0);
        (others_below, events_below) = (others_below + others, events_below + events);
        ks = ks.max((others_below - events_below).abs());
    }
    (auc, ks)
}

impl Band {
    pub(super) fn new(task: Task, cases: &[Case]) -> Option<Self> {
        const Z: f64 = 1.959_963_984_540_054;
        let predictions = || cases.iter().map(|case| case.predicted);
        let (from, to) = (predictions().reduce(f64::min)?, predictions().reduce(f64::max)?);
        let observed = average(cases, |case| case.outcome);
        let variance = average(cases, |case| (case.outcome - observed).powi(2));
        // Unequal weights are worth fewer rows (Kish's effective sample size).
        let size = total_weight(cases) / average(cases, |case| case.weight);
        let pull = if task == Task::Classification { Z * Z / size } else { 0.0 };
        let centre = (observed + pull / 2.0) / (1.0 + pull);
        let reach = Z * ((variance + pull / 4.0) / size).sqrt() / (1.0 + pull);
        let interval = [centre - reach, centre + reach];
        let interval = if task == Task::Classification { interval.map(|end| end.clamp(0.0, 1.0)) } else { interval };
        Some(Self { rows: cases.len(), from, to, predicted: average(cases, |case| case.predicted), observed, interval })
    }

    /// Up to ten bands of cases that are ascending by prediction. Equal predictions share a band.
    pub(super) fn calibration(task: Task, cases: &[Case]) -> Vec<Self> {
        let share = total_weight(cases) / BANDS as f64;
        let (mut ends, mut passed) = ([0; BANDS + 1], 0.0);
        for tie in ties(cases) {
            let weight = total_weight(tie);
            ends[1 + (((passed + weight / 2.0) / share) as usize).min(BANDS - 1)] += tie.len();
            passed += weight;
        }
        (1..=BANDS).for_each(|band| ends[band] += ends[band - 1]);
        ends.windows(2).filter_map(|span| Self::new(task, &cases[span[0]..span[1]])).collect()
    }
}

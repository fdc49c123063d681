//! How well predictions match outcomes, with row weights. The definitions are scikit-learn's.

use serde::Serialize;

use super::ranking::Ranking;
use crate::family::{Family, Link};
use crate::review::evidence::{Case, average};

/// The accuracy of the mean. A figure is `None` where it is undefined: with one class only, or a constant target.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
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
    /// For counts and amounts under a log link, for one unit of exposure; and for shares.
    LogLink {
        /// The family's mean deviance.
        deviance: f64,
        /// The share of a constant's deviance that is explained.
        d2: Option<f64>,
        /// The Gini coefficient of the Lorenz curve, as a share of that of the outcomes' own order.
        gini: Option<f64>,
        /// The total outcome over the total prediction.
        actual_to_expected: f64,
        /// The root of the mean squared error.
        rmse: f64,
        /// The mean absolute error.
        mae: f64,
    },
}

/// The name of the loss that a family is fitted by.
pub(super) fn loss_name(family: Family) -> &'static str {
    match family.link_kind() {
        Link::Logit if family == Family::Bernoulli => "log loss",
        Link::Identity => "squared error",
        Link::Logit | Link::Log => "deviance",
    }
}

/// One case's loss. It is finite even for a prediction that rules its outcome out.
pub(super) fn loss(family: Family, predicted: f64, outcome: f64) -> f64 {
    match family.link_kind() {
        Link::Logit => {
            let deviance = family.deviance(predicted.clamp(f64::EPSILON, 1.0 - f64::EPSILON), outcome);
            if family == Family::Bernoulli { deviance / 2.0 } else { deviance }
        }
        Link::Identity => family.deviance(predicted, outcome),
        Link::Log => family.deviance(predicted.max(1e-100), outcome),
    }
}

impl Metrics {
    /// `cases` are ascending by prediction, and not empty. They have no `ranking` when their outcomes are all equal.
    pub(super) fn new(family: Family, cases: &[Case], ranking: Option<&Ranking>) -> Self {
        let (gini, mean) = (ranking.map(|ranking| ranking.ginis[0]), average(cases, |case| case.outcome));
        let squared_error = average(cases, |case| (case.outcome - case.predicted).powi(2));
        let (rmse, mae) = (squared_error.sqrt(), average(cases, |case| (case.outcome - case.predicted).abs()));
        let own_loss = average(cases, |case| loss(family, case.predicted, case.outcome));
        let explained = || ranking.map(|_| 1.0 - own_loss / average(cases, |case| loss(family, mean, case.outcome)));
        match family.link_kind() {
            Link::Logit if family == Family::Bernoulli => Self::Classification {
                auc: ranking.map(|ranking| ranking.value),
                gini,
                ks: ranking.map(|_| kolmogorov_smirnov(cases)),
                log_loss: own_loss,
                brier: squared_error,
            },
            Link::Identity => Self::Regression { rmse, mae, r2: explained() },
            Link::Logit | Link::Log => {
                let actual_to_expected = mean / average(cases, |case| case.predicted);
                Self::LogLink { deviance: own_loss, d2: explained(), gini, actual_to_expected, rmse, mae }
            }
        }
    }

    /// The chief figures, each with its usual name.
    pub(crate) fn named(&self) -> Vec<(&'static str, Option<f64>)> {
        match *self {
            Self::Classification { auc, gini, ks, log_loss, brier } => {
                vec![("AUC", auc), ("Gini", gini), ("KS", ks), ("log loss", Some(log_loss)), ("Brier", Some(brier))]
            }
            Self::Regression { rmse, mae, r2 } => vec![("RMSE", Some(rmse)), ("MAE", Some(mae)), ("R²", r2)],
            Self::LogLink { deviance, d2, gini, actual_to_expected: ratio, .. } => {
                vec![("Gini", gini), ("deviance", Some(deviance)), ("D²", d2), ("actual / expected", Some(ratio))]
            }
        }
    }
}

fn kolmogorov_smirnov(cases: &[Case]) -> f64 {
    let class_weights = |cases: &[Case]| {
        cases.iter().fold([0.0, 0.0], |[others, events], case| {
            [others + case.weight * (1.0 - case.outcome), events + case.weight * case.outcome]
        })
    };
    let [all_others, all_events] = class_weights(cases);
    let (mut lead, mut widest) = (0.0, 0.0_f64);
    for [others, events] in cases.chunk_by(|a, b| a.predicted == b.predicted).map(class_weights) {
        lead += others / all_others - events / all_events;
        widest = widest.max(lead.abs());
    }
    widest
}

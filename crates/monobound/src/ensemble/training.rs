//! How a model came about.

use std::fmt;

use monobound_support::words::{count, digits};
use serde::{Deserialize, Serialize};

use super::DecisionRule;
use crate::choice::choice;

choice! {
    /// How the members are trained.
    Recipe, "recipe" {
        /// Monotone by construction. Each member is a bootstrap replicate, for its own reweighting of the rows.
        Bootstrap = "bootstrap",
        /// The source paper's: sigmoid networks on the same rows, made monotone by penalties.
        Paper = "paper",
    }
}

choice! {
    /// What a model's mean is.
    Mean, "mean" {
        /// The prediction of one central model. The members give only the doubt.
        Central = "central",
        /// The average of the members' predictions.
        Average = "average",
    }
}

impl Recipe {
    /// What its models' mean is.
    pub(crate) fn mean(self) -> Mean {
        match self {
            Self::Bootstrap => Mean::Central,
            Self::Paper => Mean::Average,
        }
    }

    /// The rule that its models decide by, unless another is asked for.
    pub(crate) fn rule(self) -> DecisionRule {
        match self {
            Self::Bootstrap => DecisionRule::Interval,
            Self::Paper => DecisionRule::Paper,
        }
    }

    /// The number of members, unless another is asked for.
    pub(crate) fn default_members(self) -> usize {
        match self {
            // With fewer, a wide search finds points where they agree by luck.
            Self::Bootstrap => 96,
            Self::Paper => 10,
        }
    }
}

/// How a model was fitted, and on what.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Training {
    /// The recipe.
    pub recipe: Recipe,
    /// The seed.
    pub seed: u64,
    /// The number of rows with a positive weight.
    pub rows: usize,
    /// For classification, the other label and then the positive one.
    pub labels: Option<[String; 2]>,
    /// The target's weighted mean.
    pub target_mean: f64,
    /// The target's weighted variance.
    pub target_variance: f64,
    /// The allowance for misspecification: the standard deviation of the error that all members share because of the
    /// model's form, on the scale of their sums. Every interval includes it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub form_error: f64,
    /// Where that error grows. With `None` it is the same for every row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) leverage: Option<super::Leverage>,
    /// The features that the training data show to matter, given the others, by a test at the 5% level. An older file
    /// does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matter: Option<Vec<String>>,
}

impl Training {
    /// Whether a declared feature is one of those that [`matter`](Self::matter), if that is known.
    pub fn matters(&self, feature: &str) -> Option<bool> {
        self.matter.as_ref().map(|names| names.iter().any(|name| name == feature))
    }
}

/// The trees in a model. Its `Display` is a sentence or two.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Trees {
    /// The number of a champion's trees, if one gives the prediction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub champion: Option<usize>,
    /// The number that the fit added to its curves and pairs.
    pub own: usize,
    /// The share that those took off the deviance of held-out rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gain: Option<f64>,
}

impl fmt::Display for Trees {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let champion = self.champion.map(|trees| {
            format!(
                "A champion of {} trees predicts. It is proven to obey the spec, and our own fit gives the doubt.",
                count(trees)
            )
        });
        let own = self.gain.map(|gain| {
            let (trees, gain) = (count(self.own), digits(100.0 * gain, 2));
            format!("The fit added {trees} monotone trees to its curves and pairs, as they lower the held-out loss by {gain}%.")
        });
        formatter.write_str(&Vec::from_iter(champion.into_iter().chain(own)).join(" "))
    }
}

fn is_zero(number: &f64) -> bool {
    *number == 0.0
}

//! All that predicting, searching and reviewing know of an ensemble, ours or anyone else's.

mod interval;
mod output;
mod policy;
mod promise;
mod thresholds;
mod training;
mod violation;

pub(crate) use interval::Leverage;
pub use interval::Quantiles;
pub(crate) use output::{Output, Sums};
pub use policy::{DecisionRule, Policy};
pub(crate) use policy::{PolicySample, percentage};
pub use promise::Promise;
use sha2::{Digest, Sha256};
pub use thresholds::Thresholds;
pub use training::{Mean, Recipe, Training, Trees};
pub use violation::Violation;

use crate::choice::choice;
use crate::encode::{Encoder, Rows, Value};
use crate::family::{Family, Link};
use crate::lanes::Lanes;
use crate::spec::{Adverse, Task};
use crate::{Error, Model, Result};

choice! {
    /// What is compared with ε.
    Measure, "measure" {
        /// The variance of the members' predictions.
        Variance = "variance",
        /// The variance of their log odds. It suits low event rates and low thresholds. Under a log link it is that
/// of their logarithms.
        LogitVariance = "logit-variance",
    }
}

impl Measure {
    /// What it is called in a sentence.
    pub fn in_words(self, link: Link) -> &'static str {
        match self {
            Self::Variance => "variance",
            Self::LogitVariance if link == Link::Log => "variance of the logarithms",
            Self::LogitVariance => "variance of the log odds",
        }
    }
}

/// What an ensemble says of one point.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    /// The prediction: that of the central model, or where there is none, the average of the members'.
    pub mean: f64,
    /// The variance of the members' predictions, with divisor M − 1.
    pub variance: f64,
    /// What the [`Measure`] gives.
    pub uncertainty: f64,
}

/// A mean that obeys a spec, with members that give its doubt. Implement it to get bounds for a model of your own.
///
/// Bounds are sound only if the mean really is monotone, and if a point's score does not depend on the other points
/// that it is scored with.
pub trait Ensemble: Sync {
    /// The spec, grids and training ranges.
    fn encoder(&self) -> &Encoder;

    /// The variance of the training target, which sets the default ε of a regression.
    fn target_variance(&self) -> f64;

    /// The mean of the training target, if it is known.
    fn target_mean(&self) -> Option<f64> {
        self.certified().map(|model| model.training().target_mean)
    }

    /// The side of the prediction that is bad for the person: as declared, or else high for a regression or an event
    /// that is the rarer outcome.
    ///
    /// # Errors
    /// [`Error::Option`] when it is neither declared nor safe to assume.
    fn adverse(&self) -> Result<Adverse> {
        let declared = self.encoder().spec().declared();
        let why = match (declared.adverse, declared.base_rate.or(self.target_mean())) {
            (Some(side), _) => return Ok(side),
            _ if declared.task == Task::Regression => return Ok(Adverse::High),
            (None, Some(rate)) if rate < 0.5 => return Ok(Adverse::High),
            (None, Some(_)) => "the event is not the rarer outcome",
            (None, None) => "the event's rate is not known",
        };
        Err(Error::Option(format!(
            "{why}, so it may be the good one; declare adverse = \"high\" if a higher prediction is bad for the \
             person, or adverse = \"low\" if a lower one is, and fit again"
        )))
    }

    /// Appends one score for each point.
    ///
    /// # Errors
    /// Whatever stops the ensemble from scoring, as [`Error::Ensemble`](crate::Error::Ensemble).
    fn score(&self, points: &Rows, measure: Measure, scores: &mut Vec<Score>) -> Result<()>;

    /// The mean of each point: that of its [`score`](Self::score), to the bit.
    ///
    /// # Errors
    /// Those of `score`.
    fn means(&self, points: &Rows) -> Result<Vec<f64>> {
        let mut scores = Vec::with_capacity(points.len());
        self.score(points, Measure::Variance, &mut scores)?;
        Ok(scores.iter().map(|score| score.mean).collect())
    }

    /// As [`score`](Self::score) under the policy's measure, and also appends each point's interval at its level. The
    /// ends must be monotone, as the mean is. Only the interval rule asks for this.
    ///
    /// # Errors
    /// Those of `score`, and [`Error::Option`] for an ensemble that has no intervals.
    fn score_intervals(&self, _: &Rows, _: &Policy, _: &mut Vec<Score>, _: &mut Vec<[f64; 2]>) -> Result<()> {
        Err(Error::Option("the interval rule needs each member's predictions; use the paper rule".into()))
    }

    /// The policy that its predictions start from. `None` is the paper's.
    fn policy(&self) -> Option<&Policy> {
        None
    }

    /// How many rows to work on together. An ensemble whose calls are costly asks for thousands: their frontiers are
    /// then scored in one call.
    fn rows_at_once(&self) -> usize {
        1
    }

    /// For classification, the other label and then the positive one, if they are known.
    fn labels(&self) -> Option<&[String; 2]> {
        None
    }

    /// The [`Model`] that it is, if it is one, and so is proven to obey its spec. The bounds of any other ensemble are
    /// checked against their rows' means.
    fn certified(&self) -> Option<&Model> {
        None
    }
}

impl dyn Ensemble + '_ {
    /// The size of the differences that matter in its predictions: about the rarer class's rate, a quantity's
    /// standard deviation, or under a log link its mean.
    pub fn unit(&self) -> f64 {
        self.outcomes().unit()
    }

    pub(crate) fn outcomes(&self) -> Outcomes {
        Outcomes { link: self.family().link_kind(), mean: self.target_mean(), variance: self.target_variance() }
    }

    pub(crate) fn family(&self) -> Family {
        self.encoder().spec().family()
    }

    /// The size of a prediction, against which its rounding is judged.
    pub(crate) fn scale(&self) -> f64 {
        match self.family().link_kind() {
            Link::Logit => 1.0,
            Link::Identity => self.target_variance().sqrt(),
            Link::Log => self.unit(),
        }
    }
}

/// What the training target was like, which sets the scale of the defaults.
#[derive(Clone, Copy)]
pub(crate) struct Outcomes {
    pub link: Link,
    pub mean: Option<f64>,
    pub variance: f64,
}

impl Outcomes {
    fn unit(self) -> f64 {
        match (self.variance, self.link) {
            // An outside model need not come with a target.
            (0.0, _) => 0.1,
            (variance, Link::Logit) => variance,
            (variance, Link::Identity) => variance.sqrt(),
            (variance, Link::Log) => self.mean.unwrap_or(variance.sqrt()),
        }
    }

    /// The paper's ε: a standard deviation of about 0.03 in a probability, of 20% in the odds, or of 6% of a
    /// target's own. Under a log link it is 20% of a prediction, or of the usual one.
    pub(crate) fn fixed_epsilon(self, measure: Measure) -> f64 {
        match (self.link, measure) {
            (Link::Logit, Measure::Variance) => 1e-3,
            (Link::Logit | Link::Log, Measure::LogitVariance) => 0.04,
            (Link::Log, Measure::Variance) => 0.04 * self.unit().powi(2),
            (Link::Identity, _) => 0.004 * self.variance,
        }
    }
}

/// A central model and members that are each an inverse link of a sum over blocks of features. Branch and bound needs
/// them.
pub trait Additive: Sync {
    /// The link and the number of members.
    fn output(&self) -> &Output;

    /// Appends one score for each point, from these sums alone.
    fn score_terms(&self, points: &Rows, measure: Measure, scores: &mut Vec<Score>);

    /// The monotone features, in sets that no summand spans. Each is a union of the spec's groups.
    fn blocks(&self) -> &[Vec<usize>];

    /// The features outside a block that its summand reads. No move of theirs changes it.
    fn partners(&self, block: usize) -> Vec<usize>;

    /// The summands, for points that a search can reach from this row.
    fn around<'a>(&'a self, row: &'a [Value]) -> Box<dyn Summands + 'a>;
}

/// What each block of an [`Additive`] ensemble adds to the sums.
pub trait Summands {
    /// Adds a block's summand to `sums`, point by point; with `None`, the summand of all that reads no monotone feature.
    fn add(&self, block: Option<usize>, points: &Rows, sums: Sums<'_>);

    /// The same for only those of a block's terms that read this feature.
    fn add_reading(&self, block: usize, feature: usize, points: &Rows, sums: Sums<'_>);

    /// For each term of a block, appends vertices whose convex hull holds its values between the corners, and their
    /// count. Every model is lowest at the first and highest at the last. Gives up with `false` past `most` in all.
    fn hulls(
        &self,
        block: usize,
        corners: Corners<'_>,
        most: usize,
        out: &mut Vertices,
        counts: &mut Vec<usize>,
    ) -> bool;
}

/// Values of a summand: for each, the central model's number and the members' vectors.
#[derive(Default)]
pub struct Vertices {
    pub(crate) central: Vec<f64>,
    pub(crate) members: Vec<Lanes>,
}

/// The points that lie over each of the `floors` and under each of the `ceilings`, in every coordinate of the order.
#[derive(Clone, Copy)]
pub struct Corners<'a> {
    pub(crate) floors: &'a [&'a [Value]],
    pub(crate) ceilings: &'a [&'a [Value]],
}

/// In hexadecimal.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    hexadecimal(&Sha256::digest(bytes))
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

//! All that a search knows of an ensemble. Implement [`Ensemble`] to get bounds for a model of your own.

use crate::Result;
use crate::choice::choice;
use crate::encode::{Encoder, Rows};
use crate::lanes::Lanes;
use crate::model::Head;

choice! {
    /// What is compared with ε.
    Measure, "measure" {
        /// The variance of the members' predictions.
        Variance = "variance",
        /// The variance of their log odds. It suits low event rates and low thresholds.
        LogitVariance = "logit-variance",
    }
}

/// What an ensemble says of one point.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    /// The mean of the members' predictions.
    pub mean: f64,
    /// Their variance, with divisor M − 1.
    pub variance: f64,
    /// What the [`Measure`] gives.
    pub uncertainty: f64,
}

/// Members whose mean obeys a spec.
///
/// Bounds are sound only if the mean really is monotone, and if a point's score does not depend on the other points
/// that it is scored with.
pub trait Ensemble: Sync {
    /// The spec, grids and training ranges.
    fn encoder(&self) -> &Encoder;

    /// The variance of the training target, which sets the default ε of a regression.
    fn target_variance(&self) -> f64;

    /// Appends one score for each point.
    ///
    /// # Errors
    /// Whatever stops the ensemble from scoring, as [`Error::Ensemble`](crate::Error::Ensemble).
    fn score(&self, points: &Rows, measure: Measure, scores: &mut Vec<Score>) -> Result<()>;

    /// How many rows to work on together. An ensemble whose calls are costly asks for thousands: their frontiers are
    /// then scored in one call.
    fn rows_at_once(&self) -> usize {
        1
    }

    /// The ensemble's additive form, if it has one. Branch and bound needs it.
    fn additive(&self) -> Option<&dyn Additive> {
        None
    }
}

/// An ensemble in which each member is a link of a sum over blocks of features.
pub trait Additive: Sync {
    /// The link and the number of members.
    fn head(&self) -> &Head;

    /// The monotone features, in sets that no summand spans. Each is a union of the spec's groups.
    fn blocks(&self) -> &[Vec<usize>];

    /// Adds each member's summand for a block to `sums`, point by point; with `None`, the summand of all that reads
    /// no monotone feature.
    fn add_block(&self, block: Option<usize>, points: &Rows, sums: &mut [Lanes]);
}

//! What an outside model says of some points, checked and reduced to scores.

use crate::ensemble::{Measure, Score};
use crate::family::Family;
use crate::{Error, Result};

/// Keeps the log odds of a probability of 0 or 1 finite.
const LEAST_PROBABILITY: f64 = 1e-12;

/// The members' predictions for some points.
#[derive(Clone, Debug)]
pub struct Answers {
    /// The first member's prediction for every point, then the second's, and so on.
    pub predictions: Vec<f64>,
    /// A measure of one's own for each point, to be compared with ε. With it, one member is enough.
    pub uncertainty: Option<Vec<f64>>,
}

impl Answers {
    pub(super) fn checked(self, points: usize, family: Family) -> Result<Self> {
        let (count, own) = (self.predictions.len(), self.uncertainty.as_deref());
        let range = family.range();
        let problem = if count == 0 || !count.is_multiple_of(points) {
            format!("the members gave {count} predictions for {points} rows; each must give one for every row")
        } else if let Some(value) = self.predictions.iter().find(|value| !range.contains(value)) {
            let remedy =
                if value.is_finite() { "a probability; for a quantity, set the task to regression" } else { "finite" };
            format!("a member predicted {value}, which is not {remedy}")
        } else if own.is_none() && count == points {
            "one member has no variance; give at least two, or an uncertainty of your own".into()
        } else if let Some(own) = own.filter(|own| own.len() != points) {
            format!("the uncertainty holds {} values for {points} rows; it must hold one for each", own.len())
        } else if let Some(value) = own.into_iter().flatten().find(|value| value.is_nan() || **value < 0.0) {
            format!("an uncertainty must be zero or more; got {value}")
        } else {
            return Ok(self);
        };
        Err(Error::Option(problem))
    }

    pub(super) fn score(&self, points: usize, measure: Measure, scores: &mut Vec<Score>) {
        scores.extend((0..points).map(|point| {
            let members = self.predictions[point..].iter().step_by(points).copied();
            let (mean, variance) = moments(members.clone());
            let uncertainty = match (&self.uncertainty, measure) {
                (Some(own), _) => own[point],
                (None, Measure::Variance) => variance,
                (None, Measure::LogitVariance) => moments(members.map(log_odds)).1,
            };
            Score { mean, variance, uncertainty }
        }));
    }
}

fn log_odds(probability: f64) -> f64 {
    (probability.max(LEAST_PROBABILITY) / (1.0 - probability).max(LEAST_PROBABILITY)).ln()
}

/// The mean, and the variance with divisor n − 1, which is zero for one value.
pub(super) fn moments(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0))
}

//! What an outside model says of some points, checked and reduced to scores.

use crate::ensemble::{Ensemble, Measure, Policy, Quantiles, Score};
use crate::family::{Family, Link};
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
    /// With each point's predictions moved by its own amount, on the scale of the family's link.
    #[must_use]
    pub fn shifted(mut self, family: Family, by: impl Iterator<Item = f64> + Clone) -> Self {
        self.predictions.iter_mut().zip(by.cycle()).for_each(|(mean, by)| *mean = family.shifted(*mean, by));
        self
    }

    pub(super) fn checked(self, points: usize, family: Family) -> Result<Self> {
        let (count, own) = (self.predictions.len(), self.uncertainty.as_deref());
        let range = family.range();
        let problem = if count == 0 || !count.is_multiple_of(points) {
            format!("the members gave {count} predictions for {points} rows; each must give one for every row")
        } else if let Some(value) = self.predictions.iter().find(|value| !range.contains(value)) {
            let remedy = match (value.is_finite(), family.link_kind()) {
                (false, _) | (_, Link::Identity) => "finite",
                (true, Link::Logit) => "a probability; for a quantity, set the task to regression",
                (true, Link::Log) => "possible under a log link; give the learner that family's objective",
            };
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

    pub(super) fn score(&self, points: usize, family: Family, measure: Measure, scores: &mut Vec<Score>) {
        scores.extend((0..points).map(|point| {
            let members = self.predictions[point..].iter().step_by(points).copied();
            let (mean, variance) = moments(members.clone());
            let uncertainty = match (&self.uncertainty, measure) {
                (Some(own), _) => own[point],
                (None, Measure::Variance) => variance,
                (None, Measure::LogitVariance) => moments(members.map(|member| linked(family, member))).1,
            };
            Score { mean, variance, uncertainty }
        }));
    }

    pub(super) fn intervals(
        &self,
        points: usize,
        ensemble: &dyn Ensemble,
        policy: &Policy,
        intervals: &mut Vec<[f64; 2]>,
    ) -> Result<()> {
        let (family, members) = (ensemble.family(), self.predictions.len() / points);
        if members < 2 {
            return Err(Error::Option("one member has no interval; give at least two, or use the paper rule".into()));
        }
        let (quantiles, mut values) = (Quantiles::new(ensemble, policy, members, 0.0, 1.0), Vec::new());
        intervals.extend((0..points).map(|point| {
            values.clear();
            values.extend(self.predictions[point..].iter().step_by(points).map(|&member| linked(family, member)));
            quantiles.ends(&mut values).map(|end| family.inverse(end))
        }));
        Ok(())
    }
}

/// A prediction on the scale of the link, kept finite.
fn linked(family: Family, prediction: f64) -> f64 {
    match family.link_kind() {
        Link::Logit => (prediction.max(LEAST_PROBABILITY) / (1.0 - prediction).max(LEAST_PROBABILITY)).ln(),
        Link::Identity => prediction,
        Link::Log => libm::log(prediction.max(f64::MIN_POSITIVE)),
    }
}

/// The mean, and the variance with divisor n − 1, which is zero for one value.
pub(super) fn moments(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0))
}

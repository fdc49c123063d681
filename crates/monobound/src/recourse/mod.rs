//! What it would take to be approved: the cheapest plan for a row, and the least favourable value of one feature.
//!
//! Both describe the model's decision. Neither says that a change would cause a better outcome.

mod advice;
mod ladder;
mod lever;
mod offer;
mod plans;
mod problem;

pub use advice::{Advice, Alteration};
pub use offer::Offerer;
pub use plans::{Plan, Planner, Plans, Status};

use crate::encode::Rows;
use crate::ensemble::Ensemble;
use crate::order::Side;
use crate::predict::{Decider, Decision, PredictOptions, Predictor, Scored};
use crate::spec::{Adverse, Feature};
use crate::{Error, Result};

/// What an approval is, under a policy.
struct Approval<'a> {
    ensemble: &'a dyn Ensemble,
    predictor: Predictor<'a>,
    decider: Decider,
    decision: Decision,
    /// Where the approved rows lie.
    side: Side,
    /// The favourable one.
    threshold: f64,
}

impl<'a> Approval<'a> {
    fn new(ensemble: &'a dyn Ensemble, options: &PredictOptions) -> Result<Self> {
        let predictor = Predictor::new(ensemble, &options.in_full())?;
        let (decider, thresholds) =
            predictor.policy().decider(ensemble).zip(predictor.policy().thresholds).ok_or_else(|| {
                Error::Option("there is no threshold to be approved at; give one, or store one with `policy`".into())
            })?;
        let adverse = ensemble.adverse()?;
        let side = if adverse == Adverse::High { Side::Lower } else { Side::Upper };
        let (decision, threshold) = (Decision::favourable(adverse), thresholds.ends()[side as usize]);
        Ok(Self { ensemble, predictor, decider, decision, side, threshold })
    }

    /// 1 if a feature's number grows toward approval, and otherwise −1.
    fn direction(&self, feature: &Feature) -> f64 {
        -self.side.sign() * feature.sign()
    }

    fn score(&self, points: &Rows) -> Result<Vec<Scored>> {
        self.predictor.score_points(points)
    }

    /// Whether the whole of an interval is on the favourable side, with no tolerance. That is monotone.
    fn is_cleared_by(&self, scored: &Scored) -> bool {
        scored.interval.iter().all(|&end| self.decider.band(end) == self.decision)
    }

    /// Whether a point would be approved if it were confident. That is monotone too.
    fn is_given_to(&self, scored: &Scored) -> bool {
        self.decider.decide(scored.score.mean, scored.interval.map(Some)) == self.decision
    }

    /// How far a prediction lies on the favourable side of another, on the link's scale.
    fn margin(&self, prediction: f64, other: f64) -> f64 {
        let link =
            |mean: f64| self.ensemble.family().link(mean).clamp(-crate::limits::MAGNITUDE, crate::limits::MAGNITUDE);
        self.side.sign() * (link(other) - link(prediction))
    }
}

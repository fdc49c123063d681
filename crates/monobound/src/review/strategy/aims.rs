//! What a policy is to achieve, and whether that suits a model and a table.

use super::cutoffs::ApprovalSide;
use super::promise::Claim;
use crate::data::Batch;
use crate::ensemble::{DecisionRule, Ensemble, Policy, Thresholds};
use crate::family::Family;
use crate::predict::PredictOptions;
use crate::review::evidence::Evidence;
use crate::spec::{Adverse, Spec};
use crate::{Error, Result};

const DEFAULT_CONFIDENCE: f64 = 0.9;

/// What to fit to the rows. With none of these, a strategy only describes the policy.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Aims {
    /// The share to refer, which sets the tolerance.
    pub refer: Option<f64>,
    /// The share to approve, which sets the favourable threshold.
    pub approve: Option<f64>,
    /// The highest rate of bad outcomes among the approved, which sets the favourable threshold.
    pub promise: Option<f64>,
    /// That of the promise. `None` is 0.9.
    pub confidence: Option<f64>,
    /// First move the model's level to the outcomes. Only [`Model::tuned`](crate::Model::tuned) can.
    pub recalibrate: bool,
    /// Names the batch's target and weights, where those are not the columns of the ensemble's own spec.
    pub spec: Option<Spec>,
}

impl From<Option<f64>> for Aims {
    /// A share to refer, or nothing.
    fn from(refer: Option<f64>) -> Self {
        Self { refer, ..Self::default() }
    }
}

fn refuse<T>(problem: impl Into<String>) -> Result<T> {
    Err(Error::Option(problem.into()))
}

impl Aims {
    pub(super) fn claim(&self) -> Option<Claim> {
        Some(Claim { rate: self.promise?, confidence: self.confidence.unwrap_or(DEFAULT_CONFIDENCE) })
    }

    /// Refuses aims that are out of range, or contradict each other or the options.
    pub(super) fn check(&self, family: Family, options: &PredictOptions) -> Result<()> {
        let is_inside = |share: &f64| *share > 0.0 && *share < 1.0;
        match *self {
            Self { refer: Some(share), .. } if !(0.0..1.0).contains(&share) => {
                refuse(format!("the share to refer must be from 0 to under 1, such as 0.05 for 5%; got {share}"))
            }
            Self { approve: Some(share), .. } if !is_inside(&share) => {
                refuse(format!("the share to approve must be between 0 and 1, such as 0.7 for 70%; got {share}"))
            }
            Self { promise: Some(rate), .. } if !is_inside(&rate) => {
                refuse(format!("the rate to promise must be between 0 and 1, such as 0.02 for 2%; got {rate}"))
            }
            Self { confidence: Some(level), .. } if !(0.5..1.0).contains(&level) => {
                refuse(format!("confidence must be from 0.5 to under 1, such as 0.9; got {level}"))
            }
            Self { confidence: Some(_), promise: None, .. } => refuse("confidence is that of a promise; give one"),
            Self { approve: Some(_), promise: Some(_), .. } => {
                refuse("a share to approve and a promise each set the threshold; give one or the other")
            }
            Self { refer: Some(_), promise: Some(_), .. } => refuse(
                "a promise is tested at one tolerance, and a share to refer would change it; fit the share first, and \
                 then make the promise with that model",
            ),
            Self { promise: Some(_), .. } if family != Family::Bernoulli => refuse(format!(
                "a promise needs a yes/no outcome: the {} family has no exact test; set a share to approve instead",
                family.name()
            )),
            Self { refer: Some(_), .. } if options.tolerance.is_some() => {
                refuse("a share to refer sets the tolerance; give one or the other")
            }
            Self { refer: Some(_), .. } if options.rule == Some(DecisionRule::Paper) => {
                refuse("the paper rule has no tolerance to fit to a share of referrals; choose the interval rule")
            }
            _ => Ok(()),
        }
    }

    /// The side whose threshold is to be chosen, if one is. A threshold among the options is then the second, or else
    /// the ensemble keeps the second that it has.
    pub(super) fn approval(&self, ensemble: &dyn Ensemble, options: &PredictOptions) -> Result<Option<ApprovalSide>> {
        if self.approve.or(self.promise).is_none() {
            return Ok(None);
        }
        let adverse = ensemble.adverse()?;
        let second = match (options.thresholds, Policy::of(ensemble).thresholds) {
            (Some(Thresholds::Two(..)), _) => {
                return refuse("the favourable threshold is being chosen, so give only the other one, or none");
            }
            (Some(Thresholds::One(second)), _) => Some(second),
            (None, Some(Thresholds::Two(low, high))) => Some(if adverse == Adverse::High { high } else { low }),
            (None, _) => None,
        };
        Ok(Some(ApprovalSide { adverse, second }))
    }

    /// The batch's outcomes, if they can bear these aims.
    pub(super) fn evidence(&self, ensemble: &dyn Ensemble, batch: &Batch<'_>) -> Result<Evidence> {
        let spec = self.spec.as_ref().unwrap_or(ensemble.encoder().spec());
        let source = ensemble.encoder().read(batch)?;
        let evidence = Evidence::read(ensemble, spec, batch, &source, |_| false)?;
        let (declared, is_promise) = (spec.declared(), self.promise.is_some());
        let needs_outcomes = is_promise || self.recalibrate;
        if needs_outcomes && !evidence.has_outcomes {
            let aim = if is_promise { "a promise" } else { "recalibration" };
            return Err(Error::in_column(&declared.target, format!("is absent or empty, and {aim} needs outcomes")));
        }
        let looks_sampled = evidence.has_outcomes && evidence.target.looks_sampled(ensemble.target_mean());
        if looks_sampled && (needs_outcomes || self.approve.is_some()) {
            return Err(Error::in_table(
                "these rows look sampled by outcome, as their rate is nearer to the training rows' than to the \
                 base_rate; give rows as they come",
            ));
        }
        if is_promise && evidence.is_training {
            return Err(Error::in_table(
                "this is the training table, whose outcomes flatter the model; a promise needs rows that it has not seen",
            ));
        }
        let sketch = ensemble.certified().filter(|_| is_promise).and_then(|model| model.population()?.sketch.as_ref());
        if let Some(share) = sketch.and_then(|sketch| sketch.share_of(&source.encode(), &evidence.target)) {
            return Err(Error::in_table(format!(
                "about {:.0}% of these rows are from the training table, whose outcomes flatter the model; a promise needs \
                 rows that it has not seen",
                10.0 * (10.0 * share).ceil()
            )));
        }
        if let Some(weight) = declared.weight.as_ref().filter(|_| is_promise && !evidence.has_equal_weights()) {
            let problem = "the weights differ, and a promise has an exact test only for cases that count alike; set \
                           them all to 1 for a promise on the plain rate";
            return Err(Error::in_column(weight, problem));
        }
        if let Some(group) = declared.group.as_ref().filter(|_| is_promise && evidence.target.groups.is_none()) {
            return Err(Error::in_column(
                group,
                "is not in the data, and a promise must know which rows share a group",
            ));
        }
        Ok(evidence)
    }
}

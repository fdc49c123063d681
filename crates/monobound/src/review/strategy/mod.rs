//! A policy that meets some aims on recent rows, and what it and its neighbours make of them.

mod aims;
mod cutoffs;
mod promise;
mod recalibrate;
mod shortfalls;
mod text;

use rayon::prelude::*;
use serde::Serialize;

use super::evidence::Evidence;
use super::require_rows;
use crate::data::Batch;
use crate::ensemble::{DecisionRule, Ensemble, Policy, PolicySample, Thresholds};
use crate::predict::{Decider, Decision, PredictOptions, Predictions, Predictor};
use crate::{Error, Model, Progress, Recalibration, Result};
pub use aims::Aims;
use cutoffs::ApprovalSide;
use shortfalls::Shortfalls;

/// The other budgets that are shown.
const BUDGETS: [f64; 5] = [0.01, 0.02, 0.05, 0.1, 0.2];
/// When even a tolerance of zero refers fewer rows than the budget, the intervals' level is raised: to the first of
/// these that uses the budget up, or else to the highest that the number of members allows.
const LEVELS: [f64; 3] = [0.95, 0.975, 0.99];
/// The threshold for a share of approvals and the tolerance for a share of referrals are fitted in turn, at most this
/// often. Each depends only weakly on the other.
const ROUNDS: usize = 8;

/// A policy with its strategy table. Its `Display` is sentences and tables.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Strategy {
    /// The policy.
    pub policy: Policy,
    /// What its intervals promise of each decision. A promise on outcomes is the policy's own.
    pub promise: Option<String>,
    /// Why no policy meets the aims, if none does. This one should then not be used.
    pub failure: Option<String>,
    /// A warning, if the budget of referrals needed so wide a tolerance that this promise says little.
    pub caution: Option<String>,
    /// How the model's level was moved, if that was an aim.
    pub recalibration: Option<Recalibration>,
    /// The rows.
    pub rows: usize,
    /// The share of referrals that was asked for.
    pub refer: Option<f64>,
    /// The share of approvals that was asked for.
    pub approve: Option<f64>,
    /// The share that is referred under any tolerance: unsure rows that lack a witness.
    pub least_referred: f64,
    /// Whether the policy refers no more than was asked for, to the nearest row. If not, its tolerance is unchanged.
    pub within_budget: bool,
    /// The rows with each decision. Empty without a threshold.
    pub bands: Vec<Share>,
    /// The same at other single thresholds.
    pub thresholds: Vec<Alternative>,
    /// The tolerances that other budgets would take.
    pub budgets: Vec<Budget>,
    #[serde(skip)]
    unit: f64,
    #[serde(skip)]
    favourable: Decision,
}

/// The rows with one decision. Rates use the spec's weights.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// The decision.
    pub decision: Decision,
    /// The rows.
    pub rows: usize,
    /// Their share, in which a counted row is that many cases.
    pub share: f64,
    /// Their mean prediction.
    pub expected: Option<f64>,
    /// Their mean outcome.
    pub observed: Option<f64>,
}

/// What another threshold would give.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Alternative {
    /// The threshold.
    pub threshold: f64,
    /// The rows below, above and referred.
    pub bands: Vec<Share>,
}

/// What another budget would take, at the policy's level.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Budget {
    /// The budget.
    pub refer: f64,
    /// The tolerance that comes nearest to it. `None` when more rows than that lack a witness.
    pub tolerance: Option<f64>,
    /// The share that this tolerance refers.
    pub referred: Option<f64>,
}

/// The strategy table of a policy on a batch, after the policy is fitted to the `aims`. A share to refer brings the
/// interval rule. Only a promise needs outcomes.
///
/// # Errors
/// [`Error::Option`] without a threshold or an aim that sets one, and for aims that are out of range or contradict each
/// other; [`Error::Data`] for rows that cannot bear them, such as the training table for a promise; and those of
/// [`Predictor::new`] and [`Predictor::predict`]. An aim that is out of reach is a [`failure`](Strategy::failure).
pub fn strategy(
    ensemble: &dyn Ensemble,
    batch: &Batch<'_>,
    options: &PredictOptions,
    aims: impl Into<Aims>,
    progress: &dyn Progress,
) -> Result<Strategy> {
    let aims = aims.into();
    if aims.recalibrate {
        return Err(Error::Option("only a model that monobound fitted has a level to recalibrate".into()));
    }
    PolicySearch::new(ensemble, batch, options, &aims)?.run(ensemble, None, progress)
}

impl Model {
    /// The model with the policy that meets the `aims`, and its [`strategy`]. Do not use the model if that has a
    /// [`failure`](Strategy::failure). If the policy was not fitted to training rows, the interval rule's ε is first
    /// fitted to these.
    ///
    /// # Errors
    /// Those of [`strategy`].
    pub fn tuned(
        &self,
        batch: &Batch<'_>,
        options: &PredictOptions,
        aims: impl Into<Aims>,
        progress: &dyn Progress,
    ) -> Result<(Self, Strategy)> {
        let aims = aims.into();
        let search = PolicySearch::new(self, batch, options, &aims)?;
        let rows = || Ok::<_, Error>(self.encoder().read(batch)?.encode());
        let mut model = if aims.recalibrate { self.recalibrated(&rows()?, &search.evidence)? } else { self.clone() };
        let own = Policy::of(&model);
        if !own.is_fitted() {
            let policy = own.fitted_to(&model, &PolicySample::without_target(&rows()?))?;
            model = model.with_policy(policy)?;
        }
        let strategy = search.run(&model, model.recalibration().filter(|_| aims.recalibrate), progress)?;
        Ok((model.with_policy(strategy.policy.clone())?, strategy))
    }

    /// The strategy of [`tuned`](Self::tuned) alone.
    ///
    /// # Errors
    /// Those of [`strategy`].
    pub fn strategy(
        &self,
        batch: &Batch<'_>,
        options: &PredictOptions,
        aims: impl Into<Aims>,
        progress: &dyn Progress,
    ) -> Result<Strategy> {
        Ok(self.tuned(batch, options, aims, progress)?.1)
    }
}

/// The search for a policy, with aims that are checked against a table.
struct PolicySearch<'a> {
    batch: &'a Batch<'a>,
    aims: &'a Aims,
    options: PredictOptions,
    approval: Option<ApprovalSide>,
    evidence: Evidence,
    counts: Vec<f64>,
}

impl<'a> PolicySearch<'a> {
    fn new(ensemble: &dyn Ensemble, batch: &'a Batch<'a>, options: &PredictOptions, aims: &'a Aims) -> Result<Self> {
        aims.check(ensemble.family(), options)?;
        let mut options = options.in_full();
        options.rule = aims.refer.and(Some(DecisionRule::Interval)).or(options.rule);
        let approval = aims.approval(ensemble, &options)?;
        let has_threshold = Predictor::new(ensemble, &options)?.policy().thresholds.is_some() || approval.is_some();
        if !has_threshold && (aims.refer.is_some() || !aims.recalibrate) {
            return Err(Error::Option(
                "a strategy needs a threshold, or two; or a share to approve, or a promise".into(),
            ));
        }
        require_rows(batch.rows())?;
        let evidence = aims.evidence(ensemble, batch)?;
        Ok(Self { batch, aims, options, approval, counts: evidence.counts(), evidence })
    }

    fn run(
        &self,
        ensemble: &dyn Ensemble,
        recalibration: Option<&Recalibration>,
        progress: &dyn Progress,
    ) -> Result<Strategy> {
        let (&Aims { refer, approve, .. }, mut options) = (self.aims, self.options.clone());
        let mut predictions = Predictor::new(ensemble, &options)?.predict(self.batch, progress)?;
        let shortfalls_of = |predictions: &Predictions<'_>, policy: &Policy| {
            policy.thresholds.map(|thresholds| Shortfalls::new(predictions, thresholds, &self.counts))
        };
        let mut fitted = match self.aims.claim().zip(self.approval) {
            Some((claim, approval)) => {
                claim.test(approval, &predictions, &self.evidence, recalibration.map_or(0.0, |moved| moved.shift))
            }
            None => self.fit_shares(&predictions),
        };
        let (own, reached) = (predictions.policy().level, Policy::reached_level(ensemble));
        let may_rise = |level: &f64| self.options.level.is_none() && own < Some(*level) && Some(*level) <= reached;
        for (level, share) in LEVELS.into_iter().filter(may_rise).zip(refer.into_iter().cycle()) {
            let shortfalls = fitted.as_ref().ok().and_then(|policy| shortfalls_of(&predictions, policy));
            if shortfalls.is_none_or(|shortfalls| shortfalls.referred(0.0) >= shortfalls.allowed(share)) {
                break;
            }
            options.level = Some(level);
            predictions = Predictor::new(ensemble, &options)?.predict(self.batch, progress)?;
            fitted = self.fit_shares(&predictions);
        }

        let (policy, failure) = match fitted {
            Ok(policy) => (policy.checked(ensemble.family())?, None),
            Err(failure) => {
                let mut policy = predictions.policy().clone();
                (policy.thresholds, policy.promised) = (None, None);
                (policy, Some(failure))
            }
        };
        let shortfalls = shortfalls_of(&predictions, &policy);
        let least_referred = shortfalls.as_ref().map_or(0.0, |shortfalls| shortfalls.referred(f64::MAX));
        let missed = refer.filter(|&share| shortfalls.as_ref().is_some_and(|all| all.tolerance(share).is_none()));
        let bands = |at: Thresholds| self.shares(&predictions, at, policy.tolerance);
        let alternative = |threshold: f64| Alternative { threshold, bands: bands(threshold.into()) };
        let budget = |refer: f64| {
            let shortfalls = shortfalls.as_ref().filter(|_| policy.rule == DecisionRule::Interval)?;
            let tolerance = shortfalls.tolerance(refer);
            Some(Budget { refer, tolerance, referred: tolerance.map(|tolerance| shortfalls.referred(tolerance)) })
        };
        let usual = Policy::usual(ensemble, policy.measure).tolerance;
        // The findings likewise pass nothing on an interval that reaches past twice the usual tolerance.
        let emptied = shortfalls.as_ref().filter(|_| refer.is_some() && policy.tolerance > 2.0 * usual);
        Ok(Strategy {
            promise: policy.promise(ensemble),
            failure: failure.or(missed.map(|share| text::missed_budget(share, least_referred))),
            caution: emptied.map(|all| text::emptied_promise([policy.tolerance, usual], all.referred(usual))),
            recalibration: recalibration.cloned(),
            rows: predictions.len(),
            refer,
            approve,
            least_referred,
            within_budget: missed.is_none(),
            bands: policy.thresholds.map_or(Vec::new(), bands),
            thresholds: predictions.thresholds().into_par_iter().map(alternative).collect(),
            budgets: BUDGETS.into_iter().filter_map(budget).collect(),
            unit: ensemble.unit(),
            favourable: ensemble.adverse().map_or(Decision::Below, Decision::favourable),
            policy,
        })
    }

    /// The predictions' policy, with the threshold for the share to approve and the tolerance for the share to refer.
    fn fit_shares(&self, predictions: &Predictions<'_>) -> std::result::Result<Policy, String> {
        let mut policy = predictions.policy().clone();
        for _ in 0..ROUNDS {
            let before = policy.tolerance;
            if let Some((share, approval)) = self.aims.approve.zip(self.approval) {
                policy.thresholds = Some(approval.approving(share, predictions, before, &self.counts)?);
            }
            if let Some((share, thresholds)) = self.aims.refer.zip(policy.thresholds) {
                policy.tolerance =
                    Shortfalls::new(predictions, thresholds, &self.counts).tolerance(share).unwrap_or(before);
            }
            if policy.tolerance == before || self.aims.approve.is_none() {
                break;
            }
        }
        Ok(policy)
    }

    fn shares(&self, predictions: &Predictions<'_>, thresholds: Thresholds, tolerance: f64) -> Vec<Share> {
        let (decider, target) =
            (Decider::new(predictions.ensemble.family(), tolerance, thresholds), &self.evidence.target);
        // For each decision: the rows, the cases, their weight, and the weighted sums of predictions and of outcomes.
        let mut totals = [(0, 0.0, [0.0; 3]); 4];
        for (at, row) in predictions.iter().enumerate() {
            let (rows, cases, sums) = &mut totals[row.decided_by(&decider) as usize];
            (*rows, *cases) = (*rows + 1, *cases + self.counts[at]);
            let values = [1.0, row.score.mean, target.values[at]];
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += target.weights[at] * value);
        }
        let all: f64 = totals.iter().map(|(_, cases, _)| cases).sum();
        let share = |&decision: &Decision| {
            let (rows, cases, [weight, predicted, observed]) = totals[decision as usize];
            let mean = |sum: f64| (weight > 0.0).then(|| sum / weight);
            let observed = mean(observed).filter(|_| self.evidence.has_outcomes);
            Share { decision, rows, share: cases / all, expected: mean(predicted), observed }
        };
        Decision::bands(thresholds).iter().chain([&Decision::Refer]).map(share).collect()
    }
}

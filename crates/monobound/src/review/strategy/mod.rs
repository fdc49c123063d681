//! A policy for a budget of referrals, and what it and its neighbours make of some recent rows.

mod text;

use monobound_support::words::rounded;
use rayon::prelude::*;
use serde::Serialize;

use super::sampling::require_rows;
use crate::data::Batch;
use crate::encode::Target;
use crate::ensemble::{DecisionRule, Ensemble, Policy, PolicySample, Thresholds};
use crate::predict::{Decider, Decision, PredictOptions, Predictions, Predictor};
use crate::{Error, Model, Progress, Result};

/// The other budgets that are shown.
const BUDGETS: [f64; 5] = [0.01, 0.02, 0.05, 0.1, 0.2];
/// A budget that no tolerance at all would use up is spent on a higher level: the first of these that does, or
/// else the last that the members [reach](reached_level).
const LEVELS: [f64; 3] = [0.95, 0.975, 0.99];

/// A policy with its strategy table. Its `Display` is sentences and tables.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Strategy {
    /// The policy.
    pub policy: Policy,
    /// What its decisions promise.
    pub promise: Option<String>,
    /// The rows.
    pub rows: usize,
    /// The share of referrals that was asked for.
    pub refer: Option<f64>,
    /// The share that is referred under any tolerance: unsure rows that lack a witness.
    pub least_referred: f64,
    /// Whether the policy refers no more than was asked for, to the nearest row. If not, its tolerance is unchanged.
    pub within_budget: bool,
    /// The rows with each decision.
    pub bands: Vec<Share>,
    /// The same at other single thresholds.
    pub thresholds: Vec<Alternative>,
    /// The tolerances that other budgets would take.
    pub budgets: Vec<Budget>,
    #[serde(skip)]
    unit: f64,
}

/// The rows with one decision. Shares are of rows; rates use the spec's weights.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// The decision.
    pub decision: Decision,
    /// The rows.
    pub rows: usize,
    /// Their share of all rows.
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

/// The strategy table of a policy on a batch, which need not hold outcomes. With a share to `refer`, the policy is
/// first given the interval rule and the tolerance that refers that share of these rows.
///
/// # Errors
/// [`Error::Option`] without a threshold, or with both a share and a tolerance; and those of [`Predictor::new`] and
/// [`Predictor::predict`].
pub fn strategy(
    ensemble: &dyn Ensemble,
    batch: &Batch<'_>,
    options: &PredictOptions,
    refer: Option<f64>,
    progress: &dyn Progress,
) -> Result<Strategy> {
    let mut options = options.in_full();
    if let Some(share) = refer {
        check_budget(&options, share)?;
        options.rule = Some(DecisionRule::Interval);
    }
    let predictor = Predictor::new(ensemble, &options)?;
    let Some(thresholds) = predictor.policy().thresholds else {
        return Err(Error::Option("a strategy needs a threshold, or two".into()));
    };
    let (rows, target) = (require_rows(batch.rows())?, outcomes(ensemble, batch)?);
    let mut predictions = predictor.predict(batch, progress)?;
    let mut shortfalls = Shortfalls::new(&predictions, thresholds);
    if let Some(share) = refer.filter(|_| options.level.is_none()) {
        let reached = reached_level(ensemble);
        for level in LEVELS.into_iter().filter(|&level| Some(level) > predictor.policy().level && level <= reached) {
            if shortfalls.referred(0.0) >= shortfalls.rows_in(share) {
                break;
            }
            options.level = Some(level);
            predictions = Predictor::new(ensemble, &options)?.predict(batch, progress)?;
            shortfalls = Shortfalls::new(&predictions, thresholds);
        }
    }
    let (mut policy, fitted) = (predictions.policy().clone(), refer.map(|share| shortfalls.tolerance(share)));
    policy.tolerance = fitted.flatten().unwrap_or(policy.tolerance);

    let bands = |at: Thresholds| shares(&predictions, target.as_ref(), at, policy.tolerance);
    let alternative = |threshold: f64| Alternative { threshold, bands: bands(threshold.into()) };
    let share_at = |tolerance: f64| shortfalls.referred(tolerance) as f64 / rows as f64;
    let budget = |refer: f64| {
        let tolerance = shortfalls.tolerance(refer);
        Budget { refer, tolerance, referred: tolerance.map(share_at) }
    };
    Ok(Strategy {
        promise: policy.promise(ensemble),
        rows,
        refer,
        least_referred: share_at(f64::MAX),
        within_budget: fitted != Some(None),
        bands: bands(thresholds),
        thresholds: predictions.thresholds().into_par_iter().map(alternative).collect(),
        budgets: BUDGETS.into_iter().filter(|_| policy.rule == DecisionRule::Interval).map(budget).collect(),
        unit: ensemble.unit(),
        policy,
    })
}

impl Model {
    /// The [`strategy`] for this model. If its policy owes nothing to training rows, the interval rule's ε is first
    /// fitted to these. Give the result's policy to [`with_policy`](Self::with_policy) to keep it.
    ///
    /// # Errors
    /// Those of [`strategy`].
    pub fn strategy(
        &self,
        batch: &Batch<'_>,
        options: &PredictOptions,
        refer: Option<f64>,
        progress: &dyn Progress,
    ) -> Result<Strategy> {
        let own = Policy::of(self);
        if own.is_fitted() || batch.rows() == 0 {
            return strategy(self, batch, options, refer, progress);
        }
        let rows = self.encoder().read(batch)?.encode();
        let model = self.clone().with_policy(own.fitted_to(self, &PolicySample::without_target(&rows))?)?;
        strategy(&model, batch, options, refer, progress)
    }
}

/// One more draw lies between the lowest and the highest of M members with probability (M − 1) / (M + 1). A higher level
/// rests on a guess at their tails. Only a native model says how many members it has.
fn reached_level(ensemble: &dyn Ensemble) -> f64 {
    ensemble.certified().map_or(0.0, |model| (model.members() - 1) as f64 / (model.members() + 1) as f64)
}

fn check_budget(options: &PredictOptions, share: f64) -> Result<()> {
    let problem = if !(0.0..1.0).contains(&share) {
        format!("the share to refer must be from 0 to under 1, such as 0.05 for 5%; got {share}")
    } else if options.tolerance.is_some() {
        "a share to refer sets the tolerance; give one or the other".into()
    } else if options.rule == Some(DecisionRule::Paper) {
        "the paper rule has no tolerance to fit to a share of referrals; choose the interval rule".into()
    } else {
        return Ok(());
    };
    Err(Error::Option(problem))
}

/// `None` when the batch has no target column, or an empty one.
fn outcomes(ensemble: &dyn Ensemble, batch: &Batch<'_>) -> Result<Option<Target>> {
    let spec = ensemble.encoder().spec();
    Target::is_in(spec, batch).then(|| Target::for_review(spec, batch, ensemble.labels())).transpose()
}

/// The tolerance that each row needs to be decided, greatest first.
struct Shortfalls(Vec<f64>);

impl Shortfalls {
    fn new(predictions: &Predictions<'_>, thresholds: Thresholds) -> Self {
        let decider = predictions.decider_at(thresholds);
        let mut all: Vec<f64> = predictions.iter().map(|row| decider.shortfall(row.score.mean, row.bounds())).collect();
        all.par_sort_unstable_by(|a, b| b.total_cmp(a));
        Self(all)
    }

    fn rows_in(&self, share: f64) -> usize {
        ((share * self.0.len() as f64).round() as usize).min(self.0.len() - 1)
    }

    fn referred(&self, tolerance: f64) -> usize {
        self.0.partition_point(|&shortfall| shortfall > tolerance)
    }

    /// About the least tolerance that refers no more than this share, in few digits; `None` if none does.
    fn tolerance(&self, share: f64) -> Option<f64> {
        let needed = self.0[self.rows_in(share)].max(0.0);
        // A little over half of the last digit, so that it is rounded up.
        let margin = 0.51 * libm::pow(10.0, libm::log10(needed).floor() - 3.0);
        (needed < f64::INFINITY).then(|| rounded(needed + margin, 4))
    }
}

fn shares(
    predictions: &Predictions<'_>,
    target: Option<&Target>,
    thresholds: Thresholds,
    tolerance: f64,
) -> Vec<Share> {
    let decider = Decider::new(predictions.ensemble.family(), tolerance, thresholds);
    // For each decision: the rows, their weight, and the weighted sums of predictions and of outcomes.
    let mut totals = [(0, [0.0; 3]); 4];
    for (at, row) in predictions.iter().enumerate() {
        let (weight, outcome) = target.map_or((1.0, 0.0), |target| (target.weights[at], target.values[at]));
        let (rows, sums) = &mut totals[row.decided_by(&decider) as usize];
        *rows += 1;
        sums.iter_mut().zip([1.0, row.score.mean, outcome]).for_each(|(sum, value)| *sum += weight * value);
    }
    let share = |&decision: &Decision| {
        let (rows, [weight, predicted, observed]) = totals[decision as usize];
        let mean = |sum: f64| (weight > 0.0).then(|| sum / weight);
        let share = rows as f64 / predictions.len() as f64;
        Share { decision, rows, share, expected: mean(predicted), observed: target.and(mean(observed)) }
    };
    Decision::bands(thresholds).iter().chain([&Decision::Refer]).map(share).collect()
}

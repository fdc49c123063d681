//! Why one row got its answer: its witnesses as changed fields, the causes of its doubt, and reason codes.

mod sentences;
mod witness;

use indexmap::IndexMap;
use monobound_support::words;
use serde::Serialize;

pub use witness::{Change, ExplainedBound, Step, Trace};

use super::{Attribution, Shapley, ShapleyOptions};
use crate::data::Batch;
use crate::encode::{Decoded, Doubt, Encoder, Profile, Value};
use crate::ensemble::{Ensemble, Policy};
use crate::family::Link;
use crate::order::Side;
use crate::predict::{Decider, Decision, Referral, reason};
use crate::reasons::{Basis, ReasonCode, RowToExplain};
use crate::recourse::{Advice, Planner};
use crate::search::Searcher;
use crate::spec::Adverse;
use crate::{Error, PredictOptions, Predictor, Progress, Result};
use witness::PredictedRow;

/// The most reason codes, and the most causes of doubt.
const MOST_LISTED: usize = 4;
/// A feature with less than this share of the effect is not worth naming.
const LEAST_SHARE: f64 = 0.02;

/// What to explain a row against.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExplainOptions {
    /// The policy and the search.
    pub predict: PredictOptions,
    /// Also march on each side of an unsure row, and keep the points visited.
    pub trace: bool,
    /// The baseline for causes of doubt. Setting any of its features makes it that of the reason codes too.
    pub shapley: ShapleyOptions,
}

/// One row's answer with its grounds. Its `Display` is plain sentences.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation<'a> {
    /// The row, counted from 1.
    pub row: usize,
    /// The rows of the data, among which values like a witness's are counted.
    pub data_rows: usize,
    /// The row's features, as the data has them.
    pub values: IndexMap<&'a str, Decoded<'a>>,
    /// The prediction.
    pub mean: f64,
    /// The members' variance.
    pub variance: f64,
    /// What the policy's measure gives.
    pub uncertainty: f64,
    /// The policy in force.
    #[serde(flatten)]
    pub policy: Policy,
    /// Whether the uncertainty is below ε and training covers the row.
    pub confident: bool,
    /// Why it is referred, or not confident.
    pub reason: Option<String>,
    /// The decision, if the policy has thresholds.
    pub decision: Option<Decision>,
    /// The lower bound.
    pub lower: ExplainedBound<'a>,
    /// The upper bound.
    pub upper: ExplainedBound<'a>,
    /// For an unsure row, the features that cause the doubt, the chief first.
    pub doubts: Vec<Cause<'a>>,
    /// The side of the prediction that is bad for the person. Where that is not known, there are no reason codes.
    pub adverse: Option<Adverse>,
    /// The features that most move the prediction to that side.
    pub reason_codes: Vec<ReasonCode<'a>>,
    /// The least and greatest prediction of the training rows that those are measured against. `None` when they are
    /// Shapley values against the baseline.
    pub reasons_against: Option<[f64; 2]>,
    /// What it would take to be approved, if the row is not, given a threshold and a spec with an `action`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Advice<'a>>,
    /// Every feature's Shapley values.
    pub shapley: Attribution<'a>,
    /// What the reason codes are measured against, or why there are none.
    #[serde(skip)]
    basis: std::result::Result<Basis, String>,
    /// Why training does not cover the row.
    #[serde(skip)]
    uncovered: Option<String>,
    #[serde(skip)]
    decider: Option<Decider>,
    #[serde(skip)]
    referral: Option<Referral>,
    #[serde(skip)]
    unit: f64,
    #[serde(skip)]
    link: Link,
}

/// A feature that makes a row unsure.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cause<'a> {
    /// The feature's name.
    pub feature: &'a str,
    /// Whether training covers its value, and any strong sum that it enters.
    pub supported: bool,
    /// Its Shapley value of the variance, as a share of all the features' absolute values. `None` where
    /// training does not cover it: the variance is then not why the row is unsure.
    pub share: Option<f64>,
    /// Whether a rule lets a witness have another value.
    pub movable: bool,
    #[serde(skip)]
    is_in_hole: bool,
    #[serde(skip)]
    profile: &'a Profile,
}

impl Explanation<'_> {
    /// Whether training covers the row. If not, that is why it is unsure, and the variance explains nothing.
    pub fn is_covered(&self) -> bool {
        self.uncovered.is_none()
    }
}

/// Explains one row of a batch, counted from 0. Only that row is searched, and its figures are those of `predict`.
///
/// # Errors
/// [`Error::Option`] when there is no such row, and those of [`Predictor::new`], [`Predictor::predict`] and
/// [`Shapley::new`].
pub fn explain<'a>(
    ensemble: &'a dyn Ensemble,
    batch: &Batch<'a>,
    row: usize,
    options: &ExplainOptions,
    progress: &dyn Progress,
) -> Result<Explanation<'a>> {
    let predictor = Predictor::new(ensemble, &options.predict.in_full())?;
    let (policy, decider) = (predictor.policy(), predictor.policy().decider(ensemble));
    let shapley = Shapley::new(ensemble, policy.measure, &options.shapley)?;
    let encoder = ensemble.encoder();
    let source = encoder.read(batch)?;
    if row >= source.rows() {
        return Err(Error::Option(format!("there is no row {}: the data has {}", row + 1, words::rows(source.rows()))));
    }
    let encoded = source.encode_row(row);
    let own = encoded.row(0);
    let predictions = predictor.predict(&batch.slice(row..row + 1), progress)?;
    let prediction = predictions.row(0);
    let names = encoder.spec().features().iter().map(|feature| feature.name.as_str());
    let values: IndexMap<_, _> = names.enumerate().map(|(at, name)| (name, source.as_written(row, at))).collect();

    let predicted = PredictedRow { encoder, data: &source, own, as_written: &values, prediction };
    let tracer = Searcher::new(ensemble, &predictor.options.search)?;
    let explained = |side| {
        let march = (options.trace && !prediction.is_confident()).then(|| tracer.trace(own, side)).transpose()?;
        let trace = march.map(|march| Trace::new(encoder, march, policy.epsilon));
        Ok::<_, Error>(predicted.bound(side, trace))
    };
    let (lower, upper) = (explained(Side::Lower)?, explained(Side::Upper)?);
    let attribution = shapley.attribute(own)?;
    let referral = decider.and_then(|decider| prediction.referral(&decider));
    let to_explain = RowToExplain { ensemble, own, as_written: &values, mean: prediction.score.mean };
    let (reason_codes, basis) = match to_explain.reasons(MOST_LISTED, policy.thresholds, &shapley, &attribution) {
        Ok((codes, basis)) => (codes, Ok(basis)),
        Err(error) => (Vec::new(), Err(error.to_string())),
    };
    let planner = Planner::new(ensemble, &options.predict).ok();
    Ok(Explanation {
        plan: planner.map_or(Ok(None), |planner| planner.advice(&predictions, 0, progress))?,
        row: row + 1,
        data_rows: source.rows(),
        mean: prediction.score.mean,
        variance: prediction.score.variance,
        uncertainty: prediction.score.uncertainty,
        policy: policy.clone(),
        confident: prediction.is_confident(),
        reason: reason(encoder, prediction.doubt, referral.filter(|_| prediction.words_referrals())),
        uncovered: prediction.doubt.filter(|&doubt| doubt != Doubt::Disagreement).map(|doubt| encoder.describe(doubt)),
        unit: ensemble.unit(),
        link: ensemble.family().link_kind(),
        decider,
        referral,
        decision: decider.map(|decider| prediction.decided_by(&decider)),
        lower,
        upper,
        doubts: prediction.doubt.map_or_else(Vec::new, |doubt| causes(encoder, own, doubt, &attribution)),
        adverse: ensemble.adverse().ok(),
        reason_codes,
        reasons_against: if let Ok(Basis::Cohort(predictions)) = basis { Some(predictions) } else { None },
        basis,
        values,
        shapley: attribution,
    })
}

/// The features with the largest positive effects.
fn chief(effects: Vec<f64>) -> impl Iterator<Item = usize> {
    let least = LEAST_SHARE * effects.iter().map(|effect| effect.abs()).sum::<f64>();
    let mut positions: Vec<usize> = (0..effects.len()).filter(|&at| effects[at] > least).collect();
    positions.sort_by(|&a, &b| effects[b].total_cmp(&effects[a]));
    positions.into_iter().take(MOST_LISTED)
}

/// Values that training does not cover come first: the members' variance says nothing of them.
fn causes<'a>(encoder: &'a Encoder, own: &[Value], doubt: Doubt, shapley: &Attribution<'_>) -> Vec<Cause<'a>> {
    let uncovered: Vec<usize> = match doubt {
        Doubt::SumOutOfRange(sum) | Doubt::SumInHole(sum) => {
            encoder.sum_ranges()[sum as usize].coordinate.features().to_vec()
        }
        Doubt::ReversedDivisor(feature) => vec![feature as usize],
        _ => (0..own.len()).filter(|&at| encoder.unsupported_value(at, own[at]).is_some()).collect(),
    };
    let total = shapley.features.iter().map(|part| part.variance.abs()).sum::<f64>().max(f64::MIN_POSITIVE);
    let disputed =
        chief(shapley.features.iter().map(|part| part.variance).collect()).filter(|_| doubt == Doubt::Disagreement);
    let cause = |position: usize| {
        let feature = &encoder.spec().features()[position];
        let (supported, own_doubt) =
            (!uncovered.contains(&position), encoder.unsupported_value(position, own[position]));
        Cause {
            feature: &feature.name,
            supported,
            share: supported.then(|| shapley.features[position].variance / total),
            is_in_hole: matches!(own_doubt.unwrap_or(doubt), Doubt::InHole(_) | Doubt::SumInHole(_)),
            profile: &encoder.profiles()[position],
            movable: feature.can_move(own[position].height()) && !matches!(doubt, Doubt::ReversedDivisor(_)),
        }
    };
    uncovered.iter().copied().chain(disputed).map(cause).collect()
}

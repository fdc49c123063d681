//! Two models on the same rows: their accuracy, the decisions that change, and the curves that moved.

use monobound_support::sample;
use serde::Serialize;

use super::band::Band;
use super::evidence::{Case, average, total_weight};
use super::figures::{CALIBRATION, Tally};
use super::metrics::{loss, loss_name};
use super::ranking::Gini;
use crate::encode::{Rows, Value, label_key};
use crate::ensemble::{Ensemble, Policy};
use crate::family::{Family, Link};
use crate::predict::{Decision, Predictions};
use crate::review::inference::{Z, normal_cdf};
use crate::review::{Shapley, ShapleyOptions};
use crate::{Error, Result};

/// The rows over which curves are compared.
const ROWS: usize = 1000;

/// This model against another, such as the one that it is to replace.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The other model's, unless another library fitted it.
    pub fingerprint: Option<String>,
    /// The policy that the other model decides by.
    pub policy: Policy,
    /// In ranking and in loss. Empty without outcomes.
    pub differences: Vec<Difference>,
    /// Each pair of decisions that some row has. Empty without a threshold.
    pub decisions: Vec<Transition>,
    /// The rows that only this model decides below, with its predictions.
    pub swapped_in: Option<Band>,
    /// The rows that only the other decides below, with this model's predictions.
    pub swapped_out: Option<Band>,
    /// The features of either model, from the curve that moved most.
    pub curves: Vec<Movement>,
}

/// One measure of accuracy for both models.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its name.
    pub measure: &'static str,
    /// This model's figure.
    pub this: f64,
    /// The other's.
    pub other: f64,
    /// The first less the second.
    pub difference: f64,
    /// A 95% interval for that, from the paired rows, unless there are too few.
    pub interval: Option<[f64; 2]>,
    /// Two-sided.
    pub p_value: Option<f64>,
    /// By how much this model is better, in multiples of the least difference that matters.
    #[serde(skip)]
    pub(super) gain: f64,
}

/// The rows that have one decision from the other model, and one from this.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Transition {
    /// The other model's decision.
    pub from: Decision,
    /// This model's.
    pub to: Decision,
    /// The rows.
    pub rows: usize,
    /// Their share, in which a counted row is that many cases.
    pub share: f64,
    /// This model's predictions for them, beside their outcomes.
    pub outcomes: Option<Band>,
}

/// How far one feature's curve differs between the models.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Movement {
    /// The feature's name.
    pub feature: String,
    /// The root mean square difference over the rows, on the scale of the link, after each curve is centred.
    pub distance: f64,
    /// Some rows' values as this model encodes them, with this model's effect and the other's.
    #[doc(hidden)]
    #[serde(skip)]
    pub points: Vec<(Value, [f64; 2])>,
}

/// Refuses two models whose predictions are not of the same thing.
pub(super) fn require_one_target(ensembles: [&dyn Ensemble; 2]) -> Result<()> {
    let [this, other] = ensembles.map(|ensemble| {
        let declared = ensemble.encoder().spec().declared();
        (
            &declared.target,
            declared.task,
            declared.exposure.is_some(),
            ensemble.labels().map(|[_, event]| label_key(event)),
        )
    });
    if (this.0, this.1, this.2) == (other.0, other.1, other.2) && this.3.zip(other.3).is_none_or(|(a, b)| a == b) {
        return Ok(());
    }
    let [this, other] = ensembles.map(crate::review::predicted);
    Err(Error::Option(format!("the models cannot be compared: one predicts {this}, and the other {other}")))
}

impl Comparison {
    pub(super) fn new(tally: &Tally<'_>, [this, other]: [&Predictions<'_>; 2]) -> Result<Self> {
        let (judge, all) = (&tally.judge, Vec::from_iter(0..this.len()));
        let (now, before) = (&tally.decisions, other.decisions());
        let rows_where = |test: &dyn Fn(Decision, Decision) -> bool| -> Vec<usize> {
            (0..now.len().min(before.len())).filter(|&row| test(before[row], now[row])).collect()
        };
        let outcomes = |rows: &[usize]| judge.band(&tally.means(rows), CALIBRATION);
        let transition = |(from, to): (Decision, Decision)| {
            let rows = rows_where(&|before, now| (before, now) == (from, to));
            let (share, _) = judge.evidence.share(&all, |row| (before[row], now[row]) == (from, to));
            rows.first().map(|_| Transition { from, to, rows: rows.len(), share, outcomes: outcomes(&rows) })
        };
        let pairs = other.possible_decisions().flat_map(|from| this.possible_decisions().map(move |to| (from, to)));
        let others: Vec<f64> = other.iter().map(|row| row.score.mean).collect();
        Ok(Self {
            fingerprint: other.ensemble.certified().map(|model| model.fingerprint()),
            policy: other.policy().clone(),
            differences: differences(tally, [&tally.means(&all), &judge.evidence.cases(&all, |row| Some(others[row]))]),
            decisions: pairs.filter_map(transition).collect(),
            swapped_in: outcomes(&rows_where(&|before, now| before != Decision::Below && now == Decision::Below)),
            swapped_out: outcomes(&rows_where(&|before, now| before == Decision::Below && now != Decision::Below)),
            curves: movements(judge.family, [this, other])?,
        })
    }
}

/// The two models' cases are in the same order.
fn differences(Tally { judge, .. }: &Tally<'_>, cases: [&[Case]; 2]) -> Vec<Difference> {
    /// The least differences that matter: in the Gini coefficient, and as a share of the loss.
    const MATERIAL: [f64; 2] = [0.02, 0.01];
    let difference = |measure, [this, other]: [f64; 2], influence: Vec<f64>, gain: f64| {
        let error = judge.evidence.error(cases[0].iter().map(|case| case.row).zip(influence.iter().copied()));
        let (difference, error) = (this - other, judge.can_rank(cases[0]).then_some(error));
        let interval = error.map(|error| [-Z, Z].map(|z| difference + z * error));
        let p_value = error.map(|error| 2.0 * normal_cdf(-difference.abs() / error.max(f64::MIN_POSITIVE)));
        Difference { measure, this, other, difference, interval, p_value, gain }
    };
    let ranking = Gini::new(cases[0]).zip(Gini::new(cases[1])).map(|(this, other)| {
        let (measure, scaled) = judge.measure();
        let slope = scaled(1.0) - scaled(0.0);
        let influence = this.influence.iter().zip(&other.influence).map(|(this, other)| slope * (this - other));
        let gain = (this.value - other.value) / MATERIAL[0];
        difference(measure, [this.value, other.value].map(scaled), influence.collect(), gain)
    });
    let of_case = |case: &Case| loss(judge.family, case.predicted, case.outcome);
    let losses = cases[0].first().map(|_| {
        let ([this, other], total) = (cases.map(|cases| average(cases, of_case)), total_weight(cases[0]));
        let term = |(a, b): (&Case, &Case)| a.weight * (of_case(a) - of_case(b) - (this - other)) / total;
        let influence = cases[0].iter().zip(cases[1]).map(term).collect();
        difference(loss_name(judge.family), [this, other], influence, (other - this) / (MATERIAL[1] * other))
    });
    ranking.into_iter().chain(losses).collect()
}

/// A feature that a model lacks has a flat curve in it.
fn movements(family: Family, models: [&Predictions<'_>; 2]) -> Result<Vec<Movement>> {
    let rows = sample(models[0].len(), ROWS, 0);
    let [this, mut other] = [curves(family, models[0], &rows)?, curves(family, models[1], &rows)?];
    let flat = || vec![(Value::MISSING, 0.0); rows.len()];
    let movement = |feature: String, [this, other]: [Curve; 2], is_own: bool| {
        let points: Vec<_> = this.iter().zip(other).map(|(this, other)| (this.0, [this.1, other.1])).collect();
        let squares: f64 = points.iter().map(|(_, [this, other])| (this - other).powi(2)).sum();
        let distance = (squares / points.len() as f64).sqrt();
        Movement { feature, distance, points: if is_own { points } else { Vec::new() } }
    };
    let mut movements = Vec::new();
    for (feature, curve) in this {
        let before = other.iter().position(|(name, _)| *name == feature).map_or_else(flat, |at| other.remove(at).1);
        movements.push(movement(feature, [curve, before], true));
    }
    movements.extend(other.into_iter().map(|(feature, curve)| movement(feature, [flat(), curve], false)));
    movements.sort_by(|a, b| b.distance.total_cmp(&a.distance));
    Ok(movements)
}

type Curve = Vec<(Value, f64)>;

/// For each feature, the link of the prediction when the baseline takes each row's value, less its mean over the rows.
fn curves(family: Family, model: &Predictions<'_>, rows: &[usize]) -> Result<Vec<(String, Curve)>> {
    let (ensemble, measure) = (model.ensemble, model.policy().measure);
    let shapley = Shapley::new(ensemble, measure, &ShapleyOptions::default())?;
    let encoded: Vec<Rows> = rows.iter().map(|&row| model.source.encode_row(row)).collect();
    let link = |mean: f64| match family.link_kind() {
        Link::Identity => mean,
        Link::Logit => family.link(mean.clamp(1e-9, 1.0 - 1e-9)),
        Link::Log => family.link(mean.max(1e-9 * ensemble.unit())),
    };
    let curve = |(position, name): (usize, &String)| {
        let mut points = Rows::new(shapley.baseline().len());
        encoded.iter().for_each(|row| points.push(shapley.baseline())[position] = row.row(0)[position]);
        let linked: Vec<f64> = ensemble.means(&points)?.into_iter().map(link).collect();
        let centre = linked.iter().sum::<f64>() / rows.len() as f64;
        let effects = points.iter().zip(linked).map(|(point, linked)| (point[position], linked - centre));
        Ok((name.clone(), effects.collect()))
    };
    ensemble.encoder().spec().features().iter().map(|feature| &feature.name).enumerate().map(curve).collect()
}

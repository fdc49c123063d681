//! Two models on the same rows: their accuracy, their totals, and the decisions that change.

use monobound_support::words;
use serde::Serialize;

use super::band::{Band, OutcomeTest, split};
use super::curves::{Movement, movements};
use super::figures::{CALIBRATION, ScoredRows};
use super::incumbent::Incumbent;
use super::metrics::{loss, loss_name};
use super::ranking::Gini;
use crate::encode::label_key;
use crate::ensemble::{Ensemble, Policy};
use crate::family::Link;
use crate::predict::{Decision, Predictions};
use crate::review::evidence::{Case, average, total_weight};
use crate::review::inference::{Z, normal_cdf};
use crate::{Error, Result};

/// Bands of about equal weight in a double-lift table.
const LIFT_BANDS: usize = 10;

/// This model against another, such as the one that it is to replace, or against a column of scores.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What the other is called: its file or its column, or else `the other model`.
    pub name: String,
    /// What the comparison comes to, in a few sentences.
    pub conclusion: String,
    /// On what terms the two were compared, as a sentence: whose policy decided, or how the column was read.
    pub terms: String,
    /// The other model's, unless it is a column or another library fitted it.
    pub fingerprint: Option<String>,
    /// The policy that the other model decides by. A column has none.
    pub policy: Option<Policy>,
    /// In ranking and in loss. Empty without outcomes.
    pub differences: Vec<Difference>,
    /// All rows, and then each decision, under both. A column has only the favourable decision.
    pub totals: Vec<Totals>,
    /// From the rows that this model puts lowest against the other, to those that it puts highest. Empty without
    /// outcomes.
    pub double_lift: Vec<Lift>,
    /// The decision that the swapped rows gain or lose: the favourable one, or `below` if that is not known.
    pub favourable: Decision,
    /// Each pair of decisions that some row has. Empty without a threshold, and for a column.
    pub decisions: Vec<Transition>,
    /// The rows that only this model approves, with its predictions.
    pub swapped_in: Option<Band>,
    /// The rows that only the other approves, with this model's predictions.
    pub swapped_out: Option<Band>,
    /// The features of either model, from the curve that moved most.
    pub curves: Vec<Movement>,
}

/// The rows that each model gives one decision, or all rows. Each pair has this model first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// The decision; `None` for all rows.
    pub decision: Option<Decision>,
    /// The rows.
    pub rows: [usize; 2],
    /// Their share, in which a counted row is that many cases.
    pub shares: [f64; 2],
    /// Each model's own predictions for them, beside their outcomes.
    pub outcomes: [Option<Band>; 2],
}

/// One band of a double-lift table. The outcomes follow the better model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Lift {
    /// The rows.
    pub rows: usize,
    /// The least of this model's predictions over the other's; under the identity link, less the other's.
    pub from: f64,
    /// The greatest.
    pub to: f64,
    /// This model's mean prediction.
    pub this: f64,
    /// The other's.
    pub other: f64,
    /// The mean outcome.
    pub observed: f64,
    /// A 95% interval for it.
    pub interval: [f64; 2],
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

/// The other side of a comparison, row by row.
struct OtherScores<'a> {
    /// The rows that it scores.
    rows: Vec<usize>,
    means: &'a [f64],
    /// Each row's; empty without a threshold.
    decisions: &'a [Decision],
    /// Those that are totalled.
    totalled: Vec<Decision>,
    /// Whether its predictions are its own, and so have a loss.
    has_loss: bool,
}

impl Comparison {
    pub(super) const UNNAMED: &str = "the other model";

    pub(super) fn with_model(
        scored: &ScoredRows<'_>,
        [this, other]: [&Predictions<'_>; 2],
        name: &str,
        terms: &str,
    ) -> Result<Self> {
        let (means, before) = (Vec::from_iter(other.iter().map(|row| row.score.mean)), other.decisions());
        let (all, now) = (Vec::from_iter(0..this.len()), &scored.decisions);
        let transition = |(from, to): (Decision, Decision)| {
            let is_one = |row: usize| (before[row], now[row]) == (from, to);
            let (rows, (share, _)) = (
                Vec::from_iter(all.iter().copied().filter(|&row| is_one(row))),
                scored.test.evidence.share(&all, is_one),
            );
            let outcomes = scored.test.band(&scored.means(&rows), CALIBRATION);
            rows.first().map(|_| Transition { from, to, rows: rows.len(), share, outcomes })
        };
        let pairs = other.possible_decisions().flat_map(|from| this.possible_decisions().map(move |to| (from, to)));
        let totalled = [this, other].map(|model| Vec::from_iter(model.possible_decisions()));
        let totalled = totalled.into_iter().max_by_key(Vec::len).unwrap_or_default();
        let side = OtherScores { rows: all.clone(), means: &means, decisions: &before, totalled, has_loss: true };
        Ok(Self {
            fingerprint: other.ensemble.certified().map(|model| model.fingerprint()),
            policy: Some(other.policy().clone()),
            decisions: pairs.filter_map(transition).collect(),
            curves: movements(scored.test.family, [this, other])?,
            ..Self::new(scored, &side, name, terms.into())
        })
    }

    /// A column has no policy, so it approves as many cases as this model does.
    pub(super) fn with_column(scored: &ScoredRows<'_>, this: &Predictions<'_>, name: &str, scores: &[f64]) -> Self {
        let (incumbent, favourable) = (Incumbent::new(scores, this), scored.favourable());
        let rows = Vec::from_iter((0..scores.len()).filter(|&row| !scores[row].is_nan()));
        let count = |row: usize| scored.test.evidence.target.count(row);
        let mut terms = match incumbent.is_ranked {
            true => format!("{name} is on another scale, so it takes this model's predictions in its own order."),
            false => format!("{name} is read as a prediction."),
        };
        let (mut decisions, mut totalled) = (vec![Decision::Refer; scored.decisions.len()], Vec::new());
        if !decisions.is_empty() {
            let approved = rows.iter().filter(|&&row| scored.decisions[row] == favourable).map(|&row| count(row)).sum();
            incumbent.best(&rows, favourable, approved, count).into_iter().for_each(|row| decisions[row] = favourable);
            totalled.push(favourable);
            terms += " It is cut where it approves about as many.";
        }
        if rows.len() < scores.len() {
            terms += &format!(" Left out for lack of a score: {}.", words::rows(scores.len() - rows.len()));
        }
        let side = OtherScores {
            rows,
            means: &incumbent.means,
            decisions: &decisions,
            totalled,
            has_loss: !incumbent.is_ranked,
        };
        Self::new(scored, &side, name, terms)
    }

    fn new(scored: &ScoredRows<'_>, other: &OtherScores<'_>, name: &str, terms: String) -> Self {
        let (test, favourable, decisions) =
            (&scored.test, scored.favourable(), [&scored.decisions[..], other.decisions]);
        let rows_where =
            |holds: &dyn Fn(usize) -> bool| Vec::from_iter(other.rows.iter().copied().filter(|&row| holds(row)));
        let has = |side: usize, row: usize, decision: Decision| decisions[side].get(row) == Some(&decision);
        let cases = |side: usize, rows: &[usize]| match side {
            0 => scored.means(rows),
            _ => test.evidence.cases(rows, |row| Some(other.means[row])),
        };
        let totals = |decision: Option<Decision>| {
            let is_in = |side: usize, row: usize| decision.is_none_or(|decision| has(side, row, decision));
            let rows = [0, 1].map(|side| rows_where(&|row| is_in(side, row)));
            Totals {
                decision,
                rows: rows.each_ref().map(Vec::len),
                shares: [0, 1].map(|side| test.evidence.share(&other.rows, |row| is_in(side, row)).0),
                outcomes: [0, 1].map(|side| test.band(&cases(side, &rows[side]), CALIBRATION)),
            }
        };
        let [swapped_in, swapped_out] = [0, 1].map(|side| {
            let rows = rows_where(&|row| has(side, row, favourable) && !has(1 - side, row, favourable));
            test.band(&scored.means(&rows), CALIBRATION)
        });
        let both = [0, 1].map(|side| cases(side, &other.rows));
        Self {
            name: name.into(),
            conclusion: String::new(),
            terms,
            fingerprint: None,
            policy: None,
            differences: differences(test, [&both[0], &both[1]], other.has_loss),
            totals: [None].into_iter().chain(other.totalled.iter().copied().map(Some)).map(totals).collect(),
            double_lift: double_lift(scored, &both[0], other.means),
            favourable,
            decisions: Vec::new(),
            swapped_in,
            swapped_out,
            curves: Vec::new(),
        }
    }
}

fn double_lift(scored: &ScoredRows<'_>, cases: &[Case], others: &[f64]) -> Vec<Lift> {
    let contrast = |case: &Case| match scored.test.family.link_kind() {
        Link::Identity => case.predicted - others[case.row],
        Link::Logit | Link::Log => (case.predicted / others[case.row]).min(f64::MAX),
    };
    let mut ranked = Vec::from_iter(cases.iter().map(|case| Case { predicted: contrast(case), ..*case }));
    ranked.sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
    let lift = |run: &[Case]| {
        let own = scored.means(&Vec::from_iter(run.iter().map(|case| case.row)));
        let Band { rows, predicted, observed, interval, .. } = scored.test.band(&own, CALIBRATION)?;
        let (from, to, other) = (run[0].predicted, run[rows - 1].predicted, average(run, |case| others[case.row]));
        Some(Lift { rows, from, to, this: predicted, other, observed, interval })
    };
    split(&ranked, LIFT_BANDS).into_iter().filter_map(lift).collect()
}

/// The two models' cases are in the same order.
fn differences(test: &OutcomeTest<'_>, cases: [&[Case]; 2], has_loss: bool) -> Vec<Difference> {
    /// The least differences that matter: in the Gini coefficient, and as a share of the loss.
    const MATERIAL: [f64; 2] = [0.02, 0.01];
    let difference = |measure, [this, other]: [f64; 2], influence: Vec<f64>, gain: f64| {
        let error = test.evidence.error(cases[0].iter().map(|case| case.row).zip(influence.iter().copied()));
        let (difference, error) = (this - other, test.can_rank(cases[0]).then_some(error));
        let interval = error.map(|error| [-Z, Z].map(|z| difference + z * error));
        let p_value = error.map(|error| 2.0 * normal_cdf(-difference.abs() / error.max(f64::MIN_POSITIVE)));
        Difference { measure, this, other, difference, interval, p_value, gain }
    };
    let ranking = Gini::new(cases[0]).zip(Gini::new(cases[1])).map(|(this, other)| {
        let (measure, scaled) = test.measure();
        let slope = scaled(1.0) - scaled(0.0);
        let influence = this.influence.iter().zip(&other.influence).map(|(this, other)| slope * (this - other));
        let gain = (this.value - other.value) / MATERIAL[0];
        difference(measure, [this.value, other.value].map(scaled), influence.collect(), gain)
    });
    let of_case = |case: &Case| loss(test.family, case.predicted, case.outcome);
    let losses = cases[0].first().filter(|_| has_loss).map(|_| {
        let ([this, other], total) = (cases.map(|cases| average(cases, of_case)), total_weight(cases[0]));
        let term = |(a, b): (&Case, &Case)| a.weight * (of_case(a) - of_case(b) - (this - other)) / total;
        let influence = cases[0].iter().zip(cases[1]).map(term).collect();
        difference(loss_name(test.family), [this, other], influence, (other - this) / (MATERIAL[1] * other))
    });
    ranking.into_iter().chain(losses).collect()
}

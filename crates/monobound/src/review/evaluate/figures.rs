//! The figures for all of a table's rows, or for one group of them.

use monobound_support::words::fixed;
use rayon::prelude::*;
use serde::Serialize;

use super::band::{Band, Criterion, OutcomeTest, split};
use super::metrics::Metrics;
use super::ranking::Ranking;
use crate::order::Side;
use crate::predict::{Decider, Decision, Prediction, Predictions, Referral};
use crate::review::evidence::{Case, average};
use crate::review::inference::wilson;
use crate::spec::Adverse;

/// Bands of about equal weight in a calibration table.
const BANDS: usize = 10;
/// The calibration finding tests those, the bands of the decisions, and all rows.
pub(super) const CALIBRATION: Criterion = Criterion { tests: BANDS + 5, share: 1.0, side: None };
/// Bands of the confident rows whose intervals are set against their outcomes.
const INTERVAL_BANDS: usize = 5;

/// The figures for some rows. Whatever involves outcomes uses the spec's weights; counts and shares of rows do not.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// The rows.
    pub rows: usize,
    /// Those that are not confident.
    pub unsure: usize,
    /// The accuracy of the mean, if there are outcomes.
    #[serde(flatten)]
    pub metrics: Option<Metrics>,
    /// How well it orders them, unless they are all equal.
    pub ranking: Option<Ranking>,
    /// All predictions beside all outcomes.
    pub outcomes: Option<Band>,
    /// The same in bands, from the lowest predictions up.
    pub calibration: Vec<Band>,
    /// Bounds beside outcomes.
    pub intervals: Vec<Coverage>,
    /// The rows with each of the policy's decisions, the referred last. Empty without a threshold.
    pub bands: Vec<DecisionBand>,
    /// The referred rows that are unsure, and that a longer search might decide.
    pub search_stopped: usize,
    /// The unsure share over a range of ε.
    pub epsilons: Vec<AtEpsilon>,
    /// The referrals, and what bounds decide, over a range of single thresholds.
    pub thresholds: Vec<AtThreshold>,
    #[serde(skip)]
    pub(super) unit: f64,
}

/// Some rows' bounds beside their outcomes, which should reach the lower ones on average, and stay under the upper.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// Which rows.
    pub name: String,
    /// Their lower bounds, if those are tested.
    pub lower: Option<Band>,
    /// Their upper bounds.
    pub upper: Option<Band>,
}

/// The rows with one decision.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DecisionBand {
    /// The decision.
    pub decision: Decision,
    /// The rows.
    pub rows: usize,
    /// Those that are not confident.
    pub unsure: usize,
    /// Their share, in which a counted row is that many cases.
    pub share: f64,
    /// Wilson's 95% interval for it.
    pub share_interval: [f64; 2],
    /// In a group, the share over the highest that any group of 30 cases or more has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ratio: Option<f64>,
    /// A 95% interval for that, except in the highest group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ratio_interval: Option<[f64; 2]>,
    /// Their mean prediction.
    pub expected: Option<f64>,
    /// Their predictions beside their outcomes.
    pub outcomes: Option<Band>,
    /// The effective number of cases that the share is of.
    #[serde(skip)]
    pub(super) size: f64,
}

/// The unsure rows at one ε.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AtEpsilon {
    /// The ε.
    pub epsilon: f64,
    /// The rows that would not be confident.
    pub unsure: usize,
    /// Their share of all rows.
    pub unsure_share: f64,
}

/// The rows at one threshold.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AtThreshold {
    /// The threshold.
    pub threshold: f64,
    /// The unsure rows that a lower bound puts above it.
    pub above: usize,
    /// Those that an upper bound puts below it.
    pub below: usize,
    /// The rows left undecided, confident or not.
    pub referred: usize,
    /// Those of them that are confident, and too close to the threshold.
    pub too_close: usize,
    /// The referred rows' share of all rows.
    pub referred_share: f64,
    /// The lower bounds of the rows put above, beside their outcomes.
    pub above_outcomes: Option<Band>,
    /// The upper bounds of the rows put below, beside their outcomes.
    pub below_outcomes: Option<Band>,
}

impl Figures {
    /// The rows with this decision, if the policy can give it.
    pub fn band(&self, decision: Decision) -> Option<&DecisionBand> {
        self.bands.iter().find(|band| band.decision == decision)
    }
}

/// What the figures of all groups are made from.
pub(super) struct ScoredRows<'a> {
    pub test: OutcomeTest<'a>,
    predictions: &'a Predictions<'a>,
    rows: Vec<Prediction<'a>>,
    /// Each row's; empty without a threshold.
    pub decisions: Vec<Decision>,
    thresholds: Vec<f64>,
}

impl<'a> ScoredRows<'a> {
    pub(crate) fn new(predictions: &'a Predictions<'a>, test: OutcomeTest<'a>) -> Self {
        let (rows, decisions) = (predictions.iter().collect(), predictions.decisions());
        Self { test, predictions, rows, decisions, thresholds: predictions.thresholds() }
    }

    pub(crate) fn means(&self, rows: &[usize]) -> Vec<Case> {
        self.test.evidence.cases(rows, |row| Some(self.rows[row].score.mean))
    }

    /// The decision that approves, or `Below` if that is not known.
    pub(crate) fn favourable(&self) -> Decision {
        self.predictions.ensemble.adverse().map_or(Decision::Below, Decision::favourable)
    }

    /// The approved rows' outcomes, beside the rate of the event that the policy promises of them.
    pub(crate) fn promised(&self) -> Option<Band> {
        let promise = self.predictions.policy().promised.as_ref()?;
        let (rate, side) = match promise.adverse {
            Adverse::High => (promise.rate, Side::Upper),
            Adverse::Low => (1.0 - promise.rate, Side::Lower),
        };
        let is_approved = |&row: &usize| self.decisions[row] == Decision::favourable(promise.adverse);
        let cases = self.test.evidence.cases(&Vec::from_iter((0..self.rows.len()).filter(is_approved)), |_| Some(rate));
        self.test.band(&cases, Criterion { tests: 1, share: 0.0, side: Some(side) })
    }

    /// The mean of all these rows is held to the `overall` criterion.
    pub(crate) fn figures(&self, rows: &[usize], overall: Criterion) -> Figures {
        let Self { test, predictions, .. } = self;
        let unsure: Vec<usize> = rows.iter().copied().filter(|&row| !self.rows[row].is_confident()).collect();
        let mut cases = self.means(rows);
        cases.par_sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
        let ranking = test.ranking(&cases);
        let at_epsilon = |epsilon: f64| {
            let unsure = rows.iter().filter(|&&row| self.rows[row].is_unsure_at(epsilon)).count();
            AtEpsilon { epsilon, unsure, unsure_share: unsure as f64 / rows.len() as f64 }
        };
        let stopped = |decider: Decider| {
            unsure.iter().filter(|&&row| self.rows[row].referral(&decider) == Some(Referral::SearchStopped)).count()
        };
        Figures {
            rows: rows.len(),
            unit: predictions.ensemble.unit(),
            unsure: unsure.len(),
            metrics: cases.first().map(|_| Metrics::new(test.family, &cases, ranking.as_ref())),
            ranking,
            outcomes: test.band(&cases, overall),
            calibration: split(&cases, BANDS).into_iter().filter_map(|run| test.band(run, CALIBRATION)).collect(),
            intervals: self.intervals(cases, &unsure),
            bands: predictions.possible_decisions().map(|decision| self.decision_band(decision, rows)).collect(),
            search_stopped: predictions.decider().map_or(0, stopped),
            epsilons: predictions.epsilons().map(at_epsilon).into(),
            thresholds: self.thresholds.par_iter().map(|&at| self.at_threshold(at, &unsure, rows)).collect(),
        }
    }

    /// These rows' bounds on one side, beside their outcomes.
    fn bounds(&self, rows: &[usize], side: Side) -> Option<Band> {
        // Each band of confident rows has two sides, the unsure rows have two, and their decisions up to four.
        let criterion = Criterion { tests: 2 * INTERVAL_BANDS + 6, share: 0.5, side: Some(side) };
        self.test.band(&self.test.evidence.cases(rows, |row| self.rows[row].bound(side)), criterion)
    }

    /// `cases` are ascending by prediction.
    fn intervals(&self, mut cases: Vec<Case>, unsure: &[usize]) -> Vec<Coverage> {
        let coverage = |name: String, rows: &[usize], is_tested: &dyn Fn(Side) -> bool| {
            let [lower, upper] =
                [Side::Lower, Side::Upper].map(|side| is_tested(side).then(|| self.bounds(rows, side))?);
            Coverage { name, lower, upper }
        };
        // Under the paper's rule a confident row's bounds are its mean, which calibration tests.
        cases.retain(|case| self.rows[case.row].is_confident() && self.predictions.policy().level.is_some());
        let confident = split(&cases, INTERVAL_BANDS).into_iter().map(|run| {
            let [from, to] =
                [run[0], run[run.len() - 1]].map(|end| fixed(end.predicted, self.predictions.ensemble.unit()));
            coverage(format!("confident, {from} to {to}"), &Vec::from_iter(run.iter().map(|case| case.row)), &|_| true)
        });
        let bounded =
            Side::ALL.iter().map(|&own| coverage(format!("unsure, {own} bound"), unsure, &|side| side == own));
        let decided = self.predictions.possible_decisions().map(|decision| {
            let rows: Vec<usize> = unsure.iter().copied().filter(|&row| self.decisions[row] == decision).collect();
            coverage(format!("unsure, decided {decision}"), &rows, &|side| Decider::edge(decision, side).is_some())
        });
        confident.chain(bounded).chain(decided).filter(|rows| rows.lower.is_some() || rows.upper.is_some()).collect()
    }

    fn decision_band(&self, decision: Decision, all: &[usize]) -> DecisionBand {
        let rows: Vec<usize> = all.iter().copied().filter(|&row| self.decisions[row] == decision).collect();
        let (share, size) = self.test.evidence.share(all, |row| self.decisions[row] == decision);
        let weights = &self.test.evidence.target.weights;
        let case =
            |&row: &usize| Case { row, predicted: self.rows[row].score.mean, outcome: 0.0, weight: weights[row] };
        let expected = average(&Vec::from_iter(rows.iter().map(case)), |case| case.predicted);
        DecisionBand {
            decision,
            rows: rows.len(),
            unsure: rows.iter().filter(|&&row| !self.rows[row].is_confident()).count(),
            share,
            share_interval: wilson(share, size.max(1.0)),
            ratio: None,
            ratio_interval: None,
            expected: expected.is_finite().then_some(expected),
            outcomes: self.test.band(&self.means(&rows), CALIBRATION),
            size,
        }
    }

    fn at_threshold(&self, threshold: f64, unsure: &[usize], rows: &[usize]) -> AtThreshold {
        let decider = self.predictions.decider_at(threshold);
        let among = |rows: &[usize], decision: Decision| -> Vec<usize> {
            rows.iter().copied().filter(|&row| self.rows[row].decided_by(&decider) == decision).collect()
        };
        let (above, below) = (among(unsure, Decision::Above), among(unsure, Decision::Below));
        let referred = among(rows, Decision::Refer).len();
        AtThreshold {
            threshold,
            above: above.len(),
            below: below.len(),
            referred,
            too_close: referred - (unsure.len() - above.len() - below.len()),
            referred_share: referred as f64 / rows.len() as f64,
            above_outcomes: self.bounds(&above, Side::Lower),
            below_outcomes: self.bounds(&below, Side::Upper),
        }
    }
}

//! How an ensemble fares on a table, as figures and as findings.

mod band;
mod comparison;
mod curves;
mod experience;
mod figures;
mod findings;
mod groups;
mod incumbent;
mod metrics;
mod ranges;
mod ranking;
mod recourse;
mod tables;
mod text;

use rayon::prelude::*;
use serde::Serialize;

pub use band::{Band, Gap};
pub use comparison::{Comparison, Difference, Lift, Totals, Transition};
pub use curves::Movement;
pub use experience::Experience;
pub use figures::{AtEpsilon, AtThreshold, Coverage, DecisionBand, Figures};
pub use findings::{Finding, Status, Topic};
pub use groups::Approvals;
pub use metrics::Metrics;
pub use ranking::Ranking;
pub use recourse::GroupRecourse;
pub use text::predicted;

use super::evidence::Evidence;
use super::inference::FEWEST_CASES;
use super::{RuleCheck, Stability, check_rules, require_rows};
use crate::data::Batch;
use crate::encode::Population;
use crate::ensemble::{Ensemble, Policy};
use crate::predict::{Decision, PredictOptions, Predictions, Predictor};
use crate::recourse::Planner;
use crate::spec::Spec;
use crate::{Error, Model, Progress, Result, Silent};
use band::{Criterion, OutcomeTest};
use figures::{CALIBRATION, ScoredRows};
use groups::Groups;

/// How to evaluate.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EvaluateOptions {
    /// The policy and the search. Its thresholds are added to the usual range.
    pub predict: PredictOptions,
    /// A column of the batch by whose values to repeat every figure.
    pub by: Option<String>,
    /// Names the batch's target and weights, where those are not the columns of the ensemble's own spec.
    pub spec: Option<Spec>,
    /// Whether the rows were sampled by outcome as the training rows were. They are then weighted back to the spec's
    /// `base_rate`.
    pub sampled: bool,
}

/// The findings for a table, with its figures and each group's. Its `Display` is sentences and tables.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// What the findings come to, in a sentence.
    pub verdict: String,
    /// The findings that are warnings.
    pub warnings: Vec<Finding>,
    /// Those that could not be judged.
    pub unjudged: Vec<Finding>,
    /// All findings, the warnings first.
    pub findings: Vec<Finding>,
    /// The fitted model's, unless another library fitted it.
    pub fingerprint: Option<String>,
    /// The policy's.
    pub policy_fingerprint: String,
    /// The policy in force.
    #[serde(flatten)]
    pub policy: Policy,
    /// What its intervals promise of each decision, unless the outcomes refute them.
    pub promise: Option<String>,
    /// The approved rows' outcomes beside the rate of the event that the policy has [promised](Policy::promised).
    pub promised_outcomes: Option<Band>,
    /// All rows.
    #[serde(flatten)]
    pub overall: Figures,
    /// How far the rows are from the training data, or from a reference.
    pub drift: Option<Stability>,
    /// The comparison with another model.
    pub against: Option<Comparison>,
    /// The column that makes the groups.
    pub by: Option<String>,
    /// Each group's value of it, and its figures.
    pub groups: Vec<GroupFigures>,
    /// What the groups' ratios of approvals are of, given a threshold and a known adverse side.
    pub approvals: Option<Approvals>,
}

/// One group of rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GroupFigures {
    /// The value that its rows share.
    pub group: String,
    /// Whether it has under 30 cases, too few for its shares to be compared.
    pub small: bool,
    /// What it would take for its rows to be approved, given a threshold and a spec with an `action`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recourse: Option<GroupRecourse>,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
}

/// Scores and bounds a batch, and judges the results. Without outcomes, it gives all that needs none.
///
/// # Errors
/// Those of [`Evaluator::new`] and [`Evaluator::run`].
pub fn evaluate(
    ensemble: &dyn Ensemble,
    batch: &Batch<'_>,
    options: &EvaluateOptions,
    progress: &dyn Progress,
) -> Result<Evaluation> {
    Evaluator::new(ensemble, batch, options)?.run(progress)
}

/// An evaluation that is checked and ready to [`run`](Self::run), to which a reference or another model can be added.
pub struct Evaluator<'a> {
    ensemble: &'a dyn Ensemble,
    predictor: Predictor<'a>,
    batch: Batch<'a>,
    options: PredictOptions,
    evidence: Evidence,
    groups: Option<Groups>,
    /// With its share of unsure rows.
    reference: Option<(Population, f64)>,
    other: Option<Other<'a>>,
    other_name: String,
}

/// What a model is compared with.
enum Other<'a> {
    /// With a sentence on whose policy decides.
    Model(Box<Predictor<'a>>, Batch<'a>, &'static str),
    Column(Vec<f64>),
}

impl<'a> Evaluator<'a> {
    /// Checks the options, and reads the outcomes and the groups.
    ///
    /// # Errors
    /// [`Error::Data`] when there are no rows, a value does not suit the spec, or the column to group by is absent or
    /// holds more than 50 labels that are not numbers; [`Error::Option`] for `sampled` rows without a `base_rate`; and
    /// those of [`Predictor::new`].
    pub fn new(ensemble: &'a dyn Ensemble, batch: &Batch<'a>, options: &EvaluateOptions) -> Result<Self> {
        let predictor = Predictor::new(ensemble, &options.predict.in_full())?;
        require_rows(batch.rows())?;
        let spec = options.spec.as_ref().unwrap_or(ensemble.encoder().spec());
        Ok(Self {
            ensemble,
            predictor,
            batch: batch.clone(),
            options: options.predict.in_full(),
            evidence: Evidence::read(ensemble, spec, batch, &ensemble.encoder().read(batch)?, |_| options.sampled)?,
            groups: options.by.as_ref().map(|column| Groups::read(batch, column)).transpose()?,
            reference: None,
            other: None,
            other_name: Comparison::UNNAMED.into(),
        })
    }

    /// Measures drift from these rows, rather than from the model's summary of its training data.
    ///
    /// # Errors
    /// [`Error::Data`] when there are none, or a value does not suit the spec.
    pub fn with_reference(self, reference: &Batch<'_>) -> Result<Self> {
        require_rows(reference.rows())?;
        let (scored, spec) = (self.predictor.score(reference, &Silent)?, self.ensemble.encoder().spec());
        // Its outcomes matter only where they show how it was sampled.
        let evidence = match spec.declared().base_rate {
            Some(_) => Evidence::read(self.ensemble, spec, reference, &scored.source, |target| {
                target.looks_sampled(self.ensemble.target_mean())
            })?,
            None => Evidence::without_outcomes(spec, reference, &scored.source)?,
        };
        let unsure = evidence.unsure_share(&scored, self.policy().epsilon);
        Ok(Self { reference: Some((evidence.population(&scored, None), unsure)), ..self })
    }

    /// Compares with another model, whose features for the same rows are in `batch`. The options override both
    /// policies. If only one has thresholds, the other takes its rule, level and tolerance with them, and keeps its own ε.
    ///
    /// # Errors
    /// [`Error::Option`] when it predicts something else or the batches differ in length, and those of
    /// [`Predictor::new`].
    pub fn against(self, other: &'a dyn Ensemble, batch: &Batch<'a>) -> Result<Self> {
        comparison::require_one_target([self.ensemble, other])?;
        if batch.rows() != self.batch.rows() {
            return Err(Error::Option("two models are compared on the same rows, and these differ in number".into()));
        }
        let borrowing = |from: &dyn Ensemble| {
            let (lent, mut options) = (Predictor::new(from, &self.options)?.policy().clone(), self.options.clone());
            (options.thresholds, options.rule) = (lent.thresholds, Some(lent.rule));
            (options.level, options.tolerance) = (lent.level, Some(lent.tolerance));
            Ok::<_, Error>(options)
        };
        let own = || self.options.clone();
        let (options, others, terms) = match [self.ensemble, other].map(|model| Policy::of(model).thresholds) {
            [None, Some(_)] => (borrowing(other)?, own(), "Both decide by the other model's policy."),
            [Some(_), None] => (own(), borrowing(self.ensemble)?, "Both decide by this model's policy."),
            _ => (own(), own(), "Each model keeps its own policy."),
        };
        let other = Some(Other::Model(Predictor::new(other, &others)?.into(), batch.clone(), terms));
        Ok(Self { predictor: Predictor::new(self.ensemble, &options)?, options, other, ..self })
    }

    /// Calls the other model by this name, such as its file's.
    #[must_use]
    pub fn naming_other(self, name: &str) -> Self {
        Self { other_name: name.into(), ..self }
    }

    /// Compares with the scores in a column of the batch: predictions, or points that rise or fall with them.
    ///
    /// # Errors
    /// [`Error::Data`] when the column is absent, is empty or holds something other than numbers, and [`Error::Option`]
    /// when there is another model already.
    pub fn against_column(self, column: &str) -> Result<Self> {
        if self.other.is_some() {
            return Err(Error::Option("compare with another model or with a column, one at a time".into()));
        }
        let other = Some(Other::Column(incumbent::read_scores(&self.batch, column)?));
        Ok(Self { other, ..self }.naming_other(column))
    }

    /// The options in force, with whatever they have taken from another model's policy.
    #[doc(hidden)]
    pub fn options(&self) -> &PredictOptions {
        &self.options
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        self.predictor.policy()
    }

    /// Scores and bounds the rows, and judges the results.
    ///
    /// # Errors
    /// Those of [`Predictor::predict`].
    pub fn run(&self, progress: &dyn Progress) -> Result<Evaluation> {
        let own = if matches!(self.other, Some(Other::Model(..))) { 0.5 } else { 1.0 };
        let predictions = self.predict(&|share: f64| progress.report(own * share))?;
        let checks = check_rules(self.ensemble, &predictions.source)?;
        self.judge(&predictions, &checks, &|share: f64| progress.report(own + (1.0 - own) * share))
    }

    /// The one search of the whole table.
    #[doc(hidden)]
    pub fn predict(&self, progress: &dyn Progress) -> Result<Predictions<'a>> {
        self.predictor.predict(&self.batch, progress)
    }

    /// The drift of the batch's scored rows, if there is anything to measure it from.
    #[doc(hidden)]
    pub fn drift(&self, scored: &Predictions<'_>) -> Option<Stability> {
        let (name, before, unsure) = match &self.reference {
            Some((reference, unsure)) => ("the reference", reference, Some((*unsure, self.policy().epsilon))),
            None => {
                let (model, usual) = (self.ensemble.certified()?, Policy::usual(self.ensemble, self.policy().measure));
                let before = model.population()?;
                let uncovered = model.encoder().uncovered_by_chance(before.cases);
                let expected = ((Policy::UNSURE_SHARE + uncovered).min(1.0), usual.epsilon);
                ("the training data", before, usual.is_fitted().then_some(expected))
            }
        };
        let now = self.evidence.population(scored, Some(before));
        let unsure = unsure.map(|(expected, epsilon)| [expected, self.evidence.unsure_share(scored, epsilon)]);
        Some(Stability::new(self.ensemble.encoder().spec(), name, [before, &now], unsure))
    }

    /// The rest of [`run`](Self::run). `progress` follows the other model's search.
    #[doc(hidden)]
    pub fn judge(
        &self,
        predictions: &Predictions<'_>,
        checks: &[RuleCheck<'_>],
        progress: &dyn Progress,
    ) -> Result<Evaluation> {
        let (all, policy) = (Vec::from_iter(0..predictions.len()), predictions.policy());
        let means: Vec<f64> = predictions.iter().map(|row| row.score.mean).collect();
        let test = OutcomeTest::new(self.ensemble, &self.evidence, &self.evidence.cases(&all, |row| Some(means[row])));
        let scored = ScoredRows::new(predictions, test);
        let members = self.groups.as_ref().map_or(&[][..], |groups| &groups.members);
        let of_group = |(group, rows): &(String, Vec<usize>)| GroupFigures {
            group: group.clone(),
            small: rows.iter().map(|&row| self.evidence.target.count(row)).sum::<f64>() < FEWEST_CASES,
            recourse: None,
            figures: scored.figures(rows, Criterion { tests: members.len(), ..CALIBRATION }),
        };
        let mut groups: Vec<GroupFigures> = members.par_iter().map(of_group).collect();
        groups::compare_shares(&mut groups);
        if let Ok(planner) = Planner::new(self.ensemble, &self.options) {
            for (group, (_, rows)) in groups.iter_mut().zip(members) {
                let (table, waiting) = ((predictions, &self.evidence.target), |_| progress.report(0.0));
                group.recourse = Some(GroupRecourse::new(&planner, table, rows, &waiting)?);
            }
        }
        let compare = |other: &Other<'_>| match other {
            Other::Model(other, batch, terms) => Comparison::with_model(
                &scored,
                [predictions, &other.predict(batch, progress)?],
                &self.other_name,
                terms,
            ),
            Other::Column(scores) => Ok(Comparison::with_column(&scored, predictions, &self.other_name, scores)),
        };
        let favourable = self.ensemble.adverse().ok().map(Decision::favourable);
        let evaluation = Evaluation {
            verdict: String::new(),
            warnings: Vec::new(),
            unjudged: Vec::new(),
            findings: Vec::new(),
            fingerprint: self.ensemble.certified().map(Model::fingerprint),
            policy_fingerprint: policy.fingerprint(),
            policy: policy.clone(),
            promise: policy.promise(self.ensemble),
            promised_outcomes: scored.promised(),
            // An error that every row shares matters sooner than one in a band.
            overall: scored.figures(&all, Criterion { share: 0.5, ..CALIBRATION }),
            drift: self.drift(predictions),
            against: self.other.as_ref().map(compare).transpose()?,
            by: self.groups.as_ref().map(|groups| groups.column.clone()),
            approvals: favourable.and_then(|decision| Approvals::new(&groups, decision)),
            groups,
        };
        Ok(evaluation.with_findings(predictions, &self.evidence, checks))
    }
}

//! How an ensemble fares on a table, as figures and as findings.

mod band;
mod comparison;
mod evidence;
mod figures;
mod findings;
mod groups;
mod metrics;
mod ranges;
mod ranking;
mod tables;
mod text;

use rayon::prelude::*;
use serde::Serialize;

pub use band::{Band, Gap};
pub use comparison::{Comparison, Difference, Movement, Transition};
pub use figures::{AtEpsilon, AtThreshold, Coverage, DecisionBand, Figures};
pub use findings::{Finding, Status, Topic};
pub use metrics::Metrics;
pub use ranking::Ranking;
pub use text::predicted;

use super::sampling::require_rows;
use super::{RuleCheck, Stability, check_rules};
use crate::data::Batch;
use crate::encode::Population;
use crate::ensemble::{Ensemble, Policy};
use crate::predict::{PredictOptions, Predictions, Predictor};
use crate::spec::Spec;
use crate::{Error, Model, Progress, Result, Silent};
use band::{Judge, Standard};
use evidence::Evidence;
use figures::{CALIBRATION, Tally};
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
    /// All findings, the warnings first.
    pub findings: Vec<Finding>,
    /// The fitted model's, unless another library fitted it.
    pub fingerprint: Option<String>,
    /// The policy's.
    pub policy_fingerprint: String,
    /// The policy in force.
    #[serde(flatten)]
    pub policy: Policy,
    /// What its decisions promise.
    pub promise: Option<String>,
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
}

/// One group of rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GroupFigures {
    /// The value that its rows share.
    pub group: String,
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
    reference: Option<Population>,
    other: Option<(Predictor<'a>, Batch<'a>)>,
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
        Ok(Self { reference: Some(evidence.population(&scored, None)), ..self })
    }

    /// Compares with another model, whose features for the same rows are in `batch`. The options override both
    /// policies, and one that has no thresholds takes the other's.
    ///
    /// # Errors
    /// [`Error::Option`] when it predicts something else or the batches differ in length, and those of
    /// [`Predictor::new`].
    pub fn against(self, other: &'a dyn Ensemble, batch: &Batch<'a>) -> Result<Self> {
        comparison::require_one_target([self.ensemble, other])?;
        if batch.rows() != self.batch.rows() {
            return Err(Error::Option("two models are compared on the same rows, and these differ in number".into()));
        }
        let mut options = self.options.clone();
        options.thresholds = options.thresholds.or(Policy::of(other).thresholds).or(self.policy().thresholds);
        let other = Some((Predictor::new(other, &options)?, batch.clone()));
        options.thresholds = self.policy().thresholds.or(options.thresholds);
        Ok(Self { predictor: Predictor::new(self.ensemble, &options)?, other, ..self })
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
        let own = if self.other.is_some() { 0.5 } else { 1.0 };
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
        let (name, before) = match &self.reference {
            Some(reference) => ("the reference", reference),
            None => ("the training data", Model::behind(self.ensemble)?.population()?),
        };
        let now = self.evidence.population(scored, Some(before));
        Some(Stability::new(self.ensemble.encoder().spec(), name, [before, &now]))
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
        let judge = Judge::new(self.ensemble, &self.evidence, &self.evidence.cases(&all, |row| Some(means[row])));
        let tally = Tally::new(predictions, judge);
        let members = self.groups.as_ref().map_or(&[][..], |groups| &groups.members);
        let of_group = |(group, rows): &(String, Vec<usize>)| GroupFigures {
            group: group.clone(),
            figures: tally.figures(rows, Standard { tests: members.len(), ..CALIBRATION }),
        };
        let mut groups: Vec<GroupFigures> = members.par_iter().map(of_group).collect();
        groups::compare_shares(&mut groups);
        let compare = |(other, batch): &(Predictor<'_>, Batch<'_>)| {
            Comparison::new(&tally, [predictions, &other.predict(batch, progress)?])
        };
        let evaluation = Evaluation {
            verdict: String::new(),
            warnings: Vec::new(),
            findings: Vec::new(),
            fingerprint: self.ensemble.certified().map(|model| model.fingerprint()),
            policy_fingerprint: policy.fingerprint(),
            policy: policy.clone(),
            promise: policy.promise(self.ensemble),
            // An error that every row shares matters sooner than one in a band.
            overall: tally.figures(&all, Standard { share: 0.5, ..CALIBRATION }),
            drift: self.drift(predictions),
            against: self.other.as_ref().map(compare).transpose()?,
            by: self.groups.as_ref().map(|groups| groups.column.clone()),
            groups,
        };
        Ok(evaluation.with_findings(predictions, &self.evidence, checks))
    }
}

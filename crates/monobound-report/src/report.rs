//! What a report is about, and its figures: each worked out when first needed, and only once.

use std::sync::OnceLock;

use monobound::data::Batch;
use monobound::encode::Encoder;
use monobound::review::{
    EvaluateOptions, Evaluation, Evaluator, ExplainOptions, Explanation, Importance, Referrals, RuleCheck, Shapley,
    ShapleyOptions, check_rules, explain,
};
use monobound::search::Ensemble;
use monobound::spec::{Spec, Task};
use monobound::{Error, Link, Model, Policy, PredictOptions, Predictions, Predictor, Progress, Result, Silent};
use monobound_support::words;

/// How to report.
#[derive(Clone, Debug, Default)]
pub struct ReportOptions {
    /// One threshold, as a short way to set those of `predict`.
    pub threshold: Option<f64>,
    /// A column of the data by whose values to repeat the figures.
    pub by: Option<String>,
    /// The two features of the heat map. `None` is a declared pair, or else the two most important.
    pub pair: Option<[String; 2]>,
    /// Rows to work through beside the cases that the report chooses, counted from 0.
    pub rows: Vec<usize>,
    /// What to call the data, such as its file's name.
    pub data_name: Option<String>,
    /// The policy and the search.
    pub predict: PredictOptions,
    /// The baseline for Shapley values, curves and the heat map.
    pub shapley: ShapleyOptions,
    /// As [`EvaluateOptions::sampled`].
    pub sampled: bool,
}

/// A model and a table, ready for [`html`](Self::html) or any number of [`svg`](Self::svg) plots.
pub struct Report<'a> {
    pub(crate) ensemble: &'a dyn Ensemble,
    pub(crate) model: Option<&'a Model>,
    pub(crate) options: ReportOptions,
    pub(crate) shapley: Shapley<'a>,
    /// Stage one: every row's score, without bounds.
    pub(crate) scored: Predictions<'a>,
    pub(crate) evaluator: Evaluator<'a>,
    batch: Batch<'a>,
    progress: &'a dyn Progress,
    bounded: OnceLock<Predictions<'a>>,
    checks: OnceLock<Vec<RuleCheck<'a>>>,
    evaluation: OnceLock<Evaluation>,
    importance: OnceLock<Importance<'a>>,
    referrals: OnceLock<Vec<Referrals>>,
}

impl<'a> Report<'a> {
    /// Checks the options and scores the data; the search waits until something needs it. Data that has no target
    /// column, or an empty one, gets everything but the figures on outcomes. Drift is measured from the
    /// `reference`, or else from the model's summary of its training data.
    ///
    /// # Errors
    /// [`Error::Option`] for an option that does not suit the model, and [`Error::Data`] for such data.
    pub fn new(
        ensemble: &'a dyn Ensemble,
        data: &Batch<'a>,
        reference: Option<&Batch<'_>>,
        options: &ReportOptions,
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let scored = options.score(ensemble, data)?;
        if scored.is_empty() {
            return Err(Error::in_table("there are no rows to report on"));
        }
        // Found later, this would waste the search of the whole table.
        if let Some(row) = options.rows.iter().find(|&&row| row >= scored.len()) {
            return Err(Error::Option(format!(
                "there is no row {}: the data has {}",
                row + 1,
                words::rows(scored.len())
            )));
        }
        let mut asked = EvaluateOptions::default();
        (asked.predict, asked.by, asked.sampled) = (options.prediction(), options.by.clone(), options.sampled);
        let report = Self {
            ensemble,
            model: ensemble.certified(),
            options: options.clone(),
            shapley: Shapley::new(ensemble, scored.policy().measure, &options.shapley)?,
            scored,
            evaluator: reference
                .into_iter()
                .try_fold(Evaluator::new(ensemble, data, &asked)?, Evaluator::with_reference)?,
            batch: data.clone(),
            checks: OnceLock::new(),
            progress,
            bounded: OnceLock::new(),
            evaluation: OnceLock::new(),
            importance: OnceLock::new(),
            referrals: OnceLock::new(),
        };
        options.pair.iter().try_for_each(|[first, second]| report.positions(first, second).map(drop))?;
        Ok(report)
    }

    /// Adds a comparison with another model, as [`Evaluator::against`] does.
    ///
    /// # Errors
    /// Those of [`Evaluator::against`].
    pub fn against(self, other: &'a dyn Ensemble, data: &Batch<'a>) -> Result<Self> {
        self.compared(|evaluator| evaluator.against(other, data))
    }

    /// Adds the comparison of a champion with its [`own_fit`](monobound::Model::own_fit).
    ///
    /// # Errors
    /// Those of [`Evaluator::against`].
    pub fn against_own_fit(self, own: &'a dyn Ensemble) -> Result<Self> {
        let data = self.batch.clone();
        self.compared(|evaluator| Ok(evaluator.against(own, &data)?.naming_other("monobound's own fit")))
    }

    /// Adds the comparison that `add` gives to an [`Evaluator`], such as [one with a column](Evaluator::against_column).
    ///
    /// # Errors
    /// Those of `add`.
    pub fn compared(self, add: impl FnOnce(Evaluator<'a>) -> Result<Evaluator<'a>>) -> Result<Self> {
        let evaluator = add(self.evaluator)?;
        // The policy may now be the other model's.
        let options = ReportOptions { predict: evaluator.options().clone(), ..self.options };
        let scored = options.score(self.ensemble, &self.batch)?;
        let (bounded, evaluation, referrals) = Default::default();
        Ok(Self { evaluator, options, scored, bounded, evaluation, referrals, ..self })
    }

    pub(crate) fn encoder(&self) -> &'a Encoder {
        self.ensemble.encoder()
    }

    pub(crate) fn spec(&self) -> &'a Spec {
        self.encoder().spec()
    }

    pub(crate) fn policy(&self) -> &Policy {
        self.scored.policy()
    }

    pub(crate) fn is_probability(&self) -> bool {
        self.spec().declared().task == Task::Classification
    }

    pub(crate) fn variance_name(&self) -> &'static str {
        self.policy().measure.in_words(self.spec().family().link_kind())
    }

    /// What a difference on the scale of the link is in.
    pub(crate) fn link_name(&self) -> &'static str {
        match self.spec().family().link_kind() {
            Link::Logit => "log odds",
            Link::Log => "the logarithm",
            Link::Identity => "the target's units",
        }
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let names = || self.spec().predictors().iter().map(|feature| &feature.name);
        names().position(|other| other == name).ok_or_else(|| {
            Error::Option(format!("there is no feature {name:?}; choose from {:?}", names().collect::<Vec<_>>()))
        })
    }

    pub(crate) fn positions(&self, first: &str, second: &str) -> Result<[usize; 2]> {
        if first == second {
            return Err(Error::Option(format!("a pair needs two features; got {first:?} twice")));
        }
        Ok([self.position(first)?, self.position(second)?])
    }

    /// Both stages. This is the one search of the whole table.
    pub(crate) fn bounded(&self) -> Result<&Predictions<'a>> {
        once(&self.bounded, || self.evaluator.predict(&self.stage(0.0, 0.5)))
    }

    pub(crate) fn checks(&self) -> Result<&Vec<RuleCheck<'a>>> {
        once(&self.checks, || check_rules(self.ensemble, self.scored.source()))
    }

    pub(crate) fn evaluation(&self) -> Result<&Evaluation> {
        once(&self.evaluation, || self.evaluator.judge(self.bounded()?, self.checks()?, &self.stage(0.5, 0.6)))
    }

    pub(crate) fn importance(&self) -> Result<&Importance<'a>> {
        once(&self.importance, || self.shapley.importance(self.scored.source(), &self.stage(0.6, 0.7)))
    }

    /// Empty without a threshold.
    pub(crate) fn referrals(&self) -> Result<&Vec<Referrals>> {
        once(&self.referrals, || self.bounded()?.referrals(&self.stage(0.7, 1.0)))
    }

    pub(crate) fn explain(&self, row: usize) -> Result<Explanation<'a>> {
        let mut options = ExplainOptions::default();
        (options.predict, options.shapley) = (self.options.prediction(), self.options.shapley.clone());
        explain(self.ensemble, &self.batch, row, &options, &self.stage(1.0, 1.0))
    }

    fn stage(&self, from: f64, to: f64) -> impl Progress {
        move |share: f64| self.progress.report(from + share * (to - from))
    }
}

impl ReportOptions {
    /// Stage one alone.
    fn score<'a>(&self, ensemble: &'a dyn Ensemble, data: &Batch<'a>) -> Result<Predictions<'a>> {
        let mut scores_only = self.prediction();
        scores_only.no_bounds = true;
        Predictor::new(ensemble, &scores_only)?.predict(data, &Silent)
    }

    fn prediction(&self) -> PredictOptions {
        let mut options = self.predict.clone();
        options.thresholds = options.thresholds.or(self.threshold.map(Into::into));
        (options.no_bounds, options.decide_only) = (false, false);
        options
    }
}

fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

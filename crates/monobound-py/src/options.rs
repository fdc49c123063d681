//! The options of every call, by name. Each call reads those that it takes.

use std::str::FromStr;

use monobound::review::{Aims, Evaluator, ShapleyOptions};
use monobound::search::{self, Ensemble};
use monobound::{Error, PredictOptions, Result, ScoreOptions, outside};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::subject::OpenSubject;

/// What `monobound._options.checked` gives. The Python methods document the fields.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    threshold: Option<Threshold>,
    rule: Option<PyBackedStr>,
    level: Option<f64>,
    tolerance: Option<f64>,
    epsilon: Option<f64>,
    measure: Option<PyBackedStr>,
    search: Option<PyBackedStr>,
    pairs: Option<PyBackedStr>,
    budget: Option<u64>,

    refer: Option<f64>,
    approve: Option<f64>,
    promise: Option<f64>,
    confidence: Option<f64>,
    recalibrate: bool,

    pub bounds: bool,
    decide_only: bool,
    witness: bool,
    stats: bool,
    reasons: Option<usize>,
    on_error: Option<PyBackedStr>,
    pub summary: bool,

    pub row: Option<usize>,
    pub trace: bool,
    /// Features' names with their values as text.
    baseline: Option<Vec<(String, String)>>,
    seed: Option<u64>,

    /// As JSON. It says where the target and the weights are, which need not be where they were in training.
    pub spec: Option<String>,
    pub by: Option<String>,
    pub against_column: Option<String>,
    pub sampled: bool,
    /// A plot's name.
    pub kind: Option<String>,
    /// Those of a plot, or of the report's heat map.
    pub features: Option<Vec<String>>,
}

#[derive(Clone, Copy, FromPyObject)]
enum Threshold {
    One(f64),
    Two([f64; 2]),
}

impl Options {
    pub fn predict(&self, ensemble: &dyn Ensemble) -> Result<PredictOptions> {
        let usual = if ensemble.certified().is_some() { search::DEFAULT_BUDGET } else { outside::DEFAULT_BUDGET };
        let mut options = PredictOptions::default();
        options.thresholds = self.threshold.map(|threshold| match threshold {
            Threshold::One(only) => only.into(),
            Threshold::Two(both) => both.into(),
        });
        (options.rule, options.level, options.tolerance) = (choice(&self.rule)?, self.level, self.tolerance);
        (options.no_bounds, options.decide_only) = (!self.bounds, self.decide_only);
        (options.search.epsilon, options.search.measure) = (self.epsilon, choice(&self.measure)?);
        options.search.method = choice(&self.search)?.unwrap_or_default();
        options.search.pairs = choice(&self.pairs)?.unwrap_or_default();
        options.search.budget = self.budget.unwrap_or(usual);
        Ok(options)
    }

    pub fn aims(&self) -> Aims {
        let mut aims = Aims::from(self.refer);
        (aims.approve, aims.promise) = (self.approve, self.promise);
        (aims.confidence, aims.recalibrate) = (self.confidence, self.recalibrate);
        aims
    }

    /// Adds the comparison with another model, or with a column, where one is given.
    pub fn compare<'a>(&self, evaluator: Evaluator<'a>, other: Option<OpenSubject<'a>>) -> Result<Evaluator<'a>> {
        let evaluator = other.iter().try_fold(evaluator, |own, other| own.against(other.ensemble, other.batch))?;
        self.against_column.iter().try_fold(evaluator, |own, column| own.against_column(column))
    }

    pub fn score(&self) -> Result<ScoreOptions> {
        let mut options = ScoreOptions::default();
        (options.columns.witness, options.columns.stats) = (self.witness, self.stats);
        (options.reasons, options.on_error) = (self.reasons.unwrap_or(0), choice(&self.on_error)?.unwrap_or_default());
        Ok(options)
    }

    pub fn shapley(&self) -> ShapleyOptions {
        let mut options = ShapleyOptions::default();
        (options.baseline, options.seed) = (self.baseline.clone().unwrap_or_default(), self.seed.unwrap_or_default());
        options
    }
}

fn choice<T: FromStr<Err = Error>>(word: &Option<PyBackedStr>) -> Result<Option<T>> {
    word.as_deref().map(str::parse).transpose()
}

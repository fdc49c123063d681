//! Scoring and bounding.

use monobound::assess::{ColumnOptions, Summary};
use monobound::search::{DEFAULT_BUDGET, SearchOptions};
use monobound::{PredictOptions, Predictor};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::error::OrRaise;
use crate::job::Job;
use crate::model::Model;
use crate::table::{Table, to_python};

/// `monobound._options.Search`: epsilon, measure, method, pairs and budget.
#[derive(FromPyObject)]
pub struct Search(Option<f64>, PyBackedStr, PyBackedStr, PyBackedStr, Option<u64>);

impl Search {
    pub fn options(&self) -> PyResult<SearchOptions> {
        let Self(epsilon, measure, method, pairs, budget) = self;
        Ok(SearchOptions {
            epsilon: *epsilon,
            measure: measure.parse().or_raise()?,
            method: method.parse().or_raise()?,
            pairs: pairs.parse().or_raise()?,
            budget: budget.unwrap_or(DEFAULT_BUDGET),
        })
    }
}

/// The threshold, then whether to give bounds, only the decision, witnesses, statistics and a summary.
#[derive(FromPyObject)]
pub struct Wanted(Option<f64>, bool, bool, bool, bool, bool);

/// Named columns.
type Columns<'py> = Vec<(String, Bound<'py, PyAny>)>;

/// The columns of `monobound predict`, and its summary if that is wanted.
#[pyfunction]
pub fn predict<'py>(
    model: &Bound<'py, Model>,
    table: Table<'_>,
    wanted: Wanted,
    search: Search,
    job: Job,
) -> PyResult<(Columns<'py>, Option<String>)> {
    let (py, model) = (model.py(), &model.get().0);
    let Wanted(threshold, bounds, decide_only, witness, stats, summarise) = wanted;
    let options = PredictOptions { threshold, no_bounds: !bounds, decide_only, search: search.options()? };
    let (columns, summary) = table.lend(|batch| {
        job.run(py, batch.rows(), |caller| {
            let predictions = Predictor::new(model, &options)?.predict(batch, caller)?;
            let summary = summarise.then(|| {
                let mut summary = Summary::default();
                summary.add(&predictions);
                summary.to_string()
            });
            Ok((predictions.columns(ColumnOptions { witness, stats }), summary))
        })
    })?;
    let columns = columns.into_iter().map(|(name, series)| Ok((name, to_python(py, series)?)));
    Ok((columns.collect::<PyResult<_>>()?, summary))
}

/// Each row's mean.
#[pyfunction]
pub fn means<'py>(model: &Bound<'py, Model>, table: Table<'_>, job: Job) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, model) = (model.py(), &model.get().0);
    let options = PredictOptions { no_bounds: true, ..PredictOptions::default() };
    let means: Vec<f64> = table.lend(|batch| {
        job.run(py, batch.rows(), |caller| {
            Ok(Predictor::new(model, &options)?.predict(batch, caller)?.iter().map(|row| row.score.mean).collect())
        })
    })?;
    Ok(means.into_pyarray(py))
}

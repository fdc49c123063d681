//! Explanations, metrics and verification, each as the command line's JSON and as its text.

use std::fmt::Display;

use monobound::PredictOptions;
use monobound::encode::Target;
use monobound::review::{ExplainOptions, Groups, Shapley, ShapleyOptions, Verifier, VerifyOptions};
use pyo3::prelude::*;
use serde::Serialize;

use crate::job::Job;
use crate::model::{parse_spec, to_json};
use crate::subject::{Search, Subject};
use crate::table::Table;

pub type Findings = (String, String);

pub fn findings(result: &(impl Serialize + Display)) -> Findings {
    (to_json(result), result.to_string().trim_end().to_owned())
}

/// Features' names with their values as text, and a seed.
#[derive(FromPyObject)]
pub struct Baseline(Vec<(String, String)>, u64);

impl From<Baseline> for ShapleyOptions {
    fn from(Baseline(baseline, seed): Baseline) -> Self {
        Self { baseline, seed, ..Self::default() }
    }
}

#[pyfunction]
pub fn explain(
    subject: Subject,
    table: Table<'_>,
    wanted: (usize, Option<f64>, bool),
    baseline: Baseline,
    search: Search,
    job: Job,
) -> PyResult<Findings> {
    let (row, threshold, trace) = wanted;
    subject.study(&table, &job, |case| {
        let options = ExplainOptions { threshold, trace, search: case.search(&search)?, shapley: baseline.into() };
        Ok(findings(&monobound::review::explain(case.ensemble, case.batch, row, &options, case.caller)?))
    })
}

#[pyfunction]
pub fn importance(
    subject: Subject,
    table: Table<'_>,
    baseline: Baseline,
    measure: &str,
    job: Job,
) -> PyResult<Findings> {
    subject.study(&table, &job, |case| {
        let shapley = Shapley::new(case.ensemble, measure.parse()?, &baseline.into())?;
        Ok(findings(&shapley.importance(&case.ensemble.encoder().read(case.batch)?, case.caller)?))
    })
}

/// `spec` says where the target and the weights are, which need not be where they were in training.
#[pyfunction]
pub fn evaluate(
    subject: Subject,
    table: Table<'_>,
    wanted: (String, Option<f64>, Option<String>),
    search: Search,
    job: Job,
) -> PyResult<Findings> {
    let (spec, threshold, by) = wanted;
    let spec = parse_spec(&spec)?;
    subject.study(&table, &job, |case| {
        let target = Target::read(&spec, case.batch, case.ensemble.labels())?;
        let groups = by.map(|column| Groups::read(case.batch, &column)).transpose()?;
        let options = PredictOptions { threshold, search: case.search(&search)?, ..PredictOptions::default() };
        Ok(findings(&case.predict(&options)?.evaluate(Some(&target), groups.as_ref())?))
    })
}

#[pyfunction]
pub fn verify(
    subject: Subject,
    table: Table<'_>,
    scored: Table<'_>,
    threshold: Option<f64>,
    search: Search,
    job: Job,
) -> PyResult<Findings> {
    scored.lend(|scored| {
        subject.study(&table, &job, |case| {
            let search = case.search(&search)?;
            let options = VerifyOptions { threshold, epsilon: search.epsilon, measure: search.measure };
            Ok(findings(&Verifier::new(case.ensemble, options)?.verify(case.batch, scored, case.caller)?))
        })
    })
}

//! Explanations, metrics and verification, each as the command line's JSON and as its text.

use monobound::Predictor;
use monobound::review::{EvaluateOptions, Evaluator, ExplainOptions, Shapley, Verifier};
use pyo3::prelude::*;

use crate::job::Job;
use crate::json::{Findings, findings, parse_spec};
use crate::options::Options;
use crate::subject::{ComparedWith, Subject};
use crate::table::Table;

#[pyfunction]
pub fn explain(subject: Subject, table: Table<'_>, options: Options, job: Job) -> PyResult<Findings> {
    subject.study(&table, &job, |case| {
        let (mut asked, row) = (ExplainOptions::default(), options.row.unwrap_or(0));
        (asked.predict, asked.shapley, asked.trace) =
            (options.predict(case.ensemble)?, options.shapley(), options.trace);
        Ok(findings(&monobound::review::explain(case.ensemble, case.batch, row, &asked, case.caller)?))
    })
}

#[pyfunction]
pub fn importance(subject: Subject, table: Table<'_>, options: Options, job: Job) -> PyResult<Findings> {
    subject.study(&table, &job, |case| {
        let measure = Predictor::new(case.ensemble, &options.predict(case.ensemble)?)?.policy().measure;
        let shapley = Shapley::new(case.ensemble, measure, &options.shapley())?;
        Ok(findings(&shapley.importance(&case.ensemble.encoder().read(case.batch)?, case.caller)?))
    })
}

#[pyfunction]
pub fn evaluate(
    subject: Subject,
    table: Table<'_>,
    comparands: ComparedWith<'_>,
    options: Options,
    job: Job,
) -> PyResult<Findings> {
    let spec = options.spec.as_deref().map(parse_spec).transpose()?;
    subject.compare(&table, &comparands, &job, |case, reference, other| {
        let mut asked = EvaluateOptions::default();
        (asked.predict, asked.by, asked.spec) = (options.predict(case.ensemble)?, options.by.clone(), spec);
        asked.sampled = options.sampled;
        let evaluator = Evaluator::new(case.ensemble, case.batch, &asked)?;
        let evaluator = reference.into_iter().try_fold(evaluator, Evaluator::with_reference)?;
        Ok(findings(&options.compare(evaluator, other)?.run(case.caller)?))
    })
}

#[pyfunction]
pub fn verify(subject: Subject, table: Table<'_>, scored: Table<'_>, options: Options, job: Job) -> PyResult<Findings> {
    scored.lend(|scored| {
        subject.study(&table, &job, |case| {
            let verifier = Verifier::new(case.ensemble, &options.predict(case.ensemble)?)?;
            Ok(findings(&verifier.verify(case.batch, scored, case.caller)?))
        })
    })
}

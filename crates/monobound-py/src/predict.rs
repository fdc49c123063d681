//! Scoring and bounding.

use monobound::{Scorer, Summary};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::columns::{Columns, to_columns};
use crate::job::Job;
use crate::options::Options;
use crate::subject::Subject;
use crate::table::Table;

/// The columns of `monobound predict`, and its summary; or without that, only the advice on ε that it ends with.
#[pyfunction]
pub fn predict<'py>(
    subject: Subject,
    table: Table<'py>,
    options: Options,
    job: Job,
) -> PyResult<(Columns<'py>, Vec<String>)> {
    let (columns, notes) = subject.score(&table, &job, |case| {
        let (scorer, mut summary) = (Scorer::new(case.ensemble, &options.predict(case.ensemble)?)?, Summary::default());
        let counted = (options.bounds || options.summary).then_some(&mut summary);
        let answers = scorer.score(case.batch, Default::default(), options.score()?, counted, case.caller)?;
        Ok((answers.columns, if options.summary { vec![summary.to_string()] } else { summary.advice() }))
    })?;
    Ok((to_columns(table.py(), columns)?, notes))
}

/// Each row's mean.
#[pyfunction]
pub fn means<'py>(subject: Subject, table: Table<'py>, job: Job) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let means = subject.score(&table, &job, |case| monobound::means(case.ensemble, case.batch, case.caller))?;
    Ok(means.into_pyarray(table.py()))
}

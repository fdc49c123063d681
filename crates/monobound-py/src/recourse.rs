//! Plans and offers.

use monobound::recourse::{Offerer, Planner};
use pyo3::prelude::*;

use crate::columns::{Columns, to_columns};
use crate::job::Job;
use crate::options::Options;
use crate::subject::Subject;
use crate::table::Table;

/// The columns of `monobound recourse`.
#[pyfunction]
pub fn recourse<'py>(
    subject: Subject,
    table: Table<'py>,
    options: Options,
    most: usize,
    job: Job,
) -> PyResult<Columns<'py>> {
    let columns = subject.score(&table, &job, |case| {
        let planner = Planner::new(case.ensemble, &options.predict(case.ensemble)?)?;
        Ok(planner.plans(case.batch, most, case.caller)?.columns(0))
    })?;
    to_columns(table.py(), columns)
}

/// The columns of `monobound offer`.
#[pyfunction]
pub fn offer<'py>(
    subject: Subject,
    table: Table<'py>,
    options: Options,
    feature: &str,
    job: Job,
) -> PyResult<Columns<'py>> {
    let columns = subject.score(&table, &job, |case| {
        Offerer::new(case.ensemble, feature, &options.predict(case.ensemble)?)?.offers(case.batch, case.caller)
    })?;
    to_columns(table.py(), columns)
}

//! Policies, which cross as JSON.

use monobound::{Policy, review};
use pyo3::prelude::*;

use crate::error::ModelFileError;
use crate::job::Job;
use crate::options::Options;
use crate::review::{Findings, findings};
use crate::subject::Subject;
use crate::table::Table;

/// A policy with its strategy table.
#[pyfunction]
pub fn strategy(subject: Subject, table: Table<'_>, options: Options, job: Job) -> PyResult<Findings> {
    subject.study(&table, &job, |case| {
        let (wanted, refer) = (options.predict(case.ensemble)?, options.refer);
        let strategy = match &subject {
            Subject::Model(model) => model.get().0.strategy(case.batch, &wanted, refer, case.caller),
            Subject::Outside(..) => review::strategy(case.ensemble, case.batch, &wanted, refer, case.caller),
        };
        Ok(findings(&strategy?))
    })
}

pub fn parse_policy(json: &str) -> PyResult<Policy> {
    serde_json::from_str(json).map_err(|error| ModelFileError::new_err(error.to_string()))
}

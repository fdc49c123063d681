//! Fitting a policy to recent rows.

use monobound::review;
use pyo3::prelude::*;

use crate::job::Job;
use crate::json::{Findings, findings, parse_spec};
use crate::model::Model;
use crate::options::Options;
use crate::subject::Subject;
use crate::table::Table;

/// A policy with its strategy table, and a native model that has it.
#[pyfunction]
pub fn strategy(subject: Subject, table: Table<'_>, options: Options, job: Job) -> PyResult<(Findings, Option<Model>)> {
    let mut aims = options.aims();
    aims.spec = options.spec.as_deref().map(parse_spec).transpose()?;
    subject.study(&table, &job, |case| {
        let wanted = options.predict(case.ensemble)?;
        Ok(match &subject {
            Subject::Model(model) => {
                let (tuned, strategy) = model.get().0.tuned(case.batch, &wanted, aims, case.caller)?;
                (findings(&strategy), Some(Model(tuned)))
            }
            Subject::Outside(..) => {
                (findings(&review::strategy(case.ensemble, case.batch, &wanted, aims, case.caller)?), None)
            }
        })
    })
}

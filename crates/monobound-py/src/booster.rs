//! LightGBM's and XGBoost's models, which cross as the bytes of their files.

use monobound::{Champion, Result};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::job::Job;
use crate::json::parse_spec;
use crate::table::Table;

/// `monobound._boosters.Booster`.
#[derive(FromPyObject)]
pub struct Booster {
    file: PyBackedBytes,
    /// The feature that each of its columns is; empty to go by its own names.
    columns: Vec<String>,
    /// Whether the event is the label that it knows as 0.
    is_flipped: bool,
}

impl Booster {
    pub fn read(&self) -> Result<Champion> {
        let booster = Champion::from_bytes(&self.file)?.with_columns(self.columns.clone());
        Ok(if self.is_flipped { booster.for_other_label() } else { booster })
    }
}

/// Proves that members, each with its position, obey a spec's directions. Returns those that it cannot read, and why.
#[pyfunction]
pub fn prove(members: Vec<(usize, Booster)>, spec: &str, table: Table<'_>, job: Job) -> PyResult<Vec<(usize, String)>> {
    let spec = parse_spec(spec)?;
    table.lend(|batch| {
        job.run(table.py(), |_| {
            let (mut boosters, mut unread) = (Vec::new(), Vec::new());
            for (position, member) in &members {
                match member.read() {
                    Ok(booster) => boosters.push((*position, booster)),
                    Err(error) => unread.push((*position, error.to_string())),
                }
            }
            let unmatched = Champion::prove_each(&boosters, &spec, batch)?.into_iter();
            unread.extend(unmatched.map(|(position, problem)| (position, format!("the booster {problem}"))));
            Ok(unread)
        })
    })
}

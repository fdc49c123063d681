//! Specs and fitted models.

use std::path::PathBuf;

use monobound::spec::Formula;
use monobound::train::Warning;
use monobound::{FitOptions, Policy, Progress, Result, Spec, starter};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::booster::Booster;
use crate::error::{OrRaise, SpecError, in_file};
use crate::job::Job;
use crate::json::{Findings, findings, parse_spec, to_json};
use crate::table::Table;

/// A fitted ensemble.
#[pyclass(frozen, module = "monobound._core")]
pub struct Model(pub monobound::Model);

#[pymethods]
impl Model {
    #[new]
    fn from_json(py: Python<'_>, text: &str) -> PyResult<Self> {
        py.detach(|| monobound::Model::from_json(text)).map(Self).or_raise()
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| monobound::Model::load(&path)).map(Self).map_err(|error| in_file(error, &path)).or_raise()
    }

    /// Also returns each warning, with whether it is of a declared direction.
    #[staticmethod]
    #[pyo3(signature = (spec, table, job, *, members, seed, recipe, champion))]
    #[expect(clippy::too_many_arguments)]
    fn fit(
        py: Python<'_>,
        spec: &str,
        table: Table<'_>,
        job: Job,
        members: Option<usize>,
        seed: u64,
        recipe: &str,
        champion: Option<Booster>,
    ) -> PyResult<(Self, Vec<(String, bool)>)> {
        let (spec, mut options) = (parse_spec(spec)?, FitOptions::default());
        (options.members, options.seed, options.recipe) = (members, seed, recipe.parse().or_raise()?);
        options.champion = champion.map(|booster| booster.read()).transpose().or_raise()?;
        table.lend(|batch| {
            job.run(py, |caller| {
                let model = monobound::Model::fit(&spec, batch, &options, caller)?;
                // The bar stays full, but Ctrl-C is still heard.
                let warnings = model.warnings(batch, &|_| caller.report(1.0))?;
                let told = |warning: &Warning| (warning.to_string(), matches!(warning, Warning::Contradiction(_)));
                Ok((Self(model), warnings.iter().map(told).collect()))
            })
        })
    }

    fn text(&self) -> String {
        self.0.to_json()
    }

    fn spec(&self) -> String {
        to_json(self.0.spec())
    }

    fn policy(&self) -> String {
        to_json(&Policy::of(&self.0))
    }

    fn labels(&self) -> Option<[String; 2]> {
        self.0.training().labels.clone()
    }

    fn overview(&self) -> Findings {
        findings(&self.0.overview())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (String,)) {
        (py.get_type::<Self>(), (self.0.to_json(),))
    }
}

/// A spec file as JSON.
#[pyfunction]
pub fn read_spec(path: PathBuf) -> PyResult<String> {
    Ok(to_json(&Spec::load(&path).map_err(|error| in_file(error, &path)).or_raise()?))
}

/// The columns that a feature's formula reads.
#[pyfunction]
pub fn formula_columns(feature: &str, formula: &str) -> PyResult<Vec<String>> {
    Formula::columns(formula).map_err(|error| SpecError::new_err(format!("feature {feature:?}: {error}")))
}

/// The text of a starter spec.
#[pyfunction]
pub fn draft_spec(table: Table<'_>, target: &str, job: Job) -> PyResult<String> {
    table.lend(|batch| {
        let columns =
            table.names().map(|name| Ok((name, batch.column(name)?))).collect::<Result<Vec<_>>>().or_raise()?;
        job.run(table.py(), |_| starter::draft(&columns, target))
    })
}

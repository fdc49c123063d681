//! Specs and fitted models. Specs cross as JSON, so that their keys are known in one place.

use monobound::{FitOptions, Spec};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::error::{OrRaise, SpecError};
use crate::job::Job;
use crate::review::{Findings, findings};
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
    fn fit(
        py: Python<'_>,
        spec: &str,
        table: Table<'_>,
        members: Option<usize>,
        seed: u64,
        recipe: &str,
        job: Job,
    ) -> PyResult<Self> {
        let (spec, options) = (parse_spec(spec)?, FitOptions { members, seed, recipe: recipe.parse().or_raise()? });
        table.lend(|batch| job.run(py, |caller| monobound::Model::fit(&spec, batch, &options, caller).map(Self)))
    }

    fn text(&self) -> String {
        self.0.to_json()
    }

    fn spec(&self) -> String {
        to_json(self.0.spec())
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

/// A spec file's text as JSON.
#[pyfunction]
pub fn read_spec(text: &str) -> PyResult<String> {
    Ok(to_json(&text.parse::<Spec>().or_raise()?))
}

pub fn parse_spec(json: &str) -> PyResult<Spec> {
    // Through a value, so that a message names no line of a text that the user never saw.
    let spec = serde_json::from_str(json).and_then(serde_json::from_value);
    spec.map_err(|error| SpecError::new_err(error.to_string()))
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("the library's types have only text keys")
}

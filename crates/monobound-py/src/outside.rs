//! Ensembles whose members are in Python: what they are trained on, and how they are called.

use std::sync::Arc;

use monobound::encode::{self, Encoder, Rows};
use monobound::outside::{self, Answers, Inputs, Members, Outside, Responses};
use monobound::{Error, Policy};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::columns::to_python;
use crate::error::ModelFileError;
use crate::job::{Caller, Job};
use crate::json::{parse_policy, parse_spec, to_json};
use crate::table::Table;

/// The grids and training ranges of an outside model.
#[pyclass(frozen, module = "monobound._core")]
pub struct Reference(pub outside::Reference);

#[pymethods]
impl Reference {
    #[new]
    fn from_json(text: &str) -> PyResult<Self> {
        serde_json::from_str(text).map(Self).map_err(|error| ModelFileError::new_err(error.to_string()))
    }

    fn spec(&self) -> String {
        to_json(self.0.encoder.spec())
    }

    fn policy(&self) -> String {
        // A policy is known without asking the members.
        to_json(&Policy::of(&Outside::new(&self.0, |_: &Encoder, _: &Rows| Err(Error::Cancelled))))
    }

    fn with_policy(&self, policy: &str) -> PyResult<Self> {
        Ok(Self::holding(&self.0, parse_policy(policy)?))
    }

    fn inputs(&self) -> Vec<Input> {
        let input = |input: &outside::Input| Input {
            name: input.name.clone(),
            rises: input.rises,
            is_categorical: input.is_categorical,
        };
        Inputs::new(&self.0.encoder, usize::MAX).columns().iter().map(input).collect()
    }

    /// Each feature's search values in the user's terms, as JSON.
    fn grids(&self) -> String {
        let encoder = &self.0.encoder;
        to_json(&Vec::from_iter(
            (0..encoder.spec().declared_features().len()).map(|feature| encoder.decoded_grid(feature)),
        ))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (String,)) {
        (py.get_type::<Self>(), (to_json(&self.0),))
    }
}

impl Reference {
    fn holding(reference: &outside::Reference, policy: Policy) -> Self {
        let mut reference = reference.clone();
        reference.policy = Some(policy);
        Self(reference)
    }
}

/// A column of a learner's matrix, as a dict.
#[derive(IntoPyObject)]
struct Input {
    name: String,
    rises: bool,
    is_categorical: bool,
}

/// The reference data, encoded. It is needed only while fitting.
#[pyclass(frozen, module = "monobound._core")]
pub struct Sample {
    #[pyo3(get)]
    reference: Py<Reference>,
    sample: encode::Sample,
    resampler: monobound::Resampler,
    responses: Responses,
}

#[pymethods]
impl Sample {
    /// With `fitted` members, the table needs no target.
    #[new]
    fn new(spec: &str, table: Table<'_>, fitted: Option<Function>, job: Job) -> PyResult<Self> {
        let spec = parse_spec(spec)?;
        let (reference, sample) = table.lend(|batch| {
            job.run(table.py(), |caller| match &fitted {
                Some(function) => outside::Reference::without_target(&spec, batch, function.members(caller)),
                None => outside::Reference::new(&spec, batch),
            })
        })?;
        let resampler = job.run(table.py(), |_| Ok(monobound::Resampler::new(&sample.rows, &sample.target)))?;
        let responses = Responses::new(&sample, spec.family());
        Ok(Self { reference: Py::new(table.py(), Reference(reference))?, sample, resampler, responses })
    }

    fn matrix<'py>(&self, py: Python<'py>, most_categories: usize) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let inputs = Inputs::new(&self.reference.get().0.encoder, most_categories);
        by_rows(py, py.detach(|| inputs.matrix(&self.sample.rows)), self.sample.rows.len())
    }

    fn target<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, &self.sample.target.values)
    }

    /// What a learner is trained on, which allows for any offset.
    fn responses<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, &self.responses.values)
    }

    fn starts<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<f64>>> {
        self.responses.starts.as_ref().map(|starts| PyArray1::from_slice(py, starts))
    }

    fn intercept(&self) -> f64 {
        self.responses.intercept
    }

    fn weights<'py>(&self, py: Python<'py>, seed: u64, member: usize) -> Bound<'py, PyArray1<f64>> {
        let weights = self.resampler.member_weights(seed, member).into_iter().zip(&self.responses.factors);
        PyArray1::from_iter(py, weights.map(|(weight, factor)| weight * factor))
    }

    /// The share of each row's weight that lies in one of so many folds. A group lies whole in one.
    fn fold<'py>(&self, py: Python<'py>, folds: usize, seed: u64) -> Bound<'py, PyArray1<f32>> {
        self.resampler.folds(folds, seed).swap_remove(0).into_pyarray(py)
    }

    /// The reference, with a rule's defaults fitted to these rows.
    fn with_policy(&self, py: Python<'_>, function: Function, rule: &str, job: Job) -> PyResult<Reference> {
        let reference = &self.reference.get().0;
        let policy = job.run(py, |caller| {
            Outside::new(reference, function.members(caller)).fit_policy(rule.parse()?, &self.sample)
        })?;
        Ok(Reference::holding(reference, policy))
    }

    fn probe(&self, py: Python<'_>, function: Function, job: Job) -> PyResult<()> {
        let reference = &self.reference.get().0;
        job.run(py, |caller| Outside::new(reference, function.members(caller)).probe(&self.sample.rows, caller))
    }
}

/// `monobound._members.Members`.
#[derive(FromPyObject)]
pub struct Function {
    /// Takes a learner's matrix and the user's columns, and gives the predictions and any uncertainty.
    #[pyo3(from_py_with = shared)]
    answer: Arc<Py<PyAny>>,
    /// `None` when it needs no matrix.
    most_categories: Option<usize>,
    needs_columns: bool,
    /// That of the members' [`Responses`].
    intercept: f64,
}

fn shared(object: &Bound<'_, PyAny>) -> PyResult<Arc<Py<PyAny>>> {
    Ok(Arc::new(object.clone().unbind()))
}

impl Function {
    /// The points are prepared on the thread that asks, and handed to Python on the thread that called Rust.
    pub fn members(&self, caller: &Caller<'_>) -> impl Members {
        move |encoder: &Encoder, points: &Rows| {
            let matrix = self.most_categories.map(|most| Inputs::new(encoder, most).matrix(points));
            let columns = if self.needs_columns { encoder.columns(points) } else { Vec::new() };
            let (answer, rows) = (Arc::clone(&self.answer), points.len());
            let answers = caller.call(move |py| {
                let matrix = matrix.map(|matrix| by_rows(py, matrix, rows)).transpose()?;
                let columns = columns.into_iter().map(|series| to_python(py, series)).collect::<PyResult<Vec<_>>>()?;
                let (predictions, uncertainty): (PyReadonlyArray1<'_, f64>, Option<PyReadonlyArray1<'_, f64>>) =
                    answer.bind(py).call1((matrix, columns))?.extract()?;
                let uncertainty = uncertainty.map(|own| own.to_vec()).transpose()?;
                Ok(Answers { predictions: predictions.to_vec()?, uncertainty })
            })?;
            Ok(answers.shifted(encoder.spec().family(), std::iter::once(self.intercept)))
        }
    }
}

fn by_rows(py: Python<'_>, matrix: Vec<f64>, rows: usize) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let shape = [rows, matrix.len() / rows];
    matrix.into_pyarray(py).reshape(shape)
}

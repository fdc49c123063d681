//! The library's errors as Python's exceptions.

use std::io;
use std::path::Path;

use monobound::Error;
use monobound::outside::Violation;
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::{PyErr, PyResult, Python, import_exception};

use crate::columns::to_python;

import_exception!(monobound.errors, SpecError);
import_exception!(monobound.errors, DataError);
import_exception!(monobound.errors, ModelFileError);
import_exception!(monobound.errors, NotMonotoneError);

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for monobound::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error {
            Error::Spec(problem) => SpecError::new_err(problem),
            Error::Data { row, column, problem } => DataError::new_err((problem, row, column)),
            Error::Option(problem) => PyValueError::new_err(problem),
            Error::ModelFile(problem) => ModelFileError::new_err(problem),
            Error::Io(error) => error.into(),
            Error::Ensemble(error) => match error.downcast::<Violation>() {
                Ok(violation) => not_monotone(*violation),
                Err(error) => PyRuntimeError::new_err(error.to_string()),
            },
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
            other => PyRuntimeError::new_err(other.to_string()),
        })
    }
}

/// Names the file that an error is about.
pub fn in_file(error: Error, path: &Path) -> Error {
    let named = format!("{}: {error}", path.display());
    match error {
        Error::Io(error) => Error::Io(io::Error::new(error.kind(), named)),
        Error::Spec(_) => Error::Spec(named),
        Error::ModelFile(_) => Error::ModelFile(named),
        other => other,
    }
}

fn not_monotone(violation: Violation) -> PyErr {
    let (message, Violation { rows, predictions: [first, second], member, .. }) = (violation.to_string(), violation);
    let column = |series| Python::attach(|py| to_python(py, series).map(|column| column.unbind()));
    match rows.into_iter().map(column).collect::<PyResult<Vec<_>>>() {
        Ok(columns) => NotMonotoneError::new_err((message, columns, (first, second), member)),
        Err(error) => error,
    }
}

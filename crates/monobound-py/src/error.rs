//! The library's errors as Python's exceptions.

use monobound::Error;
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::{PyErr, PyResult, import_exception};

import_exception!(monobound.errors, SpecError);
import_exception!(monobound.errors, DataError);
import_exception!(monobound.errors, ModelFileError);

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
            Error::Ensemble(error) => match error.downcast::<PyErr>() {
                Ok(raised) => *raised,
                Err(error) => PyRuntimeError::new_err(error.to_string()),
            },
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        })
    }
}

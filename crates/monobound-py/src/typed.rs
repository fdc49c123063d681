//! Arrow columns and narrow floats, read as they are from a Parquet file.
//!
//! A column comes as a table of one, since polars 1.20 exports a lone column of categories or decimals wrongly.

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{ArrayRef, RecordBatchReader};
use monobound_table::arrow::{self, Content, DataType};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::DataError;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// An Arrow column of numbers or flags as doubles; `None` if it holds anything else.
#[pyfunction]
pub fn arrow_numbers<'py>(column: &Bound<'py, PyAny>) -> PyResult<Option<Array<'py, f64>>> {
    let stream = stream(column)?;
    if !matches!(Content::of(stream.schema().field(0)), Content::Numbers | Content::Flags) {
        return Ok(None);
    }
    let arrays = arrays(stream)?;
    let numbers = column.py().detach(|| {
        let parts = arrays.iter().map(|array| arrow::numbers(array));
        parts.reduce(|mut whole, part| {
            whole.extend(part);
            whole
        })
    });
    Ok(Some(numbers.unwrap_or_default().into_pyarray(column.py())))
}

/// An Arrow column as codes and labels; `None` unless it holds single values.
#[pyfunction]
pub fn arrow_labels<'py>(column: &Bound<'py, PyAny>) -> PyResult<Option<(Array<'py, u32>, Vec<String>)>> {
    let stream = stream(column)?;
    let field = stream.schema().field(0).clone();
    if Content::of(&field) == Content::Other {
        return Ok(None);
    }
    let arrays = arrays(stream)?;
    let (codes, labels) = column.py().detach(|| arrow::labels(&field, &arrays));
    Ok(Some((codes.into_pyarray(column.py()), labels)))
}

/// Singles, or the bits of halves, as the decimals that were typed.
#[pyfunction]
pub fn widen<'py>(narrow: &Bound<'py, PyAny>) -> PyResult<Array<'py, f64>> {
    let wide = match narrow.extract::<PyReadonlyArray1<'_, f32>>() {
        Ok(singles) => {
            let singles = singles.as_slice()?;
            narrow.py().detach(|| arrow::widen_singles(singles))
        }
        Err(_) => arrow::widen_halves(narrow.extract::<PyReadonlyArray1<'_, u16>>()?.as_slice()?),
    };
    Ok(wide.into_pyarray(narrow.py()))
}

/// The widened floats of a `column` whose cells had so many `bytes`, with the codes that had more digits put back.
#[pyfunction]
pub fn restore_codes<'py>(
    column: String,
    widened: PyReadonlyArray1<'py, f64>,
    bytes: usize,
    codes: Vec<f64>,
) -> PyResult<Array<'py, f64>> {
    let mut numbers = widened.as_array().to_vec();
    let data_type = if bytes == 2 { DataType::Float16 } else { DataType::Float32 };
    match arrow::restore_codes(&mut numbers, &data_type, &codes).into_iter().min() {
        Some((row, problem)) => Err(DataError::new_err((problem, row, column))),
        None => Ok(numbers.into_pyarray(widened.py())),
    }
}

/// Takes over the stream that a column offers through Arrow's PyCapsule interface.
#[allow(unsafe_code)]
fn stream(column: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = column.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by the interface, a capsule of this name points to a valid stream. `from_raw` moves it out and leaves a
    // released one, which the capsule's destructor expects.
    unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) }.map_err(unreadable)
}

fn arrays(stream: RecordBatchStreamReader) -> PyResult<Vec<ArrayRef>> {
    stream.map(|batch| batch.map(|batch| batch.column(0).clone())).collect::<Result<_, _>>().map_err(unreadable)
}

fn unreadable(error: impl std::fmt::Display) -> PyErr {
    PyTypeError::new_err(format!("cannot read an Arrow column ({error}); convert it to numbers or text"))
}

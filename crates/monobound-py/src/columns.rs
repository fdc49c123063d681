//! Columns of results as numpy arrays, which are never copied.

use monobound::data::Series;
use numpy::IntoPyArray;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

/// Named columns.
pub type Columns<'py> = Vec<(String, Bound<'py, PyAny>)>;

pub fn to_columns(py: Python<'_>, columns: Vec<(String, Series)>) -> PyResult<Columns<'_>> {
    columns.into_iter().map(|(name, series)| Ok((name, to_python(py, series)?))).collect()
}

/// An array; or for text, its codes and labels, with −1 for an empty cell.
pub fn to_python(py: Python<'_>, series: Series) -> PyResult<Bound<'_, PyAny>> {
    match series {
        Series::Numbers(numbers) => numbers.into_pyarray(py).into_bound_py_any(py),
        Series::Flags(flags) => flags.into_pyarray(py).into_bound_py_any(py),
        Series::Counts(counts) => {
            counts.into_iter().map(u64::cast_signed).collect::<Vec<_>>().into_pyarray(py).into_bound_py_any(py)
        }
        Series::Text { codes, labels } => {
            (codes.into_iter().map(u32::cast_signed).collect::<Vec<_>>().into_pyarray(py), labels).into_bound_py_any(py)
        }
    }
}

//! A table of numpy arrays, which are borrowed where they are contiguous.

use std::borrow::Cow;

use monobound::data::{Batch, Column};
use numpy::ndarray::{ArrayView2, Axis};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyTuple;

use crate::error::OrRaise;

/// `monobound._tables.Table`: names, and a matrix or a list of columns.
#[derive(FromPyObject)]
pub struct Table<'py>(Vec<PyBackedStr>, Bound<'py, PyAny>);

enum Array<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Text(PyReadonlyArray1<'py, u32>, Vec<String>),
}

impl<'py> Table<'py> {
    pub fn py(&self) -> Python<'py> {
        self.1.py()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|name| &**name)
    }

    /// Lends the table to the library.
    pub fn lend<T>(&self, work: impl FnOnce(&Batch<'_>) -> PyResult<T>) -> PyResult<T> {
        let data = &self.1;
        let work = |columns: Vec<Column<'_>>| work(&Batch::new(self.names().zip(columns)).or_raise()?);
        if let Ok(matrix) = data.extract::<PyReadonlyArray2<'_, f64>>() {
            let columns = columns_of(matrix.as_array());
            return work(columns.iter().map(|numbers| Column::Numbers(numbers)).collect());
        }
        let arrays = data.try_iter()?.map(|column| Array::new(&column?)).collect::<PyResult<Vec<_>>>()?;
        work(arrays.iter().map(Array::column).collect::<PyResult<_>>()?)
    }
}

impl<'py> Array<'py> {
    fn new(column: &Bound<'py, PyAny>) -> PyResult<Self> {
        if column.is_instance_of::<PyTuple>() {
            column.extract().map(|(codes, labels)| Self::Text(codes, labels))
        } else {
            Ok(Self::Numbers(column.extract()?))
        }
    }

    fn column(&self) -> PyResult<Column<'_>> {
        Ok(match self {
            Self::Numbers(numbers) => Column::Numbers(numbers.as_slice()?),
            Self::Text(codes, labels) => Column::Text { codes: codes.as_slice()?, labels },
        })
    }
}

fn columns_of(matrix: ArrayView2<'_, f64>) -> Vec<Cow<'_, [f64]>> {
    /// Rows that stay in the cache while each column is read from them.
    const ROWS: usize = 256;
    let borrowed = (0..matrix.ncols()).map(|column| matrix.index_axis_move(Axis(1), column).to_slice().map(Cow::from));
    borrowed.collect::<Option<_>>().unwrap_or_else(|| {
        let mut columns: Vec<_> = (0..matrix.ncols()).map(|_| Vec::with_capacity(matrix.nrows())).collect();
        for rows in matrix.axis_chunks_iter(Axis(0), ROWS) {
            for (column, part) in columns.iter_mut().zip(rows.columns()) {
                column.extend((0..part.len()).map(|row| part[row]));
            }
        }
        columns.into_iter().map(Cow::from).collect()
    })
}

//! A model as SQL, or as a scorecard.

use monobound::export::{self, Points, View};
use pyo3::prelude::*;

use crate::columns::{Columns, to_columns};
use crate::error::OrRaise;
use crate::model::Model;
use crate::options::Options;

#[pyfunction]
#[pyo3(signature = (model, options, *, dialect, table, keep, reasons))]
pub fn sql(
    py: Python<'_>,
    model: &Model,
    options: Options,
    dialect: &str,
    table: &str,
    keep: Vec<String>,
    reasons: usize,
) -> PyResult<String> {
    let mut view = View::new(dialect.parse().or_raise()?, table);
    (view.keep, view.reasons) = (keep, reasons);
    py.detach(|| export::sql(&model.0, &options.predict(&model.0)?, &view)).or_raise()
}

#[pyfunction]
#[pyo3(signature = (model, options, base, *, base_score=None, base_odds=None, points_to_double=None))]
pub fn scorecard<'py>(
    py: Python<'py>,
    model: &Model,
    options: Options,
    base: Vec<(String, String)>,
    base_score: Option<f64>,
    base_odds: Option<f64>,
    points_to_double: Option<f64>,
) -> PyResult<Columns<'py>> {
    let mut points = Points::default();
    points.base_score = base_score.unwrap_or(points.base_score);
    points.base_odds = base_odds.unwrap_or(points.base_odds);
    points.to_double = points_to_double.unwrap_or(points.to_double);
    to_columns(py, py.detach(|| export::scorecard(&model.0, &options.predict(&model.0)?, points, &base)).or_raise()?)
}

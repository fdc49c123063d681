//! `monobound._core`: the library's calls, with the GIL released. `python/monobound` makes estimators of them.

mod booster;
mod columns;
mod error;
mod export;
mod job;
mod json;
mod model;
mod options;
mod outside;
mod policy;
mod predict;
mod recourse;
mod report;
mod review;
mod subject;
mod table;
mod typed;

/// glibc's allocator hands memory back between calls, and then pays to have it mapped again.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::booster::prove;
    #[pymodule_export]
    use crate::export::{scorecard, sql};
    #[pymodule_export]
    use crate::model::{Model, draft_spec, formula_columns, read_spec};
    #[pymodule_export]
    use crate::outside::{Reference, Sample};
    #[pymodule_export]
    use crate::policy::strategy;
    #[pymodule_export]
    use crate::predict::{means, predict};
    #[pymodule_export]
    use crate::recourse::{offer, recourse};
    #[pymodule_export]
    use crate::report::{draw, write};
    #[pymodule_export]
    use crate::review::{evaluate, explain, importance, verify};
    #[pymodule_export]
    use crate::typed::{arrow_labels, arrow_numbers, restore_codes, widen};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Which of two labels is the event, if either.
    #[pyfunction]
    fn event(labels: [String; 2], positive: Option<&str>) -> Option<usize> {
        monobound::encode::event(labels.each_ref().map(String::as_str), positive)
    }

    /// What identifies a label.
    #[pyfunction]
    fn label_key(label: &str) -> String {
        monobound::encode::label_key(label)
    }

    /// Whether a label says yes or no, if it says either.
    #[pyfunction]
    fn yes_or_no(label: &str) -> Option<bool> {
        monobound::encode::yes_or_no(label)
    }

    /// Whether a label is read as a missing value.
    #[pyfunction]
    fn is_missing(label: &str) -> bool {
        monobound::data::is_missing(label)
    }

    /// Runs the command line, and returns its exit status.
    #[pyfunction]
    fn run(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| monobound_cli::run(arguments))
    }
}

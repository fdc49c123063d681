//! The HTML report, and its plots one at a time.

use std::io::Write;
use std::path::PathBuf;

use monobound::{Error, Result};
use monobound_report::{Plot, Report, ReportOptions};
use monobound_support::StagedFile;
use pyo3::prelude::*;

use crate::error::{OrRaise, in_file};
use crate::job::Job;
use crate::options::Options;
use crate::subject::{ComparedWith, Subject};
use crate::table::Table;

/// The page; or one picture, as SVG.
#[pyfunction]
pub fn draw(
    subject: Subject,
    table: Table<'_>,
    comparands: ComparedWith<'_>,
    options: Options,
    job: Job,
) -> PyResult<String> {
    let features = options.features.as_deref().unwrap_or_default();
    let own_fit = subject.own_fit().filter(|_| options.kind.is_none());
    subject.compare(&table, &comparands, &job, |case, reference, other| {
        let plot = options.kind.as_ref().map(|kind| plot(kind, features, options.row)).transpose()?;
        let asked = ReportOptions {
            by: options.by.clone(),
            sampled: options.sampled,
            pair: features.to_vec().try_into().ok(),
            predict: options.predict(case.ensemble)?,
            shapley: options.shapley(),
            ..ReportOptions::default()
        };
        let report = Report::new(case.ensemble, case.batch, reference, &asked, case.caller)?;
        let report = if other.is_some() || options.against_column.is_some() {
            report.compared(|own| options.compare(own, other))?
        } else {
            own_fit.iter().try_fold(report, |report, own| report.against_own_fit(own))?
        };
        plot.map_or_else(|| report.html(), |plot| report.svg(plot))
    })
}

fn plot<'a>(kind: &str, features: &'a [String], row: Option<usize>) -> Result<Plot<'a>> {
    Ok(match (kind, features, row) {
        ("curve", [feature], None) => Plot::Curve(feature),
        ("observed", [feature], None) => Plot::Observed(feature),
        ("variance", [feature], None) => Plot::Variance(feature),
        ("pair", [first, second], None) => Plot::Pair(first, second),
        ("importance", [], None) => Plot::Importance,
        ("variance-importance", [], None) => Plot::VarianceImportance,
        ("flow", [], None) => Plot::Flow,
        ("thresholds", [], None) => Plot::Thresholds,
        ("epsilons", [], None) => Plot::Epsilons,
        ("calibration", [], None) => Plot::Calibration,
        ("stability", [], None) => Plot::Stability,
        ("case", [], Some(row)) => Plot::Case(row),
        ("shapley", [], Some(row)) => Plot::Shapley(row),
        ("variance-shapley", [], Some(row)) => Plot::VarianceShapley(row),
        (name, ..) => {
            return Err(Error::Option(format!(
                "there is no plot {name:?} with these arguments: observed, curve and variance take a feature; pair takes two; \
                 case, shapley and variance-shapley take a row; importance, variance-importance, flow, thresholds, \
                 epsilons, calibration and stability take neither"
            )));
        }
    })
}

/// Writes a file, whole or not at all.
#[pyfunction]
pub fn write(path: PathBuf, text: &str) -> PyResult<()> {
    let written =
        StagedFile::create(&path).and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.commit()));
    written.map_err(|error| in_file(error.into(), &path)).or_raise()
}

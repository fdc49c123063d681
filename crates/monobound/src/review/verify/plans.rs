//! Re-checking a table of plans: each is played through, and scored.

use std::collections::BTreeSet;

use super::{Verification, Verifier};
use crate::data::{Batch, Column, Kind};
use crate::encode::{Labels, read_numbers};
use crate::progress::Meter;
use crate::recourse::{Planner, Status};
use crate::spec::Role;
use crate::{Error, Progress, Result};

/// The columns that are compared with plain scoring.
const FIGURES: [&str; 4] = ["cost", "mean", "lower", "upper"];
/// The relative error that a figure may have picked up on its way through a spreadsheet.
const ROUNDING: f64 = 1e-6;

impl Verifier<'_> {
    /// The columns to read from a table that `recourse` wrote; `None` for any other table.
    pub fn plan_columns(&self, has: impl Fn(&str) -> bool) -> Option<Vec<(String, Kind)>> {
        let changed = self.ensemble.encoder().spec().features().iter().filter(|feature| feature.action.is_some());
        let mut columns = Vec::from_iter(changed.map(|feature| (format!("to:{}", feature.name), feature.kind())));
        columns.extend(FIGURES.into_iter().chain(["row", "plan"]).map(|name| (name.to_owned(), Kind::Number)));
        columns.push(("status".into(), Kind::Text));
        (has("plan") && has("status") && has("cost") && !has("variance")).then_some(columns)
    }

    /// Each line is checked against the row of the `data` that it names, and every row must have one.
    pub(super) fn verify_plans(
        &self,
        data: &Batch<'_>,
        plans: &Batch<'_>,
        progress: &dyn Progress,
    ) -> Result<Verification> {
        let (options, encoder) = (&self.scorer.predictor().options, self.ensemble.encoder());
        let planner = Planner::new(self.ensemble, options)?;
        let predictions = self.scorer.predictor().predict(data, &|_| progress.report(0.0))?;
        let ([blank, zeros], mut columns) = ([f64::NAN, 0.0].map(|cell| vec![cell; plans.rows()]), Vec::new());
        for feature in encoder.spec().features().iter().filter(|feature| feature.role != Role::Raw) {
            let unread = Column::Numbers(if feature.role == Role::Offset { &zeros } else { &blank });
            let changed = feature.action.map(|_| plans.column(&format!("to:{}", feature.name))).transpose()?;
            columns.push((feature.name.as_str(), changed.unwrap_or(unread)));
        }
        let claims = encoder.read_points(&Batch::new(columns)?)?;
        let numbers = |name: &str| read_numbers(name, plans.column(name)?);
        let (rows, statuses) = (numbers("row")?, Labels::read(plans.column("status")?));
        let figures = FIGURES.into_iter().map(numbers).collect::<Result<Vec<_>>>()?;

        let (mut found, meter) = (self.verification(data.rows(), data.rows()), Meter::new(progress, plans.rows()));
        let (mut absent, mut checked) = (BTreeSet::from_iter(0..data.rows()), 0);
        for (line, &number) in rows.iter().enumerate() {
            meter.advance(1)?;
            if number.fract() != 0.0 || !(1.0..=data.rows() as f64).contains(&number) {
                let problem = format!("names row {number}, but the data has {}", data.rows());
                return Err(Error::Data { row: Some(line), column: Some("row".into()), problem });
            }
            let row = number as usize - 1;
            absent.remove(&row);
            let status = statuses.names.get(statuses.codes[line] as usize).map_or("", String::as_str);
            let due = match (status.parse(), planner.approves(&predictions.row(row))) {
                (Ok(Status::Approved), true) => Ok(planner.plan_row(&predictions, row, 1, &meter)?.remove(0)),
                (Ok(Status::None | Status::Stopped), false) => continue,
                (Ok(Status::Found), false) => {
                    checked += 1;
                    planner.replay((predictions.source(), row), (&claims, line))?
                }
                (_, true) => Err(format!("status is {status:?}, but the row is approved as it is")),
                (_, false) => Err(format!("status is {status:?}, but the row is not approved")),
            };
            let due = due.map(|plan| [plan.cost, plan.mean, plan.bounds[0], plan.bounds[1]]);
            for (name, (due, claimed)) in FIGURES.iter().zip(due.iter().flatten().zip(&figures)) {
                let (due, claimed) = (due.unwrap_or(f64::NAN), claimed[line]);
                if due.is_nan() != claimed.is_nan() || (due - claimed).abs() > ROUNDING * due.abs() {
                    found.fail(row, format!("{name} is {claimed}, but should be {due}"));
                }
            }
            due.err().into_iter().for_each(|problem| found.fail(row, problem));
        }
        absent.into_iter().for_each(|row| found.fail(row, "it has no line among the plans".into()));
        found.plans = Some(checked);
        Ok(found)
    }
}

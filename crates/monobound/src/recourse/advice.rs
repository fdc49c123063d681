//! One row's plan in plain words.

use std::fmt;

use monobound_support::words::{digits, fixed_apart, list};
use serde::Serialize;

use super::ladder::written;
use super::{Planner, Status};
use crate::encode::Decoded;
use crate::predict::Predictions;
use crate::progress::Meter;
use crate::{Progress, Result};

/// What it would take for one row to be approved. Its `Display` is plain sentences.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Advice<'a> {
    /// Whether there is a plan.
    pub status: Status,
    /// What would have to change.
    pub changes: Vec<Alteration<'a>>,
    /// What that costs.
    pub cost: Option<f64>,
    /// Whether it is proven that no plan is cheaper, or that there is none.
    pub exact: bool,
    /// The prediction after the changes.
    pub mean: Option<f64>,
    /// The lower end of its interval.
    pub lower: Option<f64>,
    /// The upper end.
    pub upper: Option<f64>,
    /// What stands in the way, where there is no plan.
    pub reason: Option<String>,
    #[serde(skip)]
    threshold: f64,
    #[serde(skip)]
    unit: f64,
}

/// One change of a plan.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Alteration<'a> {
    /// The feature's name.
    pub feature: &'a str,
    /// The row's value.
    pub from: Decoded<'a>,
    /// The plan's.
    pub to: Decoded<'a>,
}

impl<'a> Planner<'a> {
    /// For a row that was predicted under the same options. `None` when it is approved.
    ///
    /// # Errors
    /// Those of [`plans`](Self::plans).
    pub fn advice(&self, rows: &Predictions<'a>, row: usize, progress: &dyn Progress) -> Result<Option<Advice<'a>>> {
        let (plan, ensemble) =
            (self.plan_row(rows, row, 1, &Meter::new(progress, 1))?.remove(0), self.approval.ensemble);
        let alteration = |&(at, number): &(usize, f64)| {
            let feature = &ensemble.encoder().spec().features()[at];
            Alteration { feature: &feature.name, from: rows.source.as_written(row, at), to: written(feature, number) }
        };
        Ok((plan.status != Status::Approved).then(|| Advice {
            status: plan.status,
            changes: plan.changes.iter().map(alteration).collect(),
            cost: plan.cost,
            exact: plan.exact,
            mean: plan.mean,
            lower: plan.bounds[0],
            upper: plan.bounds[1],
            reason: plan.reason,
            threshold: self.approval.threshold,
            unit: ensemble.unit(),
        }))
    }
}

impl fmt::Display for Advice<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Some(cost), Some(mean), Some(lower), Some(upper)) = (self.cost, self.mean, self.lower, self.upper) else {
            let opening = if self.exact { "No plan would get it approved" } else { "No plan is known" };
            return write!(formatter, "{opening}: {}.", self.reason.as_deref().unwrap_or_default());
        };
        // The new values are given in full, as a rounded one might not be enough.
        let change =
            |Alteration { feature, from, to }: &Alteration<'_>| format!("{feature} were {to} instead of {from}");
        let [mean, lower, upper] = [mean, lower, upper].map(|at| fixed_apart(at, self.unit, Some(self.threshold)));
        let interval =
            if lower == upper { String::new() } else { format!(", with an interval from {lower} to {upper}") };
        write!(
            formatter,
            "It would be approved if {}. The prediction would then be {mean}{interval}. That is the cheapest plan{}, at a \
             cost of {}. It describes the model's decision, and not what would cause a better outcome.",
            list(self.changes.iter().map(change)),
            if self.exact { "" } else { " that the search found" },
            digits(cost, 3),
        )
    }
}

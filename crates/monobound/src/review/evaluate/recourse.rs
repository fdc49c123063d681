//! Whether the rows of each group that are not approved have a way to be, and what it costs them.

use monobound_support::words::{Table, count, digits, percent};
use rayon::prelude::*;
use serde::Serialize;

use super::Evaluation;
use crate::encode::{Distribution, Target};
use crate::predict::Predictions;
use crate::progress::Meter;
use crate::recourse::Planner;
use crate::{Progress, Result};

/// Plans are sought for at most this many rows of a group, evenly spread over it. That gives a share to about a point.
const MOST_ROWS: usize = 2000;

/// The recourse of one group.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GroupRecourse {
    /// Its rows that are not approved.
    pub rows: usize,
    /// The share of those for which a plan was found.
    pub with_plan: Option<f64>,
    /// The median cost of their cheapest plans.
    pub median_cost: Option<f64>,
}

impl GroupRecourse {
    pub(super) fn new(
        planner: &Planner<'_>,
        (predictions, target): (&Predictions<'_>, &Target),
        rows: &[usize],
        progress: &dyn Progress,
    ) -> Result<Self> {
        let open = Vec::from_iter(rows.iter().copied().filter(|&row| !planner.approves(&predictions.row(row))));
        let (chosen, meter) = (open.len().min(MOST_ROWS), Meter::new(progress, 1));
        let cost = |at: usize| {
            let row = open[at * open.len() / chosen];
            let cost = planner.plan_row(predictions, row, 1, &meter)?[0].cost;
            Ok((cost.unwrap_or(f64::NAN), target.count(row) as usize))
        };
        let costs: Vec<(f64, usize)> = (0..chosen).into_par_iter().with_max_len(1).map(cost).collect::<Result<_>>()?;
        let (cases, found) =
            (costs.iter().map(|(_, cases)| cases).sum::<usize>(), Distribution::counted(costs.into_iter()));
        let middle = [0.5_f64.next_down(), 0.5].map(|share| found.quantile(share));
        Ok(Self {
            rows: open.len(),
            with_plan: (cases > 0).then(|| found.size() as f64 / cases as f64),
            median_cost: middle[0].zip(middle[1]).map(|(low, high)| low.midpoint(high)),
        })
    }
}

impl Evaluation {
    /// Each group's recourse; no rows unless the spec has an `action`.
    #[doc(hidden)]
    pub fn recourse_table(&self) -> Table {
        let cells = self.groups.iter().filter_map(|group| {
            let GroupRecourse { rows, with_plan, median_cost } = *group.recourse.as_ref()?;
            let figures = [with_plan.map(percent), median_cost.map(|cost| digits(cost, 3))];
            let [with_plan, median_cost] = figures.map(Option::unwrap_or_default);
            Some([group.group.clone(), count(rows), with_plan, median_cost])
        });
        Table::new([self.by.as_deref().unwrap_or(""), "not approved", "with a plan", "median cost"], cells)
    }
}

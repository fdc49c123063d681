//! `monobound recourse`

use anyhow::Result;
use clap::Args;
use monobound::OnError;
use monobound::recourse::{Planner, Status};
use monobound::search::DEFAULT_BUDGET;
use monobound_support::words::{self, count};

use super::stream::{Lines, Stream};
use crate::arguments::Policy;
use crate::tell;

#[derive(Args)]
pub struct Recourse {
    #[command(flatten)]
    stream: Stream,
    /// Give up to N plans for a row; each further one leaves alone a feature of every earlier one
    #[arg(long, value_name = "N", default_value_t = 1)]
    plans: usize,
    /// Evaluations for one plan
    #[arg(long, value_name = "N", default_value_t = DEFAULT_BUDGET)]
    budget: u64,
    #[command(flatten)]
    policy: Policy,
}

impl Recourse {
    pub fn run(self) -> Result<()> {
        let (model, mut options) = (self.stream.model()?, self.policy.options());
        options.search.budget = self.budget;
        let (planner, mut counts, mut proven) = (Planner::new(&model, &options)?, [0; Status::ALL.len()], 0);
        self.stream.run(&model, ("Planning", OnError::Stop), |table, rows_before, progress| {
            let plans = planner.plans(&table.batch(), self.plans, progress)?;
            for line in plans.lines().iter().filter(|line| line.rank == 0) {
                counts[line.status as usize] += 1;
                proven += usize::from(line.status == Status::Found && line.exact);
            }
            let rows =
                (plans.lines().len() > table.rows()).then(|| plans.lines().iter().map(|line| line.row).collect());
            Ok(Lines { columns: plans.columns(rows_before), rows })
        })?;
        let ([approved, found, none, stopped], rows) = (counts.map(count), words::rows(counts.iter().sum()));
        tell(format_args!(
            "{rows}: {approved} approved already, {found} with a plan ({} proven the cheapest), {none} proven to have \
             none, and {stopped} where the search stopped without one.",
            count(proven)
        ));
        Ok(())
    }
}

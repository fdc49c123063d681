//! `monobound predict`

use anyhow::Result;
use clap::Args;
use monobound::{OnError, ScoreOptions, Scorer, Summary};

use super::stream::{Lines, Stream};
use crate::arguments::{Search, one_of};
use crate::tell;

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    stream: Stream,
    /// Add each witness's value of each monotone feature
    #[arg(long)]
    witness: bool,
    /// Add the codes of the N features in which each row falls furthest short of those that just passed the threshold
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    reasons: usize,
    /// What a cell that cannot be read does: stop the run, or refer its row with the cause as the reason
    #[arg(long, default_value_t, value_parser = one_of(OnError::ALL, OnError::name))]
    on_error: OnError,
    /// Write only the mean, the variance, the confidence and the reason
    #[arg(long)]
    no_bounds: bool,
    /// Search only where that can change a decision; other bounds of unsure rows are left empty
    #[arg(long)]
    decide_only: bool,
    /// Add each side's iterations and evaluations
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    search: Search,
}

impl Predict {
    pub fn run(self) -> Result<()> {
        let model = self.stream.model()?;
        let (mut options, mut wanted) = (self.search.options(), ScoreOptions::default());
        (options.no_bounds, options.decide_only) = (self.no_bounds, self.decide_only);
        (wanted.columns.witness, wanted.columns.stats) = (self.witness, self.stats);
        (wanted.reasons, wanted.on_error) = (self.reasons, self.on_error);
        let (scorer, mut summary) = (Scorer::new(&model, &options)?, Summary::default());
        self.stream.run(&model, ("Scoring", self.on_error), |table, _, progress| {
            // Backwards, so that a row keeps its first cause.
            let unread = table.unread().iter().rev().map(|cell| (cell.row, cell.to_string())).collect();
            let answers = scorer.score(&table.batch(), unread, wanted, Some(&mut summary), progress)?;
            Ok(Lines { columns: answers.columns, rows: None })
        })?;
        tell(summary);
        Ok(())
    }
}

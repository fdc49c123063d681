//! `monobound explain`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use monobound::Silent;
use monobound::review::{ExplainOptions, Shapley, explain};
use monobound::search::Ensemble;
use monobound_table::Request;

use super::review::{Baseline, print, row_number};
use crate::arguments::{Data, Search};
use crate::files;
use crate::progress::Bar;

#[derive(Args)]
pub struct Explain {
    /// A model file from `fit`
    model: PathBuf,
    #[command(flatten)]
    data: Data,
    /// The row to explain, counting data rows from 1
    #[arg(long, value_name = "N", required_unless_present = "importance", value_parser = row_number)]
    row: Option<usize>,
    /// Rank the features by their Shapley values over the whole table instead
    #[arg(long, conflicts_with_all = ["row", "threshold", "trace"])]
    importance: bool,
    /// Also explain the decision at this threshold
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Add the points that the march visits on each side
    #[arg(long)]
    trace: bool,
    /// Write JSON, with every feature's Shapley values
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    baseline: Baseline,
    #[command(flatten)]
    search: Search,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let model = files::read_model(&self.model)?;
        let table =
            self.data.open()?.read_all(&Request { columns: model.spec().feature_columns(), keep: Vec::new() })?;
        let (batch, locate) = (table.batch(), |error| table.locate(error));
        let (search, shapley) = (self.search.options(), self.baseline.options());
        if let Some(row) = self.row {
            let options = ExplainOptions { threshold: self.threshold, trace: self.trace, search, shapley };
            return print(&explain(&model, &batch, row, &options, &Silent).map_err(locate)?, self.json);
        }
        let shapley = Shapley::new(&model, search.measure, &shapley)?;
        let source = model.encoder().read(&batch).map_err(locate)?;
        let importance = shapley.importance(&source, &Bar::new("Explaining").between(0.0, 1.0)).map_err(locate)?;
        print(&importance, self.json)
    }
}

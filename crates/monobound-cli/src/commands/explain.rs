//! `monobound explain`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use monobound::review::{ExplainOptions, Shapley, explain};
use monobound::search::Ensemble;
use monobound::{Predictor, Silent};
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
            self.data.open(&model)?.read_all(&Request { columns: model.spec().feature_columns(), keep: Vec::new() })?;
        let (batch, locate) = (table.batch(), |error| table.locate(error));
        let mut options = ExplainOptions::default();
        (options.predict, options.shapley, options.trace) =
            (self.search.options(), self.baseline.options(), self.trace);
        if let Some(row) = self.row {
            return print(&explain(&model, &batch, row, &options, &Silent).map_err(locate)?, self.json);
        }
        let shapley =
            Shapley::new(&model, Predictor::new(&model, &options.predict)?.policy().measure, &options.shapley)?;
        let source = model.encoder().read(&batch).map_err(locate)?;
        let importance = shapley.importance(&source, &Bar::new("Explaining").between(0.0, 1.0)).map_err(locate)?;
        print(&importance, self.json)
    }
}

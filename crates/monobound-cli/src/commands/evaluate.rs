//! `monobound evaluate`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use monobound::review::{EvaluateOptions, evaluate};
use monobound_table::Request;

use super::review::{add_grouping, print};
use crate::arguments::{Data, Search};
use crate::files;
use crate::progress::Bar;

#[derive(Args)]
pub struct Evaluate {
    /// A model file from `fit`
    model: PathBuf,
    #[command(flatten)]
    data: Data,
    /// Repeat every figure for each value of this column
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    search: Search,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        let model = files::read_model(&self.model)?;
        let data = self.data.open()?.expecting(&model.spec().feature_columns())?;
        let mut columns = model.spec().review_columns(|name| data.has(name));
        let by = self.by.map(|by| add_grouping(&mut columns, by));
        let table = data.read_all(&Request { columns, keep: Vec::new() })?;
        let mut options = EvaluateOptions::default();
        (options.predict, options.by) = (self.search.options(), by);
        let evaluation = evaluate(&model, &table.batch(), &options, &Bar::new("Scoring").between(0.0, 1.0));
        print(&evaluation.map_err(|error| table.locate(error))?, self.json)
    }
}

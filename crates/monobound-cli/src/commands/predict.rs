//! `monobound predict`

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use monobound::{OnError, ScoreOptions, Scorer, Summary};
use monobound_table::{Request, Table, Writer};

use crate::arguments::{Data, Search, one_of};
use crate::progress::Bar;
use crate::{files, tell};

#[derive(Args)]
pub struct Predict {
    /// A model file from `fit`
    model: PathBuf,
    #[command(flatten)]
    data: Data,
    /// A CSV, TSV or Parquet file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Add each witness's value of each monotone feature
    #[arg(long)]
    witness: bool,
    /// Add the codes of the N features in which each row falls furthest short of those that just passed the threshold
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    reasons: usize,
    /// What a cell that cannot be read does: stop the run, or refer its row with the cause as the reason
    #[arg(long, default_value_t, value_parser = one_of(OnError::ALL, OnError::name))]
    on_error: OnError,
    /// Columns of the data to copy to the output, such as an identifier
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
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
        self.output.iter().try_for_each(|output| files::keep_inputs(output, &[&self.data.path, &self.model]))?;
        let model = files::read_model(&self.model)?;
        let (mut options, mut wanted) = (self.search.options(), ScoreOptions::default());
        (options.no_bounds, options.decide_only) = (self.no_bounds, self.decide_only);
        (wanted.columns.witness, wanted.columns.stats) = (self.witness, self.stats);
        (wanted.reasons, wanted.on_error) = (self.reasons, self.on_error);
        let scorer = Scorer::new(&model, &options)?;
        let mut chunks =
            self.data.open(&model)?.chunks(&Request { columns: model.spec().feature_columns(), keep: self.keep })?;
        if self.on_error == OnError::Refer {
            chunks = chunks.tolerant();
        }
        let mut writer = Writer::create(self.output.as_deref())?;

        let (bar, mut summary) = (Bar::new("Scoring"), Summary::default());
        let mut score = |table: Table, from: f64, to: f64| {
            // Backwards, so that a row keeps its first cause.
            let unread = table.unread().iter().rev().map(|cell| (cell.row, cell.to_string())).collect();
            let answers = scorer.score(&table.batch(), unread, wanted, Some(&mut summary), &bar.between(from, to));
            let results = answers.map_err(|error| table.locate(error))?.columns;
            if let Some(name) = table.kept_names().find(|kept| results.iter().any(|(name, _)| name == kept)) {
                bail!("--keep {name:?} has the name of an output column; rename it in the data");
            }
            let columns: Vec<_> = results.iter().map(|(name, series)| (name.as_str(), series)).collect();
            writer.write_beside(&table, &columns)?;
            bar.say(format!("{} rows", summary.rows));
            Ok(())
        };
        let (mut next, mut read) = (chunks.next(), 0.0);
        while let Some(table) = next {
            // A pipe has no known length, so the bar runs once for each chunk.
            let (from, to) = chunks.fraction_read().map_or((0.0, 1.0), |now| (std::mem::replace(&mut read, now), now));
            // Reading and writing each have steps for one thread, which then overlap.
            let (scored, following) = rayon::join(|| score(table?, from, to), || chunks.next());
            scored?;
            next = following;
        }
        writer.finish()?;
        drop(bar);
        tell(summary);
        Ok(())
    }
}

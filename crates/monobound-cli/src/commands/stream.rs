//! What the commands share that answer a table a chunk at a time.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use monobound::data::Series;
use monobound::{Model, OnError, Progress};
use monobound_table::{Request, Table, Writer};

use crate::arguments::Data;
use crate::files;
use crate::progress::Bar;

#[derive(Args)]
pub struct Stream {
    /// A model file from `fit`
    model: PathBuf,
    #[command(flatten)]
    data: Data,
    /// A CSV, TSV or Parquet file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Columns of the data to copy to the output, such as an identifier
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
}

/// The columns for one chunk.
pub struct Lines {
    pub columns: Vec<(String, Series)>,
    /// The row of each line, unless each row has one.
    pub rows: Option<Vec<usize>>,
}

impl Stream {
    pub fn model(&self) -> Result<Model> {
        self.output.iter().try_for_each(|output| files::keep_inputs(output, &[&self.data.path, &self.model]))?;
        files::read_model(&self.model)
    }

    /// Writes the `answer` to each chunk, which is also told how many rows came before it.
    pub fn run(
        self,
        model: &Model,
        (activity, on_error): (&'static str, OnError),
        mut answer: impl FnMut(&Table, usize, &dyn Progress) -> monobound::Result<Lines> + Send,
    ) -> Result<()> {
        let mut chunks =
            self.data.open(model)?.chunks(&Request { columns: model.spec().feature_columns(), keep: self.keep })?;
        if on_error == OnError::Refer {
            chunks = chunks.tolerant();
        }
        let mut writer = Writer::create(self.output.as_deref())?;

        let (bar, mut rows_before) = (Bar::new(activity), 0);
        let mut write = |mut table: Table, from: f64, to: f64| {
            let Lines { columns, rows } =
                answer(&table, rows_before, &bar.between(from, to)).map_err(|error| table.locate(error))?;
            if let Some(name) = table.kept_names().find(|kept| columns.iter().any(|(name, _)| name == kept)) {
                bail!("--keep {name:?} has the name of an output column; rename it in the data");
            }
            rows.iter().try_for_each(|rows| table.repeat_kept(rows))?;
            writer
                .write_beside(&table, &Vec::from_iter(columns.iter().map(|(name, series)| (name.as_str(), series))))?;
            rows_before += table.rows();
            bar.say(format!("{rows_before} rows"));
            Ok(())
        };
        let (mut next, mut read) = (chunks.next(), 0.0);
        while let Some(table) = next {
            // A pipe has no known length, so the bar runs once for each chunk.
            let (from, to) = chunks.fraction_read().map_or((0.0, 1.0), |now| (std::mem::replace(&mut read, now), now));
            // Reading and writing each have steps for one thread, which then overlap.
            let (written, following) = rayon::join(|| write(table?, from, to), || chunks.next());
            written?;
            next = following;
        }
        Ok(writer.finish()?)
    }
}

//! `monobound report`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use monobound::Model;
use monobound::search::Ensemble;
use monobound_report::ReportOptions;
use monobound_table::{Reader, Request, Table};

use super::review::{Baseline, add_grouping, row_number};
use crate::arguments::{Data, Search};
use crate::files::{self, Output};
use crate::progress::Bar;
use crate::tell;

#[derive(Args)]
pub struct Report {
    /// A model file from `fit`
    model: PathBuf,
    #[command(flatten)]
    data: Data,
    /// The HTML file to write; `-` is standard output
    #[arg(short, long, value_name = "HTML")]
    output: PathBuf,
    /// Repeat the figures for each value of this column
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// A table to measure drift against, read as DATA is
    #[arg(long, value_name = "TRAINING_DATA")]
    reference: Option<PathBuf>,
    /// The features of the heat map [default: a declared pair, or the two most important]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pair: Option<Vec<String>>,
    /// Rows to add to the worked cases, counting data rows from 1
    #[arg(long, value_name = "N,M", value_delimiter = ',', value_parser = row_number)]
    row: Vec<usize>,
    #[command(flatten)]
    baseline: Baseline,
    #[command(flatten)]
    search: Search,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let stream = Path::new("-");
        ensure!(
            self.data.path != stream || self.reference.as_deref() != Some(stream),
            "only one table can come from standard input"
        );
        let inputs: Vec<&Path> =
            [&self.data.path, &self.model].into_iter().chain(&self.reference).map(PathBuf::as_path).collect();
        files::keep_inputs(&self.output, &inputs)?;
        let pair = self.pair.clone().map(<[String; 2]>::try_from).transpose();
        let pair = pair.map_err(|names| anyhow!("--pair takes two features, as A,B; got {names:?}"))?;
        let model = files::read_model(&self.model)?;
        let output = (self.output != stream).then(|| Output::create(&self.output)).transpose()?;

        let (data, spec) = (self.data.open()?.expecting(&model.spec().feature_columns())?, model.spec());
        let mut columns = if data.has(&spec.declared().target) {
            spec.review_columns(|name| data.has(name))
        } else {
            spec.feature_columns()
        };
        let by = self.by.clone().map(|by| add_grouping(&mut columns, by));
        let table = data.read_all(&Request { columns, keep: Vec::new() })?;
        let reference = self.reference.as_ref().map(|path| self.read_reference(path, &model)).transpose()?;

        // The folder is left out: the page is passed around.
        let data_name =
            self.data.path.file_name().filter(|name| *name != stream).map(|name| name.display().to_string());
        let (predict, shapley) = (self.search.options(), self.baseline.options());
        let options = ReportOptions { threshold: None, by, pair, rows: self.row, data_name, predict, shapley };
        let bar = Bar::new("Reporting");
        let page = monobound_report::Report::new(
            &model,
            &table.batch(),
            reference.as_ref().map(Table::batch).as_ref(),
            &options,
            &bar.between(0.0, 1.0),
        )
        .and_then(|report| report.html())
        .map_err(|error| table.locate(error))?;
        drop(bar);
        let Some(output) = output else { return Ok(io::stdout().write_all(page.as_bytes())?) };
        output.save(&page)?;
        tell(format_args!("Wrote {}.", self.output.display()));
        Ok(())
    }

    /// Checked here, so that an error names this file and not the data's.
    fn read_reference(&self, path: &Path, model: &Model) -> Result<Table> {
        let request = Request { columns: model.spec().feature_columns(), keep: Vec::new() };
        let table = Reader::open(path, &self.data.options)?.read_all(&request)?;
        ensure!(table.rows() > 0, "{}: there are no rows to compare with", path.display());
        model.encoder().read(&table.batch()).map_err(|error| table.locate(error))?;
        Ok(table)
    }
}

//! `monobound report`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::Args;
use monobound_report::ReportOptions;
use monobound_table::Table;

use super::review::{Baseline, row_number};
use super::subject::{Opened, Subject};
use crate::arguments::Search;
use crate::files::{self, Output};
use crate::progress::Bar;
use crate::tell;

#[derive(Args)]
pub struct Report {
    /// The HTML file to write; `-` is standard output
    #[arg(short, long, value_name = "HTML")]
    output: PathBuf,
    /// The features of the heat map [default: a declared pair, or the two most important]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pair: Option<Vec<String>>,
    /// Rows to add to the worked cases, counting data rows from 1
    #[arg(long, value_name = "N,M", value_delimiter = ',', value_parser = row_number)]
    row: Vec<usize>,
    #[command(flatten)]
    baseline: Baseline,
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    search: Search,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let stream = Path::new("-");
        files::keep_inputs(&self.output, &self.subject.paths())?;
        let pair = self.pair.clone().map(<[String; 2]>::try_from).transpose();
        let pair = pair.map_err(|names| anyhow!("--pair takes two features, as A,B; got {names:?}"))?;
        let output = (self.output != stream).then(|| Output::create(&self.output)).transpose()?;
        let Opened { model, table, by, reference, other, sampled } = self.subject.open()?;

        // The folder is left out: the page is passed around.
        let data_name = self.subject.data.path.file_name().filter(|name| *name != stream);
        let data_name = data_name.map(|name| name.display().to_string());
        let (predict, shapley) = (self.search.options(), self.baseline.options());
        let options = ReportOptions { threshold: None, by, pair, rows: self.row, data_name, predict, shapley, sampled };
        let (bar, batch, reference) = (Bar::new("Reporting"), table.batch(), reference.as_ref().map(Table::batch));
        let own = model.own_fit().filter(|_| other.is_none());
        let page = monobound_report::Report::new(&model, &batch, reference.as_ref(), &options, &bar.between(0.0, 1.0))
            .and_then(|report| {
                other.iter().try_fold(report, |report, other| report.compared(|own| other.add_to(own, &table)))
            })
            .and_then(|report| own.iter().try_fold(report, |report, own| report.against_own_fit(own)))
            .and_then(|report| report.html())
            .map_err(|error| table.locate(error))?;
        drop(bar);
        let Some(output) = output else { return Ok(io::stdout().write_all(page.as_bytes())?) };
        output.save(&page)?;
        tell(format_args!("Wrote {}.", self.output.display()));
        Ok(())
    }
}

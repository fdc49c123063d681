//! `monobound export`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use monobound::export::{Dialect, Points, View, extra_referrals, scorecard, sql};
use monobound::{Model, Predictor};
use monobound_table::Writer;

use super::review::name_and_value;
use crate::arguments::{Policy, one_of};
use crate::files::{self, Output};
use crate::tell;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A script that makes a view of scored rows
    Sql,
    /// Every curve, level and surface as a table, with points; under a log link, a rate table
    Scorecard,
}

#[derive(Args)]
pub struct Export {
    /// A model file from `fit` or `policy`
    model: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file to write; a scorecard is CSV, TSV or Parquet [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    view: ViewOptions,
    #[command(flatten)]
    points: PointsOptions,
    #[command(flatten)]
    policy: Policy,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "SQL")]
struct ViewOptions {
    /// The database
    #[arg(long, value_parser = one_of(Dialect::ALL, Dialect::name))]
    dialect: Option<Dialect>,
    /// The table of rows. The view is NAME_scored
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Columns of the table to copy to the view, such as an identifier
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
    /// Add this many columns of reason codes, as `predict` does
    #[arg(long, value_name = "N", default_value_t = 0)]
    reasons: usize,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Scorecard")]
struct PointsOptions {
    /// The score at the base odds [default: 600]
    #[arg(long, value_name = "POINTS", allow_negative_numbers = true)]
    base_score: Option<f64>,
    /// The odds against the event at the base score [default: 50]
    #[arg(long, value_name = "ODDS")]
    base_odds: Option<f64>,
    /// The points that double those odds [default: 20]
    #[arg(long, value_name = "POINTS")]
    points_to_double: Option<f64>,
    /// A feature's base level; may be repeated [default: its median, or under a log link that with the most exposure]
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    base: Vec<(String, String)>,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let output = self.output.as_deref().unwrap_or(Path::new("-"));
        files::keep_inputs(output, &[&self.model])?;
        let model = files::read_model(&self.model)?;
        match self.format {
            Format::Sql => self.write_sql(&model, output),
            Format::Scorecard => self.write_scorecard(&model, output),
        }
    }

    fn write_sql(&self, model: &Model, output: &Path) -> Result<()> {
        ensure!(self.points == PointsOptions::default(), "only a scorecard has points and a base");
        let ViewOptions { dialect, table, keep, reasons } = &self.view;
        let (dialect, table) = dialect.zip(table.as_ref()).context("--format sql needs --dialect and --table")?;
        let (mut view, options) = (View::new(dialect, table), self.policy.options());
        (view.keep, view.reasons) = (keep.clone(), *reasons);
        Output::create(output)?.save(&sql(model, &options, &view)?)?;
        let policy = Predictor::new(model, &options)?.policy().clone();
        match policy.thresholds {
            Some(_) => tell(extra_referrals(model, &policy)),
            None => tell("The policy has no threshold, so the view's decision is null. Give --threshold to have one."),
        }
        Ok(())
    }

    fn write_scorecard(&self, model: &Model, output: &Path) -> Result<()> {
        ensure!(self.view == ViewOptions::default(), "--dialect, --table, --keep and --reasons are for --format sql");
        let PointsOptions { base_score, base_odds, points_to_double, ref base } = self.points;
        let mut points = Points::default();
        points.base_score = base_score.unwrap_or(points.base_score);
        points.base_odds = base_odds.unwrap_or(points.base_odds);
        points.to_double = points_to_double.unwrap_or(points.to_double);
        let (columns, mut writer) =
            (scorecard(model, &self.policy.options(), points, base)?, Writer::create(Some(output))?);
        writer.write(&columns.iter().map(|(name, series)| (name.as_str(), series)).collect::<Vec<_>>())?;
        Ok(writer.finish()?)
    }
}

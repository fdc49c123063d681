//! Arguments that several commands share.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use monobound::order::Pairs;
use monobound::search::{DEFAULT_BUDGET, Measure, Method, SearchOptions};
use monobound_table::{EmptyRows, ReadOptions, Reader};

/// A table to read.
#[derive(Args)]
pub struct Data {
    /// A CSV, TSV, Parquet or xlsx file; `-` is CSV on standard input
    #[arg(value_name = "DATA")]
    pub path: PathBuf,
    #[command(flatten)]
    pub options: ReadOptions,
}

impl Data {
    pub fn open(&self) -> Result<Reader, monobound_table::Error> {
        // What is piped in comes from a program, which has no left-over rows and expects an answer for each.
        self.open_with((self.path == Path::new("-")).then_some(EmptyRows::Keep))
    }

    /// For learning from. A row of empty cells has no target, so it can only be spacing.
    pub fn open_labelled(&self) -> Result<Reader, monobound_table::Error> {
        self.open_with(Some(EmptyRows::Skip))
    }

    fn open_with(&self, empty_rows: Option<EmptyRows>) -> Result<Reader, monobound_table::Error> {
        let empty_rows = self.options.empty_rows.or(empty_rows);
        Reader::open(&self.path, &ReadOptions { empty_rows, ..self.options.clone() })
    }
}

/// What counts as confident.
#[derive(Args)]
pub struct Confidence {
    /// A row is confident when its uncertainty is below this [default: 0.001; 0.04 for logit-variance; 0.004 times
    /// the target's variance for regression]
    #[arg(long, value_name = "E", allow_negative_numbers = true)]
    pub epsilon: Option<f64>,
    /// What is compared with epsilon: the members' variance, or that of their log odds
    #[arg(long, default_value_t, value_parser = one_of(Measure::ALL, Measure::name))]
    pub measure: Measure,
}

/// What counts as confident, and how to search.
#[derive(Args)]
pub struct Search {
    #[command(flatten)]
    confidence: Confidence,
    /// How to search for witnesses
    #[arg(long = "search", default_value_t, value_parser = one_of(Method::ALL, Method::name))]
    method: Method,
    /// Which kinds of pairwise monotonicity the search may use
    #[arg(long, default_value_t, value_parser = one_of(Pairs::ALL, Pairs::name))]
    pairs: Pairs,
    /// Evaluations for one side of one row
    #[arg(long, value_name = "N", default_value_t = DEFAULT_BUDGET)]
    budget: u64,
}

impl Search {
    pub fn options(&self) -> SearchOptions {
        let Self { confidence: Confidence { epsilon, measure }, method, pairs, budget } = *self;
        SearchOptions { epsilon, measure, method, pairs, budget }
    }
}

/// Parses one of the library's choices, and lists them in the help.
pub fn one_of<T>(all: &[T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T> + use<T>
where
    T: FromStr<Err = monobound::Error> + Copy + Send + Sync + 'static,
{
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(|word| word.parse())
}

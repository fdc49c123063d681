//! Arguments that several commands share.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use monobound::order::Pairs;
use monobound::search::{DEFAULT_BUDGET, Measure, Method};
use monobound::{DecisionRule, Model, PredictOptions, Thresholds};
use monobound_table::{EmptyRows, ReadOptions, Reader};

use crate::tell;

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
    /// For a model to score, and so in the notation of its training table.
    pub fn open(&self, model: &Model) -> Result<Reader, monobound_table::Error> {
        // What is piped in comes from a program, which has no left-over rows and expects an answer for each.
        let empty_rows = (self.path == Path::new("-")).then_some(EmptyRows::Keep);
        Ok(self.open_with(self.options.for_model(model), empty_rows)?.with_codes(model.spec()))
    }

    /// For learning from. A row of empty cells has no target, so it can only be spacing.
    pub fn open_labelled(&self) -> Result<Reader, monobound_table::Error> {
        self.open_with(self.options.clone(), Some(EmptyRows::Skip))
    }

    fn open_with(&self, options: ReadOptions, empty_rows: Option<EmptyRows>) -> Result<Reader, monobound_table::Error> {
        let reader =
            Reader::open(&self.path, &ReadOptions { empty_rows: options.empty_rows.or(empty_rows), ..options })?;
        Ok(reader.telling(|assumption| tell(format_args!("warning: {assumption}"))))
    }
}

/// Changes to the model's own policy.
#[derive(Args)]
#[command(next_help_heading = "Policy (by default the model file's, which `inspect` shows)")]
pub struct Policy {
    /// Decide each row: below or above one threshold; or below, between or above two
    #[arg(long, value_name = "T|LOW,HIGH", allow_hyphen_values = true)]
    threshold: Option<Thresholds>,
    /// interval gives a confident row an interval and a decision a tolerance; paper has neither, and a fixed epsilon
    #[arg(long, value_parser = one_of(DecisionRule::ALL, DecisionRule::name))]
    rule: Option<DecisionRule>,
    /// The probability that a confident row's interval holds its expected outcome, such as 0.9
    #[arg(long, value_name = "P", allow_negative_numbers = true)]
    level: Option<f64>,
    /// How far a bound may fall short of a threshold and still decide: in log odds, or on a regression's own link
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// A row is confident when its uncertainty is below this
    #[arg(long, value_name = "E", allow_negative_numbers = true)]
    epsilon: Option<f64>,
    /// What is compared with epsilon: the members' variance, or that of their log odds
    #[arg(long, value_parser = one_of(Measure::ALL, Measure::name))]
    measure: Option<Measure>,
}

impl Policy {
    pub fn options(&self) -> PredictOptions {
        let mut options = PredictOptions::default();
        (options.thresholds, options.rule) = (self.threshold, self.rule);
        (options.level, options.tolerance) = (self.level, self.tolerance);
        (options.search.epsilon, options.search.measure) = (self.epsilon, self.measure);
        options
    }
}

/// The policy, and how to search.
#[derive(Args)]
#[command(next_help_heading = "Search")]
pub struct Search {
    /// How to search for witnesses
    #[arg(long = "search", default_value_t, value_parser = one_of(Method::ALL, Method::name))]
    method: Method,
    /// Which kinds of pairwise monotonicity the search may use
    #[arg(long, default_value_t, value_parser = one_of(Pairs::ALL, Pairs::name))]
    pairs: Pairs,
    /// Evaluations for one side of one row
    #[arg(long, value_name = "N", default_value_t = DEFAULT_BUDGET)]
    budget: u64,
    #[command(flatten)]
    policy: Policy,
}

impl Search {
    pub fn options(&self) -> PredictOptions {
        let mut options = self.policy.options();
        (options.search.method, options.search.pairs, options.search.budget) = (self.method, self.pairs, self.budget);
        options
    }
}

/// Parses one of the library's choices, and lists them in the help.
pub fn one_of<T>(all: &[T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T> + use<T>
where
    T: FromStr<Err = monobound::Error> + Copy + Send + Sync + 'static,
{
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(|word| word.parse())
}

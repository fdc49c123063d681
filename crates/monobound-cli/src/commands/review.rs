//! What the commands that review a model share.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use monobound::review::ShapleyOptions;
use serde::Serialize;

/// What rows are compared with.
#[derive(Args)]
pub struct Baseline {
    /// Set one feature of the Shapley baseline; may be repeated [default: the training median, or the commonest category]
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    baseline: Vec<(String, String)>,
    /// Fixes the samples behind Shapley values that are not exact
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Baseline {
    pub fn options(&self) -> ShapleyOptions {
        let mut options = ShapleyOptions::default();
        (options.baseline, options.seed) = (self.baseline.clone(), self.seed);
        options
    }
}

pub fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// Reads a row's number, which counts from 1, as its position.
pub fn row_number(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().and_then(|row: usize| row.checked_sub(1)).ok_or("rows are counted from 1")
}

/// Writes a result to standard output, in words or as JSON.
pub fn print(result: &(impl Display + Serialize), json: bool) -> Result<()> {
    let text = if json { serde_json::to_string_pretty(result)? } else { result.to_string() };
    Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
}

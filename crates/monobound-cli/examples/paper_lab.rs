//! The two things that `bench/paper` needs and the command line does not give. Each prints JSON.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use monobound::data::Kind;
use monobound::order::{Pairs, Side};
use monobound::search::{Ensemble, Method, SearchOptions, Searcher};
use monobound::train::{Recipe, paper};
use monobound::{FitOptions, Model, Silent, Spec};
use monobound_table::{ReadOptions, Reader, Request, Table};
use serde_json::{json, to_string};

#[derive(Parser)]
enum Command {
    /// Fit by the paper recipe, save the model, and print the smooth networks before and after the penalties
    Fit { data: PathBuf, spec: PathBuf, model: PathBuf, seed: u64 },
    /// Print the seconds that one thread takes to find every row's lower bound: the least of three runs
    Time { data: PathBuf, model: PathBuf, method: Method, pairs: Pairs },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Fit { data, spec, model, seed } => {
            let spec: Spec = std::fs::read_to_string(spec)?.parse()?;
            let options = FitOptions { seed, recipe: Recipe::Paper, ..FitOptions::default() };
            let (fitted, history) =
                paper::fit(&spec, &read(&data, spec.training_columns())?.batch(), &options, &Silent)?;
            fitted.save(model)?;
            println!("{}", to_string(&history)?);
        }
        Command::Time { data, model, method, pairs } => {
            let model = Model::load(model)?;
            let rows = model.encoder().read(&read(&data, model.spec().feature_columns())?.batch())?.encode();
            let searcher = Searcher::new(&model, &SearchOptions { method, pairs, ..SearchOptions::default() })?;
            let mut least = f64::INFINITY;
            for _ in 0..3 {
                let start = Instant::now();
                for row in &rows {
                    std::hint::black_box(searcher.bound(row, Side::Lower)?);
                }
                least = least.min(start.elapsed().as_secs_f64());
            }
            println!("{}", json!(least));
        }
    }
    Ok(())
}

fn read(path: &Path, columns: Vec<(String, Kind)>) -> Result<Table> {
    Ok(Reader::open(path, &ReadOptions::default())?.read_all(&Request { columns, keep: Vec::new() })?)
}

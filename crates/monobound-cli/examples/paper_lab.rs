//! What `bench/reproduce.py` needs and the command line does not give. Each command prints JSON.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use monobound::data::Kind;
use monobound::encode::Rows;
use monobound::order::{Pairs, Side};
use monobound::search::{Ensemble, Method, SearchOptions, Searcher};
use monobound::train::Recipe;
use monobound::train::paper::{self, History, Member, Smooth};
use monobound::{FitOptions, Model, Silent, Spec};
use monobound_table::{ReadOptions, Reader, Request, Table};
use rayon::prelude::*;
use serde_json::{json, to_string};

/// The command's, so that a search takes as long here as there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    /// Fit by the paper recipe, save the model, and print the smooth networks before and after the penalties
    Fit { data: PathBuf, spec: PathBuf, model: PathBuf, seed: u64 },
    /// Print each member's log odds for each row, from the networks that `fit` printed
    Sums { data: PathBuf, model: PathBuf, history: PathBuf },
    /// Print the seconds that one thread takes to find every row's lower bound: the least of three runs
    Time { data: PathBuf, model: PathBuf, epsilon: f64, method: Method, pairs: Pairs },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Fit { data, spec, model, seed } => {
            let spec: Spec = std::fs::read_to_string(spec)?.parse()?;
            let mut options = FitOptions::default();
            (options.seed, options.recipe) = (seed, Recipe::Paper);
            let (fitted, history) =
                paper::fit(&spec, &read(&data, spec.training_columns())?.batch(), &options, &Silent)?;
            fitted.save(model)?;
            println!("{}", to_string(&history)?);
        }
        Command::Sums { data, model, history } => {
            let (_, rows) = load(&model, &data)?;
            let History { networks, members, .. } = serde_json::from_slice(&std::fs::read(history)?)?;
            let sums = |stage: fn(&Member) -> &Smooth| {
                let of_member = |member| rows.iter().map(|row| stage(member).sum(&networks, row)).collect();
                members.par_iter().map(of_member).collect::<Vec<Vec<f64>>>()
            };
            let (before, after) = (sums(|member| &member.pretrained), sums(|member| &member.penalised));
            println!("{}", json!({ "pretrained": before, "penalised": after }));
        }
        Command::Time { data, model, epsilon, method, pairs } => {
            let (model, rows) = load(&model, &data)?;
            let mut options = SearchOptions::default();
            (options.epsilon, options.method, options.pairs) = (Some(epsilon), method, pairs);
            let mut least = f64::INFINITY;
            for _ in 0..3 {
                // A searcher remembers candidates, so each run starts with a new one.
                let start = Instant::now();
                let searcher = Searcher::new(&model, &options)?;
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

fn load(model: &Path, data: &Path) -> Result<(Model, Rows)> {
    let model = Model::load(model)?;
    let rows = model.encoder().read(&read(data, model.spec().feature_columns())?.batch())?.encode();
    Ok((model, rows))
}

fn read(path: &Path, columns: Vec<(String, Kind)>) -> Result<Table> {
    Ok(Reader::open(path, &ReadOptions::default())?.read_all(&Request { columns, keep: Vec::new() })?)
}

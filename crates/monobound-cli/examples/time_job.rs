//! Times one job through the Rust API, for `bench/interfaces.py`, which writes the folder: `time_job JOB FOLDER`.
//!
//! The tables are in memory before the clock starts.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};
use monobound::review::{EvaluateOptions, ExplainOptions, Verifier, evaluate, explain};
use monobound::{ColumnOptions, FitOptions, Model, PredictOptions, Silent};
use monobound_report::{Report, ReportOptions};
use monobound_table::{ReadOptions, Reader, Request};

fn main() -> Result<()> {
    let [_, job, folder] = &std::env::args().collect::<Vec<_>>()[..] else { bail!("usage: time_job JOB FOLDER") };
    let folder = PathBuf::from(folder);
    let open = |name: &str| Reader::open(&folder.join(name), &ReadOptions::default());
    let model = Model::load(folder.join("model.json"))?;
    let table = open("data.csv")?.read_all(&Request { columns: model.spec().training_columns(), keep: Vec::new() })?;
    let (batch, mut options) = (table.batch(), PredictOptions::default());
    options.thresholds = Some(0.3.into());
    let (mut explaining, mut evaluating) = (ExplainOptions::default(), EvaluateOptions::default());
    (explaining.predict, evaluating.predict) = (options.clone(), options.clone());
    let predict = |no_bounds, decide_only| -> Result<()> {
        let (mut options, mut columns) = (options.clone(), ColumnOptions::default());
        (options.no_bounds, options.decide_only, columns.witness) = (no_bounds, decide_only, true);
        keep(model.predict(&batch, &options, &Silent)?.columns(columns))
    };

    let mut start = Instant::now();
    match job.as_str() {
        "fit" => keep(Model::fit(model.spec(), &batch, &FitOptions::default(), &Silent)?),
        "score" => predict(true, false),
        "bound" => predict(false, false),
        "decide" => predict(false, true),
        "explain" => keep(explain(&model, &batch, 0, &explaining, &Silent)?),
        "evaluate" => keep(evaluate(&model, &batch, &evaluating, &Silent)?),
        "report" => keep(
            Report::new(&model, &batch, None, &ReportOptions { threshold: Some(0.3), ..Default::default() }, &Silent)?
                .html()?,
        ),
        "verify" => {
            let (verifier, scored) = (Verifier::new(&model, &options)?, open("scored.csv")?);
            let columns = verifier.columns(|name| scored.has(name))?;
            let scored = scored.read_all(&Request { columns, keep: Vec::new() })?;
            start = Instant::now();
            keep(verifier.verify(&batch, &scored.batch(), &Silent)?)
        }
        _ => bail!("unknown job {job:?}"),
    }?;
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}

fn keep<T>(result: T) -> Result<()> {
    black_box(result);
    Ok(())
}

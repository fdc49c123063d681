//! `monobound verify`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use monobound::data::Batch;
use monobound::review::{Verification, Verifier};
use monobound::search::Ensemble;
use monobound::{Silent, Unread};
use monobound_table::{Chunks, ReadOptions, Reader, Request, Table};

use super::review::print;
use crate::arguments::{Data, Policy};
use crate::{CheckFailed, files};

#[derive(Args)]
pub struct Verify {
    /// A model file from `fit`
    model: PathBuf,
    #[command(flatten)]
    data: Data,
    /// What `predict --witness` or `recourse` wrote for that data
    scored: PathBuf,
    /// Write JSON, with every row that fails
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    policy: Policy,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        ensure!([&self.data.path, &self.scored] != [Path::new("-"); 2], "only one table can come from standard input");
        let model = files::read_model(&self.model)?;
        let verifier = Verifier::new(&model, &self.policy.options())?;
        // `predict` wrote the scored file, so the data's dialect says nothing of it.
        let scored_options = ReadOptions { empty_rows: self.data.options.empty_rows, ..ReadOptions::default() };
        let (data, scored) = (
            self.data.open(&model)?.expecting(&model.spec().feature_columns())?,
            Reader::open(&self.scored, &scored_options)?,
        );
        if let Some(columns) = verifier.plan_columns(|name| scored.has(name)) {
            let data = data.read_all(&Request { columns: model.spec().feature_columns(), keep: Vec::new() })?;
            model.encoder().read(&data.batch()).map_err(|error| data.locate(error))?;
            let plans = scored.read_all(&Request { columns, keep: Vec::new() })?;
            let verification = verifier.verify(&data.batch(), &plans.batch(), &Silent);
            return conclude(&verification.map_err(|error| plans.locate(error))?, self.json);
        }
        let request = scored_request(&verifier, &data, &scored).with_context(|| self.scored.display().to_string())?;
        let mut data = Stream::new(
            data.chunks(&Request { columns: model.spec().feature_columns(), keep: request.keep.clone() })?.tolerant(),
        )?;
        let mut scored = Stream::new(scored.chunks(&request)?)?;

        let mut verification = verifier.verify(&data.batch(0), &scored.batch(0), &Silent)?;
        loop {
            // Once one table has ended, the rest of the other is only counted.
            let rows = match [data.ready()?, scored.ready()?] {
                [0, 0] => break,
                rows @ ([0, _] | [_, 0]) => rows,
                [first, second] => [first.min(second); 2],
            };
            let (data_rows, scored_rows) = (data.batch(rows[0]), scored.batch(rows[1]));
            let piece = verifier.verify_with_unread(&data_rows, data.unread(rows[0]), &scored_rows, &Silent);
            let mut piece = piece.map_err(|error| scored.locate(error))?;
            for ((name, original), (_, copy)) in data.table.kept().iter().zip(scored.table.kept()) {
                piece.check_copy(name, [original, copy], [data.used, scored.used]);
            }
            verification.append(piece);
            (data.used, scored.used) = (data.used + rows[0], scored.used + rows[1]);
        }
        conclude(&verification, self.json)
    }
}

/// A reader that goes away early must not turn a failure into a pass.
fn conclude(verification: &Verification, json: bool) -> Result<()> {
    let printed = print(verification, json);
    if verification.passed { printed } else { Err(CheckFailed.into()) }
}

/// The results to check, and the columns that `predict --keep` copied from the data.
fn scored_request(verifier: &Verifier<'_>, data: &Reader, scored: &Reader) -> Result<Request> {
    let mut keep: Vec<String> =
        scored.names().iter().filter(|name| !name.is_empty() && data.has(name)).cloned().collect();
    // Names match loosely, but the data's own `Decision` or `Reason` is a copy and not a result.
    let has_result = |result: &str| {
        let is_exact = scored.names().iter().any(|name| name == result);
        is_exact || (scored.has(result) && !keep.iter().any(|name| name.eq_ignore_ascii_case(result)))
    };
    let mut columns = verifier.columns(has_result)?;
    // Nor is the data's own `reason_1`.
    columns.retain(|(name, _)| !(name.starts_with("reason_") && data.has(name)));
    for (result, _) in &columns {
        let is_like =
            |name: &&String| name.trim().eq_ignore_ascii_case(result) && (*name == result || !keep.contains(name));
        let alike: Vec<&String> = scored.names().iter().filter(is_like).collect();
        ensure!(
            alike.len() < 2,
            "the columns {alike:?} could each pass for {result:?}; remove all but the one that predict wrote"
        );
    }
    keep.retain(|name| columns.iter().all(|(result, _)| result != name));
    Ok(Request { columns, keep })
}

/// A file that is read a chunk at a time, and used in pieces that match another file's.
struct Stream {
    chunks: Chunks,
    table: Table,
    used: usize,
}

impl Stream {
    fn new(mut chunks: Chunks) -> Result<Self> {
        Ok(Self { table: chunks.next().expect("every file yields a table")?, chunks, used: 0 })
    }

    /// How many rows are at hand; none only at the end of the file.
    fn ready(&mut self) -> Result<usize> {
        while self.used == self.table.rows()
            && let Some(table) = self.chunks.next()
        {
            (self.table, self.used) = (table?, 0);
        }
        Ok(self.table.rows() - self.used)
    }

    fn batch(&self, rows: usize) -> Batch<'_> {
        self.table.batch().slice(self.used..self.used + rows)
    }

    /// Those of the same rows that the reader could not read, each with a cause.
    fn unread(&self, rows: usize) -> Unread {
        let cells = self.table.unread().iter().filter(|cell| (self.used..self.used + rows).contains(&cell.row));
        cells.map(|cell| (cell.row - self.used, cell.to_string())).collect()
    }

    fn locate(&self, error: monobound::Error) -> monobound_table::Error {
        self.table.locate(error.after_rows(self.used))
    }
}

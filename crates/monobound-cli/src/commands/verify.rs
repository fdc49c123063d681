//! `monobound verify`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use monobound::assess::{Verifier, VerifyOptions};
use monobound::search::Ensemble;
use monobound_table::{ReadOptions, Reader, Request};

use super::review::print;
use crate::arguments::{Confidence, Data};
use crate::{CheckFailed, files};

#[derive(Args)]
pub struct Verify {
    /// A model file from `fit`
    model: PathBuf,
    #[command(flatten)]
    data: Data,
    /// What `predict --witness` wrote for that data
    scored: PathBuf,
    /// The threshold that the decisions were made at
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Write JSON, with every row that fails
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    confidence: Confidence,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        ensure!([&self.data.path, &self.scored] != [Path::new("-"); 2], "only one table can come from standard input");
        let model = files::read_model(&self.model)?;
        let Confidence { epsilon, measure } = self.confidence;
        let verifier = Verifier::new(&model, VerifyOptions { threshold: self.threshold, epsilon, measure })?;
        let (data, scored) = (self.data.open()?, Reader::open(&self.scored, &ReadOptions::default())?);
        let columns = verifier.columns(|name| scored.has(name)).with_context(|| self.scored.display().to_string())?;

        // Columns that `predict --keep` copied. It keeps none under the name of a result.
        let is_result = |name: &String| columns.iter().any(|(result, _)| result.eq_ignore_ascii_case(name));
        let keep: Vec<String> = scored
            .names()
            .iter()
            .filter(|name| !name.is_empty() && data.has(name) && !is_result(name))
            .cloned()
            .collect();
        let data = data.read_all(&Request { columns: model.spec().feature_columns(), keep: keep.clone() })?;
        let scored = scored.read_all(&Request { columns, keep })?;

        // Once the data is known to be readable, any error is the scored file's.
        model.encoder().read(&data.batch()).map_err(|error| data.locate(error))?;
        let mut verification = verifier.verify(&data.batch(), &scored.batch()).map_err(|error| scored.locate(error))?;
        for ((name, original), (_, copy)) in data.kept().iter().zip(scored.kept()) {
            verification.check_copy(name, original, copy);
        }
        // A reader that goes away early must not turn a failure into a pass.
        let printed = print(&verification, self.json);
        if verification.passed { printed } else { Err(CheckFailed.into()) }
    }
}

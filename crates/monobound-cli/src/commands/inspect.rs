//! `monobound inspect`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::files;

#[derive(Args)]
pub struct Inspect {
    /// A model file from `fit`
    model: PathBuf,
    /// Write JSON, with each monotone feature's whole grid
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let model = files::read_model(&self.model)?;
        let overview = model.overview();
        let text = if self.json { serde_json::to_string_pretty(&overview)? } else { overview.to_string() };
        Ok(writeln!(io::stdout(), "{text}")?)
    }
}

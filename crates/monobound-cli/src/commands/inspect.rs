//! `monobound inspect`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::review::print;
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
        print(&model.overview(), self.json)
    }
}

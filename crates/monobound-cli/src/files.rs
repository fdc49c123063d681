//! Opening and saving specs and models, with the file's name in every error.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use monobound::{Model, Spec};
use monobound_support::StagedFile;

pub fn read_spec(path: &Path) -> Result<Spec> {
    Spec::load(path).with_context(|| path.display().to_string())
}

pub fn read_model(path: &Path) -> Result<Model> {
    Model::load(path).with_context(|| path.display().to_string())
}

/// A file that appears, whole, once its text is known. Making it first reports a bad path before any long work.
pub struct Output<'a> {
    path: &'a Path,
    file: StagedFile,
}

impl<'a> Output<'a> {
    pub fn create(path: &'a Path) -> Result<Self> {
        Ok(Self { path, file: StagedFile::create(path).with_context(|| format!("cannot write {}", path.display()))? })
    }

    pub fn save(mut self, text: &str) -> Result<()> {
        let saved = self.file.write_all(text.as_bytes()).and_then(|()| self.file.commit());
        saved.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Refuses an output that would replace one of the command's own inputs.
pub fn keep_inputs(output: &Path, inputs: &[&Path]) -> Result<()> {
    let output_file = fs::canonicalize(output).ok().filter(|file| file.is_file());
    let replaces = output_file.is_some() && inputs.iter().any(|input| fs::canonicalize(input).ok() == output_file);
    ensure!(!replaces, "{} is also an input, and would be lost; choose another name for the output", output.display());
    Ok(())
}

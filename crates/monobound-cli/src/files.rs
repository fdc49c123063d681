//! Opening and saving specs and models, with the file's name in every error.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use monobound::{Model, Spec};
use monobound_support::StagedFile;
use same_file::Handle;

pub fn read_spec(path: &Path) -> Result<Spec> {
    Spec::load(path).with_context(|| path.display().to_string())
}

pub fn read_model(path: &Path) -> Result<Model> {
    Model::load(path).with_context(|| path.display().to_string())
}

/// A file that appears, whole, once its text is known; or standard output, for `-`. Making it first reports a bad path
/// before any long work.
pub struct Output<'a> {
    path: &'a Path,
    file: Option<StagedFile>,
}

impl<'a> Output<'a> {
    pub fn create(path: &'a Path) -> Result<Self> {
        let file = (path != Path::new("-")).then(|| StagedFile::create(path)).transpose();
        Ok(Self { path, file: file.with_context(|| format!("cannot write {}", path.display()))? })
    }

    pub fn save(self, text: &str) -> Result<()> {
        let Some(mut file) = self.file else {
            let mut out = io::stdout();
            return Ok(out.write_all(text.as_bytes()).and_then(|()| out.flush())?);
        };
        let saved = file.write_all(text.as_bytes()).and_then(|()| file.commit());
        saved.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Refuses an output that would replace one of the command's own inputs, or join the parts of one that is a folder.
pub fn keep_inputs(output: &Path, inputs: &[&Path]) -> Result<()> {
    if output == Path::new("-") {
        return Ok(());
    }
    // Opening a named pipe would wait for its other end.
    let open = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let (file, shown) = (open(output), output.display());
    let folder = std::path::absolute(output).ok().and_then(|path| fs::canonicalize(path.parent()?).ok());
    for &input in inputs {
        let replaces =
            file.is_some() && file == if input == Path::new("-") { Handle::stdin().ok() } else { open(input) };
        ensure!(!replaces, "{shown} is also an input, and would be lost; choose another name for the output");
        let joins =
            folder.as_ref().is_some_and(|folder| fs::canonicalize(input).is_ok_and(|it| folder.starts_with(it)));
        ensure!(!joins, "{shown} would become a part of the input {}; write it outside that folder", input.display());
    }
    Ok(())
}

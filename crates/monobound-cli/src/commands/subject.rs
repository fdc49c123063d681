//! What `evaluate` and `report` are about: a model and a table, with what they are compared with.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use monobound::Model;
use monobound::data::Kind;
use monobound::review::Evaluator;
use monobound::search::Ensemble;
use monobound_table::{Reader, Request, Table};

use crate::arguments::Data;
use crate::files;

#[derive(Args)]
pub struct Subject {
    /// A model file from `fit`
    model: PathBuf,
    #[command(flatten)]
    pub data: Data,
    /// Repeat the figures for each value of this column
    #[arg(long, value_name = "COLUMN", help_heading = "Options")]
    by: Option<String>,
    /// A table to measure drift from, read as DATA is [default: the model's summary of its training data]
    #[arg(long, value_name = "TABLE", help_heading = "Options")]
    reference: Option<PathBuf>,
    /// Another model file, such as the one in use, to compare with on the same rows
    #[arg(long, value_name = "OTHER_MODEL", help_heading = "Options")]
    against: Option<PathBuf>,
    /// A column of scores to compare with, such as those of the model in use: predictions, or points
    #[arg(long, value_name = "NAME", conflicts_with = "against", help_heading = "Options")]
    against_column: Option<String>,
    /// The rows were sampled by outcome as the training rows were; weight them back to the spec's base_rate
    #[arg(long, help_heading = "Options")]
    sampled: bool,
}

/// A subject's files, read.
pub struct Opened {
    pub model: Model,
    pub table: Table,
    /// The name that the column to group by has in the table.
    pub by: Option<String>,
    pub reference: Option<Table>,
    pub other: Option<Other>,
    pub sampled: bool,
}

/// What a model is compared with.
pub enum Other {
    /// With its own reading of the table, if it has another notation.
    Model { name: String, model: Box<Model>, table: Option<Box<Table>> },
    /// By the name that it has in the table.
    Column(String),
}

impl Other {
    pub fn add_to<'a>(&'a self, evaluator: Evaluator<'a>, data: &'a Table) -> monobound::Result<Evaluator<'a>> {
        match self {
            Self::Model { name, model, table } => {
                Ok(evaluator.against(&**model, &table.as_deref().unwrap_or(data).batch())?.naming_other(name))
            }
            Self::Column(column) => evaluator.against_column(column),
        }
    }
}

impl Subject {
    pub fn paths(&self) -> Vec<&Path> {
        let given = [&self.data.path, &self.model].into_iter().chain(&self.reference).chain(&self.against);
        given.map(PathBuf::as_path).collect()
    }

    pub fn open(&self) -> Result<Opened> {
        let stream = Path::new("-");
        ensure!(
            self.data.path != stream || self.reference.as_deref() != Some(stream),
            "only one table can come from standard input"
        );
        let (model, other) =
            (files::read_model(&self.model)?, self.against.as_deref().map(files::read_model).transpose()?);
        let notation = |model| self.data.options.for_model(model).notation();
        let is_pipe =
            self.data.path == stream || self.data.path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        let reads_apart = other.as_ref().is_some_and(|other| notation(other) != notation(&model));
        ensure!(
            !(reads_apart && is_pipe),
            "the two models were fitted with different --missing or --percent-points, so each must read the \
             table; give it as a file"
        );
        let data = other.iter().map(Model::spec).fold(self.data.open(&model)?, Reader::with_codes);
        let mut columns = columns_of(&model, &data);
        for (name, kind) in other.iter().filter(|_| !reads_apart).flat_map(|other| other.spec().feature_columns()) {
            if columns.iter().all(|(known, _)| *known != name) {
                columns.push((name, kind));
            }
        }
        let by = self.by.clone().map(|by| add_column(&mut columns, by, Kind::Text));
        let column =
            self.against_column.clone().map(|name| Other::Column(add_column(&mut columns, name, Kind::Number)));
        let table = data.read_all(&Request { columns, keep: Vec::new() })?;
        let reference = self.reference.as_ref().map(|path| self.read_reference(path, &model)).transpose()?;
        let with_table = |other: Model| {
            let request = Request { columns: other.spec().feature_columns(), keep: Vec::new() };
            let table = reads_apart.then(|| self.data.open(&other)?.read_all(&request)).transpose()?;
            // The folder is left out: a report is passed around.
            let name = self.against.iter().filter_map(|path| path.file_name()).map(|name| name.to_string_lossy());
            anyhow::Ok(Other::Model { name: name.collect(), model: other.into(), table: table.map(Box::new) })
        };
        let other = other.map(with_table).transpose()?.or(column);
        Ok(Opened { model, table, by, reference, other, sampled: self.sampled })
    }

    /// Checked here, so that an error names this file and not the data's.
    fn read_reference(&self, path: &Path, model: &Model) -> Result<Table> {
        let reader = Data { path: path.to_owned(), options: self.data.options.clone() }.open(model)?;
        let request = Request { columns: columns_of(model, &reader), keep: Vec::new() };
        let table = reader.read_all(&request)?;
        ensure!(table.rows() > 0, "{}: there are no rows to compare with", path.display());
        model.encoder().read(&table.batch()).map_err(|error| table.locate(error))?;
        Ok(table)
    }
}

/// The features, and whichever the table has of the target and the columns that go with it.
pub(super) fn columns_of(model: &Model, table: &Reader) -> Vec<(String, Kind)> {
    let mut columns = model.spec().training_columns();
    columns.retain(|(name, _)| table.has(name) || model.spec().columns().any(|feature| feature.name == *name));
    columns
}

/// Adds a column, unless it is read anyway, and returns the name that it will have.
fn add_column(columns: &mut Vec<(String, Kind)>, wanted: String, kind: Kind) -> String {
    let names = || columns.iter().map(|(name, _)| name);
    let known =
        names().find(|name| **name == wanted).or_else(|| names().find(|name| name.eq_ignore_ascii_case(&wanted)));
    known.cloned().unwrap_or_else(|| {
        columns.push((wanted.clone(), kind));
        wanted
    })
}

//! Writing a table of results in any format.

use std::io::{self, Write};
use std::path::Path;

use arrow_schema::FieldRef;
use monobound::data::Series;
use monobound_support::StagedFile;

use crate::arrow::Content;
use crate::error::{Fault, Origin};
use crate::format::{Format, is_standard_stream};
use crate::kept::Kept;
use crate::parquet::ParquetWriter;
use crate::{Error, Table, text};

/// A table on its way to a file or to standard output. If it is dropped unfinished, an old file stays as it was.
pub struct Writer {
    origin: Origin,
    sink: Sink,
    /// The names and types of the first call's columns.
    header: Option<Header>,
    failed: bool,
}

type Header = (Vec<FieldRef>, Vec<(String, std::mem::Discriminant<Series>)>);

enum Sink {
    StandardOutput,
    Text { file: StagedFile, delimiter: u8 },
    Parquet { file: StagedFile, encoder: Box<ParquetWriter> },
}

impl Writer {
    /// Starts a CSV, TSV or Parquet file, by its extension. `None` or `-` is CSV on standard output.
    ///
    /// # Errors
    /// When the file cannot be created, or its extension names a format that is not written.
    pub fn create(path: Option<&Path>) -> Result<Self, Error> {
        let (origin, sink) = match path.filter(|path| !is_standard_stream(path)) {
            Some(path) => (Origin::new(path.display(), "row"), Sink::create(path)),
            None => (Origin::new("standard output", "row"), Ok(Sink::StandardOutput)),
        };
        let sink = sink.map_err(|fault| origin.writing(fault))?;
        Ok(Self { origin, sink, header: None, failed: false })
    }

    /// Appends rows. The first call fixes the columns' names and types, and may have no rows.
    ///
    /// # Errors
    /// When two columns have one name, the columns differ in length or from the first call's, or writing fails.
    pub fn write(&mut self, columns: &[(&str, &Series)]) -> Result<(), Error> {
        self.write_with(&Kept::default(), columns)
    }

    /// Appends a table's kept columns, each in its own type, and beside them results for the same rows.
    ///
    /// # Errors
    /// As [`Self::write`], and when a text file would have to hold lists or structs.
    pub fn write_beside(&mut self, table: &Table, columns: &[(&str, &Series)]) -> Result<(), Error> {
        self.write_with(&table.kept, columns)
    }

    fn write_with(&mut self, kept: &Kept, columns: &[(&str, &Series)]) -> Result<(), Error> {
        let outcome = self.append(kept, columns);
        self.failed |= outcome.is_err();
        outcome.map_err(|fault| self.origin.writing(fault))
    }

    /// Completes the table, and puts its file in place.
    ///
    /// # Errors
    /// When writing fails now or failed earlier. An old file is then untouched.
    pub fn finish(self) -> Result<(), Error> {
        let outcome = match self.sink {
            _ if self.failed => Err(Fault::new("is incomplete, because of an earlier error")),
            Sink::StandardOutput => io::stdout().flush().map_err(Fault::from),
            Sink::Text { file, .. } => file.commit().map_err(Fault::from),
            Sink::Parquet { mut file, encoder } => encoder.finish(&mut file).and_then(|()| Ok(file.commit()?)),
        };
        outcome.map_err(|fault| self.origin.writing(fault))
    }

    fn append(&mut self, kept: &Kept, columns: &[(&str, &Series)]) -> Result<(), Fault> {
        let is_first = self.header.is_none();
        let rows = self.check(kept, columns)?;
        match &mut self.sink {
            Sink::StandardOutput => text::write(&mut io::stdout(), b',', kept, columns, rows, is_first)?,
            Sink::Text { file, delimiter } => text::write(file, *delimiter, kept, columns, rows, is_first)?,
            Sink::Parquet { file, encoder } => encoder.write(file, kept, columns, rows)?,
        }
        Ok(())
    }

    /// The number of rows, if the columns can join the table.
    fn check(&mut self, kept: &Kept, columns: &[(&str, &Series)]) -> Result<usize, Fault> {
        let kept_rows = kept.runs.iter().map(|run| run.first().map_or(0, |array| array.len())).sum();
        let kept_lengths = kept.fields.iter().map(|field| (field.name().as_str(), kept_rows));
        let lengths: Vec<_> =
            kept_lengths.chain(columns.iter().map(|&(name, series)| (name, length(series)))).collect();
        let rows = lengths.first().map_or(0, |&(_, rows)| rows);
        let mut names = foldhash::HashSet::default();
        for (name, length) in lengths {
            if !names.insert(name) {
                return Err(
                    Fault::new("would be written twice; rename it in the input, or leave it out").in_column(name)
                );
            }
            if length != rows {
                return Err(Fault::new("differs in length from the first column").in_column(name));
            }
        }
        let nested = kept.fields.iter().find(|field| Content::of(field) == Content::Other);
        if let Some(field) = nested.filter(|_| !matches!(self.sink, Sink::Parquet { .. })) {
            return Err(
                Fault::new("holds lists, structs or intervals; write Parquet to keep it").in_column(field.name())
            );
        }
        let results = columns.iter().map(|&(name, series)| (name.to_owned(), std::mem::discriminant(series)));
        let header = (kept.fields.clone(), results.collect());
        if *self.header.get_or_insert_with(|| header.clone()) != header {
            return Err(Fault::new("the columns differ in name or type from those already written"));
        }
        Ok(rows)
    }
}

impl Sink {
    fn create(path: &Path) -> Result<Self, Fault> {
        match Format::of(path) {
            Format::Text(delimiter) => Ok(Self::Text { file: StagedFile::create(path)?, delimiter }),
            Format::Parquet => Ok(Self::Parquet { file: StagedFile::create(path)?, encoder: Box::default() }),
            Format::Packed(..) | Format::Workbook | Format::Foreign => {
                Err(Fault::new("is not a format that can be written; end the name in .csv, .tsv or .parquet"))
            }
        }
    }
}

fn length(series: &Series) -> usize {
    match series {
        Series::Numbers(numbers) => numbers.len(),
        Series::Counts(counts) => counts.len(),
        Series::Flags(flags) => flags.len(),
        Series::Text { codes, .. } => codes.len(),
    }
}

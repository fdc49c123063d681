//! Reading a table of any format.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Fault, Origin, quote};
use crate::format::{Format, is_standard_stream};
use crate::number::Style;
use crate::parquet::ParquetFile;
use crate::request::{Header, Needs, Role, Wanted};
use crate::table::{Assembly, Part};
use crate::text::{Decoded, TextFile};
use crate::workbook::Sheet;
use crate::{Error, ReadOptions, Request, Table};

/// A file of some format, whose header has been read.
pub(crate) trait Source: Send {
    fn names(&self) -> &[String];

    /// Whether the column at a position holds single values.
    fn is_readable(&self, _position: usize) -> bool {
        true
    }

    /// Finds the header again, now that these columns are known to be in it.
    fn settle(&mut self, _needs: &Needs) -> Result<(), Fault> {
        Ok(())
    }

    fn select(self: Box<Self>, needs: &Needs) -> Result<Selection, Fault>;
}

/// The wanted columns of a file, ready to be read.
pub(crate) struct Selection {
    pub wanted: Vec<Wanted>,
    pub style: Style,
    pub rows: Box<dyn Rows>,
}

pub(crate) trait Rows: Send {
    /// The parts of the next chunk: at least one, though it may have no rows.
    fn read(&mut self, wanted: &[Wanted], style: Style) -> Result<Vec<Part>, Fault>;

    fn is_done(&self) -> bool;

    fn fraction_read(&self) -> Option<f64>;
}

/// An open table whose header is known.
pub struct Reader {
    origin: Origin,
    source: Box<dyn Source>,
}

impl Reader {
    /// Opens a CSV, TSV, Parquet or xlsx file, by its extension. `-` is CSV on standard input.
    ///
    /// # Errors
    /// When the file cannot be read, is empty, or is not of its format.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self, Error> {
        if is_standard_stream(path) {
            return Self::from_text("standard input", io::stdin(), options);
        }
        let format = Format::of(path);
        let mut origin = Origin::new(path.display(), if matches!(format, Format::Text(_)) { "line" } else { "row" });
        match open_source(path, format, options, &mut origin) {
            Ok(source) => Ok(Self { origin, source }),
            Err(fault) => Err(origin.reading(fault)),
        }
    }

    /// Reads delimited text from any stream. Messages call it `name`.
    ///
    /// # Errors
    /// As [`Self::open`].
    pub fn from_text(name: &str, text: impl Read + Send + 'static, options: &ReadOptions) -> Result<Self, Error> {
        let origin = Origin::new(name, "line");
        let source = open_text(text, None, b',', options).map_err(|fault| origin.reading(fault))?;
        Ok(Self { origin, source })
    }

    /// The column names, as the file has them but for surrounding spaces.
    pub fn names(&self) -> &[String] {
        self.source.names()
    }

    /// Whether a [`Request`] for this name would find a column, whatever its letter case and spacing.
    pub fn has(&self, name: &str) -> bool {
        !Header::new(self.names()).matches(name).is_empty()
    }

    /// The file's own spelling of a column's name. Knowing one name also helps a [survey](Self::survey) to tell the
    /// header from the titles above it.
    ///
    /// # Errors
    /// When the column is not in the file, or is there twice.
    pub fn name_of(&mut self, name: &str) -> Result<String, Error> {
        let needs = vec![(name.to_owned(), Role::Survey)];
        let wanted = self.source.settle(&needs).and_then(|()| Header::new(self.names()).resolve(&needs));
        Ok(self.names()[wanted.map_err(|fault| self.origin.reading(fault))?[0].position].clone())
    }

    /// Streams the requested columns, some tens of thousands of rows at a time.
    ///
    /// # Errors
    /// When a column is not in the file, or is there twice.
    pub fn chunks(self, request: &Request) -> Result<Chunks, Error> {
        self.select(&request.needs())
    }

    /// Reads the requested columns whole.
    ///
    /// # Errors
    /// As [`Self::chunks`], and at the first row or cell that cannot be read.
    pub fn read_all(self, request: &Request) -> Result<Table, Error> {
        self.chunks(request)?.gather(usize::MAX)
    }

    /// Reads whole every column that has a name of its own: as numbers where all its cells are numbers or missing, and
    /// otherwise as text. [`Table::columns`] tells which.
    ///
    /// # Errors
    /// As [`Self::read_all`].
    pub fn survey(self) -> Result<Table, Error> {
        let names = self.names().iter().enumerate();
        let header = Header::new(self.names());
        let is_own = |name: &str| !name.is_empty() && header.matches(name).len() == 1;
        let usable = names.filter(|(position, name)| is_own(name) && self.source.is_readable(*position));
        let needs = usable.map(|(_, name)| (name.clone(), Role::Survey)).collect();
        self.select(&needs)?.gather(usize::MAX)
    }

    fn select(self, needs: &Needs) -> Result<Chunks, Error> {
        let selection = self.source.select(needs).map_err(|fault| self.origin.reading(fault))?;
        Ok(Chunks { origin: self.origin, selection, started: false, ended: false })
    }
}

fn open_source(
    path: &Path,
    format: Format,
    options: &ReadOptions,
    origin: &mut Origin,
) -> Result<Box<dyn Source>, Fault> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(Fault::new("is a folder; name one file in it"));
    }
    let size = metadata.is_file().then_some(metadata.len());
    match format {
        Format::Text(delimiter) => open_text(file, size, delimiter, options),
        Format::Parquet => Ok(Box::new(ParquetFile::open(file, options)?)),
        Format::Workbook => {
            let sheet = Sheet::open(file, options)?;
            origin.file = format!("{}, sheet {}", origin.file, quote(&sheet.name));
            Ok(Box::new(TextFile::sheet(sheet, options)?))
        }
        Format::Foreign => {
            Err(Fault::new("is not a format that can be read; unpack it, or save it as CSV, Parquet or xlsx"))
        }
    }
}

fn open_text(
    bytes: impl Read + Send + 'static,
    size: Option<u64>,
    usual_delimiter: u8,
    options: &ReadOptions,
) -> Result<Box<dyn Source>, Fault> {
    let text = Decoded::new(bytes, size, options.encoding.as_deref())?;
    Ok(Box::new(TextFile::delimited(text, usual_delimiter, options)?))
}

/// The rows of a file, as a stream of tables. It ends after its first error.
///
/// A file with no rows yields one empty table. No other table is empty.
pub struct Chunks {
    origin: Origin,
    selection: Selection,
    started: bool,
    ended: bool,
}

impl Chunks {
    /// About how much of the file has been read, from 0 to 1. A pipe has no known length.
    pub fn fraction_read(&self) -> Option<f64> {
        self.selection.rows.fraction_read()
    }

    /// Reads chunks until they have at least so many rows, or the file ends.
    fn gather(&mut self, least_rows: usize) -> Result<Table, Error> {
        let Selection { wanted, style, rows } = &mut self.selection;
        let mut assembly = Assembly::new(wanted);
        while !self.ended && assembly.rows() < least_rows {
            let parts = rows.read(wanted, *style);
            self.ended = parts.is_err() || rows.is_done();
            parts.map_err(|fault| self.origin.reading(fault))?.into_iter().for_each(|part| assembly.append(part));
        }
        assembly.finish(&self.origin, *style)
    }
}

impl Iterator for Chunks {
    type Item = Result<Table, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let is_first = !std::mem::replace(&mut self.started, true);
        Some(self.gather(1)).filter(|table| is_first || !matches!(table, Ok(table) if table.rows() == 0))
    }
}

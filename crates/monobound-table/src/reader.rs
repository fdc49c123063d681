//! Reading a table of any format.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{Field, FieldRef};
use flate2::read::MultiGzDecoder;
use monobound::Spec;
use monobound::data::Kind;
use monobound::spec::{Label, Shape, Symbol};

use crate::error::{Fault, Origin, quote};
use crate::format::{Codec, Format, is_standard_stream};
use crate::number::Style;
use crate::parquet::ParquetTable;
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

    /// The categories, lowest first, of the column at a position, if its type puts them in order.
    fn categories(&self, _position: usize) -> Result<Option<Vec<String>>, Fault> {
        Ok(None)
    }

    /// Finds the header again, now that these columns are known to be in it.
    fn settle(&mut self, _needs: &Needs) -> Result<(), Fault> {
        Ok(())
    }

    fn select(self: Box<Self>, needs: &Needs) -> Result<(Plan, Box<dyn Rows>), Fault>;
}

/// What is to be read from a file, and how.
pub(crate) struct Plan {
    /// The columns for the library.
    pub columns: Vec<Wanted>,
    pub kept: Vec<(Wanted, FieldRef)>,
    pub style: Style,
    /// Whether the file tells text from numbers and from missing values.
    pub is_typed: bool,
    /// Whether a cell that cannot be read is given as missing.
    pub is_tolerant: bool,
    /// The features' special codes that are numbers.
    codes: Vec<(String, f64)>,
}

impl Plan {
    pub fn new(wanted: Vec<Wanted>, style: Style, is_typed: bool, field: impl Fn(&Wanted) -> Field) -> Self {
        let (kept, columns): (Vec<_>, _) = wanted.into_iter().partition(|column| column.role == Role::Keep);
        let with_field = |column: Wanted| {
            let field = field(&column).with_name(&column.name).with_nullable(true);
            (column, Arc::new(field))
        };
        let kept = kept.into_iter().map(with_field).collect();
        Self { columns, kept, style, is_typed, is_tolerant: false, codes: Vec::new() }
    }

    /// The numbers that are no quantities in a column: its special codes, and those named as missing.
    pub fn codes(&self, column: &Wanted) -> Vec<f64> {
        let special = self.codes.iter().filter(|(name, _)| *name == column.name).map(|&(_, code)| code);
        special.chain(self.style.missing_numbers()).collect()
    }

    /// The columns for the library, and then the kept ones.
    pub fn wanted(&self) -> impl Iterator<Item = &Wanted> {
        self.columns.iter().chain(self.kept.iter().map(|(column, _)| column))
    }
}

pub(crate) trait Rows: Send {
    /// The parts of the next chunk: at least one, though it may have no rows.
    fn read(&mut self, plan: &Plan) -> Result<Vec<Part>, Fault>;

    fn is_done(&self) -> bool;

    /// Once it is done, how many empty rows at the end were left out without the user's saying so.
    fn skipped(&self) -> usize {
        0
    }

    fn fraction_read(&self) -> Option<f64>;
}

/// An open table whose header is known.
pub struct Reader {
    origin: Origin,
    source: Box<dyn Source>,
    codes: Vec<(String, f64)>,
    listener: fn(&str),
}

impl Reader {
    fn new(origin: Origin, source: Box<dyn Source>) -> Self {
        Self { origin, source, codes: Vec::new(), listener: |_| () }
    }

    /// Opens a CSV, TSV, Parquet or xlsx file, by its extension, or a folder of Parquet files. Text may be compressed
    /// with gzip or Zstandard. `-` is CSV on standard input.
    ///
    /// # Errors
    /// When the file cannot be read, is empty, or is not of its format.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self, Error> {
        if is_standard_stream(path) {
            return Self::from_text("standard input", io::stdin(), options);
        }
        let format = Format::of(path);
        let has_lines = matches!(format, Format::Text(_) | Format::Packed(..)) && !path.is_dir();
        let mut origin = Origin::new(path.display(), if has_lines { "line" } else { "row" });
        match open_source(path, format, options, &mut origin) {
            Ok(source) => Ok(Self::new(origin, source)),
            Err(fault) => Err(origin.reading(fault)),
        }
    }

    /// Reads delimited text from any stream. Messages call it `name`.
    ///
    /// # Errors
    /// As [`Self::open`].
    pub fn from_text(name: &str, text: impl Read + Send + 'static, options: &ReadOptions) -> Result<Self, Error> {
        let origin = Origin::new(name, "line");
        let source = open_text(text, None, b',', options, &origin).map_err(|fault| origin.reading(fault))?;
        Ok(Self::new(origin, source))
    }

    /// Once the last row is read, `listener` hears a sentence on each thing that was assumed and could be wrong: a code
    /// page, or that empty rows are left over.
    #[must_use]
    pub fn telling(self, listener: fn(&str)) -> Self {
        Self { listener, ..self }
    }

    /// Recognises a spec's special codes in columns of floats that are too narrow to hold them exactly.
    #[must_use]
    pub fn with_codes(mut self, spec: &Spec) -> Self {
        for feature in spec.features() {
            self.codes.extend(feature.special.iter().filter_map(|code| match code.value {
                Symbol::Number(number) => Some((feature.name.clone(), number)),
                Symbol::Text(_) => None,
            }));
        }
        self
    }

    /// The column names, as the file has them but for surrounding spaces.
    pub fn names(&self) -> &[String] {
        self.source.names()
    }

    /// Finds the header again, now that these columns are known to be in it. A title or a wrongly guessed delimiter can
    /// hide it until then. Reading does this by itself, so it matters only to [`Self::names`] and [`Self::has`].
    ///
    /// # Errors
    /// When the header has more columns than the limit.
    pub fn expecting(mut self, columns: &[(String, Kind)]) -> Result<Self, Error> {
        let needs = Request { columns: columns.to_vec(), keep: Vec::new() }.needs();
        self.source.settle(&needs).map_err(|fault| self.origin.reading(fault))?;
        Ok(self)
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

    /// Completes a spec: an ordered category, as pandas and polars write it to Parquet, is the `order` of a monotone
    /// feature that declares none. Rising numbers need no `order`, and keep their distances.
    ///
    /// # Errors
    /// When the file is damaged, or the feature's other keys do not go with an `order`.
    pub fn with_orders(&self, spec: &Spec) -> Result<Spec, Error> {
        let (mut declared, header) = (spec.declared().clone(), Header::new(self.names()));
        for (name, feature) in &mut declared.features {
            let is_monotone = matches!(feature.shape, Shape::Increasing | Shape::Decreasing);
            if let (true, None, &[position]) = (is_monotone, &feature.order, &header.matches(name)[..]) {
                let categories = self.source.categories(position).map_err(|fault| self.origin.reading(fault))?;
                let are_rising_numbers = |labels: &[String]| {
                    labels
                        .iter()
                        .map(|label| label.parse())
                        .collect::<Result<Vec<f64>, _>>()
                        .is_ok_and(|n| n.is_sorted())
                };
                let order = categories.filter(|labels| !are_rising_numbers(labels));
                feature.order = order.map(|labels| labels.into_iter().map(Label).collect());
            }
        }
        Ok(Spec::new(declared)?)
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
        let (plan, rows) = self.source.select(needs).map_err(|fault| self.origin.reading(fault))?;
        let plan = Plan { codes: self.codes, ..plan };
        Ok(Chunks { origin: self.origin, plan, rows, listener: self.listener, started: false, ended: false })
    }
}

fn open_source(
    path: &Path,
    format: Format,
    options: &ReadOptions,
    origin: &mut Origin,
) -> Result<Box<dyn Source>, Fault> {
    match format {
        _ if path.is_dir() => Ok(Box::new(ParquetTable::open(path, options)?)),
        Format::Parquet => Ok(Box::new(ParquetTable::open(path, options)?)),
        Format::Text(delimiter) | Format::Packed(_, delimiter) => {
            let file = File::open(path)?;
            let gauge = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
            let bytes: Box<dyn Read + Send> = match format {
                Format::Packed(Codec::Gzip, _) => Box::new(MultiGzDecoder::new(file)),
                Format::Packed(Codec::Zstandard, _) => Box::new(zstd::Decoder::new(file)?),
                _ => Box::new(file),
            };
            open_text(bytes, gauge, delimiter, options, origin)
        }
        Format::Workbook => {
            let sheet = Sheet::open(File::open(path)?, options)?;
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
    file: Option<File>,
    usual_delimiter: u8,
    options: &ReadOptions,
    origin: &Origin,
) -> Result<Box<dyn Source>, Fault> {
    let text = Decoded::new(Box::new(bytes), file, options.encoding.as_deref(), origin.guessed_encoding.clone())?;
    Ok(Box::new(TextFile::delimited(text, usual_delimiter, options)?))
}

/// The rows of a file, as a stream of tables. It ends after its first error.
///
/// A file with no rows yields one empty table. No other table is empty.
pub struct Chunks {
    origin: Origin,
    plan: Plan,
    rows: Box<dyn Rows>,
    listener: fn(&str),
    started: bool,
    ended: bool,
}

impl Chunks {
    /// Reads on past a cell that cannot be read, or a row with too few or too many cells. Such cells are given as
    /// missing, and [`Table::unread`] lists them. What leaves the rows themselves in doubt, such as a quote that is never
    /// closed or a damaged file, is still an error.
    #[must_use]
    pub fn tolerant(mut self) -> Self {
        self.plan.is_tolerant = true;
        self
    }

    /// About how much of the file has been read, from 0 to 1. A pipe has no known length.
    pub fn fraction_read(&self) -> Option<f64> {
        self.rows.fraction_read()
    }

    /// Reads chunks until they have at least so many rows, or the file ends.
    fn gather(&mut self, least_rows: usize) -> Result<Table, Error> {
        let mut assembly = Assembly::new(&self.plan);
        while !self.ended && assembly.rows() < least_rows {
            let parts = self.rows.read(&self.plan);
            self.ended = parts.is_err() || self.rows.is_done();
            assembly.extend(parts.map_err(|fault| self.origin.reading(fault))?);
        }
        let table = assembly.finish(&self.origin)?;
        if self.ended {
            self.tell_assumptions();
        }
        Ok(table)
    }

    fn tell_assumptions(&self) {
        let Self { origin: Origin { file, guessed_encoding, .. }, listener, .. } = self;
        if let Some(encoding) = guessed_encoding.get() {
            listener(&format!(
                "{file} is not UTF-8, and was read as {encoding}, which is a guess; if its accents or currency signs \
                 come out wrong, name its --encoding"
            ));
        }
        if let count @ 1.. = self.rows.skipped() {
            listener(&format!(
                "{file} ends with {count} empty rows, which were skipped; pass --empty-rows keep if they are rows \
                 whose values are all missing"
            ));
        }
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

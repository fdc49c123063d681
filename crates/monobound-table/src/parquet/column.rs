//! One Parquet column, decoded into a series.

use monobound::data::Series;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;

use super::FORMAT;
use super::value::{Meaning, NANOS_IN_DAY, Value};
use crate::error::{Fault, damaged};
use crate::number::{Refusal, Style};
use crate::request::Role;
use crate::table::text_series;

/// The kind of series that a column becomes.
#[derive(Clone, Copy, Debug)]
enum Form {
    Numbers,
    Counts,
    Flags,
    Text,
}

/// How one wanted column is read. It is fixed for the whole file, so that every chunk has the same types.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    /// The column's position among the file's leaf columns.
    pub leaf: usize,
    meaning: Meaning,
    role: Role,
    form: Form,
    nullable: bool,
}

impl Plan {
    pub fn new(metadata: &ParquetMetaData, leaf: usize, meaning: Meaning, role: Role) -> Self {
        let nullable = metadata.file_metadata().schema_descr().column(leaf).max_def_level() > 0;
        let groups = metadata.row_groups().iter().filter(|group| group.num_rows() > 0);
        let statistics = || groups.clone().map(|group| group.column(leaf).statistics());
        let is_full = || !nullable || statistics().all(|s| s.and_then(Statistics::null_count_opt) == Some(0));
        let is_within = |low: i128, high: i128| {
            statistics().all(|s| range(s, meaning).is_some_and(|(min, max)| low <= min && max <= high))
        };
        // An identifier must come through unchanged, so integers become floats only where that is known to be exact.
        let form = match (role, meaning) {
            (Role::Number, _) | (_, Meaning::Float) => Form::Numbers,
            (Role::Keep, Meaning::Flag) if is_full() => Form::Flags,
            (Role::Keep, Meaning::Integer { .. }) if is_full() && is_within(0, i64::MAX.into()) => Form::Counts,
            (_, Meaning::Integer { .. }) if is_within(-(1 << 53), 1 << 53) => Form::Numbers,
            (Role::Label | Role::Survey, Meaning::Decimal { scale: 1.. }) => Form::Numbers,
            _ => Form::Text,
        };
        Self { leaf, meaning, role, form, nullable }
    }

    /// The column of a file that has no rows.
    pub fn empty(self) -> Series {
        match self.form {
            Form::Numbers => Series::Numbers(Vec::new()),
            Form::Counts => Series::Counts(Vec::new()),
            Form::Flags => Series::Flags(Vec::new()),
            Form::Text => Series::Text { codes: Vec::new(), labels: Vec::new() },
        }
    }

    /// Reads the next rows. A fault in a cell has its row among them, from 1, as its line.
    pub fn read(self, reader: &mut ColumnReader, rows: usize, style: Style) -> Result<Series, Fault> {
        let meaning = self.meaning;
        match reader {
            ColumnReader::BoolColumnReader(r) => self.decode(r, rows, style, |&flag| Value::Flag(flag)),
            ColumnReader::Int32ColumnReader(r) => self.decode(r, rows, style, |&n| Value::Integer(meaning.int32(n))),
            ColumnReader::Int64ColumnReader(r) => self.decode(r, rows, style, |&n| Value::Integer(meaning.int64(n))),
            ColumnReader::Int96ColumnReader(r) => {
                self.decode(r, rows, style, |time| Value::Integer(julian(time.data())))
            }
            ColumnReader::FloatColumnReader(r) => self.decode(r, rows, style, |&x| Value::Float(x.into())),
            ColumnReader::DoubleColumnReader(r) => self.decode(r, rows, style, |&x| Value::Float(x)),
            ColumnReader::ByteArrayColumnReader(r) => self.decode(r, rows, style, |b| Value::Bytes(b.data())),
            ColumnReader::FixedLenByteArrayColumnReader(r) => self.decode(r, rows, style, |b| Value::Bytes(b.data())),
        }
    }

    fn decode<T: DataType>(
        self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        style: Style,
        value: impl Fn(&T::T) -> Value<'_>,
    ) -> Result<Series, Fault> {
        let (mut levels, mut stored) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
        if reader.read_records(rows, self.nullable.then_some(&mut levels), None, &mut stored)?.0 != rows {
            return Err(damaged(FORMAT, "a column has too few values"));
        }
        let (has_nulls, mut stored) = (stored.len() < rows, stored.iter().map(value));
        let cells = (0..rows).map(|row| if has_nulls && levels[row] == 0 { None } else { stored.next() });
        let unexpected = || damaged(FORMAT, "a column contradicts its statistics");
        Ok(match self.form {
            Form::Numbers => {
                Series::Numbers(convert(cells, |cell| cell.map_or(Ok(f64::NAN), |v| self.number(v, style)))?)
            }
            Form::Counts => Series::Counts(convert(cells, |cell| match cell {
                Some(Value::Integer(count @ 0..)) => Ok(count as u64),
                _ => Err(unexpected()),
            })?),
            Form::Flags => Series::Flags(convert(cells, |cell| match cell {
                Some(Value::Flag(flag)) => Ok(flag),
                _ => Err(unexpected()),
            })?),
            Form::Text => {
                let texts = convert(cells, |cell| cell.map(|value| self.meaning.text(value)).transpose())?;
                text_series(texts.into_iter(), self.role, style)
                    .map_err(|(row, fault)| fault.on_line(row as u64 + 1))?
            }
        })
    }

    #[inline]
    fn number(self, value: Value, style: Style) -> Result<f64, Fault> {
        match (self.meaning, value) {
            (_, Value::Float(number)) if !number.is_infinite() || self.role == Role::Keep => Ok(number),
            (Meaning::Integer { unsigned: true }, Value::Integer(integer)) => Ok(integer as u64 as f64),
            (Meaning::Integer { unsigned: false }, Value::Integer(integer)) => Ok(integer as i64 as f64),
            _ => self.spelled_number(value, style),
        }
    }

    #[inline(never)]
    fn spelled_number(self, value: Value, style: Style) -> Result<f64, Fault> {
        let text = self.meaning.text(value)?;
        match self.meaning {
            Meaning::Decimal { .. } => text.parse().map_err(|_| Refusal::Text),
            _ => style.number(&text),
        }
        .map_err(|refusal| refusal.of(&text))
    }
}

fn convert<C, T>(
    cells: impl ExactSizeIterator<Item = C>,
    conversion: impl Fn(C) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    let mut converted = Vec::with_capacity(cells.len());
    for (cell, row) in cells.zip(1..) {
        converted.push(conversion(cell).map_err(|fault| fault.on_line(row))?);
    }
    Ok(converted)
}

/// The least and the greatest integer of a row group, if the file records them.
fn range(statistics: Option<&Statistics>, meaning: Meaning) -> Option<(i128, i128)> {
    match statistics? {
        Statistics::Int32(s) => Some((meaning.int32(*s.min_opt()?), meaning.int32(*s.max_opt()?))),
        Statistics::Int64(s) => Some((meaning.int64(*s.min_opt()?), meaning.int64(*s.max_opt()?))),
        _ => None,
    }
}

/// Nanoseconds since 1970 for Spark's timestamps, which are two words of nanoseconds and a Julian day.
fn julian(words: &[u32]) -> i128 {
    const JULIAN_DAY_OF_1970: i128 = 2_440_588;
    let word = |index: usize| i128::from(words[index]);
    (word(2) - JULIAN_DAY_OF_1970) * NANOS_IN_DAY + (word(1) << 32) + word(0)
}

//! One Parquet file, and the types of its columns.

use std::fs::File;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::Type;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::FORMAT;
use super::folder::Location;
use super::shared_file::SharedFile;
use crate::error::{Fault, damaged, guarded};

const SPARK_SCHEMA_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";
pub(super) const DURATIONS: &str = "holds durations; convert them to a number of days, or of another unit";

/// An open file: a whole table, or one part of a folder.
pub(super) struct PartFile {
    file: SharedFile,
    metadata: ArrowReaderMetadata,
    /// The file's own columns, and then those that only its path names.
    pub fields: Vec<FieldRef>,
    path_values: Vec<Option<String>>,
    /// Columns whose values are not what their stored type suggests, each with its refusal.
    disguised: Vec<(String, &'static str)>,
}

/// One column of one row group.
pub(super) enum ColumnReader {
    Stored(ParquetRecordBatchReader),
    Constant(Option<String>),
}

impl PartFile {
    pub fn open(location: &Location) -> Result<Self, Fault> {
        let file = SharedFile::new(File::open(&location.path)?)?;
        let (metadata, disguised) = guarded(FORMAT, || {
            let stored = Arc::new(ParquetMetaDataReader::new().parse_and_finish(&file)?);
            let counts = stored.row_groups().iter().map(|group| u64::try_from(group.num_rows()).ok());
            if counts.sum::<Option<u64>>().is_none_or(|rows| rows.try_into() != Ok(stored.file_metadata().num_rows())) {
                return Err(damaged(FORMAT, "its row counts disagree"));
            }
            let mut disguised = spark_durations(&stored).unwrap_or_default();
            let unhinted = polars_disguises(&stored);
            let options = ArrowReaderOptions::new().with_skip_arrow_metadata(unhinted.is_some());
            disguised.extend(unhinted.into_iter().flatten());
            Ok((with_int96_in_microseconds(ArrowReaderMetadata::try_new(stored, options)?)?, disguised))
        })?;
        let (mut fields, mut path_values) = (metadata.schema().fields().to_vec(), Vec::new());
        for (name, value) in &location.partition {
            if fields.iter().all(|field| field.name() != name) {
                fields.push(Arc::new(Field::new(name, DataType::Utf8, true)));
                path_values.push(value.clone());
            }
        }
        Ok(Self { file, metadata, fields, path_values, disguised })
    }

    /// The number of rows in each row group.
    pub fn groups(&self) -> impl Iterator<Item = usize> {
        self.metadata.metadata().row_groups().iter().map(|group| group.num_rows() as usize)
    }

    /// Why a column cannot be read at all, if its type does not show it.
    pub fn disguise(&self, position: usize) -> Option<&'static str> {
        self.disguised.iter().find(|(name, _)| name == self.fields[position].name()).map(|&(_, problem)| problem)
    }

    /// The values of a column's dictionary, if they are in the order of its categories.
    pub fn ordered_dictionary(&self, position: usize) -> Result<Option<ArrayRef>, Fault> {
        // Arrow's Rust writer keeps the flag, but stores the values in the order in which it meets them.
        let writer = self.metadata.metadata().file_metadata().created_by().unwrap_or_default();
        let is_ordered = self.fields[position].dict_is_ordered() == Some(true) && !writer.starts_with("parquet-rs");
        let Some(group) = self.groups().position(|rows| rows > 0).filter(|_| is_ordered) else { return Ok(None) };
        let first = guarded(FORMAT, || self.column(group, position, 1)?.read(1))?;
        Ok(first.as_any_dictionary_opt().map(|dictionary| dictionary.values().clone()))
    }

    /// A column of a row group, to be read so many rows at a time.
    pub fn column(&self, group: usize, position: usize, rows: usize) -> Result<ColumnReader, Fault> {
        if let Some(in_path) = position.checked_sub(self.metadata.schema().fields().len()) {
            return Ok(ColumnReader::Constant(self.path_values[in_path].clone()));
        }
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone());
        let only = ProjectionMask::roots(self.metadata.parquet_schema(), [position]);
        Ok(ColumnReader::Stored(
            builder.with_row_groups(vec![group]).with_projection(only).with_batch_size(rows).build()?,
        ))
    }
}

impl ColumnReader {
    /// The next batch, which has to have so many rows.
    pub fn read(&mut self, rows: usize) -> Result<ArrayRef, Fault> {
        match self {
            Self::Constant(value) => Ok(Arc::new(StringArray::from(vec![value.as_deref(); rows]))),
            Self::Stored(batches) => match batches.next().transpose()? {
                Some(batch) if batch.num_rows() == rows => Ok(batch.column(0).clone()),
                _ => Err(damaged(FORMAT, "a column has too few or too many values")),
            },
        }
    }
}

/// Spark's timestamps reach the year 9999, and Arrow's default of nanoseconds would wrap round after 2262.
fn with_int96_in_microseconds(metadata: ArrowReaderMetadata) -> Result<ArrowReaderMetadata, Fault> {
    let stored = metadata.parquet_schema().root_schema().get_fields();
    let mut fields = metadata.schema().fields().to_vec();
    for (field, stored) in fields.iter_mut().zip(stored) {
        let is_int96 = stored.is_primitive() && stored.get_physical_type() == Type::INT96;
        if is_int96 && *field.data_type() == DataType::Timestamp(TimeUnit::Nanosecond, None) {
            Arc::make_mut(field).set_data_type(DataType::Timestamp(TimeUnit::Microsecond, None));
        }
    }
    if fields[..] == metadata.schema().fields()[..] {
        return Ok(metadata);
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok(ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)?)
}

fn note<'a>(metadata: &'a ParquetMetaData, key: &str) -> Option<&'a str> {
    metadata.file_metadata().key_value_metadata()?.iter().find(|note| note.key == key)?.value.as_deref()
}

/// Spark stores a duration as a plain integer, and says so only in its own schema.
fn spark_durations(metadata: &ParquetMetaData) -> Option<Vec<(String, &'static str)>> {
    let schema: serde_json::Value = serde_json::from_str(note(metadata, SPARK_SCHEMA_KEY)?).ok()?;
    let fields = schema["fields"].as_array()?.iter();
    let durations = fields.filter(|field| field["type"].as_str().is_some_and(|name| name.starts_with("interval")));
    durations.map(|field| Some((field["name"].as_str()?.to_owned(), DURATIONS))).collect()
}

/// polars puts its 128-bit integers in the file's Arrow schema, which Arrow then rejects whole. For such a file, these
/// are the columns that would be misread without that schema.
fn polars_disguises(metadata: &ParquetMetaData) -> Option<Vec<(String, &'static str)>> {
    const WIDE: &str = "holds 128-bit integers; convert them to 64-bit integers or to text";
    let bytes = BASE64_STANDARD.decode(note(metadata, ARROW_SCHEMA_META_KEY)?).ok()?;
    // The message follows a marker and its length.
    let fields = arrow_ipc::root_as_message(bytes.get(8..)?).ok()?.header_as_schema()?.fields()?;
    let disguise = |field: arrow_ipc::Field<'_>| {
        let wide = field.type_as_int().filter(|integer| integer.bitWidth() == 128).map(|_| WIDE);
        Some((field.name()?.to_owned(), wide.or(field.type_as_duration().map(|_| DURATIONS))?))
    };
    let disguised: Vec<_> = fields.iter().filter_map(disguise).collect();
    disguised.iter().any(|&(_, problem)| problem == WIDE).then_some(disguised)
}

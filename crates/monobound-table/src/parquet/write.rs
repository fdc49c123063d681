//! Writing Parquet a row group at a time, a column to a thread.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use monobound::data::Series;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer, get_typed_column_writer_mut};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type};
use rayon::prelude::*;

use crate::error::Fault;

const MAX_GROUP_ROWS: usize = 1 << 17;

/// Encodes into memory and passes the bytes on, so that a full disk is reported as what it is.
#[derive(Default)]
pub(crate) struct ParquetWriter {
    /// Started by the first columns, which give the schema.
    encoder: Option<SerializedFileWriter<Vec<u8>>>,
}

impl ParquetWriter {
    pub fn write(&mut self, out: &mut impl Write, columns: &[(&str, &Series)], rows: usize) -> Result<(), Fault> {
        let encoder = match &mut self.encoder {
            Some(encoder) => encoder,
            none => none.insert(start(columns).map_err(unwritable)?),
        };
        for first in (0..rows).step_by(MAX_GROUP_ROWS) {
            append_group(encoder, columns, first..rows.min(first + MAX_GROUP_ROWS)).map_err(unwritable)?;
            out.write_all(encoder.inner())?;
            encoder.inner_mut().clear();
        }
        Ok(())
    }

    pub fn finish(self, out: &mut impl Write) -> Result<(), Fault> {
        let rest = self.encoder.map_or_else(|| start(&[]), Ok).and_then(SerializedFileWriter::into_inner);
        Ok(out.write_all(&rest.map_err(unwritable)?)?)
    }
}

fn unwritable(error: ParquetError) -> Fault {
    Fault::new(format!("cannot be written as Parquet ({error}); write a CSV file instead"))
}

fn start(columns: &[(&str, &Series)]) -> Result<SerializedFileWriter<Vec<u8>>> {
    // Predictions seldom repeat, so only text gets a dictionary.
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    let mut fields = Vec::new();
    for &(name, series) in columns {
        let (physical, logical) = match series {
            Series::Numbers(_) => (Physical::DOUBLE, None),
            Series::Counts(_) => (Physical::INT64, None),
            Series::Flags(_) => (Physical::BOOLEAN, None),
            Series::Text { .. } => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        properties = properties.set_column_dictionary_enabled(name.into(), logical.is_some());
        let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        fields.push(Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?));
    }
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties.build()))
}

fn append_group(
    encoder: &mut SerializedFileWriter<Vec<u8>>,
    columns: &[(&str, &Series)],
    rows: Range<usize>,
) -> Result<()> {
    let (schema, properties) = (encoder.schema_descr().columns(), encoder.properties());
    let tasks = columns.par_iter().zip(schema);
    let encoded = tasks.map(|((_, series), column)| encode(series, rows.clone(), column, properties));
    let encoded = encoded.collect::<Result<Vec<_>>>()?;
    let mut group = encoder.next_row_group()?;
    for (bytes, summary) in encoded {
        group.append_column(&bytes, summary)?;
    }
    group.close().map(drop)
}

fn encode(
    series: &Series,
    rows: Range<usize>,
    column: &ColumnDescPtr,
    properties: &WriterPropertiesPtr,
) -> Result<(Bytes, ColumnCloseResult)> {
    let mut bytes = TrackedWrite::new(Vec::new());
    let pages = Box::new(SerializedPageWriter::new(&mut bytes));
    let mut writer = get_column_writer(column.clone(), properties.clone(), pages);
    match series {
        Series::Numbers(numbers) => {
            put::<DoubleType>(&mut writer, numbers[rows].iter().map(|&x| Some(x).filter(|x| !x.is_nan())))
        }
        Series::Counts(counts) => {
            let counts = counts[rows].iter().map(|&count| i64::try_from(count)).collect::<Result<Vec<_>, _>>()?;
            put::<Int64Type>(&mut writer, counts.into_iter().map(Some))
        }
        Series::Flags(flags) => put::<BoolType>(&mut writer, flags[rows].iter().copied().map(Some)),
        Series::Text { codes, labels } => {
            let mut converted = vec![None; labels.len()];
            let text = |&code: &u32| {
                let label = labels.get(code as usize)?;
                Some(converted[code as usize].get_or_insert_with(|| ByteArray::from(label.as_str())).clone())
            };
            put::<ByteArrayType>(&mut writer, codes[rows].iter().map(text))
        }
    }?;
    let summary = writer.close()?;
    Ok((bytes.into_inner()?.into(), summary))
}

/// Writes cells, of which `None` is null.
fn put<T: DataType>(writer: &mut ColumnWriter, cells: impl ExactSizeIterator<Item = Option<T::T>>) -> Result<()> {
    let (mut values, mut levels) = (Vec::with_capacity(cells.len()), Vec::with_capacity(cells.len()));
    for cell in cells {
        levels.push(i16::from(cell.is_some()));
        values.extend(cell);
    }
    get_typed_column_writer_mut::<T>(writer).write_batch(&values, Some(&levels), None).map(drop)
}

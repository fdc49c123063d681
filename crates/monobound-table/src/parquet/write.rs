//! Writing Parquet a row group at a time, a column to a thread.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use monobound::data::Series;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use crate::arrow::{Content, value_type};
use crate::error::Fault;
use crate::kept::Kept;

/// Encodes into memory and passes the bytes on, so that a full disk is reported as what it is.
#[derive(Default)]
pub(crate) struct ParquetWriter {
    /// Started by the first columns, which give the schema.
    encoder: Option<Encoder>,
}

struct Encoder {
    file: SerializedFileWriter<Vec<u8>>,
    columns: ArrowRowGroupWriterFactory,
    fields: Vec<FieldRef>,
}

impl ParquetWriter {
    pub fn write(
        &mut self,
        out: &mut impl Write,
        kept: &Kept,
        columns: &[(&str, &Series)],
        rows: usize,
    ) -> Result<(), Fault> {
        let encoder = match &mut self.encoder {
            Some(encoder) => encoder,
            none => {
                let fields = kept.fields.iter().cloned().chain(columns.iter().map(field));
                none.insert(Encoder::new(fields.collect()).map_err(unwritable)?)
            }
        };
        if rows > 0 {
            encoder.append_group(kept, columns).map_err(unwritable)?;
            out.write_all(encoder.file.inner())?;
            encoder.file.inner_mut().clear();
        }
        Ok(())
    }

    pub fn finish(self, out: &mut impl Write) -> Result<(), Fault> {
        let encoder = self.encoder.map_or_else(|| Encoder::new(Vec::new()), Ok);
        Ok(out.write_all(&encoder.and_then(|encoder| encoder.file.into_inner()).map_err(unwritable)?)?)
    }
}

fn unwritable(error: ParquetError) -> Fault {
    Fault::new(format!("cannot be written as Parquet ({error}); write a CSV file instead"))
}

impl Encoder {
    fn new(fields: Vec<FieldRef>) -> Result<Self> {
        // Predictions seldom repeat, so only text and categories get a dictionary.
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk);
        for field in &fields {
            let repeats = Content::of(field) == Content::Text || value_type(field.data_type()) != field.data_type();
            properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), repeats);
        }
        let writer = ArrowWriter::try_new(Vec::new(), Arc::new(Schema::new(fields.clone())), Some(properties.build()))?;
        let (file, columns) = writer.into_serialized_writer()?;
        Ok(Self { file, columns, fields })
    }

    fn append_group(&mut self, kept: &Kept, columns: &[(&str, &Series)]) -> Result<()> {
        // A nested column has a writer for each of its leaves.
        let mut writers: Vec<_> = self.fields.iter().map(|_| Vec::new()).collect();
        let leaves = self.columns.create_column_writers(self.file.flushed_row_groups().len())?;
        for (leaf, writer) in leaves.into_iter().enumerate() {
            writers[self.file.schema_descr().get_column_root_idx(leaf)].push(writer);
        }
        let encoded = writers.into_par_iter().zip(&self.fields).enumerate().map(|(position, (mut writers, field))| {
            let arrays = match position.checked_sub(kept.fields.len()) {
                Some(result) => vec![array(columns[result].1)?],
                None => kept.runs.iter().map(|run| run[position].clone()).collect(),
            };
            for array in &arrays {
                writers
                    .iter_mut()
                    .zip(compute_leaves(field, array)?)
                    .try_for_each(|(writer, leaf)| writer.write(&leaf))?;
            }
            writers.into_iter().map(|writer| writer.close()).collect::<Result<Vec<_>>>()
        });
        let encoded = encoded.collect::<Result<Vec<_>>>()?;
        let mut group = self.file.next_row_group()?;
        encoded.into_iter().flatten().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }
}

fn field(&(name, series): &(&str, &Series)) -> FieldRef {
    let data_type = match series {
        Series::Numbers(_) => DataType::Float64,
        Series::Counts(_) => DataType::Int64,
        Series::Flags(_) => DataType::Boolean,
        Series::Text { .. } => DataType::Utf8,
    };
    Arc::new(Field::new(name, data_type, true))
}

fn array(series: &Series) -> Result<ArrayRef> {
    Ok(match series {
        Series::Numbers(numbers) => {
            let numbers = Float64Array::from(numbers.clone());
            let (present, _) = BooleanArray::from_unary(&numbers, |number| !number.is_nan()).into_parts();
            Arc::new(Float64Array::new(numbers.into_parts().1, Some(present.into())))
        }
        Series::Counts(counts) => {
            Arc::new(Int64Array::from(counts.iter().map(|&count| i64::try_from(count)).collect::<Result<Vec<_>, _>>()?))
        }
        Series::Flags(flags) => Arc::new(BooleanArray::from(flags.clone())),
        Series::Text { codes, labels } => {
            Arc::new(codes.iter().map(|&code| labels.get(code as usize)).collect::<StringArray>())
        }
    })
}

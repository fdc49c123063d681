//! Reading Parquet a few pages at a time, a column to a thread.

use std::fs::File;
use std::sync::Arc;

use monobound::data::Series;
use parquet::basic::Compression;
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;
use rayon::iter::Either;
use rayon::prelude::*;

use super::FORMAT;
use super::column::Plan;
use super::shared_file::SharedFile;
use super::value::Meaning;
use crate::ReadOptions;
use crate::error::{Fault, damaged, guarded};
use crate::number::{Mark, Style};
use crate::reader::{Rows, Selection, Source};
use crate::request::{Header, Needs, Wanted};
use crate::table::Part;

/// A wide table gets shorter chunks.
const MAX_CHUNK_CELLS: usize = 1 << 22;

pub(crate) struct ParquetFile {
    file: Arc<SharedFile>,
    metadata: ParquetMetaData,
    options: ReadOptions,
    names: Vec<String>,
    /// For each name that holds single values, its leaf column and their meaning.
    leaves: Vec<Option<(usize, Meaning)>>,
}

impl ParquetFile {
    pub fn open(file: File, options: &ReadOptions) -> Result<Self, Fault> {
        let file = Arc::new(SharedFile::new(file)?);
        let metadata = guarded(FORMAT, || Ok(ParquetMetaDataReader::new().parse_and_finish(&*file)?))?;
        let schema = metadata.file_metadata().schema_descr();
        let names: Vec<_> = schema.root_schema().get_fields().iter().map(|f| f.name().trim().to_owned()).collect();
        let mut leaves = vec![None; names.len()];
        for (leaf, column) in schema.columns().iter().enumerate() {
            if schema.get_column_root(leaf).is_primitive() && column.max_rep_level() == 0 {
                leaves[schema.get_column_root_idx(leaf)] = Meaning::of(column).map(|meaning| (leaf, meaning));
            }
        }
        let counted =
            metadata.row_groups().iter().try_fold(0_u64, |sum, g| sum.checked_add(g.num_rows().try_into().ok()?));
        if counted.is_none() || counted != metadata.file_metadata().num_rows().try_into().ok() {
            return Err(damaged(FORMAT, "its row counts disagree"));
        }
        Ok(Self { file, metadata, options: options.clone(), names, leaves })
    }

    fn column_reader(&self, group: usize, plan: Plan, name: &str) -> Result<ColumnReader, Fault> {
        let group = self.metadata.row_group(group);
        let column = group.column(plan.leaf);
        if matches!(column.compression(), Compression::BROTLI(_) | Compression::LZO) {
            let problem = "is compressed with Brotli or LZO; write the file with Snappy, Zstandard, gzip or LZ4";
            return Err(Fault::new(problem).in_column(name));
        }
        let pages = SerializedPageReader::new(self.file.clone(), column, group.num_rows() as usize, None)?;
        Ok(get_column_reader(column.column_descr_ptr(), Box::new(pages)))
    }

    fn rows(&self) -> u64 {
        self.metadata.file_metadata().num_rows() as u64
    }
}

impl Source for ParquetFile {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn is_readable(&self, position: usize) -> bool {
        self.leaves[position].is_some()
    }

    fn select(self: Box<Self>, needs: &Needs) -> Result<Selection, Fault> {
        let wanted = Header::new(&self.names).resolve(needs)?;
        let plan = |column: &Wanted| match self.leaves[column.position] {
            Some((leaf, meaning)) => Ok(Plan::new(&self.metadata, leaf, meaning, column.role)),
            None => Err(Fault::new(
                "holds lists, structs, half floats or another type that cannot be read; convert it to numbers or text",
            )
            .in_column(&column.name)),
        };
        let plans = wanted.iter().map(plan).collect::<Result<_, _>>()?;
        let style = Style::new(&self.options, || Mark::Customary);
        let rows = ParquetRows { source: *self, plans, readers: Vec::new(), next_group: 0, left_in_group: 0, done: 0 };
        Ok(Selection { wanted, style, rows: Box::new(rows) })
    }
}

struct ParquetRows {
    source: ParquetFile,
    plans: Vec<Plan>,
    /// One for each plan, within the current row group.
    readers: Vec<ColumnReader>,
    next_group: usize,
    left_in_group: usize,
    done: u64,
}

impl ParquetRows {
    /// Up to `most` rows, all from one row group.
    fn read_part(&mut self, most: usize, wanted: &[Wanted], style: Style) -> Result<Part, Fault> {
        if self.left_in_group == 0 {
            let groups = self.source.metadata.row_groups();
            let group = (self.next_group..groups.len()).find(|&group| groups[group].num_rows() > 0);
            let group = group.expect("rows are left");
            let open = |(&plan, column): (&Plan, &Wanted)| self.source.column_reader(group, plan, &column.name);
            self.readers = guarded(FORMAT, || self.plans.iter().zip(wanted).map(open).collect())?;
            (self.next_group, self.left_in_group) = (group + 1, groups[group].num_rows() as usize);
        }
        let (rows, above) = (most.min(self.left_in_group), self.done);
        let tasks = self.readers.par_iter_mut().zip(&self.plans).zip(wanted);
        let (columns, faults): (Vec<Series>, Vec<Fault>) =
            tasks.partition_map(|((reader, plan), column)| match guarded(FORMAT, || plan.read(reader, rows, style)) {
                Ok(series) => Either::Left(series),
                Err(fault) => Either::Right(fault.below(above).in_column(&column.name)),
            });
        if let Some(first) = faults.into_iter().min_by_key(Fault::line) {
            return Err(first);
        }
        self.left_in_group -= rows;
        self.done += rows as u64;
        Ok(Part { lines: (above + 1..self.done + 1).collect(), columns })
    }
}

impl Rows for ParquetRows {
    fn read(&mut self, wanted: &[Wanted], style: Style) -> Result<Vec<Part>, Fault> {
        if self.is_done() {
            return Ok(vec![Part { lines: Vec::new(), columns: self.plans.iter().map(|plan| plan.empty()).collect() }]);
        }
        let rows = self.source.options.chunk_rows().min(MAX_CHUNK_CELLS.div_ceil(wanted.len().max(1))) as u64;
        let (mut parts, end) = (Vec::new(), self.source.rows().min(self.done + rows));
        while self.done < end {
            parts.push(self.read_part((end - self.done) as usize, wanted, style)?);
        }
        Ok(parts)
    }

    fn is_done(&self) -> bool {
        self.done == self.source.rows()
    }

    fn fraction_read(&self) -> Option<f64> {
        Some(if self.is_done() { 1.0 } else { self.done as f64 / self.source.rows() as f64 })
    }
}

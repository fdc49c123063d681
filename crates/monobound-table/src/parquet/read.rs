//! Reading Parquet a few pages at a time, a column to a thread.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::{DataType, Field, FieldRef};
use monobound::data::{NO_LABEL, Series};
use rayon::prelude::*;

use super::FORMAT;
use super::folder::{self, Location};
use super::part::{ColumnReader, DURATIONS, PartFile};
use crate::arrow::{self, Content, value_type};
use crate::error::{Fault, guarded, quote};
use crate::number::{Mark, Refusal, Style};
use crate::reader::{Plan, Rows, Source};
use crate::request::{Header, Needs, Role, Wanted};
use crate::table::{Part, Problems, clean_labels, convert_labels};
use crate::{MAX_CELL_BYTES, ReadOptions};

/// A wide table gets shorter chunks.
const MAX_CHUNK_CELLS: usize = 1 << 22;

/// A Parquet file, or a folder of parts. Only one part is open at a time.
pub(crate) struct ParquetTable {
    locations: Vec<Location>,
    /// The first part, whose columns are the table's.
    first: Arc<PartFile>,
    /// Each column's field in the first part that gives it a type: one of nothing but nulls may have none.
    fields: Vec<FieldRef>,
    names: Vec<String>,
    rows: u64,
    options: ReadOptions,
}

impl ParquetTable {
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self, Fault> {
        let whole = Location { path: path.to_owned(), ..Location::default() };
        let locations = if path.is_dir() { folder::parts(path)? } else { vec![whole] };
        let first = Arc::new(open_part(&locations[0])?);
        let (mut fields, mut rows) = (first.fields.clone(), first.groups().sum::<usize>());
        for location in &locations[1..] {
            let part = open_part(location)?;
            rows += part.groups().sum::<usize>();
            for field in fields.iter_mut().filter(|field| field.data_type().is_null()) {
                *field = part.fields.iter().find(|other| other.name() == field.name()).unwrap_or(field).clone();
            }
        }
        let names = fields.iter().map(|field| field.name().trim().to_owned()).collect();
        Ok(Self { locations, first, fields, names, rows: rows as u64, options: options.clone() })
    }
}

fn open_part(location: &Location) -> Result<PartFile, Fault> {
    PartFile::open(location).map_err(|fault| in_part(location, fault))
}

/// Says which part of a folder a fault is in.
fn in_part(location: &Location, fault: Fault) -> Fault {
    if location.name.as_os_str().is_empty() {
        return fault;
    }
    let part = quote(&location.name.to_string_lossy());
    match fault {
        Fault::Table { line, column, problem } => {
            Fault::Table { line, column, problem: format!("the part {part} {problem}") }
        }
        Fault::Io(cause) => Fault::Io(std::io::Error::new(cause.kind(), format!("the part {part}: {cause}"))),
    }
}

/// Why a column cannot serve in a role, if it cannot.
fn unsuitable(part: &PartFile, position: usize, role: Role) -> Option<&'static str> {
    let field = &part.fields[position];
    part.disguise(position).or(match (role, Content::of(field)) {
        (Role::Keep, _) => None,
        (_, Content::Other) => Some("holds lists, structs or intervals; convert it to numbers or text"),
        (Role::Number | Role::Mixed, _) if matches!(value_type(field.data_type()), DataType::Duration(_)) => {
            Some(DURATIONS)
        }
        (Role::Number | Role::Mixed, Content::Times) => {
            Some("holds dates or times; convert them to numbers, such as an age in days")
        }
        (Role::Number | Role::Mixed, Content::Identifiers) => Some("holds raw bytes; convert it to numbers"),
        _ => None,
    })
}

impl Source for ParquetTable {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn is_readable(&self, position: usize) -> bool {
        unsuitable(&self.first, position, Role::Survey).is_none()
    }

    fn categories(&self, position: usize) -> Result<Option<Vec<String>>, Fault> {
        let values = self.first.ordered_dictionary(position)?.filter(|_| self.is_readable(position));
        Ok(values.map(|values| arrow::labels(&self.first.fields[position], &[values]).1))
    }

    fn select(self: Box<Self>, needs: &Needs) -> Result<(Plan, Box<dyn Rows>), Fault> {
        let mut wanted = Header::new(&self.names).resolve(needs)?;
        for column in wanted.iter_mut().filter(|column| matches!(column.role, Role::Mixed | Role::Survey)) {
            let field = &self.fields[column.position];
            if column.role == Role::Survey && matches!(field.data_type(), DataType::Dictionary(..)) {
                // It was written as a category, whatever its labels spell.
                column.role = Role::Label;
            } else if Content::of(field) == Content::Numbers {
                column.role = Role::Number;
            }
        }
        // The writer does not keep the order of a dictionary, so it must not claim one.
        let kept_field = |column: &Wanted| Field::clone(&self.fields[column.position]).with_dict_is_ordered(false);
        let plan = Plan::new(wanted, Style::new(&self.options, || Mark::Customary), true, kept_field);
        let batch_rows = self.options.chunk_rows().min(MAX_CHUNK_CELLS.div_ceil(plan.wanted().count().max(1)));
        let (part, table) = (self.first.clone(), *self);
        let styles = plan.wanted().map(|_| plan.style.clone()).collect();
        let mut rows = ParquetRows { table, styles, batch_rows, part, place: Place::default() };
        rows.find_columns(&plan)?;
        Ok((plan, Box::new(rows)))
    }
}

struct ParquetRows {
    table: ParquetTable,
    /// One for each wanted column, as each has its own currency.
    styles: Vec<Style>,
    batch_rows: usize,
    part: Arc<PartFile>,
    place: Place,
}

/// How far reading has come.
#[derive(Default)]
struct Place {
    part: usize,
    /// Where the part has each wanted column.
    positions: Vec<usize>,
    next_group: usize,
    /// One for each wanted column, within the current row group.
    readers: Vec<ColumnReader>,
    left_in_group: usize,
    rows_read: u64,
}

enum Read {
    Column(Series, Problems),
    Kept(ArrayRef),
}

impl ParquetRows {
    fn in_part(&self, fault: Fault) -> Fault {
        in_part(&self.table.locations[self.place.part], fault)
    }

    /// Parts may order their columns differently, and store a feature as integers here and floats there.
    fn find_columns(&mut self, plan: &Plan) -> Result<(), Fault> {
        let find = |column: &Wanted| {
            let (usual, fields) = (&self.table.fields[column.position], &self.part.fields);
            let refuse = |problem: &str| Fault::new(problem).in_column(&column.name);
            let mut candidates = std::iter::once(column.position).chain(0..fields.len());
            let position = candidates.find(|&at| fields.get(at).is_some_and(|field| field.name() == usual.name()));
            let position = position.ok_or_else(|| refuse("lacks this column; write every part with the same ones"))?;
            let (found, due) = (value_type(fields[position].data_type()), value_type(usual.data_type()));
            let is_alike = found.is_null() || found.equals_datatype(due) || found.is_string() && due.is_string();
            match unsuitable(&self.part, position, column.role) {
                Some(problem) => Err(refuse(problem)),
                None if column.role == Role::Keep && !is_alike => {
                    Err(refuse(&format!("holds {found}, and an earlier one {due}; write every part with one type")))
                }
                None => Ok(position),
            }
        };
        self.place.positions =
            plan.wanted().map(find).collect::<Result<_, _>>().map_err(|fault| self.in_part(fault))?;
        Ok(())
    }

    /// Moves to the next row group that has rows. There has to be one.
    fn next_group(&mut self, plan: &Plan) -> Result<(), Fault> {
        loop {
            let next = self.part.groups().enumerate().skip(self.place.next_group).find(|&(_, rows)| rows > 0);
            if let Some((group, rows)) = next {
                let open = |&position: &usize| self.part.column(group, position, self.batch_rows);
                let readers = guarded(FORMAT, || self.place.positions.iter().map(open).collect());
                self.place.readers = readers.map_err(|fault| self.in_part(fault))?;
                (self.place.next_group, self.place.left_in_group) = (group + 1, rows);
                return Ok(());
            }
            (self.place.part, self.place.next_group) = (self.place.part + 1, 0);
            let location = self.table.locations.get(self.place.part);
            self.part = Arc::new(open_part(location.ok_or_else(|| Fault::new("changed while it was being read"))?)?);
            self.find_columns(plan)?;
        }
    }

    /// The next batch of the current row group.
    fn read_part(&mut self, plan: &Plan) -> Result<Part, Fault> {
        let rows = self.batch_rows.min(self.place.left_in_group);
        let wanted: Vec<_> = plan.wanted().collect();
        let read = |(((reader, &position), style), column): (((&mut ColumnReader, &usize), &mut Style), &&Wanted)| {
            let (field, special) = (&self.part.fields[position], plan.codes(column));
            let read = guarded(FORMAT, || Ok(convert(field, reader.read(rows)?, column.role, style, &special)));
            read.map_err(|fault| fault.in_column(&column.name))
        };
        let tasks = self.place.readers.par_iter_mut().zip(&self.place.positions).zip(&mut self.styles).zip(&wanted);
        let columns: Vec<_> = tasks.map(read).collect();

        let above = self.place.rows_read;
        let mut part = Part { lines: (above + 1..).take(rows).collect(), ..Part::default() };
        for (read, column) in columns.into_iter().zip(wanted) {
            match read.map_err(|fault| self.in_part(fault))? {
                Read::Column(series, problems) => {
                    part.columns.push(series);
                    part.note(Some(&column.name), problems);
                }
                Read::Kept(array) if array.data_type().is_null() => {
                    part.kept.push(new_null_array(self.table.fields[column.position].data_type(), rows));
                }
                Read::Kept(array) => part.kept.push(array),
            }
        }
        self.place.left_in_group -= rows;
        self.place.rows_read += rows as u64;
        part.first_fault().filter(|_| !plan.is_tolerant).map_or(Ok(part), Err)
    }
}

fn convert(field: &Field, array: ArrayRef, role: Role, style: &mut Style, special: &[f64]) -> Read {
    if role == Role::Keep {
        return Read::Kept(array);
    }
    if role == Role::Number && Content::of(field) != Content::Text {
        let mut numbers = arrow::numbers(&array);
        let mut problems = arrow::restore_codes(&mut numbers, field.data_type(), special);
        // The fold has no early exit, so it runs in vector lanes.
        if numbers.iter().fold(false, |any, number| any | number.is_infinite()) {
            for (row, number) in numbers.iter_mut().enumerate().filter(|(_, number)| number.is_infinite()) {
                problems.push((row, Refusal::Infinite.of(&std::mem::replace(number, f64::NAN).to_string())));
            }
        }
        return Read::Column(Series::Numbers(numbers), problems);
    }
    let (codes, labels) = arrow::labels(field, &[array]);
    if role == Role::Number {
        let (numbers, problems) = convert_labels(&codes, &labels, f64::NAN, |text| style.next_number(text));
        return Read::Column(Series::Numbers(numbers), problems);
    }
    if role == Role::Mixed {
        let (series, problems) = clean_labels(&codes, &labels, role, style);
        return Read::Column(series, problems);
    }
    let mut positions = 0..;
    let (codes, problems) = convert_labels(&codes, &labels, NO_LABEL, |text| {
        positions.next().filter(|_| text.len() <= MAX_CELL_BYTES).ok_or(Refusal::TooLong)
    });
    Read::Column(Series::Text { codes, labels }, problems)
}

impl Rows for ParquetRows {
    fn read(&mut self, plan: &Plan) -> Result<Vec<Part>, Fault> {
        if self.is_done() {
            return Ok(vec![Part::missing(plan, Vec::new())]);
        }
        // Small row groups are joined, as each chunk has a fixed cost.
        let (mut parts, enough) = (Vec::new(), self.place.rows_read + self.batch_rows.div_ceil(2) as u64);
        while self.place.rows_read < enough.min(self.table.rows) {
            if self.place.left_in_group == 0 {
                self.next_group(plan)?;
            }
            parts.push(self.read_part(plan)?);
        }
        Ok(parts)
    }

    fn is_done(&self) -> bool {
        self.place.rows_read >= self.table.rows
    }

    fn fraction_read(&self) -> Option<f64> {
        Some(if self.is_done() { 1.0 } else { self.place.rows_read as f64 / self.table.rows as f64 })
    }
}

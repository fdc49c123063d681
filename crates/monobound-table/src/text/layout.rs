//! One piece of text, checked against the header and turned into columns.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::StringArray;
use monobound::data::{NO_LABEL, Series};

use super::ending::Ending;
use super::records::{Dialect, MERGED, Records, Row, UNCALCULATED};
use crate::EmptyRows;
use crate::error::Fault;
use crate::number::Style;
use crate::reader::Plan;
use crate::request::{Role, Wanted};
use crate::table::{Dictionary, Part, Problems, clean_labels};

/// What every row of a file is expected to look like.
pub(super) struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// The number of cells in a row. It differs from the header's only by empty cells at the end.
    pub width: u32,
    pub empty_rows: Option<EmptyRows>,
    /// One for each of the library's columns.
    pub styles: Vec<Style>,
}

pub(super) struct Piece {
    pub part: Part,
    pub lines: u64,
    pub ending: Ending,
}

impl Layout {
    /// Parses whole rows. Of several faults it reports the first in the file, wherever the piece happens to end.
    pub fn parse(&self, text: &str, plan: &Plan) -> Result<Piece, Fault> {
        let mut records = Records::split(text, self.dialect);
        let broken = records.fault.take().map(|(fault, position)| match self.names.get(position) {
            Some(name) => fault.in_column(name),
            None => fault,
        });
        let mut rows = std::mem::take(&mut records.rows);
        rows.retain(|&row| !records.is_bare(row) || self.keeps_bare(row));
        let mut part = Part { lines: rows.iter().map(|row| row.line.into()).collect(), ..Part::default() };

        // Even a ragged row has its identifier copied, or nobody could tell whose it is.
        for (column, _) in &plan.kept {
            let cells =
                rows.iter().map(|&row| Some(records.cell(row, column.position)).filter(|cell| !cell.is_empty()));
            part.kept.push(Arc::new(cells.collect::<StringArray>()));
        }
        for (index, row) in rows.iter_mut().enumerate() {
            if !self.fits(&records, *row) && !records.is_bare(*row) {
                part.note(None, vec![(index, self.ragged(*row))]);
                row.width = 0;
            }
        }
        if self.dialect.sheet {
            plan.wanted().for_each(|column| part.note(Some(&column.name), valueless(&records, &rows, column)));
        }
        for (column, style) in plan.columns.iter().zip(&self.styles) {
            let (series, problems) = series(&records, &rows, column, style);
            part.columns.push(series);
            part.note(Some(&column.name), problems);
        }
        if let Some(first) = part.first_fault().filter(|_| !plan.is_tolerant).or(broken) {
            return Err(first);
        }
        let columns = part.columns.iter().zip(&plan.columns);
        let numbers: Vec<_> = columns.map(|(series, column)| amounts(series, column, &plan.style)).collect();
        let ending = Ending::of(&records, &rows, &numbers);
        Ok(Piece { part, lines: records.lines, ending })
    }

    /// Whether a row of nothing is data. In text it is if it has the table's width, as a blank line does in a table
    /// of one column.
    fn keeps_bare(&self, row: Row) -> bool {
        match self.empty_rows {
            Some(EmptyRows::Skip) => false,
            choice if self.dialect.sheet => choice.is_some() || self.names.len() == 1,
            _ => row.width == self.width,
        }
    }

    fn fits(&self, records: &Records, row: Row) -> bool {
        let overflows = || self.width as usize > self.names.len() && records.extent(row) > self.names.len();
        self.dialect.sheet || row.width == self.width && !overflows()
    }

    fn ragged(&self, row: Row) -> String {
        let (found, named, delimiter) = (row.width as usize, self.names.len(), char::from(self.dialect.delimiter));
        let (model, expected) = match self.width as usize {
            width if width == named || width == found => ("header", named),
            width => ("first row", width),
        };
        let remedy = if found > expected {
            format!("put quotes round any cell that has {delimiter:?} in it, or name the separator with --delimiter")
        } else {
            "give it a cell for each column, empty if need be, or remove the line if it is not data".to_owned()
        };
        let cells = if found == 1 { "cell" } else { "cells" };
        format!("has {found} {cells}, but the {model} has {expected}; {remedy}")
    }
}

/// What a row of totals would add up: a column's numbers, or those that a surveyed column spells.
fn amounts<'a>(series: &'a Series, column: &Wanted, style: &Style) -> Cow<'a, [f64]> {
    match series {
        Series::Numbers(numbers) => numbers.into(),
        Series::Text { codes, labels } if column.role == Role::Survey => {
            let numbers: Vec<_> = labels.iter().map(|label| style.number(label).unwrap_or(f64::NAN)).collect();
            codes.iter().map(|&code| numbers.get(code as usize).copied().unwrap_or(f64::NAN)).collect()
        }
        _ => Cow::default(),
    }
}

/// The cells of a sheet's column that show something but hold no value of their own.
fn valueless(records: &Records, rows: &[Row], column: &Wanted) -> Problems {
    let problem = |(index, &row): (usize, &Row)| match records.raw(row, column.position) {
        UNCALCULATED => {
            Some((index, "has a formula with no saved result; open the workbook in a spreadsheet and save it"))
        }
        MERGED if matches!(column.role, Role::Number | Role::Label) => {
            Some((index, "is merged with the cell on its left; unmerge them, and give each its own value"))
        }
        _ => None,
    };
    rows.iter().enumerate().filter_map(problem).map(|(index, problem)| (index, problem.to_owned())).collect()
}

fn series<'a>(records: &Records<'a>, rows: &[Row], column: &Wanted, style: &Style) -> (Series, Problems) {
    let cell = |row| match records.cell(row, column.position) {
        typed if records.is_typed(row, column.position) && typed.as_bytes() == UNCALCULATED => Cow::default(),
        typed if records.is_typed(row, column.position) => Cow::from(style.respell(&typed)),
        text => text,
    };
    if column.role == Role::Number {
        let mut problems = Vec::new();
        let number = |(index, &row): (usize, &Row)| match style.plain(records.raw(row, column.position)) {
            Some(number) if !records.is_typed(row, column.position) => number,
            _ => {
                let cell = cell(row);
                style.number(&cell).map_err(|refusal| problems.push((index, refusal.of(&cell)))).unwrap_or(f64::NAN)
            }
        };
        let numbers = rows.iter().enumerate().map(number).collect();
        return (Series::Numbers(numbers), problems);
    }
    let mut cells = Dictionary::default();
    let code = |cell: Cow<'a, str>| if cell.is_empty() { NO_LABEL } else { cells.insert_full(cell).0 as u32 };
    let codes: Vec<_> = rows.iter().map(|&row| cell(row)).map(code).collect();
    match column.role {
        Role::Label => clean_labels(&codes, &Vec::from_iter(cells), style),
        _ => (Series::Text { codes, labels: cells.into_iter().map(Cow::into_owned).collect() }, Vec::new()),
    }
}

//! One piece of text, checked against the header and turned into columns.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::StringArray;
use foldhash::{HashMap, HashMapExt};
use monobound::data::{NO_LABEL, Series};

use super::digits::short_number;
use super::ending::Ending;
use super::records::{Dialect, MERGED, Records, Row, STALE, UNCALCULATED};
use crate::EmptyRows;
use crate::error::Fault;
use crate::number::Style;
use crate::reader::Plan;
use crate::request::{Role, Wanted};
use crate::table::{Part, Problems, clean_labels};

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
    /// The layout's, with the currencies that this piece has met.
    pub styles: Vec<Style>,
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
        // What the empty rows at the end are depends on what follows them, unless the user has said.
        let is_settled = |&row: &Row| self.empty_rows.is_some() || !records.is_bare(row);
        let held_back = rows.split_off(rows.iter().rposition(is_settled).map_or(0, |last| last + 1));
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
        let mut styles = self.styles.clone();
        for (column, style) in plan.columns.iter().zip(&mut styles) {
            let (series, problems) = match column.role {
                Role::Number => numbers(&records, &rows, column.position, style),
                _ => labels(&records, &rows, column, style),
            };
            part.columns.push(series);
            part.note(Some(&column.name), problems);
        }
        if let Some(first) = part.first_fault().filter(|_| !plan.is_tolerant).or(broken) {
            return Err(first);
        }
        let columns = part.columns.iter().zip(&plan.columns);
        let numbers: Vec<_> = columns.map(|(series, column)| amounts(series, column, &plan.style)).collect();
        let width = if self.empty_rows.is_none() { self.names.len() } else { 0 };
        let ending = Ending::of(&records, &rows, &held_back, &numbers, width);
        Ok(Piece { part, lines: records.lines, ending, styles })
    }

    /// Gives each column that has no currency the first that these pieces have met, and tells whether any got one.
    pub fn adopt_currencies<'a>(&mut self, pieces: impl Iterator<Item = &'a Piece>) -> bool {
        let mut is_changed = false;
        for piece in pieces {
            self.styles
                .iter_mut()
                .zip(&piece.styles)
                .for_each(|(style, copy)| is_changed |= style.adopt_currency(copy));
        }
        is_changed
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
        Series::Text { codes, labels } if matches!(column.role, Role::Mixed | Role::Survey) => {
            let numbers: Vec<_> = labels.iter().map(|label| style.number(label).unwrap_or(f64::NAN)).collect();
            codes.iter().map(|&code| numbers.get(code as usize).copied().unwrap_or(f64::NAN)).collect()
        }
        _ => Cow::default(),
    }
}

/// The cells of a sheet's column that show something but hold no value of their own.
fn valueless(records: &Records, rows: &[Row], column: &Wanted) -> Problems {
    let problem = |(index, &row): (usize, &Row)| match records.raw(row, column.position) {
        UNCALCULATED => Some((
            index,
            "has a formula with no saved result; open the workbook in a spreadsheet, recalculate it and save it",
        )),
        STALE => Some((
            index,
            "has a formula whose saved result may be stale, as the workbook is set to manual calculation or was saved \
             without it; set its calculation to automatic in a spreadsheet, recalculate it and save it",
        )),
        MERGED if !matches!(column.role, Role::Keep | Role::Survey) => {
            Some((index, "is merged with the cell on its left; unmerge them, and give each its own value"))
        }
        _ => None,
    };
    rows.iter().enumerate().filter_map(problem).map(|(index, problem)| (index, problem.to_owned())).collect()
}

/// A cell's text. A sheet's own number is spelled as the style would have it.
fn cell<'a>(records: &Records<'a>, row: Row, position: usize, style: &Style) -> Cow<'a, str> {
    match records.cell(row, position) {
        text if !records.is_typed(row, position) => text,
        typed if matches!(typed.as_bytes(), UNCALCULATED | STALE) => Cow::default(),
        typed => style.respell(&typed).into(),
    }
}

fn numbers(records: &Records, rows: &[Row], position: usize, style: &mut Style) -> (Series, Problems) {
    // A sheet's bare numbers have points. With no mark settled, a line end stands in, which no bare cell holds.
    let mark = if records.dialect.sheet { b'.' } else { style.mark().unwrap_or(b'\n') };
    let mut problems = Vec::new();
    let mut in_full = |index: usize, row: Row| {
        let plain = style.plain(records.raw(row, position)).filter(|_| !records.is_typed(row, position));
        plain.unwrap_or_else(|| {
            let cell = cell(records, row, position, style);
            style.next_number(&cell).map_err(|refusal| problems.push((index, refusal.of(&cell)))).unwrap_or(f64::NAN)
        })
    };
    let number = |(index, &row): (usize, &Row)| {
        let short = records.window(row, position).and_then(|(bytes, length)| short_number(bytes, length, mark));
        short.unwrap_or_else(|| in_full(index, row))
    };
    let numbers = rows.iter().enumerate().map(number).collect();
    (Series::Numbers(numbers), problems)
}

fn labels(records: &Records, rows: &[Row], column: &Wanted, style: &mut Style) -> (Series, Problems) {
    // Cells are told apart as the file has them, so that each spelling is unquoted only once.
    let (mut known, mut cells) = (HashMap::with_capacity(64), Vec::new());
    let code = |&row: &Row| {
        *known.entry(records.raw(row, column.position)).or_insert_with(|| {
            match cell(records, row, column.position, style) {
                cell if cell.is_empty() => NO_LABEL,
                cell => {
                    cells.push(cell);
                    cells.len() as u32 - 1
                }
            }
        })
    };
    let codes: Vec<_> = rows.iter().map(code).collect();
    match column.role {
        Role::Label | Role::Mixed => clean_labels(&codes, &cells, column.role, style),
        _ => (Series::Text { codes, labels: cells.into_iter().map(Cow::into_owned).collect() }, Vec::new()),
    }
}

//! One piece of text, checked against the header and turned into columns.

use std::borrow::Cow;

use monobound::data::Series;

use super::ending::Ending;
use super::records::{Dialect, Records, Row};
use crate::EmptyRows;
use crate::error::Fault;
use crate::number::Style;
use crate::request::{Role, Wanted};
use crate::table::{Part, text_series};

/// How a sheet spells a formula that has no saved result. Text cannot look like this, since it is quoted.
pub(crate) const UNCALCULATED: &[u8] = b"=";

/// What every row of a file is expected to look like.
pub(super) struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// The number of cells in a row. It differs from the header's only by empty cells at the end.
    pub width: u32,
    pub empty_rows: Option<EmptyRows>,
}

pub(super) struct Piece {
    pub part: Part,
    pub lines: u64,
    pub ending: Ending,
}

impl Layout {
    /// Parses whole rows. Of several faults it reports the first in the file, wherever the piece happens to end.
    pub fn parse(&self, text: &str, wanted: &[Wanted], style: Style) -> Result<Piece, Fault> {
        let mut records = Records::split(text, self.dialect);
        let mut faults = Vec::from_iter(records.fault.take().map(|(fault, position)| match self.names.get(position) {
            Some(name) => fault.in_column(name),
            None => fault,
        }));

        let mut rows = Vec::with_capacity(records.rows.len());
        for &row in &records.rows {
            if records.is_bare(row) {
                rows.extend(self.keeps_bare(row).then_some(row));
            } else if self.fits(&records, row) {
                rows.push(row);
            } else {
                faults.push(self.ragged(row));
                break;
            }
        }

        let mut columns = Vec::with_capacity(wanted.len());
        for column in wanted {
            let is_uncalculated = |&row: &Row| records.raw(row, column.position) == UNCALCULATED;
            if let Some(row) = self.dialect.sheet.then(|| rows.iter().copied().find(is_uncalculated)).flatten() {
                let problem = "has a formula with no saved result; open the workbook in a spreadsheet and save it";
                faults.push(Fault::new(problem).on_line(row.line.into()).in_column(&column.name));
            }
            match series(&records, &rows, column, style) {
                Ok(series) => columns.push(series),
                Err((row, fault)) => faults.push(fault.on_line(rows[row].line.into()).in_column(&column.name)),
            }
        }
        if let Some(first) = faults.into_iter().min_by_key(Fault::line) {
            return Err(first);
        }
        let numbers: Vec<_> =
            columns.iter().zip(wanted).map(|(series, column)| amounts(series, column, style)).collect();
        let ending = Ending::of(&records, &rows, &numbers);
        let lines = rows.iter().map(|row| row.line.into()).collect();
        Ok(Piece { part: Part { lines, columns }, lines: records.lines, ending })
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

    fn ragged(&self, row: Row) -> Fault {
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
        Fault::new(format!("has {found} {cells}, but the {model} has {expected}; {remedy}")).on_line(row.line.into())
    }
}

/// What a row of totals would add up: a column's numbers, or those that a surveyed column spells.
fn amounts<'a>(series: &'a Series, column: &Wanted, style: Style) -> Cow<'a, [f64]> {
    match series {
        Series::Numbers(numbers) => numbers.into(),
        Series::Text { codes, labels } if column.role == Role::Survey => {
            let numbers: Vec<_> = labels.iter().map(|label| style.number(label).unwrap_or(f64::NAN)).collect();
            codes.iter().map(|&code| numbers.get(code as usize).copied().unwrap_or(f64::NAN)).collect()
        }
        _ => Cow::default(),
    }
}

fn series(records: &Records, rows: &[Row], column: &Wanted, style: Style) -> Result<Series, (usize, Fault)> {
    let cell = |row| match records.cell(row, column.position) {
        number if column.role != Role::Keep && records.is_typed(row, column.position) => {
            Cow::from(style.respell(&number))
        }
        text => text,
    };
    if column.role != Role::Number {
        return text_series(
            rows.iter().map(|&row| Some(cell(row)).filter(|cell| !cell.is_empty())),
            column.role,
            style,
        );
    }
    let mut numbers = vec![0.0; rows.len()];
    for (index, (number, &row)) in numbers.iter_mut().zip(rows).enumerate() {
        *number = match style.plain(records.raw(row, column.position)) {
            Some(number) if !records.is_typed(row, column.position) => number,
            _ => {
                let cell = cell(row);
                style.number(&cell).map_err(|refusal| (index, refusal.of(&cell)))?
            }
        };
    }
    Ok(Series::Numbers(numbers))
}

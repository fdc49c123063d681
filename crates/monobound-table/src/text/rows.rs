//! The rows below the header, parsed in parallel.

use monobound::data::Series;
use rayon::prelude::*;

use super::buffer::Buffer;
use super::records::{Dialect, Records, Row};
use crate::EmptyRows;
use crate::error::Fault;
use crate::number::Style;
use crate::reader::Rows;
use crate::request::{Role, Wanted};
use crate::table::{Part, text_series};

/// One task's share of text: small enough to stay in cache while its columns are read one by one.
const PIECE_BYTES: usize = 1 << 16;
const MAX_CHUNK_BYTES: usize = 16 << 20;

pub(super) struct TextRows {
    buffer: Buffer,
    layout: Layout,
    chunk_bytes: usize,
    /// How many of the latest rows were empty, and the line of the first of them.
    empty_run: (usize, u64),
}

impl TextRows {
    pub fn new(buffer: Buffer, layout: Layout, chunk_bytes: usize) -> Self {
        Self { buffer, layout, chunk_bytes: chunk_bytes.min(MAX_CHUNK_BYTES), empty_run: (0, 0) }
    }

    /// pandas writes a row of missing values as `,,,`, and spreadsheets leave runs of the same below a table.
    fn check_ending(&self) -> Result<(), Fault> {
        match self.empty_run {
            (count @ 2.., line) if self.is_done() && self.layout.empty_rows.is_none() => Err(Fault::new(format!(
                "the table ends with {count} empty rows; pass --empty-rows skip if they are left over, or \
                 --empty-rows keep if they are rows whose values are all missing"
            ))
            .on_line(line)),
            _ => Ok(()),
        }
    }
}

impl Rows for TextRows {
    fn read(&mut self, wanted: &[Wanted], style: Style) -> Result<Vec<Part>, Fault> {
        let (mut spans, mut end) = (Vec::new(), 0);
        while spans.is_empty() || end < self.chunk_bytes.min(self.buffer.text.len()) {
            let start = end;
            end = self.buffer.cut(start, PIECE_BYTES.min(self.chunk_bytes), self.layout.dialect)?;
            self.buffer.fill(end + 1)?;
            spans.push(start..end);
        }
        let (text, layout) = (&self.buffer.text, &self.layout);
        let pieces: Vec<_> = spans.into_par_iter().map(|span| layout.parse(&text[span], wanted, style)).collect();

        let (mut parts, mut above) = (Vec::new(), self.buffer.lines);
        for piece in pieces {
            let Piece { mut part, lines, empty_at_end } = piece.map_err(|fault| fault.below(above))?;
            part.lines.iter_mut().for_each(|line| *line += above);
            let filled = part.lines.len() - empty_at_end;
            if filled > 0 || self.empty_run.0 == 0 {
                self.empty_run = (0, part.lines.get(filled).copied().unwrap_or(0));
            }
            self.empty_run.0 += empty_at_end;
            above += lines;
            parts.push(part);
        }
        self.buffer.consume(end, above - self.buffer.lines);
        self.check_ending()?;
        Ok(parts)
    }

    fn is_done(&self) -> bool {
        self.buffer.is_done()
    }

    fn fraction_read(&self) -> Option<f64> {
        self.buffer.fraction_read()
    }
}

/// What every row of a file is expected to look like.
pub(super) struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// The number of cells in a row. It differs from the header's only by empty cells at the end.
    pub width: u32,
    pub empty_rows: Option<EmptyRows>,
}

struct Piece {
    part: Part,
    lines: u64,
    empty_at_end: usize,
}

impl Layout {
    /// Parses whole rows. Of several faults it reports the first in the file, wherever the piece happens to end.
    fn parse(&self, text: &str, wanted: &[Wanted], style: Style) -> Result<Piece, Fault> {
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
            match series(&records, &rows, column, style) {
                Ok(series) => columns.push(series),
                Err((row, fault)) => faults.push(fault.on_line(rows[row].line.into()).in_column(&column.name)),
            }
        }
        if let Some(first) = faults.into_iter().min_by_key(Fault::line) {
            return Err(first);
        }
        let empty_at_end = rows.iter().rev().take_while(|&&row| records.is_bare(row)).count();
        let lines = rows.iter().map(|row| row.line.into()).collect();
        Ok(Piece { part: Part { lines, columns }, lines: records.lines, empty_at_end })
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

fn series(records: &Records, rows: &[Row], column: &Wanted, style: Style) -> Result<Series, (usize, Fault)> {
    if column.role != Role::Number {
        let cells = rows.iter().map(|&row| Some(records.cell(row, column.position)).filter(|cell| !cell.is_empty()));
        return text_series(cells, column.role, style);
    }
    let mut numbers = vec![0.0; rows.len()];
    for (index, (number, &row)) in numbers.iter_mut().zip(rows).enumerate() {
        *number = match style.plain(records.raw(row, column.position)) {
            Some(number) => number,
            None => {
                let cell = records.cell(row, column.position);
                style.number(&cell).map_err(|refusal| (index, refusal.of(&cell)))?
            }
        };
    }
    Ok(Series::Numbers(numbers))
}

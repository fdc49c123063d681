//! Columns to delimited text, formatted in parallel.

use std::io::{self, Write};
use std::ops::Range;

use arrow_array::ArrayRef;
use monobound::data::Series;
use rayon::prelude::*;

use super::protect::needs_protection;
use crate::arrow::Cells;
use crate::kept::Kept;

const PIECE_ROWS: usize = 2048;
/// Pieces formatted before any is written, which bounds the memory that a long table takes.
const PIECES_AT_ONCE: usize = 32;

/// Every kept column has to hold single values.
pub(crate) fn write(
    out: &mut impl Write,
    delimiter: u8,
    kept: &Kept,
    columns: &[(&str, &Series)],
    rows: usize,
    with_header: bool,
) -> io::Result<()> {
    if with_header {
        let mut header = Vec::new();
        for name in kept.fields.iter().map(|field| field.name().as_str()).chain(columns.iter().map(|&(name, _)| name)) {
            push_text(&mut header, name);
            header.push(delimiter);
        }
        end_row(&mut header, 0, delimiter);
        out.write_all(&header)?;
    }
    // Each piece is some rows of one run of the kept columns.
    let (mut pieces, mut above) = (Vec::new(), 0);
    let no_runs = [Vec::new()];
    for run in if kept.fields.is_empty() { &no_runs[..] } else { &kept.runs } {
        let length = run.first().map_or(rows, |array| array.len());
        for start in (0..length).step_by(PIECE_ROWS) {
            let count = PIECE_ROWS.min(length - start);
            let arrays: Vec<_> = run.iter().map(|array| array.slice(start, count)).collect();
            pieces.push((above + start..above + start + count, arrays));
        }
        above += length;
    }
    let format = |(rows, arrays): &(Range<usize>, Vec<ArrayRef>)| {
        let cells =
            kept.fields.iter().zip(arrays).map(|(field, array)| Cells::new(field, array).expect("single values"));
        let cells: Vec<_> = cells.collect();
        let mut text = Vec::with_capacity(rows.len() * (cells.len() + columns.len()) * 16);
        for row in rows.clone() {
            let start = text.len();
            for cells in &cells {
                push_text(&mut text, &cells.get(row - rows.start).unwrap_or_default());
                text.push(delimiter);
            }
            for (_, series) in columns {
                push_cell(&mut text, series, row);
                text.push(delimiter);
            }
            end_row(&mut text, start, delimiter);
        }
        text
    };
    for pieces in pieces.chunks(PIECES_AT_ONCE) {
        let texts: Vec<_> = pieces.par_iter().map(format).collect();
        texts.iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(())
}

/// Ends the row at `start`, each of whose cells has a delimiter after it.
fn end_row(text: &mut Vec<u8>, start: usize, delimiter: u8) {
    text.truncate(start.max(text.len().saturating_sub(1)));
    // A row of empty cells starts with `""`, so that no reader takes it for a blank line.
    if text[start..].iter().all(|&byte| byte == delimiter) {
        text.splice(start..start, *b"\"\"");
    }
    text.push(b'\n');
}

fn push_cell(text: &mut Vec<u8>, series: &Series, row: usize) {
    match series {
        Series::Numbers(numbers) => push_number(text, numbers[row]),
        Series::Counts(counts) => text.extend_from_slice(itoa::Buffer::new().format(counts[row]).as_bytes()),
        Series::Flags(flags) if flags[row] => text.extend_from_slice(b"true"),
        Series::Flags(_) => text.extend_from_slice(b"false"),
        Series::Text { codes, labels } => {
            if let Some(label) = labels.get(codes[row] as usize) {
                push_text(text, label);
            }
        }
    }
}

/// The shortest text that reads back as the same number. NaN is an empty cell.
pub(crate) fn push_number(text: &mut Vec<u8>, number: f64) {
    let whole = number as i32;
    if f64::from(whole).to_bits() == number.to_bits() {
        text.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
    } else if !number.is_nan() {
        let mut buffer = zmij::Buffer::new();
        let digits = buffer.format(number).as_bytes();
        text.extend_from_slice(digits.strip_suffix(b".0").unwrap_or(digits));
    }
}

/// Text as one cell that stays text. Every usual delimiter is quoted, since a spreadsheet may split at any of them.
fn push_text(text: &mut Vec<u8>, cell: &str) {
    let is_special = |byte| matches!(byte, b',' | b';' | b'\t' | b'|' | b'"' | b'\n' | b'\r');
    if cell.bytes().fold(cell.starts_with([' ', '\u{feff}', '\u{c}']), |found, byte| found | is_special(byte)) {
        return push_quoted(text, cell);
    }
    text.extend(needs_protection(cell).then_some(b'\''));
    text.extend_from_slice(cell.as_bytes());
}

pub(crate) fn push_quoted(text: &mut Vec<u8>, cell: &str) {
    text.push(b'"');
    text.extend(needs_protection(cell).then_some(b'\''));
    for part in cell.split_inclusive('"') {
        text.extend_from_slice(part.as_bytes());
        text.extend(part.ends_with('"').then_some(b'"'));
    }
    text.push(b'"');
}

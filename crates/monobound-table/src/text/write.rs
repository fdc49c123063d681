//! Columns to delimited text, formatted in parallel.

use std::io::{self, Write};

use monobound::data::Series;
use rayon::prelude::*;

use super::protect::needs_protection;

const PIECE_ROWS: usize = 2048;
/// Pieces formatted before any is written, which bounds the memory that a long table takes.
const PIECES_AT_ONCE: usize = 32;

pub(crate) fn write(
    out: &mut impl Write,
    delimiter: u8,
    columns: &[(&str, &Series)],
    rows: usize,
    with_header: bool,
) -> io::Result<()> {
    if with_header {
        let mut header = Vec::new();
        push_row(&mut header, delimiter, columns, |text, (name, _)| push_text(text, name));
        out.write_all(&header)?;
    }
    let format = |&start: &usize| {
        let mut text = Vec::with_capacity(PIECE_ROWS * columns.len() * 12);
        for row in start..rows.min(start + PIECE_ROWS) {
            push_row(&mut text, delimiter, columns, |text, (_, series)| push_cell(text, series, row));
        }
        text
    };
    let starts: Vec<_> = (0..rows).step_by(PIECE_ROWS).collect();
    for starts in starts.chunks(PIECES_AT_ONCE) {
        let pieces: Vec<_> = starts.par_iter().map(format).collect();
        pieces.iter().try_for_each(|piece| out.write_all(piece))?;
    }
    Ok(())
}

fn push_row<T>(text: &mut Vec<u8>, delimiter: u8, cells: &[T], push: impl Fn(&mut Vec<u8>, &T)) {
    let start = text.len();
    for cell in cells {
        push(text, cell);
        text.push(delimiter);
    }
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

//! Text to rows of cells.
//!
//! The usual CSV parsers drop blank lines and let a stray quote swallow the rows after it. This one keeps every
//! line's number, refuses broken quoting, and can say where a row ends without parsing up to it.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memchr2_iter};

use super::protect::unprotect;
use crate::error::{Fault, too_long};
use crate::{MAX_CELL_BYTES, MAX_ROW_BYTES};

/// How a sheet spells a formula that has no saved result. Text cannot look like this, since it is quoted.
pub(crate) const UNCALCULATED: &[u8] = b"=";
/// How a sheet spells a formula whose saved result may be out of date.
pub(crate) const STALE: &[u8] = b"!";
/// How a sheet spells a cell that is merged with the one on its left. Its text is empty.
pub(crate) const MERGED: &[u8] = b"<";

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// Whether a cell that starts with `"` runs to the matching `"`.
    pub quotes: bool,
    /// Whether the text is a sheet: its rows are counted rather than its lines, and they may differ in length.
    pub sheet: bool,
}

impl Dialect {
    /// Where the first row to end at or after `target` ends, given that a row starts at `start`. `None` if that
    /// takes more text to tell.
    pub fn row_end(self, text: &[u8], start: usize, target: usize) -> Option<usize> {
        let line_end = |from: usize| Some(from + memchr2(b'\n', b'\r', text.get(from..)?)?);
        let (mut at, mut end) = (start, line_end(target)?);
        while self.quotes
            && let Some(found) = memchr(b'"', &text[at..end])
        {
            let quote = at + found;
            at = if self.opens_cell(text, quote) { closing_quote(text, quote)? } else { quote } + 1;
            if at > end {
                end = line_end(at)?;
            }
        }
        match text[end..] {
            [b'\r'] => None,
            [b'\r', b'\n', ..] => Some(end + 2),
            _ => Some(end + 1),
        }
    }

    fn is_padding(self, byte: u8) -> bool {
        byte == b' ' && self.delimiter != b' '
    }

    fn ends_cell(self, byte: u8) -> bool {
        (byte == self.delimiter) | (byte == b'\n') | (byte == b'\r')
    }

    /// Whether only spaces stand between a quote and the start of its cell.
    fn opens_cell(self, text: &[u8], quote: usize) -> bool {
        self.quotes && text[..quote].iter().rfind(|&&byte| !self.is_padding(byte)).is_none_or(|&b| self.ends_cell(b))
    }

    /// One bit for each of the next 64 bytes that is a quote or ends a cell. The compiler vectorises this.
    fn landmarks(self, text: &[u8]) -> u64 {
        let mut flags = [0_u8; 64];
        let flag = |(flag, &byte): (&mut u8, &u8)| *flag = u8::from(self.ends_cell(byte) | (byte == b'"'));
        match text.first_chunk::<64>() {
            Some(block) => flags.iter_mut().zip(block).for_each(flag),
            None => flags.iter_mut().zip(text).for_each(flag),
        }
        // The product gathers the low bits of eight bytes into its top byte.
        let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | gather(eight))
    }
}

/// The quote that closes the one at `open`. Inside, a doubled quote stands for one.
fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// The number of line ends, of any of the three kinds.
pub(super) fn line_breaks(text: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}

/// One row. Offsets fit 32 bits, since a piece of text is at most some megabytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    /// The line on which it starts, counted from 1 within its piece.
    pub line: u32,
    /// Its first entry in [`Records::edges`].
    first: u32,
    pub width: u32,
}

/// A piece of text, split up as far as its first fault.
pub(super) struct Records<'a> {
    text: &'a str,
    pub dialect: Dialect,
    /// For each row, where each cell starts, and then one more than where the last cell ends.
    edges: Vec<u32>,
    pub rows: Vec<Row>,
    pub lines: u64,
    /// What stopped the split, and the position of its cell in the row.
    pub fault: Option<(Fault, usize)>,
}

impl<'a> Records<'a> {
    pub fn split(text: &'a str, dialect: Dialect) -> Self {
        let edges = Vec::with_capacity(text.len() / 3);
        let mut records = Self { text, dialect, edges, rows: Vec::new(), lines: 0, fault: None };
        let mut at = 0;
        while at < text.len() && records.fault.is_none() {
            let (first, line) = (records.edges.len(), records.lines + 1);
            match records.split_row(at) {
                Ok(next) => {
                    let width = (records.edges.len() - first - 1) as u32;
                    records.rows.push(Row { line: line as u32, first: first as u32, width });
                    at = next;
                }
                Err(fault) => records.fault = Some((fault.on_line(line), records.edges.len() - first - 1)),
            }
        }
        records
    }

    /// Notes the cells of the row at `start`, and returns where the next row starts.
    fn split_row(&mut self, start: usize) -> Result<usize, Fault> {
        let (text, dialect, first) = (self.text.as_bytes(), self.dialect, self.edges.len());
        self.edges.push(start as u32);
        let (mut base, mut landmarks, mut spans_lines) = (start, dialect.landmarks(&text[start..]), false);
        let end = loop {
            if landmarks == 0 {
                base += 64;
                let Some(rest) = text.get(base..) else { break text.len() };
                landmarks = dialect.landmarks(rest);
                continue;
            }
            let at = base + landmarks.trailing_zeros() as usize;
            landmarks &= landmarks - 1;
            if text[at] == dialect.delimiter {
                self.edges.push(at as u32 + 1);
            } else if text[at] != b'"' {
                break at;
            } else if dialect.opens_cell(text, at) {
                // Most often the very next landmark closes the cell.
                let next = base + landmarks.trailing_zeros() as usize;
                if landmarks != 0 && text[next] == b'"' && text.get(next + 1).is_some_and(|&b| dialect.ends_cell(b)) {
                    landmarks &= landmarks - 1;
                } else {
                    (base, spans_lines) = (self.after_quoted(at)?, true);
                    landmarks = dialect.landmarks(&text[base..]);
                }
            }
        };
        self.edges.push(end as u32 + 1);
        if end - start > MAX_CELL_BYTES {
            self.check_lengths(first)?;
        }
        self.lines += 1 + if spans_lines && !dialect.sheet { line_breaks(&text[start..end]) } else { 0 };
        Ok(end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 })
    }

    /// Where the quoted cell that opens at `open` ends.
    fn after_quoted(&self, open: usize) -> Result<usize, Fault> {
        let text = self.text.as_bytes();
        let broken = |what: &str| {
            Fault::new(format!(
                "{what}; close it, double any quote inside the cell, or pass --no-quotes if quotes are ordinary text"
            ))
        };
        let close = match closing_quote(text, open) {
            Some(close) if close - open <= MAX_CELL_BYTES => close,
            None if text.len() - open <= MAX_CELL_BYTES => return Err(broken("a quote is never closed")),
            _ if self.dialect.sheet => return Err(too_long("cell", MAX_CELL_BYTES)),
            _ => {
                let limit = MAX_CELL_BYTES >> 20;
                return Err(broken(&format!("a quote is not closed within the limit of {limit} MiB for a cell")));
            }
        };
        match text[close + 1..].iter().find(|&&byte| !self.dialect.is_padding(byte)) {
            Some(&byte) if !self.dialect.ends_cell(byte) => Err(broken("a quote is not closed at the end of its cell")),
            _ => Ok(close + 1),
        }
    }

    /// Refuses the row whose edges start at `first` if it is over a limit, and leaves the culprit as its last cell.
    fn check_lengths(&mut self, first: usize) -> Result<(), Fault> {
        let start = self.edges[first];
        for cell in first..self.edges.len() - 1 {
            let end = self.edges[cell + 1] - 1;
            let fault = match ((end - self.edges[cell]) as usize, (end - start) as usize) {
                (bytes, _) if bytes > MAX_CELL_BYTES => too_long("cell", MAX_CELL_BYTES),
                (_, bytes) if bytes > MAX_ROW_BYTES => too_long("row", MAX_ROW_BYTES),
                _ => continue,
            };
            self.edges.truncate(cell + 1);
            return Err(fault);
        }
        Ok(())
    }

    /// Where a row starts in the text.
    pub fn offset(&self, row: Row) -> usize {
        self.edges[row.first as usize] as usize
    }

    #[inline]
    fn span(&self, row: Row, position: usize) -> std::ops::Range<usize> {
        let edge = row.first as usize + position;
        if position < row.width as usize { self.edges[edge] as usize..self.edges[edge + 1] as usize - 1 } else { 0..0 }
    }

    /// A cell as the file has it, quotes and all. Past the end of the row it is empty.
    #[inline]
    pub fn raw(&self, row: Row, position: usize) -> &'a [u8] {
        &self.text.as_bytes()[self.span(row, position)]
    }

    /// Eight bytes from the start of a cell, if the text has as many, and the cell's length.
    #[inline]
    pub fn window(&self, row: Row, position: usize) -> Option<([u8; 8], usize)> {
        let span = self.span(row, position);
        Some((*self.text.as_bytes().get(span.start..)?.first_chunk()?, span.len()))
    }

    /// A cell's text.
    pub fn cell(&self, row: Row, position: usize) -> Cow<'a, str> {
        let raw = &self.text[self.span(row, position)];
        match raw.trim_matches(' ').strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) if self.dialect.quotes && inner.contains('"') => unprotect(inner).replace("\"\"", "\"").into(),
            Some(inner) if self.dialect.quotes => unprotect(inner).into(),
            _ if self.dialect.sheet && raw.as_bytes() == MERGED => Cow::default(),
            _ => unprotect(raw).into(),
        }
    }

    /// Whether a cell is a sheet's own number, and not text.
    #[inline]
    pub fn is_typed(&self, row: Row, position: usize) -> bool {
        self.dialect.sheet && !self.raw(row, position).starts_with(b"\"")
    }

    /// The number of cells up to the last one that is not blank.
    pub fn extent(&self, row: Row) -> usize {
        (0..row.width as usize).rfind(|&position| !self.cell(row, position).trim().is_empty()).map_or(0, |at| at + 1)
    }

    /// Whether a row has nothing but delimiters and spaces. In text, a written `""` is something.
    #[inline]
    pub fn is_bare(&self, row: Row) -> bool {
        if self.dialect.sheet {
            return self.extent(row) == 0;
        }
        (0..row.width as usize).all(|position| self.raw(row, position).trim_ascii().is_empty())
    }
}

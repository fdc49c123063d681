//! The rows below the header, parsed in parallel.

use rayon::prelude::*;

use super::buffer::Buffer;
use super::ending::Ending;
use super::layout::{Layout, Piece};
use super::records::Dialect;
use crate::error::Fault;
use crate::reader::{Plan, Rows};
use crate::table::Part;

/// One task's share of text: small enough to stay in cache while its columns are read one by one.
const PIECE_BYTES: usize = 1 << 18;
const MAX_CHUNK_BYTES: usize = 16 << 20;

pub(super) struct TextRows {
    buffer: Buffer,
    layout: Layout,
    chunk_bytes: usize,
    ending: Ending,
    /// Whether quotes are followed when the text is cut into pieces.
    cuts_with_care: bool,
}

impl TextRows {
    pub fn new(buffer: Buffer, layout: Layout, chunk_bytes: usize) -> Self {
        Self {
            buffer,
            layout,
            chunk_bytes: chunk_bytes.min(MAX_CHUNK_BYTES),
            ending: Ending::default(),
            cuts_with_care: false,
        }
    }

    /// Parses the next chunk, and tells where it ends.
    fn parse(&mut self, plan: &Plan) -> Result<(Vec<Result<Piece, Fault>>, usize), Fault> {
        let dialect = Dialect { quotes: self.layout.dialect.quotes && self.cuts_with_care, ..self.layout.dialect };
        let (mut spans, mut end) = (Vec::new(), 0);
        while spans.is_empty() || end < self.chunk_bytes.min(self.buffer.text.len()) {
            let start = end;
            end = self.buffer.cut(start, PIECE_BYTES.min(self.chunk_bytes), dialect)?;
            self.buffer.fill(end + 1)?;
            spans.push(start..end);
        }
        let (text, layout) = (&self.buffer.text, &self.layout);
        Ok((spans.into_par_iter().map(|span| layout.parse(&text[span], plan)).collect(), end))
    }
}

impl Rows for TextRows {
    fn read(&mut self, plan: &Plan) -> Result<Vec<Part>, Fault> {
        // Following quotes is work for one thread, and few files have a line end inside a cell. A cut at one leaves the
        // piece before it with an unclosed quote, so it cannot go unnoticed.
        let (mut pieces, mut end) = self.parse(plan)?;
        if !self.cuts_with_care && pieces.iter().any(Result::is_err) {
            self.cuts_with_care = true;
            (pieces, end) = self.parse(plan)?;
        }
        // Each piece went by its own first amount, and has to go by the column's.
        if self.layout.adopt_currencies(pieces.iter().flatten()) {
            (pieces, end) = self.parse(plan)?;
        }
        let missing = |lines: Vec<u64>| (!lines.is_empty()).then(|| Part::missing(plan, lines));
        let (mut parts, mut above) = (Vec::new(), self.buffer.lines);
        for piece in pieces {
            let Piece { mut part, lines, ending, .. } = piece.map_err(|fault| fault.below(above))?;
            part.lines.iter_mut().for_each(|line| *line += above);
            parts.extend(missing(self.ending.append(ending, above)));
            parts.push(part);
            above += lines;
        }
        self.buffer.consume(end, above - self.buffer.lines);
        if self.is_done() {
            parts.extend(missing(self.ending.finish()?));
        }
        Ok(parts)
    }

    fn skipped(&self) -> usize {
        self.ending.skipped()
    }

    fn is_done(&self) -> bool {
        self.buffer.is_done()
    }

    fn fraction_read(&self) -> Option<f64> {
        self.buffer.fraction_read()
    }
}

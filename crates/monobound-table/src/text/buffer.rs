//! A window on a stream of text, which is cut only between rows.

use super::records::{Dialect, line_breaks};
use crate::MAX_ROW_BYTES;
use crate::error::Fault;

/// Text that arrives a block at a time.
pub(crate) trait Blocks: Send {
    /// Appends the next block, and tells whether more may follow.
    fn append_to(&mut self, text: &mut String) -> Result<bool, Fault>;

    fn fraction_read(&self) -> Option<f64>;
}

pub(super) struct Buffer {
    blocks: Box<dyn Blocks>,
    more: bool,
    /// What has arrived and is not yet parsed. It starts at the start of a row.
    pub text: String,
    /// The number of lines above `text`.
    pub lines: u64,
}

impl Buffer {
    pub fn new(blocks: impl Blocks + 'static) -> Self {
        Self { blocks: Box::new(blocks), more: true, text: String::new(), lines: 0 }
    }

    /// Reads until there are so many bytes, or the stream ends.
    pub fn fill(&mut self, bytes: usize) -> Result<(), Fault> {
        while self.more && self.text.len() < bytes {
            // A block that fails has appended all that was good, so the fault is on the last line.
            let outcome = self.blocks.append_to(&mut self.text);
            self.more = outcome.map_err(|fault| fault.below(self.lines + line_breaks(self.text.as_bytes())))?;
        }
        Ok(())
    }

    /// The first end of a row that is at least `bytes` after `start`, where a row starts.
    pub fn cut(&mut self, start: usize, bytes: usize, dialect: Dialect) -> Result<usize, Fault> {
        let target = start + bytes;
        self.fill(target + 1)?;
        loop {
            match dialect.row_end(self.text.as_bytes(), start, target) {
                Some(end) => return Ok(end),
                // Reading on would not help. The parser will say what is wrong with a row this long.
                None if !self.more || self.text.len() > target + MAX_ROW_BYTES + 2 => return Ok(self.text.len()),
                None => self.fill(self.text.len() + 1)?,
            }
        }
    }

    pub fn consume(&mut self, bytes: usize, lines: u64) {
        self.text.drain(..bytes);
        self.lines += lines;
    }

    pub fn is_done(&self) -> bool {
        !self.more && self.text.is_empty()
    }

    pub fn fraction_read(&self) -> Option<f64> {
        self.blocks.fraction_read()
    }
}

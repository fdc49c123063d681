//! Delimited text. Bytes are decoded, cut into pieces at the ends of rows, and parsed a piece to a thread.

mod buffer;
mod decode;
mod digits;
mod ending;
mod head;
mod layout;
mod protect;
mod records;
mod rows;
mod write;

pub(crate) use buffer::Blocks;
pub(crate) use decode::Decoded;
pub(crate) use head::TextFile;
pub(crate) use records::{MERGED, STALE, UNCALCULATED};
pub(crate) use write::{push_number, push_quoted, write};

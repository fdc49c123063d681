//! Delimited text. Bytes are decoded, cut into pieces at the ends of rows, and parsed a piece to a thread.

mod buffer;
mod decode;
mod head;
mod protect;
mod records;
mod rows;
mod write;

pub(crate) use decode::Decoded;
pub(crate) use head::TextFile;
pub(crate) use write::write;

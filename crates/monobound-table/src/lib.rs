//! Tables for monobound: CSV, TSV, Parquet and xlsx in; CSV, TSV and Parquet out.
//!
//! A [`Reader`] finds the header, takes a [`Request`] for some columns, and yields them as one [`Table`] or as a
//! stream of them. A [`Writer`] takes columns of results, and replaces its file only once all of them are written.
//!
//! ```
//! use monobound::data::{Column, Kind};
//! use monobound_table::{ReadOptions, Reader, Request};
//!
//! let text = "Loans in May\n\nID;Income\n007;1.250,50 €\n";
//! let reader = Reader::from_text("loans.csv", text.as_bytes(), &ReadOptions::default())?;
//! let table = reader.read_all(&Request { columns: vec![("income".into(), Kind::Number)], keep: vec![] })?;
//! assert!(matches!(table.batch().column("income")?, Column::Numbers([1250.5])));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod arrow;
mod currency;
mod error;
mod format;
mod kept;
mod number;
mod options;
mod parquet;
mod reader;
mod request;
mod table;
mod text;
mod workbook;
mod writer;

pub use error::Error;
pub use options::{Decimal, EmptyRows, ReadOptions};
pub use reader::{Chunks, Reader};
pub use request::Request;
pub use table::{Table, Unread};
pub use writer::Writer;

/// The most bytes that one cell may hold.
pub const MAX_CELL_BYTES: usize = 1 << 20;
/// The most bytes that one row of a text file or a sheet may hold.
pub const MAX_ROW_BYTES: usize = 8 << 20;
/// The most columns that a text file may have.
pub const MAX_COLUMNS: usize = 100_000;

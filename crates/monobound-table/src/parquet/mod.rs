//! Parquet, through its column readers and writers. Arrow would add a copy, and much of the build time.

mod column;
mod read;
mod shared_file;
mod value;
mod write;

use parquet::errors::ParquetError;

pub(crate) use self::read::ParquetFile;
pub(crate) use self::write::ParquetWriter;
use crate::error::{Fault, damaged};

const FORMAT: &str = "a Parquet file";

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        damaged(FORMAT, error)
    }
}

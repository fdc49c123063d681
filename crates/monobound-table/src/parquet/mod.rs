//! Parquet files, and folders of them, through Arrow.

mod folder;
mod part;
mod read;
mod shared_file;
mod write;

use arrow_schema::ArrowError;
use parquet::errors::ParquetError;

pub(crate) use self::read::ParquetTable;
pub(crate) use self::write::ParquetWriter;
use crate::error::{Fault, damaged};

const FORMAT: &str = "a Parquet file";

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        damaged(FORMAT, error)
    }
}

impl From<ArrowError> for Fault {
    fn from(error: ArrowError) -> Self {
        damaged(FORMAT, error)
    }
}

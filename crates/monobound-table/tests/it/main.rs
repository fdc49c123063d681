//! The table crate, through its public interface.

mod numbers;
mod parquet;
mod properties;
mod refusals;
mod saved_files;
mod support;
mod workbooks;
mod writing;

//! Telling a file's format from its name.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// Delimited text, with the delimiter that the name suggests.
    Text(u8),
    Parquet,
    Workbook,
    /// A format that is neither read nor written here, and that would be nonsense as text.
    Foreign,
}

impl Format {
    /// Any unknown extension is text, as is none at all: pipes and devices have such names.
    pub fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "tsv" | "tab" => Self::Text(b'\t'),
            "parquet" | "parq" | "pq" => Self::Parquet,
            "xlsx" | "xlsm" => Self::Workbook,
            "xls" | "xlsb" | "ods" | "numbers" | "json" | "jsonl" | "feather" | "arrow" | "sas7bdat" | "dta"
            | "sav" | "gz" | "bz2" | "xz" | "zst" | "zip" => Self::Foreign,
            _ => Self::Text(b','),
        }
    }
}

/// Whether a path stands for standard input or output.
pub(crate) fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

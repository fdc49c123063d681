//! Telling a file's format from its name.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// Delimited text, with the delimiter that the name suggests.
    Text(u8),
    /// Text in a gzip or Zstandard file.
    Packed(Codec, u8),
    Parquet,
    Workbook,
    /// A format that is neither read nor written here, and that would be nonsense as text.
    Foreign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Gzip,
    Zstandard,
}

impl Format {
    /// Any unknown extension is text, as is none at all: pipes and devices have such names.
    pub fn of(path: &Path) -> Self {
        let packed = |codec| match Self::of(&path.with_extension("")) {
            Self::Text(delimiter) => Self::Packed(codec, delimiter),
            _ => Self::Foreign,
        };
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "tsv" | "tab" => Self::Text(b'\t'),
            "parquet" | "parq" | "pq" => Self::Parquet,
            "xlsx" | "xlsm" => Self::Workbook,
            "gz" | "gzip" => packed(Codec::Gzip),
            "zst" | "zstd" => packed(Codec::Zstandard),
            "xls" | "xlsb" | "ods" | "numbers" | "json" | "jsonl" | "feather" | "arrow" | "sas7bdat" | "dta"
            | "sav" | "tar" | "bz2" | "xz" | "zip" => Self::Foreign,
            _ => Self::Text(b','),
        }
    }
}

/// Whether a path stands for standard input or output.
pub(crate) fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

//! The options that settle what a file leaves open.

use monobound::Model;
use monobound::data::Notation;
use monobound::search::Ensemble;

/// How to read a table. The defaults work it out from the file, and refuse what could be read in two ways.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
pub struct ReadOptions {
    /// The character between cells, or "tab" (detected by default)
    #[cfg_attr(feature = "clap", arg(long, value_name = "CHAR", value_parser = delimiter, help_heading = HEADING))]
    pub delimiter: Option<u8>,
    /// The decimal mark (detected by default)
    #[cfg_attr(feature = "clap", arg(long, value_name = "MARK", help_heading = HEADING))]
    pub decimal: Option<Decimal>,
    /// The text encoding, such as utf-8, windows-1252 or utf-16le (detected by default)
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME", help_heading = HEADING))]
    pub encoding: Option<String>,
    /// The sheet of a workbook that has several, by name or by number from 1
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME", help_heading = HEADING))]
    pub sheet: Option<String>,
    /// The line that holds the column names, from 1 (detected by default)
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = HEADING))]
    pub header_row: Option<std::num::NonZeroU64>,
    /// What to do with rows whose cells are all empty, such as ",,,"
    #[cfg_attr(feature = "clap", arg(long, value_name = "ACTION", help_heading = HEADING))]
    pub empty_rows: Option<EmptyRows>,
    /// More cells that stand for a missing value, such as -999,unknown. A model keeps those of its fit
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true, help_heading = HEADING)
    )]
    pub missing: Vec<String>,
    /// Read 12% as 12 rather than 0.12. A model keeps this from its fit
    #[cfg_attr(feature = "clap", arg(long, help_heading = HEADING))]
    pub percent_points: bool,
    /// Read quotation marks as ordinary characters
    #[cfg_attr(feature = "clap", arg(long, help_heading = HEADING))]
    pub no_quotes: bool,
    /// About how many rows a chunk holds. It changes nothing that is read.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub chunk_rows: Option<usize>,
}

impl ReadOptions {
    /// The options for reading back what a [`Writer`](crate::Writer) wrote, which leave no room for doubt.
    pub fn as_written() -> Self {
        Self {
            decimal: Some(Decimal::Point),
            encoding: Some("utf-8".to_owned()),
            empty_rows: Some(EmptyRows::Keep),
            ..Self::default()
        }
    }

    /// The options that change what a cell means, for [`Model::with_notation`].
    pub fn notation(&self) -> Notation {
        Notation::new(&self.missing, self.percent_points)
    }

    /// These options, and those that a model's training table was read with.
    #[must_use]
    pub fn for_model(&self, model: &Model) -> Self {
        let kept = model.encoder().notation();
        let missing = [&self.missing[..], &kept.missing].concat();
        Self { missing, percent_points: self.percent_points || kept.percent_points, ..self.clone() }
    }

    pub(crate) fn chunk_rows(&self) -> usize {
        self.chunk_rows.unwrap_or(1 << 16).max(1)
    }
}

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// What a row of empty cells stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum EmptyRows {
    /// Each is a row whose values are all missing
    Keep,
    /// They are only spacing
    Skip,
}

#[cfg(feature = "clap")]
const HEADING: &str = "Reading the table";

#[cfg(feature = "clap")]
fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => Err("give one ASCII character, such as ';', or the word tab"),
    }
}

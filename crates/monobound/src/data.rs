//! Tables as the library sees them: borrowed columns in, owned columns out.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The code of a missing value in a text column.
pub const NO_LABEL: u32 = u32::MAX;

/// How the library wants a column read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Quantities.
    Number,
    /// Labels: categories, grades or the classes of a target.
    Text,
    /// Quantities among which some cells are words, a feature's codes. Each number may come as its plain spelling.
    Mixed,
}

/// One borrowed column. Each form serves for either [`Kind`]: numbers can be labels, and labels can spell numbers.
#[derive(Clone, Copy, Debug)]
pub enum Column<'a> {
    /// Numbers, with NaN for a missing one.
    Numbers(&'a [f64]),
    /// Text from a source that has its own missing value, as a dictionary. `NA` is a label like any other.
    Text {
        /// Each row's position in `labels`, or [`NO_LABEL`].
        codes: &'a [u32],
        /// The texts, of which some may be unused.
        labels: &'a [String],
    },
    /// The same from a source that has nothing but text, such as a CSV file. A cell that [spells a missing
    /// value](is_missing) is one, unless the model knows it as a label.
    Cells {
        /// Each row's position in `labels`, or [`NO_LABEL`].
        codes: &'a [u32],
        /// The texts, of which some may be unused.
        labels: &'a [String],
    },
}

impl Column<'_> {
    fn rows(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text { codes, .. } | Self::Cells { codes, .. } => codes.len(),
        }
    }
}

/// Borrowed columns of one length, found by name.
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    columns: Vec<(&'a str, Column<'a>)>,
}

impl<'a> Batch<'a> {
    /// Gathers named columns.
    ///
    /// # Errors
    /// When the columns differ in length.
    pub fn new(columns: impl IntoIterator<Item = (&'a str, Column<'a>)>) -> Result<Self> {
        let batch = Self { columns: columns.into_iter().collect() };
        let rows = batch.rows();
        match batch.columns.iter().find(|(_, column)| column.rows() != rows) {
            Some((name, column)) => {
                Err(Error::in_column(name, format!("has {} rows, but the first column has {rows}", column.rows())))
            }
            None => Ok(batch),
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.rows())
    }

    /// Just these rows.
    ///
    /// # Panics
    /// When they pass the end of the batch.
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        let slice = |&(name, column): &(&'a str, Column<'a>)| match column {
            Column::Numbers(numbers) => (name, Column::Numbers(&numbers[rows.clone()])),
            Column::Text { codes, labels } => (name, Column::Text { codes: &codes[rows.clone()], labels }),
            Column::Cells { codes, labels } => (name, Column::Cells { codes: &codes[rows.clone()], labels }),
        };
        Self { columns: self.columns.iter().map(slice).collect() }
    }

    /// The column of this name.
    ///
    /// # Errors
    /// When no column has the name, or several do.
    pub fn column(&self, name: &str) -> Result<Column<'a>> {
        let mut matches = self.columns.iter().filter(|(candidate, _)| *candidate == name);
        match (matches.next(), matches.next()) {
            (Some(&(_, column)), None) => Ok(column),
            (Some(_), Some(_)) => Err(Error::in_column(name, "appears twice; rename or drop one of the two")),
            (None, _) => Err(Error::in_column(name, "is not in the data; add it, or correct its name")),
        }
    }
}

/// One owned column of results.
#[derive(Clone, Debug, PartialEq)]
pub enum Series {
    /// Numbers, with NaN for an empty cell.
    Numbers(Vec<f64>),
    /// Counts.
    Counts(Vec<u64>),
    /// True or false.
    Flags(Vec<bool>),
    /// Text, as a dictionary.
    Text {
        /// Each row's position in `labels`, or [`NO_LABEL`] for an empty cell.
        codes: Vec<u32>,
        /// The texts that occur.
        labels: Vec<String>,
    },
}

impl Series {
    /// A column of text, with `None` for an empty cell.
    pub(crate) fn texts(cells: impl Iterator<Item = Option<String>>) -> Self {
        let mut labels = IndexSet::new();
        let codes = cells.map(|cell| cell.map_or(NO_LABEL, |text| labels.insert_full(text).0 as u32)).collect();
        Self::Text { codes, labels: labels.into_iter().collect() }
    }
}

pub(crate) const MISSING_WORDS: [&str; 10] = ["", "NA", "N/A", "?", "null", "\\N", ".", "#N/A", "NaN", "<NA>"];

/// Whether a cell's text is empty or spells a missing value, in any letter case: as people and R do (`NA`, `N/A`, `?`),
/// or SQL (`null`, `\N`), SAS and Stata (`.`), Excel (`#N/A`) or pandas (`NaN`, `<NA>`, `NaT`).
pub fn is_missing(text: &str) -> bool {
    let text = text.trim();
    // Nat is a name.
    text == "NaT" || MISSING_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// What a table's cells mean, where the table itself cannot show it. A model [keeps](crate::Model::with_notation) that
/// of its training table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Notation {
    /// More cells that stand for a missing value, such as `-999`.
    pub missing: Vec<String>,
    /// Whether `12%` is 12 rather than 0.12. Only a file's reader takes such a cell as a number.
    pub percent_points: bool,
}

impl Notation {
    /// The order of the `missing` cells and the spaces around them do not count.
    pub fn new(missing: &[String], percent_points: bool) -> Self {
        let mut missing = Vec::from_iter(missing.iter().map(|cell| cell.trim().to_owned()));
        missing.sort();
        missing.dedup();
        Self { missing, percent_points }
    }

    /// Whether it adds nothing to the usual reading.
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// Whether a cell is one of the `missing`: by its text in any letter case, or by the number that it spells.
    pub fn names_missing(&self, cell: &str) -> bool {
        let cell = cell.trim();
        self.missing.iter().any(|named| named.eq_ignore_ascii_case(cell))
            || self.missing_numbers().any(|number| cell.parse() == Ok(number))
    }

    /// Those of the `missing` that are numbers.
    pub fn missing_numbers(&self) -> impl Iterator<Item = f64> {
        self.missing.iter().filter_map(|named| named.parse().ok())
    }
}

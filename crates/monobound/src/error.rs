//! What can go wrong, in words that a user can act on.

/// The result of a call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Each message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The spec is malformed or contradicts itself.
    #[error("{0}")]
    Spec(String),
    /// The data does not fit the spec or the model.
    #[error("{}{problem}", place(*row, column.as_deref()))]
    Data {
        /// The offending row of the batch, from 0.
        row: Option<usize>,
        /// The offending column.
        column: Option<String>,
        /// What is wrong, and what to do about it.
        problem: String,
    },
    /// An option is out of range, or does not suit the model.
    #[error("{0}")]
    Option(String),
    /// A model file is damaged, edited or from a newer release.
    #[error("{0}")]
    ModelFile(String),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// An outside ensemble failed to score a batch.
    #[error(transparent)]
    Ensemble(Box<dyn std::error::Error + Send + Sync>),
    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// A problem with a whole column.
    pub fn in_column(column: &str, problem: impl Into<String>) -> Self {
        Self::Data { row: None, column: Some(column.to_owned()), problem: problem.into() }
    }

    /// A problem with one value.
    pub fn in_cell(row: usize, column: &str, problem: impl Into<String>) -> Self {
        Self::Data { row: Some(row), column: Some(column.to_owned()), problem: problem.into() }
    }

    /// The same error, for a batch that was a slice starting after this many rows.
    #[must_use]
    pub fn after_rows(mut self, rows: usize) -> Self {
        if let Self::Data { row: Some(row), .. } = &mut self {
            *row += rows;
        }
        self
    }

    /// A problem with the table as a whole.
    pub fn in_table(problem: impl Into<String>) -> Self {
        Self::Data { row: None, column: None, problem: problem.into() }
    }
}

fn place(row: Option<usize>, column: Option<&str>) -> String {
    match (row, column) {
        (Some(row), Some(column)) => format!("row {}, column {column:?}: ", row + 1),
        (Some(row), None) => format!("row {}: ", row + 1),
        (None, Some(column)) => format!("column {column:?}: "),
        (None, None) => String::new(),
    }
}

//! What can go wrong with a table, and where in the file.

use std::cell::Cell;
use std::sync::{Arc, Once, OnceLock};
use std::{fmt, io, panic};

/// Why a table could not be read or written. Each message names the place, the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The table is malformed or ambiguous, or does not suit the request.
    #[error("{place}: {problem}")]
    Table {
        /// The file, with the line and the column where they are known.
        place: String,
        /// What is wrong, and what to do about it.
        problem: String,
    },
    /// A file could not be read or written.
    #[error("cannot {action} {file}: {cause}")]
    Io {
        /// `read` or `write`.
        action: &'static str,
        /// The file's name.
        file: String,
        /// What the system said.
        cause: io::Error,
    },
    /// An error of the library's that has no place in the table.
    #[error(transparent)]
    Library(#[from] monobound::Error),
}

impl Error {
    /// Whether whatever read our output has gone away, as `head` does. A command should then end quietly.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Io { cause, .. } | Self::Library(monobound::Error::Io(cause))
            if cause.kind() == io::ErrorKind::BrokenPipe)
    }
}

/// A problem as the code that meets it sees it, before [`Origin`] adds the file.
#[derive(Debug)]
pub(crate) enum Fault {
    Table { line: Option<u64>, column: Option<String>, problem: String },
    Io(io::Error),
}

impl Fault {
    pub fn new(problem: impl Into<String>) -> Self {
        Self::Table { line: None, column: None, problem: problem.into() }
    }

    pub fn on_line(mut self, number: u64) -> Self {
        if let Self::Table { line, .. } = &mut self {
            *line = Some(number);
        }
        self
    }

    pub fn in_column(mut self, name: &str) -> Self {
        if let Self::Table { column, .. } = &mut self {
            *column = Some(name.to_owned());
        }
        self
    }

    /// Turns a line counted within a piece of the file into a line of the file.
    pub fn below(mut self, lines: u64) -> Self {
        if let Self::Table { line: Some(line), .. } = &mut self {
            *line += lines;
        }
        self
    }
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

/// A file as messages name it.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub file: String,
    /// What its user counts: `line` or `row`.
    pub unit: &'static str,
    /// The code page that the text is being read in, once one has been guessed.
    pub guessed_encoding: Arc<OnceLock<&'static str>>,
}

impl Origin {
    pub fn new(file: impl fmt::Display, unit: &'static str) -> Self {
        Self { file: file.to_string(), unit, guessed_encoding: Arc::default() }
    }

    pub fn reading(&self, fault: impl Into<Fault>) -> Error {
        self.error("read", fault.into())
    }

    pub fn writing(&self, fault: impl Into<Fault>) -> Error {
        self.error("write", fault.into())
    }

    fn error(&self, action: &'static str, fault: Fault) -> Error {
        match fault {
            Fault::Io(cause) => Error::Io { action, file: self.file.clone(), cause },
            Fault::Table { line, column, mut problem } => {
                // A message that quotes anything but ASCII may be quoting a wrong guess.
                let is_suspect = !problem.is_ascii() && !problem.contains("--encoding");
                if let Some(encoding) = self.guessed_encoding.get().filter(|_| is_suspect) {
                    problem += &format!(". If the file is not in {encoding}, as was guessed, name its --encoding");
                }
                let line = line.map(|line| format!(", {} {line}", self.unit)).unwrap_or_default();
                let column = column.map(|name| format!(", column {}", quote(&name))).unwrap_or_default();
                Error::Table { place: format!("{}{line}{column}", self.file), problem }
            }
        }
    }
}

/// A user's text for a message: quoted, with control characters escaped, and cut short if it is long.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The first few of some names, for a message.
pub(crate) fn list(names: &[String]) -> String {
    const SHOWN: usize = 12;
    let shown = names.iter().take(SHOWN).map(|name| quote(name)).collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}

/// The refusal of a cell or a row that is over its limit.
pub(crate) fn too_long(what: &str, limit: usize) -> Fault {
    Fault::new(format!("a {what} is longer than the limit of {} MiB; shorten it or remove its column", limit >> 20))
}

/// The refusal of a file that its format's decoder cannot make sense of.
pub(crate) fn damaged(format: &str, cause: impl fmt::Display) -> Fault {
    Fault::new(format!("is damaged, cut short or not really {format} ({cause}); copy or export it again"))
}

/// Runs a decoder that may panic on a damaged file, and turns the panic into a refusal.
pub(crate) fn guarded<T>(format: &str, decode: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    thread_local!(static GUARDED: Cell<bool> = const { Cell::new(false) });
    // The refusal is the whole report, so these panics, and only these, are not printed.
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !GUARDED.get() {
                report(info)
            }
        }));
    });
    let outer = GUARDED.replace(true);
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(decode));
    GUARDED.set(outer);
    outcome.unwrap_or_else(|_| Err(damaged(format, "its contents contradict each other")))
}

/// The refusal of a file with nothing in it.
pub(crate) fn empty() -> Fault {
    Fault::new("is empty; a table needs a row of column names, with its data below")
}

//! The columns that were read, and how they are put together from parts of a file.

use indexmap::IndexSet;
use monobound::data::{Batch, Column, NO_LABEL, Series, is_missing};

use crate::Error;
use crate::error::{Fault, Origin};
use crate::number::{Refusal, Style, flag};
use crate::request::{Role, Wanted};

/// Some rows of the requested columns.
#[derive(Clone, Debug)]
pub struct Table {
    origin: Origin,
    lines: Vec<u64>,
    columns: Vec<(String, Series)>,
    kept: Vec<(String, Series)>,
}

impl Table {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// The columns for the library, under the requested names.
    pub fn batch(&self) -> Batch<'_> {
        Batch::new(self.columns()).expect("a table's columns have one length")
    }

    /// The same columns one by one, in the order requested.
    pub fn columns(&self) -> impl Iterator<Item = (&str, Column<'_>)> {
        self.columns.iter().map(|(name, series)| match series {
            Series::Numbers(numbers) => (name.as_str(), Column::Numbers(numbers)),
            Series::Text { codes, labels } => (name.as_str(), Column::Text { codes, labels }),
            Series::Counts(_) | Series::Flags(_) => unreachable!("only kept columns hold counts or flags"),
        })
    }

    /// The columns to carry to the output, as the file had them.
    pub fn kept(&self) -> &[(String, Series)] {
        &self.kept
    }

    /// Gives an error of the library's about [`Self::batch`] its file, line and column.
    pub fn locate(&self, error: monobound::Error) -> Error {
        match error {
            monobound::Error::Data { row, column, problem } => {
                let line = row.and_then(|row| self.lines.get(row).copied());
                self.origin.reading(Fault::Table { line, column, problem })
            }
            other => Error::Library(other),
        }
    }
}

/// Consecutive rows of the wanted columns, as one task reads them.
pub(crate) struct Part {
    /// Where each row starts in the file.
    pub lines: Vec<u64>,
    pub columns: Vec<Series>,
}

pub(crate) type Dictionary<T> = IndexSet<T, foldhash::fast::RandomState>;

/// Turns the cells of one column into a series for its role. `None` is an empty cell.
///
/// A refusal comes with the position of the first cell that it concerns.
pub(crate) fn text_series<T: AsRef<str> + std::hash::Hash + Eq>(
    cells: impl Iterator<Item = Option<T>>,
    role: Role,
    style: Style,
) -> Result<Series, (usize, Fault)> {
    let (mut seen, mut labels) = (Dictionary::default(), Vec::new());
    let mut codes = Vec::with_capacity(cells.size_hint().0);
    for (row, cell) in cells.enumerate() {
        let Some(cell) = cell else {
            codes.push(NO_LABEL);
            continue;
        };
        // Kept columns are mostly identifiers, which a dictionary would not shorten.
        if role == Role::Keep {
            codes.push(labels.len() as u32);
            labels.push(cell.as_ref().to_owned());
            continue;
        }
        let (code, is_new) = seen.insert_full(cell);
        if is_new {
            let text = seen[code].as_ref();
            let label = if role == Role::Label { style.label(text) } else { Ok(text.to_owned()) };
            labels.push(label.map_err(|refusal| (row, refusal.of(text)))?);
        }
        codes.push(code as u32);
    }
    Ok(Series::Text { codes, labels })
}

/// Joins parts into a table.
pub(crate) struct Assembly {
    lines: Vec<u64>,
    columns: Vec<(Wanted, Option<Series>, Dictionary<String>)>,
}

impl Assembly {
    pub fn new(wanted: &[Wanted]) -> Self {
        Self { lines: Vec::new(), columns: wanted.iter().map(|w| (w.clone(), None, Dictionary::default())).collect() }
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    pub fn append(&mut self, part: Part) {
        self.lines.extend(part.lines);
        for ((wanted, whole, dictionary), mut series) in self.columns.iter_mut().zip(part.columns) {
            if let Series::Text { codes, labels } = &mut series {
                let renumbered: Vec<u32> = match (wanted.role, &whole) {
                    (Role::Keep, Some(Series::Text { labels: earlier, .. })) => {
                        (earlier.len() as u32..).take(labels.len()).collect()
                    }
                    (Role::Keep, _) => (0..labels.len() as u32).collect(),
                    _ => labels.drain(..).map(|label| dictionary.insert_full(label).0 as u32).collect(),
                };
                codes.iter_mut().filter(|code| **code != NO_LABEL).for_each(|code| *code = renumbered[*code as usize]);
            }
            match (whole, series) {
                (whole @ None, series) => *whole = Some(series),
                (Some(Series::Numbers(whole)), Series::Numbers(more)) => whole.extend(more),
                (Some(Series::Counts(whole)), Series::Counts(more)) => whole.extend(more),
                (Some(Series::Flags(whole)), Series::Flags(more)) => whole.extend(more),
                (Some(Series::Text { codes, labels }), Series::Text { codes: more, labels: more_labels }) => {
                    codes.extend(more);
                    labels.extend(more_labels);
                }
                _ => unreachable!("a column has one type throughout its file"),
            }
        }
    }

    /// The table of all parts so far, of which there is at least one.
    pub fn finish(self, origin: &Origin, style: Style) -> Result<Table, Error> {
        let mut table = Table { origin: origin.clone(), lines: self.lines, columns: Vec::new(), kept: Vec::new() };
        for (Wanted { name, role, .. }, series, dictionary) in self.columns {
            let mut series = series.expect("every source yields a part");
            if let Series::Text { codes, labels } = &mut series {
                labels.extend(dictionary);
                if role == Role::Survey {
                    series = numbers_or_labels(codes, labels, style)
                        .map_err(|(row, fault)| origin.reading(fault.on_line(table.lines[row]).in_column(&name)))?;
                }
            }
            if role == Role::Keep { &mut table.kept } else { &mut table.columns }.push((name, series));
        }
        Ok(table)
    }
}

/// A surveyed column as numbers, unless some cell is a word. True and false count as words.
fn numbers_or_labels(codes: &[u32], labels: &[String], style: Style) -> Result<Series, (usize, Fault)> {
    let numbers: Vec<_> = labels.iter().map(|label| style.number(label)).collect();
    let is_word = |(label, number): (&String, &Result<f64, _>)| {
        !is_missing(label) && (flag(label).is_some() || *number == Err(Refusal::Text))
    };
    if labels.iter().zip(&numbers).any(is_word) {
        return text_series(codes.iter().map(|&code| labels.get(code as usize)), Role::Label, style);
    }
    let number = |(row, &code): (usize, &u32)| {
        let number = numbers.get(code as usize).copied().unwrap_or(Ok(f64::NAN));
        number.map_err(|refusal| (row, refusal.of(&labels[code as usize])))
    };
    codes.iter().enumerate().map(number).collect::<Result<_, _>>().map(Series::Numbers)
}

//! The columns that were read, and how they are put together from parts of a file.

use std::fmt;
use std::sync::OnceLock;

use arrow_array::{ArrayRef, new_null_array};
use indexmap::IndexSet;
use monobound::data::{Batch, Column, NO_LABEL, Series};
use monobound::encode::yes_or_no_among_numbers;

use crate::Error;
use crate::error::{Fault, Origin};
use crate::kept::Kept;
use crate::number::{Refusal, Style};
use crate::reader::Plan;
use crate::request::{Role, Wanted};

/// Some rows of the requested columns.
#[derive(Clone, Debug)]
pub struct Table {
    origin: Origin,
    lines: Vec<u64>,
    columns: Vec<(String, Series)>,
    is_typed: bool,
    pub(crate) kept: Kept,
    kept_texts: OnceLock<Vec<(String, Series)>>,
    unread: Vec<Unread>,
}

/// A cell that could not be read, and that a [tolerant](crate::Chunks::tolerant) read gave as missing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unread {
    /// Its row in the table, from 0.
    pub row: usize,
    /// Its column. `None` for a row with too few or too many cells, of which none was read.
    pub column: Option<String>,
    /// What is wrong, and what to do about it.
    pub problem: String,
}

impl fmt::Display for Unread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.column.as_deref().unwrap_or("the row"), self.problem)
    }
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
            Series::Text { codes, labels } if self.is_typed => (name.as_str(), Column::Text { codes, labels }),
            Series::Text { codes, labels } => (name.as_str(), Column::Cells { codes, labels }),
            _ => unreachable!("a column is read as numbers or as text"),
        })
    }

    /// The names of the columns to carry to the output, which [`Writer::write_beside`](crate::Writer::write_beside) does.
    pub fn kept_names(&self) -> impl Iterator<Item = &str> {
        self.kept.fields.iter().map(|field| field.name().as_str())
    }

    /// Those columns as text. Lists and structs are left out.
    pub fn kept(&self) -> &[(String, Series)] {
        self.kept_texts.get_or_init(|| self.kept.texts())
    }

    /// Readies the kept columns to be written beside several lines for a row. `rows` has each line's row, ascending.
    ///
    /// # Errors
    /// When a column would grow past what Arrow holds.
    pub fn repeat_kept(&mut self, rows: &[usize]) -> Result<(), Error> {
        self.kept.select(rows).map_err(|error| self.origin.writing(Fault::new(error.to_string())))
    }

    /// The cells that could not be read, by row and then in the order of the request.
    pub fn unread(&self) -> &[Unread] {
        &self.unread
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
#[derive(Default)]
pub(crate) struct Part {
    /// Where each row starts in the file.
    pub lines: Vec<u64>,
    pub columns: Vec<Series>,
    pub kept: Vec<ArrayRef>,
    pub unread: Vec<Unread>,
}

/// The rows of a column that could not be read, each with its problem.
pub(crate) type Problems = Vec<(usize, String)>;

impl Part {
    /// Rows on these lines whose values are all missing.
    pub fn missing(plan: &Plan, lines: Vec<u64>) -> Self {
        let series = |column: &Wanted| match column.role {
            Role::Number => Series::Numbers(vec![f64::NAN; lines.len()]),
            _ => Series::Text { codes: vec![NO_LABEL; lines.len()], labels: Vec::new() },
        };
        let kept = plan.kept.iter().map(|(_, field)| new_null_array(field.data_type(), lines.len())).collect();
        Self { columns: plan.columns.iter().map(series).collect(), kept, lines, unread: Vec::new() }
    }

    /// Notes cells of a column, or whole rows, that were given as missing.
    pub fn note(&mut self, column: Option<&str>, problems: Problems) {
        let unread = |(row, problem)| Unread { row, column: column.map(str::to_owned), problem };
        self.unread.extend(problems.into_iter().map(unread));
    }

    /// The first cell that could not be read, as the refusal of the file.
    pub fn first_fault(&self) -> Option<Fault> {
        let Unread { row, column, problem } = self.unread.iter().min_by_key(|unread| unread.row)?.clone();
        Some(Fault::Table { line: Some(self.lines[row]), column, problem })
    }
}

pub(crate) type Dictionary<T> = IndexSet<T, foldhash::fast::RandomState>;

/// Each row's label turned into something else, with the work done once for each label.
pub(crate) fn convert_labels<T: Copy>(
    codes: &[u32],
    labels: &[impl AsRef<str>],
    missing: T,
    mut convert: impl FnMut(&str) -> Result<T, Refusal>,
) -> (Vec<T>, Problems) {
    let (converted, mut problems) =
        (labels.iter().map(|label| convert(label.as_ref())).collect::<Vec<_>>(), Vec::new());
    let value = |(row, &code): (usize, &u32)| {
        converted.get(code as usize).copied().unwrap_or(Ok(missing)).unwrap_or_else(|refusal| {
            problems.push((row, refusal.of(labels[code as usize].as_ref())));
            missing
        })
    };
    (codes.iter().enumerate().map(value).collect(), problems)
}

/// Cells as the labels that a clean file would have.
pub(crate) fn clean_labels(
    codes: &[u32],
    cells: &[impl AsRef<str>],
    role: Role,
    style: &mut Style,
) -> (Series, Problems) {
    let mut labels = Vec::with_capacity(cells.len());
    let (codes, problems) = convert_labels(codes, cells, NO_LABEL, |cell| {
        labels.push(if role == Role::Mixed { style.number_or_word(cell) } else { style.label(cell) }?);
        Ok(labels.len() as u32 - 1)
    });
    (Series::Text { codes, labels }, problems)
}

/// Joins parts into a table.
pub(crate) struct Assembly<'a> {
    plan: &'a Plan,
    lines: Vec<u64>,
    columns: Vec<(Option<Series>, Dictionary<String>)>,
    kept: Vec<Vec<ArrayRef>>,
    unread: Vec<Unread>,
}

impl<'a> Assembly<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let columns = vec![Default::default(); plan.columns.len()];
        Self { plan, lines: Vec::new(), columns, kept: Vec::new(), unread: Vec::new() }
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    pub fn extend(&mut self, parts: Vec<Part>) {
        let mut rows_to_come: usize = parts.iter().map(|part| part.lines.len()).sum();
        self.lines.reserve(rows_to_come);
        for part in parts {
            let above = self.rows();
            rows_to_come -= part.lines.len();
            self.unread.extend(part.unread.into_iter().map(|unread| Unread { row: above + unread.row, ..unread }));
            self.lines.extend(part.lines);
            self.kept.push(part.kept);
            for ((whole, dictionary), series) in self.columns.iter_mut().zip(part.columns) {
                append(whole, dictionary, series, rows_to_come);
            }
        }
    }

    /// The table of all parts so far, of which there is at least one.
    pub fn finish(mut self, origin: &Origin) -> Result<Table, Error> {
        let Plan { style, is_typed, .. } = self.plan;
        let mut columns = Vec::new();
        for (Wanted { name, role, .. }, (series, dictionary)) in self.plan.columns.iter().zip(self.columns) {
            let mut series = series.expect("every source yields a part");
            if let Series::Text { codes, labels } = &mut series {
                labels.extend(dictionary);
                if let Some((surveyed, problems)) =
                    (*role == Role::Survey).then(|| survey(codes, labels, self.plan)).flatten()
                {
                    if let Some((row, problem)) = problems.into_iter().next() {
                        return Err(origin.reading(Fault::new(problem).on_line(self.lines[row]).in_column(name)));
                    }
                    series = surveyed;
                }
            }
            style.blank_named(&mut series);
            columns.push((name.clone(), series));
        }
        self.unread.sort_by_key(|unread| unread.row);
        Ok(Table {
            origin: origin.clone(),
            lines: self.lines,
            columns,
            is_typed: *is_typed,
            kept: Kept { fields: self.plan.kept.iter().map(|(_, field)| field.clone()).collect(), runs: self.kept },
            kept_texts: OnceLock::new(),
            unread: self.unread,
        })
    }
}

/// Adds rows to a column, whose labels are gathered in `dictionary`, and makes room for more.
fn append(whole: &mut Option<Series>, dictionary: &mut Dictionary<String>, mut series: Series, room: usize) {
    fn join<T: Copy>(whole: &mut Vec<T>, more: &[T], room: usize) {
        whole.reserve(more.len() + room);
        whole.extend_from_slice(more);
    }
    if let Series::Text { codes, labels } = &mut series {
        let renumbered: Vec<_> = labels.drain(..).map(|label| dictionary.insert_full(label).0 as u32).collect();
        codes.iter_mut().for_each(|code| *code = renumbered.get(*code as usize).copied().unwrap_or(NO_LABEL));
    }
    match (whole, series) {
        (whole @ None, series) => *whole = Some(series),
        (Some(Series::Numbers(whole)), Series::Numbers(more)) => join(whole, &more, room),
        (Some(Series::Text { codes, .. }), Series::Text { codes: more, .. }) => join(codes, &more, room),
        _ => unreachable!("a column has one form throughout its file"),
    }
}

/// A surveyed column of text as numbers, unless some cell is a word. Yes and no count as words. `None` if it stays
/// as it is.
fn survey(codes: &[u32], labels: &[String], plan: &Plan) -> Option<(Series, Problems)> {
    let style = &plan.style;
    if !labels.iter().any(|label| yes_or_no_among_numbers(label).is_some() || style.number(label) == Err(Refusal::Text))
    {
        let (numbers, problems) = convert_labels(codes, labels, f64::NAN, |label| style.number(label));
        return Some((Series::Numbers(numbers), problems));
    }
    (!plan.is_typed).then(|| clean_labels(codes, labels, Role::Label, &mut style.clone()))
}

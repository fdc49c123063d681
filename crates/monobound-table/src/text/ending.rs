//! What spreadsheets leave below a table that would pass for data: empty rows, and totals.

use std::borrow::Cow;

use super::records::{Records, Row};
use crate::error::Fault;
use crate::request::fold;

const TOTAL_WORDS: [&str; 12] = [
    "total",
    "totals",
    "grandtotal",
    "sum",
    "summe",
    "gesamt",
    "ergebnis",
    "totale",
    "totaal",
    "итого",
    "合計",
    "合计",
];

/// How the rows read so far end.
#[derive(Default)]
pub(super) struct Ending {
    /// The last row that is not empty.
    last: Option<LastRow>,
    /// The lines of the empty rows that follow it, and are held back until it is known whether they are data.
    held_back: Vec<u64>,
    /// For each of the file's columns, whether it has an empty cell above those rows.
    has_gaps: Vec<bool>,
    /// Each wanted column's sum, or 0 for one that is not of numbers.
    sums: Vec<f64>,
}

struct LastRow {
    line: u64,
    says_total: bool,
    numbers: Vec<f64>,
}

impl Ending {
    /// It looks for empty cells in the first `width` columns.
    pub fn of(records: &Records, rows: &[Row], held_back: &[Row], columns: &[Cow<'_, [f64]>], width: usize) -> Self {
        let numbers = || columns.iter().map(|numbers| &numbers[..]);
        let filled = rows.iter().rposition(|&row| !records.is_bare(row));
        let last = filled.map(|index| {
            let cells = (0..rows[index].width as usize).map(|position| records.cell(rows[index], position));
            let mut words = cells.filter(|cell| cell.len() < 20).map(|cell| fold(cell.trim_end_matches([':', ' '])));
            LastRow {
                line: rows[index].line.into(),
                says_total: words.any(|word| TOTAL_WORDS.contains(&word.as_str())),
                numbers: numbers().map(|numbers| numbers.get(index).copied().unwrap_or(0.0)).collect(),
            }
        });
        let has_gap = |position| rows.iter().any(|&row| records.raw(row, position).trim_ascii().is_empty());
        Self {
            last,
            held_back: held_back.iter().map(|row| row.line.into()).collect(),
            has_gaps: (0..width).map(has_gap).collect(),
            sums: numbers().map(sum).collect(),
        }
    }

    /// Adds the next piece, which has `above` lines above it. Returns the lines of the empty rows that it shows to lie
    /// within the table.
    pub fn append(&mut self, next: Self, above: u64) -> Vec<u64> {
        let mut within = Vec::new();
        if let Some(last) = next.last {
            self.last = Some(LastRow { line: last.line + above, ..last });
            within = std::mem::take(&mut self.held_back);
        }
        self.held_back.extend(next.held_back.iter().map(|line| line + above));
        self.has_gaps.resize(next.has_gaps.len(), false);
        self.has_gaps.iter_mut().zip(next.has_gaps).for_each(|(any, more)| *any |= more || !within.is_empty());
        self.sums.resize(next.sums.len(), 0.0);
        self.sums.iter_mut().zip(next.sums).for_each(|(sum, more)| *sum += more);
        within
    }

    /// Refuses the end of a file if it is in doubt. Returns the lines of the empty rows there that are data.
    pub fn finish(&mut self) -> Result<Vec<u64>, Fault> {
        // A total is half of the sum that includes it, give or take the rounding of what the sheet showed.
        let is_total = |(number, sum): (&f64, &f64)| (sum - 2.0 * number).abs() < 1e-3 * number.abs();
        if let Some(last) = &self.last
            && last.says_total
            && last.numbers.iter().zip(&self.sums).any(is_total)
        {
            return Err(Fault::new("holds the totals of the rows above, and is not data; remove it").on_line(last.line));
        }
        // pandas writes a row of missing values as `,,,`, so one such row is data. A run could be either, unless some
        // column shows that a real row is never empty.
        match self.held_back[..] {
            [] | [_] => Ok(std::mem::take(&mut self.held_back)),
            _ if self.last.is_some() && self.has_gaps.contains(&false) => Ok(Vec::new()),
            [first, ..] => Err(Fault::new(format!(
                "the table ends with {} empty rows; pass --empty-rows skip if they are left over, or --empty-rows keep \
                 if they are rows whose values are all missing",
                self.held_back.len()
            ))
            .on_line(first)),
        }
    }

    /// Once it is finished, how many empty rows were left out.
    pub fn skipped(&self) -> usize {
        self.held_back.len()
    }
}

/// The sum of the values that are present, in lanes so that it costs next to nothing.
fn sum(numbers: &[f64]) -> f64 {
    let present = |number: &f64| if number.is_nan() { 0.0 } else { *number };
    let (blocks, rest) = numbers.as_chunks::<8>();
    let lanes =
        blocks.iter().fold([0.0; 8], |lanes, block| std::array::from_fn(|lane| lanes[lane] + present(&block[lane])));
    lanes.iter().chain(rest).map(present).sum()
}

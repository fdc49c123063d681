//! What spreadsheets leave below a table that would pass for data: empty rows, and totals.

use std::borrow::Cow;

use super::records::{Records, Row};
use crate::EmptyRows;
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
    /// How many empty rows follow it, and the line of the first.
    empty: Option<(usize, u64)>,
    /// Each wanted column's sum, or 0 for one that is not of numbers.
    sums: Vec<f64>,
}

struct LastRow {
    line: u64,
    says_total: bool,
    numbers: Vec<f64>,
}

impl Ending {
    pub fn of(records: &Records, rows: &[Row], columns: &[Cow<'_, [f64]>]) -> Self {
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
        let empty = &rows[filled.map_or(0, |index| index + 1)..];
        Self {
            last,
            empty: empty.first().map(|row| (empty.len(), row.line.into())),
            sums: numbers().map(sum).collect(),
        }
    }

    /// Adds the next piece, which has `above` lines above it.
    pub fn append(&mut self, next: Self, above: u64) {
        if let Some(last) = next.last {
            (self.last, self.empty) = (Some(LastRow { line: last.line + above, ..last }), None);
        }
        if let Some((count, line)) = next.empty {
            self.empty.get_or_insert((0, line + above)).0 += count;
        }
        self.sums.resize(next.sums.len(), 0.0);
        self.sums.iter_mut().zip(next.sums).for_each(|(sum, more)| *sum += more);
    }

    /// Refuses the end of a file if it is in doubt.
    pub fn check(&self, empty_rows: Option<EmptyRows>) -> Result<(), Fault> {
        // A total is half of the sum that includes it, give or take the rounding of what the sheet showed.
        let is_total = |(number, sum): (&f64, &f64)| (sum - 2.0 * number).abs() < 1e-3 * number.abs();
        if let Some(last) = &self.last
            && last.says_total
            && last.numbers.iter().zip(&self.sums).any(is_total)
        {
            return Err(Fault::new("holds the totals of the rows above, and is not data; remove it").on_line(last.line));
        }
        // pandas writes a row of missing values as `,,,`, so one such row is data. A run at the end could be either.
        match (self.empty, empty_rows) {
            (Some((count @ 2.., line)), None) => Err(Fault::new(format!(
                "the table ends with {count} empty rows; pass --empty-rows skip if they are left over, or \
                 --empty-rows keep if they are rows whose values are all missing"
            ))
            .on_line(line)),
            _ => Ok(()),
        }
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

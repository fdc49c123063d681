//! Copies of a row that chance cannot explain, as a join or oversampling leaves them.
//!
//! Rows with the same features, or [nearly](super::near), are a *cell*. In a table of a few discrete features cells
//! are common, and the outcomes within one differ. Copies give themselves away by agreeing in the outcome too.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use rayon::prelude::*;

use super::near::Rounding;
use crate::encode::{Rows, Target, Value, sort_key};

/// The standard errors by which unanimous cells must outnumber the others.
const CLEAR: f64 = 3.0;
/// A bound on the chance that any one cell is taken for copies by mistake.
const FALSE_ALARMS: f64 = 1e-3;

/// A row, which sorts beside the rest of its cell, and within it by outcome.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    features: u64,
    outcome: i64,
    row: u32,
}

/// For each row, the first of those that it is a copy of. `None` when there are no copies.
pub(super) fn originals(rows: &Rows, target: &Target) -> Option<Vec<u32>> {
    let near = Rounding::of_near_copies(rows).and_then(|rounding| originals_by(rows, target, |row| rounding.hash(row)));
    near.or_else(|| originals_by(rows, target, |row| FixedState::default().hash_one(row)))
}

/// Where rows of one `hash` make a cell.
fn originals_by(rows: &Rows, target: &Target, hash: impl Fn(&[Value]) -> u64 + Sync) -> Option<Vec<u32>> {
    let entry = |row: usize| Entry {
        features: hash(rows.row(row)) ^ target.exposure(row).to_bits(),
        outcome: sort_key(target.values[row]),
        row: row as u32,
    };
    let mut entries: Vec<Entry> = (0..rows.len()).into_par_iter().map(entry).collect();
    entries.par_sort_unstable();
    let cells = || entries.chunk_by(|a, b| a.features == b.features);
    let tied: Vec<&[Entry]> = cells().filter(|cell| cell.len() > 1).collect();
    if tied.is_empty() {
        return None;
    }

    // An outcome that most cells have is their median.
    let mut outcomes: Vec<i64> = cells().map(|cell| cell[0].outcome).collect();
    let cell_count = outcomes.len();
    let usual = *outcomes.select_nth_unstable(cell_count / 2).1;
    let usual_share = outcomes.iter().filter(|&&outcome| outcome == usual).count() as f64 / cell_count as f64;

    // Agreement on the usual outcome says little. Where another occurs, chance seldom makes the whole cell share it:
    // at most a third of the time, while its probability is below one half.
    let mixed = tied.iter().filter(|cell| !is_unanimous(cell)).count() as f64;
    let unanimous = tied.iter().filter(|cell| is_unanimous(cell) && cell[0].outcome != usual).count() as f64;
    let are_copies_common = unanimous - mixed > CLEAR * (unanimous + mixed).sqrt();
    // Where ties are rare, one large cell can be beyond chance by itself.
    let stands_out = |cell: &[Entry]| {
        let share = if cell[0].outcome == usual { usual_share.max(0.5) } else { 0.5 };
        10 * tied.len() < cell_count && tied.len() as f64 * libm::pow(share, (cell.len() - 1) as f64) < FALSE_ALARMS
    };

    let most_copies = rows.len().div_ceil(cell_count);
    let copies_in = |cell: &[Entry]| match is_unanimous(cell) {
        true if are_copies_common || stands_out(cell) => cell.len(),
        // Distinct cases that happen to tie, each copied no more often than the rarest outcome among them shows.
        false if are_copies_common => runs(cell).map(<[Entry]>::len).fold(most_copies, usize::min),
        _ => 1,
    };
    let mut originals: Vec<u32> = (0..rows.len() as u32).collect();
    for cell in &tied {
        let size = copies_in(cell);
        for copies in runs(cell).flat_map(|run| run.chunks(size)) {
            copies.iter().for_each(|copy| originals[copy.row as usize] = copies[0].row);
        }
    }
    originals.iter().zip(0..).any(|(&original, row)| original != row).then_some(originals)
}

fn is_unanimous(cell: &[Entry]) -> bool {
    cell[0].outcome == cell[cell.len() - 1].outcome
}

/// The parts of a cell that share an outcome.
fn runs(cell: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    cell.chunk_by(|a, b| a.outcome == b.outcome)
}

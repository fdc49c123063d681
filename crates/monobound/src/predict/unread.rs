//! Setting aside the rows that cannot be read, and putting them back as referrals.

use std::collections::BTreeMap;

use foldhash::HashMap;
use indexmap::IndexSet;

use super::Decision;
use crate::data::{Batch, Column, NO_LABEL, Series};
use crate::encode::Encoder;
use crate::spec::{Feature, Shape};
use crate::{Result, limits};

/// Rows that cannot be read, counted from 0, each with its cause.
pub type Unread = BTreeMap<usize, String>;

/// How the `reason` of such a row starts.
pub(crate) const UNREADABLE: &str = "cannot be read";

/// Adds the rows with a cell that the encoder would refuse. A row keeps its first cause.
pub(crate) fn find(encoder: &Encoder, batch: &Batch<'_>, unread: &mut Unread) -> Result<()> {
    let is_checked = |feature: &Feature| feature.shape != Shape::Categorical && feature.formula().is_none();
    for (at, feature) in encoder.spec().features().iter().enumerate().filter(|(_, feature)| is_checked(feature)) {
        let (column, mut problems) = (batch.column(&feature.name)?, HashMap::default());
        let is_quantity = |number: f64| feature.order.is_empty() && number.abs() <= limits::MAGNITUDE;
        for row in 0..batch.rows() {
            // Only what is not plainly a quantity is put to the encoder, and each distinct cell once.
            let identity = match column {
                Column::Numbers(numbers) if is_quantity(numbers[row]) => continue,
                Column::Numbers(numbers) => numbers[row].to_bits(),
                Column::Text { codes, labels } | Column::Cells { codes, labels } => {
                    if labels.get(codes[row] as usize).is_some_and(|label| label.parse().is_ok_and(is_quantity)) {
                        continue;
                    }
                    codes[row].into()
                }
            };
            if let Some(problem) = problems.entry(identity).or_insert_with(|| problem(encoder, at, column, row)) {
                unread.entry(row).or_insert_with(|| format!("{}: {problem}", feature.name));
            }
        }
    }
    Ok(())
}

/// What is wrong with a cell, if anything.
fn problem(encoder: &Encoder, feature: usize, column: Column<'_>, row: usize) -> Option<String> {
    let label = |codes: &[u32], labels: &[String]| Vec::from_iter(labels.get(codes[row] as usize).cloned());
    let code = |label: &[String]| [if label.is_empty() { NO_LABEL } else { 0 }];
    match column {
        Column::Numbers(numbers) => encoder.read_cell(feature, Column::Numbers(&numbers[row..=row])).err(),
        Column::Text { codes, labels } => {
            let labels = &label(codes, labels);
            encoder.read_cell(feature, Column::Text { codes: &code(labels), labels }).err()
        }
        Column::Cells { codes, labels } => {
            let labels = &label(codes, labels);
            encoder.read_cell(feature, Column::Cells { codes: &code(labels), labels }).err()
        }
    }
}

/// Hands `work` the features of the other rows.
pub(super) fn without<T>(
    unread: &Unread,
    encoder: &Encoder,
    batch: &Batch<'_>,
    work: impl FnOnce(&Batch<'_>) -> Result<T>,
) -> Result<T> {
    if unread.is_empty() {
        return work(batch);
    }
    let rows: Vec<usize> = (0..batch.rows()).filter(|row| !unread.contains_key(row)).collect();
    let copy = |feature: &Feature| {
        Ok(match batch.column(&feature.name)? {
            column @ Column::Numbers(numbers) => (column, rows.iter().map(|&row| numbers[row]).collect(), Vec::new()),
            column @ (Column::Text { codes, .. } | Column::Cells { codes, .. }) => {
                (column, Vec::new(), rows.iter().map(|&row| codes[row]).collect())
            }
        })
    };
    let features = encoder.spec().columns();
    let copies: Vec<(Column<'_>, Vec<f64>, Vec<u32>)> = features.clone().map(copy).collect::<Result<_>>()?;
    let columns = copies.iter().map(|(column, numbers, codes)| match *column {
        Column::Numbers(_) => Column::Numbers(numbers),
        Column::Text { labels, .. } => Column::Text { codes, labels },
        Column::Cells { labels, .. } => Column::Cells { codes, labels },
    });
    work(&Batch::new(features.map(|feature| feature.name.as_str()).zip(columns))?)
}

/// Gives the unread rows their places in a column of results: referred, with their causes, and otherwise empty.
pub(super) fn put_back(unread: &Unread, name: &str, series: &mut Series) {
    fn fill<T: Copy>(unread: &Unread, cells: &mut Vec<T>, mut filler: impl FnMut(&str) -> T) {
        let mut others = std::mem::take(cells).into_iter();
        for (&row, cause) in unread {
            cells.extend(others.by_ref().take(row - cells.len()));
            cells.push(filler(cause));
        }
        cells.extend(others);
    }
    match (name, series) {
        _ if unread.is_empty() => {}
        (_, Series::Numbers(numbers)) => fill(unread, numbers, |_| f64::NAN),
        (_, Series::Counts(counts)) => fill(unread, counts, |_| 0),
        (_, Series::Flags(flags)) => fill(unread, flags, |_| false),
        ("decision", Series::Text { codes, .. }) => fill(unread, codes, |_| Decision::Refer as u32),
        ("reason", Series::Text { codes, labels }) => {
            let mut causes = IndexSet::new();
            fill(unread, codes, |cause| {
                (labels.len() + causes.insert_full(format!("{UNREADABLE} ({cause})")).0) as u32
            });
            labels.extend(causes);
        }
        (_, Series::Text { codes, .. }) => fill(unread, codes, |_| NO_LABEL),
    }
}

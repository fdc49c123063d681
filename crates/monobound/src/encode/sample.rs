//! Training data, encoded.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::{Rows, Target, Value, sort_key};
use crate::spec::Spec;

/// Fewer rows are not worth sharing among threads.
const SHARED_ROWS: usize = 4096;

/// Training data, encoded, without its rows of weight zero.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// The features.
    pub rows: Rows,
    /// The outcomes and weights.
    pub target: Target,
}

impl Sample {
    pub(crate) fn without_weightless_rows(self) -> Self {
        let weights = &self.target.weights;
        if !weights.contains(&0.0) {
            return self;
        }
        self.select(&Vec::from_iter((0..weights.len()).filter(|&row| weights[row] > 0.0)))
    }

    /// In an order that depends only on what the rows hold. Folds and random draws go by position, so a fit then does not
    /// depend on the order of its table. The rows are sorted, which no change of units affects, and then shuffled.
    pub(super) fn in_canonical_order(self, spec: &Spec) -> Self {
        let (Self { rows, target }, declared) = (&self, spec.declared_features().len());
        let others = [Target::less_offset, Target::count, Target::offset, |target: &Target, row| target.weights[row]];
        let key = |row: usize, column: usize| match column.checked_sub(declared) {
            None => sort_key(rows.row(row)[column].height()),
            Some(other) => others.get(other).map_or(row as i64, |of| sort_key(of(target, row))),
        };
        let mut order = Vec::from_iter((0..rows.len()).map(|row| (0, row)));
        sort_by_columns(&mut order, 0, &key);
        order.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
        self.select(&Vec::from_iter(order.into_iter().map(|(_, row)| row)))
    }

    fn select(&self, chosen: &[usize]) -> Self {
        let width = self.rows.width;
        let mut values = vec![Value::MISSING; chosen.len() * width];
        let places = values.par_chunks_mut(width).zip(chosen).with_min_len(SHARED_ROWS);
        let copy = || places.for_each(|(values, &row)| values.copy_from_slice(self.rows.row(row)));
        let ((), target) = rayon::join(copy, || self.target.select(chosen));
        Self { rows: Rows { values, width }, target }
    }
}

/// Sorts rows by their `key` in one column, and those that tie by the next. Each key is then read only once, where
/// comparing whole rows would fetch them again and again. Some column must tell any two apart.
fn sort_by_columns(rows: &mut [(i64, usize)], mut column: usize, key: &(impl Fn(usize, usize) -> i64 + Sync)) {
    // Columns in which all tie take no level of recursion.
    while rows.len() > 1 {
        rows.iter_mut().for_each(|(own, row)| *own = key(*row, column));
        column += 1;
        if rows.iter().any(|(own, _)| *own != rows[0].0) {
            if rows.len() < SHARED_ROWS {
                rows.sort_unstable_by_key(|&(own, _)| own);
                return rows.chunk_by_mut(|a, b| a.0 == b.0).for_each(|tied| sort_by_columns(tied, column, key));
            }
            rows.par_sort_unstable_by_key(|&(own, _)| own);
            return rows.par_chunk_by_mut(|a, b| a.0 == b.0).for_each(|tied| sort_by_columns(tied, column, key));
        }
    }
}

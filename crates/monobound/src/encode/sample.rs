//! Training data, encoded.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use rayon::prelude::*;

use super::{Rows, Target};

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
    /// depend on the order of its table.
    pub(crate) fn in_canonical_order(self) -> Self {
        let Self { rows, target } = &self;
        let key = |row: usize| {
            let own = [target.values[row], target.weights[row], target.count(row), target.offset(row)];
            (FixedState::default().hash_one((rows.row(row), own.map(f64::to_bits))), row)
        };
        let mut keys: Vec<(u64, usize)> = (0..rows.len()).into_par_iter().map(key).collect();
        keys.par_sort_unstable();
        self.select(&Vec::from_iter(keys.into_iter().map(|(_, row)| row)))
    }

    fn select(&self, chosen: &[usize]) -> Self {
        let mut values = Vec::with_capacity(chosen.len() * self.rows.width);
        chosen.iter().for_each(|&row| values.extend_from_slice(self.rows.row(row)));
        Self { rows: Rows { values, width: self.rows.width }, target: self.target.select(chosen) }
    }
}

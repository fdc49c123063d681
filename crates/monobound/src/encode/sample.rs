//! Training data, encoded.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::{Rows, Target, sort_key};
use crate::spec::Spec;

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
        let key = |row: usize| {
            let features = rows.row(row)[..declared].iter().map(|value| value.height());
            let others =
                [Target::less_offset, Target::count, Target::offset].into_iter().map(move |of| of(target, row));
            features.chain(others).chain([target.weights[row]]).map(sort_key)
        };
        let mut order = Vec::from_iter((0..rows.len()).map(|row| (key(row).next(), row)));
        order.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| key(a.1).cmp(key(b.1))).then(a.1.cmp(&b.1)));
        order.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
        self.select(&Vec::from_iter(order.into_iter().map(|(_, row)| row)))
    }

    fn select(&self, chosen: &[usize]) -> Self {
        let mut values = Vec::with_capacity(chosen.len() * self.rows.width);
        chosen.iter().for_each(|&row| values.extend_from_slice(self.rows.row(row)));
        Self { rows: Rows { values, width: self.rows.width }, target: self.target.select(chosen) }
    }
}

//! Rows that differ only by rounding or a little jitter, and lie far from all others.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashSet;
use foldhash::quality::FixedState;
use rayon::prelude::*;

use crate::encode::{Rows, Value};

/// The bits that are kept of a number: about a hundred values across the middle half of its feature, or a quarter as many.
const FINE: u32 = 7;
const COARSE: u32 = 5;
/// About this many rows show whether a table has near-copies.
const SAMPLE: usize = 2048;

/// Rounds each number, in proportion to its feature's spread and its own distance from the median.
pub(super) struct Rounding {
    /// Each feature's median and interquartile range.
    scales: Vec<[f64; 2]>,
}

impl Rounding {
    /// `None` unless rounding merges many rows, and coarser rounding few more. Where rows merely lie thick, as on a table
    /// of one or two features, every coarsening merges more.
    pub(crate) fn of_near_copies(rows: &Rows) -> Option<Self> {
        let scale = |feature: usize| {
            let heights = rows.iter().step_by(rows.len().div_ceil(256)).map(|row| row[feature].height());
            let mut heights: Vec<f64> = heights.filter(|height| !height.is_nan()).collect();
            heights.sort_unstable_by(f64::total_cmp);
            let quartile = |which: usize| heights.get(which * heights.len() / 4).copied().unwrap_or(0.0);
            [quartile(2), quartile(3) - quartile(1)]
        };
        let rounding = Self { scales: (0..rows.width).map(scale).collect() };
        // Whole coarse cells are sampled, so that a row comes with its near-copies.
        let share = u64::MAX / rows.len().div_ceil(SAMPLE) as u64;
        let sample: Vec<&[Value]> =
            rows.values.par_chunks(rows.width).filter(|row| rounding.hash_at(row, COARSE) <= share).collect();
        let distinct = |of: &dyn Fn(&[Value]) -> u64| sample.iter().map(|row| of(row)).collect::<HashSet<_>>().len();
        let exact = distinct(&|row| FixedState::default().hash_one(row));
        let [fine, coarse] = [FINE, COARSE].map(|bits| distinct(&|row| rounding.hash_at(row, bits)));
        (10 * fine < 9 * exact && 2 * fine < 3 * coarse).then_some(rounding)
    }

    /// Most near-copies of a row share it.
    pub(crate) fn hash(&self, row: &[Value]) -> u64 {
        self.hash_at(row, FINE)
    }

    fn hash_at(&self, row: &[Value], bits: u32) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        for (value, [median, spread]) in row.iter().zip(&self.scales) {
            let away = value.height() - median;
            let rounded = (away.abs() + spread).copysign(away).to_bits() >> (f64::MANTISSA_DIGITS - 1 - bits);
            hasher.write_u64(value.level().map_or(rounded, |level| !(level as u64)));
        }
        hasher.finish()
    }
}

//! One input of a term, and where a row falls on it.

use serde::{Deserialize, Serialize};

use crate::encode::Value;
use crate::order::Coordinate;

/// A coordinate, laid out as positions of a table: first its knots, then one slot for each level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Axis {
    /// What is read from the row.
    pub coordinate: Coordinate,
    /// Heights, ascending. Beyond the first and the last, the table is flat.
    pub knots: Vec<f64>,
    /// Whether each knot opens a bin, over which the table is constant. Otherwise it is linear between knots.
    pub binned: bool,
    /// The number of slots. Levels past the last slot share it.
    pub slots: usize,
}

impl Axis {
    /// The number of positions.
    pub fn size(&self) -> usize {
        self.knots.len().saturating_add(self.slots)
    }

    /// The position at or below the row, and how far the row is toward the next: zero unless there is a next knot.
    #[inline(always)]
    pub(crate) fn locate(&self, row: &[Value]) -> (usize, f32) {
        let value = self.coordinate.read(row);
        if let Some(level) = value.level() {
            return (self.knots.len() + level.min(self.slots - 1), 0.0);
        }
        let height = value.height();
        match self.knots.len() {
            count if count < 2 || self.binned => (count_up_to(&self.knots[1..], height), 0.0),
            count => {
                let position = count_up_to(&self.knots[1..count - 1], height);
                let (low, high) = (self.knots[position], self.knots[position + 1]);
                (position, ((height - low) / (high - low)).clamp(0.0, 1.0) as f32)
            }
        }
    }

    /// Whether a value that stays between these heights can pass from this knot toward the next.
    pub(crate) fn is_crossed(&self, knot: usize, [low, high]: [f64; 2]) -> bool {
        let (from, to) = (self.knots[knot], self.knots[knot + 1]);
        low < to && if self.binned { to <= high } else { from < high }
    }
}

/// How many knots are at most `height`. Comparing eight at a time beats a binary search, each of whose steps waits for
/// the last.
#[inline(always)]
fn count_up_to(knots: &[f64], height: f64) -> usize {
    let bits = |chunk: &[f64; 8]| (0..8).fold(0_u8, |bits, at| bits | u8::from(chunk[at] <= height) << at);
    let Some(last) = knots.last_chunk() else { return knots.partition_point(|&knot| knot <= height) };
    let (chunks, rest) = knots.as_chunks();
    // The last eight overlap the chunks, so only those past them count.
    let mut count = (u32::from(bits(last)) >> (8 - rest.len())).count_ones();
    for chunk in chunks {
        count += bits(chunk).count_ones();
    }
    count as usize
}

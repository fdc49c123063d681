//! Whether training covers a row. Outside it the members all saturate, so their agreement means nothing.

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};

use super::{Encoder, Profile, Rows, Value};
use crate::order::Coordinate;

/// Why a row is not confident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doubt {
    /// The uncertainty is ε or more.
    Disagreement,
    /// This feature's number lies outside its training range.
    OutOfRange(u32),
    /// This feature's category or special code was not seen in training.
    Unseen(u32),
    /// This feature is missing, which it never was in training.
    NeverMissing(u32),
    /// This one of the [`Encoder::sum_ranges`] lies outside its training range.
    SumOutOfRange(u32),
}

/// The training range of one sum of a strong group's embedding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SumRange {
    /// The sum.
    pub coordinate: Coordinate,
    /// Its least and greatest height.
    pub heights: [f64; 2],
}

impl SumRange {
    pub(super) fn observe(coordinate: Coordinate, rows: &Rows) -> Self {
        let heights = rows.iter().map(|row| coordinate.read(row).height());
        let widen = |[least, most]: [f64; 2], height: f64| [least.min(height), most.max(height)];
        Self { heights: heights.fold([f64::INFINITY, f64::NEG_INFINITY], widen), coordinate }
    }

    #[inline(always)]
    fn covers(&self, sum: Value) -> bool {
        (self.heights[0] <= sum.height()) & (sum.height() <= self.heights[1])
    }
}

/// Rows that are screened together.
const TILE: usize = 8;

/// For each value of a tile of rows, a range of heights and a range of levels that training covers.
#[derive(Clone, Debug)]
pub(super) struct Screen {
    heights: [Vec<f64>; 2],
    levels: [Vec<u64>; 2],
}

impl Screen {
    pub fn new(height_ranges: &[[f64; 2]], profiles: &[Profile]) -> Self {
        let first_run = |profile: &Profile| {
            let start = profile.level_rows.iter().take_while(|&&rows| rows == 0).count();
            let end = start + profile.level_rows[start..].iter().take_while(|&&rows| rows > 0).count();
            [start, end].map(|level| Value::from_level(level).height().to_bits())
        };
        let runs: Vec<_> = profiles.iter().map(first_run).collect();
        Self {
            heights: [0, 1].map(|end| height_ranges.iter().map(|range| range[end]).collect::<Vec<_>>().repeat(TILE)),
            levels: [0, 1].map(|end| runs.iter().map(|run| run[end]).collect::<Vec<_>>().repeat(TILE)),
        }
    }

    /// Has no branch, and so runs in vector lanes.
    #[inline(always)]
    fn passes(&self, tile: &[Value]) -> bool {
        let ([least, most], [start, end]) = (&self.heights, &self.levels);
        let ranges = least.iter().zip(most).zip(start.iter().zip(end));
        tile.iter().zip(ranges).fold(true, |all, (value, ((&least, &most), (&start, &end)))| {
            let (height, bits) = (value.height(), value.height().to_bits());
            all & ((least <= height) & (height <= most) | (start <= bits) & (bits < end))
        })
    }
}

impl Encoder {
    /// Hands `each` the position and the doubt of every row that training does not cover. Most tiles of rows hold
    /// none, which is quicker to see than why a row is [`unsupported`](Self::unsupported).
    pub(crate) fn for_each_unsupported(&self, rows: &Rows, mut each: impl FnMut(usize, Doubt)) {
        dispatch!(Level::new(), _ => for (tile, values) in rows.values.chunks(TILE * rows.width).enumerate() {
            let (first, mut passes) = (tile * TILE, self.screen.passes(values));
            for sum in &self.sum_ranges {
                let values: [Value; TILE] = sum.coordinate.read_each(|feature| rows.column(first, feature));
                passes &= values.iter().fold(true, |all, &value| all & sum.covers(value));
            }
            if !passes {
                for (row, values) in (first..).zip(values.chunks_exact(rows.width)) {
                    self.unsupported(values).into_iter().for_each(|doubt| each(row, doubt));
                }
            }
        });
    }

    /// The first reason why training does not cover the row, if there is one.
    pub fn unsupported(&self, row: &[Value]) -> Option<Doubt> {
        let sum_is_out = |sum: &SumRange| !sum.covers(sum.coordinate.read(row));
        (row.iter().enumerate().find_map(|(feature, &value)| self.unsupported_value(feature, value)))
            .or_else(|| self.sum_ranges.iter().position(sum_is_out).map(|sum| Doubt::SumOutOfRange(sum as u32)))
    }

    /// Why training does not cover this value of a feature, if it does not.
    #[inline]
    pub fn unsupported_value(&self, feature: usize, value: Value) -> Option<Doubt> {
        let [least, most] = self.height_ranges[feature];
        if (least..=most).contains(&value.height()) {
            return None;
        }
        match value.level() {
            None => Some(Doubt::OutOfRange(feature as u32)),
            Some(level) if self.profiles[feature].level_rows[level] > 0 => None,
            Some(0) => Some(Doubt::NeverMissing(feature as u32)),
            Some(_) => Some(Doubt::Unseen(feature as u32)),
        }
    }

    /// A doubt as a short phrase.
    pub fn describe(&self, doubt: Doubt) -> String {
        let name = |feature: usize| self.spec.features()[feature].name.as_str();
        match doubt {
            Doubt::Disagreement => "the members disagree".into(),
            Doubt::OutOfRange(feature) => format!("outside the training range: {}", name(feature as usize)),
            Doubt::Unseen(feature) => format!("value not seen in training: {}", name(feature as usize)),
            Doubt::NeverMissing(feature) => format!("never missing in training: {}", name(feature as usize)),
            Doubt::SumOutOfRange(sum) => {
                let features = self.sum_ranges[sum as usize].coordinate.features();
                let names: Vec<&str> = features.iter().map(|&feature| name(feature)).collect();
                format!("outside the training range: {}", names.join(" + "))
            }
        }
    }
}

//! Whether training covers a row. Outside it the members all saturate, so their agreement means nothing.

use serde::{Deserialize, Serialize};

use super::{Encoder, Rows, Value};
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
}

impl Encoder {
    /// The first reason why training does not cover the row, if there is one.
    #[inline(always)]
    pub fn unsupported(&self, row: &[Value]) -> Option<Doubt> {
        let sum_is_out =
            |sum: &SumRange| !(sum.heights[0]..=sum.heights[1]).contains(&sum.coordinate.read(row).height());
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

//! Whether training covers a row. Where it does not, the members agree for want of data, which proves nothing.

use fearless_simd::{Level as SimdWidth, dispatch};
use serde::{Deserialize, Serialize};

use super::{Decoded, Distribution, Encoder, Profile, Rows, Value, holes, leeway};
use crate::family::Link;
use crate::order::{Coordinate, Side};
use crate::spec::{Feature, Role};
use crate::value::BEYOND;

/// Why a row is not confident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doubt {
    /// The uncertainty is ε or more.
    Disagreement,
    /// This feature's number lies outside its training range.
    OutOfRange(u32),
    /// This feature's number lies in one of its [holes](Profile::holes).
    InHole(u32),
    /// This feature's category or special code was not seen in training.
    Unseen(u32),
    /// This feature is missing, which it never was in training.
    NeverMissing(u32),
    /// This one of the ranges of dominance sums lies outside its training range.
    SumOutOfRange(u32),
    /// This one of them lies in one of its holes.
    SumInHole(u32),
    /// A divisor in this feature's formula has the other sign than in training, where its direction need not hold.
    ReversedDivisor(u32),
}

/// The training range of one sum of a strong group's embedding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SumRange {
    /// The sum.
    pub coordinate: Coordinate,
    /// The least and greatest height that is supported.
    pub heights: [f64; 2],
    /// The open intervals of heights between these that training does not cover, ascending.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holes: Vec<[f64; 2]>,
}

impl SumRange {
    /// Unless it `follows_the_data`, it has no holes and no [`leeway`].
    pub(super) fn new(coordinate: Coordinate, heights: &Distribution, follows_the_data: bool) -> Self {
        let (range, holes) = (heights.range().unwrap_or(NO_HEIGHTS), holes::find(heights));
        match leeway::reach(&heights.quantities(), &holes).filter(|_| follows_the_data) {
            Some(reach) => {
                Self { coordinate, heights: leeway::widened(range, reach), holes: leeway::narrowed(&holes, range) }
            }
            None => Self { coordinate, heights: range, holes: if follows_the_data { holes } else { Vec::new() } },
        }
    }

    #[inline(always)]
    fn spans(&self, sum: Value) -> bool {
        (self.heights[0] <= sum.height()) & (sum.height() <= self.heights[1])
    }
}

/// A range that holds nothing.
const NO_HEIGHTS: [f64; 2] = [1.0, 0.0];

/// The heights of one feature that training covers.
#[derive(Clone, Debug)]
pub(super) struct Coverage {
    range: [f64; 2],
    holes: Vec<[f64; 2]>,
}

impl Coverage {
    pub(crate) fn new(feature: &Feature, profile: &Profile, link: Link) -> Self {
        if !feature.is_declared() {
            let range = profile.range.filter(|_| feature.role == Role::Offset).map(|range| offset_reach(range, link));
            return Self { range: range.unwrap_or([-BEYOND, BEYOND]), holes: Vec::new() };
        }
        let (quantities, holes) = match profile.range.zip(profile.reach) {
            Some((range, reach)) => (Some(leeway::widened(range, reach)), leeway::narrowed(&profile.holes, range)),
            None => (profile.range, profile.holes.clone()),
        };
        // The quantities and the values beyond each end are runs of their own, with nothing between them.
        let beyond = |end: usize, number: f64| (profile.beyond_rows[end] > 0).then_some([number; 2]);
        let runs: Vec<[f64; 2]> = [beyond(0, -BEYOND), quantities, beyond(1, BEYOND)].into_iter().flatten().collect();
        let range = runs.first().zip(runs.last()).map(|(first, last)| feature.heights([first[0], last[1]]));
        let holes = runs.windows(2).map(|pair| [pair[0][1], pair[1][0]]).chain(holes);
        Self { range: range.unwrap_or(NO_HEIGHTS), holes: holes.map(|hole| feature.heights(hole)).collect() }
    }
}

/// An offset's effect is known without data. But one that lies far outside its training range is more likely on the wrong
/// scale, as a premium is in place of its logarithm.
fn offset_reach([low, high]: [f64; 2], link: Link) -> [f64; 2] {
    // In logarithms or log odds, a factor of 22,000; in the target's units, a few times the range.
    let room = if link == Link::Identity { 4.0 * (high - low) } else { 10.0 };
    [low - room, high + room]
}

/// Rows that are screened together.
const TILE: usize = 8;

/// For each value of a tile of rows, a range of heights and a range of levels that training covers, but for holes.
#[derive(Clone, Debug)]
pub(super) struct Screen {
    heights: [Vec<f64>; 2],
    levels: [Vec<u64>; 2],
    /// The features that have holes.
    holed: Vec<usize>,
}

impl Screen {
    pub(crate) fn new(coverage: &[Coverage], profiles: &[Profile]) -> Self {
        let first_run = |profile: &Profile| {
            let start = profile.level_rows.iter().take_while(|&&rows| rows == 0).count();
            let end = start + profile.level_rows[start..].iter().take_while(|&&rows| rows > 0).count();
            [start, end].map(|level| Value::from_level(level).height().to_bits())
        };
        let runs: Vec<_> = profiles.iter().map(first_run).collect();
        Self {
            heights: [0, 1].map(|end| coverage.iter().map(|own| own.range[end]).collect::<Vec<_>>().repeat(TILE)),
            levels: [0, 1].map(|end| runs.iter().map(|run| run[end]).collect::<Vec<_>>().repeat(TILE)),
            holed: (0..coverage.len()).filter(|&feature| !coverage[feature].holes.is_empty()).collect(),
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

/// Whether any value of a tile lies in a hole. The values are the inner loop, so that they fill the vector lanes.
#[inline(always)]
fn any_in_hole(holes: &[[f64; 2]], values: [Value; TILE]) -> bool {
    holes.iter().any(|&hole| values.iter().fold(false, |any, value| any | holes::hold(&[hole], value.height())))
}

impl Encoder {
    /// Hands `each` the position and the doubt of every row that training does not cover. Most tiles of rows hold
    /// none, which is quicker to see than why a row is [`unsupported`](Self::unsupported).
    pub(crate) fn for_each_unsupported(&self, rows: &Rows, mut each: impl FnMut(usize, Doubt)) {
        dispatch!(SimdWidth::new(), _ => for (tile, values) in rows.values.chunks(TILE * rows.width).enumerate() {
            let (first, mut passes) = (tile * TILE, self.screen.passes(values));
            for &feature in &self.screen.holed {
                passes &= !any_in_hole(&self.coverage[feature].holes, rows.column(first, feature));
            }
            for sum in &self.sum_ranges {
                let values: [Value; TILE] = sum.coordinate.read_each(|feature| rows.column(first, feature));
                passes &= values.iter().fold(true, |all, &value| all & sum.spans(value));
                passes &= !any_in_hole(&sum.holes, values);
            }
            if !passes || !self.divisors.is_empty() && values.chunks_exact(rows.width).any(|row| self.reversed_divisor(row).is_some()) {
                for (row, values) in (first..).zip(values.chunks_exact(rows.width)) {
                    self.unsupported(values).into_iter().for_each(|doubt| each(row, doubt));
                }
            }
        });
    }

    /// Why training does not cover the row, if it does not. A value that no witness can change comes first.
    pub fn unsupported(&self, row: &[Value]) -> Option<Doubt> {
        self.obstacle(row, |_| false)
    }

    /// The same for a row whose decision `needs` a bound on some sides. Next comes a value that is beyond all of
    /// training on such a side, which leaves no room for a witness there.
    pub(crate) fn obstacle(&self, row: &[Value], needs: impl Fn(Side) -> bool) -> Option<Doubt> {
        let of_feature = |(feature, &value): (usize, &Value)| {
            let (doubt, height) = (self.unsupported_value(feature, value)?, value.height());
            let [least, most] = self.coverage[feature].range;
            let has_room = !(height < least && needs(Side::Lower) || height > most && needs(Side::Upper));
            Some(((self.spec.features()[feature].can_move(height), has_room), doubt))
        };
        let chief = row.iter().enumerate().filter_map(of_feature).min_by_key(|&(hope, _)| hope);
        self.reversed_divisor(row).or(chief.map(|(_, doubt)| doubt)).or_else(|| self.unsupported_sums(row).next())
    }

    /// No move mends this doubt, as none takes a divisor through zero.
    pub(crate) fn reversed_divisor(&self, row: &[Value]) -> Option<Doubt> {
        let divisor = self.divisors.iter().find(|divisor| divisor.is_reversed(self.spec.features(), row))?;
        Some(Doubt::ReversedDivisor(divisor.feature as u32))
    }

    fn unsupported_sums(&self, row: &[Value]) -> impl Iterator<Item = Doubt> {
        self.sum_ranges.iter().zip(0..).filter_map(|(sum, position)| match sum.coordinate.read(row) {
            value if !sum.spans(value) => Some(Doubt::SumOutOfRange(position)),
            value => holes::hold(&sum.holes, value.height()).then_some(Doubt::SumInHole(position)),
        })
    }

    /// Why training does not cover the row, whatever is done to the features that `can_change`.
    pub(crate) fn lasting_doubt(&self, row: &[Value], can_change: impl Fn(usize) -> bool) -> Option<Doubt> {
        let of_features = row.iter().enumerate().filter_map(|(feature, &value)| self.unsupported_value(feature, value));
        let changes = |feature: &usize| self.spec.movers(feature).iter().copied().any(&can_change);
        of_features.chain(self.unsupported_sums(row)).find(|&doubt| !self.doubted(doubt).iter().any(changes))
    }

    /// Why training does not cover this value of a feature, if it does not.
    #[inline]
    pub fn unsupported_value(&self, feature: usize, value: Value) -> Option<Doubt> {
        let Coverage { range: [least, most], ref holes } = self.coverage[feature];
        let is_covered = match value.level() {
            None => (least..=most).contains(&value.height()) && !holes::hold(holes, value.height()),
            Some(level) => self.profiles[feature].level_rows[level] > 0 || !self.spec.features()[feature].is_declared(),
        };
        (!is_covered).then(|| self.doubt(feature, value))
    }

    /// The least and greatest height of a feature that training covers.
    pub(crate) fn covered_heights(&self, feature: usize) -> [f64; 2] {
        self.coverage[feature].range
    }

    #[cold]
    fn doubt(&self, feature: usize, value: Value) -> Doubt {
        let number = self.spec.features()[feature].number(value.height());
        let doubt = match value.is_quantity() {
            true if holes::hold(&self.profiles[feature].holes, number) => Doubt::InHole,
            true => Doubt::OutOfRange,
            false if self.decode(feature, value) == Decoded::Missing => Doubt::NeverMissing,
            false => Doubt::Unseen,
        };
        doubt(feature as u32)
    }

    /// The open intervals of heights within a coordinate's range that training is known not to cover. Those between the
    /// quantities and the values beyond them are included.
    pub(crate) fn holes(&self, coordinate: &Coordinate) -> &[[f64; 2]] {
        match coordinate.features() {
            &[feature] => &self.coverage[feature].holes,
            _ => self.sum_ranges.iter().find(|sum| sum.coordinate == *coordinate).map_or(&[], |sum| &sum.holes),
        }
    }

    /// Each missing value and code of a monotone feature that training saw and no rule covers, as it is `"apart"`.
    pub fn uncovered(&self) -> impl Iterator<Item = (usize, Value)> {
        let monotone = (0..self.profiles.len()).filter(|&feature| self.spec.features()[feature].is_monotone());
        monotone.flat_map(|feature| {
            let seen = self.profiles[feature].level_rows.iter().enumerate().filter(|(_, rows)| **rows > 0);
            seen.map(move |(level, _)| (feature, Value::from_level(level)))
        })
    }

    /// The features that a doubt is about; none when the members disagree.
    fn doubted(&self, doubt: Doubt) -> Vec<usize> {
        match doubt {
            Doubt::Disagreement => Vec::new(),
            Doubt::OutOfRange(feature)
            | Doubt::InHole(feature)
            | Doubt::Unseen(feature)
            | Doubt::ReversedDivisor(feature)
            | Doubt::NeverMissing(feature) => vec![feature as usize],
            Doubt::SumOutOfRange(sum) | Doubt::SumInHole(sum) => {
                self.sum_ranges[sum as usize].coordinate.features().to_vec()
            }
        }
    }

    /// A doubt as a short phrase.
    pub fn describe(&self, doubt: Doubt) -> String {
        let phrase = match doubt {
            Doubt::Disagreement => return "the members disagree".into(),
            Doubt::OutOfRange(_) | Doubt::SumOutOfRange(_) => "outside the training range",
            Doubt::InHole(_) | Doubt::SumInHole(_) => "in a gap of the training data",
            Doubt::Unseen(_) => "value not seen in training",
            Doubt::NeverMissing(_) => "never missing in training",
            Doubt::ReversedDivisor(_) => "a divisor has the unusual sign",
        };
        let names: Vec<_> = self.doubted(doubt).into_iter().map(|at| self.spec.features()[at].name.as_str()).collect();
        format!("{phrase}: {}", names.join(" + "))
    }
}

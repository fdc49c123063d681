//! One input of a term, and where a row falls on it.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u32x16};
use serde::{Deserialize, Serialize};

use super::RUN;
use crate::encode::{Rows, Value};
use crate::lanes::LANES;
use crate::order::Coordinate;

/// For each row of a run, its position on an axis; and how far each is toward the next.
pub(crate) type Places = ([u32; RUN], [f32; RUN]);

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
    pub(crate) fn size(&self) -> usize {
        self.knots.len().saturating_add(self.slots)
    }

    /// The position at or below the row, and how far the row is toward the next: zero unless there is a next knot.
    #[inline(always)]
    pub(crate) fn locate(&self, row: &[Value]) -> (usize, f32) {
        self.locate_value(self.coordinate.read(row))
    }

    /// As [`locate`](Self::locate), for a value of the coordinate.
    #[inline(always)]
    pub(crate) fn locate_value(&self, value: Value) -> (usize, f32) {
        let ruler = self.ruler();
        let passed = ruler.passed(value);
        (ruler.position(value, passed) as usize, if ruler.linear { fraction(value, ruler.span(passed)) } else { 0.0 })
    }

    /// [`locate`](Self::locate) for `count` rows from `first` on, which is at most [`RUN`].
    #[inline(always)]
    pub(crate) fn locate_run<S: Simd>(&self, simd: S, rows: &Rows, first: usize, count: usize) -> Places {
        let mut values = [[Value::MISSING; LANES]; RUN / LANES];
        let values = &mut values[..count.div_ceil(LANES)];
        if let Coordinate::Feature(feature) = self.coordinate {
            rows.copy_column(first, feature, &mut values.as_flattened_mut()[..count]);
        } else {
            for (group, values) in values.iter_mut().enumerate() {
                *values = self.coordinate.read_each(
                    #[inline(always)]
                    |feature| rows.column(first + group * LANES, feature),
                );
            }
        }
        self.locate_each(simd, values.as_flattened())
    }

    /// [`locate`](Self::locate) for at most [`RUN`] values, in whole sixteens. Each step is a loop of its own, so that no value waits for
    /// its last step, and most run in vector lanes.
    #[inline(always)]
    fn locate_each<S: Simd>(&self, simd: S, values: &[Value]) -> Places {
        let ruler = self.ruler();
        let (mut places, mut fractions) = (ruler.passed_each(simd, values), [0.0; RUN]);
        if ruler.linear {
            let mut spans = [[0.0; 2]; RUN];
            for (span, &passed) in spans.iter_mut().zip(&places[..values.len()]) {
                *span = ruler.span(passed);
            }
            for ((share, &value), &span) in fractions.iter_mut().zip(values).zip(&spans) {
                *share = fraction(value, span);
            }
        }
        for (place, &value) in places.iter_mut().zip(values) {
            *place = ruler.position(value, *place);
        }
        (places, fractions)
    }

    #[inline(always)]
    fn ruler(&self) -> Ruler<'_> {
        let (knots, linear) = (&self.knots[..], !self.binned && self.knots.len() > 1);
        Ruler {
            knots,
            inner: knots.get(1..knots.len() - usize::from(linear)).unwrap_or_default(),
            linear,
            slots: self.slots,
        }
    }

    /// Whether a value that stays between these heights can pass from this knot toward the next.
    pub(crate) fn is_crossed(&self, knot: usize, [low, high]: [f64; 2]) -> bool {
        let (from, to) = (self.knots[knot], self.knots[knot + 1]);
        low < to && if self.binned { to <= high } else { from < high }
    }
}

/// An axis's fields by value, so that a loop over rows keeps them in registers.
#[derive(Clone, Copy)]
struct Ruler<'a> {
    knots: &'a [f64],
    /// The knots at which the position changes.
    inner: &'a [f64],
    linear: bool,
    slots: usize,
}

impl Ruler<'_> {
    /// The number of inner knots at or below a number.
    #[inline(always)]
    fn passed(&self, value: Value) -> u32 {
        self.inner.partition_point(|&knot| knot <= value.height()) as u32
    }

    /// [`passed`](Self::passed) for whole sixteens of values, by comparing vectors where the axis is not long.
    #[inline(always)]
    fn passed_each<S: Simd>(&self, simd: S, values: &[Value]) -> [u32; RUN] {
        let (inner, mut passed) = (self.inner, [0; RUN]);
        if inner.len() > 72 {
            passed.iter_mut().zip(values).for_each(|(passed, &value)| *passed = self.passed(value));
            return passed;
        }
        // First all values meet every knot of a short axis, or every eighth; then each meets the eight around it.
        let stride = if inner.len() > 16 { 8 } else { 1 };
        let pivots = inner.chunks_exact(stride).map(|knots| knots[stride - 1]);
        for (passed, values) in passed.as_chunks_mut::<LANES>().0.iter_mut().zip(values.as_chunks::<LANES>().0) {
            let heights =
                [f64x8::from_fn(simd, |at| values[at].height()), f64x8::from_fn(simd, |at| values[8 + at].height())];
            let mut counts = [f64x8::splat(simd, 0.0); 2];
            for pivot in pivots.clone() {
                for (count, heights) in counts.iter_mut().zip(heights) {
                    *count = heights.simd_ge(pivot).select(*count + stride as f64, *count);
                }
            }
            *passed = counts[0].narrow(counts[1]).to_int::<u32x16<S>>().to_array();
        }
        if stride > 1 {
            for (passed, value) in passed.iter_mut().zip(values) {
                let start = (*passed as usize).min(inner.len() - 8);
                let is_passed = f64x8::from_slice(simd, &inner[start..][..8]).simd_le(value.height());
                *passed = start as u32 + is_passed.to_bitmask().count_ones();
            }
        }
        passed
    }

    #[inline(always)]
    fn position(&self, value: Value, passed: u32) -> u32 {
        // Whether a value is a level is often hard to predict, so both outcomes are worked out.
        let slot = (value.level().unwrap_or(0) as u32).min(self.slots.saturating_sub(1) as u32);
        select_unpredictable(value.level().is_some(), self.knots.len() as u32 + slot, passed)
    }

    /// The knots around a number on a linear axis.
    #[inline(always)]
    fn span(&self, passed: u32) -> [f64; 2] {
        let knots = &self.knots[passed as usize..][..2];
        [knots[0], knots[1]]
    }
}

/// How far a value is from one knot toward the next.
#[inline(always)]
fn fraction(value: Value, [low, high]: [f64; 2]) -> f32 {
    // A level's height is NaN, which fails the test below.
    let fraction = ((value.height() - low) / (high - low)) as f32;
    let fraction = if fraction > 0.0 { fraction } else { 0.0 };
    if fraction < 1.0 { fraction } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn many_values_are_located_as_each_is_alone_on_axes_of_every_length() {
        for (knots, binned) in (0..90).flat_map(|knots| [(knots, false), (knots, true)]) {
            let knots: Vec<f64> = (0..knots).map(|knot| f64::from(knot - 9).powi(3) / 7.0).collect();
            let near = knots.iter().flat_map(|&knot| [knot.next_down(), knot, knot.next_up(), knot + 0.1]);
            let mut values: Vec<_> = near.chain([-1e9, 1e9]).map(Value::from_height).collect();
            values.extend((0..5).map(Value::from_level));
            values.resize(values.len().next_multiple_of(LANES), Value::MISSING);
            let axis = Axis { coordinate: Coordinate::Feature(0), knots, binned, slots: 3 };
            for values in values.chunks(RUN) {
                let (positions, fractions) = dispatch!(Level::new(), simd => axis.locate_each(simd, values));
                for (at, &value) in values.iter().enumerate() {
                    assert_eq!((positions[at] as usize, fractions[at]), axis.locate(&[value]), "{value:?} on {axis:?}");
                }
            }
        }
    }
}

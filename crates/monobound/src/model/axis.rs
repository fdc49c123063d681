//! One input of a term, and where a row falls on it.

use std::hint::select_unpredictable;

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
        let ruler = self.ruler();
        let value = self.coordinate.read(row);
        ruler.place(value, ruler.inner.partition_point(|&knot| knot <= value.height()))
    }

    /// [`locate`](Self::locate) for many values. Their binary searches run in step, so that none waits for its own
    /// last comparison. `passed` is working space, as long as `values`.
    #[inline(always)]
    pub(crate) fn locate_each(&self, values: &[Value], passed: &mut [u32]) -> impl Iterator<Item = (usize, f32)> {
        let ruler = self.ruler();
        passed.fill(0);
        let mut span = ruler.inner.len();
        while span > 0 {
            let step = span.div_ceil(2);
            let probes = &ruler.inner[step - 1..];
            for (passed, value) in passed.iter_mut().zip(values) {
                *passed += select_unpredictable(probes[*passed as usize] <= value.height(), step as u32, 0);
            }
            span -= step;
        }
        values.iter().zip(&*passed).map(move |(&value, &passed)| ruler.place(value, passed as usize))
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
    /// `passed` is the number of inner knots at or below a number.
    #[inline(always)]
    fn place(&self, value: Value, passed: usize) -> (usize, f32) {
        // Whether a value is a level is often hard to predict, so both outcomes are worked out.
        let (is_level, slot) = (value.level().is_some(), value.level().unwrap_or(0).min(self.slots.saturating_sub(1)));
        let position = select_unpredictable(is_level, self.knots.len() + slot, passed);
        if !self.linear {
            return (position, 0.0);
        }
        let (low, high) = (self.knots[passed], self.knots[passed + 1]);
        // A level's height is NaN, which fails the test below.
        let fraction = ((value.height() - low) / (high - low)) as f32;
        let fraction = if fraction > 0.0 { fraction } else { 0.0 };
        (position, if fraction < 1.0 { fraction } else { 1.0 })
    }
}

//! One summand of the model: a network, tabulated for every member over the knots of its inputs.

use fearless_simd::prelude::*;

use super::Axis;
use crate::encode::Value;
use crate::lanes::Lanes;
use crate::order::Coordinate;

/// A table over any number of axes, multilinear between knots. With no axis it is the intercept.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// The inputs.
    pub axes: Vec<Axis>,
    /// Every member's value in each cell, cell by cell, with the last axis varying fastest.
    pub table: Vec<Lanes>,
}

/// Two neighbouring cells of a table, and their weights in a row's value. The second weight is zero when the second
/// cell does not apply, and that cell may then lie past the end of the table.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tap {
    pub cell: u32,
    pub weights: [f32; 2],
}

/// Rows that go through a term together. Their sums and its table then fit in the first-level cache.
pub(crate) const RUN: usize = 64;

/// The most axes that a term may have.
pub(crate) const MOST_AXES: usize = 12;

/// The number of cells in a table over these axes.
pub(crate) fn cell_count(axes: &[Axis]) -> usize {
    axes.iter().fold(1, |count, axis| count.saturating_mul(axis.size()))
}

/// How many taps a row has in a table over these axes.
pub(crate) fn tap_count(axes: &[Axis]) -> usize {
    1 << axes.len().saturating_sub(1)
}

/// Hands `each` the taps that sum to a row's value.
#[inline(always)]
pub(crate) fn for_each_tap(axes: &[Axis], row: &[Value], mut each: impl FnMut(Tap)) {
    let Some((last, leading)) = axes.split_last() else { return each(Tap { cell: 0, weights: [1.0, 0.0] }) };
    let (position, fraction) = last.locate(row);
    if leading.is_empty() {
        return each(Tap::on_curve((position, fraction)));
    }
    let mut places = [(0, 0.0); MOST_AXES];
    for (place, axis) in places.iter_mut().zip(leading) {
        *place = axis.locate(row);
    }
    for corner in 0..tap_count(axes) {
        let (mut line, mut weight) = (0, 1.0);
        for (bit, (axis, &(position, fraction))) in leading.iter().zip(&places).enumerate() {
            let next = corner >> bit & 1 == 1;
            line = line * axis.size() + position + usize::from(next && fraction > 0.0);
            weight *= if next { fraction } else { 1.0 - fraction };
        }
        let cell = (line * last.size() + position) as u32;
        each(Tap { cell, weights: [weight * (1.0 - fraction), weight * fraction] });
    }
}

/// Every run of cells along one axis, as its first cell; and the distance between the cells of a run.
pub(crate) fn lines_along(axes: &[Axis], axis: usize) -> (impl Iterator<Item = usize> + use<>, usize) {
    let (stride, size) = (cell_count(&axes[axis + 1..]), axes[axis].size());
    ((0..cell_count(axes)).filter(move |cell| (cell / stride).is_multiple_of(size)), stride)
}

impl Term {
    /// The features that it reads.
    pub fn features(&self) -> impl Iterator<Item = usize> {
        self.axes.iter().flat_map(|axis| axis.coordinate.features()).copied()
    }

    /// Adds each member's value for the row to `sums`.
    #[inline(always)]
    pub(crate) fn add<S: Simd>(&self, simd: S, row: &[Value], sums: &mut [Lanes]) {
        for_each_tap(
            &self.axes,
            row,
            #[inline(always)]
            |tap| tap.add(simd, &self.table, sums),
        );
    }

    /// [`add`](Self::add) for at most [`RUN`] rows, each with `width` vectors of `sums`.
    #[inline(always)]
    pub(crate) fn add_run<'a, S: Simd>(
        &self,
        simd: S,
        rows: impl Iterator<Item = &'a [Value]>,
        width: usize,
        sums: &mut [Lanes],
    ) {
        let ([axis], count @ 2..) = (&self.axes[..], sums.len() / width) else {
            for (sums, row) in sums.chunks_exact_mut(width).zip(rows) {
                self.add(simd, row, sums);
            }
            return;
        };
        let (mut values, mut passed) = ([Value::MISSING; RUN], [0; RUN]);
        let values = &mut values[..count];
        match axis.coordinate {
            Coordinate::Feature(feature) => values.iter_mut().zip(rows).for_each(|(value, row)| *value = row[feature]),
            _ => values.iter_mut().zip(rows).for_each(|(value, row)| *value = axis.coordinate.read(row)),
        }
        let (places, table) = (axis.locate_each(values, &mut passed[..count]), &self.table[..]);
        // With the width known to be one, the loop over it vanishes.
        if width == 1 {
            for (sum, place) in sums.iter_mut().zip(places) {
                Tap::on_curve(place).add(simd, table, std::slice::from_mut(sum));
            }
        } else {
            for (sums, place) in sums.chunks_exact_mut(width).zip(places) {
                Tap::on_curve(place).add(simd, table, sums);
            }
        }
    }
}

impl Tap {
    #[inline(always)]
    fn on_curve((position, fraction): (usize, f32)) -> Self {
        Self { cell: position as u32, weights: [1.0 - fraction, fraction] }
    }

    #[inline(always)]
    fn add<S: Simd>(self, simd: S, table: &[Lanes], sums: &mut [Lanes]) {
        let width = sums.len();
        let first = self.cell as usize * width;
        let second = (first + width).min(table.len() - width);
        let cells = table[first..][..width].iter().zip(&table[second..][..width]);
        for (sum, (first, second)) in sums.iter_mut().zip(cells) {
            let value = first.load(simd) * self.weights[0] + second.load(simd) * self.weights[1];
            sum.store(sum.load(simd) + value);
        }
    }
}

//! One summand of the model: a network, tabulated for every member over the knots of its inputs.

use fearless_simd::prelude::*;

use super::Axis;
use crate::encode::Value;
use crate::lanes::Lanes;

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
        return each(Tap { cell: position as u32, weights: [1.0 - fraction, fraction] });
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
        let width = sums.len();
        for_each_tap(
            &self.axes,
            row,
            #[inline(always)]
            |Tap { cell, weights }| {
                let first = cell as usize * width;
                let second = (first + width).min(self.table.len() - width);
                let cells = self.table[first..][..width].iter().zip(&self.table[second..][..width]);
                for (sum, (first, second)) in sums.iter_mut().zip(cells) {
                    let value = first.load(simd) * weights[0] + second.load(simd) * weights[1];
                    sum.store(sum.load(simd) + value);
                }
            },
        );
    }
}

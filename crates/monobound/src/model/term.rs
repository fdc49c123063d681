//! One summand of the model: a table over the knots of its inputs, for the central model and for every member.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::axis::Places;
use super::{Axis, RUN};
use crate::encode::{Rows, Value};
use crate::ensemble::{Output, Sums};
use crate::lanes::Lanes;

/// A table over any number of axes, multilinear between knots. With no axis it is the intercept.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// The inputs.
    pub axes: Vec<Axis>,
    /// The central model's value in each cell, with the last axis varying fastest. Where a model's mean is the members'
    /// average, this is their average too, and serves only to describe them.
    pub central: Vec<f64>,
    /// Every member's value in each cell, cell by cell.
    pub table: Vec<Lanes>,
}

/// Two neighbouring cells of a table, and their weights in a row's value. The second weight is zero when the second
/// cell does not apply, and that cell may then lie past the end of the table.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tap {
    pub cell: u32,
    pub weights: [f32; 2],
}

/// Up to this many rows are located sooner one by one than in vector lanes.
const FEW_ROWS: usize = 6;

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
        return each(Tap::on_curve(position as u32, fraction));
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
        each(Tap::on_line(cell, weight, fraction));
    }
}

/// Every run of cells along one axis, as its first cell; and the distance between the cells of a run.
pub(crate) fn lines_along(axes: &[Axis], axis: usize) -> (impl Iterator<Item = usize> + use<>, usize) {
    let (stride, size) = (cell_count(&axes[axis + 1..]), axes[axis].size());
    ((0..cell_count(axes)).filter(move |cell| (cell / stride).is_multiple_of(size)), stride)
}

/// Adds these terms for as many points, from `first` on, as there are `sums` for.
pub(super) fn add_terms<'a>(
    level: Level,
    terms: impl Iterator<Item = &'a Term> + Clone,
    (rows, first): (&Rows, usize),
    width: usize,
    sums: Sums<'_>,
) {
    let (mut run, points) = (Run { level, rows, first, count: 0, located: Vec::new() }, sums.central.len());
    let points = points.max(sums.members.len() / width);
    let (mut central, mut members) = (sums.central.chunks_mut(RUN), sums.members.chunks_mut(RUN * width));
    for start in (0..points).step_by(RUN) {
        (run.first, run.count) = (first + start, RUN.min(points - start));
        run.located.clear();
        let (central, members) = (central.next().unwrap_or_default(), members.next().unwrap_or_default());
        terms.clone().for_each(|term| run.add(term, width, Sums { central, members }));
    }
}

/// At most [`RUN`] rows.
struct Run<'a> {
    level: Level,
    rows: &'a Rows,
    first: usize,
    count: usize,
    /// Where they lie on the axes of the surfaces so far. Most of those share an axis with another.
    located: Vec<(&'a Axis, Places)>,
}

impl<'a> Run<'a> {
    fn add(&mut self, term: &'a Term, width: usize, sums: Sums<'_>) {
        // With the width of either recipe's default known, the loops over it vanish.
        dispatch!(self.level, simd => match width {
            1 => term.add(simd, self, 1, sums),
            6 => term.add(simd, self, 6, sums),
            _ => term.add(simd, self, width, sums),
        });
    }

    fn locate_once(&self, axis: &Axis) -> Places {
        dispatch!(self.level, simd => axis.locate_run(simd, self.rows, self.first, self.count))
    }

    /// Returns the axis's place in `located`.
    fn locate(&mut self, axis: &'a Axis) -> usize {
        self.located.iter().position(|(other, _)| *other == axis).unwrap_or_else(|| {
            self.located.push((axis, self.locate_once(axis)));
            self.located.len() - 1
        })
    }
}

impl Term {
    /// From the central model's value in each cell, and [`Output::width`] vectors of the members' for each.
    pub(crate) fn new(axes: Vec<Axis>, central: Vec<f64>, table: Vec<Lanes>) -> Self {
        Self { axes, central, table }
    }

    /// For a model whose mean is the members' average. [`Model::certify`](super::Model::certify) fills in the rest.
    pub(crate) fn of_members(axes: Vec<Axis>, table: Vec<Lanes>) -> Self {
        Self::new(axes, Vec::new(), table)
    }

    /// The members' average in each cell.
    pub(crate) fn averages(&self, output: &Output) -> Vec<f64> {
        let members = output.members();
        let average = |cell| Lanes::unpack(cell, members).map(f64::from).sum::<f64>() / members as f64;
        self.table.chunks(output.width()).map(average).collect()
    }

    /// Adds a constant to the central model and to every member.
    pub(crate) fn shift(&mut self, by: f64, output: &Output) {
        self.central.iter_mut().for_each(|value| *value += by);
        for (values, mask) in self.table.iter_mut().zip(output.mask().iter().cycle()) {
            values.0.iter_mut().zip(mask.0).for_each(|(value, mask)| *value += by as f32 * mask);
        }
    }

    /// The features that it reads.
    pub(crate) fn features(&self) -> impl Iterator<Item = usize> {
        self.axes.iter().flat_map(|axis| axis.coordinate.features()).copied()
    }

    /// Adds its values for a run of rows.
    #[inline(always)]
    fn add<'a, S: Simd>(&'a self, simd: S, run: &mut Run<'a>, width: usize, sums: Sums<'_>) {
        let Run { rows, first, count, .. } = *run;
        match &self.axes[..] {
            [axis] if count > FEW_ROWS => {
                let (cells, fractions) = run.locate_once(axis);
                let taps = |at: usize| [Tap::on_curve(cells[at], fractions[at])];
                self.add_along(simd, &fractions, taps, width, sums);
            }
            [down, across] if count > FEW_ROWS => {
                let places = [run.locate(down), run.locate(across)];
                let [(_, (lines, downs)), (_, (positions, acrosses))] = places.map(|place| &run.located[place]);
                let stride = across.size() as u32;
                let cells: [u32; RUN] = std::array::from_fn(|at| lines[at] * stride + positions[at]);
                // A cell of weight zero adds nothing, so leaving it out keeps every bit.
                if are_zero(downs) {
                    let taps = |at: usize| [Tap::on_curve(cells[at], acrosses[at])];
                    return self.add_along(simd, acrosses, taps, width, sums);
                }
                let taps = |at: usize| Tap::on_surface(cells[at], stride, downs[at], acrosses[at]);
                self.add_along(simd, acrosses, taps, width, sums);
            }
            axes => {
                let (mut central, mut members) =
                    (sums.central.chunks_exact_mut(1), sums.members.chunks_exact_mut(width));
                for row in rows.iter().skip(first).take(count) {
                    let (central, members) = (central.next().unwrap_or_default(), members.next().unwrap_or_default());
                    for_each_tap(
                        axes,
                        row,
                        #[inline(always)]
                        |tap| self.add_taps::<S, 1, 2>(simd, |_| [tap], width, Sums { central, members }),
                    );
                }
            }
        }
    }

    /// Adds each row's taps, which lie at these fractions along the last axis.
    #[inline(always)]
    fn add_along<S: Simd, const TAPS: usize>(
        &self,
        simd: S,
        fractions: &[f32; RUN],
        taps: impl Fn(usize) -> [Tap; TAPS],
        width: usize,
        sums: Sums<'_>,
    ) {
        // Counts, bins and categories mostly fall right on their cells.
        match are_zero(fractions) {
            true => self.add_taps::<S, TAPS, 1>(simd, taps, width, sums),
            false => self.add_taps::<S, TAPS, 2>(simd, taps, width, sums),
        }
    }

    /// Adds one or two taps to the sums of each of at most [`RUN`] rows, reading the first `CELLS` cells of each.
    #[inline(always)]
    pub(super) fn add_taps<S: Simd, const TAPS: usize, const CELLS: usize>(
        &self,
        simd: S,
        taps: impl Fn(usize) -> [Tap; TAPS],
        width: usize,
        Sums { central, members }: Sums<'_>,
    ) {
        if members.is_empty() {
            for (at, sum) in (0..RUN).zip(central) {
                self.add_central::<TAPS, CELLS>(taps(at), sum);
            }
            return;
        }
        for (at, sums) in members.chunks_exact_mut(width).enumerate().take(RUN) {
            let taps = taps(at);
            // In this loop, its arithmetic hides in the wait for the members' cells.
            if let Some(sum) = central.get_mut(at) {
                self.add_central::<TAPS, CELLS>(taps, sum);
            }
            let (near, far) = (taps[0].cells(&self.table, width), taps[TAPS - 1].cells(&self.table, width));
            for (vector, sum) in sums.iter_mut().enumerate() {
                let total = sum.load(simd) + taps[0].value::<S, CELLS>(simd, near, vector);
                sum.store(if TAPS == 1 { total } else { total + taps[TAPS - 1].value::<S, CELLS>(simd, far, vector) });
            }
        }
    }

    #[inline(always)]
    fn add_central<const TAPS: usize, const CELLS: usize>(&self, taps: [Tap; TAPS], sum: &mut f64) {
        // With no index that can be out of bounds, a loop over rows has no branch.
        let Some(last) = self.central.len().checked_sub(1) else { return };
        for Tap { cell, weights } in taps {
            let part = |next: usize| self.central[(cell as usize + next).min(last)] * f64::from(weights[next]);
            *sum += if CELLS == 1 { part(0) } else { part(0) + part(1) };
        }
    }
}

#[inline(always)]
fn are_zero(fractions: &[f32; RUN]) -> bool {
    fractions.iter().fold(true, |all, &fraction| all & (fraction == 0.0))
}

impl Tap {
    #[inline(always)]
    pub(crate) fn on_curve(cell: u32, fraction: f32) -> Self {
        Self { cell, weights: [1.0 - fraction, fraction] }
    }

    /// On a surface with lines of `stride` cells: so far from a cell toward the next line, and along its own.
    #[inline(always)]
    pub(super) fn on_surface(cell: u32, stride: u32, down: f32, across: f32) -> [Self; 2] {
        [Self::on_line(cell, 1.0 - down, across), Self::on_line(cell + stride * u32::from(down > 0.0), down, across)]
    }

    /// On a line of a table that has this weight.
    #[inline(always)]
    fn on_line(cell: u32, weight: f32, fraction: f32) -> Self {
        Self { cell, weights: [weight * (1.0 - fraction), weight * fraction] }
    }

    /// Its two cells, each of `width` vectors.
    #[inline(always)]
    fn cells(self, table: &[Lanes], width: usize) -> [&[Lanes]; 2] {
        let first = self.cell as usize * width;
        let second = (first + width).min(table.len() - width);
        [&table[first..][..width], &table[second..][..width]]
    }

    #[inline(always)]
    fn value<S: Simd, const CELLS: usize>(self, simd: S, [first, second]: [&[Lanes]; 2], vector: usize) -> f32x16<S> {
        let value = first[vector].load(simd) * self.weights[0];
        if CELLS == 1 { value } else { value + second[vector].load(simd) * self.weights[1] }
    }
}

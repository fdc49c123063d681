//! The cells of a surface, and the passes between them and the rows.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x4};
use rayon::prelude::*;

use super::super::Column;
use super::super::likelihood::{CHUNK, Derivatives};
use super::margin::Margin;
use crate::lanes::{LANES, Lanes};

/// A table over two margins, with the second varying fastest.
pub(super) struct Grid {
    pub margins: [Arc<Margin>; 2],
    /// The pairs of cells, lower then higher, between which a declared move can pass, in the order of the `rungs`.
    pub rising: Vec<[usize; 2]>,
    pub rungs: Vec<Rung>,
}

/// An interval of one margin along which the model must rise.
pub(super) struct Rung {
    pub side: usize,
    pub interval: usize,
    /// Its rising pairs, one for each position of the other margin.
    pub pairs: Range<usize>,
}

/// The likelihood's first and second derivatives over the cells.
pub(super) struct Expansion {
    pub gradient: Mat<f64>,
    pub curvature: Mat<f64>,
}

/// Where some rows lie in a grid.
#[derive(Clone, Copy)]
struct Places<'a> {
    positions: [&'a [u8]; 2],
    fractions: [&'a [f32]; 2],
    stride: usize,
}

impl Places<'_> {
    /// A row's first cell, and the weights of its corners.
    #[inline(always)]
    fn of(&self, row: usize) -> (usize, [f32; 4]) {
        let (u, v) = (self.fractions[0][row], self.fractions[1][row]);
        let cell = usize::from(self.positions[0][row]) * self.stride + usize::from(self.positions[1][row]);
        (cell, [(1.0 - u) * (1.0 - v), (1.0 - u) * v, u * (1.0 - v), u * v])
    }
}

impl Grid {
    pub(crate) fn new(margins: [Arc<Margin>; 2]) -> Self {
        let mut grid = Self { margins, rising: Vec::new(), rungs: Vec::new() };
        for side in 0..2 {
            for interval in 0..grid.margins[side].parts.len() {
                if grid.margins[side].parts[interval].iter().any(|part| part.must_rise && part.share > 0.0) {
                    let pairs = grid.line(side, interval).zip(grid.line(side, interval + 1)).map(<[usize; 2]>::from);
                    let start = grid.rising.len();
                    grid.rising.extend(pairs);
                    grid.rungs.push(Rung { side, interval, pairs: start..grid.rising.len() });
                }
            }
        }
        grid
    }

    pub(crate) fn cells(&self) -> usize {
        self.margins[0].axis.size() * self.stride()
    }

    fn stride(&self) -> usize {
        self.margins[1].axis.size()
    }

    /// The cells at one position of one margin.
    pub(crate) fn line(&self, side: usize, position: usize) -> impl Iterator<Item = usize> + use<> {
        let strides = [self.stride(), 1];
        (0..self.margins[1 - side].axis.size()).map(move |other| position * strides[side] + other * strides[1 - side])
    }

    /// The distances from a row's first cell to its four. Those of weight zero may lie past the table's end.
    fn corners(&self) -> [usize; 4] {
        [0, 1, self.stride(), self.stride() + 1]
    }

    fn padded_cells(&self) -> usize {
        self.cells() + self.stride() + 1
    }

    fn places(&self, first: usize, count: usize) -> Places<'_> {
        Places {
            positions: self.margins.each_ref().map(|margin| &margin.positions[first..][..count]),
            fractions: self.margins.each_ref().map(|margin| &margin.fractions[first..][..count]),
            stride: self.stride(),
        }
    }

    pub(crate) fn expand(&self, Derivatives { gradients, curvatures }: &Derivatives) -> Expansion {
        let chunk_rows = gradients.len().div_ceil(8).max(CHUNK);
        // For each first cell: the products of each corner's weight with all four, and then the gradient.
        let of_chunk = |(chunk, (gradients, curvatures)): (usize, (&[f32], &[f32]))| {
            let mut sums = vec![[[0.0; 4]; 5]; self.cells()];
            let places = self.places(chunk * chunk_rows, gradients.len());
            dispatch!(Level::new(), simd => for (row, &gradient) in gradients.iter().enumerate() {
                let ((cell, [a, b, c, d]), curvature) = (places.of(row), f64::from(curvatures[row]));
                let weights = [f64::from(a), f64::from(b), f64::from(c), f64::from(d)];
                let (vector, sums) = (f64x4::load_array(simd, weights), &mut sums[cell]);
                for (corner, sum) in sums.iter_mut().enumerate() {
                    let factor = if corner < 4 { weights[corner] * curvature } else { gradient.into() };
                    vector.mul_add(factor, f64x4::load_array_ref(simd, sum)).store_array(sum);
                }
            });
            sums
        };
        let chunks: Vec<_> =
            gradients.par_chunks(chunk_rows).zip(curvatures.par_chunks(chunk_rows)).enumerate().map(of_chunk).collect();
        let (mut gradient, mut curvature) = (Mat::zeros(self.cells(), 1), Mat::zeros(self.cells(), self.cells()));
        for (cell, sums) in chunks.iter().flat_map(|sums| sums.iter().enumerate()) {
            let corners = || {
                self.corners().into_iter().map(|corner| cell + corner).enumerate().filter(|&(_, at)| at < self.cells())
            };
            for (corner, row) in corners() {
                gradient[(row, 0)] += sums[4][corner];
                corners().for_each(|(other, column)| curvature[(row, column)] += sums[corner][other]);
            }
        }
        Expansion { gradient, curvature }
    }

    /// Each lane's gradient over the cells, given each row's `gradients` times its `factor`.
    pub(crate) fn scatter(&self, gradients: &[Lanes], factor: impl Fn(usize) -> f32) -> Vec<Column> {
        let (mut totals, stride) = (vec![[0.0; LANES]; self.cells()], self.stride());
        // Single precision is kept only over a chunk.
        for (chunk, gradients) in gradients.chunks(CHUNK).enumerate() {
            let mut sums = vec![Lanes::default(); self.padded_cells()];
            let places = self.places(chunk * CHUNK, gradients.len());
            dispatch!(Level::new(), simd => for (row, gradient) in gradients.iter().enumerate() {
                let ((cell, weights), gradient) = (places.of(row), gradient.load(simd) * factor(chunk * CHUNK + row));
                for line in 0..2 {
                    let sums = &mut sums[cell + line * stride..][..2];
                    sums[0].store(gradient.mul_add(weights[2 * line], sums[0].load(simd)));
                    sums[1].store(gradient.mul_add(weights[2 * line + 1], sums[1].load(simd)));
                }
            });
            for (total, sum) in totals.iter_mut().zip(sums) {
                total.iter_mut().zip(sum.0).for_each(|(total, sum)| *total += f64::from(sum));
            }
        }
        totals
    }

    /// Updates each row's gradient in each lane for a `change` of the cells.
    pub(crate) fn add_to_gradients(&self, change: &[Column], curvatures: &[f32], gradients: &mut [Lanes]) {
        let mut table: Vec<Lanes> = change.iter().map(|column| Lanes(column.map(|value| value as f32))).collect();
        table.resize(self.padded_cells(), Lanes::default());
        let (stride, places) = (self.stride(), self.places(0, gradients.len()));
        dispatch!(Level::new(), simd => for (row, gradient) in gradients.iter_mut().enumerate() {
            let ((cell, weights), curvature) = (places.of(row), curvatures[row]);
            let cells = &table[cell..][..stride + 2];
            let near = cells[0].load(simd).mul_add(weights[0], cells[1].load(simd) * weights[1]);
            let far = cells[stride].load(simd).mul_add(weights[2], cells[stride + 1].load(simd) * weights[3]);
            gradient.store((near + far).mul_add(curvature, gradient.load(simd)));
        });
    }

    /// Adds the first lane's value for each row to `etas`.
    pub(crate) fn add_values(&self, cells: &[Column], etas: &mut [f32]) {
        let value = |cell: usize| cells.get(cell).map_or(0.0, |column| column[0] as f32);
        let table: Vec<[f32; 4]> =
            (0..self.cells()).map(|cell| self.corners().map(|corner| value(cell + corner))).collect();
        etas.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, etas)| {
            let places = self.places(chunk * CHUNK, etas.len());
            for (row, eta) in etas.iter_mut().enumerate() {
                let (cell, weights) = places.of(row);
                let values = table[cell];
                *eta += (values[0] * weights[0] + values[1] * weights[1])
                    + (values[2] * weights[2] + values[3] * weights[3]);
            }
        });
    }
}

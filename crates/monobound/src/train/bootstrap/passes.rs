//! Passes over the rows of a design: gathers and scatters, for the pooled fit or for sixteen lanes, and the curvature.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, f64x4};
use rayon::prelude::*;

use super::Column;
use super::design::{Design, Placed};
use super::likelihood::{CHUNK, Likelihood};
use super::precision::Precision;
use crate::lanes::{LANES, Lanes};
use crate::model::term::Tap;

/// The likelihood, expanded around the pooled fit, as a function of the design's part of each row's η.
#[derive(Clone, Copy)]
pub(super) enum Loss<'a> {
    /// To second order, with each row's gradient in each lane where the design's part is zero.
    Quadratic { gradients: &'a [Lanes], curvatures: &'a [f32] },
    /// To first order.
    Linear { gradients: &'a [Lanes] },
}

/// The four products of two taps' weights.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Block([f64; 4]);

impl Design {
    /// The rows are cut into the same chunks at any number of threads, and their sums are added in order. Each chunk has
    /// sums of its own, so there are fewer where there are very many unknowns.
    fn chunk_rows(&self) -> usize {
        self.rows().div_ceil(((1 << 20) / (self.unknowns + 1)).clamp(1, 16)).max(1024)
    }

    /// The likelihood's own gradient at the first lane of `point`, where `offsets` is the rest of each η.
    pub(crate) fn pooled_gradient(
        &self,
        likelihood: &Likelihood<'_>,
        offsets: &[f32],
        point: &[Column],
    ) -> Vec<Column> {
        let (table, chunk_rows) = (neighbours(point), self.chunk_rows());
        let of_chunk = |(chunk, taps): (usize, &[Tap])| {
            let mut sums = vec![[0.0; 2]; table.len()];
            dispatch!(Level::new(), simd => for (run, taps) in taps.chunks(LANES * self.taps_per_row).enumerate() {
                let (first, rows) = (chunk * chunk_rows + run * LANES, taps.chunks_exact(self.taps_per_row));
                let mut etas = [0.0; LANES];
                for ((eta, taps), offset) in etas.iter_mut().zip(rows.clone()).zip(&offsets[first..]) {
                    *eta = offset + value(&table, taps);
                }
                for (gradient, taps) in likelihood.gradients(simd, first, etas).into_iter().zip(rows) {
                    for tap in taps {
                        let sum = &mut sums[tap.cell as usize];
                        *sum = [sum[0] + gradient * tap.weights[0], sum[1] + gradient * tap.weights[1]];
                    }
                }
            });
            sums
        };
        let chunks: Vec<_> = self.taps.par_chunks(chunk_rows * self.taps_per_row).enumerate().map(of_chunk).collect();
        let total = |unknown: usize| {
            let of_chunk =
                |sums: &Vec<[f32; 2]>| sums[unknown][0] + unknown.checked_sub(1).map_or(0.0, |at| sums[at][1]);
            [chunks.iter().map(of_chunk).map(f64::from).sum(); LANES]
        };
        (0..point.len()).map(total).collect()
    }

    /// Each lane's gradient at `point`.
    pub(crate) fn gradient(&self, loss: Loss<'_>, point: &[Column]) -> Vec<Column> {
        let (table, chunk_rows) = (narrow(point), self.chunk_rows());
        let of_chunk = |(chunk, taps): (usize, &[Tap])| {
            let mut sums = vec![Lanes::default(); table.len()];
            dispatch!(Level::new(), simd => self.scatter(simd, loss, &table, chunk * chunk_rows, taps, &mut sums));
            sums
        };
        let chunks: Vec<_> = self.taps.par_chunks(chunk_rows * self.taps_per_row).enumerate().map(of_chunk).collect();
        let mut gradient = vec![[0.0; LANES]; point.len()];
        for sums in chunks {
            for (total, sum) in gradient.iter_mut().zip(sums) {
                total.iter_mut().zip(sum.0).for_each(|(total, sum)| *total += f64::from(sum));
            }
        }
        gradient
    }

    #[inline(always)]
    fn scatter<S: Simd>(
        &self,
        simd: S,
        loss: Loss<'_>,
        table: &[Lanes],
        first_row: usize,
        taps: &[Tap],
        sums: &mut [Lanes],
    ) {
        // A row's gather and scatter form one long chain. Taking a few rows through each stage in turn lets
        // the CPU overlap them.
        const ROWS: usize = 32;
        let mut residuals = [f32x16::splat(simd, 0.0); ROWS];
        for (run, taps) in taps.chunks(ROWS * self.taps_per_row).enumerate() {
            if !matches!(loss, Loss::Linear { .. }) {
                for (residual, taps) in residuals.iter_mut().zip(taps.chunks_exact(self.taps_per_row)) {
                    *residual = gather(simd, table, taps);
                }
            }
            for (residual, row) in residuals[..taps.len() / self.taps_per_row].iter_mut().zip(first_row + run * ROWS..)
            {
                *residual = match loss {
                    Loss::Quadratic { gradients, curvatures } => {
                        residual.mul_add(curvatures[row], gradients[row].load(simd))
                    }
                    Loss::Linear { gradients } => gradients[row].load(simd),
                };
            }
            for (residual, taps) in residuals.iter().zip(taps.chunks_exact(self.taps_per_row)) {
                for tap in taps {
                    for (sum, weight) in sums[tap.cell as usize..][..2].iter_mut().zip(tap.weights) {
                        sum.store(residual.mul_add(weight, sum.load(simd)));
                    }
                }
            }
        }
    }

    /// Updates each row's gradient in each lane for a `change` of the unknowns.
    pub(crate) fn add_to_gradients(&self, change: &[Column], curvatures: &[f32], gradients: &mut [Lanes]) {
        let (table, rows) = (narrow(change), self.taps.chunks_exact(self.taps_per_row).zip(curvatures));
        dispatch!(Level::new(), simd => for (gradient, (taps, &curvature)) in gradients.iter_mut().zip(rows) {
            gradient.store(gather(simd, &table, taps).mul_add(curvature, gradient.load(simd)));
        });
    }

    /// Each row's place along a curve: its cell, plus how far it is toward the next.
    pub(crate) fn places(&self, term: usize) -> Vec<f32> {
        let taps = self.taps[self.terms[term].taps.start..].iter().step_by(self.taps_per_row);
        taps.map(|tap| tap.cell as f32 + tap.weights[1]).collect()
    }

    /// Adds the first lane's value for each row to `etas`.
    pub(crate) fn add_values(&self, point: &[Column], etas: &mut [f32]) {
        let table = neighbours(point);
        etas.par_chunks_mut(CHUNK).zip(self.taps.par_chunks(CHUNK * self.taps_per_row)).for_each(|(etas, taps)| {
            for (eta, taps) in etas.iter_mut().zip(taps.chunks_exact(self.taps_per_row)) {
                *eta += value(&table, taps);
            }
        });
    }

    /// For each unknown, the sum of `values` over the rows, each by its weight there.
    pub(crate) fn totals(&self, values: &[f32]) -> Vec<f64> {
        let mut totals = vec![0.0; self.unknowns + 1];
        for (taps, value) in self.taps.chunks_exact(self.taps_per_row).zip(values) {
            for tap in taps {
                for (total, weight) in totals[tap.cell as usize..][..2].iter_mut().zip(tap.weights) {
                    *total += f64::from(weight * value);
                }
            }
        }
        totals
    }

    /// The second derivatives over the unknowns, given each row's own.
    pub(crate) fn curvature(&self, row_curvatures: &[f32]) -> Precision {
        let strip_of = |term| dispatch!(Level::new(), simd => self.strip(simd, term, row_curvatures));
        // Later terms meet more of the others, so the threads start on them.
        let strips: Vec<_> = self.terms.par_iter().rev().with_max_len(1).map(strip_of).collect();
        let mut precision = Precision::zeros(self.coupled, self.unknowns);
        for (term, (strip, uncoupled)) in self.terms.iter().rev().zip(strips) {
            for (row, blocks) in term.coupled.clone().zip(strip.chunks_exact(term.coupled.end + 1)) {
                for (column, block) in blocks[..term.coupled.end].iter().enumerate() {
                    for (corner, &value) in block.0.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                        precision.add(row + corner / 2, column + corner % 2, value);
                    }
                }
            }
            for &unknown in term.unknowns.iter().filter(|&&unknown| unknown >= self.coupled) {
                precision.add(unknown, unknown, uncoupled[unknown]);
            }
        }
        precision
    }

    /// The products of a term's taps with its own and all earlier ones, by their first cells; and the curvature of each
    /// of its uncoupled unknowns.
    #[inline(always)]
    fn strip<S: Simd>(&self, simd: S, term: &Placed, row_curvatures: &[f32]) -> (Vec<Block>, Vec<f64>) {
        // Products with an uncoupled unknown land in a spare column.
        let stride = term.coupled.end + 1;
        let mut strip = vec![Block::default(); term.coupled.len() * stride];
        let mut uncoupled = vec![0.0; if term.unknowns.len() > term.coupled.len() { self.unknowns } else { 0 }];
        for (taps, &curvature) in self.taps.chunks_exact(self.taps_per_row).zip(row_curvatures) {
            for tap in &taps[term.taps.clone()] {
                let [first, second] = tap.weights.map(|weight| f64::from(weight) * f64::from(curvature));
                if tap.cell as usize >= self.coupled {
                    uncoupled[tap.cell as usize] += first;
                    continue;
                }
                let own = f64x4::load_array(simd, [first, first, second, second]);
                let blocks = &mut strip[(tap.cell as usize - term.coupled.start) * stride..][..stride];
                for other in &taps[..term.taps.end] {
                    let [low, high] = other.weights.map(f64::from);
                    let block = &mut blocks[(other.cell as usize).min(stride - 1)].0;
                    own.mul_add(f64x4::load_array(simd, [low, high, low, high]), f64x4::load_array_ref(simd, block))
                        .store_array(block);
                }
            }
        }
        (strip, uncoupled)
    }
}

/// The first lane of each unknown, with that of the next.
fn neighbours(point: &[Column]) -> Vec<[f32; 2]> {
    (0..point.len()).map(|at| [at, at + 1].map(|at| point.get(at).map_or(0.0, |column| column[0] as f32))).collect()
}

#[inline(always)]
fn value(neighbours: &[[f32; 2]], taps: &[Tap]) -> f32 {
    let mut sums = [0.0; 2];
    for tap in taps {
        let cells = neighbours[tap.cell as usize];
        sums = [sums[0] + cells[0] * tap.weights[0], sums[1] + cells[1] * tap.weights[1]];
    }
    sums[0] + sums[1]
}

#[inline(always)]
fn gather<S: Simd>(simd: S, table: &[Lanes], taps: &[Tap]) -> f32x16<S> {
    let (mut first, mut second) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    for tap in taps {
        let cells = &table[tap.cell as usize..][..2];
        first = cells[0].load(simd).mul_add(tap.weights[0], first);
        second = cells[1].load(simd).mul_add(tap.weights[1], second);
    }
    first + second
}

/// The point in single precision, with a spare cell at the end.
fn narrow(point: &[Column]) -> Vec<Lanes> {
    point.iter().map(|column| Lanes(column.map(|value| value as f32))).chain([Lanes::default()]).collect()
}

//! Passes over the rows: a gather, one sigmoid and a scatter for sixteen members at once.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, f64x4};
use rayon::prelude::*;

use super::design::{Design, Placed};
use super::{Column, Precision};
use crate::family::Family;
use crate::lanes::{LANES, Lanes};
use crate::model::term::Tap;

/// Log loss, or half the squared error, over the rows.
pub(super) struct Loss<'a> {
    pub design: &'a Design,
    /// 0 or 1; or for regression, standardised.
    pub targets: Vec<f32>,
    pub family: Family,
}

/// The four products of two taps' weights.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Block([f64; 4]);

impl Loss<'_> {
    /// The rows are cut into the same chunks at any number of threads, and their sums are added in order.
    pub fn chunk_rows(&self) -> usize {
        self.design.rows().div_ceil(16).max(512)
    }

    /// Each lane's gradient at `point`, when `weights` gives each row's weight in each lane.
    pub fn gradient(&self, point: &[Column], weights: impl Fn(usize) -> Lanes + Sync) -> Vec<Column> {
        let table = narrow(point);
        let chunk_rows = self.chunk_rows();
        let of_chunk = |(chunk, taps): (usize, &[Tap])| {
            let mut sums = vec![Lanes::default(); table.len()];
            dispatch!(Level::new(), simd => self.scatter(simd, &table, chunk * chunk_rows, taps, &weights, &mut sums));
            sums
        };
        let chunks: Vec<_> =
            self.design.taps.par_chunks(chunk_rows * self.design.taps_per_row).enumerate().map(of_chunk).collect();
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
        table: &[Lanes],
        first_row: usize,
        taps: &[Tap],
        weights: &impl Fn(usize) -> Lanes,
        sums: &mut [Lanes],
    ) {
        // A row's gather, sigmoid and scatter form one long chain. Taking a few rows through each stage in turn lets
        // the CPU overlap them.
        const ROWS: usize = 32;
        let taps_per_row = self.design.taps_per_row;
        let mut residuals = [f32x16::splat(simd, 0.0); ROWS];
        for (run, taps) in taps.chunks(ROWS * taps_per_row).enumerate() {
            for (residual, taps) in residuals.iter_mut().zip(taps.chunks_exact(taps_per_row)) {
                *residual = gather(simd, table, taps);
            }
            for (residual, row) in residuals[..taps.len() / taps_per_row].iter_mut().zip(first_row + run * ROWS..) {
                *residual = self.family.gradient(simd, *residual, self.targets[row]) * weights(row).load(simd);
            }
            for (residual, taps) in residuals.iter().zip(taps.chunks_exact(taps_per_row)) {
                for tap in taps {
                    for (sum, weight) in sums[tap.cell as usize..][..2].iter_mut().zip(tap.weights) {
                        sum.store(residual.mul_add(weight, sum.load(simd)));
                    }
                }
            }
        }
    }

    /// The first lane's prediction for each row.
    pub fn predictions(&self, point: &[Column]) -> Vec<f32> {
        let table = narrow(point);
        let mut predictions = vec![0.0; self.design.rows()];
        let taps = self.design.taps.par_chunks(self.chunk_rows() * self.design.taps_per_row);
        predictions.par_chunks_mut(self.chunk_rows()).zip(taps).for_each(|(predictions, taps)| {
            dispatch!(Level::new(), simd => {
                for (prediction, taps) in predictions.iter_mut().zip(taps.chunks_exact(self.design.taps_per_row)) {
                    *prediction = self.family.inverse_each(simd, gather(simd, &table, taps))[0];
                }
            });
        });
        predictions
    }

    /// The loss's second derivatives, given each row's own.
    pub fn curvature(&self, row_curvatures: &[f32]) -> Precision {
        let design = self.design;
        let strip_of = |term| dispatch!(Level::new(), simd => self.strip(simd, term, row_curvatures));
        // Later terms meet more of the others, so the threads start on them.
        let strips: Vec<_> = design.terms.par_iter().rev().with_max_len(1).map(strip_of).collect();
        let mut precision = Precision::zeros(design.coupled, design.unknowns);
        for (term, (strip, uncoupled)) in design.terms.iter().rev().zip(strips) {
            for (row, blocks) in term.coupled.clone().zip(strip.chunks_exact(term.coupled.end + 1)) {
                for (column, block) in blocks[..term.coupled.end].iter().enumerate() {
                    for (corner, &value) in block.0.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                        precision.add(row + corner / 2, column + corner % 2, value);
                    }
                }
            }
            for &unknown in term.unknowns.iter().filter(|&&unknown| unknown >= design.coupled) {
                precision.add(unknown, unknown, uncoupled[unknown]);
            }
        }
        precision
    }

    /// The products of a term's taps with its own and all earlier ones, by their first cells; and the curvature of each
    /// of its uncoupled unknowns.
    #[inline(always)]
    fn strip<S: Simd>(&self, simd: S, term: &Placed, row_curvatures: &[f32]) -> (Vec<Block>, Vec<f64>) {
        let design = self.design;
        // Products with an uncoupled unknown land in a spare column.
        let stride = term.coupled.end + 1;
        let mut strip = vec![Block::default(); term.coupled.len() * stride];
        let mut uncoupled = vec![0.0; if term.unknowns.len() > term.coupled.len() { design.unknowns } else { 0 }];
        for (taps, &curvature) in design.taps.chunks_exact(design.taps_per_row).zip(row_curvatures) {
            for tap in &taps[term.taps.clone()] {
                let [first, second] = tap.weights.map(|weight| f64::from(weight) * f64::from(curvature));
                if tap.cell as usize >= design.coupled {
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

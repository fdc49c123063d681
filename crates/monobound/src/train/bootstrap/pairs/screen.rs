//! A cheap score test of every pair of inputs, on a two-way table of the residuals.

use std::sync::Arc;

use rayon::prelude::*;

use super::super::likelihood::{CHUNK, Derivatives};
use super::margin::Margin;

/// The most positions of a margin.
const BINS: usize = 16;
/// A smooth surface shows best when the knots are merged into this many bins.
const COARSE: usize = 4;

/// Σg and Σh over the rows of each cell.
type Table = [[[f32; 2]; BINS]; BINS];

pub(super) struct Screen {
    /// Each input's bin, row after row.
    bins: Vec<u8>,
    margins: Vec<Arc<Margin>>,
}

/// About the z of what a pair's table holds beyond a sum of two curves.
pub(super) struct Score {
    pub pair: [usize; 2],
    pub smooth: f64,
    pub rough: f64,
}

impl Screen {
    pub(crate) fn new(margins: Vec<Arc<Margin>>) -> Self {
        let mut bins = vec![0; margins[0].positions.len() * margins.len()];
        bins.par_chunks_mut(CHUNK * margins.len()).enumerate().for_each(|(chunk, bins)| {
            for (input, margin) in margins.iter().enumerate() {
                bins[input..]
                    .iter_mut()
                    .step_by(margins.len())
                    .zip(margin.bins(chunk * CHUNK))
                    .for_each(|(to, bin)| *to = bin);
            }
        });
        Self { bins, margins }
    }

    pub(crate) fn scores(&self, Derivatives { gradients, curvatures }: &Derivatives) -> Vec<Score> {
        let with_earlier = |second: usize| {
            let mut tables = vec![Table::default(); second];
            for (bins, (&gradient, &curvature)) in
                self.bins.chunks_exact(self.margins.len()).zip(gradients.iter().zip(curvatures))
            {
                let line = usize::from(bins[second]) % BINS;
                for (table, &bin) in tables.iter_mut().zip(bins) {
                    let cell = &mut table[line][usize::from(bin) % BINS];
                    *cell = [cell[0] + gradient, cell[1] + curvature];
                }
            }
            tables.into_iter().enumerate().map(move |(first, table)| self.score([first, second], table))
        };
        (1..self.margins.len()).into_par_iter().rev().with_max_len(1).flat_map_iter(with_earlier).collect()
    }

    fn score(&self, pair: [usize; 2], table: Table) -> Score {
        let [first, second] = pair.map(|input| &self.margins[input]);
        let merge = |margin: &Margin, bin: usize| {
            if bin < margin.axis.knots.len() {
                bin * margin.axis.knots.len().min(COARSE) / margin.axis.knots.len()
            } else {
                bin
            }
        };
        let mut coarse = Table::default();
        for (line, cells) in table.iter().enumerate().take(second.axis.size()) {
            for (bin, cell) in cells.iter().enumerate().take(first.axis.size()) {
                let sums = &mut coarse[merge(second, line)][merge(first, bin)];
                *sums = [sums[0] + cell[0], sums[1] + cell[1]];
            }
        }
        Score { pair, smooth: z(coarse), rough: if first.is_free || second.is_free { z(table) } else { 0.0 } }
    }
}

fn z(mut table: Table) -> f64 {
    // A standard normal prior on each cell's effect keeps one surprising row from counting for much.
    let determined = |information: f32| information / (information + 1.0);
    let mut of_lines = 0.0;
    // Backfitting takes out the two curves.
    for round in 0..4 {
        for line in &mut table {
            let [gradient, information] = line.iter().fold([0.0; 2], |sum, cell| [sum[0] + cell[0], sum[1] + cell[1]]);
            let effect = gradient / (information + 1e-9);
            line.iter_mut().for_each(|cell| cell[0] -= cell[1] * effect);
            if round < 2 {
                of_lines += line.iter().map(|cell| determined(cell[1]) * cell[1]).sum::<f32>() / (information + 1e-9);
            }
        }
        table = std::array::from_fn(|line| std::array::from_fn(|at| table[at][line]));
    }
    let sum = |of: fn([f32; 2]) -> f32| f64::from(table.as_flattened().iter().copied().map(of).sum::<f32>());
    let chi_squared = sum(|[gradient, information]| gradient * gradient / (information + 1.0));
    let (cells, squares) = (sum(|cell| cell[1] / (cell[1] + 1.0)), sum(|cell| (cell[1] / (cell[1] + 1.0)).powi(2)));
    let expected = (cells - f64::from(of_lines) + 1.0).max(0.0);
    (chi_squared - expected) / (2.0 * expected * squares / (cells + 1e-9) + 1.0).sqrt()
}

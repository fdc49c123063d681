//! A cheap score test of every pair of inputs, on a two-way table of the residuals.

use std::sync::Arc;

use rayon::prelude::*;

use crate::train::gam::{CHUNK, Margin};

/// The most positions of a margin. Any more share the last.
const BINS: usize = 16;
/// A smooth surface shows best when the knots are merged into this many bins.
const COARSE: usize = 4;

/// Σg and Σh over the rows of each cell.
type Table = [[[f32; 2]; BINS]; BINS];

/// Two inputs, and whether their surface is expected to be rough along those that can be.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Choice {
    pub pair: [usize; 2],
    pub is_rough: bool,
}

pub(super) struct Screen {
    /// Each input's nearest position, row after row.
    bins: Vec<u8>,
    margins: Vec<Arc<Margin>>,
}

impl Screen {
    pub(crate) fn new(margins: Vec<Arc<Margin>>) -> Self {
        let mut bins = vec![0; margins[0].cells.len() * margins.len()];
        bins.par_chunks_mut(CHUNK * margins.len()).enumerate().for_each(|(chunk, bins)| {
            for (input, margin) in margins.iter().enumerate() {
                let places = margin.cells[chunk * CHUNK..].iter().zip(&margin.fractions[chunk * CHUNK..]);
                for (bin, (&cell, &fraction)) in bins[input..].iter_mut().step_by(margins.len()).zip(places) {
                    *bin = (cell as u8 + u8::from(fraction > 0.5)).min(BINS as u8 - 1);
                }
            }
        });
        Self { bins, margins }
    }

    /// The pairs whose tables hold more than chance would leave beside a sum of two curves, the clearest first.
    pub(crate) fn rank(&self, gradients: &[f32], curvatures: &[f32]) -> Vec<Choice> {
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
            let scores = move |(first, table)| {
                let pair = [first, second];
                let is_rough = pair.iter().any(|&input| self.margins[input].layout.is_rough);
                let rough = is_rough.then(|| (Choice { pair, is_rough }, z(table)));
                rough.into_iter().chain([(Choice { pair, is_rough: false }, z(self.merged(pair, &table)))])
            };
            tables.into_iter().enumerate().flat_map(scores)
        };
        let inputs = (1..self.margins.len()).into_par_iter().rev().with_max_len(1);
        let mut scores: Vec<_> = inputs.flat_map_iter(with_earlier).filter(|score| score.1 > 0.0).collect();
        scores.sort_by(|a, b| b.1.total_cmp(&a.1));
        scores.into_iter().map(|(choice, _)| choice).collect()
    }

    fn merged(&self, pair: [usize; 2], table: &Table) -> Table {
        let [first, second] = pair.map(|input| {
            let knots = self.margins[input].axis().knots.len();
            move |bin: usize| if bin < knots { bin * knots.min(COARSE) / knots } else { bin }
        });
        let mut coarse = Table::default();
        for (line, cells) in table.iter().enumerate() {
            for (bin, cell) in cells.iter().enumerate() {
                let sums = &mut coarse[second(line)][first(bin)];
                *sums = [sums[0] + cell[0], sums[1] + cell[1]];
            }
        }
        coarse
    }
}

fn z(mut table: Table) -> f64 {
    // A standard normal prior on each cell's effect keeps one surprising row from counting for much.
    let determined = |information: f32| information / (information + 1.0);
    let mut of_lines = 0.0;
    // Backfitting takes out the two curves, twice over.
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

//! A few small boosted trees on binned inputs. They only measure what the model misses, and are then thrown away.

use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::super::pairs::Input;
use crate::encode::Rows;

/// The knots of an input whose nearest rows make its bins. With its levels it has at most [`BINS`].
const KNOTS: usize = 16;
const BINS: usize = 32;
const TREES: usize = 10;
const DEPTH: usize = 5;
const RATE: f32 = 0.25;
/// The columns that one level of a tree may choose from.
const COLUMNS: usize = 4;
/// Added to the curvature of a leaf.
const RIDGE: f32 = 10.0;

/// Σg and Σh over the rows of each bin.
type Histogram = [[f32; 2]; BINS];

pub(super) struct Binned {
    columns: Vec<Column>,
}

struct Column {
    bins: Vec<u8>,
    /// The first bins are numbers, in order. The rest are levels.
    ordered: usize,
}

/// The rows whose bin of this column is in the set go right.
#[derive(Clone, Copy, Default)]
struct Split {
    column: usize,
    right: u32,
    gain: f32,
}

impl Binned {
    pub(crate) fn new(inputs: &[Input], rows: &Rows) -> Self {
        let column = |input: &Input| {
            let margin = input.margin(KNOTS, rows);
            Column { bins: margin.bins(0).collect(), ordered: margin.axis.knots.len() }
        };
        Self { columns: inputs.par_iter().map(column).collect() }
    }

    /// The change of η that trees grown on the `learned` rows guess for each of the `tested` ones. Each row comes with
    /// its gradient and curvature.
    pub(crate) fn boost(
        &self,
        learned: &[(usize, [f32; 2])],
        tested: &[(usize, [f32; 2])],
        random: &mut ChaCha8Rng,
    ) -> Vec<f32> {
        let bins_of = |column: &Column| learned.iter().chain(tested).map(|&(row, _)| column.bins[row]).collect();
        let bins: Vec<Vec<u8>> = self.columns.iter().map(bins_of).collect();
        let mut derivatives: Vec<[f32; 2]> = learned.iter().map(|&(_, row)| row).collect();
        let (mut guesses, mut all) = (vec![0.0; tested.len()], Vec::from_iter(0..bins.len()));
        for _ in 0..TREES {
            let mut nodes = vec![0_u8; learned.len() + tested.len()];
            for level in 0..DEPTH {
                let mut splits = [Split::default(); 1 << (DEPTH - 1)];
                for &mut column in all.partial_shuffle(random, COLUMNS).0 {
                    let mut histograms = vec![Histogram::default(); 1 << level];
                    let (nodes, bins) = (&nodes[..learned.len()], &bins[column][..learned.len()]);
                    for (at, row) in derivatives.iter().enumerate() {
                        let (node, bin) = (nodes[at], bins[at]);
                        let sums = &mut histograms[usize::from(node)][usize::from(bin) % BINS];
                        *sums = [sums[0] + row[0], sums[1] + row[1]];
                    }
                    for (best, histogram) in splits.iter_mut().zip(&histograms) {
                        let (right, gain) = best_split(histogram, self.columns[column].ordered);
                        if gain > best.gain {
                            *best = Split { column, right, gain };
                        }
                    }
                }
                for (row, node) in nodes.iter_mut().enumerate() {
                    let split = splits[usize::from(*node) % splits.len()];
                    *node = 2 * *node + (split.right >> (bins[split.column][row] % BINS as u8) & 1) as u8;
                }
            }
            let mut leaves = [[0.0; 2]; 256];
            for (&node, row) in nodes.iter().zip(&derivatives) {
                let sums = &mut leaves[usize::from(node)];
                *sums = [sums[0] + row[0], sums[1] + row[1]];
            }
            let values = leaves.map(|[gradient, curvature]| -RATE * gradient / (curvature + RIDGE));
            derivatives.iter_mut().zip(&nodes).for_each(|(row, &node)| row[0] += row[1] * values[usize::from(node)]);
            guesses
                .iter_mut()
                .zip(&nodes[learned.len()..])
                .for_each(|(guess, &node)| *guess += values[usize::from(node)]);
        }
        guesses
    }
}

/// The set of bins that it is best to set apart, and the gain: the numbers up to some knot, or any one level.
fn best_split(histogram: &Histogram, ordered: usize) -> (u32, f32) {
    let total = histogram.iter().fold([0.0; 2], |sum, bin| [sum[0] + bin[0], sum[1] + bin[1]]);
    // A ridge that grows with the node favours even splits, which leave enough rows to find an effect that shows only
    // further down.
    let (mean, ridge) = (total[0] / total[1].max(1e-20), RIDGE + total[1]);
    let score = |[gradient, curvature]: [f32; 2]| (gradient - mean * curvature).powi(2) / (curvature + ridge);
    let (mut best, mut sums) = ((0, 0.0), [0.0; 2]);
    for (at, bin) in histogram.iter().enumerate().filter(|(_, bin)| bin[1] > 0.0) {
        let set;
        (set, sums) = if at < ordered {
            (u32::MAX >> (BINS - 1 - at), [sums[0] + bin[0], sums[1] + bin[1]])
        } else {
            (1 << at, *bin)
        };
        let gain = score(sums) + score([total[0] - sums[0], total[1] - sums[1]]);
        if gain > best.1 {
            best = (set, gain);
        }
    }
    best
}

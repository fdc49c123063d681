//! What the trees split on: the inputs of the curves, in bins, and every row's position on each.

use std::ops::Range;

use fearless_simd::Level;
use rayon::prelude::*;

use crate::encode::{Distribution, Encoder, Rows, is_beyond};
use crate::model::forest::{Kernel, Located, Tree, locate_run};
use crate::model::{Axis, RUN};
use crate::order::Coordinate;
use crate::train::layout;

/// The bins of a quantity. With its special codes, a position then fits in a byte.
const BINS: usize = 128;
/// The rows whose values place the bins.
const BINNING_ROWS: usize = 1 << 15;
/// A cut lies this share of the way from one training value to the next. Exactly half could be a value of a list's sum,
/// and would then part 0.1 + 0.2 from 0.3, which the order holds equal.
const ABOUT_HALF: f64 = 0.499_876_543_210_987;

/// Fewer rows are not worth sharing among threads.
pub(super) const SHARED_ROWS: usize = 4096;

pub(super) struct Inputs {
    pub axes: Vec<Axis>,
    /// For each bin of each, whether a declared move can enter it from the one below.
    pub rises: Vec<Vec<bool>>,
    /// Where the positions of each start in a histogram, and where the last end.
    starts: Vec<usize>,
    /// The positions row by row, as histograms read them; and run by run, as scoring does.
    by_row: Vec<u8>,
    by_run: Vec<Located>,
}

impl Inputs {
    pub(super) fn new(encoder: &Encoder, rows: &Rows) -> Self {
        let sample = monobound_support::sample(rows.len(), BINNING_ROWS, 0);
        let axis = |coordinate: &Coordinate| {
            let heights = Distribution::new(sample.iter().map(|&row| coordinate.read(rows.row(row)).height()));
            binned(encoder, &heights, coordinate)
        };
        let mut axes: Vec<Axis> = layout::inputs(encoder).par_iter().map(axis).collect();
        axes.extend(layout::listed_levels(encoder).map(|axis| Axis { binned: true, ..axis }));
        let locate = |first: usize| locate_run(Level::new(), &axes, rows, first, RUN.min(rows.len() - first));
        let by_run: Vec<Located> = (0..rows.len()).into_par_iter().step_by(RUN).map(locate).collect();
        let mut by_row = vec![0; rows.len() * axes.len()];
        by_row.par_chunks_mut(RUN * axes.len()).zip(&by_run).for_each(|(rows, run)| {
            for (at, row) in rows.chunks_exact_mut(axes.len()).enumerate() {
                row.iter_mut().zip(run).for_each(|(position, positions)| *position = positions[at] as u8);
            }
        });
        let rises =
            |axis: &Axis| (0..axis.knots.len()).map(|bin| bin > 0 && axis.is_move(encoder.spec(), bin - 1)).collect();
        let starts = (0..=axes.len()).map(|count| axes[..count].iter().map(Axis::size).sum()).collect();
        Self { rises: axes.iter().map(rises).collect(), starts, by_row, by_run, axes }
    }

    pub(super) fn row(&self, row: usize) -> &[u8] {
        &self.by_row[row * self.axes.len()..][..self.axes.len()]
    }

    /// An input's part of a histogram.
    pub(super) fn cells(&self, input: usize) -> Range<usize> {
        self.starts[input]..self.starts[input + 1]
    }

    pub(super) fn cell_count(&self) -> usize {
        self.starts[self.axes.len()]
    }

    /// Adds a tree to every row's sum.
    pub(super) fn add(&self, tree: &Tree, sums: &mut [f32]) {
        let kernel = Kernel::new(&self.axes, std::slice::from_ref(tree));
        sums.par_chunks_mut(RUN).zip(&self.by_run).with_min_len(SHARED_ROWS / RUN).for_each(|(sums, run)| {
            let values = kernel.sums(Level::new(), run, 0.0, false);
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value as f32);
        });
    }
}

/// In the spec's own bins, or else cut beside evenly ranked values.
fn binned(encoder: &Encoder, heights: &Distribution, coordinate: &Coordinate) -> Axis {
    let (mut axis, _) = layout::axis_over(encoder, heights, coordinate, 2, usize::MAX);
    if !axis.binned && axis.knots.len() > 1 {
        let values = coordinate.distinct(heights.values().to_vec());
        let quantiles = (1..BINS).filter_map(|bin| heights.quantile(bin as f64 / BINS as f64));
        let mut firsts = Vec::from_iter(quantiles.map(|quantile| values.partition_point(|&value| value <= quantile)));
        firsts.extend(
            (1..values.len())
                .filter(|&at| values.len() <= BINS || values[at - 1..=at].iter().any(|&value| is_beyond(value))),
        );
        let cuts = firsts.into_iter().filter(|first| (1..values.len()).contains(first)).map(|first| {
            let [low, high] = [values[first - 1], values[first]];
            (low + ABOUT_HALF * (high - low)).max(low.next_up())
        });
        axis.knots = values.iter().copied().take(1).chain(cuts).collect();
        axis.knots.sort_by(f64::total_cmp);
        axis.knots.dedup();
    }
    // The rarest categories share the last slot.
    Axis { binned: true, slots: axis.slots.min(256 - axis.knots.len()), ..axis }
}

//! The rows' variance against one feature.

use maud::Markup;
use monobound::encode::Rows;
use monobound_support::sample;

use super::Layout;
use crate::Report;
use crate::draw::{Chart, GREY, INK, Key, ORANGE, RED, Scale};

const HEIGHT: f64 = 135.0;
/// The dots of each kind in a variance plot, and in all of them together.
const DOTS: usize = 700;
const ALL_DOTS: usize = 25_000;
/// A logarithmic scale has no zero, so a variance under this share of ε is drawn there.
const FLOOR: f64 = 1e-5;
/// A cell with fewer rows has no median.
const LEAST_ROWS: usize = 10;

/// What the variance plots of all features share.
pub struct Scatter {
    uncertainties: Vec<f64>,
    scale: Scale,
    /// A sample of the confident rows, and one of the unsure rows: each row's number and values.
    samples: [Vec<(usize, Rows)>; 2],
}

impl Report<'_> {
    pub(crate) fn scatter(&self) -> Scatter {
        let mut uncertainties: Vec<f64> = self.scored.iter().map(|row| row.score.uncertainty).collect();
        let epsilon = self.policy().epsilon;
        let high = uncertainties.iter().copied().filter(|own| own.is_finite()).fold(epsilon, f64::max);
        let low = uncertainties.iter().copied().fold(epsilon, f64::min).max(FLOOR * epsilon);
        uncertainties.iter_mut().for_each(|own| *own = own.clamp(low, high));
        let most = DOTS.min(ALL_DOTS / self.spec().features().len());
        let samples = [true, false].map(|confident| {
            let rows = self.scored.iter().enumerate().filter(|(_, row)| row.is_confident() == confident);
            let rows: Vec<usize> = rows.map(|(row, _)| row).collect();
            sample(rows.len(), most, 0)
                .into_iter()
                .map(|at| (rows[at], self.scored.source().encode_row(rows[at])))
                .collect()
        });
        Scatter { uncertainties, scale: Scale::log(low / 1.5, high * 1.5), samples }
    }

    pub(crate) fn variance(&self, layout: &Layout<'_>, Scatter { uncertainties, scale, samples }: &Scatter) -> Markup {
        let axis = scale.axis(self.policy().measure.name());
        let mut chart = Chart::new(&layout.feature.name, layout.axis(), axis, HEIGHT).ruled();
        let dot = |&(row, ref values): &(usize, Rows)| {
            let value = values.row(0)[layout.position];
            let [from, to] = layout.cells[layout.cell(value)?];
            // Rows that share a value are fanned out across its cell, by the golden ratio.
            let fan =
                if layout.is_counted || !value.is_quantity() { (row as f64 * 0.618_034).fract() - 0.5 } else { 0.0 };
            Some([layout.place(value)? + 0.6 * fan * (to - from), scale.place(uncertainties[row])])
        };
        for (rows, colour) in samples.iter().zip([GREY, ORANGE]) {
            chart.dots(rows.iter().filter_map(dot), colour, 2.0);
        }
        let mut cells = vec![Vec::new(); layout.cells.len()];
        for (cell, &uncertainty) in layout.row_cells().zip(uncertainties) {
            cell.into_iter().for_each(|cell| cells[cell].push(uncertainty));
        }
        let median = |(cell, [from, to]): (&mut Vec<f64>, &[f64; 2])| {
            let middle = cell.len() / 2;
            let median = (cell.len() >= LEAST_ROWS).then(|| *cell.select_nth_unstable_by(middle, f64::total_cmp).1);
            median.map(|median| [(from + to) / 2.0, scale.place(median)])
        };
        let medians: Vec<_> = cells.iter_mut().zip(&layout.cells).map(median).collect();
        let (numbers, levels) = medians.split_at(layout.number_cells());
        let epsilon = scale.place(self.policy().epsilon);
        chart.dashes([[0.0, epsilon], [1.0, epsilon]], RED);
        chart.line(numbers.iter().flatten().copied(), INK, 1.6);
        chart.dots(levels.iter().flatten().copied(), INK, 5.0);
        let keys = [
            Key::Patch(GREY, "confident"),
            Key::Patch(ORANGE, "unsure"),
            Key::Line(INK, "median"),
            Key::Dashes(RED, "ε"),
        ];
        chart.finish(&keys)
    }
}

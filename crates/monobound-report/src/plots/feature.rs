//! The two pictures of each feature: its curve, and the variance against it.

use maud::Markup;
use monobound::Result;
use monobound::encode::{Rows, Value};
use monobound::search::Score;
use monobound_support::sample;

use super::Layout;
use crate::Report;
use crate::draw::{BLUE, Chart, GREY, INK, Key, LIGHT_BLUE, ORANGE, RED, Scale};

const HEIGHT: f64 = 135.0;
const CURVE_POINTS: usize = 160;
/// The share of a curve's frame that is kept for the data's density.
const DENSITY: f64 = 0.16;
/// The dots of each kind in a variance plot, and in all of them together.
const DOTS: usize = 700;
const ALL_DOTS: usize = 25_000;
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
    pub(crate) fn curve(&self, layout: &Layout<'_>) -> Result<Markup> {
        let score = |values: Vec<Value>| -> Result<Vec<(f64, Score)>> {
            let (_, scores) =
                self.vary(self.shapley.baseline(), [layout.position], values.iter().map(|&value| [value]))?;
            Ok(values.into_iter().filter_map(|value| layout.place(value)).zip(scores).collect())
        };
        let is_seen = |level: &Value| self.encoder().unsupported_value(layout.position, *level).is_none();
        let curve = score(self.curve_values(layout))?;
        let mut levels = score(layout.slots.iter().map(|&(level, _)| level).filter(is_seen).collect())?;
        levels.extend(curve.iter().filter(|_| curve.len() == 1));

        let [least, most] = if self.is_probability() { [0.0, 1.0] } else { [f64::NEG_INFINITY, f64::INFINITY] };
        let spread =
            |score: &Score| [-2.0, 2.0].map(|sds| (score.mean + sds * score.variance.sqrt()).clamp(least, most));
        let scale = Scale::around(curve.iter().chain(&levels).flat_map(|(_, score)| spread(score)));
        let y = |number: f64| DENSITY + (1.0 - DENSITY) * scale.place(number);
        let mut axis = scale.axis("prediction");
        axis.ticks.iter_mut().for_each(|(place, _)| *place = DENSITY + (1.0 - DENSITY) * *place);
        let mut chart = Chart::new(&layout.feature.name, layout.axis(), axis, HEIGHT).ruled();

        let mut counts = vec![0_usize; layout.cells.len()];
        layout.row_cells().flatten().for_each(|cell| counts[cell] += 1);
        let tallest = counts.iter().copied().max().unwrap_or(1) as f64;
        for (&[from, to], &count) in layout.cells.iter().zip(&counts).filter(|(_, count)| **count > 0) {
            let (gap, height) = (0.07 * (to - from), 0.85 * DENSITY * (count as f64 / tallest).sqrt());
            chart.block([from + gap, 0.0], [to - gap, height.max(0.012)], GREY);
        }
        let edge = |end: usize| curve.iter().map(move |(x, score)| [*x, y(spread(score)[end])]);
        if curve.len() > 1 {
            chart.polygon(edge(0).chain(edge(1).rev()), LIGHT_BLUE);
            chart.line(curve.iter().map(|(x, score)| [*x, y(score.mean)]), BLUE, 2.0);
        }
        levels.iter().for_each(|(x, score)| chart.line(spread(score).map(|end| [*x, y(end)]), LIGHT_BLUE, 9.0));
        let dotted = levels.iter().chain(curve.iter().filter(|_| curve.len() <= 20));
        chart.dots(dotted.map(|(x, score)| [*x, y(score.mean)]), BLUE, 5.5);
        Ok(chart.finish(&[
            Key::Line(BLUE, "mean"),
            Key::Patch(LIGHT_BLUE, "members' ± 2 sd"),
            Key::Patch(GREY, "rows"),
        ]))
    }

    /// Points along the training range. Beyond it the curve would only show where the members saturate.
    fn curve_values(&self, layout: &Layout<'_>) -> Vec<Value> {
        let profile = &self.encoder().profiles()[layout.position];
        let (Some(scale), Some([low, high])) = (layout.scale, profile.range) else { return Vec::new() };
        let mut numbers: Vec<f64> = if layout.is_counted {
            (0..=(high - low) as usize).map(|step| low + step as f64).collect()
        } else {
            let even = (0..=CURVE_POINTS).map(|step| scale.number_at(step as f64 / CURVE_POINTS as f64));
            let steps = profile.edges.iter().flat_map(|edge| [edge.next_down(), *edge]);
            even.chain(steps).chain([low, high]).filter(|number| (low..=high).contains(number)).collect()
        };
        numbers.sort_by(f64::total_cmp);
        numbers.dedup();
        numbers.into_iter().map(|number| Value::from_height(layout.feature.height(number))).collect()
    }

    pub(crate) fn scatter(&self) -> Scatter {
        let uncertainties: Vec<f64> = self.scored.iter().map(|row| row.score.uncertainty).collect();
        let epsilon = self.policy().epsilon;
        let high = uncertainties.iter().copied().filter(|own| own.is_finite()).fold(epsilon, f64::max);
        let low = uncertainties.iter().copied().fold(epsilon, f64::min).max(1e-5 * epsilon);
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
                if layout.is_counted || value.level().is_some() { (row as f64 * 0.618_034).fract() - 0.5 } else { 0.0 };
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

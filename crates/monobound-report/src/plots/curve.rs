//! One feature's curve: with its interval, or beside another model's.

use maud::Markup;
use monobound::Result;
use monobound::encode::Value;
use monobound::review::{Experience, Movement};
use monobound_support::words::{count, digits};

use super::{Layout, varied};
use crate::Report;
use crate::draw::{BLUE, Chart, GREY, INK, Key, LIGHT_BLUE, LIGHT_ORANGE, ORANGE, Scale, TEAL};

const HEIGHT: f64 = 150.0;
const CURVE_POINTS: usize = 160;
/// Under a curve's panel is one for the data's rows: the top of that, and the bottom of the curve's.
const PANELS: [f64; 2] = [0.15, 0.25];

/// The rates of a cell with less than this share of the exposure are mostly noise, and would set the plot's scale.
const LEAST_EXPOSURE: f64 = 0.01;

/// The baseline with one value changed.
struct Point {
    place: f64,
    mean: f64,
    band: [f64; 2],
    is_confident: bool,
}

impl Report<'_> {
    /// What the band around a curve is.
    pub(crate) fn band_name(&self) -> String {
        self.policy().level.map_or("members' ± 2 sd".into(), |level| format!("{}% interval", digits(100.0 * level, 6)))
    }

    fn points(&self, layout: &Layout<'_>, values: impl IntoIterator<Item = Value>) -> Result<Vec<Point>> {
        let points = varied(self.shapley.baseline(), [layout.position], values.into_iter().map(|value| [value]));
        let (policy, range) = (self.policy(), self.spec().family().range());
        let (mut scores, mut intervals) = (Vec::new(), Vec::new());
        match policy.level {
            _ if points.is_empty() => {}
            Some(_) => self.ensemble.score_intervals(&points, policy, &mut scores, &mut intervals)?,
            None => self.ensemble.score(&points, policy.measure, &mut scores)?,
        }
        let points = points.iter().zip(&scores).enumerate().filter_map(|(at, (point, score))| {
            let spread =
                [-2.0, 2.0].map(|sds| (score.mean + sds * score.variance.sqrt()).clamp(*range.start(), *range.end()));
            let band =
                intervals.get(at).map_or(spread, |[lower, upper]| [lower.min(score.mean), upper.max(score.mean)]);
            let is_confident = self.is_confident(point, score);
            Some(Point { place: layout.place(point[layout.position])?, mean: score.mean, band, is_confident })
        });
        Ok(points.collect())
    }

    /// What came to pass in each cell, if the data has outcomes.
    pub(crate) fn experience(&self, layout: &Layout<'_>) -> Option<Vec<Experience>> {
        self.evaluator.experience(&self.scored, layout.row_cells(), layout.cells.len())
    }

    pub(crate) fn curve(&self, layout: &Layout<'_>, experience: Option<&[Experience]>) -> Result<Markup> {
        let is_seen = |level: &Value| self.encoder().unsupported_value(layout.position, *level).is_none();
        let mut curve = self.points(layout, self.curve_values(layout))?;
        let mut levels = self.points(layout, layout.slots.iter().map(|&(level, _)| level).filter(is_seen))?;
        if curve.len() == 1 {
            levels.append(&mut curve);
        }
        let cells = experience.unwrap_or_default();
        let least = LEAST_EXPOSURE * cells.iter().map(|cell| cell.exposure).sum::<f64>();
        let rated = || cells.iter().zip(&layout.cells).filter(|(cell, _)| cell.exposure > least);
        let rates = rated().flat_map(|(cell, _)| [cell.observed, cell.predicted]);
        let scale = Scale::around(curve.iter().chain(&levels).flat_map(|point| point.band).chain(rates));
        let is_exposure = experience.is_some() && self.spec().declared().exposure.is_some();
        let in_panel = |place: f64| PANELS[1] + (1.0 - PANELS[1]) * place;
        let mut axis = scale.axis("prediction");
        axis.ticks.iter_mut().for_each(|(place, _)| *place = in_panel(*place));
        axis.ticks.insert(0, (PANELS[0] / 2.0, if is_exposure { "exp." } else { "rows" }.into()));
        let mut chart = Chart::new(&layout.feature.name, layout.axis(), axis, HEIGHT).ruled();
        let mut sizes = vec![0.0; layout.cells.len()];
        match experience {
            Some(cells) => sizes.iter_mut().zip(cells).for_each(|(size, cell)| *size = cell.exposure),
            None => layout.row_cells().flatten().for_each(|cell| sizes[cell] += 1.0),
        }
        let tallest = draw_sizes(&mut chart, layout, &sizes);

        let at = |point: &Point, number: f64| [point.place, in_panel(scale.place(number))];
        let shade = |is_confident: bool| if is_confident { LIGHT_BLUE } else { LIGHT_ORANGE };
        let steps: Vec<&[Point]> = curve.windows(2).collect();
        let is_confident = |step: &[Point]| step.iter().all(|point| point.is_confident);
        for stretch in steps.chunk_by(|a, b| is_confident(a) == is_confident(b)) {
            let points = || stretch[0].iter().chain(stretch[1..].iter().map(|step| &step[1]));
            let edge = |end: usize| points().map(move |point| at(point, point.band[end]));
            chart.polygon(edge(0).chain(edge(1).rev()), shade(is_confident(stretch[0])));
        }
        chart.line(curve.iter().map(|point| at(point, point.mean)), BLUE, 2.0);
        for point in &levels {
            chart.line(point.band.map(|end| at(point, end)), shade(point.is_confident), 9.0);
        }
        let dotted = levels.iter().chain(curve.iter().filter(|_| curve.len() <= 20));
        chart.dots(dotted.map(|point| at(point, point.mean)), BLUE, 5.5);
        let place = |[from, to]: [f64; 2], rate: f64| [from.midpoint(to), in_panel(scale.place(rate))];
        if experience.is_some() {
            chart.dots(rated().map(|(cell, &sides)| place(sides, cell.observed)), TEAL, 6.5);
            chart.dots(rated().map(|(cell, &sides)| place(sides, cell.predicted)), INK, 3.0);
        }
        let (band, rows) = match is_exposure {
            true => (self.band_name(), format!("exposure, up to {}", digits(tallest, 3))),
            false => (self.band_name(), format!("rows, up to {}", count(tallest as usize))),
        };
        let mut keys = vec![Key::Line(BLUE, "mean"), Key::Patch(LIGHT_BLUE, &band)];
        keys.extend(
            curve.iter().chain(&levels).find(|point| !point.is_confident).map(|_| Key::Patch(LIGHT_ORANGE, "unsure")),
        );
        keys.push(Key::Patch(GREY, &rows));
        keys.extend(
            experience.iter().flat_map(|_| [Key::Patch(TEAL, "observed"), Key::Patch(INK, "predicted for those rows")]),
        );
        Ok(chart.finish(&keys))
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

    /// A feature's effect in this model and in the other.
    pub(crate) fn moved_curve(&self, layout: &Layout<'_>, movement: &Movement) -> Markup {
        let placed =
            movement.points.iter().filter_map(|&(value, effects)| Some((layout.place(value)?, value, effects)));
        let mut points: Vec<_> = placed.collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        points.dedup_by(|next, last| next.1.is_quantity() && next.0 - last.0 < 1.0 / CURVE_POINTS as f64);
        let scale = Scale::around(points.iter().flat_map(|point| point.2));
        let mut chart = Chart::new(&layout.feature.name, layout.axis(), scale.axis("effect"), HEIGHT).ruled();
        for (model, colour, width) in [(1, ORANGE, 3.0), (0, BLUE, 2.0)] {
            let those = |is_quantity: bool| {
                let chosen = points.iter().filter(move |point| point.1.is_quantity() == is_quantity);
                chosen.map(move |(place, _, effects)| [*place, scale.place(effects[model])])
            };
            chart.line(those(true), colour, width);
            chart.dots(those(false), colour, 3.0 * width);
        }
        chart.finish(&[Key::Line(BLUE, "this model"), Key::Line(ORANGE, "the other")])
    }
}

/// Each cell's rows or exposure, in a panel of their own and on a square-root scale. Returns the tallest bar's.
fn draw_sizes(chart: &mut Chart, layout: &Layout<'_>, sizes: &[f64]) -> f64 {
    let tallest = sizes.iter().copied().fold(0.0, f64::max);
    chart.block([0.0, 0.0], [1.0, PANELS[0]], "#f3f5f7");
    for (&[from, to], &size) in layout.cells.iter().zip(sizes).filter(|(_, size)| **size > 0.0) {
        let (gap, height) = (0.07 * (to - from), PANELS[0] * (size / tallest).sqrt());
        chart.block([from + gap, 0.0], [to - gap, height.max(0.012)], GREY);
    }
    tallest
}

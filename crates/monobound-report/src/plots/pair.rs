//! A heat map of the prediction over two features.

use maud::Markup;
use monobound::Result;
use monobound::encode::{Source, Value};
use monobound_support::words::{self, digits, fixed};

use super::layout::{cell_axis, commonest_levels, left_out};
use crate::Report;
use crate::draw::{Axis, Chart, INK, Key, ORANGE, Scale, compact, width_of};

const SIDE: usize = 8;

impl Report<'_> {
    /// The pair that was asked for, or the first that the spec relates, or the two most important features.
    pub(crate) fn chosen_pair(&self) -> Result<Option<[usize; 2]>> {
        let declared = self.spec().declared();
        let lists = declared.strong.iter().chain(&declared.weak).chain(&declared.groves).map(Vec::as_slice);
        let mut lists = self.options.pair.iter().map(|pair| &pair[..]).chain(lists);
        if let Some([first, second]) = lists.find_map(<[String]>::first_chunk) {
            return self.positions(first, second).map(Some);
        }
        Ok(self.by_importance(false)?.first_chunk().copied())
    }

    pub(crate) fn heat_map(&self, pair: [usize; 2]) -> Result<Markup> {
        let data = self.scored.source();
        let [(across, x), (up, y)] = pair.map(|position| self.side(data, position));
        let cells = across.iter().flat_map(|&x| up.iter().map(move |&y| [x, y]));
        let (points, scores) = self.vary(self.shapley.baseline(), pair, cells)?;
        let means = || scores.iter().map(|score| score.mean);
        let shade = Scale::linear(means().fold(f64::INFINITY, f64::min), means().fold(f64::NEG_INFINITY, f64::max));
        let mut chart = Chart::new("The prediction over two features", x, y, 230.0);
        let unit = self.ensemble.unit();
        let size = [across.len(), up.len()].map(|cells| 1.0 / cells as f64);
        for (cell, (point, score)) in points.iter().zip(&scores).enumerate() {
            let corner = [(cell / up.len()) as f64 * size[0], (cell % up.len()) as f64 * size[1]];
            let at = |x: f64, y: f64| [corner[0] + x * size[0], corner[1] + y * size[1]];
            let depth = shade.place(score.mean);
            let ink = if depth > 0.55 { "#fff" } else { INK };
            chart.block(at(0.02, 0.02), at(0.98, 0.98), &blue(depth));
            let label = match self.is_probability() {
                true if score.mean >= 0.01 => format!("{:.2}", score.mean),
                true => digits(score.mean, 1),
                false if unit >= 1e4 => compact(words::rounded(score.mean, 3)),
                false => fixed(score.mean, 10.0 * unit),
            };
            chart.label(at(0.5, 0.5), &label, ink, (11.0 * 30.0 / width_of(&label)).clamp(7.0, 10.0).floor());
            if !self.is_confident(point, score) {
                chart.polygon([at(0.98, 0.98), at(0.7, 0.98), at(0.98, 0.68)], ORANGE);
            }
        }
        Ok(chart.finish(&[
            Key::Patch(&blue(0.0), "lowest"),
            Key::Patch(&blue(1.0), "highest"),
            Key::Patch(ORANGE, "corner: unsure"),
        ]))
    }

    /// A few values that training covers, with their axis: spread over the data's numbers, or the commonest categories.
    fn side(&self, data: &Source<'_>, position: usize) -> (Vec<Value>, Axis) {
        let (feature, profile) = (&self.spec().features()[position], &self.encoder().profiles()[position]);
        let (values, hidden): (Vec<Value>, usize) = if let Some([low, high]) = profile.range {
            let column = data.column(position);
            let numbers = column.iter().map(|value| feature.number(value.height()));
            let covered = numbers.filter(|number| (low..=high).contains(number)).chain([low, high]);
            let spread = Source::spread(covered, SIDE).into_iter();
            (spread.map(|number| Value::from_height(feature.height(number))).collect(), 0)
        } else {
            let seen = commonest_levels(&profile.level_rows);
            (seen.iter().take(SIDE).copied().collect(), seen.len().saturating_sub(SIDE))
        };
        let mut axis = cell_axis(self.encoder(), position, &values);
        axis.title.extend(left_out(hidden).map(|note| format!(" ({note})")));
        (values, axis)
    }
}

fn blue(depth: f64) -> String {
    let [red, green, blue] =
        [(238.0, 18.0), (244.0, 66.0), (251.0, 128.0)].map(|(from, to)| (from + depth * (to - from)) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

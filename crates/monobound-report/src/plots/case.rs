//! One row's lower and upper sets in the plane of two features, with its witnesses: the paper's figure 2 and table 1.
//!
//! Each set is cut where its witness lies, so that the witness is a true cell of the picture.

use maud::Markup;
use monobound::encode::Value;
use monobound::order::{Side, reaches};
use monobound::review::{ExplainedBound, Explanation};
use monobound::{Decision, Result};

use super::layout::cell_axis;
use super::varied;
use crate::Report;
use crate::draw::{Axis, BLUE, Chart, FAINT, INK, Key, LIGHT_BLUE, LIGHT_ORANGE, ORANGE};

/// The most values along a side.
const SIDE: usize = 10;
/// Each side's colour where the model is unsure, and where it is confident.
const COLOURS: [[&str; 2]; 2] = [[LIGHT_BLUE, BLUE], [LIGHT_ORANGE, ORANGE]];

impl Report<'_> {
    /// `None` when no value of the row can move.
    pub(crate) fn sets(&self, case: &Explanation<'_>) -> Result<Option<Markup>> {
        let encoded = self.scored.source().encode_row(case.row - 1);
        let own = encoded.row(0);
        let Some(plane) = self.plane(case, own) else { return Ok(None) };
        let witnesses = [&case.lower, &case.upper].map(|bound| bound.witness.as_deref());
        let marked = || witnesses.iter().flatten().copied().chain([own]);
        let [across, up] = plane.map(|position| self.window(position, marked().map(|point| point[position]).collect()));
        // With one movable feature the picture is a strip.
        let is_strip = plane[0] == plane[1];
        let cells: Vec<[usize; 2]> = match is_strip {
            true => (0..across.len()).map(|x| [x, x]).collect(),
            false => (0..across.len()).flat_map(|x| (0..up.len()).map(move |y| [x, y])).collect(),
        };
        let mut fills = vec![Vec::new(); cells.len()];
        for (&side, witness) in Side::ALL.iter().zip(witnesses) {
            let points = varied(witness.unwrap_or(own), plane, cells.iter().map(|&[x, y]| [across[x], up[y]]));
            let (points, mut scores) = (self.spec().following(&points), Vec::new());
            self.ensemble.score(&points, self.policy().measure, &mut scores)?;
            for (fills, (point, score)) in fills.iter_mut().zip(points.iter().zip(&scores)) {
                if reaches(self.spec(), own, point, side, self.options.predict.search.pairs) {
                    fills.push(COLOURS[side as usize][usize::from(self.is_confident(point, score))]);
                }
            }
        }

        let (y_axis, rows) = match is_strip {
            true => (Axis { title: String::new(), ticks: Vec::new() }, 1),
            false => (cell_axis(self.encoder(), plane[1], &up), up.len()),
        };
        let title = format!("Row {}: its lower and upper sets", case.row);
        let mut chart = Chart::new(
            title,
            cell_axis(self.encoder(), plane[0], &across),
            y_axis,
            if is_strip { 36.0 } else { 210.0 },
        );
        for (&[x, y], fills) in cells.iter().zip(fills) {
            let at = |right: f64, above: f64| {
                [(x as f64 + right) / across.len() as f64, ((y % rows) as f64 + above) / rows as f64]
            };
            chart.block(at(0.03, 0.04), at(0.97, 0.96), fills.first().unwrap_or(&FAINT));
            fills.iter().skip(1).for_each(|fill| chart.polygon([at(0.97, 0.04), at(0.97, 0.96), at(0.03, 0.96)], fill));
            let is_here =
                |point: Option<&[Value]>| point.is_some_and(|point| plane.map(|at| point[at]) == [across[x], up[y]]);
            let marks = [(witnesses[0], "L"), (Some(own), "●"), (witnesses[1], "U")];
            let marks: String = marks.into_iter().filter(|(point, _)| is_here(*point)).map(|(_, mark)| mark).collect();
            if !marks.is_empty() {
                chart.dots([at(0.5, 0.5)], "#fff", 16.0);
                chart.label(at(0.5, 0.5), &marks, INK, if marks.chars().count() > 1 { 10.0 } else { 12.0 });
            }
        }
        let mut keys = vec![Key::Symbol("●", "the row")];
        keys.extend(witnesses[0].map(|_| Key::Symbol("L", "lower witness")));
        keys.extend(witnesses[1].map(|_| Key::Symbol("U", "upper witness")));
        keys.extend([
            Key::Patch(BLUE, "lower set, confident"),
            Key::Patch(LIGHT_BLUE, "lower set, unsure"),
            Key::Patch(ORANGE, "upper set, confident"),
            Key::Patch(LIGHT_ORANGE, "upper set, unsure"),
            Key::Patch(FAINT, "neither"),
        ]);
        Ok(Some(chart.finish(&keys)))
    }

    /// The two movable features that show most of what the witnesses changed, the deciding witness first.
    fn plane(&self, case: &Explanation<'_>, own: &[Value]) -> Option<[usize; 2]> {
        let features = self.spec().features();
        let sides = if case.decision == Some(Decision::Below) {
            [&case.upper, &case.lower]
        } else {
            [&case.lower, &case.upper]
        };
        let moves = |bound: &ExplainedBound<'_>, at: usize| {
            bound.witness.as_ref().is_some_and(|witness| witness[at] != own[at])
        };
        let mut movable: Vec<usize> = (0..own.len())
            .filter(|&at| features[at].can_move(own[at].height()) && features[at].followed().is_none())
            .collect();
        movable.sort_by(|&a, &b| case.shapley.features[b].variance.total_cmp(&case.shapley.features[a].variance));
        movable.sort_by_key(|&at| sides.map(|bound| !moves(bound, at)));
        let first = *movable.first()?;
        Some([first, movable.get(1).copied().unwrap_or(first)])
    }

    /// The marked values, with some of the grid between and around them, ascending.
    fn window(&self, position: usize, marked: Vec<Value>) -> Vec<Value> {
        let feature = &self.spec().features()[position];
        let marked: Vec<f64> = marked.into_iter().map(|value| feature.number(value.height())).collect();
        let mut numbers = [&self.encoder().profiles()[position].grid[..], &marked].concat();
        numbers.sort_by(f64::total_cmp);
        numbers.dedup();
        let places: Vec<usize> = (0..numbers.len()).filter(|&at| marked.contains(&numbers[at])).collect();
        let (mut from, mut to) = (places[0].saturating_sub(1), (places[places.len() - 1] + 2).min(numbers.len()));
        while to - from < (SIDE - 2).min(numbers.len()) {
            (from, to) = (from.saturating_sub(1), (to + 1).min(numbers.len()));
        }
        let mut kept: Vec<usize> = (from..to).collect();
        while kept.len() > SIDE {
            let spare = (1..kept.len() - 1).filter(|at| !places.contains(&kept[*at]));
            let Some(most_crowded) = spare.min_by_key(|at| kept[at + 1] - kept[at - 1]) else { break };
            kept.remove(most_crowded);
        }
        kept.into_iter().map(|at| Value::from_height(feature.height(numbers[at]))).collect()
    }
}

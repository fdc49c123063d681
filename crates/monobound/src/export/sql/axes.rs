//! From `heights` to the row's place on every axis, and to the cells around it in every table.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::cells::{LEVELS, as_height, height};
use super::dialect::{Dialect, array, double, joined, number};
use super::query::Query;
use crate::encode::{Encoder, Value};
use crate::model::Axis;
use crate::order::Coordinate;

/// A position on an axis, which holds the heights from its own up to the next one's.
#[derive(Clone, Copy)]
struct Knot {
    height: f64,
    /// The distance to the next, or zero where the table does not slope toward it.
    width: f64,
    /// Whether training leaves those heights out.
    is_gap: bool,
}

/// Axes, with their knots end to end. The names of their columns start with a `prefix`.
pub(super) struct Axes {
    dialect: Dialect,
    prefix: &'static str,
    features: usize,
    /// The coordinates that are not just a feature of the row. They are numbered after the features.
    lists: IndexSet<String>,
    knots: Vec<Knot>,
    /// Each axis's coordinate, and its first and last knot. SQL counts all from 1.
    axes: Vec<[usize; 3]>,
    known: HashMap<(usize, Vec<[u64; 3]>), usize>,
    corners: Vec<Corner>,
}

/// One of the cells between which a row is interpolated. Its index is `start`, plus each axis's stride times the index
/// of the knot at or below the row.
#[derive(Clone)]
struct Corner {
    start: i64,
    sides: Vec<CornerAxis>,
}

#[derive(Clone, Copy)]
struct CornerAxis {
    axis: usize,
    stride: usize,
    /// Whether it is that knot, rather than the next.
    is_near: bool,
}

impl Axes {
    pub(super) fn new(dialect: Dialect, prefix: &'static str, features: usize) -> Self {
        let (lists, known) = Default::default();
        let mut axes = Self { dialect, prefix, features, lists, knots: vec![], axes: vec![], known, corners: vec![] };
        // The first has one position. It stands in for the axes that a table lacks.
        axes.add(1, vec![Knot { height: 0.0, width: 0.0, is_gap: false }]);
        axes
    }

    fn add(&mut self, coordinate: usize, knots: Vec<Knot>) -> usize {
        let bits = knots.iter().map(|knot| [knot.height.to_bits(), knot.width.to_bits(), knot.is_gap.into()]);
        *self.known.entry((coordinate, bits.collect())).or_insert_with(|| {
            self.axes.push([coordinate, self.knots.len() + 1, self.knots.len() + knots.len()]);
            self.knots.extend(knots);
            self.axes.len()
        })
    }

    /// The number of a coordinate, for a row in which some features are `fixed` at other values.
    fn coordinate(&mut self, coordinate: &Coordinate, fixed: &[(usize, Value)]) -> usize {
        let fixed = |feature: usize| fixed.iter().find(|(other, _)| *other == feature).map(|&(_, value)| value);
        let heights = |stand_in: f64| {
            coordinate.features().iter().map(move |&feature| match fixed(feature) {
                Some(value) => double(&number(value.height_or(stand_in))),
                None => format!("CASE WHEN {0} < {LEVELS:e} THEN {0} ELSE {1} END", height(feature), number(stand_in)),
            })
        };
        // In the order in which `Coordinate::read` adds them, so that a sum at the end of its range is inside it.
        let expression = match coordinate {
            Coordinate::Feature(feature) => match fixed(*feature) {
                Some(value) => double(&number(as_height(value))),
                None => return feature + 1,
            },
            Coordinate::Sum { stand_in, .. } => joined(heights(*stand_in), " + "),
            Coordinate::Blend { weights, stand_in, .. } => joined(
                weights.iter().zip(heights(*stand_in)).map(|(weight, height)| format!("{weight} * {height}")),
                " + ",
            ),
            Coordinate::Ranked { features, rank, stand_in } => {
                format!("({})[{}]", self.dialect.sorted(&array(heights(*stand_in))), features.len() - rank)
            }
        };
        self.features + self.lists.insert_full(expression).0 + 1
    }

    fn axis(&mut self, axis: &Axis, fixed: &[(usize, Value)]) -> usize {
        let width =
            |at: usize| axis.knots.get(at + 1).filter(|_| !axis.binned).map_or(0.0, |next| next - axis.knots[at]);
        let heights = axis.knots.iter().copied().chain((0..axis.slots).map(Value::from_level).map(as_height));
        let knots = heights.enumerate().map(|(at, height)| Knot { height, width: width(at), is_gap: false });
        let coordinate = self.coordinate(&axis.coordinate, fixed);
        self.add(coordinate, knots.collect())
    }

    /// Adds an axis that no table reads. Returns its number among the `places`, and the place of its first position.
    pub(super) fn bare(&mut self, axis: &Axis) -> [usize; 2] {
        let number = self.axis(axis, &[]);
        [number, self.axes[number - 1][1]]
    }

    /// Adds an axis for each feature and each sum of a list, and returns the condition that training covers them all.
    pub(super) fn support(&mut self, encoder: &Encoder) -> String {
        let sums = encoder.sum_ranges().iter().map(|sum| (sum.coordinate.clone(), sum.heights));
        let features = (0..self.features).map(|at| (Coordinate::Feature(at), encoder.covered_heights(at)));
        for (coordinate, [low, high]) in features.chain(sums) {
            // A range is closed, and its holes are open.
            let mut edges = vec![(-LEVELS, true)];
            if low <= high {
                let mut holes = encoder.holes(&coordinate).to_vec();
                holes.sort_by(|a, b| a[0].total_cmp(&b[0]));
                edges.push((low, false));
                edges.extend(holes.iter().flat_map(|&[from, to]| [(from.next_up(), true), (to, false)]));
                edges.push((high.next_up(), true));
            }
            if let Coordinate::Feature(at) = coordinate {
                let levels = (0..encoder.profiles()[at].level_rows.len()).map(Value::from_level);
                edges.extend(levels.map(|level| (as_height(level), encoder.unsupported_value(at, level).is_some())));
            }
            edges.dedup_by_key(|&mut (_, is_gap)| is_gap);
            let coordinate = self.coordinate(&coordinate, &[]);
            self.add(
                coordinate,
                edges.into_iter().map(|(height, is_gap)| Knot { height, width: 0.0, is_gap }).collect(),
            );
        }
        let gaps = self.dialect.map("knot", &format!("{}places", self.prefix), &format!("{}gaps[knot]", self.prefix));
        format!("{} = 0", self.dialect.aggregate("max", &gaps))
    }

    /// Adds the corners of a table whose first cell is at `start`, from 0, and returns their numbers. Each axis comes with
    /// whether the table varies along it.
    pub(super) fn table<'a>(
        &mut self,
        start: usize,
        axes: impl DoubleEndedIterator<Item = (&'a Axis, bool)>,
        fixed: &[(usize, Value)],
    ) -> std::ops::Range<usize> {
        let (mut corners, mut stride) = (vec![Corner { start: start as i64 + 1, sides: Vec::new() }], 1);
        for (axis, varies) in axes.rev() {
            if varies {
                let (number, is_linear) = (self.axis(axis, fixed), !axis.binned && axis.knots.len() > 1);
                let first = self.axes[number - 1][1] as i64;
                let beside = |corner: &Corner, next: bool| Corner {
                    start: corner.start + stride as i64 * (i64::from(next) - first),
                    sides: [&corner.sides[..], &[CornerAxis { axis: number, stride, is_near: !next }]].concat(),
                };
                let sides = |corner| [Some(beside(corner, false)), is_linear.then(|| beside(corner, true))];
                corners = corners.iter().flat_map(sides).flatten().collect();
            }
            stride *= axis.size();
        }
        let first = self.corners.len() + 1;
        self.corners.extend(corners);
        first..self.corners.len() + 1
    }

    pub(super) fn corners(&self) -> usize {
        self.corners.len()
    }

    /// Adds the steps that locate the row. Returns the cell and the weight of the variable `corner`. A cell of weight zero
    /// may lie outside its table.
    pub(super) fn locate(self, query: &mut Query) -> [String; 2] {
        let (dialect, name) = (self.dialect, |name: &str| format!("{}{name}", self.prefix));
        let each = |expression: &str| dialect.each("axis", self.axes.len(), expression);
        let all = match self.lists.is_empty() {
            true => "heights".into(),
            false => {
                query.step(name("lists"), "The sums and ranks of lists.", format!("heights || {}", array(&self.lists)))
            }
        };
        let [coordinates, firsts, lasts] = [(0, "coordinates"), (1, "firsts"), (2, "lasts")]
            .map(|(part, own)| query.integers(name(own), self.axes.iter().map(|axis| axis[part])));
        let knots = query.doubles(name("knots"), self.knots.iter().map(|knot| knot.height));
        let widths = query.doubles(name("widths"), self.knots.iter().map(|knot| knot.width));
        query.integers(name("gaps"), self.knots.iter().map(|knot| u8::from(knot.is_gap)));

        let inputs = dialect.map("coordinate", &coordinates, &format!("{all}[coordinate]"));
        let input = query.step(name("inputs"), "The height that each axis reads.", inputs) + "[axis]";
        let longest = self.axes.iter().map(|[_, first, last]| last + 1 - first).max().unwrap_or(1);
        let search = dialect.search(&knots, [&format!("{firsts}[axis]"), &format!("{lasts}[axis]")], longest, &input);
        let places = query.step(name("places"), "The knot at or below it.", each(&search));
        let (knot, width) = (format!("{knots}[{places}[axis]]"), format!("{widths}[{places}[axis]]"));
        // Adding 1 rounds away a fraction so small that PostgreSQL would refuse its products as underflows.
        let fraction =
            format!("CASE WHEN {width} > 0 AND {input} > {knot} THEN 1 + ({input} - {knot}) / {width} - 1 ELSE 0 END");
        let fractions = query.step(name("fractions"), "How far it is toward the next knot.", each(&fraction));

        let starts = query.integers(name("starts"), self.corners.iter().map(|corner| corner.start));
        let (mut cell, mut weight) = (vec![format!("{starts}[corner]")], Vec::new());
        for at in 0..self.corners.iter().map(|corner| corner.sides.len()).fold(1, usize::max) {
            let absent = CornerAxis { axis: 1, stride: 0, is_near: true };
            let sides = || self.corners.iter().map(|corner| corner.sides.get(at).unwrap_or(&absent));
            let name = |own: &str| name(&format!("{own}_{}", at + 1));
            let axes = query.integers(name("axes"), sides().map(|side| side.axis));
            let strides = query.integers(name("strides"), sides().map(|side| side.stride));
            let is_near = query.doubles(name("is_near"), sides().map(|side| f64::from(side.is_near)));
            cell.push(format!("{strides}[corner] * {places}[{axes}[corner]]"));
            weight.push(format!("abs({is_near}[corner] - {fractions}[{axes}[corner]])"));
        }
        [cell.join(" + "), weight.join(" * ")]
    }
}

//! From encoded values to the sums of terms and trees.

use super::cells::{height, level};
use super::dialect::{Dialect, Step, case, chain, double, number};
use crate::ensemble::{Additive, Certified, Mean};
use crate::lanes::Lanes;
use crate::model::forest::{Forest, Tree};
use crate::model::{Axis, Model, Term};
use crate::order::Coordinate;

/// The steps that find a row's cells in every table.
pub(super) struct Terms<'a> {
    dialect: Dialect,
    /// Those that have a column so far, each numbered by its position.
    coordinates: Vec<&'a Coordinate>,
    axes: Vec<&'a Axis>,
    reads: Step,
    places: Step,
    corners: Step,
}

impl<'a> Terms<'a> {
    pub(crate) fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            coordinates: Vec::new(),
            axes: Vec::new(),
            reads: Step::new("lists", "The sums and the sorted values of the features of each list."),
            places: Step::new("places", "The row's place on each axis, from 1. Between knots it has a fraction."),
            corners: Step::new("corners", "The cells around the row in each table, and their weights."),
        }
    }

    pub(crate) fn steps(self) -> [Step; 3] {
        [self.reads, self.places, self.corners]
    }

    /// The sum of the terms for `member`, where a central model is one more after the last. Their tables are added to
    /// `constants`.
    pub(crate) fn sum(&mut self, model: &'a Model, constants: &mut Step) -> impl Fn(&str) -> String + use<> {
        let (members, centrals) = (model.members(), usize::from(model.mean() == Mean::Central));
        let mut reads = Vec::new();
        for (term, count) in model.terms().iter().zip(1..) {
            let cells = term.table.chunks(model.output().width()).zip(&term.central);
            let values = cells.flat_map(|(cell, central)| {
                let members = Lanes::unpack(cell, members).map(|value| format!("{value:e}"));
                members.chain(std::iter::repeat_n(format!("{central:e}"), centrals))
            });
            let table = constants.add(format!("table_{count}"), self.dialect.array(values));
            for ((start, weight), corner) in self.corners_of(term, members + centrals).into_iter().zip(1..) {
                let start = self.corners.add(format!("start_{count}_{corner}"), format!("CAST({start} AS INTEGER)"));
                let weight = weight.map(|weight| self.corners.add(format!("weight_{count}_{corner}"), weight) + " * ");
                reads.push(format!("{}{table}[{start}", weight.unwrap_or_default()));
            }
        }
        move |member| chain(&Vec::from_iter(reads.iter().map(|read| format!("{read} + {member}]"))), "+")
    }

    /// The sum of a forest.
    pub(crate) fn trees(&mut self, forest: &'a Forest) -> String {
        let places = Vec::from_iter(forest.axes.iter().map(|axis| self.place(axis)));
        let trees = forest.trees.iter().map(|root| double(&tree(root, &forest.axes, &places)));
        let summands = Vec::from_iter([double(&number(forest.base))].into_iter().chain(trees));
        self.dialect.reading(&places, chain(&summands, "+"))
    }

    /// Where each cell around a row starts in the table, and its weight unless that is always 1.
    fn corners_of(&mut self, term: &'a Term, cell_size: usize) -> Vec<(String, Option<String>)> {
        let (mut corners, mut stride) = (vec![("0".to_owned(), None::<String>)], cell_size);
        for axis in term.axes.iter().rev() {
            let place = self.place(axis);
            let fraction = format!("({place} - floor({place}))");
            let sides = match is_linear(axis) {
                true => vec![("floor", Some(format!("(1 - {fraction})"))), ("ceil", Some(fraction))],
                false => vec![("floor", None)],
            };
            let pairs = corners.iter().flat_map(|corner| sides.iter().map(move |side| (corner, side)));
            corners = pairs
                .map(|((start, weight), (round, share))| {
                    let weight = weight.iter().chain(share).cloned().reduce(|a, b| format!("{a} * {b}"));
                    (format!("{start} + {stride} * ({round}({place}) - 1)"), weight)
                })
                .collect();
            stride *= axis.size();
        }
        corners
    }

    /// Counting from 1 also rounds away a fraction so small that PostgreSQL would refuse its products as underflows.
    fn place(&mut self, axis: &'a Axis) -> String {
        let (name, is_new) = numbered("place", &mut self.axes, axis);
        if !is_new {
            return name;
        }
        let (height, knots) = (self.height(&axis.coordinate), &axis.knots);
        let mut branches = Vec::new();
        if let Coordinate::Feature(feature) = axis.coordinate {
            let slot = format!("{} + least({}, {})", knots.len() + 1, level(feature), axis.slots - 1);
            branches.push((format!("{} IS NOT NULL", level(feature)), slot));
        }
        branches.extend(is_linear(axis).then(|| (format!("{height} <= {}", number(knots[0])), "1".into())));
        branches.extend(knots.windows(2).zip(1..).map(|(span, place)| {
            let fraction = format!(" + ({height} - {}) / {}", number(span[0]), number(span[1] - span[0]));
            (
                format!("{height} < {}", number(span[1])),
                format!("{place}{}", if is_linear(axis) { &fraction } else { "" }),
            )
        }));
        self.places.add(name, double(&case(branches, &knots.len().max(1).to_string())))
    }

    /// The column that holds a coordinate's height.
    pub(crate) fn height(&mut self, coordinate: &'a Coordinate) -> String {
        let heights = |stand_in: f64| {
            coordinate
                .features()
                .iter()
                .map(move |&feature| format!("coalesce({}, {})", height(feature), number(stand_in)))
        };
        // In the order in which `Coordinate::read` adds them, so that a sum at the end of its range is inside it.
        let expression = match coordinate {
            Coordinate::Feature(feature) => return height(*feature),
            Coordinate::Sum { stand_in, .. } => heights(*stand_in).collect::<Vec<_>>().join(" + "),
            Coordinate::Blend { weights, stand_in, .. } => {
                let parts =
                    weights.iter().zip(heights(*stand_in)).map(|(weight, height)| format!("{weight} * {height}"));
                parts.collect::<Vec<_>>().join(" + ")
            }
            Coordinate::Ranked { features, rank, stand_in } => {
                let array = format!("ARRAY[{}]", heights(*stand_in).collect::<Vec<_>>().join(", "));
                format!("({})[{}]", self.dialect.sorted(&array), features.len() - rank)
            }
        };
        match numbered("list", &mut self.coordinates, coordinate) {
            (name, true) => self.reads.add(name, expression),
            (name, false) => name,
        }
    }
}

/// `places` has the column of each of the axes.
fn tree(node: &Tree, axes: &[Axis], places: &[String]) -> String {
    let (axis, set, left, right) = match node {
        Tree::Leaf(value) => return number(*value),
        Tree::Split(axis, set, left, right) => (*axis, set, left, right),
    };
    let (place, size) = (&places[axis], axes[axis].size());
    let runs = Vec::from_iter(set.runs(size).map(|[start, end]| match end - start {
        1 => format!("{place} = {end}"),
        _ if end == size => format!("{place} > {start}"),
        _ => format!("{place} BETWEEN {} AND {end}", start + 1),
    }));
    let goes_right = if runs.is_empty() { "FALSE".into() } else { chain(&runs, "OR") };
    case([(goes_right, tree(right, axes, places))], &tree(left, axes, places))
}

fn is_linear(axis: &Axis) -> bool {
    !axis.binned && axis.knots.len() > 1
}

/// The name of an item's column, and whether it has yet to be made.
fn numbered<T: PartialEq>(prefix: &str, known: &mut Vec<T>, item: T) -> (String, bool) {
    let position = known.iter().position(|other| *other == item);
    known.extend(position.is_none().then_some(item));
    (format!("{prefix}_{}", position.map_or(known.len(), |position| position + 1)), position.is_none())
}

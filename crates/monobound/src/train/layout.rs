//! Which terms a model has, and where their knots lie.

use rayon::prelude::*;

use crate::encode::{Distribution, Encoder, Rows};
use crate::model::Axis;
use crate::order::Coordinate;
use crate::spec::{Group, Relation, Shape, Task};

/// About this many knots are shared out over the curves: the cost of a fit grows with the cube of their number.
const ALL_KNOTS: usize = 1600;
/// About this many cells are shared out over the pairs of a grove.
const GROVE_CELLS: usize = 400;

/// A term before its fit.
#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    pub axes: Vec<Axis>,
    /// For each axis, each knot's place on the scale over which the term is smooth. The median is near zero.
    pub positions: Vec<Vec<f64>>,
}

impl FromIterator<(Axis, Vec<f64>)> for Layout {
    fn from_iter<I: IntoIterator<Item = (Axis, Vec<f64>)>>(axes: I) -> Self {
        let (axes, positions) = axes.into_iter().unzip();
        Self { axes, positions }
    }
}

/// The intercept; a curve for each input; the levels of the features of lists; and a surface for each pair of inputs
/// in a grove.
pub(super) fn layouts(encoder: &Encoder, rows: &Rows) -> Vec<Layout> {
    let spec = encoder.spec();
    let inputs = inputs(encoder);
    // A number says more than a label does, and with little noise the model's form would be the main error.
    let (mut curves, mut detail) = (inputs.clone(), 1.0);
    if spec.task() == Task::Regression {
        curves.extend(spec.groups().iter().flat_map(|group| uneven_blends(encoder, group)));
        detail = 2.0;
    }
    let knots = (detail * (rows.len() as f64).cbrt().clamp(16.0, 40.0)).min(64.0) as usize;
    let knots = knots.min(ALL_KNOTS / curves.len()).max(6);
    let curve = |input: &Coordinate| Layout::from_iter([axis(encoder, rows, input, knots, usize::MAX)]);

    let mut layouts = vec![Layout::default()];
    layouts.par_extend(curves.par_iter().map(curve));
    layouts.extend(listed_levels(encoder).map(|axis| Layout::from_iter([(axis, vec![0.0])])));
    for grove in spec.groves() {
        let inside: Vec<_> = inputs.iter().filter(|input| grove.contains(&input.features()[0])).collect();
        // The order statistics of a long weak list would make far more pairs than the data can tell apart.
        let inside: Vec<_> =
            inside.into_iter().filter(|input| !matches!(input, Coordinate::Ranked { rank: 1.., .. })).collect();
        let pairs = inside.len() * (inside.len() - 1) / 2;
        let side = (GROVE_CELLS / pairs).isqrt().clamp(4, knots);
        let axes: Vec<_> = inside.par_iter().map(|input| axis(encoder, rows, input, side, side)).collect();
        for (position, first) in axes.iter().enumerate() {
            layouts
                .extend(axes[position + 1..].iter().map(|second| Layout::from_iter([first.clone(), second.clone()])));
        }
    }
    layouts
}

/// An axis that reads only the levels, for each feature of a list that had any. The embedding does not show them.
pub(super) fn listed_levels(encoder: &Encoder) -> impl Iterator<Item = Axis> {
    let lists = encoder.spec().groups().iter().filter(|group| group.relation() != Relation::Alone);
    lists.flat_map(|group| group.features()).filter_map(|&feature| {
        let level_rows = &encoder.profiles()[feature].level_rows;
        let (coordinate, slots) = (Coordinate::Feature(feature), level_rows.len());
        level_rows.iter().any(|&rows| rows > 0).then(|| Axis { coordinate, knots: vec![0.0], binned: false, slots })
    })
}

/// Each free or categorical feature, and each coordinate of the order's embedding.
fn inputs(encoder: &Encoder) -> Vec<Coordinate> {
    let spec = encoder.spec();
    let of_feature = |feature| match spec.group_of(feature) {
        None => vec![Coordinate::Feature(feature)],
        Some(group) if group.features()[0] == feature => {
            // Curves of the sums alone could not show diminishing returns in a weighted total, which is common.
            let sets: Vec<_> = group.principal_sets().collect();
            let blend = (group.relation() == Relation::Strong)
                .then(|| Coordinate::blend(group, &sets, encoder.stand_in(group)));
            encoder.embedding(group).into_iter().chain(blend).collect()
        }
        Some(_) => Vec::new(),
    };
    (0..spec.features().len()).flat_map(of_feature).collect()
}

/// The totals of a strong group that count one set twice: for a chain of three, 2a + b + c and 2a + 2b + c. With little
/// noise, true weights that are far from those of the one blend would otherwise be a bias that all members share.
fn uneven_blends(encoder: &Encoder, group: &Group) -> Vec<Coordinate> {
    let blend = |part: &Vec<usize>, whole: &Vec<usize>| {
        Coordinate::blend(group, &[part.clone(), whole.clone()], encoder.stand_in(group))
    };
    match (group.relation(), &group.principal_sets().collect::<Vec<_>>()[..]) {
        (Relation::Strong, [parts @ .., whole]) if parts.len() > 1 => {
            parts.iter().map(|part| blend(part, whole)).collect()
        }
        _ => Vec::new(),
    }
}

/// An axis with about `knots` knots and at most `slots` slots, and its knots' positions.
fn axis(encoder: &Encoder, rows: &Rows, coordinate: &Coordinate, knots: usize, slots: usize) -> (Axis, Vec<f64>) {
    axis_over(encoder, &heights(rows, coordinate), coordinate, knots, slots)
}

/// A coordinate's heights in the rows.
pub(super) fn heights(rows: &Rows, coordinate: &Coordinate) -> Distribution {
    Distribution::new(rows.iter().map(|row| coordinate.read(row).height()))
}

/// An [`axis`] whose knots are spread over these heights.
pub(super) fn axis_over(
    encoder: &Encoder,
    heights: &Distribution,
    coordinate: &Coordinate,
    knots: usize,
    slots: usize,
) -> (Axis, Vec<f64>) {
    let first = coordinate.features()[0];
    let (feature, profile) = (&encoder.spec().features()[first], &encoder.profiles()[first]);
    let binned = !profile.edges.is_empty();
    let mut knots = match heights.range() {
        _ if feature.shape == Shape::Categorical => Vec::new(),
        None => vec![0.0],
        Some([least, _]) if binned => {
            // An edge opens its bin in the user's units, so for a decreasing feature it closes one in heights.
            let opening = |&edge: &f64| if feature.sign() > 0.0 { edge } else { (-edge).next_up() };
            let openings = profile.edges.iter().map(opening);
            openings.clone().chain([openings.fold(least, f64::min).next_down()]).collect()
        }
        Some([least, most]) => {
            let ends = feature.heights(feature.within).into_iter().filter(|&end| least < end && end < most);
            coordinate.distinct(heights.spread(knots)).into_iter().chain(ends).collect()
        }
    };
    knots.sort_by(f64::total_cmp);
    knots.dedup();
    let scale = heights.scale();
    let position = |(at, &knot): (usize, &f64)| {
        let ranks_until = |end| scale.of_ranks(heights.count_below(knot), heights.count_below(end));
        match binned {
            true => ranks_until(knots.get(at + 1).copied().unwrap_or(f64::INFINITY)),
            false => ranks_until(knot.next_up()) + scale.of_size(knot),
        }
    };
    let positions = knots.iter().enumerate().map(position).collect();
    let slots = if matches!(coordinate, Coordinate::Feature(_)) { profile.level_rows.len().min(slots) } else { 0 };
    (Axis { coordinate: coordinate.clone(), knots, binned, slots }, positions)
}

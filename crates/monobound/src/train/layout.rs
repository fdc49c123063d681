//! Which curves a model has, and where their knots lie.

use rayon::prelude::*;

use crate::encode::{Distribution, Encoder, Rows, Target, by_case, reach, unrounded};
use crate::family::Family;
use crate::model::Axis;
use crate::order::Coordinate;
use crate::spec::{Group, Relation, Shape};

/// About this many knots are shared out over the curves: the cost of a fit grows with the cube of their number.
const ALL_KNOTS: usize = 1600;
/// With fewer rows on one side of a hole, those rows are better estimated from the rest of the curve than alone.
const LEAST_ROWS_BESIDE_A_STEP: usize = 100;

/// An axis, and how a term is smoothed along it.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub axis: Axis,
    /// Each knot's place on the scale over which the term is smooth. A curve's median is near zero.
    pub positions: Vec<f64>,
    /// The pairs of knots between which it may jump.
    pub steps: Vec<[f64; 2]>,
    /// Whether a surface takes the knots to be as unrelated as levels. That suits rows which come in clusters, such as
    /// products or places.
    pub is_rough: bool,
}

impl Layout {
    pub(crate) fn new(axis: Axis, positions: Vec<f64>) -> Self {
        Self { axis, positions, steps: Vec::new(), is_rough: false }
    }

    /// Whether it may jump after this knot.
    pub(crate) fn is_step(&self, knot: usize) -> bool {
        self.steps.iter().any(|&[from, to]| (from..to).contains(&self.axis.knots[knot]))
    }

    /// The same, with knots for these steps too.
    pub(crate) fn with_steps(&self, steps: &[[f64; 2]]) -> Self {
        let mut layout = self.clone();
        add_knots(&mut layout.axis, steps.as_flattened());
        layout.positions = self.carry_over(&self.positions, &layout);
        layout.steps.extend(steps);
        layout
    }

    /// A curve's `cells`, for the same curve with more knots.
    pub(crate) fn carry_over(&self, cells: &[f64], to: &Self) -> Vec<f64> {
        let knots = &self.axis.knots;
        if *knots == to.axis.knots {
            return cells.to_vec();
        }
        let value = |&height: &f64| {
            let low = knots[1..knots.len() - 1].partition_point(|&knot| knot <= height);
            cells[low] + (cells[low + 1] - cells[low]) * (height - knots[low]) / (knots[low + 1] - knots[low])
        };
        to.axis.knots.iter().map(value).chain(cells[knots.len()..].iter().copied()).collect()
    }
}

/// A curve for each input, and the levels of the features of lists. The rows hold about `evidence` independent cases.
pub(super) fn curves(encoder: &Encoder, rows: &Rows, target: &Target, evidence: f64) -> Vec<Layout> {
    let spec = encoder.spec();
    // A number says more than a label does, and with little noise the model's form would be the main error.
    let (mut coordinates, mut detail) = (inputs(encoder), 1.0);
    if spec.family() == Family::Normal {
        coordinates.extend(spec.groups().iter().flat_map(|group| uneven_blends(encoder, group)));
        detail = 2.0;
    }
    let knots = (detail * libm::cbrt(evidence).clamp(16.0, 40.0)).min(64.0) as usize;
    let knots = knots.min(ALL_KNOTS / coordinates.len()).max(6);
    let mut layouts: Vec<_> = coordinates.par_iter().map(|input| curve(encoder, rows, target, input, knots)).collect();
    layouts.extend(listed_levels(encoder).map(|axis| Layout::new(axis, vec![0.0])));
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
pub(super) fn inputs(encoder: &Encoder) -> Vec<Coordinate> {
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
    (0..spec.declared_features().len()).flat_map(of_feature).collect()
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

/// A curve with about `knots` knots, and more where a straight line between them would not do.
fn curve(encoder: &Encoder, rows: &Rows, target: &Target, coordinate: &Coordinate, knots: usize) -> Layout {
    let heights = by_case(rows.iter().map(|row| coordinate.read(row).height()).enumerate(), target);
    let (mut axis, _) = axis_over(encoder, &heights, coordinate, knots, usize::MAX);
    let quantities = heights.quantities();
    let ends = |hole: &[f64; 2]| hole.map(|end| unrounded(end, quantities.values()));
    let holes = Vec::from_iter(encoder.holes(coordinate).iter().map(ends).filter(|_| !axis.binned));
    if !axis.binned {
        let mut more = Vec::new();
        axis.knots
            .windows(2)
            .for_each(|ends| split_if_skewed(&heights, [ends[0], ends[1]], heights.size() / knots, &mut more));
        // Without a knot at each end of a hole, a cluster's last stretch would bend toward the next cluster.
        more.extend(holes.as_flattened());
        stretch(encoder, &quantities, &holes, &mut axis);
        add_knots(&mut axis, &more);
    }
    // Nothing says that a curve goes on smoothly across a hole, and smoothing would bend each side toward the other.
    let has_rows_on_both_sides = |&[_, high]: &[f64; 2]| {
        heights.count_below(high).min(heights.size() - heights.count_below(high)) >= LEAST_ROWS_BESIDE_A_STEP
    };
    let steps: Vec<_> = holes.into_iter().filter(has_rows_on_both_sides).collect();
    let positions = positions(&heights, &axis);
    Layout::new(axis, positions).with_steps(&steps)
}

/// Moves the outer knots to where support ends. Past them a curve is flat, and its members would agree for no reason.
fn stretch(encoder: &Encoder, quantities: &Distribution, holes: &[[f64; 2]], axis: &mut Axis) {
    let reach = match axis.coordinate {
        Coordinate::Feature(at) => encoder.profiles()[at].reach.map(|ends| encoder.spec().features()[at].heights(ends)),
        _ => reach(quantities, holes),
    };
    let Some((range, reach)) = quantities.range().zip(reach) else { return };
    let within = &encoder.spec().features()[axis.coordinate.features()[0]];
    for (end, reach) in range.into_iter().zip(reach) {
        let stays_in_order = within.can_move(end) == within.can_move(reach);
        axis.knots.iter_mut().filter(|knot| **knot == end && stays_in_order).for_each(|knot| *knot = reach);
    }
}

/// Where over `most` rows crowd at one end of an interval, as they do when a feature spans many decades, a line would
/// give them all about one value. Their median then becomes a knot.
fn split_if_skewed(heights: &Distribution, [low, high]: [f64; 2], most: usize, knots: &mut Vec<f64>) {
    let (from, to) = (heights.count_below(low.next_up()), heights.count_below(high));
    let median = heights.quantile((from + to) as f64 / (2 * heights.size()) as f64).unwrap_or(low);
    if to > from + most && low < median && median < high && !(0.3..0.7).contains(&((median - low) / (high - low))) {
        knots.push(median);
        split_if_skewed(heights, [low, median], most, knots);
        split_if_skewed(heights, [median, high], most, knots);
    }
}

fn add_knots(axis: &mut Axis, more: &[f64]) {
    if !more.is_empty() {
        axis.knots.extend(more);
        axis.knots.sort_by(f64::total_cmp);
        axis.knots.dedup();
        axis.knots = axis.coordinate.distinct(std::mem::take(&mut axis.knots));
    }
}

/// A coordinate's heights in the rows.
pub(super) fn heights(rows: &Rows, coordinate: &Coordinate) -> Distribution {
    Distribution::new(rows.iter().map(|row| coordinate.read(row).height()))
}

/// An axis with about `knots` knots over these heights and at most `slots` slots, and its knots' positions.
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
    let slots = if matches!(coordinate, Coordinate::Feature(_)) { profile.level_rows.len().min(slots) } else { 0 };
    let axis = Axis { coordinate: coordinate.clone(), knots, binned, slots };
    let positions = positions(heights, &axis);
    (axis, positions)
}

/// Each knot's place on the scale over which a term is smooth.
fn positions(heights: &Distribution, Axis { knots, binned, .. }: &Axis) -> Vec<f64> {
    let scale = heights.scale();
    let position = |(at, &knot): (usize, &f64)| {
        let ranks_until = |end| scale.of_ranks(heights.count_below(knot), heights.count_below(end));
        match binned {
            true => ranks_until(knots.get(at + 1).copied().unwrap_or(f64::INFINITY)),
            false => ranks_until(knot.next_up()) + scale.of_size(knot),
        }
    };
    knots.iter().enumerate().map(position).collect()
}

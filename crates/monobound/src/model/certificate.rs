//! Why a term obeys the declared constraints: it reads monotone features only through their embedding, and its table
//! never falls along those axes. Interpolation keeps that, so it holds for every input.

use super::term::{MOST_AXES, cell_count, lines_along};
use super::{Axis, Term};
use crate::encode::Encoder;
use crate::lanes::Lanes;
use crate::order::Coordinate;
use crate::spec::{Relation, Shape, Spec};

/// No fit comes near this, and below it sums of terms stay finite.
pub(super) const LARGEST_VALUE: f64 = 1e6;

/// The pairs of neighbouring cells, lower then higher, that a declared move can pass between. They come axis by axis,
/// in ascending order along each.
pub(crate) fn rising_pairs(spec: &Spec, axes: &[Axis]) -> Vec<[usize; 2]> {
    let mut pairs = Vec::new();
    for (position, axis) in axes.iter().enumerate() {
        let (lines, stride) = lines_along(axes, position);
        let crossed = Vec::from_iter((0..axis.knots.len()).filter(|&knot| axis.is_move(spec, knot)));
        for line in lines {
            pairs.extend(crossed.iter().map(|knot| [line + knot * stride, line + (knot + 1) * stride]));
        }
    }
    pairs
}

impl Axis {
    /// Whether a declared move can pass from this position to the next.
    pub(crate) fn is_move(&self, spec: &Spec, from: usize) -> bool {
        let feature = &spec.features()[self.coordinate.features()[0]];
        feature.is_monotone() && from + 1 < self.knots.len() && self.is_crossed(from, feature.heights(feature.within))
    }
}

impl Term {
    /// Raises each cell, of the central model and of every member, to the highest that lies below it. After a
    /// constrained fit this only removes rounding.
    pub(crate) fn level_up(&mut self, spec: &Spec) {
        let width = self.table.len() / cell_count(&self.axes);
        for [low, high] in rising_pairs(spec, &self.axes) {
            if let Ok([floor, value]) = self.central.get_disjoint_mut([low, high]) {
                *value = value.max(*floor);
            }
            for vector in 0..width {
                let floor = self.table[low * width + vector].0;
                for (value, floor) in self.table[high * width + vector].0.iter_mut().zip(floor) {
                    *value = value.max(floor);
                }
            }
        }
    }

    /// Checks that the term is well formed and obeys every constraint, for the central model and every member.
    pub(super) fn certify(&self, encoder: &Encoder, width: usize) -> Result<(), &'static str> {
        let cells = cell_count(&self.axes);
        if self.axes.len() > MOST_AXES || cells != self.central.len() || cells * width != self.table.len() {
            return Err("its table does not fit its axes");
        }
        self.axes.iter().try_for_each(|axis| certify_axis(encoder.spec(), axis))?;
        let cell = |cell: usize| Lanes::unpack(&self.table[cell * width..][..width], usize::MAX);
        let mut values = Lanes::unpack(&self.table, usize::MAX).map(f64::from).chain(self.central.iter().copied());
        if !values.all(|value| value.abs() <= LARGEST_VALUE) {
            return Err("its table holds a value that is too large");
        }
        let rises = |&[low, high]: &[usize; 2]| {
            self.central[low] <= self.central[high] && cell(low).zip(cell(high)).all(|(low, high)| low <= high)
        };
        if rising_pairs(encoder.spec(), &self.axes).iter().all(rises) { Ok(()) } else { Err("it is not monotone") }
    }
}

pub(super) fn certify_axis(spec: &Spec, axis: &Axis) -> Result<(), &'static str> {
    let features = axis.coordinate.features();
    let first = features.first().and_then(|&first| spec.features().get(first)).ok_or("it reads no known feature")?;
    let has_knots = first.shape == Shape::Categorical || !axis.knots.is_empty();
    let has_slots = axis.slots > 0 || !matches!(axis.coordinate, Coordinate::Feature(_));
    let ascends = axis.knots.windows(2).all(|pair| pair[0] < pair[1] && (pair[1] - pair[0]).is_finite());
    if !(has_knots && has_slots && ascends) {
        return Err("its knots or slots are out of order");
    }
    let group = spec.group_of(features[0]);
    let is_closed_in = |relation| {
        group.is_some_and(|group| group.relation() == relation && group.closed_sets().any(|set| set == features))
    };
    let embeds = match axis.coordinate {
        // A feature of a list may be read alone only for its levels, which never move.
        Coordinate::Feature(_) => group.is_none() || is_closed_in(Relation::Alone) || axis.knots.len() == 1,
        Coordinate::Sum { .. } => is_closed_in(Relation::Strong),
        Coordinate::Blend { ref weights, .. } => group.is_some_and(|group| {
            let weight =
                |feature| features.iter().zip(weights).find(|(at, _)| **at == feature).map(|(_, weight)| weight);
            let reads_all = group.features() == features && weights.len() == features.len();
            let follows_rank = group.pairs().all(|(more, less)| weight(more) >= weight(less));
            group.relation() == Relation::Strong && reads_all && follows_rank
        }),
        Coordinate::Ranked { rank, .. } => is_closed_in(Relation::Weak) && rank < features.len(),
    };
    if embeds { Ok(()) } else { Err("it reads a list in a way that is not monotone") }
}

//! A weak list's curves, rewritten over the order's embedding, where they can be certified.
//!
//! For a pair, f(u) + h(v) = h(max(u, v)) + h(min(u, v)) + (f − h)(u), and both h and f − h rise. In general each step
//! of the curves is shared out over the sets that are closed upward in importance, and a set's share applies to every
//! one of its sorted values.

use std::cmp::Reverse;

use crate::encode::Encoder;
use crate::lanes::{LANES, Lanes};
use crate::model::{Axis, Term};
use crate::order::Coordinate;
use crate::spec::Group;

/// Terms with the same sum as `curves`, which are those of the group's features, in order, on the same knots.
pub(super) fn embed(encoder: &Encoder, group: &Group, curves: &[Term]) -> Vec<Term> {
    let (axis, feature) = (&curves[0].axes[0], &encoder.spec().features()[group.features()[0]]);
    let width = curves[0].table.len() / axis.knots.len();
    let sets = Sets::new(group);
    let mut tables = vec![vec![Lanes::default(); curves[0].table.len()]; sets.closed.len()];
    for (cell, lane) in (0..curves[0].table.len()).flat_map(|cell| (0..LANES).map(move |lane| (cell, lane))) {
        let before = |table: &[Lanes]| cell.checked_sub(width).map_or(0.0, |before| table[before].0[lane]);
        let steps = curves.iter().map(|curve| curve.table[cell].0[lane] - before(&curve.table)).collect();
        let must_rise = cell >= width && axis.is_crossed(cell / width - 1, feature.heights(feature.within));
        for (table, share) in tables.iter_mut().zip(sets.shares(steps, must_rise)) {
            table[cell].0[lane] = before(table) + share;
        }
    }
    let mut terms = Vec::new();
    for (set, table) in sets.closed.iter().zip(tables) {
        if table.iter().any(|cell| *cell != Lanes::default()) {
            let features = set.iter().map(|&position| group.features()[position]).collect();
            let term = |coordinate| Term::of_members(vec![Axis { coordinate, ..axis.clone() }], table.clone());
            terms.extend(Coordinate::of_set(group, features, encoder.stand_in(group)).into_iter().map(term));
        }
    }
    terms
}

/// A group's closed sets, largest first, as positions in the group.
struct Sets {
    closed: Vec<Vec<usize>>,
    /// For a set that is one feature with all that outrank it, that feature.
    lowest: Vec<Option<usize>>,
}

impl Sets {
    fn new(group: &Group) -> Self {
        let mut sets: Vec<_> = group.closed_sets().collect();
        sets.sort_by_key(|set| Reverse(set.len()));
        let position = |feature: &usize| group.features().partition_point(|other| other < feature);
        let outranking = |feature: usize| group.pairs().filter(|&(_, less)| less == feature).count();
        let lowest = |set: &Vec<usize>| set.iter().find(|&&feature| outranking(feature) + 1 == set.len()).map(position);
        Self {
            lowest: sets.iter().map(lowest).collect(),
            closed: sets.iter().map(|set| set.iter().map(position).collect()).collect(),
        }
    }

    /// A share for each set, such that each feature's step is the sum of the shares of the sets that hold it.
    ///
    /// When the steps must rise, each set's share is the least remaining step among its features. For steps that obey
    /// the order nothing is left over, and no share is negative. Otherwise each feature's remainder goes to the set
    /// in which it is the least important.
    fn shares(&self, mut steps: Vec<f32>, must_rise: bool) -> impl Iterator<Item = f32> {
        self.closed.iter().zip(&self.lowest).map(move |(set, lowest)| {
            let share = match must_rise {
                true => set.iter().map(|&at| steps[at]).fold(f32::INFINITY, f32::min).max(0.0),
                false => lowest.map_or(0.0, |lowest| steps[lowest]),
            };
            set.iter().for_each(|&at| steps[at] -= share);
            share
        })
    }
}

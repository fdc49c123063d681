//! The lower or upper set of one row, within one group.

use std::collections::HashSet;

use super::{Pairs, Side};
use crate::limits;
use crate::spec::group::{Set, positions, set_of};
use crate::spec::{Feature, Group, Relation};
use crate::value::Value;

/// Room for rounding, so that 0.1 + 0.2 does not exceed 0.3. It is relative, as any fixed amount is large in some unit.
const ROUNDING: f64 = 1e-13;

/// A group's heights times the side's sign, with zero for those that cannot move.
type Heights = [f64; limits::LIST];

/// What the declared moves reach from a row, as far as one group's movable values are concerned.
#[derive(Clone, Debug)]
pub struct Cone<'a> {
    group: &'a Group,
    sign: f64,
    movable: Set,
    test: Membership,
}

#[derive(Clone, Debug)]
enum Membership {
    /// The point lies under one of these.
    Corners(Vec<Heights>),
    /// Over each set, the point's sum is at most this.
    Sums(Vec<(Set, f64)>),
    /// Over each set, the point's sorted heights lie under these. For a chain, that is the same as the swaps.
    Sorted(Vec<(Set, Heights)>),
}

impl<'a> Cone<'a> {
    /// The cone of `row` on this side.
    pub(crate) fn new(group: &'a Group, features: &[Feature], row: &[Value], side: Side, pairs: Pairs) -> Self {
        let can_move = |&position: &usize| {
            let feature = group.features()[position];
            features[feature].can_move(row[feature].height())
        };
        let movable = set_of((0..group.features().len()).filter(can_move));
        let mut cone = Self { group, sign: side.sign(), movable, test: Membership::Corners(Vec::new()) };
        let own = cone.heights(row);
        let sets = group.closed().iter().map(|set| set & movable);
        cone.test = match (group.relation(), pairs) {
            (Relation::Alone, _) | (_, Pairs::None) => Membership::Corners(vec![own]),
            (Relation::Strong, Pairs::Declared) => {
                Membership::Sums(sets.map(|set| (set, sum(&own, set, ROUNDING))).collect())
            }
            _ if group.is_chain() => Membership::Sorted(sets.map(|set| (set, sorted(&own, set))).collect()),
            _ => Membership::Corners(cone.swaps(own)),
        };
        cone
    }

    /// Whether the moves reach the point's movable values. Its other values are not looked at.
    pub(crate) fn contains(&self, point: &[Value]) -> bool {
        let heights = self.heights(point);
        let under = |low: &Heights, high: &Heights| low.iter().zip(high).all(|(low, high)| low <= high);
        match &self.test {
            Membership::Corners(corners) => corners.iter().any(|corner| under(&heights, corner)),
            Membership::Sums(limits) => limits.iter().all(|&(set, limit)| sum(&heights, set, -ROUNDING) <= limit),
            Membership::Sorted(limits) => limits.iter().all(|(set, limit)| under(&sorted(&heights, *set), limit)),
        }
    }

    fn heights(&self, point: &[Value]) -> Heights {
        let mut heights = Heights::default();
        for position in positions(self.movable) {
            heights[position] = self.sign * point[self.group.features()[position]].height();
        }
        heights
    }

    /// Every arrangement that swaps reach.
    fn swaps(&self, own: Heights) -> Vec<Heights> {
        let mut corners = vec![own];
        let mut seen = HashSet::new();
        let mut next = 0;
        while let Some(&corner) = corners.get(next) {
            next += 1;
            for more in positions(self.movable) {
                for less in positions(self.movable) {
                    let mut swapped = corner;
                    swapped.swap(more, less);
                    let lowers = self.group.outranks(more, less) && corner[more] > corner[less];
                    if lowers && seen.insert(swapped.map(f64::to_bits)) {
                        corners.push(swapped);
                    }
                }
            }
        }
        corners
    }
}

/// A sum, with each height raised by this share of its size. A single height is exact, and needs no such room.
fn sum(heights: &Heights, set: Set, room: f64) -> f64 {
    let room = if set.count_ones() > 1 { room } else { 0.0 };
    positions(set).map(|position| heights[position] + room * heights[position].abs()).sum()
}

fn sorted(heights: &Heights, set: Set) -> Heights {
    let mut sorted = Heights::default();
    for (slot, position) in sorted.iter_mut().zip(positions(set)) {
        *slot = heights[position];
    }
    sorted[..set.count_ones() as usize].sort_unstable_by(f64::total_cmp);
    sorted
}

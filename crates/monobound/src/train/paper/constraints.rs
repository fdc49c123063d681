//! What the spec demands of the cells of the networks' tables. The penalties and the projection both use it.

use super::Network;
use crate::encode::Encoder;
use crate::lanes::{LANES, Lanes};
use crate::model::Axis;
use crate::model::certificate::rising_pairs;
use crate::model::term::cell_count;
use crate::order::Coordinate;
use crate::spec::{Group, Relation};

/// The paper's three penalties, each with its own factor: one for each [`Relation`].
pub(super) const KINDS: usize = 3;

/// One step between two cells must be at least another, or at least zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Constraint {
    /// From the lower cell to the higher.
    pub step: [usize; 2],
    pub at_least: Option<[usize; 2]>,
    pub kind: Relation,
}

impl Constraint {
    /// By how much each member breaks it; negative when there is room to spare.
    pub(crate) fn shortfall(&self, cells: &[Lanes]) -> [f32; LANES] {
        let rise = |[low, high]: [usize; 2]| std::array::from_fn(|lane| cells[high].0[lane] - cells[low].0[lane]);
        let (step, least): ([f32; LANES], _) = (rise(self.step), self.at_least.map_or([0.0; LANES], rise));
        std::array::from_fn(|lane| least[lane] - step[lane])
    }

    /// Adds `amount` times the shortfall's gradient.
    pub(crate) fn add_gradient(&self, amount: [f32; LANES], cells: &mut [Lanes]) {
        let of_least = self.at_least.into_iter().flat_map(|[low, high]| [(low, -1.0), (high, 1.0)]);
        for (cell, sign) in [(self.step[0], 1.0), (self.step[1], -1.0)].into_iter().chain(of_least) {
            cells[cell].0.iter_mut().zip(amount).for_each(|(value, amount)| *value += sign * amount);
        }
    }

    /// The number of cells that it reads, which is also the squared length of its gradient.
    pub(crate) fn cells(&self) -> f32 {
        if self.at_least.is_some() { 4.0 } else { 2.0 }
    }
}

/// A network must not fall from a reachable cell to the reachable cells just above it. Its table starts at `first`.
///
/// Over a strong group's sums, these are the paper's two kinds of step: adding one to a feature, and moving one to a
/// more important feature. At the edge of a range such a step crosses cells that are unreachable.
pub(super) fn rises(encoder: &Encoder, network: &Network, first: usize, is_reachable: &[bool]) -> Vec<Constraint> {
    let axes = network.axes();
    let groups = axes.iter().filter_map(|axis| encoder.spec().group_of(axis.coordinate.features()[0]));
    let Some(kind) = groups.map(Group::relation).max_by_key(|&relation| relation as usize) else { return Vec::new() };
    let mut above = vec![Vec::new(); is_reachable.len()];
    rising_pairs(encoder.spec(), &axes).into_iter().for_each(|[low, high]| above[low].push(high));
    let mut constraints = Vec::new();
    for low in (0..is_reachable.len()).filter(|&cell| is_reachable[cell]) {
        let mut crossed = vec![low];
        for _ in &axes {
            crossed = crossed.iter().flat_map(|&cell| &above[cell]).copied().collect();
            crossed.sort_unstable();
            crossed.dedup();
            let reached = crossed.extract_if(.., |cell| is_reachable[*cell]);
            constraints.extend(reached.map(|high| Constraint {
                step: [first + low, first + high],
                at_least: None,
                kind,
            }));
        }
    }
    constraints
}

/// In a weak pair, each step of the more important feature's curve must be at least the same step of the other's.
/// The curves share an axis, and start at these cells.
pub(super) fn steeper(encoder: &Encoder, axis: &Axis, [more, less]: [usize; 2]) -> Vec<Constraint> {
    let constraint = |step: [usize; 2]| Constraint {
        step: step.map(|knot| more + knot),
        at_least: Some(step.map(|knot| less + knot)),
        kind: Relation::Weak,
    };
    rising_pairs(encoder.spec(), std::slice::from_ref(axis)).into_iter().map(constraint).collect()
}

/// Whether each cell is *reachable*: one that a row within the training ranges can draw on. The axes of a list are not
/// independent. No row has three long delays but only two delays in all, and what a network says there is arbitrary.
pub(super) fn reachable_cells(encoder: &Encoder, axes: &[Axis]) -> Vec<bool> {
    let mut is_reachable = vec![true; cell_count(axes)];
    let reaches: Vec<_> = axes.iter().map(reaches).collect();
    for (inner, outer) in (0..axes.len()).flat_map(|inner| (0..axes.len()).map(move |outer| (inner, outer))) {
        let Some([least, most]) = gap(encoder, &axes[inner].coordinate, &axes[outer].coordinate) else { continue };
        for (cell, is_reachable) in is_reachable.iter_mut().enumerate() {
            let [inner, outer] = [inner, outer].map(|axis| reaches[axis][position(axes, cell, axis)]);
            *is_reachable &= outer[1] - inner[0] >= least && outer[0] - inner[1] <= most;
        }
    }
    is_reachable
}

/// A cell's position along one axis of its table.
pub(super) fn position(axes: &[Axis], cell: usize, axis: usize) -> usize {
    cell / cell_count(&axes[axis + 1..]) % axes[axis].size()
}

/// For each knot, the lowest and highest heights that draw on it. Where the knots are whole numbers, so are they.
fn reaches(axis: &Axis) -> Vec<[f64; 2]> {
    let unit = if !axis.binned && axis.knots.iter().all(|knot| knot.fract() == 0.0) { 1.0 } else { 0.0 };
    let reach = |(at, &knot): (usize, &f64)| {
        let low = at.checked_sub(1).map_or(knot, |before| axis.knots[before] + unit);
        [low, axis.knots.get(at + 1).map_or(knot, |after| after - unit)]
    };
    axis.knots.iter().enumerate().map(reach).collect()
}

/// The range of `outer` − `inner`, when `outer` reads all the features of `inner` and more.
fn gap(encoder: &Encoder, inner: &Coordinate, outer: &Coordinate) -> Option<[f64; 2]> {
    if inner == outer || !inner.features().iter().all(|feature| outer.features().contains(feature)) {
        return None;
    }
    let Coordinate::Sum { features, stand_in } = outer else { return Some([0.0, f64::INFINITY]) };
    let heights = |&feature: &usize| {
        let range = encoder.profiles()[feature].range;
        let [low, high] = range.map_or([*stand_in; 2], |range| encoder.spec().features()[feature].heights(range));
        [low.min(*stand_in), high.max(*stand_in)]
    };
    let others = features.iter().filter(|feature| !inner.features().contains(feature));
    Some(others.map(heights).fold([0.0; 2], |sum, [low, high]| [sum[0] + low, sum[1] + high]))
}

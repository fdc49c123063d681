//! The networks' values at their knots. The penalties are computed on these tables, and the model keeps them.

use std::ops::Range;

use super::constraints::{self, Constraint, KINDS};
use super::kernel::{Pass, Points, Strip, strips};
use super::plan::Plan;
use super::{Network, weak};
use crate::encode::Encoder;
use crate::lanes::{LANES, Lanes};
use crate::model::Term;
use crate::spec::{Relation, Spec};

/// A smaller shortfall is the rounding of a flat network, which no penalty can remove.
const ROUNDING: f32 = 1e-6;
/// The projection visits at most about this many constraints. Any shortfall that remains is removed by raising cells.
const PROJECTION_WORK: usize = 20_000_000;

/// Every network's cells, one table after another.
pub(super) struct Tables<'a> {
    tables: Vec<Table<'a>>,
    /// See [`constraints::reachable_cells`].
    is_reachable: Vec<bool>,
    constraints: Vec<Constraint>,
}

struct Table<'a> {
    network: &'a Network,
    points: Points<'a>,
    cells: Range<usize>,
}

impl<'a> Tables<'a> {
    pub(crate) fn new(encoder: &Encoder, plan: &'a Plan) -> Self {
        let mut all = Self { tables: Vec::new(), is_reachable: Vec::new(), constraints: Vec::new() };
        for network in &plan.networks {
            let (axes, first) = (network.axes(), all.is_reachable.len());
            let is_reachable = constraints::reachable_cells(encoder, &axes);
            let mut points = Points::new(std::slice::from_ref(network), 0);
            (0..is_reachable.len())
                .for_each(|cell| points.push(|axis, _| (constraints::position(&axes, cell, axis), 0.0), &[]));
            all.constraints.extend(constraints::rises(encoder, network, first, &is_reachable));
            all.is_reachable.extend(is_reachable);
            all.tables.push(Table { network, points, cells: first..all.is_reachable.len() });
        }
        for group in encoder.spec().groups().iter().filter(|group| group.relation() == Relation::Weak) {
            for (more, less) in group.pairs() {
                let [more, less] = [more, less].map(|feature| all.of_weak(feature));
                let axis = &more.network.inputs[0].axis;
                all.constraints.extend(constraints::steeper(encoder, axis, [more.cells.start, less.cells.start]));
            }
        }
        all
    }

    fn of_weak(&self, feature: usize) -> &Table<'a> {
        let table = self.tables.iter().find(|table| table.network.weak_feature() == Some(feature));
        table.expect("each feature of a weak list has a network")
    }

    pub(crate) fn tabulate(&self, weights: &[Lanes]) -> Vec<Lanes> {
        let mut cells = Vec::with_capacity(self.is_reachable.len());
        for table in &self.tables {
            let mut pass = Pass::new(&table.points);
            for strip in strips(0..table.cells.len()) {
                pass.load_shared(strip.clone());
                cells.extend_from_slice(&pass.forward(weights)[..strip.len()]);
            }
        }
        cells
    }

    /// Adds the gradient of Σ factor × max(0, shortfall). Returns whether each member breaks each kind of constraint.
    pub(crate) fn add_penalty_gradient(
        &self,
        weights: &[Lanes],
        factors: &[Lanes; KINDS],
        gradient: &mut [Lanes],
    ) -> [[bool; LANES]; KINDS] {
        let cells = self.tabulate(weights);
        let (mut slopes, mut broken) = (vec![Lanes::default(); cells.len()], [[false; LANES]; KINDS]);
        for constraint in &self.constraints {
            let (kind, breaks) = (constraint.kind as usize, constraint.shortfall(&cells).map(|gap| gap > ROUNDING));
            if breaks.contains(&true) {
                broken[kind] = std::array::from_fn(|lane| broken[kind][lane] | breaks[lane]);
                constraint.add_gradient(
                    std::array::from_fn(|lane| f32::from(breaks[lane]) * factors[kind].0[lane]),
                    &mut slopes,
                );
            }
        }
        for table in &self.tables {
            let mut pass = Pass::new(&table.points);
            for strip in strips(0..table.cells.len()) {
                let mut padded = Strip::default();
                padded[..strip.len()].copy_from_slice(&slopes[table.cells.clone()][strip.clone()]);
                pass.load_shared(strip);
                pass.forward(weights);
                pass.backward(weights, &padded, gradient);
            }
        }
        broken
    }

    /// Moves the reachable cells to the nearest values that obey the constraints, and gives each of the others the least
    /// value that does. Returns the most that a reachable cell moved in each member.
    pub(crate) fn project(&self, spec: &Spec, cells: &mut [Lanes]) -> [f32; LANES] {
        let before = cells.to_vec();
        isotonic(&self.constraints, cells);
        for table in &self.tables {
            let (cells, is_reachable) = (&mut cells[table.cells.clone()], &self.is_reachable[table.cells.clone()]);
            let reachable =
                || cells.iter().zip(is_reachable).filter(|(_, is_reachable)| **is_reachable).map(|(cell, _)| cell);
            let least =
                std::array::from_fn(|lane| reachable().map(|cell| cell.0[lane]).reduce(f32::min).unwrap_or(0.0));
            let floored = cells
                .iter()
                .zip(is_reachable)
                .map(|(&cell, &is_reachable)| if is_reachable { cell } else { Lanes(least) });
            let mut term = Term::of_members(table.network.axes(), floored.collect());
            term.level_up(spec);
            cells.copy_from_slice(&term.table);
        }
        let reachable = || (0..cells.len()).filter(|&cell| self.is_reachable[cell]);
        std::array::from_fn(|lane| {
            reachable().map(|at| (cells[at].0[lane] - before[at].0[lane]).abs()).fold(0.0, f32::max)
        })
    }

    /// The model's terms, from the projected cells of each vector of members.
    pub(crate) fn terms(&self, encoder: &Encoder, vectors: &[Vec<Lanes>]) -> Vec<Term> {
        let term = |table: &Table<'_>| {
            let cells = table.cells.clone().flat_map(|cell| vectors.iter().map(move |cells| cells[cell]));
            Term::of_members(table.network.axes(), cells.collect())
        };
        let mut terms: Vec<_> =
            self.tables.iter().filter(|table| table.network.weak_feature().is_none()).map(term).collect();
        for group in encoder.spec().groups().iter().filter(|group| group.relation() == Relation::Weak) {
            let curves: Vec<_> = group.features().iter().map(|&feature| term(self.of_weak(feature))).collect();
            terms.extend(weak::embed(encoder, group, &curves));
        }
        terms
    }
}

/// Isotonic regression by Hildreth's method, which is coordinate ascent on the dual: each constraint's multiplier in
/// turn changes just enough for the constraint to hold, and never falls below zero.
fn isotonic(constraints: &[Constraint], cells: &mut [Lanes]) {
    let mut multipliers = vec![[0.0_f32; LANES]; constraints.len()];
    for _ in 0..PROJECTION_WORK / constraints.len().max(1) {
        let mut settled = true;
        for (constraint, multiplier) in constraints.iter().zip(&mut multipliers) {
            let shortfall = constraint.shortfall(cells);
            let change: [f32; LANES] = std::array::from_fn(|lane| {
                let change = (shortfall[lane] / constraint.cells()).max(-multiplier[lane]);
                if change.abs() > ROUNDING { change } else { 0.0 }
            });
            if change != [0.0; LANES] {
                settled = false;
                *multiplier = std::array::from_fn(|lane| multiplier[lane] + change[lane]);
                constraint.add_gradient(change.map(|change| -change), cells);
            }
        }
        if settled {
            break;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn projecting_a_curve_pools_its_adjacent_violators() {
        let mut cells = [1.0, 5.0, 3.0, 1.0, 4.0, 8.0, 6.0].map(|value| Lanes([value; LANES]));
        let rise = |low| Constraint { step: [low, low + 1], at_least: None, kind: Relation::Alone };
        isotonic(&(0..6).map(rise).collect::<Vec<_>>(), &mut cells);
        for (cell, pooled) in cells.iter().zip([1.0, 3.0, 3.0, 3.0, 4.0, 7.0, 7.0]) {
            assert!((cell.0[0] - pooled).abs() < 1e-4, "{cells:?}");
        }
    }
}

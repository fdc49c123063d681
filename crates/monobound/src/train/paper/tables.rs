//! The networks at their knots: where the penalties look, and what the model keeps.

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
/// Mending visits at most about this many constraints. Levelling up removes whatever that leaves.
const MENDING_WORK: usize = 20_000_000;

/// Every network's cells, one table after another.
pub(super) struct Tables<'a> {
    tables: Vec<Table<'a>>,
    /// See [`constraints::real_cells`].
    is_real: Vec<bool>,
    constraints: Vec<Constraint>,
}

struct Table<'a> {
    network: &'a Network,
    points: Points<'a>,
    cells: Range<usize>,
}

impl<'a> Tables<'a> {
    pub fn new(encoder: &Encoder, plan: &'a Plan) -> Self {
        let mut all = Self { tables: Vec::new(), is_real: Vec::new(), constraints: Vec::new() };
        for network in &plan.networks {
            let (axes, first) = (network.axes(), all.is_real.len());
            let is_real = constraints::real_cells(encoder, &axes);
            let mut points = Points::new(std::slice::from_ref(network), 0);
            (0..is_real.len())
                .for_each(|cell| points.push(|axis, _| (constraints::position(&axes, cell, axis), 0.0), &[]));
            all.constraints.extend(constraints::rises(encoder, network, first, &is_real));
            all.is_real.extend(is_real);
            all.tables.push(Table { network, points, cells: first..all.is_real.len() });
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

    pub fn tabulate(&self, weights: &[Lanes]) -> Vec<Lanes> {
        let mut cells = Vec::with_capacity(self.is_real.len());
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
    pub fn add_penalty_gradient(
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
                constraint.add_slope(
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

    /// Moves the real cells to the nearest values that obey the constraints, and gives each of the others the least
    /// value that does. Returns the most that a real cell moved in each member.
    pub fn mend(&self, spec: &Spec, cells: &mut [Lanes]) -> [f32; LANES] {
        let before = cells.to_vec();
        project(&self.constraints, cells);
        for table in &self.tables {
            let (cells, is_real) = (&mut cells[table.cells.clone()], &self.is_real[table.cells.clone()]);
            let real = || cells.iter().zip(is_real).filter(|(_, is_real)| **is_real).map(|(cell, _)| cell);
            let least = std::array::from_fn(|lane| real().map(|cell| cell.0[lane]).reduce(f32::min).unwrap_or(0.0));
            let floored = cells.iter().zip(is_real).map(|(&cell, &is_real)| if is_real { cell } else { Lanes(least) });
            let mut term = Term { axes: table.network.axes(), table: floored.collect() };
            term.level_up(spec);
            cells.copy_from_slice(&term.table);
        }
        let real = || (0..cells.len()).filter(|&cell| self.is_real[cell]);
        std::array::from_fn(|lane| real().map(|at| (cells[at].0[lane] - before[at].0[lane]).abs()).fold(0.0, f32::max))
    }

    /// The model's terms, from the mended cells of each vector of members.
    pub fn terms(&self, encoder: &Encoder, vectors: &[Vec<Lanes>]) -> Vec<Term> {
        let term = |table: &Table<'_>| {
            let cells = table.cells.clone().flat_map(|cell| vectors.iter().map(move |cells| cells[cell]));
            Term { axes: table.network.axes(), table: cells.collect() }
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

/// Isotonic regression by Hildreth's method: each constraint in turn pushes its cells just enough to hold, or takes
/// back a push that is no longer needed.
fn project(constraints: &[Constraint], cells: &mut [Lanes]) {
    let mut pushes = vec![[0.0_f32; LANES]; constraints.len()];
    for _ in 0..MENDING_WORK / constraints.len().max(1) {
        let mut settled = true;
        for (constraint, pushed) in constraints.iter().zip(&mut pushes) {
            let shortfall = constraint.shortfall(cells);
            let push: [f32; LANES] = std::array::from_fn(|lane| {
                let push = (shortfall[lane] / constraint.cells()).max(-pushed[lane]);
                if push.abs() > ROUNDING { push } else { 0.0 }
            });
            if push != [0.0; LANES] {
                settled = false;
                *pushed = std::array::from_fn(|lane| pushed[lane] + push[lane]);
                constraint.add_slope(push.map(|push| -push), cells);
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
    fn mending_a_curve_pools_its_adjacent_violators() {
        let mut cells = [1.0, 5.0, 3.0, 1.0, 4.0, 8.0, 6.0].map(|value| Lanes([value; LANES]));
        let rise = |low| Constraint { step: [low, low + 1], at_least: None, kind: Relation::Alone };
        project(&(0..6).map(rise).collect::<Vec<_>>(), &mut cells);
        for (cell, pooled) in cells.iter().zip([1.0, 3.0, 3.0, 3.0, 4.0, 7.0, 7.0]) {
            assert!((cell.0[0] - pooled).abs() < 1e-4, "{cells:?}");
        }
    }
}

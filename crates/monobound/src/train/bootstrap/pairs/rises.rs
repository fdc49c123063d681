//! How a curve and its surfaces share the duty to rise.
//!
//! Only their sum must rise along an input, so a surface may fall by as much as the others rise there. The certificate
//! checks each term alone, so in the end every surface hands its least rise, which may be negative, to the curve.

use super::super::Column;
use super::super::descent::Descent;
use super::super::design::Design;
use super::grid::{Grid, Rung};
use crate::lanes::LANES;

/// A fall this small is left for the end, when the tables are levelled. Otherwise a flat sliver of a curve would stop
/// its surfaces from falling over a whole interval.
const SLACK: f64 = 1e-4;

/// For each interval of each curve, by the unknown at its lower end: the least that the surfaces rise over it.
pub(super) struct Rises(Vec<Column>);

impl Rises {
    pub(crate) fn new<'a>(design: &Design, surfaces: impl Iterator<Item = (&'a Grid, &'a Descent)>) -> Self {
        let mut rises = Self(vec![[0.0; LANES]; design.coupled]);
        surfaces.for_each(|(grid, fit)| rises.count(grid, fit));
        rises
    }

    pub(crate) fn count(&mut self, grid: &Grid, fit: &Descent) {
        self.add(grid, fit, 1.0);
    }

    fn add(&mut self, grid: &Grid, fit: &Descent, sign: f64) {
        for rung in &grid.rungs {
            let least = least_rise(grid, rung, &fit.point);
            for part in &grid.margins[rung.side].parts[rung.interval] {
                self.0[part.low].iter_mut().zip(least).for_each(|(rise, least)| *rise += sign * part.share * least);
            }
        }
    }

    /// Readies a surface for a new fit: sets its floors, and takes it out of the count.
    pub(crate) fn release(&mut self, grid: &Grid, curves: &[Column], fit: &mut Descent) {
        self.set_floors(grid, curves, fit);
        self.add(grid, fit, -1.0);
    }

    /// Lets each of a surface's rises go as low as keeps the sum from falling.
    pub(crate) fn set_floors(&self, grid: &Grid, curves: &[Column], fit: &mut Descent) {
        for rung in &grid.rungs {
            let (least, parts) = (least_rise(grid, rung, &fit.point), &grid.margins[rung.side].parts[rung.interval]);
            let floor = |lane: usize| {
                let total = |low: usize| curves[low + 1][lane] - curves[low][lane] + self.0[low][lane];
                let spare = parts
                    .iter()
                    .filter(|part| part.must_rise)
                    .map(|part| (total(part.low).max(0.0) + SLACK) / part.share);
                least[lane] - spare.fold(f64::INFINITY, f64::min).min(1e3)
            };
            fit.floors[rung.pairs.clone()].fill(std::array::from_fn(floor));
        }
    }

    /// Has the curves make up for the surfaces' falls.
    pub(crate) fn set_curve_floors(&self, design: &Design, curves: &mut Descent) {
        curves.floors = design.rising.iter().map(|&[low, _]| self.0[low].map(|rise| -rise)).collect();
    }
}

/// Moves a surface's least rises to its curves. No row's sum changes.
pub(super) fn hand_over(grid: &Grid, surface: &mut [Column], curves: &mut [Column]) {
    let shift = |column: &mut Column, by: Column, factor: f64| {
        column.iter_mut().zip(by).for_each(|(value, by)| *value += factor * by)
    };
    for rung in &grid.rungs {
        let (least, margin) = (least_rise(grid, rung, surface), &grid.margins[rung.side]);
        for knot in rung.interval + 1..margin.axis.knots.len() {
            grid.line(rung.side, knot).for_each(|cell| shift(&mut surface[cell], least, -1.0));
        }
        for part in &margin.parts[rung.interval] {
            curves[part.low + 1..margin.curve.end].iter_mut().for_each(|knot| shift(knot, least, part.share));
        }
    }
}

fn least_rise(grid: &Grid, rung: &Rung, cells: &[Column]) -> Column {
    let rises = |lane: usize| {
        grid.rising[rung.pairs.clone()].iter().map(move |&[low, high]| cells[high][lane] - cells[low][lane])
    };
    std::array::from_fn(|lane| rises(lane).fold(f64::INFINITY, f64::min))
}

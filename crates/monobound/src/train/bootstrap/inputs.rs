//! The inputs of the fitted curves, as the search for pairs and the form error read them.

use super::pooled::Pooled;
use crate::model::Axis;
use crate::train::gam::{Margin, Smooth};
use crate::train::layout::{self, Layout};
use crate::value::is_beyond;

/// Pairs and errors of form are sought along this many inputs, whose curves matter most.
pub(super) const MOST_INPUTS: usize = 64;
/// The outer knots of a coarse axis lie this share of its length inside the ends, where the rows are too few to fit.
const TAIL: f64 = 0.02;

/// A curve of a free or categorical feature, or of a coordinate of the order.
pub(super) struct Input {
    pub curve: Smooth,
    /// The variance of the curve over the rows.
    pub importance: f64,
    /// Whether it has knots to smooth over, and no duty to rise along them.
    pub is_free: bool,
    /// At each of its positions: its value, and the information of the rows there.
    cells: Vec<f64>,
    masses: Vec<f64>,
}

impl Pooled<'_> {
    /// The most important first.
    pub(super) fn inputs(&self) -> Vec<Input> {
        let (coordinates, mut inputs) = (layout::inputs(self.encoder), Vec::new());
        for (component, table) in self.components.iter().zip(&self.tables.0) {
            for curve in &component.design.smooths {
                let [axis] = &curve.axes()[..] else { continue };
                if coordinates.contains(&axis.coordinate) {
                    let [cells, masses] = [table, &component.masses].map(|all| all[curve.cells.clone()].to_vec());
                    let sum =
                        |power| cells.iter().zip(&masses).map(|(cell, mass)| mass * cell.powi(power)).sum::<f64>();
                    let importance = sum(2) / sum(0) - (sum(1) / sum(0)).powi(2);
                    let is_monotone = self.encoder.spec().features()[axis.coordinate.features()[0]].is_monotone();
                    let is_free = axis.knots.len() > 2 && !is_monotone;
                    inputs.push(Input { curve: curve.clone(), importance, is_free, cells, masses });
                }
            }
        }
        inputs.sort_by(|a, b| b.importance.total_cmp(&a.importance));
        inputs
    }
}

impl Input {
    pub(crate) fn margin(&self) -> &Margin {
        &self.curve.margins[0]
    }

    /// With at most `side` knots, which count as evenly spaced, and as many levels.
    pub(crate) fn coarsened(&self, side: usize, is_rough: bool) -> Layout {
        let Axis { coordinate, knots, binned, slots } = self.margin().axis();
        // Codes that training never saw need no line of their own.
        let seen = self.masses[knots.len()..].iter().rposition(|&mass| mass > 0.0).unwrap_or(0) + 1;
        let slots = side.min(*slots).min(if knots.is_empty() { side } else { seen });
        let knots: Vec<f64> = self.choose_knots(side).into_iter().map(|at| knots[at]).collect();
        let positions = (0..knots.len()).map(|knot| knot as f64 / (knots.len() - 1).max(1) as f64).collect();
        Layout {
            is_rough,
            ..Layout::new(Axis { coordinate: coordinate.clone(), knots, binned: *binned, slots }, positions)
        }
    }

    /// Positions among the curve's knots. An interval deserves resolution for its share of the rows' information, and half
    /// as much for its share of the curve's change. A change counts for less where rows are few.
    fn choose_knots(&self, side: usize) -> Vec<usize> {
        let knots = &self.margin().axis().knots;
        if knots.len() <= side {
            return (0..knots.len()).collect();
        }
        let shares = |parts: Vec<f64>| {
            let total = parts.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            parts.into_iter().map(move |part| part / total)
        };
        let masses: Vec<f64> = self.masses[..knots.len()].windows(2).map(|pair| pair[0] + pair[1]).collect();
        let changes = self
            .cells
            .windows(2)
            .zip(&masses)
            .map(|(pair, mass)| (pair[1] - pair[0]).abs() * mass.sqrt().sqrt())
            .collect();
        let mut lengths: Vec<f64> =
            shares(masses).zip(shares(changes)).map(|(mass, change)| mass + change / 2.0).collect();
        // A value that many rows share has long intervals beside it, but can be chosen only once.
        for _ in 0..side {
            let step = lengths.iter().sum::<f64>() / (side - 1) as f64;
            lengths.iter_mut().for_each(|length| *length = length.min(step));
        }
        let mut along = vec![0.0];
        lengths.iter().for_each(|length| along.push(along[along.len() - 1] + length));
        let nearest = |knot: usize| {
            let wanted = along[knots.len() - 1] * (TAIL + (1.0 - 2.0 * TAIL) * knot as f64 / (side - 1) as f64);
            (0..knots.len()).min_by(|&a, &b| (along[a] - wanted).abs().total_cmp(&(along[b] - wanted).abs()))
        };
        // A missing value or a code that is ordered beyond an end keeps its own knot.
        let beyond = (0..knots.len()).filter(|&at| is_beyond(knots[at]));
        let mut chosen: Vec<usize> = (0..side).filter_map(nearest).chain(beyond).collect();
        chosen.sort_unstable();
        chosen.dedup();
        chosen
    }
}

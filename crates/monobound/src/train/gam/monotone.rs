//! The monotonicity constraints, and how they are split between a curve and its surfaces.
//!
//! Only their sum has to rise along an input, but the certificate checks each term alone. So after every step a surface
//! hands its least rise, which may be negative, to the curve. That changes no row's sum. The curve then holds all the
//! rise that there is to spare, and any of its surfaces may fall by that much in its next step.

use std::ops::Range;

use super::design::{Design, Smooth};
use crate::model::Axis;
use crate::model::certificate::rising_pairs;
use crate::spec::Spec;

/// A curve may fall by this much, which is levelled in the end. Otherwise a flat sliver of it would stop its surfaces from
/// falling over a whole interval.
const PLAY: f64 = 1e-4;

/// The cells of each component, such that every term rises by itself. The first component holds the curves.
#[derive(Clone)]
pub(in crate::train) struct Tables(pub Vec<Vec<f64>>);

/// Those of one component.
#[derive(Clone, Default)]
pub(in crate::train) struct Constraints {
    /// Pairs of unknowns, lower then higher, between which a declared move can pass.
    pub rising: Vec<[usize; 2]>,
    intervals: Vec<Interval>,
}

/// An interval between two knots of a surface, along which the model must rise.
#[derive(Clone)]
struct Interval {
    /// Its rising pairs, one for each line of the surface.
    pairs: Range<usize>,
    /// The surface's cells that lie past it.
    beyond: Vec<usize>,
    /// The curve's intervals within it.
    parts: Vec<Part>,
}

#[derive(Clone)]
struct Part {
    /// The curve's knots that lie past it.
    beyond: Range<usize>,
    /// The share of the surface's rise that falls in it.
    share: f64,
    must_rise: bool,
}

impl Constraints {
    /// Each term rises by itself.
    pub(super) fn of_curves(spec: &Spec, design: &Design) -> Self {
        let of_curve = |smooth: &Smooth| {
            let first = smooth.cells.start;
            rising_pairs(spec, &smooth.axes()).into_iter().map(move |pair| pair.map(|cell| first + cell))
        };
        Self { rising: design.smooths.iter().flat_map(of_curve).collect(), intervals: Vec::new() }
    }

    /// A surface's knots are some of those of its two `curves`.
    pub(super) fn of_surface(spec: &Spec, surface: &Smooth, curves: [&Smooth; 2]) -> Self {
        let (axes, mut constraints) = (surface.axes(), Self::default());
        for (side, curve) in curves.into_iter().enumerate() {
            let (fine, strides) = (curve.margins[0].axis(), [axes[1].size(), 1]);
            let line =
                |knot: usize| (0..axes[1 - side].size()).map(move |at| knot * strides[side] + at * strides[1 - side]);
            let must_rise = rising_pairs(spec, std::slice::from_ref(fine));
            for [knot, next] in rising_pairs(spec, &axes[side..=side]) {
                let [from, to] = [knot, next].map(|at| fine.knots.partition_point(|&own| own < axes[side].knots[at]));
                let part = |at: usize| Part {
                    beyond: curve.cells.start + at + 1..curve.cells.start + fine.knots.len(),
                    share: share(fine, at, [from, to]),
                    must_rise: must_rise.contains(&[at, at + 1]),
                };
                let start = constraints.rising.len();
                constraints.rising.extend(line(knot).zip(line(next)).map(<[usize; 2]>::from));
                constraints.intervals.push(Interval {
                    pairs: start..constraints.rising.len(),
                    beyond: (next..axes[side].knots.len()).flat_map(line).collect(),
                    parts: (from..to).map(part).collect(),
                });
            }
        }
        constraints
    }

    /// How far each pair's rise may fall in a step from a component's `own` table, beside that of the `curves`.
    pub(crate) fn slack(&self, own: &[f64], curves: &[f64]) -> Vec<f64> {
        let mut slack: Vec<f64> = self.rising.iter().map(|&[low, high]| own[high] - own[low]).collect();
        for Interval { pairs, parts, .. } in &self.intervals {
            let spare = |Part { beyond, share, .. }: &Part| {
                (curves[beyond.start] - curves[beyond.start - 1] + PLAY).max(0.0) / share.max(f64::EPSILON)
            };
            let spare = parts.iter().filter(|part| part.must_rise).map(spare).fold(f64::INFINITY, f64::min);
            slack[pairs.clone()].iter_mut().for_each(|slack| *slack += spare);
        }
        slack
    }
}

/// The share of a rise between two knots that falls in one interval between them.
fn share(Axis { knots, binned, .. }: &Axis, interval: usize, [from, to]: [usize; 2]) -> f64 {
    match binned {
        true => f64::from(interval + 1 == to),
        false => (knots[interval + 1] - knots[interval]) / (knots[to] - knots[from]),
    }
}

impl Tables {
    /// Adds a `change` to one component's table, which has these `constraints`.
    pub(crate) fn add(&mut self, component: usize, constraints: &Constraints, change: &[f64]) {
        self.0[component].iter_mut().zip(change).for_each(|(cell, change)| *cell += change);
        let Ok([curves, own]) = self.0.get_disjoint_mut([0, component]) else { return };
        for Interval { pairs, beyond, parts } in &constraints.intervals {
            let rises = constraints.rising[pairs.clone()].iter().map(|&[low, high]| own[high] - own[low]);
            let least = rises.fold(f64::INFINITY, f64::min);
            beyond.iter().for_each(|&cell| own[cell] -= least);
            for Part { beyond, share, .. } in parts {
                curves[beyond.clone()].iter_mut().for_each(|knot| *knot += share * least);
            }
        }
    }
}

//! One axis of a pair's surface: a few of the knots and levels of a curve.

use faer::Mat;
use fearless_simd::{Level, dispatch};

use super::super::curves::Curves;
use crate::encode::{Encoder, Rows};
use crate::model::{Axis, RUN};
use crate::train::layout;
use crate::value::is_beyond;

/// The outer knots leave this share of an axis beyond them, where the surface is flat.
const TAIL: f64 = 0.02;
/// The weights of a bend and of a level in the penalty, beside that of a slope.
const BEND: f64 = 0.05;
const LEVEL: f64 = 2.0;

/// What a pair can read: the input of a curve, or only its levels.
#[derive(Clone)]
pub(in super::super) struct Input {
    /// The curve's position among the terms.
    pub term: usize,
    pub axis: Axis,
    /// Whether it tells numbers apart. A missing value never moves, so without them it costs the search nothing.
    pub reads_numbers: bool,
    /// Whether the search moves what it reads.
    pub moves: bool,
    /// How much its curve varies over the rows.
    pub importance: f64,
    /// For each interval between the curve's knots: how much resolution it deserves, and whether it must rise.
    lengths: Vec<f64>,
    must_rise: Vec<bool>,
    /// The unknown of the curve's first knot.
    first_unknown: usize,
}

/// An input at some resolution.
pub(in super::super) struct Margin {
    pub axis: Axis,
    /// Whether it has knots, and no duty to rise along them.
    pub is_free: bool,
    /// Each row's position on the axis, and how far it is toward the next.
    pub positions: Vec<u8>,
    pub fractions: Vec<f32>,
    /// For each interval between its knots, the curve's intervals within it.
    pub parts: Vec<Vec<Part>>,
    /// The unknowns of the curve's knots.
    pub curve: std::ops::Range<usize>,
}

/// What a surface's prior expects along a free axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Texture {
    /// Neighbouring knots are alike.
    Smooth,
    /// They are as unrelated as levels. That suits rows which come in clusters, such as products or places.
    Rough,
}

/// One of a curve's intervals.
pub(in super::super) struct Part {
    /// The unknown at its lower end.
    pub low: usize,
    /// The share of the margin's interval's rise that falls in it.
    pub share: f64,
    pub must_rise: bool,
}

impl Input {
    /// One for each curve, in order.
    pub(crate) fn all(encoder: &Encoder, curves: &Curves<'_>, curvatures: &[f32]) -> Vec<Self> {
        let masses = curves.design.totals(curvatures);
        let of_term = |term: usize| {
            let (mut axis, placed) = (curves.layouts[term].axes[0].clone(), &curves.design.terms[term]);
            let first = axis.coordinate.features()[0];
            let (feature, level_rows) = (&encoder.spec().features()[first], &encoder.profiles()[first].level_rows);
            let (cells, masses): (_, Vec<f64>) =
                (curves.cells(term), placed.unknowns.iter().map(|&at| masses[at]).collect());
            let moment = |power| {
                cells.iter().zip(&masses).map(|(cell, mass)| mass * cell.powi(power)).sum::<f64>()
                    / masses.iter().sum::<f64>()
            };
            let intervals = 0..axis.knots.len().saturating_sub(1);
            if !axis.knots.is_empty() {
                // Codes that training never saw need no line of their own.
                axis.slots = axis.slots.min(level_rows.iter().rposition(|&rows| rows > 0).unwrap_or(0) + 1);
            }
            let movable = feature.heights(feature.within);
            Self {
                term,
                reads_numbers: true,
                moves: feature.is_monotone() && axis.knots.len() > 1,
                importance: moment(2) - moment(1).powi(2),
                lengths: lengths(&cells[..axis.knots.len()], &masses),
                must_rise: intervals.map(|knot| feature.is_monotone() && axis.is_crossed(knot, movable)).collect(),
                first_unknown: placed.coupled.start,
                axis,
            }
        };
        (1..=layout::inputs(encoder).len()).map(of_term).collect()
    }

    /// At most this many, whose curves matter most.
    pub(crate) fn foremost(most: usize, encoder: &Encoder, curves: &Curves<'_>, curvatures: &[f32]) -> Vec<Self> {
        let mut inputs = Self::all(encoder, curves, curvatures);
        inputs.sort_by(|a, b| b.importance.total_cmp(&a.importance));
        inputs.truncate(most);
        inputs
    }

    /// The same input with all numbers alike, if it has any levels to tell from them.
    pub(crate) fn levels_only(&self, encoder: &Encoder) -> Option<Self> {
        let level_rows = &encoder.profiles()[self.features()[0]].level_rows;
        let has_levels = level_rows.iter().take(self.axis.slots).any(|&rows| rows > 0);
        (self.moves && has_levels).then(|| Self { reads_numbers: false, moves: false, ..self.clone() })
    }

    pub(crate) fn features(&self) -> &[usize] {
        self.axis.coordinate.features()
    }

    /// With at most `side` knots, or three more categories.
    pub(crate) fn margin(&self, side: usize, rows: &Rows) -> Margin {
        let Axis { knots, binned, slots, coordinate } = &self.axis;
        let chosen = if self.reads_numbers { self.choose_knots(side) } else { vec![0] };
        let slots = (*slots).min(if knots.is_empty() { side + 3 } else { 4 });
        let axis = Axis {
            coordinate: coordinate.clone(),
            knots: chosen.iter().map(|&at| knots[at]).collect(),
            binned: *binned,
            slots,
        };
        let parts = |ends: &[usize]| {
            let part = |at: usize| Part {
                low: self.first_unknown + at,
                share: if *binned {
                    f64::from(at + 1 == ends[1])
                } else {
                    (knots[at + 1] - knots[at]) / (knots[ends[1]] - knots[ends[0]])
                },
                must_rise: self.must_rise[at],
            };
            (ends[0]..ends[1]).map(part).collect()
        };
        let (mut positions, mut fractions) = (vec![0; rows.len()], vec![0.0; rows.len()]);
        let runs = positions.chunks_mut(RUN).zip(fractions.chunks_mut(RUN));
        runs.enumerate().for_each(|(run, (positions, fractions))| {
            let located = dispatch!(Level::new(), simd => axis.locate_run(simd, rows, run * RUN, positions.len()));
            positions.iter_mut().zip(located.0).for_each(|(position, located)| *position = located as u8);
            fractions.copy_from_slice(&located.1[..fractions.len()]);
        });
        let curve = self.first_unknown..self.first_unknown + knots.len();
        Margin {
            is_free: !self.moves && chosen.len() > 2,
            axis,
            positions,
            fractions,
            parts: chosen.windows(2).map(parts).collect(),
            curve,
        }
    }

    /// Positions among the curve's knots, about evenly spaced along their lengths.
    fn choose_knots(&self, side: usize) -> Vec<usize> {
        let count = self.axis.knots.len();
        if count <= side {
            return (0..count).collect();
        }
        // A value that many rows share has long intervals beside it, but can be chosen only once.
        let mut lengths = self.lengths.clone();
        for _ in 0..4 {
            let step = lengths.iter().sum::<f64>() / (side - 1) as f64;
            lengths.iter_mut().for_each(|length| *length = length.min(step));
        }
        let mut along = vec![0.0];
        lengths.iter().for_each(|length| along.push(along[along.len() - 1] + length));
        let nearest = |knot: usize| {
            let wanted = along[count - 1] * (TAIL + (1.0 - 2.0 * TAIL) * knot as f64 / (side - 1) as f64);
            (0..count).min_by(|&a, &b| (along[a] - wanted).abs().total_cmp(&(along[b] - wanted).abs())).unwrap_or(0)
        };
        let mut chosen: Vec<usize> = (0..side).map(nearest).collect();
        // A missing value or a code that is ordered beyond an end keeps its own knot.
        for (at, end) in [(0, 0), (side - 1, count - 1)] {
            if is_beyond(self.axis.knots[end]) {
                chosen[at] = end;
            }
        }
        chosen.dedup();
        chosen
    }
}

/// An interval deserves resolution for its share of the rows' information, and less for its share of the curve's change.
fn lengths(cells: &[f64], masses: &[f64]) -> Vec<f64> {
    let shares = |parts: Vec<f64>| {
        let total = parts.iter().sum::<f64>().max(1e-100);
        parts.into_iter().map(move |part| part / total)
    };
    let masses: Vec<f64> = masses[..cells.len()].windows(2).map(|pair| pair[0] + pair[1]).collect();
    let changes =
        cells.windows(2).zip(&masses).map(|(pair, mass)| (pair[1] - pair[0]).abs() * mass.sqrt().sqrt()).collect();
    shares(masses).zip(shares(changes)).map(|(mass, change)| mass + change / 2.0).collect()
}

impl Margin {
    /// The nearest position of each row from `first` on.
    pub(crate) fn bins(&self, first: usize) -> impl Iterator<Item = u8> {
        self.positions[first..]
            .iter()
            .zip(&self.fractions[first..])
            .map(|(position, &fraction)| position + u8::from(fraction > 0.5))
    }

    /// The weights m of a line's mean m·θ: that of its knots, or without any that of its levels.
    pub(crate) fn mean(&self) -> Mat<f64> {
        let count = if self.axis.knots.is_empty() { self.axis.slots } else { self.axis.knots.len() };
        Mat::from_fn(self.axis.size(), 1, |at, _| f64::from(at < count) / count as f64)
    }

    /// Contrasts, one to a column, that are all zero only along a constant line: slopes and bends between evenly spaced
    /// knots over a length of 1, and each level's distance from the mean.
    pub(crate) fn contrasts(&self, texture: Texture) -> Mat<f64> {
        let smooth = if texture == Texture::Rough && self.is_free { 0 } else { self.axis.knots.len() };
        let (slopes, bends, mean) = (smooth.saturating_sub(1), smooth.saturating_sub(2), self.mean());
        let density = slopes as f64;
        let stencil =
            |weights: &[f64], first: usize, at: usize| weights.get(at.wrapping_sub(first)).copied().unwrap_or(0.0);
        Mat::from_fn(self.axis.size(), slopes + bends + self.axis.size() - smooth, |at, contrast| match contrast {
            slope if slope < slopes => density.sqrt() * stencil(&[-1.0, 1.0], slope, at),
            which if which < slopes + bends => {
                BEND * density * density.sqrt() * stencil(&[1.0, -2.0, 1.0], which - slopes, at)
            }
            which => LEVEL * (f64::from(at == smooth + which - slopes - bends) - mean[(at, 0)]),
        })
    }
}

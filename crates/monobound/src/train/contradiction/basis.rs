//! The design matrix of the unconstrained step: a coarse piecewise-linear curve and a few levels for every feature.

use rayon::prelude::*;

use crate::encode::{Distribution, Encoder, Rows, Value};
use crate::spec::Feature;

/// About this many knots are shared out over the features, and as many levels.
const ALL_KNOTS: usize = 400;
const MOST_KNOTS: usize = 8;
/// Knots are placed on about this many rows.
const SAMPLE: usize = 8192;

/// An unknown, and its weight in a row.
pub(super) type Entry = (usize, f64);

/// Unknown 0 is the intercept. Each feature's knots follow, and then its levels.
///
/// What this leaves out, such as rare categories, the model has already fitted. That only makes the test cautious.
pub(super) struct Basis<'a> {
    curves: Vec<Curve<'a>>,
    pub unknowns: usize,
}

struct Curve<'a> {
    feature: &'a Feature,
    /// Heights. For a monotone feature, only those at which it is declared so.
    knots: Vec<f64>,
    /// Later levels share the last slot. The first slots are for numbers below and above `within`.
    slots: usize,
    first: usize,
}

impl<'a> Basis<'a> {
    pub(crate) fn new(encoder: &'a Encoder, rows: &Rows) -> Self {
        let features = encoder.spec().features();
        let share = (ALL_KNOTS / features.len()).clamp(2, MOST_KNOTS);
        let curve = |(position, feature): (usize, &'a Feature)| {
            let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLE)).map(|row| row[position].height());
            let knots = knots(&Distribution::new(sample).between(feature.heights(feature.within)), share);
            let levels = encoder.profiles()[position].level_rows.iter().rposition(|&rows| rows > 0);
            let slots = outside_slots(feature) + levels.map_or(0, |last| share.min(last + 1));
            Curve { feature, knots, slots, first: 0 }
        };
        let mut curves: Vec<Curve<'a>> = features.par_iter().enumerate().map(curve).collect();
        let mut unknowns = 1;
        for curve in &mut curves {
            curve.first = unknowns;
            unknowns += curve.knots.len() + curve.slots;
        }
        Self { curves, unknowns }
    }

    pub(crate) fn knots(&self, feature: usize) -> &[f64] {
        &self.curves[feature].knots
    }

    /// Every lower and higher knot of a feature.
    pub(crate) fn pairs(&self, feature: usize) -> impl Iterator<Item = [usize; 2]> + use<> {
        (0..self.knots(feature).len()).flat_map(|high| (0..high).map(move |low| [low, high]))
    }

    pub(crate) fn unknown(&self, feature: usize, knot: usize) -> usize {
        self.curves[feature].first + knot
    }

    /// The entries of a height, on a curve that has at least two knots.
    #[inline]
    pub(crate) fn on_curve(&self, feature: usize, height: f64) -> impl Iterator<Item = Entry> + use<> {
        let Curve { ref knots, first, .. } = self.curves[feature];
        let knot = knots[1..knots.len() - 1].iter().filter(|&&knot| knot <= height).count();
        let toward_next = ((height - knots[knot]) / (knots[knot + 1] - knots[knot])).clamp(0.0, 1.0);
        let both = [(first + knot, 1.0 - toward_next), (first + knot + 1, toward_next)];
        both.into_iter().filter(|(_, weight)| *weight > 0.0)
    }

    /// Replaces `entries` with a row's, in ascending order of their unknowns.
    pub(crate) fn read(&self, row: &[Value], entries: &mut Vec<Entry>) {
        entries.clear();
        entries.push((0, 1.0));
        for (position, (&Curve { feature, ref knots, slots, first }, value)) in self.curves.iter().zip(row).enumerate()
        {
            let (height, [low, high]) = (value.height(), feature.heights(feature.within));
            let slot = match value.level() {
                Some(level) => Some(outside_slots(feature) + level),
                None => (height < low || height > high).then_some(usize::from(height > high)),
            };
            match (slot, knots.len()) {
                (Some(slot), _) if slots > 0 => entries.push((first + knots.len() + slot.min(slots - 1), 1.0)),
                (None, 2..) => entries.extend(self.on_curve(position, height)),
                _ => {}
            }
        }
    }
}

/// Quantiles, closer together toward the ends. Those lost to ties are spread over the rarer values instead.
fn knots(heights: &Distribution, count: usize) -> Vec<f64> {
    let share = |knot: usize| {
        let even = knot as f64 / (count - 1) as f64;
        even * even * (3.0 - 2.0 * even)
    };
    let mut knots: Vec<f64> = (0..count).filter_map(|knot| heights.quantile(share(knot))).collect();
    knots.dedup();
    // Both hold the two ends.
    knots.extend(heights.spread(count + 2 - knots.len()));
    knots.sort_by(f64::total_cmp);
    knots.dedup();
    knots
}

fn outside_slots(feature: &Feature) -> usize {
    if feature.within.iter().any(|end| end.is_finite()) { 2 } else { 0 }
}

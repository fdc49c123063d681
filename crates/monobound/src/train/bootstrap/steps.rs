//! Steps in a curve, such as an earlier policy's cut-off leaves. Knots placed by rank would smear them.
//!
//! Over the two intervals around each knot, the residuals are tested for a jump beside a line. These windows overlap, so
//! a step right at a knot is seen too. A clear one gets a knot on either side.

use std::ops::Range;

use rayon::prelude::*;

use super::curves::Curves;
use super::likelihood::Derivatives;
use crate::encode::{Encoder, Rows};
use crate::model::Axis;
use crate::train::layout::Layout;

/// A first look cuts each interval into this many parts, with one more for the rows right on its first knot.
const PARTS: usize = 8;
/// The z² that earns a closer look, and that makes a step. A table has some thousand places to test.
const SUSPECT: f64 = 12.0;
const CLEAR: f64 = 18.0;
/// A smaller jump, on the link's scale, is left to the curve's slope.
const LEAST_JUMP: f64 = 0.15;
/// The step ramps over all the cuts whose z² is within this of the best, as the data cannot tell them apart.
const AS_GOOD: f64 = 4.0;

/// Sums over some rows of a window, with g and h their derivatives and f their places: Σg, Σgf, Σh, Σhf
/// and Σhf².
#[derive(Clone, Copy, Default)]
struct Moments([f64; 5]);

/// The score test of a jump at one cut.
#[derive(Clone, Copy, Default)]
struct Cut {
    z_squared: f64,
    jump: f64,
    /// The intercept and slope of the line that is nearest to the jump's indicator.
    line: [f64; 2],
}

/// A curve that may have steps.
struct Curve<'a> {
    curves: &'a Curves<'a>,
    term: usize,
    must_rise: bool,
    /// Those of each interval in turn.
    parts: Vec<Moments>,
}

/// A row of a window.
#[derive(Clone, Copy)]
struct Point {
    row: usize,
    height: f64,
    /// Its interval, plus how far along that it lies.
    place: f64,
}

struct Step {
    /// The heights on either side.
    ends: [f64; 2],
    z_squared: f64,
}

/// The layouts with knots for the steps, or `None` if there is no step.
pub(super) fn refine(encoder: &Encoder, rows: &Rows, curves: &Curves<'_>) -> Option<Vec<Layout>> {
    let derivatives = curves.derivatives();
    let all: Vec<_> =
        (0..curves.layouts.len()).into_par_iter().map(|term| Curve::new(encoder, curves, term, &derivatives)).collect();
    let inflation = inflation(all.iter().flatten());
    let of_curve = |curve: &Curve<'_>| curve.steps(rows, &derivatives, inflation);
    let steps: Vec<_> = all.par_iter().map(|curve| curve.as_ref().map(of_curve).unwrap_or_default()).collect();
    let with_steps = |(layout, steps): (&Layout, &Vec<_>)| layout.with_steps(steps);
    steps.iter().any(|steps| !steps.is_empty()).then(|| curves.layouts.iter().zip(&steps).map(with_steps).collect())
}

/// How much larger than chance a z² is where there is no step, as when rows are near-copies of each other. Few pairs of
/// neighbouring parts have a step between them, so their median shows it.
fn inflation<'a>(curves: impl Iterator<Item = &'a Curve<'a>>) -> f64 {
    /// That of a χ² with one degree of freedom.
    const MEDIAN: f64 = 0.455;
    /// So many pairs that are as chance has them are counted in, for a table that has few of its own.
    const ASSUMED: usize = 20;
    let contrast = |pair: &[Moments]| {
        let [[g, _, h, ..], [other_g, _, other_h, ..]] = [pair[0].0, pair[1].0];
        (h.min(other_h) > 1.0).then(|| (g / h - other_g / other_h).powi(2) / (h.recip() + other_h.recip()))
    };
    let contrasts = curves.flat_map(|curve| curve.parts.windows(2).filter_map(contrast));
    let mut contrasts: Vec<f64> = contrasts.chain([MEDIAN; ASSUMED]).collect();
    let middle = contrasts.len() / 2;
    (*contrasts.select_nth_unstable_by(middle, f64::total_cmp).1 / MEDIAN).max(1.0)
}

impl<'a> Curve<'a> {
    fn new(encoder: &Encoder, curves: &'a Curves<'a>, term: usize, derivatives: &Derivatives) -> Option<Self> {
        let [axis] = &curves.layouts[term].axes[..] else { return None };
        if axis.binned || axis.knots.len() < 2 {
            return None;
        }
        let must_rise = encoder.spec().features()[axis.coordinate.features()[0]].is_monotone();
        let mut parts = vec![Moments::default(); (axis.knots.len() - 1) * (PARTS + 1)];
        let curve = Self { curves, term, must_rise, parts: Vec::new() };
        for (row, interval, fraction) in curve.places() {
            let part = (fraction * (PARTS as f64 - 0.01)) as usize + usize::from(fraction > 0.0);
            parts[interval * (PARTS + 1) + part].add(Moments::of_row(derivatives, row, interval as f64 + fraction));
        }
        Some(Self { parts, ..curve })
    }

    fn axis(&self) -> &'a Axis {
        &self.curves.layouts[self.term].axes[0]
    }

    /// Each row that has a number, with its interval and how far along that it lies.
    fn places(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let (design, intervals) = (&self.curves.design, self.axis().knots.len() - 1);
        let placed = &design.terms[self.term];
        let taps = design.taps.iter().skip(placed.taps.start).step_by(design.taps_per_row).enumerate();
        taps.map(|(row, tap)| (row, (tap.cell as usize).wrapping_sub(placed.coupled.start), tap.weights[1].into()))
            .filter(move |&(_, interval, _)| interval < intervals)
    }

    fn steps(&self, rows: &Rows, derivatives: &Derivatives, inflation: f64) -> Vec<[f64; 2]> {
        let (axis, intervals) = (self.axis(), self.axis().knots.len() - 1);
        let is_suspect = |window: &Range<usize>| {
            let parts = &self.parts[window.start * (PARTS + 1)..window.end * (PARTS + 1)];
            cuts(parts, self.must_rise, inflation).iter().any(|cut| cut.z_squared > SUSPECT)
        };
        let windows = (1..intervals.max(2)).map(|knot| knot - 1..intervals.min(knot + 1));
        let suspects: Vec<_> = windows.filter(is_suspect).collect();
        if suspects.is_empty() {
            return Vec::new();
        }
        let mut points = vec![None; intervals];
        suspects.iter().for_each(|window| points[window.clone()].fill(Some(Vec::new())));
        for (row, interval, fraction) in self.places() {
            if let Some(points) = &mut points[interval] {
                let height = axis.coordinate.read(rows.row(row)).height();
                points.push(Point { row, height, place: interval as f64 + fraction });
            }
        }
        let of_window = |window: Range<usize>| {
            let step = self.locate(
                points[window.clone()].iter().flatten().flatten().copied().collect(),
                derivatives,
                inflation,
            )?;
            Some((step, [axis.knots[window.start], axis.knots[window.end]]))
        };
        let mut found: Vec<_> = suspects.into_iter().filter_map(of_window).collect();
        // A step spoils every window that it touches, so those wait for the next search.
        found.sort_by(|a, b| b.0.z_squared.total_cmp(&a.0.z_squared));
        let mut steps: Vec<[f64; 2]> = Vec::new();
        for (step, [low, high]) in found {
            if steps.iter().all(|&[from, to]| to < low || high < from) {
                steps.push(step.ends);
            }
        }
        steps
    }

    /// The step in a window, if it has one.
    fn locate(&self, mut points: Vec<Point>, derivatives: &Derivatives, inflation: f64) -> Option<Step> {
        points.sort_by(|a, b| a.height.total_cmp(&b.height));
        let values: Vec<&[Point]> = points.chunk_by(|a, b| a.height == b.height).collect();
        let moments = |points: &&[Point]| {
            Moments::sum(points.iter().map(|point| Moments::of_row(derivatives, point.row, point.place)))
        };
        let cuts = cuts(&values.iter().map(moments).collect::<Vec<_>>(), self.must_rise, inflation);
        let (at, best) = cuts.iter().enumerate().max_by(|a, b| a.1.z_squared.total_cmp(&b.1.z_squared))?;

        // The score is judged by its own spread too, so that a few wild targets or copied rows make no step.
        let mut terms = vec![0.0; derivatives.gradients.len()];
        for point in &points {
            let beside_line =
                f64::from(point.height <= values[at][0].height) - best.line[0] - best.line[1] * point.place;
            terms[point.row] = f64::from(derivatives.gradients[point.row]) * beside_line;
        }
        let robust =
            terms.iter().sum::<f64>().powi(2) / self.curves.likelihood.resampler.variance_of_sum(|row| terms[row]);
        let is_as_good = |cut: &Cut| cut.z_squared > best.z_squared - AS_GOOD;
        let (first, last) = (cuts.iter().position(is_as_good)?, cuts.iter().rposition(is_as_good)?);
        (best.z_squared > CLEAR && robust > SUSPECT && best.jump.abs() > LEAST_JUMP)
            .then(|| Step { ends: [values[first][0].height, values[last + 1][0].height], z_squared: best.z_squared })
    }
}

/// The test at each boundary between these parts of a window.
fn cuts(parts: &[Moments], must_rise: bool, inflation: f64) -> Vec<Cut> {
    let Moments([g, gf, h, hf, hff]) = Moments::sum(parts.iter().copied());
    let (mean, spread) = (hf / h, hff - hf * hf / h);
    if spread.is_nan() || spread <= 1e-9 * h {
        return Vec::new();
    }
    let mut below = Moments::default();
    let test = |&part: &Moments| {
        below.add(part);
        let Moments([g_below, _, h_below, hf_below, _]) = below;
        let slope = (hf_below - mean * h_below) / spread;
        let line = [h_below / h - slope * mean, slope];
        let score = g_below - line[0] * g - line[1] * gf;
        // The 1 is a standard normal prior on the jump. It keeps one surprising row from counting as a step.
        let information = (h_below - line[0] * h_below - line[1] * hf_below).max(0.0) + 1.0;
        if must_rise && score < 0.0 {
            Cut::default()
        } else {
            Cut { z_squared: score * score / (information * inflation), jump: score / information, line }
        }
    };
    parts[..parts.len() - 1].iter().map(test).collect()
}

impl Moments {
    #[inline(always)]
    fn of_row(derivatives: &Derivatives, row: usize, f: f64) -> Self {
        let [g, h] = [derivatives.gradients[row], derivatives.curvatures[row]].map(f64::from);
        Self([g, g * f, h, h * f, h * f * f])
    }

    #[inline(always)]
    fn add(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, other)| *sum += other);
    }

    fn sum(parts: impl Iterator<Item = Self>) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum.add(part));
        sum
    }
}

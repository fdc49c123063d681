//! Steps in a curve, such as an earlier policy's cut-off leaves. Knots placed by rank would smear them.
//!
//! Between each two knots, the residuals are tested for a jump beside a line. A clear one gets a knot on either side.

use rayon::prelude::*;

use super::curves::Curves;
use super::likelihood::Derivatives;
use crate::encode::{Encoder, Rows};
use crate::model::term::Tap;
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

/// Sums over some rows of an interval, with g and h their derivatives and f how far along they lie: Σg, Σgf, Σh, Σhf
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

/// The layouts with knots for the steps, or `None` if there is no step.
pub(super) fn refine(encoder: &Encoder, rows: &Rows, curves: &Curves<'_>) -> Option<Vec<Layout>> {
    let (design, derivatives) = (&curves.design, curves.derivatives());
    let of_term = |(term, layout): (usize, &Layout)| {
        let [axis] = &layout.axes[..] else { return Vec::new() };
        if axis.binned || axis.knots.len() < 2 {
            return Vec::new();
        }
        let placed = &design.terms[term];
        let taps = || design.taps.iter().skip(placed.taps.start).step_by(design.taps_per_row).enumerate();
        let interval = |tap: &Tap| (tap.cell as usize).wrapping_sub(placed.coupled.start);
        let mut parts = vec![[Moments::default(); PARTS + 1]; axis.knots.len() - 1];
        for (row, tap) in taps() {
            if let Some(parts) = parts.get_mut(interval(tap)) {
                let part = (tap.weights[1] * (PARTS as f32 - 0.01)) as usize + usize::from(tap.weights[1] > 0.0);
                parts[part].add(Moments::of_row(&derivatives, row, tap.weights[1]));
            }
        }
        let must_rise = encoder.spec().features()[axis.coordinate.features()[0]].is_monotone();
        let is_suspect = |parts: &[Moments]| cuts(parts, must_rise).iter().any(|cut| cut.z_squared > SUSPECT);
        let mut suspects: Vec<Option<Vec<Point>>> =
            parts.iter().map(|parts| is_suspect(parts).then(Vec::new)).collect();
        if suspects.iter().any(Option::is_some) {
            for (row, tap) in taps() {
                if let Some(Some(points)) = suspects.get_mut(interval(tap)) {
                    points.push(Point {
                        row,
                        height: axis.coordinate.read(rows.row(row)).height(),
                        fraction: tap.weights[1],
                    });
                }
            }
        }
        suspects.into_iter().flatten().filter_map(|points| locate(points, must_rise, &derivatives, curves)).collect()
    };
    let steps: Vec<Vec<[f64; 2]>> = curves.layouts.par_iter().enumerate().map(of_term).collect();
    let with_steps = |(layout, steps): (&Layout, &Vec<_>)| layout.with_steps(steps);
    steps.iter().any(|steps| !steps.is_empty()).then(|| curves.layouts.iter().zip(&steps).map(with_steps).collect())
}

/// A row of an interval.
struct Point {
    row: usize,
    height: f64,
    fraction: f32,
}

/// The heights on either side of an interval's step, if it has one.
fn locate(mut points: Vec<Point>, must_rise: bool, derivatives: &Derivatives, curves: &Curves<'_>) -> Option<[f64; 2]> {
    points.sort_by(|a, b| a.height.total_cmp(&b.height));
    let values: Vec<&[Point]> = points.chunk_by(|a, b| a.height == b.height).collect();
    let moments = |points: &&[Point]| {
        Moments::sum(points.iter().map(|point| Moments::of_row(derivatives, point.row, point.fraction)))
    };
    let cuts = cuts(&values.iter().map(moments).collect::<Vec<_>>(), must_rise);
    let (at, best) = cuts.iter().enumerate().max_by(|a, b| a.1.z_squared.total_cmp(&b.1.z_squared))?;

    // The score is judged by its own spread too, so that a few wild targets or copied rows make no step.
    let mut terms = vec![0.0; derivatives.gradients.len()];
    for point in &points {
        let beside_line =
            f64::from(point.height <= values[at][0].height) - best.line[0] - best.line[1] * f64::from(point.fraction);
        terms[point.row] = f64::from(derivatives.gradients[point.row]) * beside_line;
    }
    let robust = terms.iter().sum::<f64>().powi(2) / curves.likelihood.resampler.variance_of_sum(|row| terms[row]);
    let is_as_good = |cut: &Cut| cut.z_squared > best.z_squared - AS_GOOD;
    let (first, last) = (cuts.iter().position(is_as_good)?, cuts.iter().rposition(is_as_good)?);
    (best.z_squared > CLEAR && robust > SUSPECT && best.jump.abs() > LEAST_JUMP)
        .then(|| [values[first][0].height, values[last + 1][0].height])
}

/// The test at each boundary between these parts of an interval.
fn cuts(parts: &[Moments], must_rise: bool) -> Vec<Cut> {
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
            Cut { z_squared: score * score / information, jump: score / information, line }
        }
    };
    parts[..parts.len() - 1].iter().map(test).collect()
}

impl Moments {
    #[inline(always)]
    fn of_row(derivatives: &Derivatives, row: usize, fraction: f32) -> Self {
        let [g, h, f] = [derivatives.gradients[row], derivatives.curvatures[row], fraction].map(f64::from);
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

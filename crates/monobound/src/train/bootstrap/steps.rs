//! Steps in a curve, such as an earlier policy's cut-off leaves. Knots placed by rank would smear them.
//!
//! Over the two intervals around each knot, the residuals are tested for a jump beside a line. These windows overlap, so
//! a step right at a knot is seen too. A clear one gets a knot on either side.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::pooled::Pooled;
use crate::Result;
use crate::train::gam::Margin;

/// How often the residuals are searched. Each search finds at most one step in two neighbouring intervals.
const SEARCHES: usize = 2;
/// A first look cuts each interval into this many parts, with one more for the rows right on its first knot. Half of a
/// clear z² there earns a look at every value.
const PARTS: usize = 8;
/// The z² that makes a step. A table has some thousand places to test.
const CLEAR: f64 = 18.0;
/// A smaller jump, on the link's scale, is left to the curve's slope.
const LEAST_JUMP: f64 = 0.15;
/// The step ramps over all the cuts whose z² is within this of the best: its 95% confidence interval.
const AS_GOOD: f64 = 3.84;

/// Sums over some rows, with g and h their derivatives and f their places: Σg, Σgf, Σh, Σhf and Σhf².
type Moments = [f64; 5];

/// The search along one curve.
struct Search<'a> {
    pooled: &'a Pooled<'a>,
    curvatures: &'a [f32],
    margin: &'a Margin,
}

impl Pooled<'_> {
    /// Gives knots to the steps that the residuals show.
    pub(super) fn add_steps(&mut self) -> Result<()> {
        for _ in 0..SEARCHES {
            let (curvatures, curves) = (self.robust_curvatures(), &self.components[0].design.smooths[1..]);
            let refined =
                |margin: &Arc<Margin>| match &(Search { pooled: self, curvatures: &curvatures, margin }).steps()[..] {
                    [] => margin.clone(),
                    steps => Arc::new(Margin::new(margin.layout.with_steps(steps), self.rows)),
                };
            let margins: Vec<_> = curves.par_iter().map(|curve| refined(&curve.margins[0])).collect();
            if curves.iter().zip(&margins).all(|(curve, margin)| Arc::ptr_eq(&curve.margins[0], margin)) {
                break;
            }
            self.refine(margins)?;
        }
        Ok(())
    }
}

impl Search<'_> {
    /// The heights on either side of each.
    fn steps(&self) -> Vec<[f64; 2]> {
        let (axis, Margin { cells, fractions, .. }) = (self.margin.axis(), self.margin);
        let intervals = if axis.binned { 0 } else { axis.knots.len().saturating_sub(1) };
        let rows = || (0..cells.len()).filter(|&row| usize::from(cells[row]) < intervals);
        let mut parts = vec![Moments::default(); intervals * (PARTS + 1)];
        for row in rows() {
            let part = (fractions[row] * PARTS as f32).ceil() as usize;
            add(&mut parts[usize::from(cells[row]) * (PARTS + 1) + part], self.moments(row));
        }
        let is_suspect = |window: &Range<usize>| {
            self.cuts(&parts[window.start * (PARTS + 1)..window.end * (PARTS + 1)])
                .iter()
                .any(|&[z, _]| z > CLEAR / 2.0)
        };
        let windows =
            (0..intervals.saturating_sub(1).max(intervals.min(1))).map(|first| first..intervals.min(first + 2));
        let suspects: Vec<_> = windows.filter(is_suspect).collect();
        if suspects.is_empty() {
            return Vec::new();
        }
        let mut points = vec![None; intervals];
        suspects.iter().for_each(|window| points[window.clone()].fill(Some(Vec::new())));
        for row in rows() {
            if let Some(points) = &mut points[usize::from(cells[row])] {
                points.push((axis.coordinate.read(self.pooled.rows.row(row)).height(), row));
            }
        }
        points.iter_mut().flatten().for_each(|points| points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0)));
        let of_window = |window: Range<usize>| {
            let (z_squared, ends) =
                self.locate(&Vec::from_iter(points[window.clone()].iter().flatten().flatten().copied()))?;
            Some((z_squared, ends, [axis.knots[window.start], axis.knots[window.end]]))
        };
        let mut found: Vec<_> = suspects.into_iter().filter_map(of_window).collect();
        // A step spoils every window that it touches, so those wait for the next search.
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut steps: Vec<[f64; 2]> = Vec::new();
        for (_, ends, [low, high]) in found {
            if steps.iter().all(|&[from, to]| to < low || high < from) {
                steps.push(ends);
            }
        }
        steps
    }

    /// The z² and the ends of the step among these heights and their rows, if there is one.
    fn locate(&self, points: &[(f64, usize)]) -> Option<(f64, [f64; 2])> {
        let values: Vec<_> = points.chunk_by(|a, b| a.0 == b.0).collect();
        let cuts =
            self.cuts(&Vec::from_iter(values.iter().map(|run| sum(run.iter().map(|&(_, row)| self.moments(row))))));
        let &[best, jump] = cuts.iter().max_by(|a, b| a[0].total_cmp(&b[0]))?;
        let is_as_good = |&[z_squared, _]: &[f64; 2]| z_squared > best - AS_GOOD;
        let (first, last) = (cuts.iter().position(is_as_good)?, cuts.iter().rposition(is_as_good)?);
        (best > CLEAR && jump.abs() > LEAST_JUMP).then(|| (best, [values[first][0].0, values[last + 1][0].0]))
    }

    /// The score test at each boundary between these parts of a window: its z², and the size of the jump.
    fn cuts(&self, parts: &[Moments]) -> Vec<[f64; 2]> {
        let must_rise =
            self.pooled.encoder.spec().features()[self.margin.axis().coordinate.features()[0]].is_monotone();
        let [g, gf, h, hf, hff] = sum(parts.iter().copied());
        let (mean, spread) = (hf / h, hff - hf * hf / h);
        if spread.is_nan() || spread <= 1e-9 * h {
            return Vec::new();
        }
        let mut below = Moments::default();
        let test = |&part: &Moments| {
            add(&mut below, part);
            let [g_below, _, h_below, hf_below, _] = below;
            // The line that is nearest to the jump's indicator.
            let slope = (hf_below - mean * h_below) / spread;
            let level = h_below / h - slope * mean;
            let score = g_below - level * g - slope * gf;
            // The 1 is a standard normal prior on the jump.
            let information = (h_below - level * h_below - slope * hf_below).max(0.0) + 1.0;
            if must_rise && score < 0.0 { [0.0; 2] } else { [score * score / information, score / information] }
        };
        parts[..parts.len() - 1].iter().map(test).collect()
    }

    #[inline(always)]
    fn moments(&self, row: usize) -> Moments {
        let f = f64::from(self.margin.cells[row]) + f64::from(self.margin.fractions[row]);
        let [g, h] = [self.pooled.at.gradients[row], self.curvatures[row]].map(f64::from);
        [g, g * f, h, h * f, h * f * f]
    }
}

#[inline(always)]
fn add(sums: &mut Moments, more: Moments) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

fn sum(parts: impl Iterator<Item = Moments>) -> Moments {
    let mut sums = Moments::default();
    parts.for_each(|part| add(&mut sums, part));
    sums
}

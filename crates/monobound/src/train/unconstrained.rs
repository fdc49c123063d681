//! One Newton step from a fitted model, over a coarse curve for every feature and with no constraints.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::Result;
use crate::encode::{Distribution, Encoder, Rows, Value};
use crate::model::Axis;
use crate::order::Coordinate;
use crate::resample::Resampler;
use crate::spec::Feature;
use crate::train::gam::{Design, Expansion, Margin, Matrix, VAGUE};
use crate::train::layout::Layout;

/// About this many knots are shared out over the features, and as many levels.
const ALL_KNOTS: usize = 400;
const MOST_KNOTS: usize = 8;
/// Knots are placed on about this many rows.
const SAMPLE: usize = 8192;

/// An unknown, and its weight in a sum.
pub(super) type Entry = (usize, f64);

/// The intercept, and a curve for each feature. What they leave out, such as rare categories, the model has already
/// fitted. That only makes the test cautious.
pub(super) struct Curves {
    design: Design,
    /// For each feature, the knots between which its direction is declared.
    pub knots: Vec<Vec<f64>>,
}

impl Curves {
    pub(crate) fn new(encoder: &Encoder, rows: &Rows) -> Self {
        let features = encoder.spec().declared_features();
        let count = (ALL_KNOTS / features.len()).clamp(2, MOST_KNOTS);
        let curve = |(position, feature): (usize, &Feature)| {
            let heights =
                Distribution::new(rows.iter().step_by(rows.len().div_ceil(SAMPLE)).map(|row| row[position].height()));
            let inside = knots(&heights.between(feature.heights(feature.within)), count);
            let knots = ascending(inside.iter().copied().chain(heights.range().unwrap_or_default()).collect());
            let seen = encoder.profiles()[position].level_rows.iter().rposition(|&rows| rows > 0);
            let slots = count.min(seen.unwrap_or(0) + 1);
            let axis = Axis { coordinate: Coordinate::Feature(position), knots, binned: false, slots };
            (vec![Arc::new(Margin::new(Layout::new(axis, Vec::new()), rows))], inside)
        };
        let (curves, knots): (Vec<_>, _) = features.par_iter().enumerate().map(curve).unzip();
        Self { design: Design::new([Vec::new()].into_iter().chain(curves), rows.len()), knots }
    }

    /// The intercept and just these features' curves, over so many rows. They are numbered afresh.
    pub(crate) fn only(&self, features: &[usize], rows: usize) -> Self {
        let curves = features.iter().map(|feature| self.design.smooths[1 + feature].margins.clone());
        let knots = features.iter().map(|&feature| self.knots[feature].clone()).collect();
        Self { design: Design::new([Vec::new()].into_iter().chain(curves), rows), knots }
    }

    /// The unknowns of a feature's curve, and how many of them are knots. Levels follow.
    pub(crate) fn cells(&self, feature: usize) -> (Range<usize>, usize) {
        let curve = &self.design.smooths[1 + feature];
        (curve.cells.clone(), curve.margins[0].axis().knots.len())
    }

    /// Whether a feature's rarer levels share an unknown.
    pub(crate) fn pools_levels(&self, encoder: &Encoder, feature: usize) -> bool {
        let slots = self.design.smooths[1 + feature].margins[0].axis().slots;
        encoder.profiles()[feature].level_rows[slots..].iter().any(|&rows| rows > 0)
    }

    /// The entries of a feature's curve at a height.
    pub(crate) fn at(&self, feature: usize, height: f64) -> [Entry; 2] {
        let curve = &self.design.smooths[1 + feature];
        let (knot, fraction) = curve.margins[0].axis().locate_value(Value::from_height(height));
        [(curve.cells.start + knot, 1.0 - f64::from(fraction)), (curve.cells.start + knot + 1, fraction.into())]
    }
}

/// Quantiles, closer together toward the ends. Those lost to ties are spread over the rarer values instead.
fn knots(heights: &Distribution, count: usize) -> Vec<f64> {
    let share = |knot: usize| {
        let even = knot as f64 / (count - 1) as f64;
        even * even * (3.0 - 2.0 * even)
    };
    let mut knots = ascending((0..count).filter_map(|knot| heights.quantile(share(knot))).collect());
    // Both hold the two ends.
    knots.extend(heights.spread(count + 2 - knots.len()));
    ascending(knots)
}

fn ascending(mut knots: Vec<f64>) -> Vec<f64> {
    knots.sort_by(f64::total_cmp);
    knots.dedup();
    knots
}

/// The step and its covariance, in units of η.
pub(super) struct UnconstrainedStep<'a> {
    design: &'a Design,
    gradients: Vec<f32>,
    /// For each unknown, the information of the rows that draw on it.
    pub information: Vec<f64>,
    step: Vec<f64>,
    covariance: Matrix,
}

impl<'a> UnconstrainedStep<'a> {
    /// For the rows that are `is_used`.
    pub(crate) fn new(
        Curves { design, .. }: &'a Curves,
        at: &Expansion,
        is_used: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let [gradients, curvatures] = [&at.gradients, &at.curvatures].map(|values| {
            Vec::from_iter(values.iter().enumerate().map(|(row, value)| value * f32::from(is_used(row))))
        });
        let mut precision = design.curvature(&curvatures);
        let [gradient, information] = design.totals(&gradients, &curvatures);
        // Without a prior the step would not be unique, as a constant can move between a curve and the intercept.
        (0..design.unknowns).for_each(|unknown| precision.add(unknown, unknown, VAGUE.powi(-2)));
        let covariance = precision.invert()?;
        let step = covariance.times(&gradient).into_iter().map(|change| -change).collect();
        Ok(Self { design, gradients, information, step, covariance })
    }

    /// What the step adds to a weighted sum of unknowns.
    pub(crate) fn change(&self, contrast: &[Entry]) -> f64 {
        contrast.iter().map(|&(unknown, weight)| weight * self.step[unknown]).sum()
    }

    /// The standard error of that, if the noise is as the model assumes.
    pub(crate) fn standard_error(&self, contrast: &[Entry]) -> f64 {
        contrast.iter().map(|&(unknown, weight)| weight * self.covariance_with(unknown, contrast)).sum::<f64>().sqrt()
    }

    fn covariance_with(&self, unknown: usize, contrast: &[Entry]) -> f64 {
        contrast.iter().map(|&(other, weight)| weight * self.covariance.get(unknown, other)).sum()
    }

    /// The sandwich standard error, which stays right under uneven noise, uneven weights and rows that are not
    /// independent. It takes a pass over the rows.
    pub(crate) fn sandwich_error(&self, contrast: &[Entry], resampler: &Resampler) -> f64 {
        let sensitivity = (0..self.design.unknowns).map(|unknown| self.covariance_with(unknown, contrast));
        let influences = self.design.values(&Vec::from_iter(sensitivity));
        resampler.moments_of_sum(|row| f64::from(influences[row]) * f64::from(self.gradients[row]))[0].sqrt()
    }
}

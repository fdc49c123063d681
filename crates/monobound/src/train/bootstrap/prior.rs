//! What a term looks like before the data speaks: smooth curves and small levels, by amounts that the data chooses.
//!
//! The prior is Gaussian, so it is a sum of quadratic penalties ½ λ Σ (c·θ − z/√λ)², where each contrast c picks one
//! cell, a slope or a bend. For the pooled fit z is zero. Each member draws its own z from the standard normal.

use foldhash::{HashMap, HashSet};
use rand::Rng;
use rand_distr::{Distribution, StandardNormal};
use rayon::prelude::*;

use super::design::{Design, Placed};
use super::precision::Covariance;
use super::{Column, Precision};
use crate::lanes::LANES;
use crate::model::term::lines_along;
use crate::train::layout::Layout;

/// The combination Σ weight × cell: of one cell, a slope of two or a bend of three. Unused places have weight zero.
#[derive(Clone, Copy)]
struct Contrast([(usize, f64); 3]);

/// ½ λ Σ (c·θ)² over some contrasts c.
struct Penalty {
    contrasts: Vec<Contrast>,
    lambda: f64,
    /// The λ that is assumed until the data shows otherwise; `None` if it is fixed.
    usual: Option<f64>,
}

/// The penalties of each term.
pub(super) struct Prior(Vec<Vec<Penalty>>);

impl Prior {
    pub fn new(layouts: &[Layout], design: &Design) -> Self {
        Self(layouts.iter().zip(&design.terms).map(|(layout, term)| penalties(layout, &term.unknowns)).collect())
    }

    fn contrasts(&self) -> impl Iterator<Item = (&Contrast, f64)> {
        self.0.iter().flatten().flat_map(|penalty| penalty.contrasts.iter().map(|contrast| (contrast, penalty.lambda)))
    }

    #[cfg(test)]
    pub fn penalty(&self, cells: &[f64]) -> f64 {
        let value = |contrast: &Contrast| contrast.0.iter().map(|&(cell, weight)| weight * cells[cell]).sum::<f64>();
        self.contrasts().map(|(contrast, lambda)| lambda * value(contrast).powi(2) / 2.0).sum()
    }

    pub fn add_curvature(&self, precision: &mut Precision) {
        self.contrasts().for_each(|(contrast, lambda)| contrast.add_curvature(lambda, precision));
    }

    pub fn add_gradient(&self, point: &[Column], gradient: &mut [Column]) {
        for (contrast, lambda) in self.contrasts() {
            contrast.add_scaled(contrast.value(point).map(|value| lambda * value), gradient);
        }
    }

    /// What a random z adds to each lane's gradient.
    pub fn draw(&self, design: &Design, random: &mut impl Rng) -> Vec<Column> {
        let rising: HashSet<[usize; 2]> = design.rising.iter().copied().collect();
        let mut shift = vec![[0.0; LANES]; design.unknowns];
        for (contrast, lambda) in self.contrasts() {
            // A monotone curve can follow random bends only by rising, so where the truth is flat all members would
            // drift up together. Its bends are therefore not drawn, and its slopes are drawn twice as wide instead.
            let [(low, _), (high, _), (_, third)] = contrast.0;
            let spread = match (rising.contains(&[low, high]), third == 0.0) {
                (true, true) => 2.0,
                (true, false) => continue,
                (false, _) => 1.0,
            };
            let draws: Column = std::array::from_fn(|_| StandardNormal.sample(random));
            contrast.add_scaled(draws.map(|z| spread * lambda.sqrt() * z), &mut shift);
        }
        shift
    }

    /// How many unknowns the prior, rather than the data, determines.
    pub fn determined(&self, posterior: &Covariance) -> f64 {
        self.contrasts().map(|(contrast, lambda)| lambda * contrast.variance(posterior)).sum()
    }

    /// Moves each λ toward the one that makes the data likeliest, by the update of Wood and Fasiolo (2017).
    /// The first lane of `point` is the pooled fit.
    pub fn adapt(&mut self, design: &Design, point: &[Column], posterior: &Covariance) {
        self.0.par_iter_mut().zip(&design.terms).for_each(|(penalties, term)| {
            let Some(before) = prior_variances(penalties, term) else { return };
            for (penalty, before) in penalties.iter_mut().zip(before) {
                let Some(usual) = penalty.usual else { continue };
                let after: f64 = penalty.contrasts.iter().map(|contrast| contrast.variance(posterior)).sum();
                let degrees_of_freedom = (penalty.lambda * (before - after)).max(0.0);
                let squares: f64 = penalty.contrasts.iter().map(|contrast| contrast.value(point)[0].powi(2)).sum();
                // The usual λ counts as one observation. Without it a weak term would be held flat in every
                // member, and so look certain.
                penalty.lambda = (degrees_of_freedom + 1.0) / (squares + 1.0 / usual);
            }
        });
    }
}

/// For each penalty of a term, the total variance of its contrasts under the prior alone.
fn prior_variances(penalties: &[Penalty], term: &Placed) -> Option<Vec<f64>> {
    let uncoupled = term.unknowns.iter().copied().filter(|unknown| !term.coupled.contains(unknown));
    let local: HashMap<usize, usize> = term.coupled.clone().chain(uncoupled).zip(0..).collect();
    let renumber = |contrast: &Contrast| Contrast(contrast.0.map(|(unknown, weight)| (local[&unknown], weight)));
    let contrasts: Vec<Vec<Contrast>> =
        penalties.iter().map(|penalty| penalty.contrasts.iter().map(renumber).collect()).collect();
    let mut precision = Precision::zeros(term.coupled.len(), term.unknowns.len());
    for (penalty, contrasts) in penalties.iter().zip(&contrasts) {
        contrasts.iter().for_each(|contrast| contrast.add_curvature(penalty.lambda, &mut precision));
    }
    let covariance = precision.invert()?;
    Some(
        contrasts
            .iter()
            .map(|contrasts| contrasts.iter().map(|contrast| contrast.variance(&covariance)).sum())
            .collect(),
    )
}

/// Spreads are standard deviations, in log odds or in standard deviations of the target.
fn penalties(layout: &Layout, unknowns: &[usize]) -> Vec<Penalty> {
    let fixed = |contrasts, spread: f64| Penalty { contrasts, lambda: spread.powi(-2), usual: None };
    let adaptive = |contrasts, spread: f64| Penalty { usual: Some(spread.powi(-2)), ..fixed(contrasts, spread) };
    let each = |cells: &[usize]| cells.iter().map(|&cell| Contrast([(cell, 1.0), (cell, 0.0), (cell, 0.0)])).collect();
    let mut penalties = Vec::new();
    match &layout.axes[..] {
        [] => penalties.push(fixed(each(unknowns), 10.0)),
        [axis] => {
            let (knots, slots) = unknowns.split_at(axis.knots.len());
            // A curve is pinned at its middle, so that its levels are measured from a typical value.
            let middle = layout.positions[0].partition_point(|&position| position < -0.05);
            penalties.push(fixed(each(knots.get(middle).or(knots.last()).map_or(&[], std::slice::from_ref)), 0.02));
            penalties.push(adaptive(each(slots), 0.7));
        }
        _ => penalties.push(adaptive(each(unknowns), 2.0)),
    }
    for (axis, positions) in layout.positions.iter().enumerate() {
        let (lines, stride) = lines_along(&layout.axes, axis);
        let lines: Vec<usize> = lines.collect();
        let gaps: Vec<f64> = positions.windows(2).map(|pair| (pair[1] - pair[0]).max(2e-3)).collect();
        let (mut slopes, mut bends) = (Vec::new(), Vec::new());
        for line in &lines {
            let cell = |knot: usize| unknowns[line + knot * stride];
            // Scaled so that the squared contrasts sum to the integrals of f′² and f″², averaged over the lines.
            let share = |span: f64| (span * lines.len() as f64).sqrt().recip();
            for (knot, &gap) in gaps.iter().enumerate() {
                slopes.push(Contrast([(cell(knot), -share(gap)), (cell(knot + 1), share(gap)), (cell(knot), 0.0)]));
            }
            for (knot, pair) in gaps.windows(2).enumerate() {
                let [before, after] = [pair[0], pair[1]].map(|gap| share((pair[0] + pair[1]) / 2.0) / gap);
                bends.push(Contrast([
                    (cell(knot), before),
                    (cell(knot + 1), -before - after),
                    (cell(knot + 2), after),
                ]));
            }
        }
        penalties.extend([adaptive(slopes, 1.0), adaptive(bends, 6.0)]);
    }
    penalties
}

impl Contrast {
    fn value(&self, point: &[Column]) -> Column {
        std::array::from_fn(|lane| self.0.iter().map(|&(cell, weight)| weight * point[cell][lane]).sum())
    }

    fn add_scaled(&self, factor: Column, gradient: &mut [Column]) {
        for (cell, weight) in self.0 {
            gradient[cell].iter_mut().zip(factor).for_each(|(sum, factor)| *sum += weight * factor);
        }
    }

    fn products(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.0.into_iter().flat_map(|(row, first)| self.0.map(|(column, second)| (row, column, first * second)))
    }

    fn add_curvature(&self, lambda: f64, precision: &mut Precision) {
        self.products().for_each(|(row, column, product)| precision.add(row, column, lambda * product));
    }

    fn variance(&self, covariance: &Covariance) -> f64 {
        self.products().map(|(row, column, product)| product * covariance.get(row, column)).sum()
    }
}

//! What the curves look like before the data speaks: smooth, by amounts that the data chooses.
//!
//! The prior is Gaussian, so it is a sum of quadratic penalties ½ λ Σ (c·θ − z/√λ)², where each contrast c picks one
//! cell, a slope or a bend. For the pooled fit z is zero. Each member draws its own z from the standard normal.
//! Spreads are standard deviations on the link's scale, which under the identity link is the target's own.

use foldhash::HashSet;
use rand::Rng;
use rand_distr::{Distribution, StandardNormal};
use rayon::prelude::*;

use super::Column;
use super::design::{Design, Placed};
use super::levels::Levels;
use super::precision::{Covariance, Precision};
use crate::encode::Encoder;
use crate::model::term::lines_along;
use crate::train::layout::Layout;

/// Curves that matter are counted with this many more, so that only a crowd of idle ones can lower their share far.
const USEFUL_CURVES: f64 = 3.0;

/// The combination Σ weight × cell: of one cell, a slope of two or a bend of three. Unused places have weight zero.
#[derive(Clone, Copy)]
struct Contrast([(usize, f64); 3]);

/// ½ λ Σ (c·θ)² over some contrasts c.
struct Penalty {
    contrasts: Vec<Contrast>,
    lambda: f64,
    /// The variance 1/λ that is assumed until the data shows otherwise; `None` if λ is fixed.
    usual: Option<f64>,
}

pub(super) struct Prior {
    /// Those of each term, on all of its cells but a curve's levels.
    penalties: Vec<Vec<Penalty>>,
    levels: Vec<Levels>,
}

impl Prior {
    pub(crate) fn new(encoder: &Encoder, layouts: &[Layout], design: &Design) -> Self {
        let terms = || layouts.iter().zip(&design.terms);
        let levels = terms().filter_map(|(layout, term)| match &layout.axes[..] {
            [axis] => {
                let level_rows = &encoder.profiles()[axis.coordinate.features()[0]].level_rows;
                Some(Levels::new(&term.unknowns[axis.knots.len()..], level_rows))
            }
            _ => None,
        });
        Self {
            penalties: terms().map(|(layout, term)| penalties(layout, &term.unknowns)).collect(),
            levels: levels.collect(),
        }
    }

    /// Each with its λ.
    fn contrasts(&self) -> impl Iterator<Item = (Contrast, f64)> {
        let penalties = self.penalties.iter().flatten();
        let levels =
            self.levels.iter().flat_map(Levels::lambdas).map(|(cell, lambda)| (Contrast::of_cell(cell), lambda));
        penalties.flat_map(|penalty| penalty.contrasts.iter().map(|&contrast| (contrast, penalty.lambda))).chain(levels)
    }

    #[cfg(test)]
    pub(crate) fn penalty(&self, cells: &[f64]) -> f64 {
        let value = |contrast: Contrast| contrast.0.iter().map(|&(cell, weight)| weight * cells[cell]).sum::<f64>();
        self.contrasts().map(|(contrast, lambda)| lambda * value(contrast).powi(2) / 2.0).sum()
    }

    pub(crate) fn add_curvature(&self, precision: &mut Precision) {
        self.contrasts().for_each(|(contrast, lambda)| contrast.add_curvature(lambda, precision));
    }

    pub(crate) fn add_gradient(&self, point: &[Column], gradient: &mut [Column]) {
        for (contrast, lambda) in self.contrasts() {
            contrast.add_scaled(contrast.value(point).map(|value| lambda * value), gradient);
        }
    }

    /// Adds the part of each lane's gradient that comes from a random z.
    pub(crate) fn add_draw(&self, design: &Design, random: &mut impl Rng, gradient: &mut [Column]) {
        let rising: HashSet<[usize; 2]> = design.rising.iter().copied().collect();
        for (contrast, lambda) in self.contrasts() {
            // A monotone curve can follow random bends only by rising, so where the truth is flat all members would
            // drift up together. Its bends are therefore not drawn.
            let [(low, _), (high, _), (_, third)] = contrast.0;
            if third != 0.0 && rising.contains(&[low, high]) {
                continue;
            }
            let draws: Column = std::array::from_fn(|_| StandardNormal.sample(random));
            contrast.add_scaled(draws.map(|z| lambda.sqrt() * z), gradient);
        }
    }

    /// How many unknowns the prior, rather than the data, determines.
    pub(crate) fn determined(&self, posterior: &Covariance) -> f64 {
        self.contrasts().map(|(contrast, lambda)| lambda * contrast.variance(posterior)).sum()
    }

    /// Moves each λ toward the one that makes the data likeliest, by the update of Wood and Fasiolo (2017). The first
    /// lane of `point` is the pooled fit.
    pub(crate) fn adapt(&mut self, design: &Design, point: &[Column], posterior: &Covariance) {
        self.levels.par_iter_mut().for_each(|levels| levels.adapt(point, posterior));
        self.penalties.par_iter_mut().zip(&design.terms).for_each(|(penalties, term)| {
            let Some(prior) = own_precision(penalties, term).invert() else { return };
            for Penalty { contrasts, lambda, usual } in penalties {
                let Some(usual) = *usual else { continue };
                let learned =
                    |contrast: &Contrast| contrast.within(term).variance(&prior) - contrast.variance(posterior);
                let degrees_of_freedom = (*lambda * contrasts.iter().map(learned).sum::<f64>()).max(0.0);
                let squares: f64 = contrasts.iter().map(|contrast| contrast.value(point)[0].powi(2)).sum();
                // The usual variance counts as one observation. Without it a weak term would be held flat in every
                // member, and so look certain.
                *lambda = (degrees_of_freedom + 1.0) / (squares + usual);
            }
        });
    }

    /// Shrinks each curve's prior variance by the probability that it matters at all. An idle monotone curve can err
    /// only upward, so where there are many their errors would otherwise add up.
    ///
    /// Each is judged with the others held fixed, so that of two features that say the same, both are not dropped.
    pub(crate) fn shrink_idle_curves(&mut self, design: &Design, point: &[Column], posterior: &Precision) {
        // The Savage–Dickey ratio: the prior's density at zero over the posterior's.
        let bayes_factor = |penalties: &[Penalty], term: &Placed| {
            let cells: Vec<f64> =
                point[term.coupled.start..][..penalised_cells(penalties, term)].iter().map(|cell| cell[0]).collect();
            let (square, after) =
                posterior.block(term.coupled.start, cells.len()).square_and_log_determinant(&cells)?;
            let (_, before) = own_precision(penalties, term).square_and_log_determinant(&cells)?;
            (cells.len() > 1).then(|| libm::exp(((square + before - after) / 2.0).min(50.0)))
        };
        let terms = self.penalties.iter_mut().zip(&design.terms);
        let curves: Vec<_> =
            terms.filter_map(|(penalties, term)| Some((bayes_factor(penalties, term)?, penalties))).collect();
        let matters = |share: f64, factor: f64| share * factor / (share * factor + 1.0 - share);
        // The share of curves that matter, by the EM algorithm.
        let share = (0..50).fold(0.5, |share, _| {
            (curves.iter().map(|(factor, _)| matters(share, *factor)).sum::<f64>() + USEFUL_CURVES)
                / (curves.len() as f64 + USEFUL_CURVES)
        });
        for (factor, penalties) in curves {
            // The power is set by simulation: the probability alone shrinks a crowd of idle curves too little.
            let kept = libm::pow(matters(share, factor).max(1e-3), 1.5);
            let adaptive = penalties.iter_mut().filter(|penalty| penalty.usual.is_some());
            adaptive.for_each(|penalty| penalty.lambda /= kept);
        }
    }
}

/// The prior's precision over the cells that a term's penalties touch, which are its first.
fn own_precision(penalties: &[Penalty], term: &Placed) -> Precision {
    let size = penalised_cells(penalties, term);
    let mut precision = Precision::zeros(size, size);
    for penalty in penalties {
        penalty
            .contrasts
            .iter()
            .for_each(|contrast| contrast.within(term).add_curvature(penalty.lambda, &mut precision));
    }
    precision
}

fn penalised_cells(penalties: &[Penalty], term: &Placed) -> usize {
    let contrasts = penalties.iter().flat_map(|penalty| &penalty.contrasts);
    contrasts.flat_map(|contrast| contrast.within(term).0).map(|(cell, _)| cell + 1).max().unwrap_or(0)
}

fn penalties(layout: &Layout, unknowns: &[usize]) -> Vec<Penalty> {
    let fixed = |contrasts, spread: f64| Penalty { contrasts, lambda: spread.powi(-2), usual: None };
    let adaptive = |contrasts, spread: f64| Penalty { usual: Some(spread * spread), ..fixed(contrasts, spread) };
    let each = |cells: &[usize]| cells.iter().copied().map(Contrast::of_cell).collect();
    let mut penalties = vec![match &layout.axes[..] {
        [] => fixed(each(unknowns), 10.0),
        [axis] => {
            // A curve is pinned at its middle, so that its levels are measured from a typical value.
            let knots = &unknowns[..axis.knots.len()];
            let middle = layout.positions[0].partition_point(|&position| position < -0.05);
            fixed(each(knots.get(middle).or(knots.last()).map_or(&[], std::slice::from_ref)), 0.02)
        }
        _ => adaptive(each(unknowns), 2.0),
    }];
    for (axis, positions) in layout.positions.iter().enumerate() {
        let (lines, stride) = lines_along(&layout.axes, axis);
        let lines: Vec<usize> = lines.collect();
        let gaps: Vec<f64> = positions.windows(2).map(|pair| (pair[1] - pair[0]).max(2e-3)).collect();
        let (mut slopes, mut bends, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        for line in &lines {
            let cell = |knot: usize| unknowns[line + knot * stride];
            let rise = |knot: usize, weight: f64| {
                Contrast([(cell(knot), -weight), (cell(knot + 1), weight), (cell(knot), 0.0)])
            };
            // Scaled so that the squared contrasts sum to the integrals of f′² and f″², averaged over the lines.
            let share = |span: f64| (span * lines.len() as f64).sqrt().recip();
            for (knot, &gap) in gaps.iter().enumerate() {
                if layout.is_step(knot) { steps.push(rise(knot, 1.0)) } else { slopes.push(rise(knot, share(gap))) }
            }
            for (knot, pair) in gaps.windows(2).enumerate() {
                if !layout.is_step(knot) && !layout.is_step(knot + 1) {
                    let [before, after] = [pair[0], pair[1]].map(|gap| share((pair[0] + pair[1]) / 2.0) / gap);
                    bends.push(Contrast([
                        (cell(knot), before),
                        (cell(knot + 1), -before - after),
                        (cell(knot + 2), after),
                    ]));
                }
            }
        }
        penalties.extend([adaptive(slopes, 1.0), adaptive(bends, 6.0), fixed(steps, 2.0)]);
    }
    penalties
}

impl Contrast {
    /// With its cells numbered from the term's first.
    fn within(&self, term: &Placed) -> Self {
        Self(self.0.map(|(cell, weight)| (cell - term.coupled.start, weight)))
    }

    fn of_cell(cell: usize) -> Self {
        Self([(cell, 1.0), (cell, 0.0), (cell, 0.0)])
    }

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

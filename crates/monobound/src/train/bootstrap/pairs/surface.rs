//! One pair's table, fitted to what the other terms leave.
//!
//! With Q and m the roughness and the mean along each axis, its penalty is ½ θᵀPθ, where
//!
//! ```text
//! P = λ Q₁⊗Q₂ + κ (Q₁⊗m₂m₂ᵀ + m₁m₁ᵀ⊗Q₂ + m₁m₁ᵀ⊗m₂m₂ᵀ).
//! ```
//!
//! The first part is zero for a sum of two curves, so λ shrinks toward the additive fit. The second is fixed and mild:
//! it lets the surface take over from the curves what they fitted in its place.

use std::sync::Arc;

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, Par, Side, unzip, zip};
use rand::Rng;
use rand_distr::{Distribution, StandardNormal};

use super::super::descent::Descent;
use super::super::metric::Metric;
use super::super::precision::{Precision, log_determinant, times};
use super::super::{Column, add, dot};
use super::grid::{Expansion, Grid};
use super::margin::{Margin, Texture};
use crate::lanes::{LANES, Lanes};

const KAPPA: f64 = 2.0;
/// The range of λ.
const LAMBDAS: [f64; 2] = [1.0 / 4096.0, 4096.0];
/// A pooled step that would move a cell further is cut short, as the expansion no longer holds.
const LONGEST_STEP: f64 = 2.0;

/// A rough surface is shrunk about this much less than the marginal likelihood says. Its cells hold few events each, and
/// there the Laplace approximation understates a variance.
const ROUGH_EASE: f64 = 4.0;

/// A grid with its penalty.
pub(super) struct Candidate {
    pub grid: Grid,
    /// Q₁⊗Q₂, and the rest of P.
    interaction: Mat<f64>,
    additive: Mat<f64>,
    pub texture: Texture,
    pub lambda: f64,
}

/// A candidate in the model.
pub(in super::super) struct Surface {
    pub(super) candidate: Candidate,
    /// The curvature of its last pooled step, and the λ in it.
    metric: Metric,
    lambda: f64,
    /// The degrees of freedom that it spends.
    pub(super) spent: f64,
}

impl Candidate {
    pub(crate) fn new(margins: [Arc<Margin>; 2], texture: Texture, lambda: f64) -> Self {
        let square = |factor: Mat<f64>| &factor * factor.transpose();
        let roughness = |texture| margins.each_ref().map(|margin| square(margin.contrasts(texture)));
        let [first_mean, second_mean] = margins.each_ref().map(|margin| square(margin.mean()));
        let [first, second] = roughness(Texture::Smooth);
        let additive = (first.kron(&second_mean) + first_mean.kron(&second + &second_mean)) * KAPPA;
        let [first, second] = roughness(texture);
        Self { grid: Grid::new(margins), interaction: first.kron(second), additive, texture, lambda }
    }

    /// The rank of Q₁⊗Q₂.
    fn rank(&self) -> f64 {
        self.grid.margins.iter().map(|margin| (margin.axis.size() - 1) as f64).product()
    }

    fn penalty(&self, lambda: f64) -> Mat<f64> {
        zip!(&self.interaction, &self.additive).map(|unzip!(interaction, additive)| lambda * interaction + additive)
    }

    /// The objective's curvature.
    fn precision(&self, expansion: &Expansion, lambda: f64) -> Mat<f64> {
        let mut precision = self.penalty(lambda);
        precision += &expansion.curvature;
        precision
    }

    /// A λ that leaves no interaction, short of one whose rounding would swamp κ.
    fn additive_lambda(expansion: &Expansion) -> f64 {
        (1e3 * (expansion.curvature.sum() + 1.0)).min(1e9)
    }

    /// Chooses λ, from its present value, and returns the log Bayes factor against a surface that is additive.
    pub(crate) fn weigh(&mut self, expansion: &Expansion) -> Option<f64> {
        const RATIO: f64 = 4.0;
        // The log marginal likelihood, less a constant.
        let evidence = |lambda: f64| {
            let factors = self.precision(expansion, lambda).llt(Side::Lower).ok()?;
            let mut whitened = expansion.gradient.clone();
            solve_lower_triangular_in_place(factors.L(), whitened.as_mut(), Par::Seq);
            Some((whitened.squared_norm_l2() + self.rank() * libm::log(lambda) - log_determinant(factors.L())) / 2.0)
        };
        let mut best = (self.lambda, evidence(self.lambda)?);
        for ratio in [RATIO, RATIO.recip()] {
            while (LAMBDAS[0]..=LAMBDAS[1]).contains(&(best.0 * ratio)) {
                match evidence(best.0 * ratio)? {
                    better if better > best.1 => best = (best.0 * ratio, better),
                    _ => break,
                }
            }
            if best.0 != self.lambda {
                break;
            }
        }
        let gain = best.1 - evidence(Self::additive_lambda(expansion))?;
        self.lambda = best.0;
        Some(gain)
    }

    fn metric(&self, expansion: &Expansion, lambda: f64) -> Option<Metric> {
        Some(Metric::new(Precision::dense(self.precision(expansion, lambda)).invert()?, &self.grid.rising))
    }

    /// How much more it lowers the loss of rows that it was not fitted to than an additive surface does. Each of the
    /// first `folds` lanes of `tested` has one fold's gradient.
    pub(crate) fn cross_validate(
        &self,
        start: &Descent,
        expansion: &Expansion,
        tested: &[Column],
        folds: usize,
    ) -> Option<f64> {
        // The other folds are scaled up to the whole table, so that all lanes share its curvature.
        let scale = folds as f64 / (folds - 1) as f64;
        let of_cell = |(cell, tested): (usize, &Column)| {
            std::array::from_fn(|lane| scale * (expansion.gradient[(cell, 0)] - tested[lane % folds]))
        };
        let trained: Vec<Column> = tested.iter().enumerate().map(of_cell).collect();
        let gain = |lambda: f64| {
            let fit = start.clone().solve(&self.metric(expansion, lambda)?, &trained);
            let (linear, square) = (dot(&fit, tested), dot(&fit, &times(&expansion.curvature, &fit)));
            Some(-(0..folds).map(|lane| linear[lane] + square[lane] / (2 * folds) as f64).sum::<f64>())
        };
        Some(gain(self.lambda)? - gain(Self::additive_lambda(expansion))?)
    }

    /// Takes a Newton step for the pooled fit, and adds the move to each row's η. Then moves λ toward the one
    /// that makes the data likeliest, for the next step.
    pub(crate) fn step(mut self, fit: &mut Descent, expansion: &Expansion, etas: &mut [f32]) -> Option<Surface> {
        let metric = self.metric(expansion, self.lambda)?;
        let mut gradient = times(&self.penalty(self.lambda), &fit.point);
        add(&mut gradient, &expansion.gradient.col(0).iter().map(|&slope| [slope; LANES]).collect::<Vec<_>>());
        let mut change = fit.solve(&metric, &gradient);
        let kept = (LONGEST_STEP / change.iter().map(|column| column[0].abs()).fold(0.0, f64::max)).min(1.0);
        for (cell, change) in fit.point.as_flattened_mut().iter_mut().zip(change.as_flattened_mut()) {
            *cell -= (1.0 - kept) * *change;
            *change *= kept;
        }
        self.grid.add_values(&change, etas);

        let trace = |matrix: &Mat<f64>| {
            let row = |row| {
                (0..matrix.ncols())
                    .map(|column| matrix[(column, row)] * metric.covariance.get(column, row))
                    .sum::<f64>()
            };
            (0..matrix.nrows()).map(row).sum::<f64>()
        };
        let learned = (self.rank() - self.lambda * trace(&self.interaction)).max(0.0);
        let spent = trace(&expansion.curvature);
        let squares = dot(&fit.point, &times(&self.interaction, &fit.point))[0];
        // The present λ counts as one observation, which damps the update.
        let learned = if self.texture == Texture::Rough { learned / ROUGH_EASE } else { learned };
        let next = ((learned + 1.0) / (squares + self.lambda.recip())).clamp(LAMBDAS[0], LAMBDAS[1]);
        let used = std::mem::replace(&mut self.lambda, next);
        Some(Surface { candidate: self, metric, spent, lambda: used })
    }
}

impl Surface {
    /// Moves each lane of `fit` to the minimum for its own row `gradients`, which it keeps up to date.
    pub(super) fn perturb(
        &self,
        fit: &mut Descent,
        gradients: &mut [Lanes],
        curvatures: &[f32],
        random: &mut impl Rng,
    ) {
        let grid = &self.candidate.grid;
        let mut gradient = times(&self.candidate.penalty(self.lambda), &fit.point);
        add(&mut gradient, &grid.scatter(gradients, |_| 1.0));
        // C₁ZC₂ᵀ has the covariance Q₁⊗Q₂ when Z is standard normal.
        let [first, second] = grid.margins.each_ref().map(|margin| margin.contrasts(self.candidate.texture));
        let spread = self.lambda.sqrt();
        for lane in 0..LANES {
            let normals = Mat::<f64>::from_fn(first.ncols(), second.ncols(), |_, _| StandardNormal.sample(random));
            let drawn = &first * normals * second.transpose();
            for (cell, gradient) in gradient.iter_mut().enumerate() {
                gradient[lane] += spread * drawn[(cell / second.nrows(), cell % second.nrows())];
            }
        }
        grid.add_to_gradients(&fit.solve(&self.metric, &gradient), curvatures, gradients);
    }
}

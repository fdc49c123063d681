//! The default recipe: monotone by construction, with a spread that tracks the estimation error.
//!
//! Each term is a network with one hard-sigmoid unit between each pair of knots. The data's ranks place the units, so
//! only their output weights are trained: non-negative ones on the order's embedding. That is a convex problem in the
//! cells of the term's table, which Newton's method solves in a few passes over the rows.
//!
//! With θ the cells, xᵢ row i's interpolation weights, ℓ half the unit deviance and φ the dispersion, it minimises
//!
//! ```text
//! Σᵢ wᵢ ℓ(yᵢ, xᵢ·θ) / φ  +  ½ Σₖ λₖ ‖Cₖθ − zₖ/√λₖ‖²    subject to θ[low] ≤ θ[high] for every rising pair.
//! ```
//!
//! A pooled fit, with z = 0, first chooses how smooth each term is. Every member then starts from it, with its own Bayesian-bootstrap
//! row weights and its own draw from the prior. The weights give the sampling error where there are rows, and the draw
//! keeps the members apart where there are few.

mod descent;
mod design;
mod loss;
mod metric;
mod precision;
mod prior;
#[cfg(test)]
mod tests;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand_distr::{Distribution, Exp1};
use rayon::prelude::*;

use super::layout;
use crate::encode::{Encoder, Sample};
use crate::ensemble::Output;
use crate::lanes::{LANES, Lanes};
use crate::model::Term;
use crate::progress::Meter;
use crate::{Error, Progress, Result};
use descent::{Descent, Effort, Stop};
use design::Design;
use loss::Loss;
use metric::Metric;
use precision::Precision;
use prior::Prior;

/// One unknown, in each lane.
type Column = [f64; LANES];

/// Rounds of the pooled fit, each with a new choice of smoothness.
const ROUNDS: usize = 5;
/// A round need only come close, as the members go on from it.
const POOLED: Effort = Effort { steps: 4, tolerance: 1.0 };
/// Members usually take under ten steps. No prediction is then off by more than a tenth of its standard error.
const MEMBERS: Effort = Effort { steps: 100, tolerance: 0.01 };
/// The least noise that regression assumes, as a share of the target's variance, so that a perfect fit stays solvable.
const LEAST_DISPERSION: f64 = 1e-5;

pub(super) fn fit(
    encoder: &Encoder,
    Sample { rows, target }: Sample,
    output: &Output,
    seed: u64,
    progress: &dyn Progress,
) -> Result<Vec<Term>> {
    let (members, width) = (output.members(), output.width());
    let meter = Meter::new(progress, ROUNDS + width);
    let layouts = layout::layouts(encoder, &rows);
    let design = Design::new(encoder, &layouts, &rows)?;
    drop(rows);

    let (offset, scale) = output.offset_and_scale();
    let targets = target.values.iter().map(|value| ((value - offset) / scale) as f32).collect();
    // The weights sum to Kish's effective number of rows, which is what the prior is weighed against.
    let unit = target.weights.iter().sum::<f64>() / target.weights.iter().map(|weight| weight * weight).sum::<f64>();
    let mut problem = Problem {
        loss: Loss { design: &design, targets, family: output.family() },
        weights: target.weights.iter().map(|weight| (unit * weight) as f32).collect(),
        dispersion: 1.0,
        prior: Prior::new(&layouts, &design),
        meter: &meter,
    };
    let (pooled, metric) = problem.fit_pooled(output.constant_sum(target.moments().0))?;
    let points = (0..width).into_par_iter().map(|vector| problem.fit_members(&pooled, &metric, seed, vector));
    let points = points.collect::<Result<Vec<_>>>()?;

    let term = |(layout, placed): (layout::Layout, &design::Placed)| {
        let cell = |&unknown: &usize| {
            let values = points.iter().flat_map(|point| point[unknown]).take(members);
            Lanes::pack(&values.map(|value| value as f32).collect::<Vec<_>>()).collect::<Vec<_>>()
        };
        let mut term = Term { axes: layout.axes, table: placed.unknowns.iter().flat_map(cell).collect() };
        term.level_up(encoder.spec());
        term
    };
    Ok(layouts.into_iter().zip(&design.terms).map(term).collect())
}

/// The objective: the weighted loss over the dispersion, plus the prior.
struct Problem<'a> {
    loss: Loss<'a>,
    weights: Vec<f32>,
    /// The variance of a regression's residuals; 1 for classification.
    dispersion: f64,
    prior: Prior,
    meter: &'a Meter<'a>,
}

impl<'a> Problem<'a> {
    /// The fit to the rows as they are, in every lane, and its curvature.
    fn fit_pooled(&mut self, intercept: f64) -> Result<(Descent, Metric<'a>)> {
        let design = self.loss.design;
        let mut descent = Descent::new(design.unknowns, design.rising.len());
        descent.point[0] = [intercept; LANES];
        let mut curvature = self.loss.curvature(&self.row_curvatures(&descent.point));
        let mut metric = self.metric(&curvature)?;
        for round in 0..ROUNDS {
            let _ =
                descent.run(&metric, POOLED, |point| self.gradient(point, |row| Lanes([self.weights[row]; LANES])))?;
            if self.loss.family.dispersion().is_none() {
                self.dispersion = self.residual_variance(&descent.point, &metric);
            }
            if !self.loss.family.has_constant_curvature() && (round == 0 || round == 2) {
                // By the second of these the predictions, and so the curvature, have all but settled.
                curvature = self.loss.curvature(&self.row_curvatures(&descent.point));
            }
            if round > 0 {
                self.prior.adapt(design, &descent.point, &metric.covariance);
            }
            metric = self.metric(&curvature)?;
            self.meter.advance(1)?;
        }
        Ok((descent, metric))
    }

    /// Sixteen members.
    fn fit_members(&self, pooled: &Descent, metric: &Metric<'_>, seed: u64, vector: usize) -> Result<Vec<Column>> {
        let random = |part: usize| {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            random.set_stream((vector as u64) << 32 | part as u64);
            random
        };
        let shift = self.prior.draw(self.loss.design, &mut random(0));
        let mut weights = vec![Lanes::default(); self.weights.len()];
        let chunk_rows = self.loss.chunk_rows();
        weights.par_chunks_mut(chunk_rows).zip(self.weights.par_chunks(chunk_rows)).enumerate().for_each(
            |(chunk, (drawn, given))| {
                let mut random = random(1 + chunk);
                for (drawn, given) in drawn.iter_mut().zip(given) {
                    drawn.0 = std::array::from_fn(|_| given * Distribution::<f32>::sample(&Exp1, &mut random));
                }
            },
        );
        let mut descent = pooled.clone();
        let stop = descent.run(metric, MEMBERS, |point| {
            let mut gradient = self.gradient(point, |row| weights[row])?;
            gradient.as_flattened_mut().iter_mut().zip(shift.as_flattened()).for_each(|(slope, shift)| *slope += shift);
            Ok(gradient)
        })?;
        self.meter.advance(1)?;
        match stop {
            Stop::Converged | Stop::Close => Ok(descent.point),
            // Members that stop short are still near their common start, and would look confident.
            Stop::StepLimit => Err(Error::in_table("the fit did not converge; look for extreme values or weights")),
        }
    }

    fn gradient(&self, point: &[Column], weights: impl Fn(usize) -> Lanes + Sync) -> Result<Vec<Column>> {
        self.meter.advance(0)?;
        let mut gradient = self.loss.gradient(point, weights);
        gradient.as_flattened_mut().iter_mut().for_each(|slope| *slope /= self.dispersion);
        self.prior.add_gradient(point, &mut gradient);
        Ok(gradient)
    }

    fn row_curvatures(&self, point: &[Column]) -> Vec<f32> {
        let family = self.loss.family;
        if family.has_constant_curvature() {
            return self.weights.clone();
        }
        self.loss
            .predictions(point)
            .iter()
            .zip(&self.weights)
            .map(|(&mean, &weight)| family.curvature(mean, weight))
            .collect()
    }

    fn metric(&self, curvature: &Precision) -> Result<Metric<'a>> {
        let mut precision = curvature.scaled(self.dispersion.recip());
        self.prior.add_curvature(&mut precision);
        let failed = || Error::in_table("the fit lost its precision; look for extreme values or weights");
        Ok(Metric::new(precision.invert().ok_or_else(failed)?, &self.loss.design.rising))
    }

    /// Counted over the degrees of freedom that the fit has left.
    fn residual_variance(&self, point: &[Column], metric: &Metric<'_>) -> f64 {
        let rows = self.loss.predictions(point).into_iter().zip(&self.loss.targets).zip(&self.weights);
        let squares: f64 = rows
            .map(|((prediction, target), weight)| f64::from(weight * self.loss.family.pearson(prediction, *target)))
            .sum();
        let rows: f64 = self.weights.iter().copied().map(f64::from).sum();
        let spent = point.len() as f64 - self.prior.determined(&metric.covariance);
        // One more residual, as large as the target's own spread, keeps a few rows that fit exactly from looking sure.
        ((squares + 1.0) / ((rows - spent).max(0.0) + 1.0)).max(LEAST_DISPERSION)
    }
}

/// Lane by lane.
fn dot(first: &[Column], second: &[Column]) -> Column {
    first.iter().zip(second).fold([0.0; LANES], |sum, (a, b)| std::array::from_fn(|lane| sum[lane] + a[lane] * b[lane]))
}

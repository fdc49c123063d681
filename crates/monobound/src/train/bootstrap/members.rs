//! The members: random perturbations of the pooled fit.
//!
//! Each has its own Bayesian-bootstrap row weights, which give the sampling error where there are rows, and its own
//! draw from the prior, which keeps the members apart where there are few. It minimises the objective so changed, with
//! the likelihood expanded to second order around the pooled fit: each pair in turn, and then all curves together.
//! That takes one pass over the rows for each term.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand_distr::{Distribution, StandardNormal};

use super::curves::Curves;
use super::descent::{Descent, Effort};
use super::likelihood::Derivatives;
use super::pairs::Pairs;
use super::passes::Loss;
use super::{Column, add};
use crate::Result;
use crate::encode::Target;
use crate::ensemble::Output;
use crate::lanes::{LANES, Lanes};
use crate::model::Term;
use crate::model::term::cell_count;

/// Rare levels usually take under ten steps. No prediction is then off by more than a third of its standard error.
const RARE_LEVELS: Effort = Effort { steps: 400, tolerance: 0.1 };

/// About the share of a row's weight in a cell that counts toward that cell's own curvature.
const OWN_SHARE: f64 = 0.7;

/// The finished pooled fit.
pub(super) struct Pooled<'a> {
    pub curves: &'a Curves<'a>,
    pub pairs: &'a Pairs,
    pub derivatives: Derivatives,
    /// For each unknown of the curves, the standard deviation that the bootstrap leaves out of its gradient.
    shortfalls: Vec<f64>,
}

/// Sixteen fits.
struct Perturbed {
    curves: Descent,
    surfaces: Vec<Descent>,
    /// Each row's gradient once the surfaces have moved, but not yet the curves.
    gradients: Vec<Lanes>,
}

impl<'a> Pooled<'a> {
    pub(crate) fn new(curves: &'a Curves<'a>, pairs: &'a Pairs, target: &Target) -> Self {
        // Reweighting moves a cell only as far as its residuals are large. Where a few rows happen to agree, as in a
        // level with no event, that is far less than the curvature implies, and noise makes up the difference.
        let derivatives = curves.derivatives();
        let square = |(row, &gradient): (usize, &f32)| f64::from(gradient).powi(2) / target.count(row);
        let squares = || derivatives.gradients.iter().enumerate().map(square);
        let scale = derivatives.information() / squares().sum::<f64>().max(1e-100);
        let lacking: Vec<f32> = squares()
            .zip(&derivatives.curvatures)
            .map(|(square, curvature)| curvature - (scale * square) as f32)
            .collect();
        let shortfalls =
            curves.design.totals(&lacking).into_iter().map(|lacking| (OWN_SHARE * lacking).max(0.0).sqrt()).collect();
        Self { curves, pairs, derivatives, shortfalls }
    }

    /// The tables of sixteen members, term by term.
    pub(crate) fn members(&self, seed: u64, vector: usize) -> Result<Vec<Vec<Lanes>>> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(vector as u64);
        let weights = self.curves.likelihood.resampler.draw(seed, vector);
        let Perturbed { mut curves, mut surfaces, .. } = self.perturb(weights, &mut random)?;
        self.pairs.make_each_monotone(&mut curves.point, &mut surfaces);
        let narrow = |column: &Column| Lanes(column.map(|value| value as f32));
        let terms = self.curves.design.terms.iter();
        let tables = terms.map(|term| term.unknowns.iter().map(|&unknown| narrow(&curves.point[unknown])).collect());
        let tables = tables.chain(surfaces.iter().map(|surface| surface.point.iter().map(narrow).collect())).collect();
        self.curves.meter.advance(1)?;
        Ok(tables)
    }

    /// Sixteen sets of the rows' gradients as chance would leave them if the model's form were right. Each unit's is its
    /// own with a random sign, less what a refit takes up.
    pub(crate) fn residuals_by_chance(&self, random: &mut ChaCha8Rng) -> Result<Vec<Lanes>> {
        let Curves { design, fit, likelihood, .. } = self.curves;
        let Perturbed { curves, mut gradients, .. } = self.perturb(likelihood.resampler.halves(random), random)?;
        design.add_to_gradients(&moved(fit, &curves.point), &self.derivatives.curvatures, &mut gradients);
        for (lanes, own) in gradients.iter_mut().zip(&self.derivatives.gradients) {
            lanes.0 = lanes.0.map(|gradient| gradient - own);
        }
        Ok(gradients)
    }

    /// The fits for these row weights, and for as many draws from the prior.
    fn perturb(&self, weights: Vec<Lanes>, random: &mut ChaCha8Rng) -> Result<Perturbed> {
        let Curves { design, prior, metric, fit, likelihood, meter, .. } = self.curves;
        let curvatures = &self.derivatives.curvatures[..];
        let (mut gradients, mut curves) = (likelihood.reweigh(&self.derivatives, weights), fit.clone());
        let surfaces = self.pairs.perturb(design, &mut curves, &mut gradients, curvatures, random);

        let mut of_prior = vec![[0.0; LANES]; design.unknowns];
        prior.add_draw(design, random, &mut of_prior);
        for (column, &shortfall) in of_prior.iter_mut().zip(&self.shortfalls).filter(|(_, shortfall)| **shortfall > 0.0)
        {
            column
                .iter_mut()
                .for_each(|slope| *slope += shortfall * Distribution::<f64>::sample(&StandardNormal, random));
        }
        let gradient = |loss: Loss<'_>, point: &[Column]| {
            meter.advance(0)?;
            let mut gradient = design.gradient(loss, &moved(fit, point));
            prior.add_gradient(point, &mut gradient);
            add(&mut gradient, &of_prior);
            Ok(gradient)
        };
        if design.has_rare_levels {
            // The metric does not know how they are correlated with the rest, so one step is not enough.
            curves
                .run(metric, RARE_LEVELS, |point| {
                    gradient(Loss::Quadratic { gradients: &gradients, curvatures }, point)
                })?
                .require_convergence()?;
        } else {
            curves.solve(metric, &gradient(Loss::Linear { gradients: &gradients }, &fit.point)?);
        }
        Ok(Perturbed { curves, surfaces, gradients })
    }

    /// The model's terms, with tables of zeros.
    pub(crate) fn empty_terms(&self, width: usize) -> Vec<Term> {
        let axes = self.curves.layouts.iter().map(|layout| layout.axes.clone()).chain(self.pairs.axes());
        axes.map(|axes| Term::of_members(axes.clone(), vec![Lanes::default(); cell_count(&axes) * width])).collect()
    }
}

/// How far each unknown has moved from the pooled fit.
fn moved(fit: &Descent, point: &[Column]) -> Vec<Column> {
    point.iter().zip(&fit.point).map(|(now, start)| std::array::from_fn(|lane| now[lane] - start[lane])).collect()
}

/// Puts one vector's tables in their place among all members'. Its spare lanes stay zero.
pub(super) fn fill(terms: &mut [Term], tables: Vec<Vec<Lanes>>, vector: usize, output: &Output) {
    let used = (output.members() - vector * LANES).min(LANES);
    for (term, table) in terms.iter_mut().zip(tables) {
        for (cell, values) in term.table.chunks_exact_mut(output.width()).zip(table) {
            cell[vector].0[..used].copy_from_slice(&values.0[..used]);
        }
    }
}

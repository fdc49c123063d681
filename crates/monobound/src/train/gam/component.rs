//! Terms that take their Newton steps together.

use std::sync::Arc;

use super::design::{Design, Smooth};
use super::monotone::Constraints;
use super::multipliers::{Dual, Projection};
use super::prior::{Prior, RIGID, Sampler, VAGUE};
use super::{Expansion, Margin, Matrix};
use crate::encode::Encoder;
use crate::{Error, Result};

/// The share by which a cell's information may change before the curvature is taken again.
const STALE: f64 = 0.2;
/// A new surface's λ is sought in steps of this ratio.
const LAMBDA_RATIO: f64 = 4.0;

/// All the curves; or one surface; or one feature that has very many levels. Copies share the large parts.
#[derive(Clone)]
pub(in crate::train) struct Component {
    pub design: Arc<Design>,
    pub constraints: Constraints,
    prior: Prior,
    /// θ, as the penalties see it.
    pub cells: Vec<f64>,
    /// The Lagrange multiplier of each constraint, in its last step.
    pub multipliers: Vec<f64>,
    /// The inverse of the objective's curvature, as it was last [expanded](Self::expand).
    pub covariance: Arc<Matrix>,
    /// Its effective degrees of freedom then.
    pub spent: f64,
    /// For curves, the information of the rows in each cell then.
    pub masses: Vec<f64>,
    /// The masses and the curvature of the last full pass, for a dispersion of 1.
    kept: Option<(Vec<f64>, Arc<Matrix>)>,
    /// The dispersion at which the covariance follows from that curvature, until the prior changes.
    inverted_at: Option<f64>,
}

impl Component {
    pub(crate) fn of_curves(encoder: &Encoder, design: Design) -> Self {
        Self::new(encoder, Constraints::of_curves(encoder.spec(), &design), design)
    }

    /// Over two `margins`, which are coarser forms of those of two `curves`.
    pub(crate) fn of_surface(encoder: &Encoder, margins: [Arc<Margin>; 2], curves: [&Smooth; 2]) -> Self {
        let rows = margins[0].cells.len();
        let design = Design::new([margins.into()], rows);
        Self::new(encoder, Constraints::of_surface(encoder.spec(), &design.smooths[0], curves), design)
    }

    fn new(encoder: &Encoder, constraints: Constraints, design: Design) -> Self {
        Self {
            prior: Prior::new(encoder, &design),
            cells: vec![0.0; design.unknowns],
            multipliers: vec![0.0; constraints.rising.len()],
            covariance: Matrix::Diagonal(Vec::new()).into(),
            spent: 0.0,
            masses: Vec::new(),
            kept: None,
            inverted_at: None,
            design: design.into(),
            constraints,
        }
    }

    /// Takes the curvature of the likelihood `at` some fit for the next steps, and returns its gradient.
    pub(crate) fn expand(&mut self, at: &Expansion, dispersion: f64) -> Result<Vec<f64>> {
        if self.design.is_surface() {
            let (gradient, curvature) = self.design.expand_surface(&at.gradients, &at.curvatures);
            return self.factorise(curvature).map(|()| gradient);
        }
        let [gradient, masses] = self.design.totals(&at.gradients, &at.curvatures);
        self.masses = masses;
        if self.design.smooths.len() == 1 {
            return self.factorise(Matrix::Diagonal(self.masses.clone())).map(|()| gradient);
        }
        // The curves' takes the longest pass of all, so it is kept while no cell's information has changed much. A part of
        // one unit is much only in a cell that is hardly determined, such as a level without an event.
        let is_alike = |(cell, (now, then)): (usize, (&f64, &f64))| {
            (now - then / dispersion).abs() < STALE * (now + self.covariance.get(cell, cell).recip().min(1.0))
        };
        let kept = match &self.kept {
            Some((then, kept)) if self.masses.iter().zip(then).enumerate().all(is_alike) => kept.clone(),
            _ => {
                let curvature = Arc::new(self.design.curvature(&at.curvatures).scaled(dispersion));
                self.kept = Some((self.masses.iter().map(|mass| mass * dispersion).collect(), curvature.clone()));
                self.inverted_at = None;
                curvature
            }
        };
        if self.inverted_at.replace(dispersion) != Some(dispersion) {
            self.factorise(Matrix::clone(&kept).scaled(dispersion.recip()))?;
        }
        Ok(gradient)
    }

    fn factorise(&mut self, curvature: Matrix) -> Result<()> {
        self.covariance = self.prior.added_to(curvature).invert()?.into();
        self.spent = (self.cells.len() as f64 - self.prior.determined(&self.covariance)).max(0.0);
        Ok(())
    }

    /// For curves at their minimum, the log Bayes factor against their all being straight lines.
    pub(crate) fn evidence_of_curvature(&self) -> f64 {
        self.prior.evidence_of_curvature(&self.cells, &self.covariance)
    }

    /// The constraints that bound in its last step, as a share of those and its degrees of freedom together.
    pub(crate) fn share_held(&self) -> f64 {
        let binding = self.multipliers.iter().filter(|&&multiplier| multiplier > 0.0).count() as f64;
        binding / (binding + self.spent).max(1.0)
    }

    /// The penalties' gradient at some cells.
    pub(crate) fn penalty_gradient(&self, cells: &[f64]) -> Vec<f64> {
        self.prior.gradient(cells)
    }

    /// The Newton step for the objective's `gradient`, within the `slack` of the constraints.
    pub(crate) fn step(&mut self, gradient: &[f64], slack: &[f64]) -> Vec<f64> {
        self.constrained_step(gradient, slack).0
    }

    /// That step, and what the constraints cost it.
    fn constrained_step(&mut self, gradient: &[f64], slack: &[f64]) -> (Vec<f64>, f64) {
        let free = self.covariance.times(gradient).into_iter().map(|change| -change).collect();
        Dual::new(&self.covariance, &self.constraints.rising).solve(free, slack, &mut self.multipliers)
    }

    /// How a fit that is at its minimum moves when a `gradient` is added to the objective's.
    pub(crate) fn nudge(&mut self, gradient: &[f64], slack: &[f64]) -> Vec<f64> {
        let held = Dual::new(&self.covariance, &self.constraints.rising)
            .push(self.multipliers.iter().copied(), gradient.len());
        self.step(&Vec::from_iter(gradient.iter().zip(held).map(|(added, held)| added + held)), slack)
    }

    /// Updates the shrinkage, from a fit that is at its minimum. It must then be expanded again.
    pub(crate) fn adapt(&mut self) -> Result<()> {
        self.inverted_at = None;
        self.prior.adapt(&self.cells, &self.covariance)
    }

    /// For a new surface: its log Bayes factor against one that is additive, at the λ that makes the data likeliest, which
    /// it keeps. The likelihood is taken to be quadratic. If the factor passes the `least` that matters, it is charged for
    /// what the constraints cost within their `slack`.
    pub(crate) fn weigh(&mut self, gradient: &[f64], curvature: &Matrix, slack: &[f64], least: f64) -> Result<f64> {
        let mut evidence = |lambda: f64| {
            let of_prior = self.prior.set_lambda(lambda);
            Ok::<_, Error>((of_prior + self.prior.added_to(curvature.clone()).log_integral(gradient)?) / 2.0)
        };
        let mut best = (1.0, evidence(1.0)?);
        for ratio in [LAMBDA_RATIO, LAMBDA_RATIO.recip()] {
            while (VAGUE.powi(-2)..=VAGUE.powi(2)).contains(&(best.0 * ratio)) {
                match evidence(best.0 * ratio)? {
                    better if better > best.1 => best = (best.0 * ratio, better),
                    _ => break,
                }
            }
            if best.0 != 1.0 {
                break;
            }
        }
        let mut gain = best.1 - evidence(RIGID)?;
        if gain > least && !slack.is_empty() {
            let mut cost = |lambda: f64| {
                self.prior.set_lambda(lambda);
                self.factorise(curvature.clone()).map(|()| self.constrained_step(gradient, slack).1)
            };
            gain -= cost(best.0)? - cost(RIGID)?;
        }
        self.prior.set_lambda(best.0);
        Ok(gain)
    }

    /// The shift of all its levels that lowers their penalties most.
    pub(crate) fn centring(&self) -> f64 {
        let total = |of: &dyn Fn(usize) -> f64| self.prior.levels().map(|(at, lambda)| lambda * of(at)).sum::<f64>();
        -total(&|at| self.cells[at]) / total(&|_| 1.0)
    }

    pub(crate) fn sampler(&self) -> Result<Sampler<'_>> {
        self.prior.sampler(self.cells.len())
    }

    pub(crate) fn projection(&self) -> Projection<'_> {
        Projection::new(Dual::new(&self.covariance, &self.constraints.rising), &self.multipliers)
    }
}

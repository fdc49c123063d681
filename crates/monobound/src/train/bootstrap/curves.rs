//! The pooled fit of the curves, and of a grove's surfaces, which are all solved together.

use super::descent::{Descent, Effort, Stop};
use super::design::Design;
use super::likelihood::{Derivatives, Likelihood};
use super::metric::Metric;
use super::precision::Precision;
use super::prior::Prior;
use super::{Column, lost_precision, steps};
use crate::Result;
use crate::encode::{Encoder, Rows, Target};
use crate::lanes::LANES;
use crate::progress::Meter;
use crate::train::layout::{self, Layout};

/// A round need only come close, as the next goes on from it.
const ROUND: Effort = Effort { steps: 4, tolerance: 30.0 };
/// The last usually takes one or two steps, and the members take one more from it.
const LAST_ROUND: Effort = Effort { steps: 100, tolerance: 4.0 };
/// How often the residuals are searched for steps. Each search finds at most one in two neighbouring intervals.
const STEP_SEARCHES: usize = 2;

pub(super) struct Curves<'a> {
    pub likelihood: Likelihood<'a>,
    pub layouts: Vec<Layout>,
    pub design: Design,
    pub prior: Prior,
    /// Every lane holds the same fit.
    pub fit: Descent,
    /// What the pairs add to each row's η, and the degrees of freedom that they spend.
    pub offsets: Vec<f32>,
    pub spent_elsewhere: f64,
    /// The rows' curvature at a recent fit, for a dispersion of 1.
    curvature: Precision,
    pub metric: Metric,
    pub meter: &'a Meter<'a>,
}

impl<'a> Curves<'a> {
    /// A first fit, at the usual smoothness.
    pub(crate) fn start(
        encoder: &Encoder,
        rows: &Rows,
        target: &Target,
        likelihood: Likelihood<'a>,
        intercept: f64,
        meter: &'a Meter<'a>,
    ) -> Result<Self> {
        let layouts = layout::layouts(encoder, rows, target, likelihood.resampler.evidence());
        let start = |term: usize, _| if term == 0 { intercept } else { 0.0 };
        let mut curves = Self::new(encoder, rows, layouts, likelihood, start, meter)?;
        curves.refit()?;
        curves.refresh(true)?;
        curves.refit()?;
        Ok(curves)
    }

    /// `start` gives the value of a term's cell.
    fn new(
        encoder: &Encoder,
        rows: &Rows,
        layouts: Vec<Layout>,
        likelihood: Likelihood<'a>,
        start: impl Fn(usize, usize) -> f64,
        meter: &'a Meter<'a>,
    ) -> Result<Self> {
        let design = Design::new(encoder, &layouts, rows)?;
        let mut fit = Descent::new(design.unknowns, design.rising.len());
        for (term, placed) in design.terms.iter().enumerate() {
            placed.unknowns.iter().enumerate().for_each(|(cell, &at)| fit.point[at] = [start(term, cell); LANES]);
        }
        let (prior, offsets) = (Prior::new(encoder, &layouts, &design), vec![0.0; rows.len()]);
        let mut etas = offsets.clone();
        design.add_values(&fit.point, &mut etas);
        let curvature = curvature(&design, &likelihood, &etas);
        let metric = metric(&design, &curvature, &likelihood, &prior)?;
        Ok(Self { likelihood, layouts, design, prior, fit, offsets, spent_elsewhere: 0.0, curvature, metric, meter })
    }

    /// Gives knots to the steps that the residuals show.
    pub(crate) fn add_steps(&mut self, encoder: &Encoder, rows: &Rows) -> Result<()> {
        for _ in 0..STEP_SEARCHES {
            let Some(layouts) = steps::refine(encoder, rows, self) else { break };
            let cells = |(term, new): (usize, &Layout)| self.layouts[term].carry_over(&self.cells(term), new);
            let start: Vec<Vec<f64>> = layouts.iter().enumerate().map(cells).collect();
            *self =
                Self::new(encoder, rows, layouts, self.likelihood.clone(), |term, cell| start[term][cell], self.meter)?;
            self.refit()?;
        }
        Ok(())
    }

    pub(crate) fn choose_smoothness(&mut self) -> Result<()> {
        self.adapt()?;
        self.adapt()
    }

    /// Chooses the smoothness again, now beside the pairs, and solves to the end.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.adapt()?;
        self.prior.adapt(&self.design, &self.fit.point, &self.metric.covariance);
        let precision = precision(&self.curvature, &self.likelihood, &self.prior);
        self.prior.shrink_idle_curves(&self.design, &self.fit.point, &precision);
        self.refresh(true)?;
        self.descend(LAST_ROUND)?.require_convergence()
    }

    fn adapt(&mut self) -> Result<()> {
        self.prior.adapt(&self.design, &self.fit.point, &self.metric.covariance);
        self.refresh(false)?;
        self.refit()
    }

    /// Brings the dispersion and the metric up to date.
    fn refresh(&mut self, is_curvature_stale: bool) -> Result<()> {
        self.estimate_dispersion();
        if is_curvature_stale && !self.likelihood.family.has_constant_curvature() {
            self.curvature = curvature(&self.design, &self.likelihood, &self.etas());
        }
        self.metric = metric(&self.design, &self.curvature, &self.likelihood, &self.prior)?;
        Ok(())
    }

    fn estimate_dispersion(&mut self) {
        if !self.likelihood.resampler.has_fixed_dispersion(self.likelihood.family) {
            self.likelihood.estimate_dispersion(self.etas(), self.spent() + self.spent_elsewhere);
        }
    }

    /// Their degrees of freedom.
    pub(crate) fn spent(&self) -> f64 {
        (self.design.unknowns as f64 - self.prior.determined(&self.metric.covariance)).max(0.0)
    }

    /// The constraints that bind, as a share of the unknowns.
    pub(crate) fn share_held_flat(&self) -> f64 {
        let binding = self.fit.multipliers.iter().filter(|multiplier| multiplier[0] > 0.0);
        (binding.count() as f64 / self.design.coupled as f64).min(1.0)
    }

    /// Follows a change of the offsets and the floors.
    pub(crate) fn refit_beside_pairs(&mut self) -> Result<()> {
        self.refit()?;
        if !self.likelihood.resampler.has_fixed_dispersion(self.likelihood.family) {
            self.refresh(false)?;
        }
        Ok(())
    }

    fn refit(&mut self) -> Result<()> {
        self.descend(ROUND).map(drop)
    }

    fn descend(&mut self, effort: Effort) -> Result<Stop> {
        let mut fit = std::mem::replace(&mut self.fit, Descent::new(0, 0));
        let stop = fit.run(&self.metric, effort, |point| self.gradient(point));
        self.fit = fit;
        stop
    }

    /// That of the whole objective, at a point whose lanes are all alike.
    pub(crate) fn gradient(&self, point: &[Column]) -> Result<Vec<Column>> {
        self.meter.advance(0)?;
        let mut gradient = self.design.pooled_gradient(&self.likelihood, &self.offsets, point);
        self.prior.add_gradient(point, &mut gradient);
        Ok(gradient)
    }

    /// Each row's sum of all terms.
    pub(crate) fn etas(&self) -> Vec<f32> {
        let mut etas = self.offsets.clone();
        self.design.add_values(&self.fit.point, &mut etas);
        etas
    }

    pub(crate) fn derivatives(&self) -> Derivatives {
        self.likelihood.derivatives(&self.etas())
    }

    /// One term's table.
    pub(crate) fn cells(&self, term: usize) -> Vec<f64> {
        self.design.terms[term].unknowns.iter().map(|&unknown| self.fit.point[unknown][0]).collect()
    }
}

fn curvature(design: &Design, likelihood: &Likelihood<'_>, etas: &[f32]) -> Precision {
    design.curvature(&likelihood.derivatives(etas).curvatures).scaled(likelihood.dispersion)
}

/// The objective's curvature.
fn precision(curvature: &Precision, likelihood: &Likelihood<'_>, prior: &Prior) -> Precision {
    let mut precision = curvature.scaled(likelihood.dispersion.recip());
    prior.add_curvature(&mut precision);
    precision
}

fn metric(design: &Design, curvature: &Precision, likelihood: &Likelihood<'_>, prior: &Prior) -> Result<Metric> {
    Ok(Metric::new(precision(curvature, likelihood, prior).invert().ok_or_else(lost_precision)?, &design.rising))
}

//! The pooled fit: the minimum of the objective for the rows as they are.
//!
//! The curves take their Newton steps together, and each surface takes its own beside them (backfitting), so the work
//! grows with the number of surfaces and not with its cube. Every step lowers the objective.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::encode::{Encoder, Rows};
use crate::family::Family;
use crate::lanes::EXP_LIMIT;
use crate::progress::Meter;
use crate::train::gam::{CHUNK, Component, Design, Expansion, Likelihood, Margin, Tables, dot};
use crate::train::layout::Layout;
use crate::{Error, Result, limits};

/// About this many levels are solved together with the curves. Features with more take steps of their own.
const LEVELS_AT_ONCE: usize = 768;

/// No step moves a row's η by more than this. Every family's curvature changes at most e-fold for each unit of η, so such
/// a step lowers the objective as long as it ends on a slope of under this share of the one that it began with.
const LONGEST_MOVE: f32 = 4.0;
const OVERSHOOT: f64 = 0.25;

/// A fit is close when a sweep gains less than its [noise](Pooled::noise), and has converged at this share of that.
const CONVERGED: f64 = 0.05;
/// Where rows are very many, this share of the loss is noise too.
const NEGLIGIBLE: f64 = 1e-3;
/// The shrinkage of a fit that is all but exact may never settle, so it is fixed after this many sweeps.
const LEARNING_SWEEPS: usize = 12;
const MOST_SWEEPS: usize = 500;

pub(super) struct Pooled<'a> {
    pub encoder: &'a Encoder,
    pub rows: &'a Rows,
    pub likelihood: Likelihood<'a>,
    /// The likelihood at the present fit.
    pub at: Expansion,
    /// The intercept and the curves; each feature with very many levels; and then the surfaces.
    pub components: Vec<Component>,
    pub tables: Tables,
    pub meter: &'a Meter<'a>,
    last: Stride,
}

/// How far a sweep went.
#[derive(Clone, Copy, Default)]
struct Stride {
    /// What its steps were expected to take off the objective.
    gain: f64,
    /// Whether one of the curves' was too long for their curvature to hold.
    is_long: bool,
}

impl<'a> Pooled<'a> {
    /// A first fit of the curves, at the usual smoothness.
    pub(crate) fn new(
        encoder: &'a Encoder,
        rows: &'a Rows,
        layouts: Vec<Layout>,
        likelihood: Likelihood<'a>,
        meter: &'a Meter<'a>,
    ) -> Result<Self> {
        let margins: Vec<_> = layouts.into_par_iter().map(|layout| Arc::new(Margin::new(layout, rows))).collect();
        let most_levels = most_levels(&margins);
        let (apart, together): (Vec<_>, Vec<_>) =
            margins.into_iter().partition(|margin| margin.axis().knots.is_empty() && margin.axis().slots > most_levels);
        let mut components = vec![curves(encoder, together, rows)?];
        let alone = |margin| Component::of_curves(encoder, Design::new([vec![margin]], rows.len()));
        components.extend(apart.into_iter().map(alone));
        components[0].cells[0] = likelihood.constant;
        let at = likelihood.without_features();
        let tables = Tables(components.iter().map(|component| component.cells.clone()).collect());
        let mut pooled = Self { encoder, rows, likelihood, at, components, tables, meter, last: Stride::default() };
        pooled.approach()?;
        Ok(pooled)
    }

    /// Replaces the curves with some that have more knots, and the same values.
    pub(crate) fn refine(&mut self, margins: Vec<Arc<Margin>>) -> Result<()> {
        let Component { design, cells, .. } = &self.components[0];
        let curves_before = design.smooths[1..].iter().zip(&margins);
        let carried = curves_before
            .flat_map(|(curve, to)| curve.margins[0].layout.carry_over(&cells[curve.cells.clone()], &to.layout));
        self.tables.0[0] = [cells[0]].into_iter().chain(carried).collect();
        self.components[0] = curves(self.encoder, margins, self.rows)?;
        self.components[0].cells = self.tables.0[0].clone();
        self.approach()
    }

    /// Adds a surface, and takes its first step.
    pub(crate) fn add(&mut self, surface: Component) -> Result<()> {
        self.tables.0.push(surface.cells.clone());
        self.components.push(surface);
        self.step(self.components.len() - 1, false)
    }

    /// Each row's sum, once the same curves and surfaces have taken two sweeps toward other weights.
    pub(crate) fn sums_under(&self, likelihood: Likelihood<'a>) -> Result<Vec<f32>> {
        let (components, tables) = (self.components.clone(), self.tables.clone());
        let mut other = Self { at: likelihood.expand(self.at.etas.clone()), likelihood, components, tables, ..*self };
        (0..2).try_for_each(|_| other.sweep(false, true))?;
        Ok(other.at.etas)
    }

    /// Comes close to the minimum.
    fn approach(&mut self) -> Result<()> {
        self.sweep_until(1.0, false)
    }

    /// Chooses the shrinkage, and follows it.
    pub(crate) fn learn(&mut self) -> Result<()> {
        self.sweep_until(CONVERGED, true)
    }

    /// The same, until the degrees of freedom settle too. Those that are being shrunk away change the loss too little to
    /// show, but widen every interval.
    pub(crate) fn learn_in_full(&mut self) -> Result<()> {
        self.learn()?;
        for _ in 0..LEARNING_SWEEPS {
            let before = self.spent();
            self.learn_once()?;
            if self.spent() > (1.0 - CONVERGED / 2.0) * before {
                break;
            }
        }
        Ok(())
    }

    /// One sweep of that.
    pub(crate) fn learn_once(&mut self) -> Result<()> {
        self.sweep_until(f64::INFINITY, true)
    }

    /// Sweeps, each time with a new estimate of the dispersion, until one gains under this `share` of the noise.
    fn sweep_until(&mut self, share: f64, is_learning: bool) -> Result<()> {
        for _ in 0..LEARNING_SWEEPS {
            let spent = self.spent();
            self.likelihood.estimate_dispersion(&mut self.at, spent);
            self.sweep(is_learning, true)?;
            if self.last.gain < share * self.noise() {
                break;
            }
        }
        Ok(())
    }

    /// Solves the convex problem that the present shrinkage and dispersion leave.
    pub(crate) fn finish(&mut self) -> Result<()> {
        for _ in 0..MOST_SWEEPS {
            // A level with hardly an event can still have far to go when there is little left to gain.
            let is_gaining = self.last.gain >= CONVERGED * self.noise();
            if !is_gaining && !self.last.is_long {
                return Ok(());
            }
            self.sweep(false, is_gaining)?;
        }
        // Where surfaces can fit the rows all but exactly, backfitting crawls. Its last steps then gain less than chance.
        if self.last.gain < self.noise() {
            return Ok(());
        }
        // A fit that stops short is still near its start, and would look confident.
        Err(Error::in_table("the fit did not converge; look for extreme values or weights"))
    }

    /// One step for each component, with the curves last.
    pub(super) fn sweep(&mut self, is_learning: bool, with_surfaces: bool) -> Result<()> {
        self.last = Stride::default();
        for number in (1..self.components.len()).chain([0]) {
            if with_surfaces || !self.components[number].design.is_surface() {
                self.step(number, is_learning)?;
            }
        }
        Ok(())
    }

    /// A Newton step for one component, cut short where it must be.
    fn step(&mut self, number: usize, is_learning: bool) -> Result<()> {
        self.meter.advance(0)?;
        let (component, at) = (&mut self.components[number], &self.at);
        if is_learning {
            component.adapt()?;
        }
        let mut gradient = component.expand(at, self.likelihood.dispersion)?;
        let of_penalties = component.penalty_gradient(&component.cells);
        gradient.iter_mut().zip(&of_penalties).for_each(|(slope, of_penalties)| *slope += of_penalties);
        let slack = component.constraints.slack(&self.tables.0[number], &self.tables.0[0]);
        let mut change = component.step(&gradient, &slack);
        let (moves, descent) = (component.design.values(&change), -dot(&gradient, &change));

        let is_quadratic = self.likelihood.family == Family::Normal;
        let longest = if is_quadratic { 0.0 } else { largest_size(&moves) };
        let mut share = f64::from((LONGEST_MOVE / longest).min(1.0));
        let penalty_slopes = [dot(&of_penalties, &change), dot(&component.penalty_gradient(&change), &change)];
        self.at = loop {
            let trial = self
                .likelihood
                .expand(Vec::from_iter(at.etas.iter().zip(&moves).map(|(eta, by)| eta + share as f32 * by)));
            // Over a short move the curvature cannot grow enough to overshoot, and the slope may be mere rounding.
            if share * f64::from(longest) < OVERSHOOT
                || sum_of_products(&trial.gradients, &moves) + penalty_slopes[0] + share * penalty_slopes[1]
                    <= OVERSHOOT * descent
            {
                break trial;
            }
            share /= 2.0;
        };
        change.iter_mut().for_each(|change| *change *= share);
        self.shift(number, &change);
        self.last.gain += descent / 2.0;
        if !self.components[number].design.is_surface() {
            self.last.is_long |= f64::from(longest) > OVERSHOOT;
            if number > 0 {
                self.centre(number);
            }
        }
        Ok(())
    }

    fn shift(&mut self, number: usize, change: &[f64]) {
        let Component { cells, constraints, .. } = &mut self.components[number];
        cells.iter_mut().zip(change).for_each(|(cell, change)| *cell += change);
        self.tables.add(number, constraints, change);
    }

    /// Moves what all of a feature's levels share to the intercept. No row feels that, so steps would take very long over it.
    fn centre(&mut self, number: usize) {
        let levels = &self.components[number];
        let change = vec![levels.centring(); levels.cells.len()];
        self.shift(number, &change);
        self.shift(0, &[-change[0]]);
    }

    /// What chance alone adds to twice the objective: one for each degree of freedom.
    fn noise(&self) -> f64 {
        1.0 + self.spent() + NEGLIGIBLE * self.likelihood.resampler.evidence()
    }

    /// Moves the curves until the predictions' total is that of the outcomes, at the least cost to the objective.
    ///
    /// Only the gamma and Tweedie families leave much of a gap. It is mostly the noise of the largest predictions, which
    /// are then the ones to move; a constant would pass it on to the whole book.
    pub(crate) fn balance(&mut self) {
        for _ in 0..LEARNING_SWEEPS {
            let Likelihood { family, weights, targets, .. } = &self.likelihood;
            if !matches!(family, Family::Gamma | Family::Tweedie { .. }) {
                return;
            }
            let parts = Vec::from_iter(
                weights.iter().zip(&self.at.etas).map(|(weight, &eta)| weight * libm::expf(eta.min(EXP_LIMIT))),
            );
            let curves = &mut self.components[0];
            let [totals, _] = curves.design.totals(&parts, &parts);
            let gap = libm::log(sum_of_products(weights, targets) / totals[0]);
            if gap.abs() < NEGLIGIBLE {
                return;
            }
            let force = gap.clamp(-1.0, 1.0) * totals[0] / dot(&totals, &curves.covariance.times(&totals));
            let gradient = Vec::from_iter(totals.iter().map(|total| -force * total));
            let change = curves.nudge(&gradient, &curves.constraints.slack(&self.tables.0[0], &[]));
            let moves = curves.design.values(&change);
            self.at = self.likelihood.expand(self.at.etas.iter().zip(moves).map(|(eta, by)| eta + by).collect());
            self.shift(0, &change);
        }
    }

    /// The effective degrees of freedom.
    pub(crate) fn spent(&self) -> f64 {
        self.components.iter().map(|component| component.spent).sum()
    }

    /// Each row's curvature, averaged with the square of its gradient. A score test that divides by these stays honest
    /// where the noise is uneven, and no one outlier can pass it. A label has neither.
    pub(crate) fn robust_curvatures(&self) -> Vec<f32> {
        if self.likelihood.family == Family::Bernoulli {
            return self.at.curvatures.clone();
        }
        let square = |row: usize| f64::from(self.at.gradients[row]).powi(2) / self.likelihood.resampler.cases_in(row);
        let scale = self.at.information() / (0..self.rows.len()).map(square).sum::<f64>().max(f64::MIN_POSITIVE);
        self.at
            .curvatures
            .iter()
            .enumerate()
            .map(|(row, curvature)| curvature.midpoint((scale * square(row)) as f32))
            .collect()
    }
}

/// The most levels that a feature may have to be solved with the curves.
fn most_levels(margins: &[Arc<Margin>]) -> usize {
    let categorical = margins.iter().map(|margin| margin.axis()).filter(|axis| axis.knots.is_empty());
    let mut counts: Vec<usize> = categorical.map(|axis| axis.slots).collect();
    counts.sort_unstable();
    let fitting = (1..=counts.len()).take_while(|&first| counts[..first].iter().sum::<usize>() <= LEVELS_AT_ONCE);
    fitting.last().map_or(0, |first| counts[first - 1] - usize::from(counts.get(first) == Some(&counts[first - 1])))
}

/// The component of the intercept and these curves.
fn curves(encoder: &Encoder, margins: Vec<Arc<Margin>>, rows: &Rows) -> Result<Component> {
    let count = 1 + margins.iter().map(|margin| margin.axis().size()).sum::<usize>();
    if count > limits::PARAMETERS {
        return Err(Error::Spec(format!(
            "the model would have {count} parameters, and the limit is {}; use fewer features, bins or weak lists",
            limits::PARAMETERS
        )));
    }
    let terms = [Vec::new()].into_iter().chain(margins.into_iter().map(|margin| vec![margin]));
    Ok(Component::of_curves(encoder, Design::new(terms, rows.len())))
}

/// Sizes are ordered as their bits are, and integers are compared in vector lanes. NaNs are passed over.
fn largest_size(numbers: &[f32]) -> f32 {
    let bits = numbers.iter().map(|number| if number.is_nan() { 0 } else { number.abs().to_bits() as i32 });
    f32::from_bits(dispatch!(Level::new(), _ => bits.fold(0, i32::max)) as u32)
}

fn sum_of_products(first: &[f32], second: &[f32]) -> f64 {
    let of_chunk = |(first, second): (&[f32], &[f32])| first.iter().zip(second).map(|(a, b)| f64::from(a * b)).sum();
    first.par_chunks(CHUNK).zip(second.par_chunks(CHUNK)).map(of_chunk).collect::<Vec<f64>>().iter().sum()
}

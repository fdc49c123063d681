//! Pairwise interactions: small surfaces over two inputs, each shrunk toward the additive fit.
//!
//! They are fitted one at a time to what the other terms leave (backfitting), so the work grows with their number and
//! not with its cube.

mod grid;
mod margin;
mod price;
mod rises;
mod screen;
mod select;
mod surface;

use rand::rngs::ChaCha8Rng;

use super::curves::Curves;
use super::descent::Descent;
use super::design::Design;
use super::{Column, lost_precision};
use crate::Result;
use crate::encode::{Encoder, Rows};
use crate::lanes::Lanes;
use crate::model::Axis;
use grid::{Expansion, Grid};
pub(super) use margin::Input;
use rises::Rises;
use surface::{Candidate, Surface};

/// After the pairs are chosen. Usually there is none.
const MOST_SWEEPS: usize = 12;

/// The pooled fit of the pairs.
#[derive(Default)]
pub(super) struct Pairs {
    surfaces: Vec<Surface>,
    /// The cells of each.
    pub fits: Vec<Descent>,
}

impl Pairs {
    /// Fits the pairs that the spec asks for, and the curves again beside them.
    pub(crate) fn fit(encoder: &Encoder, rows: &Rows, curves: &mut Curves<'_>, seed: u64) -> Result<Self> {
        let (mut pairs, additive_dispersion) = (Self::default(), curves.likelihood.dispersion);
        match encoder.spec().pairs() {
            None => pairs.add_found(encoder, rows, curves, seed)?,
            Some([]) => {}
            Some(listed) => pairs.add_listed(encoder, rows, curves, listed)?,
        }
        // Where there is little noise, each sweep uncovers errors that the noise hid from the one before.
        let mut before = additive_dispersion;
        for _ in 0..MOST_SWEEPS {
            if curves.likelihood.dispersion > 0.9 * before {
                break;
            }
            before = curves.likelihood.dispersion;
            pairs.backfit(curves)?;
        }
        Ok(pairs)
    }

    /// The axes of each surface.
    pub(crate) fn axes(&self) -> impl Iterator<Item = Vec<Axis>> {
        self.grids().map(|(grid, _)| grid.margins.iter().map(|margin| margin.axis.clone()).collect())
    }

    fn grids(&self) -> impl Iterator<Item = (&Grid, &Descent)> {
        self.surfaces.iter().map(|surface| &surface.candidate.grid).zip(&self.fits)
    }

    /// A new surface of zeros, with its floors.
    fn start(&self, Candidate { grid, .. }: &Candidate, curves: &Curves<'_>) -> Descent {
        let mut fit = Descent::new(grid.cells(), grid.rising.len());
        Rises::new(&curves.design, self.grids()).set_floors(grid, &curves.fit.point, &mut fit);
        fit
    }

    /// Takes a new surface's first step.
    fn add(
        &mut self,
        candidate: Candidate,
        curves: &Curves<'_>,
        expansion: &Expansion,
        etas: &mut [f32],
    ) -> Result<()> {
        let mut fit = self.start(&candidate, curves);
        self.surfaces.push(candidate.step(&mut fit, expansion, etas).ok_or_else(lost_precision)?);
        self.fits.push(fit);
        Ok(())
    }

    /// One more step for each surface, and then for the curves.
    fn backfit(&mut self, curves: &mut Curves<'_>) -> Result<()> {
        self.sweep(curves)?;
        curves.refit_beside_pairs()
    }

    /// One more step for each surface. It leaves them with the curvature of the present fit and dispersion.
    pub(crate) fn sweep(&mut self, curves: &mut Curves<'_>) -> Result<()> {
        self.hand_to(curves);
        let (mut etas, mut rises) = (curves.etas(), Rises::new(&curves.design, self.grids()));
        for (Surface { candidate, .. }, fit) in std::mem::take(&mut self.surfaces).into_iter().zip(&mut self.fits) {
            curves.meter.advance(0)?;
            let expansion = candidate.grid.expand(&curves.likelihood.derivatives(&etas));
            rises.release(&candidate.grid, &curves.fit.point, fit);
            let surface = candidate.step(fit, &expansion, &mut etas).ok_or_else(lost_precision)?;
            rises.count(&surface.candidate.grid, fit);
            self.surfaces.push(surface);
        }
        self.hand_to(curves);
        Ok(())
    }

    /// Tells the curves what the surfaces add to each row, and how far they fall.
    fn hand_to(&self, curves: &mut Curves<'_>) {
        curves.offsets.fill(0.0);
        self.grids().for_each(|(grid, fit)| grid.add_values(&fit.point, &mut curves.offsets));
        curves.spent_elsewhere = self.surfaces.iter().map(|surface| surface.spent).sum();
        Rises::new(&curves.design, self.grids()).set_curve_floors(&curves.design, &mut curves.fit);
    }

    /// Refits each surface in turn for each lane's own row `gradients`, and sets the floors of the `curves` to suit.
    pub(crate) fn perturb(
        &self,
        design: &Design,
        curves: &mut Descent,
        gradients: &mut [Lanes],
        curvatures: &[f32],
        random: &mut ChaCha8Rng,
    ) -> Vec<Descent> {
        let (mut fits, mut rises) = (self.fits.clone(), Rises::new(design, self.grids()));
        for (surface, fit) in self.surfaces.iter().zip(&mut fits) {
            rises.release(&surface.candidate.grid, &curves.point, fit);
            surface.perturb(fit, gradients, curvatures, random);
            rises.count(&surface.candidate.grid, fit);
        }
        rises.set_curve_floors(design, curves);
        fits
    }

    /// Moves slope between the curves and the surfaces so that each rises by itself, as their sum already does.
    pub(crate) fn make_each_monotone(&self, curves: &mut [Column], fits: &mut [Descent]) {
        self.grids().zip(fits).for_each(|((grid, _), fit)| rises::hand_over(grid, &mut fit.point, curves));
    }
}

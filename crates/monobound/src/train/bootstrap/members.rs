//! The members: random perturbations of the pooled fit.
//!
//! Each adds noise to the rows' gradients, as other outcomes would (a wild bootstrap), and centres the penalties on its own
//! draw from the prior, which keeps the members apart where rows are few. It then takes one Newton step for each
//! component, within the constraints.

use faer::Mat;
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use super::pooled::Pooled;
use crate::Result;
use crate::ensemble::Output;
use crate::family::{Family, Link};
use crate::lanes::{LANES, Lanes};
use crate::model::Term;
use crate::model::term::Tap;
use crate::train::gam::{Component, Design, Projection, Sampler, Tables};

/// Vectors of members are fitted side by side only while they have at most this many unknowns in all, to bound memory.
const UNKNOWNS_AT_ONCE: usize = 1 << 19;
/// Over a shorter move of a row's η the likelihood is as good as quadratic.
const SHORT_MOVE: f32 = 0.5;

/// No member predicts over this many times the highest outcome or prediction, for any training row.
pub(super) const HEADROOM: f32 = 4.0;

pub(super) struct Perturber<'a> {
    pooled: &'a Pooled<'a>,
    /// For each component.
    tools: Vec<(Sampler<'a>, Projection<'a>)>,
}

impl<'a> Perturber<'a> {
    pub(crate) fn new(pooled: &'a Pooled<'a>) -> Result<Self> {
        let tools = pooled.components.par_iter().map(|component| Ok((component.sampler()?, component.projection())));
        Ok(Self { pooled, tools: tools.collect::<Result<_>>()? })
    }

    /// The model's terms, with the pooled fit as the central model.
    pub(crate) fn terms(&self, output: &Output, seed: u64) -> Result<Vec<Term>> {
        let (Pooled { components, tables, likelihood, meter, encoder, .. }, width) = (self.pooled, output.width());
        let smooths = || {
            components.iter().enumerate().flat_map(|(at, of)| of.design.smooths.iter().map(move |smooth| (at, smooth)))
        };
        let mut terms = Vec::from_iter(smooths().map(|(at, smooth)| {
            let central = tables.0[at][smooth.cells.clone()].to_vec();
            Term::new(smooth.axes(), central, vec![Lanes::default(); smooth.cells.len() * width])
        }));
        let spreads = self.spreads();
        let members = |&vector: &usize| {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            random.set_stream(vector as u64);
            let mut members =
                self.refit(&mut likelihood.resampler.noise(random.next_u64(), &spreads), &mut random, true)?;
            if likelihood.family.link_kind() == Link::Log {
                self.rein_in(&mut members);
            }
            meter.advance(1).map(|()| members)
        };
        let unknowns: usize = tables.0.iter().map(Vec::len).sum();
        for vectors in Vec::from_iter(0..width).chunks((UNKNOWNS_AT_ONCE / unknowns).max(1)) {
            let fitted = vectors.par_iter().with_max_len(1).map(members).collect::<Result<Vec<_>>>()?;
            for (&vector, members) in vectors.iter().zip(fitted) {
                // The spare lanes stay zero.
                let members = &members[..(output.members() - vector * LANES).min(LANES)];
                for (term, (at, smooth)) in terms.iter_mut().zip(smooths()) {
                    for (values, cell) in term.table.chunks_exact_mut(width).zip(smooth.cells.clone()) {
                        values[vector].0.iter_mut().zip(members).for_each(|(value, of)| *value = of.0[at][cell] as f32);
                    }
                }
            }
        }
        terms.iter_mut().for_each(|term| term.level_up(encoder.spec()));
        Ok(terms)
    }

    /// The standard deviations of each row's noise: of the part that its unit shares, and of its own.
    ///
    /// The first is its residual, which gives the sandwich covariance, and stays right under uneven noise and within
    /// groups. But a few residuals say little: in a level with no event they are all tiny, and under heavy tails one is
    /// huge. So the second is what the family expects, and the two are weighed by the credibility (Bühlmann, 1967) of the
    /// thinnest cell that the row lies in.
    fn spreads(&self) -> Vec<[f32; 2]> {
        let Pooled { components, at, likelihood, .. } = self.pooled;
        let [variance, fourth] = likelihood.resampler.moments_of_sum(|row| at.gradients[row].into());
        let scale = at.information() / variance.max(f64::MIN_POSITIVE);
        // The squared residuals of a cell with this much information are as uncertain as they are large.
        let thin = (scale * fourth / variance.max(f64::MIN_POSITIVE)) as f32;
        let mut least = vec![f32::INFINITY; at.gradients.len()];
        for Component { design, masses, .. } in components.iter().filter(|component| !component.design.is_surface()) {
            let masses: Vec<f32> = masses.iter().map(|&mass| mass as f32).chain([0.0]).collect();
            let mass =
                |Tap { cell, weights }| masses[cell as usize] * weights[0] + masses[cell as usize + 1] * weights[1];
            let thinnest = design.fold_rows(f32::INFINITY, |least, tap| least.min(mass(tap)), |least| least);
            least.iter_mut().zip(thinnest).for_each(|(least, mass)| *least = least.min(mass));
        }
        let spreads = |((mass, gradient), curvature): ((f32, &f32), &f32)| {
            let credibility = mass / (mass + thin).max(f32::MIN_POSITIVE);
            [
                ((f64::from(credibility) * scale).sqrt() * f64::from(*gradient)) as f32,
                ((1.0 - credibility) * curvature).sqrt(),
            ]
        };
        least.into_iter().zip(&at.gradients).zip(&at.curvatures).map(spreads).collect()
    }

    /// Sixteen sets of the rows' gradients as chance would leave them if the model's form were right. Each unit's is its
    /// own with a random sign, less what a refit takes up.
    pub(crate) fn residuals_by_chance(&self, random: &mut ChaCha8Rng) -> Result<Vec<Lanes>> {
        let mut gradients =
            self.pooled.likelihood.resampler.with_random_signs(random.next_u64(), &self.pooled.at.gradients);
        self.refit(&mut gradients, random, false).map(|_| gradients)
    }

    /// The fits for this `noise` in the rows' gradients, and for as many draws from the prior. Unless they `are_members`,
    /// the likelihood is taken to be quadratic, and the noise is left as the fits leave it.
    fn refit(&self, noise: &mut [Lanes], random: &mut ChaCha8Rng, are_members: bool) -> Result<Vec<Tables>> {
        let Pooled { components, tables, at, meter, likelihood, .. } = self.pooled;
        let mut fits = vec![tables.clone(); LANES];
        for (number, (component, (sampler, projection))) in components.iter().zip(&self.tools).enumerate() {
            meter.advance(0)?;
            let Component { design, covariance, constraints, .. } = component;
            let mut steps = -covariance.times_each((sampler(random) + widen(&design.scatter(noise))).as_ref());
            if are_members && likelihood.family != Family::Normal && !design.is_surface() {
                steps -= covariance.times_each(widen(&self.excess(design, &steps)).as_ref());
            }
            projection.apply(&mut steps, |lane| constraints.slack(&fits[lane].0[number], &fits[lane].0[0]));
            fits.iter_mut().enumerate().for_each(|(lane, fit)| fit.add(number, constraints, steps.col_as_slice(lane)));
            if !are_members || number + 1 < components.len() {
                design.gather(narrow(&steps), &at.curvatures, noise);
            }
        }
        Ok(fits)
    }

    /// Draws each member toward the pooled fit as far as keeps it on the scale of the data. Where a prediction is all but
    /// zero, so is the curvature, and a step cannot see how steep the likelihood becomes further up.
    fn rein_in(&self, members: &mut [Tables]) {
        let Pooled { components, tables, at, likelihood, .. } = self.pooled;
        let (mut moves, ones) = (vec![Lanes::default(); at.etas.len()], vec![1.0; at.etas.len()]);
        // A fall that the projection left is levelled in the end, which raises all that lies past it.
        for curves in members.iter_mut().map(|member| &mut member.0[0]) {
            components[0]
                .constraints
                .rising
                .iter()
                .for_each(|&[low, high]| curves[high] = curves[high].max(curves[low]));
        }
        for (number, (component, cells)) in components.iter().zip(&tables.0).enumerate() {
            let moved = |(cell, pooled): (usize, &f64)| {
                Lanes(std::array::from_fn(|lane| (members[lane].0[number][cell] - pooled) as f32))
            };
            component.design.gather(cells.iter().enumerate().map(moved).collect(), &ones, &mut moves);
        }
        let highest = libm::logf(likelihood.targets.iter().copied().fold(0.0, f32::max));
        let ceiling = at.etas.iter().copied().fold(highest, f32::max) + libm::logf(HEADROOM);
        let mut reach = [1.0_f32; LANES];
        for (Lanes(moves), eta) in moves.iter().zip(&at.etas) {
            reach.iter_mut().zip(moves).for_each(|(reach, by)| *reach = reach.max(by / (ceiling - eta)));
        }
        for (member, reach) in members.iter_mut().zip(reach) {
            let cells = member.0.iter_mut().flatten().zip(tables.0.iter().flatten());
            cells.for_each(|(cell, pooled)| *cell = pooled + (*cell - pooled) / f64::from(reach));
        }
    }

    /// The gradient that corrects these steps where the likelihood is far from quadratic, as in a level with few events.
    ///
    /// A move of δ becomes δ − κδ² / 6, where κ is the likelihood's skew: shorter toward its steep side, and longer toward
    /// the other. That matches the signed root of the deviance, and so the exact interval of a small count. The
    /// correction is kept from outgrowing the move.
    fn excess(&self, design: &Design, steps: &Mat<f64>) -> Vec<Lanes> {
        let Pooled { at, likelihood, .. } = self.pooled;
        design.round_trip(narrow(steps), SHORT_MOVE, |row, moves| {
            let (curvature, skew) = (at.curvatures[row], likelihood.family.skew(at.etas[row], likelihood.targets[row]));
            Lanes(moves.0.map(|by| curvature * skew * by * by / (6.0 + (skew * by).abs())))
        })
    }
}

fn widen(cells: &[Lanes]) -> Mat<f64> {
    Mat::from_fn(cells.len(), LANES, |cell, lane| cells[cell].0[lane].into())
}

fn narrow(cells: &Mat<f64>) -> Vec<Lanes> {
    (0..cells.nrows()).map(|cell| Lanes(std::array::from_fn(|lane| cells[(cell, lane)] as f32))).collect()
}

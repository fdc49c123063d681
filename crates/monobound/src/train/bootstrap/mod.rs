//! The default recipe: a monotone additive model with pairs (a GA²M), whose members' spread tracks the estimation error.
//!
//! The [`pooled`] fit finds the curves, their [`steps`] and the [`pairs`], and once it is balanced it is the central
//! model. Each of the [`members`] is a random perturbation of it, and [`form`] estimates the error that they all share.

mod form;
mod inputs;
mod members;
mod pairs;
mod pooled;
mod screen;
mod steps;
#[cfg(test)]
mod tests;

use super::gam::Likelihood;
use super::{balance, layout};
use crate::encode::{Encoder, Sample};
use crate::ensemble::Output;
use crate::model::Term;
use crate::progress::Meter;
use crate::resample::Resampler;
use crate::{Progress, Result};
use members::Perturber;
use pooled::Pooled;

/// The stages of the pooled fit that report progress.
const STAGES: usize = 3;

/// The terms, with the intercept first, and the form error.
pub(super) fn fit(
    encoder: &Encoder,
    Sample { rows, target }: &Sample,
    output: &Output,
    seed: u64,
    progress: &dyn Progress,
) -> Result<(Vec<Term>, f64)> {
    let meter = Meter::new(progress, STAGES + output.width());
    let resampler = Resampler::new(rows, target);
    let layouts = layout::curves(encoder, rows, target, resampler.evidence());
    let mut pooled = Pooled::new(encoder, rows, layouts, Likelihood::new(target, &resampler, output), &meter)?;
    pooled.add_steps()?;
    meter.advance(1)?;
    pooled.learn()?;
    meter.advance(1)?;
    pooled.add_pairs()?;
    pooled.finish()?;
    pooled.balance();
    meter.advance(1)?;

    let perturber = Perturber::new(&pooled)?;
    let (terms, form_error) = rayon::join(|| perturber.terms(output, seed), || form::error(&pooled, &perturber));
    let mut terms = terms?;
    balance::balance(&mut terms[0], &pooled.at.etas, target, resampler.wild(), output);
    Ok((terms, form_error?))
}

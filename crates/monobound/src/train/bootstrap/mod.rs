//! The default recipe: a monotone additive model with pairs (a GA²M), whose members' spread tracks the estimation error.
//!
//! The [`pooled`] fit finds the curves, their [`steps`] and the [`pairs`], and once it is balanced it is the central
//! model. Each of the [`members`] is a random perturbation of it, and [`form`] estimates the error that they all share.
//! Beside them runs the trial of [`trees`].

mod form;
mod inputs;
mod lack_of_fit;
mod members;
mod pairs;
mod pooled;
mod screen;
mod steps;
#[cfg(test)]
mod tests;

use super::gam::Likelihood;
use super::trees::Trial;
use super::{Fitted, balance, layout};
use crate::encode::{Encoder, Sample};
use crate::ensemble::Output;
use crate::progress::Meter;
use crate::resample::Resampler;
use crate::{Progress, Result};
use form::Misspecification;
use members::Perturber;
use pooled::Pooled;

/// The stages of the pooled fit that report progress.
const STAGES: usize = 3;

pub(super) fn fit(
    encoder: &Encoder,
    Sample { rows, target }: &Sample,
    output: &Output,
    seed: u64,
    progress: &dyn Progress,
) -> Result<Fitted> {
    let meter = Meter::new(progress, STAGES + output.width());
    let resampler = Resampler::new(rows, target);
    let layouts = layout::curves(encoder, rows, target, resampler.evidence());
    let fit_pooled = |likelihood, stage: usize| {
        let mut pooled = Pooled::new(encoder, rows, layouts.clone(), likelihood, &meter)?;
        pooled.add_steps()?;
        meter.advance(stage)?;
        pooled.learn_in_full()?;
        meter.advance(stage)?;
        pooled.add_pairs()?;
        pooled.finish()?;
        pooled.balance();
        meter.advance(stage).map(|()| pooled)
    };
    let pooled = fit_pooled(Likelihood::new(target, &resampler, output), 1)?;

    let resample = || -> Result<_> {
        let perturber = Perturber::new(&pooled)?;
        let (terms, form) =
            rayon::join(|| perturber.terms(output, seed), || Misspecification::new(&pooled, &perturber));
        Ok((terms?, form?))
    };
    let sums = &pooled.at.etas;
    let trial = Trial { encoder, rows, likelihood: &pooled.likelihood, sums, meter: &meter };
    let refit = |likelihood| Ok(fit_pooled(likelihood, 0)?.at.etas);
    let (trees, members) = rayon::join(|| trial.run(|likelihood| pooled.sums_under(likelihood), refit), resample);
    let ((mut terms, form), (boosted, boosted_sums)) = (members?, trees?.unzip());
    let weight = boosted.as_ref().map_or(1.0, |own| own.weight);
    balance::balance(&mut terms[0], weight, boosted_sums.as_ref().unwrap_or(sums), target, resampler.wild(), output);
    let (form_error, leverage) = form.allowance(boosted.as_ref());
    Ok(Fitted { terms, boosted, form_error, leverage: Some(leverage) })
}

//! The source paper's recipe: appendices B and D.1 of "Towards Certainty: Exploiting Monotonicity with Fast Marching
//! Methods to Reduce Predictive Uncertainty".
//!
//! Each member is a sum of networks with one hidden layer of four sigmoid neurons. It has its own random start and its
//! own shuffles of the same rows. Minibatches first train it with no constraint; rising penalties then push it to be
//! monotone on a grid. Penalties prove nothing, so the model keeps the networks as tables, projected onto the
//! constraints and certified like any other.
//!
//! The members differ only by the optimiser's noise, so their variance understates the estimation error. This recipe
//! is for comparing with the paper; decide real cases with the default one.

mod constraints;
mod descent;
mod kernel;
mod plan;
mod smooth;
mod tables;
#[cfg(test)]
mod tests;
mod weak;

use rayon::prelude::*;

pub use smooth::{History, Input, Member, Network, Neuron, Smooth};

use super::{FitOptions, Recipe};
use crate::data::Batch;
use crate::encode::{Encoder, Sample};
use crate::ensemble::Output;
use crate::lanes::LANES;
use crate::model::{Model, Term};
use crate::progress::Meter;
use crate::{Error, Progress, Result, Spec};
use descent::{Descent, Problem};
use plan::Plan;
use tables::Tables;

/// Fits the model that [`Model::fit`] gives under [`Recipe::Paper`], and also returns the networks behind it.
///
/// # Errors
/// Those of [`Model::fit`], and [`Error::Option`] when the options name another recipe.
pub fn fit(spec: &Spec, batch: &Batch<'_>, options: &FitOptions, progress: &dyn Progress) -> Result<(Model, History)> {
    if options.recipe != Recipe::Paper {
        return Err(Error::Option(format!("only the paper recipe has smooth networks; got {}", options.recipe)));
    }
    let mut history = History::default();
    let model = Model::fit_by(spec, batch, options, |encoder, sample, output| {
        let terms;
        (terms, history) = train(encoder, sample.clone(), output, options.seed, progress)?;
        Ok(terms.into())
    })?;
    Ok((model, history))
}

pub(super) fn train(
    encoder: &Encoder,
    sample: Sample,
    output: &Output,
    seed: u64,
    progress: &dyn Progress,
) -> Result<(Vec<Term>, History)> {
    let plan = Plan::new(encoder, &sample.rows)?;
    let tables = Tables::new(encoder, &plan);
    let problem = Problem::new(&plan, sample, output)?;
    let members = output.members();
    let width = members.div_ceil(LANES);
    let meter = Meter::new(progress, width * descent::EPOCHS);

    let train_vector = |vector: usize| {
        let mut descent = Descent::new(&problem, seed, vector * LANES..members.min((vector + 1) * LANES));
        let pretraining_epochs = descent.pretrain(&meter)?;
        let pretrained = descent.weights.clone();
        let penalty_epochs = descent.penalise(&tables, &meter)?;
        let mut cells = tables.tabulate(&descent.weights);
        let moved = tables.project(encoder.spec(), &mut cells);
        let record = |lane: usize| Member {
            pretraining_epochs: pretraining_epochs[lane],
            penalty_epochs: penalty_epochs[lane],
            mended: moved[lane],
            pretrained: Smooth::new(&plan, &pretrained, lane),
            penalised: Smooth::new(&plan, &descent.weights, lane),
        };
        let records: Vec<_> = (0..pretraining_epochs.len()).map(record).collect();
        Ok(((descent.weights[plan::INTERCEPT], cells), records))
    };
    let vectors = (0..width).into_par_iter().map(train_vector).collect::<Result<Vec<_>>>()?;
    let (vectors, records): (Vec<_>, Vec<_>) = vectors.into_iter().unzip();
    let (intercepts, cells): (Vec<_>, Vec<_>) = vectors.into_iter().unzip();

    let mut terms = vec![Term::of_members(Vec::new(), intercepts)];
    terms.extend(tables.terms(encoder, &cells));
    Ok((terms, History { networks: plan.networks, members: records.into_iter().flatten().collect() }))
}

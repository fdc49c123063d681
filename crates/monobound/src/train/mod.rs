//! Fitting a model to a table.

mod bootstrap;
mod layout;
pub mod paper;

use crate::choice::choice;
use crate::data::Batch;
use crate::encode::{Encoder, Sample};
use crate::model::{Link, Model, Term, Training};
use crate::spec::{Spec, Task};
use crate::{Error, Progress, Result, limits};

choice! {
    /// How the members are trained.
    Recipe, "recipe" {
        /// Monotone by construction, each member on its own reweighting of the rows.
        Bootstrap = "bootstrap",
        /// The source paper's: sigmoid networks on the same rows, made monotone by penalties. See [`paper`].
        Paper = "paper",
    }
}

impl Recipe {
    /// The number of members, unless another is asked for.
    pub fn default_members(self) -> usize {
        match self {
            // With fewer, a wide search finds points where they agree by luck.
            Self::Bootstrap => 96,
            Self::Paper => 10,
        }
    }
}

/// How to fit.
#[derive(Clone, Debug, Default)]
pub struct FitOptions {
    /// The number of members. `None` is the [recipe's default](Recipe::default_members).
    pub members: Option<usize>,
    /// The same data, spec and seed give the same model, at any number of threads.
    pub seed: u64,
    /// How the members are trained.
    pub recipe: Recipe,
}

impl Model {
    /// Fits an ensemble that obeys the spec. The work runs on the current rayon thread pool.
    ///
    /// # Errors
    /// [`Error::Data`] when the batch does not suit the spec, [`Error::Option`] when an option is out of range, and
    /// [`Error::Cancelled`] when `progress` asks to stop.
    pub fn fit(spec: &Spec, batch: &Batch<'_>, options: &FitOptions, progress: &dyn Progress) -> Result<Self> {
        Self::fit_by(spec, batch, options, |encoder, sample, link, members| match options.recipe {
            Recipe::Bootstrap => bootstrap::fit(encoder, sample, link, members, options.seed, progress),
            Recipe::Paper => Ok(paper::train(encoder, sample, link, members, options.seed, progress)?.0),
        })
    }

    /// Checks and encodes the input, has `train` make the terms, and certifies them.
    fn fit_by(
        spec: &Spec,
        batch: &Batch<'_>,
        options: &FitOptions,
        train: impl FnOnce(&Encoder, Sample, Link, usize) -> Result<Vec<Term>>,
    ) -> Result<Self> {
        let FitOptions { members, seed, recipe } = *options;
        let members = members.unwrap_or(recipe.default_members());
        if !(2..=limits::MEMBERS).contains(&members) {
            return Err(Error::Option(format!("members must be from 2 to {}; got {members}", limits::MEMBERS)));
        }
        let (encoder, sample) = Encoder::fit(spec, batch)?;
        let (target_mean, target_variance) = sample.target.moments();
        let link = link(spec, &sample, target_mean, target_variance)?;
        let labels = sample.target.labels.clone();
        let training = Training { recipe, seed, rows: sample.rows.len(), labels, target_mean, target_variance };
        let terms = train(&encoder, sample, link, members)?;
        Self::certified(encoder, link, members, terms, training).map_err(|problem| {
            Error::in_table(format!("the fit failed ({problem}); look for extreme values or weights"))
        })
    }
}

fn link(spec: &Spec, sample: &Sample, mean: f64, variance: f64) -> Result<Link> {
    sample.target.require_spread(spec)?;
    Ok(match spec.task() {
        Task::Classification => Link::Logistic,
        Task::Regression => Link::Linear { offset: mean, scale: variance.sqrt() },
    })
}

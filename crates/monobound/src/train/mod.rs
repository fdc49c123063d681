//! Fitting a model to a table.

mod balance;
mod bootstrap;
mod contradiction;
mod gam;
mod layout;
pub mod paper;
mod relevance;
mod residuals;
mod trees;
mod unconstrained;
mod warning;

pub use contradiction::Contradiction;
pub use warning::Warning;

use crate::data::Batch;
use crate::encode::{Encoder, PopulationSample, Sample};
use crate::ensemble::{Ensemble, Leverage, Output, Policy, PolicySample};
pub use crate::ensemble::{Mean, Recipe, Training, Trees};
use crate::family::Link;
use crate::model::cohorts::Cohorts;
use crate::model::{Boosted, Model, Term};
use crate::resample::wild_rows;
use crate::spec::Spec;
use crate::{Champion, Error, Progress, Result, limits};
use residuals::Residuals;

/// How to fit.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FitOptions {
    /// The number of members. `None` is 96, or 10 for the paper recipe.
    pub members: Option<usize>,
    /// The same data, spec and seed give the same model, at any number of threads.
    pub seed: u64,
    /// How the members are trained.
    pub recipe: Recipe,
    /// A booster whose own prediction is to be the mean. The members, fitted as ever, give the doubt.
    pub champion: Option<Champion>,
}

/// What a recipe makes.
struct Fitted {
    /// With the intercept first.
    terms: Vec<Term>,
    boosted: Option<Boosted>,
    form_error: f64,
    leverage: Option<Leverage>,
}

impl From<Vec<Term>> for Fitted {
    fn from(terms: Vec<Term>) -> Self {
        Self { terms, boosted: None, form_error: 0.0, leverage: None }
    }
}

impl Model {
    /// Fits an ensemble that obeys the spec. The work runs on the current rayon thread pool.
    ///
    /// # Errors
    /// [`Error::Data`] when the batch does not suit the spec, [`Error::Option`] when an option is out of range, or
    /// for a champion that does not suit the spec or cannot be proven to obey it; a [`Violation`](crate::outside::Violation) for
    /// one that breaks it; and [`Error::Cancelled`] when `progress` asks to stop.
    pub fn fit(spec: &Spec, batch: &Batch<'_>, options: &FitOptions, progress: &dyn Progress) -> Result<Self> {
        Self::fit_by(spec, batch, options, |encoder, sample, output| match options.recipe {
            Recipe::Bootstrap => bootstrap::fit(encoder, sample, output, options.seed, progress),
            Recipe::Paper => Ok(paper::train(encoder, sample.clone(), output, options.seed, progress)?.0.into()),
        })
    }

    /// Checks and encodes the input, has `train` make the model, and certifies it.
    fn fit_by(
        spec: &Spec,
        batch: &Batch<'_>,
        options: &FitOptions,
        train: impl FnOnce(&Encoder, &Sample, &Output) -> Result<Fitted>,
    ) -> Result<Self> {
        let FitOptions { members, seed, recipe, ref champion } = *options;
        let members = members.unwrap_or(recipe.default_members());
        if !(2..=limits::MEMBERS).contains(&members) {
            return Err(Error::Option(format!("members must be from 2 to {}; got {members}", limits::MEMBERS)));
        }
        if recipe == Recipe::Paper && spec.pairs().is_some_and(|pairs| !pairs.is_empty()) {
            return Err(Error::Option("the paper recipe fits no `interactions`; make the pairs `groves`".into()));
        }
        if recipe == Recipe::Paper && champion.is_some() {
            return Err(Error::Option("the paper recipe predicts with its members, and so takes no champion".into()));
        }
        if recipe == Recipe::Paper && spec.offset().is_some() {
            return Err(Error::Option("the paper recipe takes no `offset`; use the default recipe".into()));
        }
        let (encoder, sample) = match recipe {
            Recipe::Bootstrap => Encoder::fit(spec, batch)?,
            Recipe::Paper => Encoder::fit_as_in_paper(spec, batch)?,
        };
        let (target_mean, target_variance) = sample.target.moments();
        sample.target.require_spread(spec)?;
        let (champion, wider) = champion.as_ref().map(|it| it.adopt(&encoder, &sample.rows)).transpose()?.unzip();
        // The paper's recipe follows wild values, and the default one leaves them out.
        let wild = if recipe == Recipe::Paper { Vec::new() } else { wild_rows(&sample.target) };
        let (mean, variance) = sample.target.standard_moments(&wild);
        let output = Output::new(spec.family(), spec.family().standardise(mean, variance), members, recipe.mean());
        let labels = sample.target.labels.clone();
        let rows = sample.rows.len();
        let (policy_sample, cohort_rows) = (PolicySample::new(&sample), Cohorts::sample(&sample));
        let population = PopulationSample::new(&sample);
        let shift = sample.target.shift_to_population();
        let Fitted { mut terms, mut boosted, form_error, leverage } = train(&encoder, &sample, &output)?;
        let training =
            Training { recipe, seed, rows, labels, target_mean, target_variance, form_error, leverage, matter: None };
        terms[0].shift(shift, &output);
        terms.extend(spec.offset().map(|at| Term::of_offset(at, sample.target.mean_offset(), &output)));
        boosted.iter_mut().for_each(|own| own.follow(shift));
        let model = Self::certify(wider.unwrap_or(encoder), output, terms, training)
            .and_then(|model| model.with_trees(boosted, champion));
        let model = model.map_err(|problem| {
            Error::in_table(format!("the fit failed ({problem}); look for extreme values or weights"))
        })?;
        let model = if spec.family().link_kind() == Link::Log { model.with_exposures_of(&sample) } else { model };
        let review = || {
            let own_fit = model.own_fit();
            own_fit.iter().try_for_each(|own| Residuals::of_sample(own, sample.clone())?.check(&wild))?;
            let residuals = Residuals::of_sample(&model, sample)?;
            // Where the test has no step to take, the model does not say. Nor does the test see what trees make of a feature.
            let matter = || model.trees().is_none().then(|| residuals.features_that_matter().ok()).flatten();
            let (matter, checked) = rayon::join(matter, || residuals.check(&wild));
            checked.map(|()| matter)
        };
        let summarise = || -> Result<_> {
            let cohorts = Cohorts::new(&cohort_rows, model.means(&cohort_rows)?.into_iter());
            let population = population.summary(model.encoder(), model.means(&population.rows)?.into_iter());
            Ok((Policy::fit(&model, recipe.rule(), &policy_sample)?, cohorts, population))
        };
        let (matter, summaries) = rayon::join(review, summarise);
        let (model, (policy, cohorts, population)) = (model.with_features_that_matter(matter?), summaries?);
        let model = model.with_cohorts(Some(cohorts)).and_then(|model| model.with_population(Some(population)));
        model.map_err(Error::in_table)?.with_policy(policy)
    }
}

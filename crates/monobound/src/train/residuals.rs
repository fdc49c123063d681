//! A fitted model's predictions for rows whose outcomes are known, as the checks after a fit need them.

use rayon::prelude::*;

use super::gam::{Expansion, Likelihood};
use crate::data::Batch;
use crate::encode::{Rows, Sample, Target};
use crate::ensemble::{Additive, Ensemble};
use crate::resample::Resampler;
use crate::{Model, Result};

/// Rows scored at a time.
const CHUNK: usize = 512;

/// The rows of a batch that have any weight.
pub(super) struct Residuals<'a> {
    pub model: &'a Model,
    pub rows: Rows,
    pub target: Target,
    pub resampler: Resampler,
    /// The model's prediction for each row, as it was sampled.
    pub means: Vec<f64>,
}

/// Rows that were sampled by outcome have other odds than the population, which the model predicts for.
fn means_as_sampled(model: &Model, rows: &Rows, target: &Target) -> Result<Vec<f64>> {
    let (family, shift) = (model.spec().family(), target.shift_to_population());
    let as_sampled = |mean: f64| if shift == 0.0 { mean } else { family.inverse(family.link(mean) - shift) };
    let mut means = vec![0.0; rows.len()];
    means.par_chunks_mut(CHUNK).enumerate().try_for_each(|(chunk, means)| -> Result<()> {
        let values = rows.values[chunk * CHUNK * rows.width..][..means.len() * rows.width].to_vec();
        let points = Rows { values, width: rows.width };
        means.iter_mut().zip(model.means(&points)?).for_each(|(to, mean)| *to = as_sampled(mean));
        Ok(())
    })?;
    Ok(means)
}

impl<'a> Residuals<'a> {
    pub(crate) fn new(model: &'a Model, batch: &Batch<'_>, target: Target) -> Result<Self> {
        let rows = model.encoder().read(batch)?.encode();
        Self::of_sample(model, Sample { rows, target }.without_weightless_rows())
    }

    pub(crate) fn of_sample(model: &'a Model, Sample { rows, target }: Sample) -> Result<Self> {
        let (means, resampler) =
            rayon::join(|| means_as_sampled(model, &rows, &target), || Resampler::new(&rows, &target));
        Ok(Self { model, resampler, rows, target, means: means? })
    }

    /// The likelihood around the model's terms, without any trees.
    pub(crate) fn expand(&self) -> Result<Expansion> {
        let of_terms =
            self.model.trees().map(|_| means_as_sampled(&self.model.without_trees(), &self.rows, &self.target));
        let of_terms = of_terms.transpose()?;
        let means = of_terms.as_ref().unwrap_or(&self.means);
        let output = self.model.output();
        let mut likelihood = Likelihood::new(&self.target, &self.resampler, output);
        let mut at = likelihood.expand(means.par_iter().map(|&mean| output.constant_sum(mean) as f32).collect());
        likelihood.estimate_dispersion(&mut at, 0.0);
        Ok(at)
    }
}

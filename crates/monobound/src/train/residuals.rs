//! A fitted model's predictions for rows whose outcomes are known, as the checks after a fit need them.

use rayon::prelude::*;

use crate::data::Batch;
use crate::encode::{Rows, Target};
use crate::ensemble::{Additive, Ensemble, Measure};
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
    /// The model's prediction for each row.
    pub means: Vec<f64>,
}

impl<'a> Residuals<'a> {
    pub(crate) fn new(model: &'a Model, batch: &Batch<'_>, mut target: Target) -> Result<Self> {
        let mut rows = model.encoder().read(batch)?.encode();
        target.drop_weightless_rows(&mut rows);
        let mut means = vec![0.0; rows.len()];
        means.par_chunks_mut(CHUNK).enumerate().try_for_each(|(chunk, means)| -> Result<()> {
            let mut scores = Vec::new();
            let points = Rows::gather(rows.width, rows.iter().skip(chunk * CHUNK).take(CHUNK));
            model.score(&points, Measure::Variance, &mut scores)?;
            means.iter_mut().zip(scores).for_each(|(mean, score)| *mean = score.mean);
            Ok(())
        })?;
        Ok(Self { model, resampler: Resampler::new(&rows, &target), rows, target, means })
    }

    /// For each row, the first derivative of its log likelihood in η, and minus the expected second.
    pub(crate) fn scores_and_curvatures(&self) -> (Vec<f64>, Vec<f64>) {
        let (family, (offset, scale)) = (self.model.output().family(), self.model.output().offset_and_scale());
        let standard = |value: f64| ((value - offset) / scale) as f32;
        // Rows that were sampled by outcome have other odds than the population, which the model predicts for.
        let shift = self.target.shift_to_population();
        let as_sampled = |mean: f64| if shift == 0.0 { mean } else { family.inverse(family.link(mean) - shift) };
        let means: Vec<f32> = self.means.iter().map(|&mean| standard(as_sampled(mean))).collect();
        let targets: Vec<f32> = self.target.values.iter().copied().map(standard).collect();
        let dispersion = self.resampler.dispersion(family, &means, &targets, 0.0);
        let derivatives = |((&mean, &target), &weight): ((&f32, &f32), &f32)| {
            let weight = f64::from(weight) / dispersion;
            (-weight * family.gradient_at(mean.into(), target.into()), weight * f64::from(family.curvature(mean, 1.0)))
        };
        means.iter().zip(&targets).zip(self.resampler.weights()).map(derivatives).unzip()
    }
}

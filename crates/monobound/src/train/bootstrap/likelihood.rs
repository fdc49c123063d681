//! The rows' part of the objective, and its derivatives in each row's sum of terms η.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use rayon::prelude::*;

use crate::encode::Target;
use crate::ensemble::Output;
use crate::family::Family;
use crate::lanes::{LANES, Lanes};
use crate::resample::Resampler;

/// Rows that one thread takes at a time.
pub(super) const CHUNK: usize = 8192;

/// Σ w ℓ(y, η) / φ.
#[derive(Clone)]
pub(super) struct Likelihood<'a> {
    pub family: Family,
    /// Standardised.
    pub targets: Vec<f32>,
    pub resampler: &'a Resampler,
    pub dispersion: f64,
}

/// The first and second derivative of each row's part, with its weight and the dispersion.
#[derive(Clone)]
pub(super) struct Derivatives {
    pub gradients: Vec<f32>,
    pub curvatures: Vec<f32>,
}

impl<'a> Likelihood<'a> {
    pub(crate) fn new(target: &Target, resampler: &'a Resampler, output: &Output) -> Self {
        let (offset, scale) = output.offset_and_scale();
        // A row of next to no weight can lie any number of standard deviations out, and must not overflow.
        let targets = target.values.iter().map(|value| ((value - offset) / scale).clamp(-1e9, 1e9) as f32).collect();
        Self { family: output.family(), targets, resampler, dispersion: 1.0 }
    }

    pub(crate) fn derivatives(&self, etas: &[f32]) -> Derivatives {
        let (family, scale) = (self.family, self.dispersion.recip() as f32);
        let (mut gradients, mut curvatures) = (etas.to_vec(), vec![0.0; etas.len()]);
        let chunks = gradients.par_chunks_mut(CHUNK).zip(curvatures.par_chunks_mut(CHUNK));
        let rows = self.targets.par_chunks(CHUNK).zip(self.resampler.weights().par_chunks(CHUNK));
        chunks.zip(rows).for_each(|((gradients, curvatures), (targets, weights))| {
            self.to_means(gradients);
            for ((gradient, curvature), (&target, &weight)) in
                gradients.iter_mut().zip(curvatures).zip(targets.iter().zip(weights))
            {
                let mean = *gradient;
                *curvature = family.curvature(mean, scale * weight);
                *gradient = scale * weight * family.gradient_at(mean.into(), target.into()) as f32;
            }
        });
        Derivatives { gradients, curvatures }
    }

    /// The gradients of sixteen rows from `first` on. Past the last row they are zero.
    #[inline(always)]
    pub(crate) fn gradients<S: Simd>(&self, simd: S, first: usize, etas: [f32; LANES]) -> [f32; LANES] {
        let of_rows = |values: &[f32]| f32x16::from_fn(simd, |lane| values.get(first + lane).copied().unwrap_or(0.0));
        let gradients = self.family.gradient(simd, f32x16::load_array(simd, etas), of_rows(&self.targets));
        (gradients * of_rows(self.resampler.weights()) / self.dispersion as f32).to_array()
    }

    /// Estimates φ from a fit with `spent` degrees of freedom.
    pub(crate) fn estimate_dispersion(&mut self, mut etas: Vec<f32>, spent: f64) {
        self.to_means(&mut etas);
        self.dispersion = self.resampler.dispersion(self.family, &etas, &self.targets, spent);
    }

    fn to_means(&self, etas: &mut [f32]) {
        dispatch!(Level::new(), simd => {
            let (whole, rest) = etas.as_chunks_mut::<LANES>();
            for etas in whole {
                self.family.inverse_each(simd, f32x16::load_array_ref(simd, etas)).store_array(etas);
            }
            for eta in rest {
                *eta = self.family.inverse_each(simd, f32x16::splat(simd, *eta))[0];
            }
        });
    }

    /// For each row, lane k holds the share of it that lies in fold k.
    pub(crate) fn fold_shares(&self, folds: usize, seed: u64) -> Vec<Lanes> {
        let mut lanes = vec![Lanes::default(); self.targets.len()];
        let shares = self.resampler.folds(folds, seed);
        for (row, lanes) in lanes.iter_mut().enumerate() {
            lanes.0.iter_mut().zip(&shares).for_each(|(lane, shares)| *lane = shares[row]);
        }
        lanes
    }

    /// Turns each row's weight in each lane into its gradient there.
    pub(crate) fn reweigh(&self, derivatives: &Derivatives, mut weights: Vec<Lanes>) -> Vec<Lanes> {
        for ((lanes, gradient), own) in weights.iter_mut().zip(&derivatives.gradients).zip(self.resampler.weights()) {
            let per_weight = gradient / own.max(f32::MIN_POSITIVE);
            lanes.0 = lanes.0.map(|weight| weight * per_weight);
        }
        weights
    }
}

impl Derivatives {
    /// The total curvature: one over the sampling variance of a shift in every row's η.
    pub(crate) fn information(&self) -> f64 {
        self.curvatures.iter().copied().map(f64::from).sum()
    }
}

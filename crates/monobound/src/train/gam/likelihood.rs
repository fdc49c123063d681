//! The rows' part of the objective, and its derivatives in each row's sum of terms η.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use rayon::prelude::*;

use super::CHUNK;
use crate::encode::Target;
use crate::ensemble::Output;
use crate::family::Family;
use crate::lanes::LANES;
use crate::resample::Resampler;

/// The dispersion is kept large enough that the information is at most this. A smaller standard error would drown in the
/// rounding of the tables, which are in single precision.
const MOST_INFORMATION: f64 = 1e9;
/// A row of next to no weight can lie any number of standard deviations out, and must not overflow.
const LARGEST_TARGET: f64 = 1e9;

/// Σ w ℓ(y, η) / φ, a quasi-likelihood.
#[derive(Clone)]
pub(in crate::train) struct Likelihood<'a> {
    pub family: Family,
    pub resampler: &'a Resampler,
    /// Standardised.
    pub targets: Vec<f32>,
    /// Zero for a wild value.
    pub weights: Vec<f32>,
    /// The best η for a model with no features.
    pub constant: f64,
    /// Each row's offset, less the mean one and in units of η. Empty when there is none.
    pub offsets: Vec<f32>,
    pub dispersion: f64,
    /// That of a model with no features.
    null_dispersion: f64,
}

/// The likelihood around some η: each row's first and second derivative, with its weight and the dispersion.
#[derive(Clone)]
pub(in crate::train) struct Expansion {
    pub etas: Vec<f32>,
    pub gradients: Vec<f32>,
    pub curvatures: Vec<f32>,
}

impl<'a> Likelihood<'a> {
    /// With the dispersion of a model with no features.
    pub(crate) fn new(target: &Target, resampler: &'a Resampler, output: &Output) -> Self {
        let ((offset, scale), family) = (output.offset_and_scale(), output.family());
        let standard = |value: &f64| ((value - offset) / scale).clamp(-LARGEST_TARGET, LARGEST_TARGET) as f32;
        let (targets, mut weights) = (target.values.iter().map(standard).collect(), resampler.weights().to_vec());
        resampler.wild().iter().for_each(|&row| weights[row] = 0.0);
        let constant = output.constant_sum(target.moments_without(resampler.wild()).0);
        let centre = target.mean_offset();
        let offsets = target.offsets.iter().flatten().map(|own| ((own - centre) / output.link_unit()) as f32).collect();
        let mut likelihood =
            Self { family, resampler, targets, weights, constant, offsets, dispersion: 1.0, null_dispersion: 1.0 };
        let mut null = likelihood.without_features();
        // That of a standardised normal target is 1, whatever the weights.
        if !matches!(family, Family::Normal | Family::Bernoulli) {
            likelihood.null_dispersion =
                resampler.variance_if_independent(|row| null.gradients[row].into()) / null.information();
        }
        likelihood.estimate_dispersion(&mut null, 1.0);
        likelihood
    }

    /// Around the constant and the offsets.
    pub(crate) fn without_features(&self) -> Expansion {
        let mut etas = vec![self.constant as f32; self.targets.len()];
        etas.iter_mut().zip(&self.offsets).for_each(|(eta, offset)| *eta += offset);
        self.expand(etas)
    }

    /// What the terms make of each row's η: all of it but the offset.
    pub(crate) fn learned(&self, etas: &[f32]) -> Vec<f32> {
        let mut sums = etas.to_vec();
        sums.iter_mut().zip(&self.offsets).for_each(|(sum, offset)| *sum -= offset);
        sums
    }

    pub(crate) fn expand(&self, etas: Vec<f32>) -> Expansion {
        let (mut gradients, mut curvatures) = (vec![0.0; etas.len()], vec![0.0; etas.len()]);
        let chunks = gradients.par_chunks_mut(CHUNK).zip(curvatures.par_chunks_mut(CHUNK));
        chunks.enumerate().for_each(|(chunk, (gradients, curvatures))| {
            let runs = gradients.chunks_mut(LANES).zip(curvatures.chunks_mut(LANES));
            dispatch!(Level::new(), simd => for ((gradients, curvatures), first) in runs.zip((chunk * CHUNK..).step_by(LANES)) {
                let weights = load(simd, &self.weights[first..]) / self.dispersion as f32;
                let [gradient, curvature] =
                    self.family.derivatives(simd, load(simd, &etas[first..]), load(simd, &self.targets[first..]));
                store(gradient * weights, gradients);
                store(curvature * weights, curvatures);
            });
        });
        Expansion { etas, gradients, curvatures }
    }

    /// Each row's curvature if its outcome were its prediction: the Fisher information.
    pub(crate) fn expected_curvatures(&self, at: &Expansion) -> Vec<f32> {
        let excess = match self.family {
            Family::Gamma => 1.0,
            Family::Tweedie { power } => power as f32 - 1.0,
            _ => 0.0,
        };
        at.curvatures.iter().zip(&at.gradients).map(|(own, gradient)| (own + excess * gradient).max(0.0)).collect()
    }

    /// Estimates φ from a fit with `spent` degrees of freedom, and rescales its expansion to suit.
    pub(crate) fn estimate_dispersion(&mut self, at: &mut Expansion, spent: f64) {
        let (before, information) = (self.dispersion, self.dispersion * at.information());
        let gradient = |row: usize| before * f64::from(at.gradients[row]);
        let estimate = self.resampler.dispersion(self.family, gradient, information, self.null_dispersion, spent);
        self.dispersion = estimate.max(information / MOST_INFORMATION).max(f64::from(f32::MIN_POSITIVE).sqrt());
        if self.dispersion != before {
            *at = self.expand(std::mem::take(&mut at.etas));
        }
    }
}

impl Expansion {
    /// The total curvature: one over the sampling variance of a shift in every row's η.
    pub(crate) fn information(&self) -> f64 {
        self.curvatures.iter().copied().map(f64::from).sum()
    }
}

/// Up to sixteen numbers, and then zeros.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32]) -> f32x16<S> {
    match values.first_chunk() {
        Some(values) => f32x16::load_array_ref(simd, values),
        None => f32x16::from_fn(simd, |lane| values.get(lane).copied().unwrap_or(0.0)),
    }
}

#[inline(always)]
fn store<S: Simd>(vector: f32x16<S>, values: &mut [f32]) {
    match values.first_chunk_mut() {
        Some(values) => vector.store_array(values),
        None => values.copy_from_slice(&vector.to_array()[..values.len()]),
    }
}

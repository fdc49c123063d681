//! The distribution of the target, with its link: all that fitting, scoring and searching know of either.
//!
//! A member's sum of terms is its linear predictor η, and its prediction is μ = g⁻¹(η). Both are on the scale of the
//! [standardised](Family::standardise) target. Every method matches exhaustively, so a new family does not compile
//! until it has all of them.

mod envelope;

use std::ops::RangeInclusive;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

pub(crate) use envelope::Envelope;

use crate::lanes::sigmoid;

/// The distribution of the target given the features, with its link.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Family {
    /// One of two labels, under the logit link.
    Bernoulli,
    /// Any quantity, under the identity link.
    Normal,
}

impl Family {
    /// The link g, which takes a prediction to the scale on which terms add up.
    pub fn link(self, mean: f64) -> f64 {
        match self {
            Self::Bernoulli => libm::log(mean / (1.0 - mean)),
            Self::Normal => mean,
        }
    }

    /// The inverse of the link.
    pub fn inverse(self, eta: f64) -> f64 {
        match self {
            Self::Bernoulli => 1.0 / (1.0 + libm::exp(-eta)),
            Self::Normal => eta,
        }
    }

    /// The values that a prediction can take.
    pub fn range(self) -> RangeInclusive<f64> {
        match self {
            Self::Bernoulli => 0.0..=1.0,
            Self::Normal => f64::MIN..=f64::MAX,
        }
    }

    /// The offset and the scale that standardise a target with these moments.
    pub(crate) fn standardise(self, mean: f64, variance: f64) -> (f64, f64) {
        match self {
            Self::Bernoulli => (0.0, 1.0),
            Self::Normal => (mean, variance.sqrt()),
        }
    }

    /// The inverse of the link for sixteen members, the same to the bit on every CPU.
    #[inline(always)]
    pub(crate) fn inverse_each<S: Simd>(self, simd: S, eta: f32x16<S>) -> f32x16<S> {
        match self {
            Self::Bernoulli => sigmoid(simd, eta),
            Self::Normal => eta,
        }
    }

    /// dμ/dη at a prediction, and the relative growth of that slope for each unit of η.
    #[inline(always)]
    pub(crate) fn slope(self, mean: f32) -> (f32, f32) {
        match self {
            Self::Bernoulli => (mean * (1.0 - mean), 1.0 - 2.0 * mean),
            Self::Normal => (1.0, 0.0),
        }
    }

    /// A band around a line that holds the inverse link for every η from `low` to `high`.
    #[inline(always)]
    pub(crate) fn envelope<S: Simd>(self, simd: S, low: f32x16<S>, high: f32x16<S>, mask: f32x16<S>) -> Envelope {
        match self {
            Self::Bernoulli => Envelope::of_sigmoid(simd, low, high, mask),
            Self::Normal => Envelope::of_identity(mask),
        }
    }

    /// The derivative in η of a row's loss, which is half its unit deviance.
    #[inline(always)]
    pub(crate) fn gradient<S: Simd>(self, simd: S, eta: f32x16<S>, target: f32) -> f32x16<S> {
        match self {
            Self::Bernoulli | Self::Normal => self.inverse_each(simd, eta) - target,
        }
    }

    /// The [`gradient`](Self::gradient), from one prediction.
    pub(crate) fn gradient_at(self, mean: f64, target: f64) -> f64 {
        match self {
            Self::Bernoulli | Self::Normal => mean - target,
        }
    }

    /// The expected second derivative in η of the loss of a row with this prediction and weight.
    #[inline(always)]
    pub(crate) fn curvature(self, mean: f32, weight: f32) -> f32 {
        match self {
            Self::Bernoulli => weight * mean * (1.0 - mean),
            Self::Normal => weight,
        }
    }

    /// Whether the [`curvature`](Self::curvature) is the same for every prediction.
    pub(crate) fn has_constant_curvature(self) -> bool {
        match self {
            Self::Bernoulli => false,
            Self::Normal => true,
        }
    }

    /// The dispersion φ in Var(y) = φ V(μ), if the family fixes it. Otherwise it is the mean [`pearson`](Self::pearson).
    pub(crate) fn dispersion(self) -> Option<f64> {
        match self {
            Self::Bernoulli => Some(1.0),
            Self::Normal => None,
        }
    }

    /// The squared Pearson residual, (y − μ)² / V(μ).
    pub(crate) fn pearson(self, mean: f32, target: f32) -> f32 {
        let variance = match self {
            Self::Bernoulli => mean * (1.0 - mean),
            Self::Normal => 1.0,
        };
        (mean - target).powi(2) / variance
    }
}

//! The distribution of the target, with its link: all that fitting, scoring and searching know of either.
//!
//! A member's sum of terms is its linear predictor η, and its prediction is μ = g⁻¹(η). Both are on the scale of the
//! [standardised](Family::standardise) target. Every method matches exhaustively, so a new family does not compile
//! until it has all of them.
//!
//! The families under the log link are quasi-likelihoods: they assume only that Var(y) = φ μᵖ, with the dispersion φ
//! taken from the data. So is the fractional family, with Var(y) = φ μ (1 − μ).

mod envelope;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

pub(crate) use envelope::Envelope;

use crate::lanes::{EXP_LIMIT, exp, sigmoid};

/// The distribution of the target given the features, with its link.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Family {
    /// One of two labels, under the logit link.
    Bernoulli,
    /// Shares from 0 to 1, under the logit link (Papke and Wooldridge, 1996).
    Fractional,
    /// Any quantity, under the identity link.
    Normal,
    /// Counts, under the log link. The variance grows with the mean.
    Poisson,
    /// Positive amounts, under the log link. The variance grows with the square of the mean.
    Gamma,
    /// Amounts that are often zero, under the log link.
    Tweedie {
        /// The variance grows with this power of the mean, which lies between 1 and 2.
        power: f64,
    },
}

/// The scale on which a model's terms add up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// Log odds.
    Logit,
    /// The target's own.
    Identity,
    /// The logarithm of the prediction, so that the terms' effects multiply.
    Log,
}

impl Link {
    /// What a difference on its scale is in.
    pub(crate) fn units(self) -> &'static str {
        match self {
            Self::Logit => "log odds",
            Self::Identity => "the target's units",
            Self::Log => "logarithms",
        }
    }
}

impl Family {
    /// The default power: halfway between Poisson and gamma, and near what claims usually show.
    pub(crate) const TWEEDIE_POWER: f64 = 1.5;

    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bernoulli => "bernoulli",
            Self::Fractional => "fractional",
            Self::Normal => "normal",
            Self::Poisson => "poisson",
            Self::Gamma => "gamma",
            Self::Tweedie { .. } => "tweedie",
        }
    }

    /// Which link it has.
    pub fn link_kind(self) -> Link {
        match self {
            Self::Bernoulli | Self::Fractional => Link::Logit,
            Self::Normal => Link::Identity,
            Self::Poisson | Self::Gamma | Self::Tweedie { .. } => Link::Log,
        }
    }

    /// The link g, which takes a prediction to the scale on which terms add up.
    pub(crate) fn link(self, mean: f64) -> f64 {
        match self.link_kind() {
            Link::Logit => libm::log(mean / (1.0 - mean)),
            Link::Identity => mean,
            Link::Log => libm::log(mean),
        }
    }

    /// The inverse of the link.
    pub(crate) fn inverse(self, eta: f64) -> f64 {
        match self.link_kind() {
            Link::Logit => 1.0 / (1.0 + libm::exp(-eta)),
            Link::Identity => eta,
            Link::Log => libm::exp(eta),
        }
    }

    /// A prediction, moved by this much on the scale of the link.
    pub(crate) fn shifted(self, mean: f64, by: f64) -> f64 {
        // Going through the link and back would move it in its last bit.
        if by == 0.0 { mean } else { self.inverse(self.link(mean) + by) }
    }

    /// The values that a prediction can take.
    pub fn range(self) -> RangeInclusive<f64> {
        match self.link_kind() {
            Link::Logit => 0.0..=1.0,
            Link::Identity => f64::MIN..=f64::MAX,
            Link::Log => 0.0..=f64::MAX,
        }
    }

    /// The variance function V in Var(y) = φ V(μ).
    pub(crate) fn variance(self, mean: f64) -> f64 {
        match self {
            Self::Bernoulli | Self::Fractional => mean * (1.0 - mean),
            Self::Normal => 1.0,
            Self::Poisson => mean,
            Self::Gamma => mean * mean,
            Self::Tweedie { power } => libm::pow(mean, power),
        }
    }

    /// The unit deviance: twice the log likelihood that is lost by predicting `mean` rather than `target` itself.
    pub(crate) fn deviance(self, mean: f64, target: f64) -> f64 {
        // y ln(y / μ), which tends to zero with y.
        let entropy = |y: f64, mu: f64| if y == 0.0 { 0.0 } else { y * libm::log(y / mu) };
        match self {
            Self::Bernoulli | Self::Fractional => 2.0 * (entropy(target, mean) + entropy(1.0 - target, 1.0 - mean)),
            Self::Normal => (target - mean).powi(2),
            Self::Poisson => 2.0 * (entropy(target, mean) - target + mean),
            Self::Gamma => 2.0 * (libm::log(mean / target) + target / mean - 1.0),
            Self::Tweedie { power } => {
                let (one, two) = (1.0 - power, 2.0 - power);
                2.0 * (libm::pow(target, two) / (one * two) + libm::pow(mean, one) * (mean / two - target / one))
            }
        }
    }

    /// Why a number cannot be an outcome of this family, and what to do about it.
    pub(crate) fn refuse(self, target: f64) -> Option<&'static str> {
        match self {
            Self::Bernoulli | Self::Normal => None,
            Self::Fractional => (!self.range().contains(&target))
                .then_some("takes shares from 0 to 1; correct it, or divide percentages by 100"),
            Self::Gamma if target == 0.0 => Some("takes positive amounts only; use \"tweedie\", or remove such rows"),
            Self::Poisson | Self::Gamma | Self::Tweedie { .. } => {
                (target < 0.0).then_some("takes no negative target; correct it, or use \"normal\"")
            }
        }
    }

    /// The offset and the scale that standardise a target with these moments.
    pub(crate) fn standardise(self, mean: f64, variance: f64) -> (f64, f64) {
        match self.link_kind() {
            Link::Logit => (0.0, 1.0),
            Link::Identity => (mean, variance.sqrt()),
            Link::Log => (0.0, mean),
        }
    }

    /// The inverse of the link for sixteen members, the same to the bit on every CPU.
    #[inline(always)]
    pub(crate) fn inverse_each<S: Simd>(self, simd: S, eta: f32x16<S>) -> f32x16<S> {
        match self.link_kind() {
            Link::Logit => sigmoid(simd, eta),
            Link::Identity => eta,
            Link::Log => exp(simd, eta),
        }
    }

    /// dμ/dη at a prediction, and the relative growth of that slope for each unit of η.
    #[inline(always)]
    pub(crate) fn slope(self, mean: f32) -> (f32, f32) {
        match self.link_kind() {
            Link::Logit => (mean * (1.0 - mean), 1.0 - 2.0 * mean),
            Link::Identity => (1.0, 0.0),
            Link::Log => (mean, 1.0),
        }
    }

    /// A band around a line that holds the inverse link for every η from `low` to `high`.
    #[inline(always)]
    pub(crate) fn envelope<S: Simd>(self, simd: S, low: f32x16<S>, high: f32x16<S>, mask: f32x16<S>) -> Envelope {
        match self.link_kind() {
            Link::Logit => Envelope::of_sigmoid(simd, low, high, mask),
            Link::Identity => Envelope::of_identity(mask),
            Link::Log => Envelope::of_exponential(simd, low, high, mask),
        }
    }

    /// The first and second derivative in η of a row's loss, which is half its unit deviance. The second is positive, so
    /// the loss is convex.
    #[inline(always)]
    pub(crate) fn derivatives<S: Simd>(self, simd: S, eta: f32x16<S>, target: f32x16<S>) -> [f32x16<S>; 2] {
        let mean = self.inverse_each(simd, eta);
        match self {
            Self::Bernoulli | Self::Fractional => [mean - target, mean * (-mean + 1.0)],
            Self::Normal => [mean - target, f32x16::splat(simd, 1.0)],
            Self::Poisson => [mean - target, mean],
            Self::Gamma => [-target / mean + 1.0, target / mean],
            Self::Tweedie { power } => {
                let (up, down) = (2.0 - power as f32, power as f32 - 1.0);
                let (rising, falling) = (exp(simd, eta * up), exp(simd, eta * -down) * target);
                [rising - falling, rising * up + falling * down]
            }
        }
    }

    /// The third derivative of that loss over the second. It lies between −1 and 1.
    pub(crate) fn skew(self, eta: f32, target: f32) -> f32 {
        match self {
            Self::Bernoulli | Self::Fractional => -libm::tanhf(eta / 2.0),
            Self::Normal => 0.0,
            Self::Poisson => 1.0,
            Self::Gamma => -1.0,
            Self::Tweedie { power } => {
                let (up, down) = (2.0 - power as f32, power as f32 - 1.0);
                let of_mean = up * libm::expf(eta.clamp(-EXP_LIMIT, EXP_LIMIT));
                (up * of_mean - down * down * target) / (of_mean + down * target)
            }
        }
    }

    /// The dispersion φ in Var(y) = φ V(μ), if the family fixes it. Real counts are overdispersed, so Poisson does not.
    pub(crate) fn dispersion(self) -> Option<f64> {
        match self {
            Self::Bernoulli => Some(1.0),
            Self::Fractional | Self::Normal | Self::Poisson | Self::Gamma | Self::Tweedie { .. } => None,
        }
    }
}

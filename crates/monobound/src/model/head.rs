//! From each member's sum of terms to the ensemble's mean and uncertainty.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::lanes::{LANES, Lanes, sigmoid};
use crate::search::{Measure, Score};

/// How a member's sum of terms becomes its prediction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Link {
    /// The sum is the log odds.
    Logistic,
    /// The sum is the target, standardised.
    Linear {
        /// The prediction at a sum of zero.
        offset: f64,
        /// What one unit of the sum adds. Always positive.
        scale: f64,
    },
}

/// The link and the number of members.
#[derive(Clone, Debug)]
pub struct Head {
    link: Link,
    members: usize,
    /// 1 in each member's lane, and 0 in the spare ones.
    mask: Vec<Lanes>,
}

impl Head {
    /// The head of an ensemble of at least two members.
    pub fn new(link: Link, members: usize) -> Self {
        Self { link, members, mask: Lanes::pack(&vec![1.0; members]).collect() }
    }

    /// The link.
    pub fn link(&self) -> Link {
        self.link
    }

    /// The number of members.
    pub fn members(&self) -> usize {
        self.members
    }

    /// How many vectors hold one number for each member.
    pub fn width(&self) -> usize {
        self.members.div_ceil(LANES)
    }

    pub(crate) fn mask(&self) -> &[Lanes] {
        &self.mask
    }

    /// Scores one point from its members' sums, which it overwrites with their predictions.
    #[inline(always)]
    pub(crate) fn score<S: Simd>(&self, simd: S, sums: &mut [Lanes], measure: Measure) -> Score {
        let logit_variance = if measure == Measure::LogitVariance { Some(self.moments(simd, sums).1) } else { None };
        let (offset, scale) = match self.link {
            Link::Linear { offset, scale } => (offset, scale),
            Link::Logistic => {
                for sum in sums.iter_mut() {
                    sum.store(sigmoid(simd, sum.load(simd)));
                }
                (0.0, 1.0)
            }
        };
        let (mean, variance) = self.moments(simd, sums);
        let variance = scale * scale * f64::from(variance);
        Score {
            mean: offset + scale * f64::from(mean),
            variance,
            uncertainty: logit_variance.map_or(variance, f64::from),
        }
    }

    /// The mean over the members.
    #[inline(always)]
    pub(crate) fn mean<S: Simd>(&self, simd: S, values: &[Lanes]) -> f32 {
        let mut total = f32x16::splat(simd, 0.0);
        for (value, mask) in values.iter().zip(&self.mask) {
            total += value.load(simd) * mask.load(simd);
        }
        total.reduce_sum() / self.members as f32
    }

    /// The mean over the members, and their variance with divisor M − 1.
    #[inline(always)]
    pub(crate) fn moments<S: Simd>(&self, simd: S, values: &[Lanes]) -> (f32, f32) {
        let mean = self.mean(simd, values);
        let mut squares = f32x16::splat(simd, 0.0);
        for (value, mask) in values.iter().zip(&self.mask) {
            let deviation = (value.load(simd) - mean) * mask.load(simd);
            squares += deviation * deviation;
        }
        (mean, squares.reduce_sum() / (self.members - 1) as f32)
    }
}

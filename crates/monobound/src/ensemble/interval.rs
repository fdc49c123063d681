//! A point's interval, from order statistics of its members on the scale of the link.
//!
//! Every member is monotone, and so is each order statistic; the mean ± z standard deviations would not be. The truth
//! is taken to be one more draw like the M members, and so lies under the k-th lowest with probability k / (M + 1).

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};
use statrs::function::erf::erfc_inv;

use super::{Ensemble, Output, Policy};
use crate::lanes::{LANES, Lanes, transpose};

/// The value that a standard normal variable stays under with this probability.
pub(crate) fn normal_quantile(probability: f64) -> f64 {
    -std::f64::consts::SQRT_2 * erfc_inv(2.0 * probability)
}

/// The mean and the standard deviation of the training rows' sums less any offset, each weighted by its information.
///
/// A sum far from those is an extrapolation, where an error of form goes unnoticed. So half of that error is taken to lie
/// in the level of the sums, and half in their slope about this centre, as in the band around a calibration line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Leverage {
    /// It is counted from the members' average intercept, and so follows a shift of the model's level.
    pub centre: f64,
    pub spread: f64,
}

/// Evenly spaced quantiles of the standard normal distribution.
pub(super) fn normal_scores(count: usize) -> Vec<f64> {
    (0..count).map(|rank| normal_quantile((rank as f64 + 0.5) / count as f64)).collect()
}

/// The members in the order of a Fibonacci lattice, which is unrelated to their own.
pub(super) fn lattice(count: usize) -> Vec<usize> {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    let place = |member: &usize| ((*member as f64 + 0.5) * GOLDEN_RATIO).fract();
    let mut members = Vec::from_iter(0..count);
    members.sort_by(|a, b| place(a).total_cmp(&place(b)));
    members
}

/// How to get the two ends of an interval from the members' values.
#[derive(Clone, Debug)]
pub struct Quantiles {
    /// An end is the value of this rank from its own side, counted from 0, …
    pub rank: usize,
    /// … moved by this share of the way to the next one inward, …
    pub fraction: f32,
    /// … and then outward by this much.
    pub margin: f64,
    /// For the error of form that all share, each member is first multiplied by its slope, which is not negative, …
    pub slopes: Vec<f64>,
    /// … and its offset is added. Both are fixed normal quantiles.
    pub offsets: Vec<f64>,
}

impl Quantiles {
    /// For the policy's level. `form_error` is on the scale of the link, of which `unit` is one unit of the members'
    /// values.
    pub(crate) fn new(ensemble: &dyn Ensemble, policy: &Policy, members: usize, form_error: f64, unit: f64) -> Self {
        let (tail, count) = ((1.0 - policy.level.unwrap_or(0.0)) / 2.0, members as f64);
        let place = tail * (count + 1.0) - 1.0;
        // Too few members cannot reach the level, and extrapolating from two of them would not be monotone.
        let margin = if place < 0.0 { reach(tail, count) * policy.spread(ensemble).hypot(form_error) } else { 0.0 };
        let kept = ensemble.certified().map(|model| &model.additive().output().normal_scores[..]);
        let scores = kept.filter(|kept| kept.len() == members).map_or_else(|| normal_scores(members), <[f64]>::to_vec);
        Self {
            rank: place.max(0.0) as usize,
            fraction: place.max(0.0).fract() as f32,
            margin: margin / unit,
            slopes: vec![1.0; members],
            offsets: scores.into_iter().map(|score| form_error / unit * score).collect(),
        }
    }

    /// With half of the offsets' variance moved to the slopes, for a model with this `intercept`. The slopes follow the
    /// [`lattice`], and so are unrelated to the offsets.
    pub(crate) fn tilted(mut self, Leverage { centre, spread }: Leverage, intercept: f64, output: &Output) -> Self {
        self.offsets.iter_mut().for_each(|offset| *offset *= std::f64::consts::FRAC_1_SQRT_2);
        for (&member, quantile) in output.lattice.iter().zip(self.offsets.clone()) {
            self.slopes[member] = (1.0 + quantile / spread).max(0.0);
            self.offsets[member] += (1.0 - self.slopes[member]) * (intercept + centre);
        }
        self
    }

    /// For one point, whose sums have a `known` part that the slopes are to leave as it is.
    pub(crate) fn sparing(mut self, known: f64) -> Self {
        self.offsets.iter_mut().zip(&self.slopes).for_each(|(offset, slope)| *offset += (1.0 - slope) * known);
        self
    }

    /// The ends for one point. `values` are left in any order.
    pub(crate) fn ends(&self, values: &mut [f64]) -> [f64; 2] {
        for ((value, slope), offset) in values.iter_mut().zip(&self.slopes).zip(&self.offsets) {
            *value = *value * slope + offset;
        }
        values.sort_unstable_by(f64::total_cmp);
        let (last, fraction) = (values.len() - 1 - self.rank, f64::from(self.fraction));
        let between = |outer: usize, inner: usize| (1.0 - fraction) * values[outer] + fraction * values[inner];
        [between(self.rank, self.rank + 1) - self.margin, between(last, last - 1) + self.margin]
    }

    /// The [`ends`](Self::ends) for up to sixteen points, with a point in each lane. The slopes leave the `known` part of
    /// each as it is. `kept` is working space.
    #[inline(always)]
    pub(super) fn ends_each<S: Simd>(
        &self,
        simd: S,
        points: &[Lanes],
        known: f32x16<S>,
        kept: &mut Vec<[Lanes; 2]>,
    ) -> [f32x16<S>; 2] {
        kept.clear();
        kept.resize(self.rank + 2, [Lanes([f32::INFINITY; LANES]), Lanes([f32::NEG_INFINITY; LANES])]);
        let width = self.offsets.len().div_ceil(LANES);
        for (vector, (slopes, offsets)) in self.slopes.chunks(LANES).zip(self.offsets.chunks(LANES)).enumerate() {
            let mut tile = [f32x16::splat(simd, 0.0); LANES];
            for (members, point) in tile.iter_mut().zip(points.chunks_exact(width)) {
                *members = point[vector].load(simd);
            }
            // An insertion sort without branches, which keeps only the few lowest and highest.
            for ((&member, &slope), &offset) in transpose(tile).iter().zip(slopes).zip(offsets) {
                let [mut low, mut high] = [(member - known) * slope as f32 + offset as f32; 2];
                for [lowest, highest] in kept.iter_mut() {
                    let (least, greatest) = (lowest.load(simd), highest.load(simd));
                    lowest.store(least.min(low));
                    highest.store(greatest.max(high));
                    (low, high) = (least.max(low), greatest.min(high));
                }
            }
        }
        let ([low, high], [next_low, next_high]) = (kept[self.rank], kept[self.rank + 1]);
        let (own, next, margin) = (1.0 - self.fraction, self.fraction, self.margin as f32);
        [
            low.load(simd) * own + next_low.load(simd) * next - margin + known,
            high.load(simd) * own + next_high.load(simd) * next + margin + known,
        ]
    }
}

/// How many standard deviations beyond the greatest of `count` normal draws one more draw passes with probability `tail`.
fn reach(tail: f64, count: f64) -> f64 {
    // The greatest is about normal too. Its mean is Blom's approximation, and its variance is a fit to tables of it.
    let (mean, variance) = (normal_quantile((count - 0.375) / (count + 0.25)), 1.0 / (1.0 + 0.85 * libm::log(count)));
    (normal_quantile(1.0 - tail) * (1.0 + variance).sqrt() - mean).max(0.0)
}

//! From the sums of terms to the ensemble's mean and uncertainty.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::interval::{lattice, normal_scores};
use super::{Mean, Measure, Quantiles, Score};
use crate::family::{Family, Link};
use crate::lanes::{EXP_LIMIT, LANES, Lanes, sum_each};

/// Sums of terms, point by point. A part that is not wanted is left empty.
pub struct Sums<'a> {
    /// The central model's.
    pub(crate) central: &'a mut [f64],
    /// The members', in [`Output::width`] vectors for each point.
    pub(crate) members: &'a mut [Lanes],
}

/// How sums become predictions: offset + scale × the inverse link of a sum.
#[derive(Clone, Debug)]
pub struct Output {
    family: Family,
    offset: f64,
    scale: f64,
    mean: Mean,
    members: usize,
    /// 1 in each member's lane, and 0 in the spare ones.
    mask: Vec<Lanes>,
    /// What every interval needs. These take longer to work out than a few rows take to score.
    pub(super) normal_scores: Vec<f64>,
    pub(super) lattice: Vec<usize>,
}

impl Output {
    /// For at least two members. `offset` and `scale` undo the standardising of the target.
    pub(crate) fn new(family: Family, (offset, scale): (f64, f64), members: usize, mean: Mean) -> Self {
        let mask = Lanes::pack(&vec![1.0; members]).collect();
        Self {
            family,
            offset,
            scale,
            mean,
            members,
            mask,
            normal_scores: normal_scores(members),
            lattice: lattice(members),
        }
    }

    pub(crate) fn family(&self) -> Family {
        self.family
    }

    pub(crate) fn mean(&self) -> Mean {
        self.mean
    }

    pub(crate) fn offset_and_scale(&self) -> (f64, f64) {
        (self.offset, self.scale)
    }

    /// The sum that predicts this mean: the best for a member that knows no feature.
    pub(crate) fn constant_sum(&self, mean: f64) -> f64 {
        self.limited(self.family.link((mean - self.offset) / self.scale))
    }

    /// The sum whose prediction is the inverse link of this number.
    pub(crate) fn sum_of_linked(&self, linked: f64) -> f64 {
        match self.family.link_kind() {
            Link::Logit => linked,
            Link::Identity => (linked - self.offset) / self.scale,
            Link::Log => linked - libm::log(self.scale),
        }
    }

    /// The number of members.
    pub(crate) fn members(&self) -> usize {
        self.members
    }

    /// How many vectors hold one number for each member.
    pub(crate) fn width(&self) -> usize {
        self.members.div_ceil(LANES)
    }

    pub(crate) fn mask(&self) -> &[Lanes] {
        &self.mask
    }

    /// What the central model predicts from its sum.
    #[inline(always)]
    pub(crate) fn prediction(&self, sum: f64) -> f64 {
        self.offset + self.scale * self.family.inverse(self.limited(sum))
    }

    /// Within the range over which the inverse link is not flat.
    #[inline(always)]
    fn limited(&self, sum: f64) -> f64 {
        let limit = if self.family.link_kind() == Link::Identity { f64::INFINITY } else { f64::from(EXP_LIMIT) };
        sum.clamp(-limit, limit)
    }

    /// Scores one point from the central model's sum and the members', which it overwrites with their predictions.
    #[inline(always)]
    pub(crate) fn score<S: Simd>(&self, simd: S, central: f64, sums: &mut [Lanes], measure: Measure) -> Score {
        let logit_variance = if measure == Measure::LogitVariance { Some(self.moments(simd, sums).1) } else { None };
        self.predict(simd, sums);
        self.rescale(central, self.moments(simd, sums), logit_variance)
    }

    /// Appends the [`score`](Self::score) of each of many points.
    #[inline(always)]
    pub(crate) fn score_each<S: Simd>(&self, simd: S, sums: Sums<'_>, measure: Measure, scores: &mut Vec<Score>) {
        let is_logit = measure == Measure::LogitVariance;
        for (central, sums) in sums.central.chunks(LANES).zip(sums.members.chunks_mut(LANES * self.width())) {
            let logit_variances = if is_logit { self.moments_each(simd, sums).1 } else { [0.0; LANES] };
            self.predict(simd, sums);
            let (means, variances) = self.moments_each(simd, sums);
            let score = |at: usize| {
                self.rescale(central[at], (means[at], variances[at]), is_logit.then_some(logit_variances[at]))
            };
            scores.extend((0..central.len()).map(score));
        }
    }

    /// Appends the interval of each of many points, from the members' `sums` and the part of them that is `known`. With
    /// `trees`, its ends are multiplied by a weight, and each point's own number is added.
    #[inline(always)]
    pub(crate) fn interval_each<S: Simd>(
        &self,
        simd: S,
        (sums, known): (&[Lanes], &[f64]),
        by: &Quantiles,
        trees: Option<(f64, &[f64])>,
        intervals: &mut Vec<[f64; 2]>,
    ) {
        let mut kept = Vec::new();
        for (vector, sums) in sums.chunks(LANES * self.width()).enumerate() {
            let known = f32x16::from_fn(simd, |lane| known[vector * LANES + lane] as f32);
            let [mut lower, mut upper] = by.ends_each(simd, sums, known, &mut kept);
            if let Some((weight, boosts)) = trees {
                let boosts = f32x16::from_fn(simd, |lane| boosts[vector * LANES + lane] as f32);
                (lower, upper) = (lower * weight as f32 + boosts, upper * weight as f32 + boosts);
            }
            let ends =
                [self.family.inverse_each(simd, lower).to_array(), self.family.inverse_each(simd, upper).to_array()];
            let interval = |at: usize| ends.map(|end| self.offset + self.scale * f64::from(end[at]));
            intervals.extend((0..sums.len() / self.width()).map(interval));
        }
    }

    /// What one unit of a member's sum is on the scale of the link.
    pub(crate) fn link_unit(&self) -> f64 {
        match self.family.link_kind() {
            Link::Logit | Link::Log => 1.0,
            Link::Identity => self.scale,
        }
    }

    /// Turns sums into predictions of the standardised target.
    #[inline(always)]
    fn predict<S: Simd>(&self, simd: S, sums: &mut [Lanes]) {
        for sum in sums {
            sum.store(self.family.inverse_each(simd, sum.load(simd)));
        }
    }

    #[inline(always)]
    fn rescale(&self, central: f64, (average, variance): (f32, f32), logit_variance: Option<f32>) -> Score {
        let (offset, scale) = self.offset_and_scale();
        // Far out, the log link is flat and all members are equal. They cannot agree more closely than rounding, though.
        let rounding = if self.family.link_kind() == Link::Log { f64::from(average * f32::EPSILON) } else { 0.0 };
        let variance = scale * scale * f64::from(variance).max(rounding * rounding);
        Score {
            mean: match self.mean {
                Mean::Central => self.prediction(central),
                Mean::Average => offset + scale * f64::from(average),
            },
            variance,
            uncertainty: logit_variance.map_or(variance, |of_sums| self.link_unit().powi(2) * f64::from(of_sums)),
        }
    }

    /// The mean over the members, and their variance with divisor M − 1.
    #[inline(always)]
    pub(crate) fn moments<S: Simd>(&self, simd: S, values: &[Lanes]) -> (f32, f32) {
        let mean = self.total(simd, values).reduce_sum() / self.members as f32;
        (mean, self.squares(simd, values, mean).reduce_sum() / (self.members - 1) as f32)
    }

    /// The [`moments`](Self::moments) of each of up to sixteen points.
    #[inline(always)]
    pub(crate) fn moments_each<S: Simd>(&self, simd: S, points: &[Lanes]) -> ([f32; LANES], [f32; LANES]) {
        let width = self.mask.len();
        let mut parts = [f32x16::splat(simd, 0.0); LANES];
        for (part, values) in parts.iter_mut().zip(points.chunks_exact(width)) {
            *part = self.total(simd, values);
        }
        let means = (sum_each(parts) / self.members as f32).to_array();
        for ((part, values), &mean) in parts.iter_mut().zip(points.chunks_exact(width)).zip(&means) {
            *part = self.squares(simd, values, mean);
        }
        (means, (sum_each(parts) / (self.members - 1) as f32).to_array())
    }

    #[inline(always)]
    fn total<S: Simd>(&self, simd: S, values: &[Lanes]) -> f32x16<S> {
        let mut total = f32x16::splat(simd, 0.0);
        for (value, mask) in values.iter().zip(&self.mask) {
            total += value.load(simd) * mask.load(simd);
        }
        total
    }

    #[inline(always)]
    fn squares<S: Simd>(&self, simd: S, values: &[Lanes], mean: f32) -> f32x16<S> {
        let mut squares = f32x16::splat(simd, 0.0);
        for (value, mask) in values.iter().zip(&self.mask) {
            let deviation = (value.load(simd) - mean) * mask.load(simd);
            squares += deviation * deviation;
        }
        squares
    }
}

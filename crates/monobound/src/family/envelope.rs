//! Lines that enclose an inverse link over an interval. They make the search's relaxation linear.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::lanes::{EXP_LIMIT, Lanes, exp, ln, sigmoid};

/// Added to every error, for the rounding of the search's sums.
const MARGIN: f32 = 2e-6;

/// For each member, slope × η + intercept, give or take `error`. All are zero in the lanes that `mask` leaves out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Envelope {
    pub slope: Lanes,
    pub intercept: Lanes,
    pub error: Lanes,
}

impl Envelope {
    /// Around η itself.
    #[inline(always)]
    pub(crate) fn of_identity<S: Simd>(mask: f32x16<S>) -> Self {
        let mut envelope = Self::default();
        envelope.slope.store(mask);
        envelope.error.store(mask * MARGIN);
        envelope
    }

    /// Around the sigmoid's chord from `low` to `high`.
    #[inline(always)]
    pub(super) fn of_sigmoid<S: Simd>(simd: S, low: f32x16<S>, high: f32x16<S>, mask: f32x16<S>) -> Self {
        let (at_low, at_high) = (sigmoid(simd, low), sigmoid(simd, high));
        let slope = ((at_high - at_low) / (high - low).max(1e-4)).max(1e-12).min(0.25);
        // The gap between the sigmoid and a line is extreme at an end, or where their slopes are equal: at ±`turn`.
        let root = (slope * -4.0 + 1.0).sqrt() + 1.0;
        let turn = ln(root * root / (slope * 4.0));
        let gaps = (at_low - slope * low, at_high - slope * high);
        let (mut least, mut greatest) = (gaps.0.min(gaps.1), gaps.0.max(gaps.1));
        for (turn, at_turn) in [(turn, root * 0.5), (-turn, root * -0.5 + 1.0)] {
            let gap = (low.simd_lt(turn) & turn.simd_lt(high)).select(at_turn - slope * turn, gaps.0);
            (least, greatest) = (least.min(gap), greatest.max(gap));
        }
        Self::between(slope, [least, greatest], f32x16::splat(simd, MARGIN), mask)
    }

    /// Around the exponential's chord from `low` to `high`.
    #[inline(always)]
    pub(super) fn of_exponential<S: Simd>(simd: S, low: f32x16<S>, high: f32x16<S>, mask: f32x16<S>) -> Self {
        let (at_low, at_high) = (exp(simd, low), exp(simd, high));
        let slope = ((at_high - at_low) / (high - low).max(1e-4)).max(at_low).min(at_high);
        // The curve is convex up to the limit past which it is flat. So its gap from a line is greatest at an end or at
        // that limit, and least at the upper end or where their slopes are equal: at `turn`.
        let turn = ln(slope);
        let greatest = (at_low - slope * low).max(at_high - slope * high.min(EXP_LIMIT));
        let least = (exp(simd, turn) - slope * turn).min(at_high - slope * high);
        // Rounding grows with η, and moves a prediction in proportion to its size.
        Self::between(slope, [least, greatest], at_high * (high.max(-low) + 1.0) * MARGIN, mask)
    }

    /// Around a curve that exceeds slope × η by an amount from `least` to `greatest`.
    #[inline(always)]
    fn between<S: Simd>(
        slope: f32x16<S>,
        [least, greatest]: [f32x16<S>; 2],
        margin: f32x16<S>,
        mask: f32x16<S>,
    ) -> Self {
        let mut envelope = Self::default();
        envelope.slope.store(slope * mask);
        envelope.intercept.store((least + greatest) * 0.5 * mask);
        envelope.error.store(((greatest - least) * 0.5 + margin) * mask);
        envelope
    }
}

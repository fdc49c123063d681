//! Lines that enclose an inverse link over an interval. They make the search's relaxation linear.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::lanes::{Lanes, ln, sigmoid};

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
    pub fn of_identity<S: Simd>(mask: f32x16<S>) -> Self {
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
        let mut envelope = Self::default();
        envelope.slope.store(slope * mask);
        envelope.intercept.store((least + greatest) * 0.5 * mask);
        envelope.error.store(((greatest - least) * 0.5 + MARGIN) * mask);
        envelope
    }
}

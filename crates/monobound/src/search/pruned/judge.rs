//! Scoring combinations of choices cheaply, and confirming the promising ones by plain scoring.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::board::{Board, Choice};
use crate::ensemble::{Ensemble, Measure, Output, Score};
use crate::lanes::Lanes;
use crate::progress::Meter;
use crate::search::Bound;
use crate::search::quest::{EVALUATION, Quest};
use crate::{Error, Result};

/// Sums built up here round differently from plain scoring's, by less than this in a mean or a standard deviation.
const ROUNDING: f64 = 2e-6;
/// Means closer than this are tied. Without it a flat stretch would be searched for a gain in the last bit.
const TIE: f64 = 1e-7;

pub(super) struct Judge<'a> {
    pub quest: Quest<'a>,
    pub output: &'a Output,
    /// The side's sign. A mean times this is a *gain*: greater is tighter.
    pub sign: f64,
    /// The gain that a point has to exceed.
    pub bar: f64,
    /// The standard deviation that a point has to stay under, with room for rounding.
    pub spread: f64,
    /// What one unit of a member's sum is worth: 1, or a regression's scale.
    pub scale: f64,
    /// The choices of the best witness, if it came from the current board.
    pub best: Vec<Choice>,
    /// The least uncertainty so far among the points that would be of use if they were confident.
    closest_call: f64,
    ensemble: &'a dyn Ensemble,
    meter: &'a Meter<'a>,
    sums: Vec<Lanes>,
    failure: Option<Error>,
}

impl<'a> Judge<'a> {
    pub fn new(ensemble: &'a dyn Ensemble, output: &'a Output, quest: Quest<'a>, meter: &'a Meter<'a>) -> Self {
        let (_, scale) = output.offset_and_scale();
        let (sign, spread) = (quest.side.sign(), quest.settings.epsilon.sqrt() + ROUNDING * scale);
        let bar = f64::NEG_INFINITY;
        let sums = vec![Lanes::default(); output.width()];
        Self {
            quest,
            output,
            sign,
            bar,
            spread,
            scale,
            best: Vec::new(),
            closest_call: f64::INFINITY,
            ensemble,
            meter,
            sums,
            failure: None,
        }
    }

    /// When only a decision is wanted, raises the bar to the threshold. That waits until after the climb.
    pub fn aim_at_decision(&mut self) {
        // A threshold may be met exactly, so it is lowered where a witness's mean is raised.
        self.bar = self.bar.max(self.quest.bar() - ROUNDING * self.scale);
    }

    pub fn is_over(&self) -> bool {
        self.quest.is_over() || self.failure.is_some()
    }

    /// Whether only a decision is wanted, and no point that would settle it has come anywhere near confidence.
    pub fn is_far_from_settling(&self) -> bool {
        self.quest.settings.settle.is_some() && self.closest_call.sqrt() > 1.12 * self.spread
    }

    /// The bar in the units of a member's prediction: a probability, or the standardised target.
    pub fn standard_bar(&self) -> f64 {
        let (offset, _) = self.output.offset_and_scale();
        (self.bar - self.sign * offset) / self.scale
    }

    /// Counts a branch, and now and then asks whether to go on.
    pub fn iterate(&mut self) {
        self.quest.iterations += 1;
        if self.quest.iterations.is_multiple_of(4096) {
            self.failure = self.meter.advance(0).err();
        }
    }

    /// The score of the point whose members' sums are `rest` plus `last`.
    #[inline(always)]
    pub fn estimate<S: Simd>(&mut self, simd: S, rest: &[Lanes], last: &[Lanes]) -> Score {
        self.quest.spend(EVALUATION);
        for (sum, (rest, last)) in self.sums.iter_mut().zip(rest.iter().zip(last)) {
            sum.store(rest.load(simd) + last.load(simd));
        }
        self.output.score(simd, &mut self.sums, self.quest.settings.measure)
    }

    /// One bit for each neighbour of a point with this `score` that looks promising, going only by the `rises` in its
    /// level and the relative `growths` in the variance of its sums.
    #[inline(always)]
    pub fn hopeful<S: Simd>(&self, score: &Score, rises: f32x16<S>, growths: f32x16<S>) -> u64 {
        let room = (self.spread * self.spread / score.uncertainty) as f32;
        let (offset, scale) = self.output.offset_and_scale();
        let (slope, growth) = self.output.family().slope(((score.mean - offset) / scale) as f32);
        let slope = slope * scale as f32;
        // A prediction's variance also grows with the square of the slope, which changes with the level.
        let bends = self.quest.settings.measure == Measure::Variance;
        let tilts = rises * if bends { 2.0 * growth * self.sign as f32 } else { 0.0 };
        let is_sure = ((growths + 1.0) * ((tilts * 0.5 + 1.0) * tilts + 1.0)).simd_lt(room * 1.003);
        (is_sure & (rises * slope).simd_gt((self.bar - self.sign * score.mean) as f32)).to_bitmask()
    }

    /// Keeps these choices if they are the best witness so far, and says whether they are.
    #[inline(always)]
    pub fn offer(&mut self, board: &Board<'_>, choices: &[Choice], estimate: &Score) -> bool {
        if estimate.uncertainty < self.closest_call && self.quest.could_use(estimate.mean) {
            self.closest_call = estimate.uncertainty;
        }
        let is_promising = self.sign * estimate.mean > self.bar && estimate.uncertainty < self.spread * self.spread;
        is_promising && self.confirm(board, choices)
    }

    /// Only plain scoring makes a witness.
    fn confirm(&mut self, board: &Board<'_>, choices: &[Choice]) -> bool {
        let point = board.point(choices);
        self.quest.spend(EVALUATION);
        let mut scores = Vec::new();
        if let Err(failure) = self.ensemble.score(&point, self.quest.settings.measure, &mut scores) {
            self.failure = Some(failure);
        }
        let Some(score) = scores.pop().filter(|score| self.quest.is_bettered_by(score)) else { return false };
        self.quest.accept(point.row(0), &score);
        self.bar = self.bar.max(self.sign * score.mean + TIE * self.scale);
        self.best.clear();
        self.best.extend(choices);
        true
    }

    pub fn finish(self, exhausted: bool) -> Result<Bound> {
        self.failure.map_or_else(|| Ok(self.quest.finish(exhausted)), Err)
    }
}

/// Sets `sums` to the base plus every choice but the `skipped` block's.
#[inline(always)]
pub(super) fn sum_choices<S: Simd>(simd: S, board: &Board<'_>, choices: &[Choice], skipped: usize, sums: &mut [Lanes]) {
    sums.copy_from_slice(&board.base);
    for (_, &choice) in choices.iter().enumerate().filter(|(block, _)| *block != skipped) {
        add_scaled(simd, sums, board.vector(choice), 1.0);
    }
}

#[inline(always)]
pub(super) fn add_scaled<S: Simd>(simd: S, sums: &mut [Lanes], vector: &[Lanes], factor: f32) {
    for (sum, vector) in sums.iter_mut().zip(vector) {
        sum.store(vector.load(simd) * factor + sum.load(simd));
    }
}

//! Scoring combinations of candidates cheaply, and confirming the promising ones by plain scoring.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::table::{BlockTable, Candidate};
use crate::ensemble::{Ensemble, Measure, Output, Score};
use crate::lanes::Lanes;
use crate::progress::Meter;
use crate::search::state::{EVALUATION, SearchState};
use crate::search::{Bound, POLL};
use crate::{Error, Result};

/// Sums built up here round differently from plain scoring's, by less than this in a mean or a standard deviation.
const ROUNDING: f64 = 2e-6;
/// Means closer than this are tied. Without it a flat stretch would be searched for a gain in the last bit.
const TIE: f64 = 1e-7;

pub(super) struct Evaluator<'a> {
    pub state: SearchState<'a>,
    pub output: &'a Output,
    /// The side's sign. A mean times this is a *gain*: greater is tighter.
    pub sign: f64,
    /// The gain that a point has to exceed.
    pub cutoff: f64,
    /// The standard deviation that a point has to stay under, with room for rounding.
    pub sd_limit: f64,
    /// What one unit of a member's sum is worth: 1, or a regression's scale.
    pub scale: f64,
    /// The candidates of the incumbent, if it came from the current table.
    pub incumbent: Vec<Candidate>,
    /// The least uncertainty so far among the points that would be of use if they were confident.
    least_uncertainty: f64,
    ensemble: &'a dyn Ensemble,
    meter: &'a Meter<'a>,
    sums: Vec<Lanes>,
    /// The evaluations after which it next asks whether to go on.
    next_poll: u64,
    failure: Option<Error>,
}

impl<'a> Evaluator<'a> {
    pub fn new(ensemble: &'a dyn Ensemble, output: &'a Output, state: SearchState<'a>, meter: &'a Meter<'a>) -> Self {
        let (_, scale) = output.offset_and_scale();
        let (sign, sd_limit) = (state.side.sign(), state.settings.epsilon.sqrt() + ROUNDING * scale);
        let cutoff = f64::NEG_INFINITY;
        let sums = vec![Lanes::default(); output.width()];
        Self {
            state,
            output,
            sign,
            cutoff,
            sd_limit,
            scale,
            incumbent: Vec::new(),
            least_uncertainty: f64::INFINITY,
            ensemble,
            meter,
            sums,
            next_poll: POLL,
            failure: None,
        }
    }

    /// When only a decision is wanted, raises the cutoff to the threshold. That waits until after the climb.
    pub fn aim_at_decision(&mut self) {
        // A threshold may be met exactly, so it gets a margin downward, where an incumbent's mean gets one upward.
        self.cutoff = self.cutoff.max(self.state.cutoff() - ROUNDING * self.scale);
    }

    /// Whether to stop. Every loop of the search asks, so this is also where it hears of a cancellation.
    pub fn is_over(&mut self) -> bool {
        if self.state.evaluations() >= self.next_poll && self.failure.is_none() {
            self.next_poll = self.state.evaluations() + POLL;
            self.failure = self.meter.advance(0).err();
        }
        self.state.is_over() || self.failure.is_some()
    }

    /// Whether only a decision is wanted, and no point that would settle it has come anywhere near confidence.
    pub fn is_far_from_settling(&self) -> bool {
        self.state.settings.settle.is_some() && self.least_uncertainty.sqrt() > 1.12 * self.sd_limit
    }

    /// The cutoff in the units of a member's prediction: a probability, or the standardised target.
    pub fn standard_cutoff(&self) -> f64 {
        let (offset, _) = self.output.offset_and_scale();
        (self.cutoff - self.sign * offset) / self.scale
    }

    /// The score of the point whose members' sums are `rest` plus `last`.
    #[inline(always)]
    pub fn estimate<S: Simd>(&mut self, simd: S, rest: &[Lanes], last: &[Lanes]) -> Score {
        self.state.spend(EVALUATION);
        for (sum, (rest, last)) in self.sums.iter_mut().zip(rest.iter().zip(last)) {
            sum.store(rest.load(simd) + last.load(simd));
        }
        self.output.score(simd, &mut self.sums, self.state.settings.measure)
    }

    /// One bit for each neighbour of a point with this `score` that looks promising, going only by the `rises` in its
    /// signed mean and the relative `growths` in the variance of its sums.
    #[inline(always)]
    pub fn hopeful<S: Simd>(&self, score: &Score, rises: f32x16<S>, growths: f32x16<S>) -> u64 {
        let room = (self.sd_limit * self.sd_limit / score.uncertainty) as f32;
        let (offset, scale) = self.output.offset_and_scale();
        let (slope, growth) = self.output.family().slope(((score.mean - offset) / scale) as f32);
        let slope = slope * scale as f32;
        // A prediction's variance also grows with the square of the slope, which changes with the signed mean.
        let bends = self.state.settings.measure == Measure::Variance;
        let tilts = rises * if bends { 2.0 * growth * self.sign as f32 } else { 0.0 };
        let is_sure = ((growths + 1.0) * ((tilts * 0.5 + 1.0) * tilts + 1.0)).simd_lt(room * 1.003);
        (is_sure & (rises * slope).simd_gt((self.cutoff - self.sign * score.mean) as f32)).to_bitmask()
    }

    /// Keeps these candidates if they are the best witness so far, and says whether they are.
    #[inline(always)]
    pub fn offer(&mut self, table: &BlockTable<'_>, candidates: &[Candidate], estimate: &Score) -> bool {
        if estimate.uncertainty < self.least_uncertainty && self.state.could_use(estimate.mean) {
            self.least_uncertainty = estimate.uncertainty;
        }
        let is_promising =
            self.sign * estimate.mean > self.cutoff && estimate.uncertainty < self.sd_limit * self.sd_limit;
        is_promising && self.confirm(table, candidates)
    }

    /// Only plain scoring makes a witness.
    fn confirm(&mut self, table: &BlockTable<'_>, candidates: &[Candidate]) -> bool {
        let point = table.point(candidates);
        self.state.spend(EVALUATION);
        let mut scores = Vec::new();
        if let Err(failure) = self.ensemble.score(&point, self.state.settings.measure, &mut scores) {
            self.failure = Some(failure);
        }
        let Some(score) = scores.pop().filter(|score| self.state.is_improved_by(score)) else { return false };
        self.state.accept(point.row(0), &score);
        self.cutoff = self.cutoff.max(self.sign * score.mean + TIE * self.scale);
        self.incumbent.clear();
        self.incumbent.extend(candidates);
        true
    }

    pub fn finish(self, exhausted: bool) -> Result<Bound> {
        self.failure.map_or_else(|| Ok(self.state.finish(exhausted)), Err)
    }
}

/// Sets `sums` to the base plus every candidate but the `skipped` block's.
#[inline(always)]
pub(super) fn sum_candidates<S: Simd>(
    simd: S,
    table: &BlockTable<'_>,
    candidates: &[Candidate],
    skipped: usize,
    sums: &mut [Lanes],
) {
    sums.copy_from_slice(&table.base);
    for (_, &candidate) in candidates.iter().enumerate().filter(|(block, _)| *block != skipped) {
        add_scaled(simd, sums, table.vector(candidate), 1.0);
    }
}

#[inline(always)]
pub(super) fn add_scaled<S: Simd>(simd: S, sums: &mut [Lanes], vector: &[Lanes], factor: f32) {
    for (sum, vector) in sums.iter_mut().zip(vector) {
        sum.store(vector.load(simd) * factor + sum.load(simd));
    }
}

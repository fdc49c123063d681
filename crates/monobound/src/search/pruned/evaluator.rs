//! Scoring combinations of candidates cheaply, and confirming the promising ones by plain scoring.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::table::{BlockTable, Candidate};
use crate::ensemble::{Additive, Mean, Measure, Output, Score};
use crate::lanes::{Lanes, add_scaled};
use crate::progress::Meter;
use crate::search::Bound;
use crate::search::budget::EVALUATION;
use crate::search::poll::Poll;
use crate::search::state::SearchState;
use crate::{Error, Result};

/// Sums built up here round differently from plain scoring's, by less than this in a mean or a standard deviation, for
/// each unit of its [size](Evaluator::size).
pub(super) const ROUNDING: f64 = 2e-6;
/// Means closer than this are tied. Without it a flat stretch would be searched for a gain in the last bit.
const TIE: f64 = 1e-7;

pub(super) struct Evaluator<'a> {
    pub state: SearchState<'a>,
    pub output: &'a Output,
    /// The side's sign. A mean times this is a *gain*: greater is tighter.
    pub sign: f64,
    /// The gain that a point has to exceed.
    pub cutoff: f64,
    /// The same on the scale on which gains add up: that of the central model's sum, or without one, of a member's
    /// prediction.
    pub additive_cutoff: f32,
    /// The standard deviation that a point has to stay under, with room for rounding.
    pub sd_limit: f64,
    /// What one unit is worth of that which the measure takes the variance of: a member's prediction, or its sum.
    pub sd_unit: f64,
    /// The candidates of the incumbent, if it came from the current table.
    pub incumbent: Vec<Candidate>,
    /// The least uncertainty so far among the points that would be of use if they were confident.
    least_uncertainty: f64,
    additive: &'a dyn Additive,
    sums: Vec<Lanes>,
    poll: Poll<'a>,
    /// The evaluations that `poll` has counted.
    counted: u64,
    failure: Option<Error>,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(additive: &'a dyn Additive, state: SearchState<'a>, meter: &'a Meter<'a>) -> Self {
        let output = additive.output();
        let sd_unit = match state.settings.measure {
            Measure::Variance => output.offset_and_scale().1,
            Measure::LogitVariance => output.link_unit(),
        };
        let (sign, sd_limit) = (state.side.sign(), state.settings.epsilon.sqrt() + ROUNDING * sd_unit);
        let cutoff = f64::NEG_INFINITY;
        let sums = vec![Lanes::default(); output.width()];
        Self {
            state,
            output,
            sign,
            cutoff,
            additive_cutoff: f32::NEG_INFINITY,
            sd_limit,
            sd_unit,
            incumbent: Vec::new(),
            least_uncertainty: f64::INFINITY,
            additive,
            sums,
            poll: Poll::new(meter),
            counted: 0,
            failure: None,
        }
    }

    /// When only a decision is wanted, raises the cutoff to the threshold. That waits until after the climb.
    pub(crate) fn aim_at_decision(&mut self) {
        if let Some(gain) = self.deciding_gain() {
            self.raise_cutoff(gain);
        }
    }

    /// A threshold may be met exactly, so it gets a margin downward, where an incumbent's mean gets one upward.
    fn deciding_gain(&self) -> Option<f64> {
        self.state.settings.settle.map(|threshold| self.sign * threshold - ROUNDING * self.size(threshold))
    }

    fn raise_cutoff(&mut self, gain: f64) {
        self.cutoff = self.cutoff.max(gain);
        let ((offset, scale), family) = (self.output.offset_and_scale(), self.output.family());
        let (standard, range) = ((self.sign * self.cutoff - offset) / scale, family.range());
        let additive = match self.output.mean() {
            Mean::Central => family.link(standard.clamp(*range.start(), *range.end())),
            Mean::Average => standard,
        };
        self.additive_cutoff = (self.sign * additive) as f32;
    }

    /// What the rounding of a prediction is in proportion to. Under a log link that may be far above the target's scale.
    #[inline(always)]
    fn size(&self, mean: f64) -> f64 {
        let (offset, scale) = self.output.offset_and_scale();
        scale.max((mean - offset).abs())
    }

    /// Whether to stop. Every loop of the search asks, so this is also where it hears of a cancellation.
    pub(crate) fn is_over(&mut self) -> bool {
        let evaluations = self.state.budget.spent();
        if let Err(failure) = self.poll.after(evaluations - std::mem::replace(&mut self.counted, evaluations)) {
            self.failure = Some(failure);
        }
        self.state.is_over() || self.failure.is_some()
    }

    /// Whether only a decision is wanted, and no point that would settle it has come anywhere near confidence.
    pub(crate) fn is_far_from_settling(&self) -> bool {
        self.state.settings.settle.is_some() && self.least_uncertainty.sqrt() > 1.12 * self.sd_limit
    }

    /// The score of the point that adds the `last` candidate to these sums of the central model and of the members.
    #[inline(always)]
    pub(crate) fn estimate<S: Simd>(
        &mut self,
        simd: S,
        (central, rest): (f64, &[Lanes]),
        table: &BlockTable<'_>,
        last: Candidate,
    ) -> Score {
        self.state.budget.spend(EVALUATION);
        for (sum, (rest, last)) in self.sums.iter_mut().zip(rest.iter().zip(table.vector(last))) {
            sum.store(rest.load(simd) + last.load(simd));
        }
        self.output.score(simd, central + table.central(last), &mut self.sums, self.state.settings.measure)
    }

    /// The score of the point with these sums.
    #[inline(always)]
    pub(crate) fn estimate_sums<S: Simd>(&mut self, simd: S, central: f64, sums: &[Lanes]) -> Score {
        self.state.budget.spend(EVALUATION);
        self.sums.copy_from_slice(sums);
        self.output.score(simd, central, &mut self.sums, self.state.settings.measure)
    }

    /// One bit for each neighbour of a point with this `score` that looks promising, going only by the `rises` in its
    /// signed mean and the relative `growths` in the variance of its sums.
    #[inline(always)]
    pub(crate) fn hopeful<S: Simd>(&self, score: &Score, rises: f32x16<S>, growths: f32x16<S>) -> u64 {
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
    pub(crate) fn offer(&mut self, table: &BlockTable<'_>, candidates: &[Candidate], estimate: &Score) -> bool {
        if estimate.uncertainty < self.least_uncertainty && self.state.could_use(estimate.mean) {
            self.least_uncertainty = estimate.uncertainty;
        }
        let sd_limit = match self.state.settings.measure {
            Measure::Variance => self.sd_limit + ROUNDING * (self.size(estimate.mean) - self.sd_unit),
            Measure::LogitVariance => self.sd_limit,
        };
        let is_promising = self.sign * estimate.mean > self.cutoff && estimate.uncertainty < sd_limit * sd_limit;
        is_promising && self.confirm(table, candidates)
    }

    /// Only plain scoring makes a witness.
    fn confirm(&mut self, table: &BlockTable<'_>, candidates: &[Candidate]) -> bool {
        let mut point = table.point(candidates);
        self.state.encoder.spec().follow(&mut point.values);
        self.state.budget.spend(EVALUATION);
        let mut scores = Vec::new();
        self.additive.score_terms(&point, self.state.settings.measure, &mut scores);
        let Some(score) = scores.pop().filter(|score| self.state.offer(point.row(0), score)) else { return false };
        // On a flat stretch, a witness may just miss a threshold that a point tied with it meets.
        let gain = self.sign * score.mean + TIE * self.size(score.mean);
        let deciding = self.deciding_gain().filter(|_| !self.state.is_settled());
        self.raise_cutoff(deciding.map_or(gain, |deciding| deciding.min(gain)));
        self.incumbent.clear();
        self.incumbent.extend(candidates);
        true
    }

    pub(crate) fn finish(self, exhausted: bool) -> Result<Bound> {
        self.failure.map_or_else(|| Ok(self.state.finish(exhausted)), Err)
    }
}

/// Sets `sums` to the base plus every candidate but the `skipped` block's, and returns the central model's sum.
#[inline(always)]
pub(super) fn sum_candidates<S: Simd>(
    simd: S,
    table: &BlockTable<'_>,
    candidates: &[Candidate],
    skipped: usize,
    sums: &mut [Lanes],
) -> f64 {
    let mut central = table.central_base;
    sums.copy_from_slice(table.base());
    for (_, &candidate) in candidates.iter().enumerate().filter(|(block, _)| *block != skipped) {
        central += table.central(candidate);
        add_scaled(simd, sums, table.vector(candidate), 1.0);
    }
    central
}

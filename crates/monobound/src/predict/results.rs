//! The results for a batch, and for one row of it.

use super::decision::{Decider, Decision, Referral};
use super::{PredictOptions, Predictor};
use crate::encode::{Doubt, Source};
use crate::ensemble::{DecisionRule, Ensemble, Policy, Score, Thresholds};
use crate::family::Family;
use crate::order::Side;
use crate::search::Bound;

/// The results for a batch.
pub struct Predictions<'a> {
    pub(crate) ensemble: &'a dyn Ensemble,
    pub(crate) source: Source<'a>,
    pub(crate) options: PredictOptions,
    pub(super) policy: Policy,
    pub(super) scored: Vec<Scored>,
    /// The rows that were searched, ascending.
    pub(super) searched: Vec<(usize, Searched)>,
}

/// What stage one gives for a point.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scored {
    pub score: Score,
    /// Its own, which is its bounds only if it is confident. Both ends are the mean under the paper's rule.
    pub interval: [f64; 2],
    pub doubt: Option<Doubt>,
}

/// What stage two gives for a row, on each side.
#[derive(Clone, Debug, Default)]
pub(super) struct Searched {
    pub searches: [Bound; 2],
    /// That end of the witness's own interval.
    pub bounds: [Option<f64>; 2],
}

/// The result for one row.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// The mean, and the members' variance and uncertainty.
    pub score: Score,
    /// Why the row is not confident, if it is not.
    pub doubt: Option<Doubt>,
    pub(crate) own_interval: [f64; 2],
    searched: Option<&'a Searched>,
    policy: &'a Policy,
    family: Family,
}

impl Scored {
    /// Whether its own interval would fail on some side. That is monotone, so every witness's then fails too.
    pub(crate) fn is_beyond_witnesses(&self, decider: &Decider) -> bool {
        decider.decide(self.score.mean, self.interval.map(Some)) == Decision::Refer
    }
}

impl Predictions<'_> {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.scored.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.scored.is_empty()
    }

    /// The policy that was used.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The rows' features.
    pub fn source(&self) -> &Source<'_> {
        &self.source
    }

    /// How the policy decides these rows; `None` without thresholds or without bounds.
    pub fn decider(&self) -> Option<Decider> {
        self.policy.decider(self.ensemble).filter(|_| !self.options.no_bounds)
    }

    /// How it would decide them at other thresholds.
    pub fn decider_at(&self, thresholds: impl Into<Thresholds>) -> Decider {
        Decider::new(self.ensemble.family(), self.policy.tolerance, thresholds.into())
    }

    /// Quicker than a whole [`row`](Self::row).
    pub(crate) fn mean(&self, row: usize) -> f64 {
        self.scored[row].score.mean
    }

    /// One row's result.
    pub fn row(&self, row: usize) -> Prediction<'_> {
        let scored = &self.scored[row];
        let position = scored.doubt.and_then(|_| self.searched.binary_search_by_key(&row, |(row, _)| *row).ok());
        self.prediction(scored, position.map(|position| &self.searched[position].1), self.ensemble.family())
    }

    /// Every row's result, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Prediction<'_>> {
        let (mut searched, family) = (self.searched.iter().map(|(_, searched)| searched), self.ensemble.family());
        self.scored
            .iter()
            .map(move |scored| self.prediction(scored, scored.doubt.and_then(|_| searched.next()), family))
    }

    fn prediction<'b>(&'b self, scored: &Scored, searched: Option<&'b Searched>, family: Family) -> Prediction<'b> {
        let Scored { score, interval, doubt } = *scored;
        Prediction { score, doubt, own_interval: interval, searched, policy: &self.policy, family }
    }

    /// How many of these rows another predictor of the same ensemble and level refers, given that it is unsure of them.
    pub(crate) fn count_referred(
        &self,
        other: &Predictor<'_>,
        rows: &[usize],
        progress: &dyn crate::Progress,
    ) -> crate::Result<usize> {
        let Some(decider) = other.policy.decider(self.ensemble) else { return Ok(0) };
        let searched = other.search(&self.source, &self.scored, rows, progress)?;
        let decision =
            |(row, searched): &(usize, Searched)| decider.decide(self.scored[*row].score.mean, searched.bounds);
        Ok(searched.iter().map(decision).filter(|&decision| decision == Decision::Refer).count())
    }
}

impl<'a> Prediction<'a> {
    /// Whether the uncertainty is below ε and training covers the row.
    pub fn is_confident(&self) -> bool {
        self.doubt.is_none()
    }

    /// The search on one side. A confident row needs none.
    pub fn search(&self, side: Side) -> Option<&'a Bound> {
        self.searched.map(|searched| &searched.searches[side as usize])
    }

    /// That end of a confident row's own interval; otherwise that of the best witness found.
    pub fn bound(&self, side: Side) -> Option<f64> {
        self.bounds()[side as usize]
    }

    /// The lower and the upper [`bound`](Self::bound).
    pub(crate) fn bounds(&self) -> [Option<f64>; 2] {
        if self.is_confident() { self.own_interval.map(Some) } else { self.searched.map_or([None; 2], |at| at.bounds) }
    }

    /// Whether no confident point of the search domain has a tighter mean than the witness.
    pub fn is_exact(&self, side: Side) -> bool {
        self.is_confident() || self.search(side).is_some_and(Bound::is_exact)
    }

    /// The decision at one threshold or two, with the policy's tolerance.
    pub fn decision(&self, thresholds: impl Into<Thresholds>) -> Decision {
        self.decided_by(&Decider::new(self.family, self.policy.tolerance, thresholds.into()))
    }

    /// As [`decision`](Self::decision), and faster for many rows.
    pub fn decided_by(&self, decider: &Decider) -> Decision {
        decider.decide(self.score.mean, self.bounds())
    }

    /// Why it is referred, if it is.
    pub(crate) fn referral(&self, decider: &Decider) -> Option<Referral> {
        self.referral_with(decider, self.bounds(), [Side::Lower, Side::Upper].map(|side| self.is_exact(side)))
    }

    /// Why it would be referred with these bounds, of which some are exact.
    pub(crate) fn referral_with(
        &self,
        decider: &Decider,
        bounds: [Option<f64>; 2],
        exact: [bool; 2],
    ) -> Option<Referral> {
        let Self { score, doubt, own_interval: interval, .. } = *self;
        let fails_for_good =
            |&side: &Side| exact[side as usize] && decider.fails(score.mean, side, bounds[side as usize]);
        if decider.decide(score.mean, bounds) != Decision::Refer {
            None
        } else if self.is_confident() {
            Some(Referral::TooClose)
        } else if Side::ALL.iter().any(fails_for_good)
            || (Scored { score, interval, doubt }).is_beyond_witnesses(decider)
        {
            Some(Referral::NoWitness)
        } else {
            Some(Referral::SearchStopped)
        }
    }

    /// Whether the `reason` column tells of referrals. Under the paper's rule it gives only the doubt.
    pub(crate) fn words_referrals(&self) -> bool {
        self.policy.rule == DecisionRule::Interval
    }
}

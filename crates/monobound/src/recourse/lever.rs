//! A feature that the person can change: how far, to which values, and at what cost.

use super::Approval;
use super::ladder::{Ladder, span};
use crate::encode::{Encoder, Profile};
use crate::spec::{Action, Feature};

pub(super) struct Lever<'a> {
    encoder: &'a Encoder,
    pub at: usize,
    pub feature: &'a Feature,
    action: Action,
    direction: f64,
    /// The furthest number that its limit and its direction allow, and the furthest that training covers too.
    limit: f64,
    end: Option<f64>,
    /// The numbers that it may take without a step, in order toward approval.
    listed: Vec<f64>,
}

impl<'a> Lever<'a> {
    /// One for each feature with an action.
    pub(super) fn all(approval: &Approval<'a>) -> Vec<Self> {
        let encoder = approval.ensemble.encoder();
        let features = encoder.spec().features().iter().enumerate();
        features.filter_map(|(at, of)| Some(Self::new(encoder, at, of.action?, approval.direction(of)))).collect()
    }

    fn new(encoder: &'a Encoder, at: usize, action: Action, direction: f64) -> Self {
        let (feature, profile) = (&encoder.spec().features()[at], &encoder.profiles()[at]);
        let nearer = |a: f64, b: f64| if direction * a < direction * b { a } else { b };
        let limit = action.limit.into_iter().fold(feature.within[usize::from(direction > 0.0)], nearer);
        let end = span(encoder, at, direction).map(|[_, end]| nearer(end, limit));
        // A grid that the user chose, or that holds the ends of the bins, needs no more values.
        let is_coarse = feature.grid.is_none() && feature.bins.is_none();
        let finer = profile.percentiles.iter().map(|[number, _]| *number).filter(|_| is_coarse);
        let mut listed = Vec::from_iter(profile.grid.iter().copied().chain(finer).chain(end));
        listed.retain(|&number| end.is_some_and(|end| direction * number <= direction * end));
        listed.sort_by(|a, b| (direction * a).total_cmp(&(direction * b)));
        listed.dedup();
        Self { encoder, at, feature, action, direction, limit, end, listed }
    }

    /// From a row's `own` number on. `None` when that cannot be changed.
    pub(super) fn ladder(&self, own: f64) -> Option<Ladder<'a>> {
        let Self { encoder, at, feature, direction, .. } = *self;
        let end = self.end.filter(|_| feature.can_move(feature.height(own)))?;
        Some(match self.action.step {
            None => {
                let further = self.listed.iter().copied().filter(|&number| direction * number > direction * own);
                Ladder::listed(encoder, at, direction, [own].into_iter().chain(further).collect())
            }
            Some(step) => {
                // The last step may pass a cap or a floor, as what lies beyond is read as that.
                let past = direction * (direction * end + step).min(direction * self.limit);
                let end = if feature.height(past) == feature.height(end) { past } else { end };
                Ladder::stepped(encoder, at, (own, direction * step), [own, end])
            }
        })
    }

    pub(super) fn cost(&self, from: f64, to: f64) -> f64 {
        let profile = &self.encoder.profiles()[self.at];
        match self.action.cost {
            Some(cost) => cost * (to - from).abs(),
            None => (percentile(profile, to) - percentile(profile, from)).abs(),
        }
    }

    /// Why a change is not allowed, if it is not.
    pub(super) fn objection(&self, from: f64, to: f64) -> Option<&'static str> {
        let steps = self.action.step.map_or(0.0, |step| (to - from) / step);
        let objections = [
            (!self.feature.can_move(self.feature.height(from)), "starts outside `within`"),
            (self.direction * (to - from) < 0.0, "is for the worse"),
            (self.direction * (to - self.limit) > 0.0, "passes its limit"),
            ((steps - steps.round()).abs() > 1e-3, "is not a whole number of steps"),
        ];
        objections.into_iter().find_map(|(holds, objection)| holds.then_some(objection))
    }
}

/// From 0 to 100, and linear between the stored ones.
fn percentile(Profile { percentiles, .. }: &Profile, number: f64) -> f64 {
    let next = percentiles.partition_point(|[at, _]| *at < number);
    match (next.checked_sub(1).map(|at| percentiles[at]), percentiles.get(next)) {
        (Some([from, low]), Some(&[to, high])) => high - (high - low) * (to - number) / (to - from),
        (Some([_, end]), None) | (None, Some(&[_, end])) => end,
        (None, None) => 0.0,
    }
}

//! The default search for an ensemble that is not additive, and whose calls are costly.
//!
//! It marches in growing strides, so that a long march takes few calls. If that does not end soon on a domain that the
//! budget cannot cover, the [climb](Climb) finds a witness before the march goes on.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::budget::EVALUATION;
use super::climb::{Action, Climb, Goal, Standing};
use super::march::March;
use super::{Bound, Measure, Resumable, Score};
use crate::encode::{Rows, Value};
use crate::lanes::LANES;

/// Each round of refinement takes several calls for every feature.
const ROUNDS: usize = 2;
/// So does each sweep of the descent, which therefore goes this many times as fast as over a table.
const HASTE: f32 = 3.0;
/// A member may predict the very end of a range, where the link is infinite. It is read as this far inside.
const INSIDE: f64 = 1e-6;

pub(super) struct Guided<'a> {
    march: March<'a>,
    /// Until the climb has ended.
    walk: Option<Walk>,
}

/// The point that climbs.
struct Walk {
    /// The evaluations that are left when it starts.
    start: u64,
    /// Made once the tightest and the loosest point are scored.
    climb: Option<Climb>,
    point: Vec<Value>,
    score: Score,
    /// The sum that signed means are measured from, as singles could not hold a large one.
    origin: f64,
    /// The points that wait for their scores. It moves to the best for the `goal`, or without one, to the first.
    proposed: Rows,
    goal: Option<Goal>,
}

impl<'a> Guided<'a> {
    pub(crate) fn new(mut march: March<'a>) -> Self {
        march.strides = true;
        let (sizes, budget) =
            (march.domain.whole.iter().map(|positions| positions.len() as u64), march.state.budget.left());
        let is_wide = sizes.clone().fold(1, u64::saturating_mul) > budget && !march.moving.is_empty();
        // Most marches end within the cost of two sweeps, and then the climb would be wasted.
        let start = budget - (2 * sizes.sum::<u64>()).min(budget / 4);
        let walk = march.first_point().filter(|_| is_wide).map(|point| {
            let proposed = Rows::new(point.len());
            Walk { start, climb: None, point, score: Score::default(), origin: 0.0, proposed, goal: None }
        });
        Self { march, walk }
    }
}

impl Walk {
    /// Sets `proposed`; `None` once the climb has ended.
    fn propose(&mut self, march: &March<'_>) -> Option<()> {
        let (March { domain, state, moving, .. }, standing) = (march, self.standing(march));
        let (proposed, bottom) = (&mut self.proposed, || domain.bottom(&domain.whole));
        self.goal = None;
        let Some(climb) = &mut self.climb else {
            *proposed = Rows::gather(self.point.len(), [&self.point[..], &bottom()]);
            return Some(());
        };
        match climb.next(&standing)? {
            Action::Step(along, goal) => {
                let (own, feature) = (self.point.clone(), moving[along]);
                let here = domain.position(feature, own[feature]);
                for position in domain.neighbours(feature, &mut self.point).filter(|&at| at != here).take(LANES - 1) {
                    proposed.push(&own)[feature] = domain.value(position);
                }
                (self.point, self.goal) = (own, Some(goal));
            }
            Action::Refresh => {}
            Action::JumpToLoosest => *proposed = Rows::one(&bottom()),
            Action::JumpToIncumbent => *proposed = Rows::one(&state.incumbent()?.values),
        }
        if self.proposed.is_empty() { self.propose(march) } else { Some(()) }
    }

    fn resume(&mut self, march: &March<'_>, scores: &[Score]) {
        if self.climb.is_none() {
            self.origin = linked(march, &scores[0]).0;
            let climb =
                Climb::new(march.moving.len(), [self.signed_mean(march, &scores[1]), 0.0], ROUNDS).hastened(HASTE);
            self.climb = Some(if march.state.incumbent().is_some() { climb.refining() } else { climb });
        }
        let next = self.goal.map_or(Some(0), |goal| {
            // Lane 0 is the point itself.
            let (mut rises, mut growths) = ([0.0; LANES], [0.0; LANES]);
            let (own_sum, own_variance) = linked(march, &self.score);
            for (lane, (sum, variance)) in (1..).zip(scores.iter().map(|score| linked(march, score))) {
                rises[lane] = (sum - own_sum) as f32;
                growths[lane] = (((variance - own_variance) / own_variance.max(1e-20)) as f32).min(f32::MAX);
            }
            let (own, count) = (self.signed_mean(march, &self.score), scores.len() + 1);
            dispatch!(Level::new(), simd => goal.best(own, [rises, growths].map(|of| f32x16::from_slice(simd, &of)), count))
                .checked_sub(1)
        });
        if let Some(next) = next {
            (self.point, self.score) = (self.proposed.row(next).to_vec(), scores[next]);
        }
        self.proposed.clear();
    }

    fn signed_mean(&self, march: &March<'_>, score: &Score) -> f32 {
        (linked(march, score).0 - self.origin) as f32
    }

    fn standing(&self, march @ March { state, .. }: &March<'_>) -> Standing {
        Standing {
            signed_mean: self.signed_mean(march, &self.score),
            excess: (self.score.uncertainty / state.settings.epsilon).sqrt() as f32 - 1.0,
            is_tighter: state.is_tighter(self.score.mean),
            best: state.incumbent().map(|best| state.side.sign() * best.mean),
            is_over: state.is_over(),
        }
    }
}

/// A point's signed mean on the scale of the link, and by the delta method, a multiple of its variance there.
fn linked(March { state, .. }: &March<'_>, score: &Score) -> (f64, f64) {
    let (family, settings) = (state.encoder.spec().family(), state.settings);
    let mean = (score.mean / settings.scale).clamp(family.range().start() + INSIDE, family.range().end() - INSIDE);
    let slope = if settings.measure == Measure::Variance { f64::from(family.slope(mean as f32).0) } else { 1.0 };
    (state.side.sign() * family.link(mean), score.uncertainty / (slope * slope))
}

impl Resumable for Guided<'_> {
    fn propose(&mut self, points: &mut Rows) {
        let (March { state, ended, .. }, left) = (&self.march, self.march.state.budget.left());
        if let Some(walk) = self.walk.as_mut().filter(|walk| left <= walk.start && !ended && !state.is_over()) {
            match walk.propose(&self.march) {
                Some(()) if walk.proposed.len() as u64 <= left => return points.values.extend(&walk.proposed.values),
                _ => self.walk = None,
            }
        }
        self.march.propose(points);
    }

    fn resume(&mut self, scores: &[Score]) {
        let Some(walk) = self.walk.as_mut().filter(|walk| !walk.proposed.is_empty()) else {
            return self.march.resume(scores);
        };
        self.march.state.budget.spend(scores.len() as u64 * EVALUATION);
        // The loosest point is only the last hope of a witness, and would otherwise cut the descent short.
        let offered = if walk.climb.is_some() { scores.len() } else { 1 };
        for (point, score) in walk.proposed.iter().zip(&scores[..offered]) {
            self.march.state.offer(point, score);
        }
        walk.resume(&self.march, scores);
    }

    fn finish(self) -> Bound {
        self.march.finish()
    }
}

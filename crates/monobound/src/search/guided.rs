//! The default search for an ensemble that is not additive, and whose calls are costly.
//!
//! It marches in growing strides, so that a long march takes few calls. If that does not end soon on a domain that the
//! budget cannot cover, coordinate ascent finds a witness before the march goes on.

use std::ops::Range;

use super::ascent::Ascent;
use super::march::March;
use super::state::EVALUATION;
use super::{Bound, Resumable, Score};
use crate::encode::{Rows, Value};

pub(super) struct Guided<'a> {
    march: March<'a>,
    /// The ascent, until it has ended; and the evaluations that are left when it starts.
    climb: Option<(Climb, u64)>,
}

struct Climb {
    ascent: Ascent,
    point: Vec<Value>,
    /// The feature whose values were proposed, and their positions.
    sweep: Option<(usize, Range<usize>)>,
}

impl<'a> Guided<'a> {
    pub(crate) fn new(mut march: March<'a>) -> Self {
        march.strides = true;
        let (sizes, budget) =
            (march.domain.whole.iter().map(|positions| positions.len() as u64), march.state.evaluations_left());
        let is_wide = sizes.clone().fold(1, u64::saturating_mul) > budget;
        // Most marches end within the cost of two sweeps, and then the ascent would be wasted.
        let start = budget - (2 * sizes.sum::<u64>()).min(budget / 4);
        let ascent = Ascent::new(march.moving.len(), &march.state);
        let climb = march.first_point().filter(|_| is_wide).map(|point| (Climb { ascent, point, sweep: None }, start));
        Self { march, climb }
    }
}

impl Resumable for Guided<'_> {
    fn propose(&mut self, points: &mut Rows) {
        let March { domain, state, moving, ended, .. } = &self.march;
        let due =
            self.climb.as_mut().filter(|(_, start)| state.evaluations_left() <= *start && !ended && !state.is_over());
        if let Some((climb, _)) = due {
            climb.sweep = climb.ascent.coordinate().map(|slot| {
                let feature = moving[slot];
                (feature, domain.line(feature, domain.whole[feature].clone(), &mut climb.point.clone()))
            });
            match climb.sweep.clone().filter(|(_, open)| open.len() as u64 <= state.evaluations_left()) {
                Some((feature, open)) => {
                    return open.for_each(|at| points.push(&climb.point)[feature] = domain.value(at));
                }
                None => self.climb = None,
            }
        }
        self.march.propose(points);
    }

    fn resume(&mut self, scores: &[Score]) {
        let Some((Climb { ascent, point, sweep: Some((feature, open)) }, _)) = &mut self.climb else {
            return self.march.resume(scores);
        };
        let March { domain, state, .. } = &mut self.march;
        state.spend(scores.len() as u64 * EVALUATION);
        let current = open.clone().position(|at| domain.value(at) == point[*feature]).unwrap_or(0);
        for (at, score) in open.clone().zip(scores) {
            if state.is_improved_by(score) {
                point[*feature] = domain.value(at);
                state.offer(point, score);
            }
        }
        point[*feature] = domain.value(open.start + ascent.choose(current, scores));
    }

    fn finish(self) -> Bound {
        self.march.finish()
    }
}

//! Algorithm 1 of the paper: visit the domain from the tightest mean down, and stop at the first confident point.
//!
//! It needs only that the mean is monotone, and so suits any ensemble. It visits every point that is tighter than the
//! answer, which is hopeless on wide tables.

use std::collections::BinaryHeap;
use std::hash::BuildHasher;
use std::ops::ControlFlow;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::budget::EVALUATION;
use super::domain::Domain;
use super::poll::Poll;
use super::state::SearchState;
use super::{Bound, Method, Resumable, Score, Visit};
use crate::Result;
use crate::encode::{Rows, Value};

/// Points proposed at a time, so that a huge boundary is not held as rows all at once.
const PROPOSAL: usize = 2048;

pub(super) struct March<'a> {
    pub domain: Domain<'a>,
    pub state: SearchState<'a>,
    /// The features that have more than one value.
    pub moving: Vec<usize>,
    /// Every point met, in order, as each moving feature's number of steps down from its tightest value.
    steps: Vec<u16>,
    met: HashTable<u32>,
    /// The scores of the first points met. The others wait for theirs.
    scores: Vec<Score>,
    frontier: Frontier,
    /// Whether the whole boundary was met. Without that the march proves nothing.
    complete: bool,
    /// Whether the march has run to its end.
    pub ended: bool,
    /// Whether to visit more points between scorings as the march grows long. That wastes at most an eighth of them.
    pub strides: bool,
    point: Vec<Value>,
    pub trace: Option<Vec<Visit>>,
}

/// Tightest first; among equals, a confident point and then the earliest met.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    tightness: i64,
    confident: bool,
    earliness: std::cmp::Reverse<u32>,
}

/// The one difference between the march and the fast march.
enum Frontier {
    Scan(Vec<Entry>),
    Heap(BinaryHeap<Entry>),
}

impl<'a> March<'a> {
    pub(crate) fn new(domain: Domain<'a>, state: SearchState<'a>, poll: &mut Poll<'_>) -> Result<Self> {
        let moving = (0..domain.row.len()).filter(|&feature| domain.whole[feature].len() > 1).collect();
        let frontier = if state.settings.method == Method::March {
            Frontier::Scan(Vec::new())
        } else {
            Frontier::Heap(BinaryHeap::new())
        };
        let point = domain.top(&domain.whole);
        let (steps, met, scores) = (Vec::new(), HashTable::new(), Vec::new());
        let mut march = Self {
            domain,
            state,
            moving,
            steps,
            met,
            scores,
            frontier,
            complete: true,
            ended: false,
            strides: false,
            point,
            trace: None,
        };
        march.meet_boundary(poll)?;
        march.advance();
        Ok(march)
    }

    /// Meets the points that no single step can tighten: one from each list's boundary, in every combination.
    fn meet_boundary(&mut self, poll: &mut Poll<'_>) -> Result<()> {
        let most = self.state.budget.left() as usize;
        let mut points = vec![vec![0; self.moving.len()]];
        for list in Vec::from_iter(self.domain.lists().filter(|list| list.len() > 1)) {
            let boundary = self.boundary(list, most, poll)?;
            let combine = |(point, part): (&Vec<u16>, &Vec<u16>)| point.iter().zip(part).map(|(a, b)| a + b).collect();
            self.complete &= points.len().saturating_mul(boundary.len()) <= most;
            let combinations = points.iter().flat_map(|point| boundary.iter().map(move |part| (point, part)));
            points =
                combinations.take(most).map(|pair| poll.after(1).map(|()| combine(pair))).collect::<Result<_>>()?;
        }
        points.iter().try_for_each(|point| poll.after(1).map(|()| self.meet(point)))
    }

    /// A list's boundary, as steps that are zero outside it. A list too large for the budget gives only a part.
    fn boundary(&mut self, features: &[usize], most: usize, poll: &mut Poll<'_>) -> Result<Vec<Vec<u16>>> {
        let (domain, last) = (&self.domain, features[features.len() - 1]);
        let step =
            |feature: usize, value| domain.whole[feature].clone().position(|at| domain.value(at) == value).unwrap_or(0);
        let (mut boundary, mut lines, mut heard) = (Vec::new(), 0, Ok(()));
        let walk =
            domain.for_each_line(features, &domain.whole, &mut domain.bottom(&domain.whole), &mut |point, open| {
                if !open.is_empty() {
                    point[last] = domain.value(open.start);
                    let can_tighten = features[..features.len() - 1].iter().any(|&feature| {
                        let own = point[feature];
                        step(feature, own).checked_sub(1).is_some_and(|tighter| {
                            point[feature] = domain.value(domain.whole[feature].start + tighter);
                            let is_under = domain.is_under(feature, point);
                            point[feature] = own;
                            is_under
                        })
                    });
                    if !can_tighten {
                        let steps = |&at: &usize| if features.contains(&at) { step(at, point[at]) as u16 } else { 0 };
                        boundary.push(self.moving.iter().map(steps).collect());
                    }
                }
                lines += 1;
                heard = poll.after(1);
                if lines > most || heard.is_err() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        self.complete &= walk.is_continue();
        heard.map(|()| boundary)
    }

    fn meet(&mut self, steps: &[u16]) {
        let hash = |steps: &[u16]| FixedState::default().hash_one(steps);
        let known = |id: &u32| &self.steps[*id as usize * steps.len()..][..steps.len()];
        let id = self.met.len() as u32;
        if let hashbrown::hash_table::Entry::Vacant(entry) =
            self.met.entry(hash(steps), |id| known(id) == steps, |id| hash(known(id)))
        {
            entry.insert(id);
            self.steps.extend_from_slice(steps);
        }
    }

    fn load(&mut self, id: usize) {
        for (&feature, &steps) in self.moving.iter().zip(&self.steps[id * self.moving.len()..]) {
            self.point[feature] = self.domain.value(self.domain.whole[feature].start + usize::from(steps));
        }
    }

    /// A point of the domain's boundary.
    pub(crate) fn first_point(&mut self) -> Option<Vec<Value>> {
        (!self.met.is_empty()).then(|| {
            self.load(0);
            self.point.clone()
        })
    }

    /// Visits points until some need scores, or the march ends.
    fn advance(&mut self) {
        if self.scores.len() < self.met.len() {
            return;
        }
        let stride = if self.strides { (self.scores.len() / 8).max(1) } else { 1 };
        while !self.ended && self.met.len() - self.scores.len() < stride {
            // Points that wait for their scores may be tighter than any in the frontier.
            let is_tightest = self.scores.len() == self.met.len();
            let Some(entry) = self.frontier.pop() else { return self.ended = is_tightest };
            let id = entry.earliness.0 as usize;
            let score = self.scores[id];
            let is_of_use = self.state.could_use(score.mean);
            if !is_of_use && !is_tightest {
                return self.frontier.push(entry);
            }
            self.load(id);
            self.state.iterations += 1;
            if let Some(trace) = &mut self.trace {
                trace.push(Visit { values: self.domain.with_formulas(self.point.clone()), score });
            }
            if is_of_use { self.meet_neighbours(id) } else { self.ended = true }
        }
    }

    /// Meets the points one step looser than the loaded one.
    fn meet_neighbours(&mut self, id: usize) {
        let mut steps = self.steps[id * self.moving.len()..][..self.moving.len()].to_vec();
        for slot in 0..steps.len() {
            let feature = self.moving[slot];
            let (own, looser) = (self.point[feature], self.domain.whole[feature].start + usize::from(steps[slot]) + 1);
            if looser < self.domain.whole[feature].end {
                self.point[feature] = self.domain.value(looser);
                if self.domain.is_over(feature, &self.point) {
                    steps[slot] += 1;
                    self.meet(&steps);
                    steps[slot] -= 1;
                }
                self.point[feature] = own;
            }
        }
    }
}

impl Resumable for March<'_> {
    fn propose(&mut self, points: &mut Rows) {
        if !self.ended && !self.state.is_over() {
            let count = (self.met.len() - self.scores.len()).min(PROPOSAL).min(self.state.budget.left() as usize);
            for id in self.scores.len()..self.scores.len() + count {
                self.load(id);
                points.push(&self.point);
            }
        }
    }

    fn resume(&mut self, scores: &[Score]) {
        self.state.budget.spend(scores.len() as u64 * EVALUATION);
        for score in scores {
            let id = self.scores.len();
            self.scores.push(*score);
            if self.state.is_improved_by(score) {
                self.load(id);
                self.state.offer(&self.point, score);
            }
            self.frontier.push(Entry {
                tightness: crate::encode::sort_key(self.state.side.sign() * score.mean),
                confident: score.uncertainty < self.state.settings.epsilon,
                earliness: std::cmp::Reverse(id as u32),
            });
        }
        self.advance();
    }

    fn finish(self) -> Bound {
        self.state.finish(self.complete && self.ended)
    }
}

impl Frontier {
    fn push(&mut self, entry: Entry) {
        match self {
            Self::Scan(entries) => entries.push(entry),
            Self::Heap(entries) => entries.push(entry),
        }
    }

    fn pop(&mut self) -> Option<Entry> {
        match self {
            Self::Scan(entries) => (0..entries.len()).max_by_key(|&at| entries[at]).map(|at| entries.swap_remove(at)),
            Self::Heap(entries) => entries.pop(),
        }
    }
}

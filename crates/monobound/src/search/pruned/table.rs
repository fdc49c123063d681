//! An additive ensemble over part of a domain: a point is one candidate from each block, and each candidate adds a
//! number to the central model's sum, and a vector of one number for each member.

use std::ops::{ControlFlow, Range};

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::plan::{MOST_LISTED, NARROW};
pub(super) use super::store::Candidate;
use super::store::Store;
use crate::encode::{Rows, Value};
use crate::ensemble::{Additive, Corners, Mean, Summands, Sums};
use crate::lanes::{LANES, Lanes, sum_each};
use crate::order::Side;
use crate::search::budget::EVALUATION;
use crate::search::domain::Domain;
use crate::search::region::{Region, combinations};
use crate::search::state::SearchState;

/// What is known of a block's candidates.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Every model is at its extremes at the two ends. Along one feature, it falls from the first to the last.
    Chain,
    /// They are combinations of several features, in no useful order.
    Combinations,
    /// They are too many, and were not listed.
    Unlisted,
}

/// A table's memory, kept from one search to the next.
pub(super) struct Buffers {
    store: Store,
    candidates: Vec<Candidate>,
    spans: Vec<Range<usize>>,
    kinds: Vec<Kind>,
    base: Vec<Lanes>,
    /// Working space for one point.
    point: Rows,
}

impl Buffers {
    pub(crate) fn new(additive: &dyn Additive, features: usize) -> Self {
        let (candidates, spans, kinds, base) = Default::default();
        Self { store: Store::new(additive, features), candidates, spans, kinds, base, point: Rows::new(features) }
    }
}

pub(super) struct BlockTable<'a> {
    additive: &'a dyn Additive,
    summands: Box<dyn Summands + 'a>,
    pub domain: &'a Domain<'a>,
    side: Side,
    sign: f32,
    /// What the features that never move add to the central model's sum.
    pub central_base: f64,
    own: &'a mut Buffers,
}

impl<'a> BlockTable<'a> {
    pub(crate) fn new(additive: &'a dyn Additive, domain: &'a Domain<'a>, side: Side, own: &'a mut Buffers) -> Self {
        own.point.clear();
        own.point.push(domain.row);
        own.base.clear();
        own.base.resize(additive.output().width(), Lanes::default());
        let summands = additive.around(domain.row);
        let mut central = [0.0];
        summands.add(None, &own.point, Sums { central: &mut central, members: &mut own.base });
        Self { additive, summands, domain, side, sign: side.sign() as f32, central_base: central[0], own }
    }

    /// The features of each block.
    pub(crate) fn blocks(&self) -> &'a [Vec<usize>] {
        self.additive.blocks()
    }

    /// What the features that never move add to the members' sums.
    #[inline(always)]
    pub(crate) fn base(&self) -> &[Lanes] {
        &self.own.base
    }

    /// The candidates, block after block, and each block's part of them.
    pub(crate) fn listed(&self) -> (&[Candidate], &[Range<usize>]) {
        (&self.own.candidates, &self.own.spans)
    }

    pub(crate) fn candidates(&self, block: usize) -> &[Candidate] {
        &self.own.candidates[self.own.spans[block].clone()]
    }

    #[inline(always)]
    pub(crate) fn kind(&self, block: usize) -> Kind {
        self.own.kinds[block]
    }

    #[inline(always)]
    pub(crate) fn vector(&self, candidate: Candidate) -> &[Lanes] {
        self.own.store.vector(candidate)
    }

    /// What a candidate adds to the central model's sum.
    #[inline(always)]
    pub(crate) fn central(&self, candidate: Candidate) -> f64 {
        self.own.store.central(candidate)
    }

    /// The same times the side's sign, so that greater is tighter.
    #[inline(always)]
    pub(crate) fn signed_mean(&self, candidate: Candidate) -> f32 {
        self.sign * self.central(candidate) as f32
    }

    /// The average of a candidate's vector.
    #[inline(always)]
    pub(crate) fn average(&self, candidate: Candidate) -> f32 {
        self.own.store.moments(candidate).0
    }

    /// The variance of a candidate's vector.
    #[inline(always)]
    pub(crate) fn variance(&self, candidate: Candidate) -> f32 {
        self.own.store.moments(candidate).1
    }

    /// Lane i is the product of `weights` with the vector of candidate i.
    #[inline(always)]
    pub(crate) fn dots<S: Simd>(&self, simd: S, candidates: &[Candidate], weights: &[Lanes]) -> f32x16<S> {
        let mut products = [f32x16::splat(simd, 0.0); LANES];
        for (product, &candidate) in products.iter_mut().zip(candidates) {
            let mut sum = f32x16::splat(simd, 0.0);
            for (value, weight) in self.vector(candidate).iter().zip(weights) {
                sum += value.load(simd) * weight.load(simd);
            }
            *product = sum;
        }
        sum_each(products)
    }

    /// Whether so many blocks can move that branch and bound alone would be slow to find a good witness.
    pub(crate) fn is_wide(&self) -> bool {
        self.own.spans.iter().filter(|span| span.len() > 1).count() > NARROW
    }

    /// The point that has one candidate from each block.
    pub(crate) fn point(&self, candidates: &[Candidate]) -> Rows {
        let mut point = Rows::one(self.domain.row);
        for (&candidate, features) in candidates.iter().zip(self.blocks()) {
            self.own.store.apply(candidate, features, &mut point.values);
        }
        point
    }

    /// Lists the blocks that have at most `most` combinations in a region. Returns whether each has a candidate.
    pub(crate) fn list(&mut self, region: &Region, most: usize, state: &mut SearchState<'_>) -> bool {
        let Buffers { store, candidates, spans, kinds, point, .. } = &mut *self.own;
        let (summands, domain, point) = (&*self.summands, self.domain, &mut point.values);
        store.make_room();
        candidates.clear();
        spans.clear();
        kinds.clear();
        domain.set_to_bottom(region, point);
        for (block, features) in self.additive.blocks().iter().enumerate() {
            let start = candidates.len();
            if features.len() > 1 && combinations(features, region) > most {
                spans.push(start..start);
                kinds.push(Kind::Unlisted);
                continue;
            }
            let (last, line_work) = (features[features.len() - 1], domain.line_work(features));
            let _ = domain.for_each_line(features, region, point, &mut |point, open| {
                state.budget.spend(line_work);
                candidates.extend(open.map(|position| {
                    point[last] = domain.value(position);
                    store.find(summands, block, point)
                }));
                ControlFlow::Continue(())
            });
            store.complete(summands, block);
            // A candidate whose sum lies in a gap of the training data could not stand for its equals.
            if !domain.has_sums(features) {
                drop_repeats(store, candidates, start);
            }
            state.budget.spend((candidates.len() - start) as u64 * EVALUATION);
            if candidates.len() == start {
                return false;
            }
            spans.push(start..candidates.len());
            kinds.push(if features.len() == 1 { Kind::Chain } else { Kind::Combinations });
        }
        true
    }

    /// Gives an unlisted block just its candidates at these points.
    pub(crate) fn list_points(&mut self, block: usize, points: &[&[Value]]) {
        let Buffers { store, candidates, spans, .. } = &mut *self.own;
        let start = candidates.len();
        candidates.extend(points.iter().map(|point| store.find(&*self.summands, block, point)));
        store.complete(&*self.summands, block);
        spans[block] = start..candidates.len();
    }

    /// Sets `line` to `own` and its [neighbours](Domain::neighbours) along one feature.
    pub(crate) fn list_line(
        &mut self,
        (block, feature): (usize, usize),
        own: Candidate,
        line: &mut Vec<Candidate>,
        state: &mut SearchState<'_>,
    ) {
        let (summands, domain) = (&*self.summands, self.domain);
        let (store, point) = (&mut self.own.store, &mut self.own.point.values);
        store.apply(own, &self.additive.blocks()[block], point);
        let here = domain.position(feature, point[feature]);
        let neighbours = domain.neighbours(feature, point);
        // In a long block, few terms read the feature and few points recur. A model without a central one goes the
        // slow way, as the rounding decides the climb's path and so the bounds that a stored model gives.
        let is_long = self.additive.blocks()[block].len() > NARROW && self.additive.output().mean() == Mean::Central;
        if is_long {
            point[feature] = domain.value(here);
            store.push(block, point);
        }
        line.clear();
        line.extend(neighbours.map(|position| {
            point[feature] = domain.value(position);
            match is_long {
                _ if position == here => own,
                true => store.push(block, point),
                false => store.find(summands, block, point),
            }
        }));
        match is_long {
            true => store.complete_from(summands, (block, feature), own),
            false => store.complete(summands, block),
        }
        state.budget.spend(line.len() as u64 * EVALUATION + domain.line_work(&[feature]));
    }

    /// Puts in place of each unlisted block one block for each of its terms, whose candidates span the term's values
    /// over the region. A bound on that table holds for the region, though its points are not the region's. Returns
    /// `false` when there would be more such candidates than combinations.
    pub(crate) fn relax_unlisted(&mut self, region: &Region, state: &mut SearchState<'_>) -> bool {
        let Buffers { store, candidates, spans, kinds, .. } = &mut *self.own;
        // No point of the domain passes the row in any coordinate, though the top corner of a list may.
        let [top, bottom] =
            [self.domain.top(region), self.domain.bottom(region)].map(|at| self.domain.with_formulas(at));
        let (tight, loose) = (&[&top[..], self.domain.row][..], &[&bottom[..]][..]);
        let corners = match self.side {
            Side::Lower => Corners { floors: loose, ceilings: tight },
            Side::Upper => Corners { floors: tight, ceilings: loose },
        };
        let (vertices, mut counts) = (store.scratch(), Vec::new());
        let (first, start) = (vertices.central.len(), candidates.len());
        for (block, features) in self.additive.blocks().iter().enumerate() {
            let most = combinations(features, region).min(MOST_LISTED);
            if kinds[block] == Kind::Unlisted && !self.summands.hulls(block, corners, most, vertices, &mut counts) {
                return false;
            }
        }
        spans.retain(|span| !span.is_empty());
        kinds.retain(|&kind| kind != Kind::Unlisted);
        spans.extend(counts.iter().scan(start, |end, count| Some(std::mem::replace(end, *end + count)..*end)));
        kinds.resize(spans.len(), Kind::Chain);
        candidates.extend(first as Candidate..vertices.central.len() as Candidate);
        state.budget.spend((candidates.len() - start) as u64 * EVALUATION);
        true
    }

    /// The central model's sum and the members' at any point.
    pub(crate) fn sums_at(&mut self, point: &[Value]) -> (f64, Vec<Lanes>) {
        let (store, mut central, mut sums) = (&mut self.own.store, self.central_base, self.own.base.clone());
        for block in 0..self.additive.blocks().len() {
            let candidate = store.find(&*self.summands, block, point);
            store.complete(&*self.summands, block);
            central += store.central(candidate);
            for (sum, value) in sums.iter_mut().zip(store.vector(candidate)) {
                sum.0.iter_mut().zip(value.0).for_each(|(sum, value)| *sum += value);
            }
        }
        (central, sums)
    }
}

/// The least and the greatest of these numbers.
#[inline(always)]
pub(super) fn range(numbers: impl Iterator<Item = f32>) -> [f32; 2] {
    let widen = |[low, high]: [f32; 2], number: f32| {
        [if number < low { number } else { low }, if number > high { number } else { high }]
    };
    numbers.fold([f32::INFINITY, f32::NEG_INFINITY], widen)
}

/// Where every model is flat, the looser candidates add nothing to the tightest.
fn drop_repeats(store: &Store, candidates: &mut Vec<Candidate>, start: usize) {
    let is_same = |a, b| store.central(a) == store.central(b) && store.vector(a) == store.vector(b);
    let mut kept = start;
    for place in start..candidates.len() {
        let candidate = candidates[place];
        candidates[kept] = candidate;
        kept += usize::from(kept == start || !is_same(candidates[kept - 1], candidate));
    }
    candidates.truncate(kept);
}

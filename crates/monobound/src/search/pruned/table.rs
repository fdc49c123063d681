//! An additive ensemble over part of a domain: a point is one candidate from each block, and each candidate adds a
//! vector of one number for each member.

use std::ops::{ControlFlow, Range};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use crate::encode::{Rows, Value};
use crate::ensemble::Additive;
use crate::lanes::{LANES, Lanes, sum_each};
use crate::search::domain::{Domain, Region};

/// The most combinations of a block that are listed at once.
const MOST_COMBINATIONS: usize = 4096;
/// Points that wait to be made candidates together.
const BATCH: usize = 64;

/// One setting of a block's features, as its position in the table.
pub(super) type Candidate = u32;

pub(super) struct BlockTable<'a> {
    additive: &'a dyn Additive,
    domain: &'a Domain<'a>,
    sign: f32,
    /// Vectors to a candidate.
    pub width: usize,
    /// What the features that never move add.
    pub base: Vec<Lanes>,
    /// Each block's candidates. Those of a [chain](Self::is_chain) come tightest first.
    pub spans: Vec<Range<Candidate>>,
    /// The ticks that listing them spent on the order.
    pub line_work: u64,
    vectors: Vec<Lanes>,
    summaries: Vec<Summary>,
    values: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
struct Summary {
    signed_mean: f32,
    variance: f32,
    /// Where its values of its block's features start.
    start: u32,
}

impl<'a> BlockTable<'a> {
    pub fn new(additive: &'a dyn Additive, domain: &'a Domain<'a>, sign: f64) -> Self {
        let width = additive.output().width();
        let mut base = vec![Lanes::default(); width];
        additive.add_block(None, &Rows::one(domain.row), &mut base);
        let (spans, line_work, vectors, summaries, values) = Default::default();
        Self { additive, domain, sign: sign as f32, width, base, spans, line_work, vectors, summaries, values }
    }

    #[inline(always)]
    pub fn vector(&self, candidate: Candidate) -> &[Lanes] {
        &self.vectors[candidate as usize * self.width..][..self.width]
    }

    /// The mean of a candidate's vector, times the side's sign.
    #[inline(always)]
    pub fn signed_mean(&self, candidate: Candidate) -> f32 {
        self.summaries[candidate as usize].signed_mean
    }

    /// The variance of a candidate's vector.
    #[inline(always)]
    pub fn variance(&self, candidate: Candidate) -> f32 {
        self.summaries[candidate as usize].variance
    }

    /// The least and the greatest signed mean of these candidates.
    #[inline(always)]
    pub fn signed_mean_range(&self, candidates: &[Candidate]) -> [f32; 2] {
        let widen = |[low, high]: [f32; 2], signed_mean: f32| {
            [if signed_mean < low { signed_mean } else { low }, if signed_mean > high { signed_mean } else { high }]
        };
        candidates.iter().map(|&candidate| self.signed_mean(candidate)).fold([f32::INFINITY, f32::NEG_INFINITY], widen)
    }

    /// Lane i is the product of `weights` with the vector of candidate i.
    #[inline(always)]
    pub fn dots<S: Simd>(&self, simd: S, candidates: &[Candidate], weights: &[Lanes]) -> f32x16<S> {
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
    pub fn is_wide(&self) -> bool {
        self.spans.iter().filter(|menu| menu.len() > 1).count() > 4
    }

    /// Whether a block is one feature, so that every member falls along its candidates.
    pub fn is_chain(&self, block: usize) -> bool {
        self.additive.blocks()[block].len() == 1
    }

    pub fn candidate_count(&self) -> usize {
        self.summaries.len()
    }

    /// The point that has one candidate from each block.
    pub fn point(&self, candidates: &[Candidate]) -> Rows {
        let mut rows = Rows::new(self.domain.row.len());
        let point = rows.push(self.domain.row);
        for (features, &candidate) in self.additive.blocks().iter().zip(candidates) {
            let values = &self.values[self.summaries[candidate as usize].start as usize..];
            features.iter().zip(values).for_each(|(&feature, &value)| point[feature] = value);
        }
        rows
    }

    /// Lists every point of a region. With an `anchor`, a block that is [`too_large`] lists only the anchor and the
    /// points that differ from it in one feature. Returns whether every block has a candidate.
    pub fn list(&mut self, region: &Region, anchor: Option<&[Value]>) -> bool {
        self.spans.clear();
        self.line_work = 0;
        self.vectors.clear();
        self.summaries.clear();
        self.values.clear();
        let (domain, blocks) = (self.domain, self.additive.blocks());
        let most: usize = blocks.iter().map(|features| combinations(features, region).min(MOST_COMBINATIONS)).sum();
        self.vectors.reserve(most * self.width);
        self.summaries.reserve(most);
        self.values.reserve(most);
        let (mut point, mut waiting) = (domain.bottom(region), Rows::new(domain.row.len()));
        for (block, features) in blocks.iter().enumerate() {
            self.spans.push(self.summaries.len() as Candidate..self.summaries.len() as Candidate);
            let line_work = domain.line_work(features);
            let mut list_line = |feature: usize, point: &[Value], positions: Range<usize>| {
                self.line_work += line_work;
                for position in positions {
                    waiting.push(point)[feature] = domain.value(position);
                    if waiting.len() == BATCH {
                        self.add_candidates(block, &mut waiting);
                    }
                }
            };
            if let Some(anchor) = anchor.filter(|_| too_large(features, region)) {
                for &feature in features {
                    list_line(feature, anchor, domain.line(feature, region[feature].clone(), &mut anchor.to_vec()));
                }
            } else {
                let _ = domain.for_each_line(features, region, &mut point, &mut |point, open| {
                    list_line(features[features.len() - 1], point, open);
                    ControlFlow::Continue(())
                });
            }
            self.add_candidates(block, &mut waiting);
            if self.spans[block].is_empty() {
                return false;
            }
        }
        true
    }

    /// Makes a candidate of each of these points, and empties the list of them.
    fn add_candidates(&mut self, block: usize, points: &mut Rows) {
        let (first, width, output) = (self.summaries.len(), self.width, self.additive.output());
        self.vectors.resize((first + points.len()) * width, Lanes::default());
        self.additive.add_block(Some(block), points, &mut self.vectors[first * width..]);
        let mut moments = ([0.0; LANES], [0.0; LANES]);
        for (offset, point) in points.iter().enumerate() {
            let (from, to, lane) = ((first + offset) * width, self.summaries.len() * width, offset % LANES);
            if lane == 0 {
                moments = dispatch!(Level::new(), simd => output.moments_each(simd, &self.vectors[from..]));
            }
            let (signed_mean, variance) = (self.sign * moments.0[lane], moments.1[lane]);
            // Where every member is flat, the looser values add nothing to the tightest.
            let repeats =
                |last| self.signed_mean(last) == signed_mean && self.vector(last) == &self.vectors[from..][..width];
            if self.spans[block].clone().next_back().is_some_and(repeats) {
                continue;
            }
            if from != to {
                self.vectors.copy_within(from..from + width, to);
            }
            self.summaries.push(Summary { signed_mean, variance, start: self.values.len() as u32 });
            self.values.extend(self.additive.blocks()[block].iter().map(|&feature| point[feature]));
            self.spans[block].end += 1;
        }
        self.vectors.truncate(self.summaries.len() * width);
        points.clear();
    }
}

/// Whether a block has too many combinations in a region to list them.
pub(super) fn too_large(features: &[usize], region: &Region) -> bool {
    combinations(features, region) > MOST_COMBINATIONS
}

fn combinations(features: &[usize], region: &Region) -> usize {
    features.iter().fold(1, |count, &feature| count.saturating_mul(region[feature].len()))
}

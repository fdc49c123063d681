//! The candidates that searches have met, each with what it adds to the central model's sum and to the members'.
//!
//! Rows share most of their candidates, as these lie on the grids. A vector is the same to the bit whenever it is worked
//! out, and work is counted as if it always were, so no answer depends on what the store holds.

use std::hash::{BuildHasher, Hash, Hasher};

use fearless_simd::{Level, dispatch};
use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::encode::{Rows, Value};
use crate::ensemble::{Additive, Mean, Output, Summands, Sums, Vertices};
use crate::lanes::{LANES, Lanes, add_scaled};

/// Points whose vectors are worked out together.
const BATCH: usize = 64;
/// A store with more bytes of vectors than this starts afresh.
const MOST_BYTES: usize = 4 << 20;

/// One setting of a block's features, as its position in the store.
pub(super) type Candidate = u32;

pub(super) struct Store {
    output: Output,
    /// Vectors to a candidate.
    width: usize,
    /// For each block, its own features and then the others that its summand reads.
    inputs: Vec<Vec<usize>>,
    /// Without a central model, the members' average stands in for it, as a guide.
    summands: Vertices,
    entries: Vec<Entry>,
    /// Each candidate's values of its block's inputs.
    values: Vec<Value>,
    index: HashTable<Candidate>,
    /// The last candidates, which are of one block and have no vectors yet.
    waiting: Rows,
}

#[derive(Clone, Copy)]
struct Entry {
    average: f32,
    variance: f32,
    block: u32,
    first_value: u32,
}

fn hash(block: usize, values: impl Iterator<Item = Value>) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    block.hash(&mut hasher);
    values.for_each(|value| value.hash(&mut hasher));
    hasher.finish()
}

impl Store {
    pub(crate) fn new(additive: &dyn Additive, features: usize) -> Self {
        let inputs = |(block, own): (usize, &Vec<usize>)| [&own[..], &additive.partners(block)].concat();
        Self {
            output: additive.output().clone(),
            width: additive.output().width(),
            inputs: additive.blocks().iter().enumerate().map(inputs).collect(),
            summands: Vertices::default(),
            entries: Vec::new(),
            values: Vec::new(),
            index: HashTable::new(),
            waiting: Rows::new(features),
        }
    }

    #[inline(always)]
    pub(crate) fn vector(&self, candidate: Candidate) -> &[Lanes] {
        &self.summands.members[candidate as usize * self.width..][..self.width]
    }

    #[inline(always)]
    pub(crate) fn central(&self, candidate: Candidate) -> f64 {
        self.summands.central[candidate as usize]
    }

    /// The average of a candidate's vector, and its variance.
    #[inline(always)]
    pub(crate) fn moments(&self, candidate: Candidate) -> (f32, f32) {
        let entry = &self.entries[candidate as usize];
        (entry.average, entry.variance)
    }

    /// Gives a point the candidate's values of its block's `features`.
    pub(crate) fn apply(&self, candidate: Candidate, features: &[usize], point: &mut [Value]) {
        let values = &self.values[self.entries[candidate as usize].first_value as usize..];
        for (&feature, &value) in features.iter().zip(values) {
            point[feature] = value;
        }
    }

    /// Forgets every candidate if there are too many.
    pub(crate) fn make_room(&mut self) {
        if size_of_val(&self.summands.members[..]) > MOST_BYTES {
            self.entries.clear();
            self.values.clear();
            self.index.clear();
            self.keep_summands(0);
        }
    }

    /// A block's candidate at a point. Call [`complete`](Self::complete) before reading it, or turning to another block.
    #[inline]
    pub(crate) fn find(&mut self, summands: &dyn Summands, block: usize, point: &[Value]) -> Candidate {
        let inputs = &self.inputs[block];
        let key = hash(block, inputs.iter().map(|&feature| point[feature]));
        let is_same = |&candidate: &Candidate| {
            let entry = &self.entries[candidate as usize];
            let mut values = inputs.iter().zip(&self.values[entry.first_value as usize..]);
            entry.block as usize == block && values.all(|(&feature, &value)| point[feature] == value)
        };
        match self.index.find(key, is_same) {
            Some(&candidate) => candidate,
            None => self.insert(summands, block, point, key),
        }
    }

    fn insert(&mut self, summands: &dyn Summands, block: usize, point: &[Value], key: u64) -> Candidate {
        let candidate = self.push(block, point);
        self.index.insert_unique(key, candidate, |&candidate| {
            let Entry { block, first_value, .. } = self.entries[candidate as usize];
            let values = &self.values[first_value as usize..][..self.inputs[block as usize].len()];
            hash(block as usize, values.iter().copied())
        });
        if self.waiting.len() == BATCH {
            self.complete(summands, block);
        }
        candidate
    }

    /// A new candidate, which [`find`](Self::find) will not know. It too waits to be completed.
    pub(crate) fn push(&mut self, block: usize, point: &[Value]) -> Candidate {
        let first_value = self.values.len() as u32;
        self.entries.push(Entry { average: 0.0, variance: 0.0, block: block as u32, first_value });
        self.values.extend(self.inputs[block].iter().map(|&feature| point[feature]));
        self.waiting.push(point);
        self.entries.len() as Candidate - 1
    }

    /// Works out the summands of the block's new candidates.
    pub(crate) fn complete(&mut self, summands: &dyn Summands, block: usize) {
        self.complete_by(|points, sums| summands.add(Some(block), points, sums));
    }

    /// The same for [pushed](Self::push) candidates that differ from `own` in one feature, from just the terms that read
    /// it. The first must repeat `own`. They round differently, which is why no later search may find them.
    pub(crate) fn complete_from(&mut self, summands: &dyn Summands, (block, feature): (usize, usize), own: Candidate) {
        let (mut central_rest, mut rest) = (self.central(own), self.vector(own).to_vec());
        self.complete_by(|points, Sums { central, members }| {
            summands.add_reading(block, feature, points, Sums { central, members });
            central_rest -= central[0];
            central.iter_mut().for_each(|sum| *sum += central_rest);
            dispatch!(Level::new(), simd => {
                add_scaled(simd, &mut rest, members, -1.0);
                for sums in members.chunks_exact_mut(rest.len()) {
                    add_scaled(simd, sums, &rest, 1.0);
                }
            });
        });
    }

    fn complete_by(&mut self, add: impl FnOnce(&Rows, Sums<'_>)) {
        if self.waiting.is_empty() {
            return;
        }
        let (first, width) = (self.entries.len() - self.waiting.len(), self.width);
        self.keep_summands(first);
        let (Vertices { central, members }, output) = (&mut self.summands, &self.output);
        let has_central = output.mean() == Mean::Central;
        central.resize(if has_central { self.entries.len() } else { first }, 0.0);
        members.resize(self.entries.len() * width, Lanes::default());
        let vectors = &mut members[first * width..];
        add(&self.waiting, Sums { central: &mut central[first..], members: vectors });
        for (entries, vectors) in self.entries[first..].chunks_mut(LANES).zip(vectors.chunks(LANES * width)) {
            let (averages, variances) = dispatch!(Level::new(), simd => output.moments_each(simd, vectors));
            for (lane, entry) in entries.iter_mut().enumerate() {
                (entry.average, entry.variance) = (averages[lane], variances[lane]);
            }
        }
        if !has_central {
            central.extend(self.entries[first..].iter().map(|entry| f64::from(entry.average)));
        }
        self.waiting.clear();
    }

    /// The summands, for appending some that belong to no candidate. Those last until the next call of this or `find`.
    pub(crate) fn scratch(&mut self) -> &mut Vertices {
        self.keep_summands(self.entries.len());
        &mut self.summands
    }

    fn keep_summands(&mut self, count: usize) {
        self.summands.central.truncate(count);
        self.summands.members.truncate(count * self.width);
    }
}

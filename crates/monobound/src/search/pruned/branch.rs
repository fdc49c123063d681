//! Depth-first branch and bound over a block table, with no heap and no visited set.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::evaluator::Evaluator;
use super::leaf;
use super::relax::Relaxation;
use super::table::{BlockTable, Candidate, range};
use crate::lanes::Lanes;
use crate::search::DEFAULT_BUDGET;

/// The candidates that are still open in each block.
#[derive(Default)]
pub(super) struct Node {
    /// Block after block, each in the table's order.
    pub candidates: Vec<Candidate>,
    /// Each block's part of `candidates`.
    pub blocks: Vec<Range<usize>>,
    /// The members' sums at the point where the parent's relaxation ended; empty at the root.
    pub guess: Vec<Lanes>,
    /// Its share of the tree: a half for each split above it.
    share: f32,
}

impl Node {
    /// Opens every candidate of the table.
    fn make_root(&mut self, table: &BlockTable<'_>) {
        let (candidates, blocks) = table.listed();
        candidates.clone_into(&mut self.candidates);
        blocks.clone_into(&mut self.blocks);
        self.guess.clear();
        self.share = 1.0;
    }

    /// Keeps the candidates that `keep` accepts, given also their block and their place.
    #[inline(always)]
    fn retain(&mut self, keep: impl Fn(usize, usize, Candidate) -> bool) {
        let mut kept = 0;
        for (block, places) in self.blocks.iter_mut().enumerate() {
            let start = kept;
            for place in places.clone() {
                let candidate = self.candidates[place];
                self.candidates[kept] = candidate;
                kept += usize::from(keep(block, place, candidate));
            }
            *places = start..kept;
        }
        self.candidates.truncate(kept);
    }

    /// Keeps the tighter half of a block's range, and makes `other` the node with the looser half. The range is that of
    /// the members' average, as they go on moving where a central model is flat.
    #[inline(always)]
    fn split(&mut self, table: &BlockTable<'_>, block: usize, sign: f32, other: &mut Self) {
        let candidates = &self.candidates[self.blocks[block].clone()];
        let tightness = |candidate| sign * table.average(candidate);
        let ([low, high], first) = (range(candidates.iter().copied().map(tightness)), candidates[0]);
        let middle = (low + high) / 2.0;
        let is_tighter = |candidate| if middle < high { tightness(candidate) > middle } else { candidate == first };
        self.share /= 2.0;
        other.candidates.clone_from(&self.candidates);
        other.blocks.clone_from(&self.blocks);
        other.guess.clone_from(&self.guess);
        other.share = self.share;
        self.retain(|at, _, candidate| at != block || is_tighter(candidate));
        other.retain(|at, _, candidate| at != block || !is_tighter(candidate));
    }

    /// Whether going through its points is cheaper than bounding its halves.
    fn is_small(&self) -> bool {
        let points = self.blocks.iter().fold(1_usize, |points, block| points.saturating_mul(block.len()));
        points <= (12 * self.candidates.len()).max(256)
    }
}

/// The nodes that wait, and working space. It is kept from one search to the next.
pub(super) struct Tree {
    stack: Vec<Node>,
    /// Closed nodes, for their memory.
    spare: Vec<Node>,
    relaxation: Relaxation,
}

impl Tree {
    pub(crate) fn new(width: usize) -> Self {
        Self { stack: Vec::new(), spare: Vec::new(), relaxation: Relaxation::new(width) }
    }

    /// Whether any mixture of each block's candidates could be a better witness, as far as the relaxation shows.
    #[inline(always)]
    pub(crate) fn root_is_open<S: Simd>(
        &mut self,
        simd: S,
        table: &BlockTable<'_>,
        evaluator: &mut Evaluator<'_>,
    ) -> bool {
        let mut root = self.root(table);
        self.relaxation.knapsack.allows_mixtures = true;
        let is_open = self.relaxation.bound(simd, table, &mut root, evaluator).is_some();
        self.spare.push(root);
        is_open
    }

    fn root(&mut self, table: &BlockTable<'_>) -> Node {
        self.spare.append(&mut self.stack);
        let mut root = self.spare.pop().unwrap_or_default();
        root.make_root(table);
        root
    }

    /// Searches the table, and says whether it got through all of it.
    #[inline(always)]
    pub(crate) fn search<S: Simd>(
        &mut self,
        simd: S,
        table: &BlockTable<'_>,
        evaluator: &mut Evaluator<'_>,
        may_give_up: bool,
    ) -> bool {
        let root = self.root(table);
        let Self { stack, spare, relaxation } = self;
        relaxation.knapsack.allows_mixtures = false;
        stack.push(root);
        let (work, mut closed) = (evaluator.state.budget.left(), 0.0);
        while let Some(mut node) = stack.pop() {
            if may_give_up && is_hopeless(closed, work, evaluator) {
                evaluator.state.budget.give_up_after(0);
            }
            if evaluator.is_over() {
                return false;
            }
            evaluator.state.iterations += 1;
            match relaxation.bound(simd, table, &mut node, evaluator) {
                Some(_) if node.is_small() => leaf::score_all(simd, table, &node, relaxation, evaluator),
                Some(widest) => {
                    let before = node.candidates.len();
                    node.retain(|_, place, _| relaxation.knapsack.is_open(place));
                    // When much was ruled out, the node is worth bounding again as it is.
                    if 4 * node.candidates.len() > 3 * before && node.blocks[widest].len() > 1 {
                        let mut looser = spare.pop().unwrap_or_default();
                        node.split(table, widest, evaluator.sign as f32, &mut looser);
                        stack.push(looser);
                    }
                    stack.push(node);
                    continue;
                }
                None => {}
            }
            closed += node.share;
            spare.push(node);
        }
        true
    }
}

/// Whether a proof that has `closed` this share of its tree is too slow to finish within the `work` that it started
/// with. On a wide table most are, and they rarely improve the witness either, as that comes from the climb.
fn is_hopeless(closed: f32, work: u64, evaluator: &Evaluator<'_>) -> bool {
    let (budget, spent) = (evaluator.state.settings.budget, work - evaluator.state.budget.left());
    let trial = budget / if evaluator.is_far_from_settling() { 256 } else { 24 };
    // Whoever raises the budget wants the proof, so all that they add is spent on it.
    spent > trial + budget.saturating_sub(DEFAULT_BUDGET) && closed * (work as f32) < spent as f32
}

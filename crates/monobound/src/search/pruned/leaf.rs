//! Going through every point of a small node, and scoring only those that its relaxation lets pass.

use fearless_simd::prelude::*;

use super::branch::Node;
use super::evaluator::{Evaluator, sum_candidates};
use super::relax::Relaxation;
use super::table::{BlockTable, Kind};
use crate::lanes::Lanes;

/// Points are screened by two sums of scalars, so this many take as long as one tick.
const SCREENED_IN_A_TICK: usize = 4;

#[inline(always)]
pub(super) fn score_all<S: Simd>(
    simd: S,
    table: &BlockTable<'_>,
    node: &Node,
    relaxation: &Relaxation,
    evaluator: &mut Evaluator<'_>,
) {
    let (blocks, screen) = (&node.blocks, &relaxation.knapsack);
    // The innermost loop takes the longest block. A chain counts for more, as its loop stops at the cutoff.
    let worth = |&block: &usize| blocks[block].len() * if table.kind(block) == Kind::Chain { 4 } else { 1 };
    let Some(inner) = (0..blocks.len()).max_by_key(worth) else { return };
    let (line, is_chain) = (blocks[inner].clone(), table.kind(inner) == Kind::Chain);
    let outer: Vec<usize> = (0..blocks.len()).filter(|&block| block != inner && blocks[block].len() > 1).collect();
    let mut places: Vec<usize> = blocks.iter().map(|block| block.start).collect();
    let mut candidates: Vec<_> = places.iter().map(|&place| node.candidates[place]).collect();
    let (mut central, mut sums) = (0.0, vec![Lanes::default(); table.base().len()]);
    loop {
        evaluator.state.budget.spend((line.len() + blocks.len()).div_ceil(SCREENED_IN_A_TICK) as u64);
        let others = || places.iter().enumerate().filter(|(block, _)| *block != inner).map(|(_, &place)| place);
        let (gain, cost) =
            others().fold((0.0, 0.0), |(gain, cost), at| (gain + screen.gains[at], cost + screen.costs[at]));
        let (mut needed, affordable, mut is_summed) =
            (relaxation.needed(evaluator) - gain, relaxation.affordable - cost, false);
        for place in line.clone() {
            if (screen.gains[place] >= needed) & (screen.costs[place] <= affordable) {
                if !std::mem::replace(&mut is_summed, true) {
                    central = sum_candidates(simd, table, &candidates, inner, &mut sums);
                }
                candidates[inner] = node.candidates[place];
                let estimate = evaluator.estimate(simd, (central, &sums), table, candidates[inner]);
                if evaluator.sign * estimate.mean <= evaluator.cutoff && is_chain {
                    break;
                }
                if evaluator.offer(table, &candidates, &estimate) {
                    needed = relaxation.needed(evaluator) - gain;
                }
            }
        }
        // The next combination of the other blocks, with the first of them changing fastest.
        let Some(last) = outer.iter().position(|&block| places[block] + 1 < blocks[block].end) else { return };
        for (digit, &block) in outer[..=last].iter().enumerate() {
            places[block] = if digit == last { places[block] + 1 } else { blocks[block].start };
            candidates[block] = node.candidates[places[block]];
        }
    }
}

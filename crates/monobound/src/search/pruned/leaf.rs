//! Going through every point of a small branch, and scoring only those that its relaxation lets pass.

use fearless_simd::prelude::*;

use super::board::Board;
use super::branch::Branch;
use super::judge::{Judge, sum_choices};
use super::relax::Relaxation;
use crate::lanes::Lanes;

/// Points are screened by two sums of scalars, so this many take as long as one tick.
const SCREENED_IN_A_TICK: usize = 4;

#[inline(always)]
pub(super) fn score_all<S: Simd>(
    simd: S,
    board: &Board<'_>,
    branch: &Branch,
    relaxation: &Relaxation,
    judge: &mut Judge<'_>,
) {
    let (blocks, screen) = (&branch.blocks, &relaxation.knapsack);
    // Along a chain the first point under the bar ends the line, which is worth more than length.
    let worth = |&block: &usize| blocks[block].len() * if board.is_chain(block) { 4 } else { 1 };
    let Some(inner) = (0..blocks.len()).max_by_key(worth) else { return };
    let (line, is_chain) = (blocks[inner].clone(), board.is_chain(inner));
    let turning: Vec<usize> = (0..blocks.len()).filter(|&block| block != inner && blocks[block].len() > 1).collect();
    let mut places: Vec<usize> = blocks.iter().map(|block| block.start).collect();
    let mut choices: Vec<_> = places.iter().map(|&place| branch.choices[place]).collect();
    let mut sums = vec![Lanes::default(); board.width];
    loop {
        judge.quest.spend((line.len() + blocks.len()).div_ceil(SCREENED_IN_A_TICK) as u64);
        let others = || places.iter().enumerate().filter(|(block, _)| *block != inner).map(|(_, &place)| place);
        let (gain, cost) =
            others().fold((0.0, 0.0), |(gain, cost), at| (gain + screen.gains[at], cost + screen.costs[at]));
        let (mut needed, affordable, mut is_summed) =
            (relaxation.needed(judge) - gain, relaxation.affordable - cost, false);
        for place in line.clone() {
            if (screen.gains[place] >= needed) & (screen.costs[place] <= affordable) {
                if !std::mem::replace(&mut is_summed, true) {
                    sum_choices(simd, board, &choices, inner, &mut sums);
                }
                choices[inner] = branch.choices[place];
                let estimate = judge.estimate(simd, &sums, board.vector(choices[inner]));
                if judge.sign * estimate.mean <= judge.bar && is_chain {
                    break;
                }
                if judge.offer(board, &choices, &estimate) {
                    needed = relaxation.needed(judge) - gain;
                }
            }
        }
        // The other blocks count like an odometer.
        let Some(last) = turning.iter().position(|&block| places[block] + 1 < blocks[block].end) else { return };
        for (wheel, &block) in turning[..=last].iter().enumerate() {
            places[block] = if wheel == last { places[block] + 1 } else { blocks[block].start };
            choices[block] = branch.choices[places[block]];
        }
    }
}

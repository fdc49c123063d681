//! Depth-first branch and bound over a board, with no heap and no visited set.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::board::Board;
use super::judge::{Judge, sum_choices};
use super::relax::{Relaxation, Verdict};
use crate::lanes::Lanes;

/// A branch with at most this many points is cheaper to score than to bound.
const FEW_POINTS: usize = 24;

/// The choices that are still open in each block.
#[derive(Default)]
pub(super) struct Branch {
    /// Block after block, each in its menu's order.
    pub choices: Vec<u32>,
    /// Each block's part of `choices`.
    pub blocks: Vec<Range<usize>>,
    /// The members' sums at the point where the parent's relaxation ended; empty at the root.
    pub guess: Vec<Lanes>,
}

impl Branch {
    /// Becomes the parent's choices at the places that `keep` accepts.
    fn narrow_from(&mut self, parent: &Self, keep: impl Fn(usize) -> bool) {
        self.choices.clear();
        self.blocks.clear();
        for block in &parent.blocks {
            let start = self.choices.len();
            self.choices.extend(block.clone().filter(|&place| keep(place)).map(|place| parent.choices[place]));
            self.blocks.push(start..self.choices.len());
        }
        self.guess.clone_from(&parent.guess);
    }

    fn is_small(&self) -> bool {
        let points = self.blocks.iter().fold(1_usize, |points, block| points.saturating_mul(block.len()));
        points <= FEW_POINTS.max(2 * self.choices.len())
    }
}

/// Searches the board, and says whether it got through all of it.
#[inline(always)]
pub(super) fn search<S: Simd>(simd: S, board: &Board<'_>, judge: &mut Judge<'_>) -> bool {
    let mut root = Branch::default();
    for menu in &board.menus {
        root.blocks.push(root.choices.len()..root.choices.len() + menu.len());
        root.choices.extend(menu);
    }
    let (mut stack, mut spare) = (vec![root], Vec::<Branch>::new());
    let mut relaxation = Relaxation::new(board.width);
    while let Some(mut branch) = stack.pop() {
        if judge.is_over() {
            return false;
        }
        judge.iterate();
        let mut push = |parent: &Branch, keep: &dyn Fn(usize) -> bool| {
            let mut child = spare.pop().unwrap_or_default();
            child.narrow_from(parent, keep);
            if !child.blocks.iter().any(Range::is_empty) {
                stack.push(child);
            }
        };
        if branch.is_small() {
            score_all(simd, board, &branch, judge);
        } else if let Verdict::Open { block, lead } = relaxation.bound(simd, board, &mut branch, judge) {
            let alive = &relaxation.alive;
            let places = branch.blocks[block].clone();
            let mut living = places.clone().filter(|&place| alive[place]);
            let (first, last) = (living.next(), living.next_back());
            let many_died = 4 * alive.iter().filter(|&&alive| !alive).count() >= alive.len();
            if let (Some(first), Some(last), false) = (first, last, many_died) {
                let total = |place: usize| board.total(branch.choices[place]);
                let middle = (total(first) + total(last)) / 2.0;
                let cut = (first + 1..last).find(|&place| total(place) < middle).unwrap_or((first + last).div_ceil(2));
                // The half that the relaxation leans to goes on the stack last, and so is searched first.
                for tighter in [lead >= cut, lead < cut] {
                    push(&branch, &|place| alive[place] && (!places.contains(&place) || (place < cut) == tighter));
                }
            } else {
                push(&branch, &|place| alive[place]);
            }
        }
        spare.push(branch);
    }
    true
}

#[inline(always)]
fn score_all<S: Simd>(simd: S, board: &Board<'_>, branch: &Branch, judge: &mut Judge<'_>) {
    let blocks = &branch.blocks;
    let Some(longest) = (0..blocks.len()).max_by_key(|&block| blocks[block].len()) else { return };
    let mut places: Vec<usize> = blocks.iter().map(|block| block.start).collect();
    let mut choices: Vec<u32> = places.iter().map(|&place| branch.choices[place]).collect();
    let mut sums = vec![Lanes::default(); board.width];
    loop {
        sum_choices(simd, board, &choices, longest, &mut sums);
        for &choice in &branch.choices[blocks[longest].clone()] {
            let estimate = judge.estimate(simd, &sums, board.vector(choice));
            if judge.is_promising(&estimate) {
                choices[longest] = choice;
                judge.confirm(board, &choices);
            }
        }
        // The other blocks count like an odometer.
        let Some(turning) = (0..blocks.len()).find(|&block| block != longest && places[block] + 1 < blocks[block].end)
        else {
            return;
        };
        for block in 0..=turning {
            places[block] = if block == turning { places[block] + 1 } else { blocks[block].start };
            choices[block] = branch.choices[places[block]];
        }
    }
}

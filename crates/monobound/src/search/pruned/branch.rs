//! Depth-first branch and bound over a board, with no heap and no visited set.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::board::{Board, Choice};
use super::judge::Judge;
use super::leaf;
use super::relax::Relaxation;
use crate::lanes::Lanes;
use crate::search::DEFAULT_BUDGET;

/// The choices that are still open in each block.
#[derive(Default)]
pub(super) struct Branch {
    /// Block after block, each in its menu's order.
    pub choices: Vec<Choice>,
    /// Each block's part of `choices`.
    pub blocks: Vec<Range<usize>>,
    /// The members' sums at the point where the parent's relaxation ended; empty at the root.
    pub guess: Vec<Lanes>,
    /// Its share of the tree: a half for each split above it.
    share: f32,
}

impl Branch {
    fn root(board: &Board<'_>) -> Self {
        let blocks = board.menus.iter().map(|menu| menu.start as usize..menu.end as usize).collect();
        Self { choices: (0..board.choice_count() as Choice).collect(), blocks, guess: Vec::new(), share: 1.0 }
    }

    /// Keeps the choices that `keep` accepts, given also their block and their place.
    #[inline(always)]
    fn retain(&mut self, keep: impl Fn(usize, usize, Choice) -> bool) {
        let mut kept = 0;
        for (block, places) in self.blocks.iter_mut().enumerate() {
            let start = kept;
            for place in places.clone() {
                let choice = self.choices[place];
                self.choices[kept] = choice;
                kept += usize::from(keep(block, place, choice));
            }
            *places = start..kept;
        }
        self.choices.truncate(kept);
    }

    /// Keeps the tighter half of a block's range of levels, and makes `other` the branch with the looser half.
    #[inline(always)]
    fn split(&mut self, board: &Board<'_>, block: usize, other: &mut Self) {
        let choices = &self.choices[self.blocks[block].clone()];
        let ([low, high], first) = (board.level_range(choices), choices[0]);
        let middle = (low + high) / 2.0;
        let is_tighter = |choice| if middle < high { board.level(choice) > middle } else { choice == first };
        self.share /= 2.0;
        other.choices.clone_from(&self.choices);
        other.blocks.clone_from(&self.blocks);
        other.guess.clone_from(&self.guess);
        other.share = self.share;
        self.retain(|at, _, choice| at != block || is_tighter(choice));
        other.retain(|at, _, choice| at != block || !is_tighter(choice));
    }

    /// Whether going through its points is cheaper than bounding its halves.
    fn is_small(&self) -> bool {
        let points = self.blocks.iter().fold(1_usize, |points, block| points.saturating_mul(block.len()));
        points <= (12 * self.choices.len()).max(256)
    }
}

/// Searches the board, and says whether it got through all of it.
#[inline(always)]
pub(super) fn search<S: Simd>(simd: S, board: &Board<'_>, judge: &mut Judge<'_>) -> bool {
    judge.aim_at_decision();
    let (mut stack, mut spare) = (vec![Branch::root(board)], Vec::new());
    let mut relaxation = Relaxation::new(board.width);
    let (may_give_up, work, mut closed) = (board.is_wide(), judge.quest.evaluations_left(), 0.0);
    while let Some(mut branch) = stack.pop() {
        if judge.is_over() || (may_give_up && is_hopeless(closed, work, judge)) {
            return false;
        }
        judge.iterate();
        match relaxation.bound(simd, board, &mut branch, judge) {
            Some(_) if branch.is_small() => leaf::score_all(simd, board, &branch, &relaxation, judge),
            Some(widest) => {
                let before = branch.choices.len();
                branch.retain(|_, place, _| relaxation.knapsack.is_open(place));
                // When much was ruled out, the branch is worth bounding again as it is.
                if 4 * branch.choices.len() > 3 * before && branch.blocks[widest].len() > 1 {
                    let mut looser = spare.pop().unwrap_or_default();
                    branch.split(board, widest, &mut looser);
                    stack.push(looser);
                }
                stack.push(branch);
                continue;
            }
            None => {}
        }
        closed += branch.share;
        spare.push(branch);
    }
    true
}

/// Whether a proof that has `closed` this share of its tree is too slow to finish within the `work` that it started
/// with. On a wide board most are, and they rarely improve the witness either, as that comes from the climb.
fn is_hopeless(closed: f32, work: u64, judge: &Judge<'_>) -> bool {
    let (budget, spent) = (judge.quest.settings.budget, work - judge.quest.evaluations_left());
    let trial = budget / if judge.is_far_from_settling() { 256 } else { 24 };
    // Whoever raises the budget wants the proof, so all that they add is spent on it.
    spent > trial + budget.saturating_sub(DEFAULT_BUDGET) && closed * (work as f32) < spent as f32
}

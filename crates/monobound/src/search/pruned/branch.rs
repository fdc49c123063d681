//! Depth-first branch and bound over a board, with no heap and no visited set.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::board::Board;
use super::judge::Judge;
use super::leaf;
use super::relax::Relaxation;
use crate::lanes::Lanes;

/// The choices that are still open in each block.
#[derive(Default)]
pub(super) struct Branch {
    /// Block after block, each in its menu's order.
    pub choices: Vec<u32>,
    /// Each block's part of `choices`.
    pub blocks: Vec<Range<usize>>,
    /// The members' sums at the point where the parent's relaxation ended; empty at the root.
    pub guess: Vec<Lanes>,
    /// Its share of the tree: a half for each split above it.
    share: f32,
}

impl Branch {
    /// Becomes the parent's choices at the places that `keep` accepts.
    fn narrow_from(&mut self, parent: &Self, share: f32, keep: impl Fn(usize) -> bool) {
        self.choices.clear();
        self.blocks.clear();
        for block in &parent.blocks {
            let start = self.choices.len();
            self.choices.extend(block.clone().filter(|&place| keep(place)).map(|place| parent.choices[place]));
            self.blocks.push(start..self.choices.len());
        }
        self.guess.clone_from(&parent.guess);
        self.share = parent.share * share;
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
    let mut root = Branch { share: 1.0, ..Branch::default() };
    for menu in &board.menus {
        root.blocks.push(root.choices.len()..root.choices.len() + menu.len());
        root.choices.extend(menu);
    }
    let (mut stack, mut spare) = (vec![root], Vec::<Branch>::new());
    let mut relaxation = Relaxation::new(board.width);
    let may_give_up = board.is_wide();
    while let Some(mut branch) = stack.pop() {
        if judge.is_over() || (may_give_up && is_hopeless(stack.iter().chain([&branch]), judge)) {
            return false;
        }
        judge.iterate();
        if let Some(widest) = relaxation.bound(simd, board, &mut branch, judge) {
            let is_open = |place| relaxation.knapsack.is_open(place);
            let mut push = |share, keep: &dyn Fn(usize) -> bool| {
                let mut child = spare.pop().unwrap_or_default();
                child.narrow_from(&branch, share, |place| is_open(place) && keep(place));
                stack.push(child);
            };
            let places = &branch.blocks[widest];
            if branch.is_small() {
                leaf::score_all(simd, board, &branch, &relaxation, judge);
            } else if let Some(cut) = cut(board, &branch, widest, is_open) {
                // The tighter half goes on the stack last, and so is searched first.
                push(0.5, &|place| !(places.start..cut).contains(&place));
                push(0.5, &|place| !(cut..places.end).contains(&place));
            } else {
                push(1.0, &|_| true);
            }
        }
        spare.push(branch);
    }
    true
}

/// Where to split a block so that each half has an open choice and half its range of levels. `None` when so much was
/// ruled out that the branch is worth bounding again as it is.
fn cut(board: &Board<'_>, branch: &Branch, block: usize, is_open: impl Fn(usize) -> bool) -> Option<usize> {
    let ruled_out = (0..branch.choices.len()).filter(|&place| !is_open(place)).count();
    let mut open = branch.blocks[block].clone().filter(|&place| is_open(place));
    let (first, last) = (open.next()?, open.next_back()?);
    let level = |place: usize| board.level(branch.choices[place]);
    let middle = (level(first) + level(last)) / 2.0;
    let cut = (first + 1..=last).find(|&place| level(place) < middle).unwrap_or((first + last).div_ceil(2));
    (4 * ruled_out < branch.choices.len()).then_some(cut)
}

/// Whether a quarter of the budget has closed too little of the tree for the rest to finish it. On a wide board the
/// witness then rarely improves either, as it comes from the climb. A decision needs no proof, and gets half as long.
fn is_hopeless<'a>(open: impl Iterator<Item = &'a Branch>, judge: &Judge<'_>) -> bool {
    let (budget, settle) = (judge.quest.settings.budget, judge.quest.settings.settle);
    let patience = budget / if settle.is_some() { 8 } else { 4 };
    budget - judge.quest.evaluations_left() > patience && open.map(|branch| branch.share).sum::<f32>() > 15.0 / 16.0
}

//! A good witness before any proof: coordinate ascent over the blocks, then exchanges between two of them.

use fearless_simd::prelude::*;

use super::board::Board;
use super::judge::{Judge, add_scaled, sum_choices};
use crate::lanes::Lanes;
use crate::search::ascent::Ascent;

/// Ascends from these places in the menus, and returns the choices where it ends.
#[inline(always)]
pub(super) fn ascend<S: Simd>(simd: S, board: &Board<'_>, judge: &mut Judge<'_>, mut places: Vec<usize>) -> Vec<u32> {
    let mut choices: Vec<u32> = board.menus.iter().zip(&places).map(|(menu, &place)| menu[place]).collect();
    let mut ascent = Ascent::new(choices.len(), &judge.quest);
    let mut sums = vec![Lanes::default(); board.width];
    sum_choices(simd, board, &choices, usize::MAX, &mut sums);
    let mut scores = Vec::new();
    while let Some(block) = ascent.coordinate().filter(|_| !judge.is_over()) {
        let menu = &board.menus[block];
        add_scaled(simd, &mut sums, board.vector(choices[block]), -1.0);
        scores.clear();
        for &choice in menu {
            scores.push(judge.estimate(simd, &sums, board.vector(choice)));
        }
        if let Some(place) = scores.iter().position(|score| judge.is_promising(score)) {
            choices[block] = menu[place];
            judge.confirm(board, &choices);
        }
        places[block] = ascent.choose(places[block], &scores);
        choices[block] = menu[places[block]];
        add_scaled(simd, &mut sums, board.vector(choices[block]), 1.0);
    }
    choices
}

/// Improves the best witness by tightening one block and loosening another by less, until no such exchange helps.
#[inline(always)]
pub(super) fn exchange<S: Simd>(simd: S, board: &Board<'_>, judge: &mut Judge<'_>) {
    /// How many places a block is tightened by, at most.
    const REACH: usize = 3;
    let blocks = judge.best.len();
    let mut sums = vec![Lanes::default(); board.width];
    let mut pairs =
        (0..blocks).flat_map(|first| (0..blocks).map(move |second| (first, second))).filter(|(a, b)| a != b).cycle();
    let mut calm = 0;
    while calm < blocks * blocks.saturating_sub(1) && !judge.is_over() {
        let Some((tightened, loosened)) = pairs.next() else { return };
        calm += 1;
        let mut choices = judge.best.clone();
        let place = |block: usize| board.menus[block].iter().position(|&choice| choice == choices[block]).unwrap_or(0);
        let (from, to) = (place(tightened), place(loosened));
        let total = board.total(choices[tightened]) + board.total(choices[loosened]);
        for &first in &board.menus[tightened][from.saturating_sub(REACH)..from] {
            choices[tightened] = first;
            sum_choices(simd, board, &choices, loosened, &mut sums);
            let seconds = board.menus[loosened][to..].iter();
            for &second in seconds.take_while(|&&second| board.total(first) + board.total(second) > total) {
                let estimate = judge.estimate(simd, &sums, board.vector(second));
                choices[loosened] = second;
                if judge.is_promising(&estimate) && judge.confirm(board, &choices) {
                    calm = 0;
                }
            }
        }
    }
}

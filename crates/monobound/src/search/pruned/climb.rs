//! A good witness before any proof: probes of the frontier, coordinate ascent from the best of them, then exchanges
//! between two blocks.

use fearless_simd::prelude::*;

use super::board::Board;
use super::frontier::{Frontier, Probe};
use super::judge::{Judge, add_scaled, sum_choices};
use crate::lanes::Lanes;
use crate::search::ascent::Ascent;

/// Rounds of probes, each followed by an ascent from its most promising one.
const ROUNDS: usize = 3;
const PROBES: usize = 8;
/// A probe's promise is its gain, less this many units for each whole spread by which it misses confidence.
const COST_OF_DOUBT: f64 = 30.0;

/// Returns the choices where the last ascent ended.
#[inline(always)]
pub(super) fn climb<S: Simd>(simd: S, board: &Board<'_>, judge: &mut Judge<'_>) -> Vec<u32> {
    let mut frontier = Frontier::new(simd, board, judge);
    let rate = COST_OF_DOUBT * judge.quest.settings.unit / judge.spread;
    let mut end = Vec::new();
    for round in 0..ROUNDS {
        let mut best = (f64::NEG_INFINITY, vec![0; board.menus.len()]);
        for _ in 0..PROBES {
            if judge.is_over() {
                break;
            }
            let Probe { places, score } = frontier.probe(simd, board, judge);
            let promise = judge.sign * score.mean - rate * (score.uncertainty.sqrt() - judge.spread).max(0.0);
            if promise > best.0 {
                best = (promise, places);
            }
        }
        // Probabilities agree best near 0 and 1, so the loosest point is the best hope of any witness at all.
        if round == 1 && judge.quest.best().is_none() {
            best.1 = board.menus.iter().map(|menu| menu.len() - 1).collect();
        }
        end = ascend(simd, board, judge, best.1);
    }
    exchange(simd, board, judge);
    end
}

/// Ascends from these places in the menus, and returns the choices where it ends.
#[inline(always)]
fn ascend<S: Simd>(simd: S, board: &Board<'_>, judge: &mut Judge<'_>, mut places: Vec<usize>) -> Vec<u32> {
    let mut choices = board.choices_at(&places);
    let mut ascent = Ascent::new(choices.len(), 8.0, &judge.quest);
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
fn exchange<S: Simd>(simd: S, board: &Board<'_>, judge: &mut Judge<'_>) {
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
        let level = board.level(choices[tightened]) + board.level(choices[loosened]);
        for &first in &board.menus[tightened][from.saturating_sub(REACH)..from] {
            choices[tightened] = first;
            sum_choices(simd, board, &choices, loosened, &mut sums);
            let seconds = board.menus[loosened][to..].iter();
            for &second in seconds.take_while(|&&second| board.level(first) + board.level(second) > level) {
                let estimate = judge.estimate(simd, &sums, board.vector(second));
                choices[loosened] = second;
                if judge.is_promising(&estimate) && judge.confirm(board, &choices) {
                    calm = 0;
                }
            }
        }
    }
}

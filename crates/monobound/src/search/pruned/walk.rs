//! A point on a board that moves one block at a time, to where the members' sums agree best near a given level.
//!
//! The variance of the sums costs only one product for each choice. Unlike a probability's, it has no peak at one half
//! to slide away from.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::board::{Board, Choice};
use super::judge::{Judge, add_scaled, sum_choices};
use crate::ensemble::Score;
use crate::lanes::{LANES, Lanes, first_lanes, greatest_lane, load_from};

/// A block of several features, or of more choices than this, is walked through its best choice in each of this many bands of level.
const BANDS: usize = 64;

pub(super) struct Walk<'a, S> {
    simd: S,
    board: &'a Board<'a>,
    rails: Vec<Rail>,
    pub choices: Vec<Choice>,
    sums: Vec<Lanes>,
    /// The mean of `sums` times the side's sign, and their variance.
    pub level: f32,
    variance: f32,
    pub score: Score,
    /// The sums without one block.
    rest: Vec<Lanes>,
    /// A vector's product with these is twice its covariance with `rest`.
    weights: Vec<Lanes>,
}

/// The choices that the walk takes in one block, tightest first.
#[derive(Clone, Default)]
struct Rail {
    choices: Vec<Choice>,
    /// Padded, so that sixteen can be loaded from any place.
    levels: Vec<f32>,
    variances: Vec<f32>,
    place: usize,
}

impl<'a, S: Simd> Walk<'a, S> {
    /// Starts with each block at the top of its rail.
    #[inline(always)]
    pub fn from_top(simd: S, board: &'a Board<'a>, judge: &mut Judge<'_>) -> Self {
        let zeros = vec![Lanes::default(); board.width];
        let mut walk = Self {
            simd,
            board,
            rails: vec![Rail::default(); board.menus.len()],
            choices: Vec::new(),
            sums: zeros.clone(),
            level: 0.0,
            variance: 0.0,
            score: Score::default(),
            rest: zeros.clone(),
            weights: zeros,
        };
        for block in 0..board.menus.len() {
            walk.lay_rail(judge, block, None);
        }
        walk.choices = walk.rails.iter().map(|rail| rail.choices[0]).collect();
        walk.add_up(judge);
        walk
    }

    /// The least and the greatest level on the rails.
    pub fn levels(&self) -> [f32; 2] {
        let end = |place: fn(&Rail) -> usize| {
            self.level + self.rails.iter().map(|rail| rail.levels[place(rail)] - rail.levels[rail.place]).sum::<f32>()
        };
        [end(|rail| rail.choices.len() - 1), end(|_| 0)]
    }

    /// The last choice of each rail.
    pub fn loosest(&self) -> Vec<Choice> {
        self.rails.iter().map(|rail| rail.choices[rail.choices.len() - 1]).collect()
    }

    /// By what share the standard deviation is too large to be confident.
    pub fn excess(&self, judge: &Judge<'_>) -> f32 {
        (self.score.uncertainty.sqrt() / judge.spread) as f32 - 1.0
    }

    /// Moves to any point, and lays the rails that suit it.
    #[inline(always)]
    pub fn jump(&mut self, judge: &mut Judge<'_>, choices: Vec<Choice>) {
        self.choices = choices;
        self.add_up(judge);
        for block in 0..self.rails.len() {
            if is_walked_whole(self.board, block) {
                self.rails[block].place = (self.choices[block] - self.board.menus[block].start) as usize;
            } else {
                self.leave_out(judge, block);
                self.lay_rail(judge, block, Some(self.choices[block]));
            }
        }
    }

    /// Moves one block to the nearby choice with the least variance, plus a penalty for missing the level `aim`.
    #[inline(always)]
    pub fn step(&mut self, judge: &mut Judge<'_>, block: usize, aim: f32, stiffness: f32) {
        self.leave_out(judge, block);
        let (simd, board, rail) = (self.simd, self.board, &mut self.rails[block]);
        // A stiff walk would not go far.
        let count = rail.choices.len().min(if stiffness > 2.0 { LANES / 2 } else { LANES });
        let start = rail.place.saturating_sub(count / 2).min(rail.choices.len() - count);
        let (nearby, own) = (&rail.choices[start..][..count], rail.place - start);
        judge.quest.spend(count as u64 + 4);
        let variances = board.dots(simd, nearby, &self.weights) + load_from(simd, &rail.variances[start..]);
        let growths = (variances - variances[own]) / self.variance.max(1e-20);
        let rises = load_from(simd, &rail.levels[start..]) - rail.levels[rail.place];
        let misses = rises + (self.level - aim);
        let worths = -growths - misses * misses * stiffness;
        let next = greatest_lane(first_lanes(simd, count).select(worths, f32x16::splat(simd, f32::NEG_INFINITY)));

        // The choices that it passes over are also tried, tightest first, where they look as if they would do.
        let mut hopeful = judge.hopeful(&self.score, rises, growths) & ((1 << count) - 1) & !(1 << own | 1 << next);
        while hopeful != 0 {
            self.choices[block] = nearby[hopeful.trailing_zeros() as usize];
            hopeful &= hopeful - 1;
            let estimate = judge.estimate(simd, &self.rest, board.vector(self.choices[block]));
            if judge.offer(board, &self.choices, &estimate) {
                break;
            }
        }
        (rail.place, self.choices[block]) = (start + next, nearby[next]);
        if next != own {
            self.level += rises[next];
            self.variance += variances[next] - variances[own];
            self.score = judge.estimate(simd, &self.rest, board.vector(nearby[next]));
            std::mem::swap(&mut self.sums, &mut self.rest);
            add_scaled(simd, &mut self.sums, board.vector(nearby[next]), 1.0);
            judge.offer(board, &self.choices, &self.score);
        }
    }

    #[inline(always)]
    fn add_up(&mut self, judge: &mut Judge<'_>) {
        sum_choices(self.simd, self.board, &self.choices, usize::MAX, &mut self.sums);
        let (mean, variance) = judge.output.moments(self.simd, &self.sums);
        (self.level, self.variance) = (judge.sign as f32 * mean, variance);
        self.rest.fill(Lanes::default());
        self.score = judge.estimate(self.simd, &self.sums, &self.rest);
        judge.offer(self.board, &self.choices, &self.score);
    }

    /// Sets `rest` and `weights`.
    #[inline(always)]
    fn leave_out(&mut self, judge: &Judge<'_>, block: usize) {
        let (simd, own) = (self.simd, self.choices[block]);
        let mean = judge.sign as f32 * (self.level - self.board.level(own));
        let factor = 2.0 / (judge.output.members() - 1) as f32;
        for ((rest, sum), own) in self.rest.iter_mut().zip(&self.sums).zip(self.board.vector(own)) {
            rest.store(sum.load(simd) - own.load(simd));
        }
        for ((weight, rest), mask) in self.weights.iter_mut().zip(&self.rest).zip(judge.output.mask()) {
            weight.store((rest.load(simd) - mean) * mask.load(simd) * factor);
        }
    }

    /// Makes a rail that passes through the `own` choice, and suits the rest of the point as `weights` has it.
    #[inline(always)]
    fn lay_rail(&mut self, judge: &mut Judge<'_>, block: usize, own: Option<Choice>) {
        let (board, rail) = (self.board, &mut self.rails[block]);
        rail.choices.clear();
        rail.choices.extend(board.menus[block].clone());
        if !is_walked_whole(board, block) {
            judge.quest.spend(rail.choices.len() as u64);
            let [low, high] = board.level_range(&rail.choices);
            let per_level = BANDS as f32 / (high - low).max(1e-9);
            let mut best = [(f32::INFINITY, None); BANDS];
            for choices in rail.choices.chunks(LANES) {
                for (&choice, dot) in choices.iter().zip(board.dots(self.simd, choices, &self.weights).to_array()) {
                    let variance = if own == Some(choice) { f32::NEG_INFINITY } else { dot + board.variance(choice) };
                    let best = &mut best[(((high - board.level(choice)) * per_level) as usize).min(BANDS - 1)];
                    *best = if variance < best.0 { (variance, Some(choice)) } else { *best };
                }
            }
            rail.choices.clear();
            rail.choices.extend(best.iter().filter_map(|(_, choice)| *choice));
        }
        rail.place = rail.choices.iter().position(|&choice| own == Some(choice)).unwrap_or(0);
        rail.levels = rail.choices.iter().map(|&choice| board.level(choice)).chain([0.0; LANES]).collect();
        rail.variances = rail.choices.iter().map(|&choice| board.variance(choice)).chain([0.0; LANES]).collect();
    }
}

fn is_walked_whole(board: &Board<'_>, block: usize) -> bool {
    board.is_chain(block) && board.menus[block].len() <= BANDS
}

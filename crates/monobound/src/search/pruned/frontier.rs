//! Probing the efficient frontier of the members' sums: for a given mean, the point where they agree best.
//!
//! A probability's variance peaks near one half, so an ascent on it slides away from there and misses confident points
//! close by. The variance of the sums has no such peak, and costs only one product for each choice.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::board::Board;
use super::judge::{Judge, add_scaled, dot, sum_choices};
use crate::lanes::Lanes;
use crate::search::Score;

/// One sweep at each: the variance that a squared miss of the level costs. A soft start lets large moves happen.
const PENALTIES: [f32; 3] = [0.01, 0.02, 0.04];

/// A point, as a place in each menu, and its estimate.
pub(super) struct Probe {
    pub places: Vec<usize>,
    pub score: Score,
}

/// Walks over the board, from each probe to the next.
pub(super) struct Frontier {
    /// Each choice's own variance.
    variances: Vec<f32>,
    /// The least and greatest level on the board. A level is the mean of the members' sums, times the side's sign.
    levels: [f32; 2],
    places: Vec<usize>,
    probes: usize,
}

impl Frontier {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, board: &Board<'_>, judge: &mut Judge<'_>) -> Self {
        let mut variances = Vec::with_capacity(board.choice_count());
        for choice in 0..board.choice_count() as u32 {
            variances.push(judge.head.moments(simd, board.vector(choice)).1);
        }
        judge.quest.spend(variances.len() as u64);
        let base = judge.sign as f32 * judge.head.moments(simd, &board.base).0;
        let level = |end: fn(&[u32]) -> u32| base + board.menus.iter().map(|menu| board.level(end(menu))).sum::<f32>();
        let levels = [level(|menu| menu[menu.len() - 1]), level(|menu| menu[0])];
        Self { variances, levels, places: vec![0; board.menus.len()], probes: 0 }
    }

    /// Aims at another level above the bar, and descends on the variance plus a rising penalty for missing it.
    #[inline(always)]
    pub fn probe<S: Simd>(&mut self, simd: S, board: &Board<'_>, judge: &mut Judge<'_>) -> Probe {
        // Multiples of the golden ratio spread evenly however many are taken. Squaring favours levels near the bar.
        self.probes += 1;
        let share = (self.probes as f32 * 0.618_034).fract();
        let lowest = judge.level_of_bar(simd).max(self.levels[0]);
        let aim = lowest + 0.1 + (self.levels[1] - lowest) * share * share;

        let mut choices = board.choices_at(&self.places);
        let (mut sums, mut deviations) = (vec![Lanes::default(); board.width], vec![Lanes::default(); board.width]);
        sum_choices(simd, board, &choices, usize::MAX, &mut sums);
        let twice_covariance = 2.0 / (judge.head.members() - 1) as f32;
        for penalty in PENALTIES {
            for turn in 0..board.menus.len() {
                // The first block to move takes up most of the change of aim, so a different one starts each time.
                let block = (turn + self.probes) % board.menus.len();
                let menu = &board.menus[block];
                judge.quest.spend(menu.len() as u64 + 2);
                add_scaled(simd, &mut sums, board.vector(choices[block]), -1.0);
                let mean = judge.head.mean(simd, &sums);
                for (deviation, (sum, mask)) in deviations.iter_mut().zip(sums.iter().zip(judge.head.mask())) {
                    deviation.store((sum.load(simd) - f32x16::splat(simd, mean)) * mask.load(simd) * twice_covariance);
                }
                let wanted = aim - judge.sign as f32 * mean;
                let mut best = (f32::INFINITY, 0);
                for (place, &choice) in menu.iter().enumerate() {
                    let miss = board.level(choice) - wanted;
                    let variance = dot(simd, board.vector(choice), &deviations) + self.variances[choice as usize];
                    let cost = variance + penalty * miss * miss;
                    best = std::hint::select_unpredictable(cost < best.0, (cost, place), best);
                }
                (self.places[block], choices[block]) = (best.1, menu[best.1]);
                add_scaled(simd, &mut sums, board.vector(choices[block]), 1.0);
            }
        }
        deviations.fill(Lanes::default());
        let score = judge.estimate(simd, &sums, &deviations);
        if judge.is_promising(&score) {
            judge.confirm(board, &choices);
        }
        Probe { places: self.places.clone(), score }
    }
}

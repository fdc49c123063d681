//! The point of a [`Climb`] over a table, which moves one block at a time.
//!
//! The variance of the sums costs only one product for each candidate. The variance of probabilities would be a poor
//! guide: it falls toward 0 and 1, and so draws the walk away from the tightest points.

use fearless_simd::prelude::*;

use super::evaluator::{Evaluator, sum_candidates};
use super::table::{BlockTable, Candidate, Kind, range};
use crate::ensemble::{Mean, Score};
use crate::lanes::{LANES, Lanes, add_scaled, load_from};
use crate::search::climb::{Action, Climb, Goal, Standing};

/// A block of several features, or of more candidates than this, is cut into this many bands of signed mean, and
/// only the best candidate of each is shortlisted.
const BANDS: usize = 64;

/// Finds a witness, and refines it for at most this many rounds.
#[inline(always)]
pub(super) fn climb<S: Simd>(simd: S, table: &mut BlockTable<'_>, evaluator: &mut Evaluator<'_>, rounds: usize) {
    let mut walk = Walk::from_top(simd, table, evaluator);
    let moves = walk.moves();
    if moves.is_empty() {
        return;
    }
    let mut climb = Climb::new(moves.len(), walk.signed_means(), rounds);
    while let Some(action) = climb.next(&walk.standing(evaluator)) {
        let candidates = match action {
            Action::Step(along, goal) => {
                walk.step(evaluator, moves[along], goal);
                continue;
            }
            Action::Refresh => walk.candidates.clone(),
            Action::JumpToLoosest => walk.loosest(),
            Action::JumpToIncumbent => evaluator.incumbent.clone(),
        };
        walk.jump(evaluator, candidates);
    }
}

struct Walk<'a, 'b, S> {
    simd: S,
    table: &'a mut BlockTable<'b>,
    shortlists: Vec<Shortlist>,
    candidates: Vec<Candidate>,
    /// The central model's sum, and that times the side's sign.
    central: f64,
    signed_mean: f32,
    /// The members' sums, with their average and their variance.
    sums: Vec<Lanes>,
    average: f32,
    variance: f32,
    score: Score,
    /// The sums without one block.
    rest: Vec<Lanes>,
    /// A vector's product with these is twice its covariance with `rest`.
    weights: Vec<Lanes>,
}

/// What a step changes: a block, or one feature of a block that is unlisted.
type Move = (usize, Option<usize>);

/// The candidates that the walk takes in one block, tightest first.
#[derive(Clone, Default)]
struct Shortlist {
    candidates: Vec<Candidate>,
    /// Padded, so that sixteen can be loaded from any place.
    signed_means: Vec<f32>,
    variances: Vec<f32>,
    place: usize,
}

impl<'a, 'b, S: Simd> Walk<'a, 'b, S> {
    /// Starts with each block at the top of its shortlist.
    #[inline(always)]
    fn from_top(simd: S, table: &'a mut BlockTable<'b>, evaluator: &mut Evaluator<'_>) -> Self {
        let zeros = vec![Lanes::default(); table.base().len()];
        let blocks = table.blocks().len();
        let mut walk = Self {
            simd,
            table,
            shortlists: vec![Shortlist::default(); blocks],
            candidates: Vec::new(),
            sums: zeros.clone(),
            central: 0.0,
            signed_mean: 0.0,
            average: 0.0,
            variance: 0.0,
            score: Score::default(),
            rest: zeros.clone(),
            weights: zeros,
        };
        for block in 0..blocks {
            walk.draw_up_shortlist(evaluator, block, None);
        }
        walk.candidates = walk.shortlists.iter().map(|shortlist| shortlist.candidates[0]).collect();
        walk.add_up(evaluator);
        walk
    }

    /// Every move that can change the point.
    fn moves(&self) -> Vec<Move> {
        let mut moves = Vec::new();
        for (block, features) in self.table.blocks().iter().enumerate() {
            if self.table.kind(block) == Kind::Unlisted {
                let moving = features.iter().filter(|&&feature| self.table.domain.whole[feature].len() > 1);
                moves.extend(moving.map(|&feature| (block, Some(feature))));
            } else if self.table.candidates(block).len() > 1 {
                moves.push((block, None));
            }
        }
        moves
    }

    /// The least and the greatest signed mean that the shortlists reach.
    fn signed_means(&self) -> [f32; 2] {
        let end = |place: fn(&Shortlist) -> usize| {
            self.signed_mean
                + self
                    .shortlists
                    .iter()
                    .map(|shortlist| shortlist.signed_means[place(shortlist)] - shortlist.signed_means[shortlist.place])
                    .sum::<f32>()
        };
        [end(|shortlist| shortlist.candidates.len() - 1), end(|_| 0)]
    }

    /// The loosest candidate of each block.
    fn loosest(&self) -> Vec<Candidate> {
        let last = |(block, shortlist): (usize, &Shortlist)| match self.table.kind(block) {
            Kind::Unlisted => self.table.candidates(block).last().copied(),
            _ => shortlist.candidates.last().copied(),
        };
        self.shortlists.iter().enumerate().filter_map(last).collect()
    }

    #[inline(always)]
    fn standing(&self, evaluator: &mut Evaluator<'_>) -> Standing {
        Standing {
            signed_mean: self.signed_mean,
            excess: (self.score.uncertainty.sqrt() / evaluator.sd_limit) as f32 - 1.0,
            is_tighter: evaluator.sign * self.score.mean > evaluator.cutoff,
            best: (!evaluator.incumbent.is_empty()).then_some(evaluator.cutoff),
            is_over: evaluator.is_over(),
        }
    }

    /// Moves to any point, and draws up the shortlists that suit it.
    #[inline(always)]
    fn jump(&mut self, evaluator: &mut Evaluator<'_>, candidates: Vec<Candidate>) {
        self.candidates = candidates;
        self.add_up(evaluator);
        for block in 0..self.shortlists.len() {
            if !is_banded(self.table, block) {
                self.shortlists[block].find(self.candidates[block]);
            } else {
                self.leave_out(evaluator, block);
                self.draw_up_shortlist(evaluator, block, Some(self.candidates[block]));
            }
        }
    }

    /// Moves one block to the nearby candidate that is best for the `goal`.
    #[inline(always)]
    fn step(&mut self, evaluator: &mut Evaluator<'_>, (block, feature): Move, goal: Goal) {
        self.leave_out(evaluator, block);
        let (simd, shortlist) = (self.simd, &mut self.shortlists[block]);
        let central_rest = self.central - self.table.central(self.candidates[block]);
        if let Some(feature) = feature {
            let own = self.candidates[block];
            self.table.list_line((block, feature), own, &mut shortlist.candidates, &mut evaluator.state);
            shortlist.describe(self.table);
            shortlist.find(own);
        }
        let table = &*self.table;
        // Under a high penalty the best step is a short one.
        let count = shortlist.candidates.len().min(if goal.penalty > 2.0 { LANES / 2 } else { LANES });
        let start = shortlist.place.saturating_sub(count / 2).min(shortlist.candidates.len() - count);
        let (nearby, own) = (&shortlist.candidates[start..][..count], shortlist.place - start);
        evaluator.state.budget.spend(count as u64 + 4);
        let variances = table.dots(simd, nearby, &self.weights) + load_from(simd, &shortlist.variances[start..]);
        let growths = (variances - variances[own]) / self.variance.max(1e-20);
        let rises = load_from(simd, &shortlist.signed_means[start..]) - shortlist.signed_means[shortlist.place];
        let next = goal.best(self.signed_mean, [rises, growths], count);

        // The candidates that it passes over are also tried, tightest first, where they look as if they would do.
        let mut hopeful = evaluator.hopeful(&self.score, rises, growths) & ((1 << count) - 1) & !(1 << own | 1 << next);
        while hopeful != 0 {
            self.candidates[block] = nearby[hopeful.trailing_zeros() as usize];
            hopeful &= hopeful - 1;
            let estimate = evaluator.estimate(simd, (central_rest, &self.rest), table, self.candidates[block]);
            if evaluator.offer(table, &self.candidates, &estimate) {
                break;
            }
        }
        (shortlist.place, self.candidates[block]) = (start + next, nearby[next]);
        if next != own {
            self.central = central_rest + table.central(nearby[next]);
            self.signed_mean += rises[next];
            self.average += table.average(nearby[next]) - table.average(nearby[own]);
            self.variance += variances[next] - variances[own];
            self.score = evaluator.estimate(simd, (central_rest, &self.rest), table, nearby[next]);
            std::mem::swap(&mut self.sums, &mut self.rest);
            add_scaled(simd, &mut self.sums, table.vector(nearby[next]), 1.0);
            evaluator.offer(table, &self.candidates, &self.score);
        }
    }

    #[inline(always)]
    fn add_up(&mut self, evaluator: &mut Evaluator<'_>) {
        self.central = sum_candidates(self.simd, self.table, &self.candidates, usize::MAX, &mut self.sums);
        (self.average, self.variance) = evaluator.output.moments(self.simd, &self.sums);
        let mean = if evaluator.output.mean() == Mean::Central { self.central as f32 } else { self.average };
        self.signed_mean = evaluator.sign as f32 * mean;
        self.score = evaluator.estimate_sums(self.simd, self.central, &self.sums);
        evaluator.offer(self.table, &self.candidates, &self.score);
    }

    /// Sets `rest` and `weights`.
    #[inline(always)]
    fn leave_out(&mut self, evaluator: &Evaluator<'_>, block: usize) {
        let (simd, own) = (self.simd, self.candidates[block]);
        let average = self.average - self.table.average(own);
        let factor = 2.0 / (evaluator.output.members() - 1) as f32;
        for ((rest, sum), own) in self.rest.iter_mut().zip(&self.sums).zip(self.table.vector(own)) {
            rest.store(sum.load(simd) - own.load(simd));
        }
        for ((weight, rest), mask) in self.weights.iter_mut().zip(&self.rest).zip(evaluator.output.mask()) {
            weight.store((rest.load(simd) - average) * mask.load(simd) * factor);
        }
    }

    /// Makes a shortlist that passes through the `own` candidate, and suits the rest of the point as `weights` has it.
    #[inline(always)]
    fn draw_up_shortlist(&mut self, evaluator: &mut Evaluator<'_>, block: usize, own: Option<Candidate>) {
        let (table, shortlist) = (&*self.table, &mut self.shortlists[block]);
        shortlist.candidates.clear();
        shortlist.candidates.extend(table.candidates(block));
        if is_banded(table, block) {
            evaluator.state.budget.spend(shortlist.candidates.len() as u64);
            let [low, high] = range(shortlist.candidates.iter().map(|&candidate| table.signed_mean(candidate)));
            let bands_per_unit = BANDS as f32 / (high - low).max(1e-9);
            let mut best = [(f32::INFINITY, None); BANDS];
            for candidates in shortlist.candidates.chunks(LANES) {
                for (&candidate, dot) in
                    candidates.iter().zip(table.dots(self.simd, candidates, &self.weights).to_array())
                {
                    let variance =
                        if own == Some(candidate) { f32::NEG_INFINITY } else { dot + table.variance(candidate) };
                    let best =
                        &mut best[(((high - table.signed_mean(candidate)) * bands_per_unit) as usize).min(BANDS - 1)];
                    *best = if variance < best.0 { (variance, Some(candidate)) } else { *best };
                }
            }
            shortlist.candidates.clear();
            shortlist.candidates.extend(best.iter().filter_map(|(_, candidate)| *candidate));
        }
        shortlist.describe(table);
        own.into_iter().for_each(|own| shortlist.find(own));
    }
}

impl Shortlist {
    fn describe(&mut self, table: &BlockTable<'_>) {
        self.signed_means.clear();
        self.signed_means.extend(self.candidates.iter().map(|&at| table.signed_mean(at)).chain([0.0; LANES]));
        self.variances.clear();
        self.variances.extend(self.candidates.iter().map(|&at| table.variance(at)).chain([0.0; LANES]));
    }

    fn find(&mut self, own: Candidate) {
        self.place = self.candidates.iter().position(|&candidate| candidate == own).unwrap_or(0);
    }
}

fn is_banded(table: &BlockTable<'_>, block: usize) -> bool {
    match table.kind(block) {
        Kind::Chain => table.candidates(block).len() > BANDS,
        Kind::Combinations => true,
        Kind::Unlisted => false,
    }
}

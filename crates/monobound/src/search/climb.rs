//! The local search: a good witness before any proof.
//!
//! With m the signed mean and v the members' variance, both on the scale of the link, it does coordinate descent on
//! v / v₀ + penalty × (m − aim)², where v₀ is the variance before the step. Lowering the aim traces the points of least
//! variance from the tightest down, until one is confident; the aim then oscillates around that edge. A pace is the
//! change of aim in one sweep of the moves. The constants were tuned for the tightest bounds at the least work.
//!
//! It says only what to do next, so that the point may be a sum of tabulated terms or one that an ensemble has to score.
//! It takes the same steps when only a decision is wanted, and so settles all that it otherwise would.

use std::mem::take;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::lanes::{first_lanes, greatest_lane};

const DESCENT_PENALTY: f32 = 0.4;
/// The sweeps of one round of refinement.
const SWEEPS: usize = 6;
/// Refinement ends after this many rounds without a better witness.
const IDLE_ROUNDS: usize = 4;

/// What the point is to do next.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Take the best step along this one of its moves.
    Step(usize, Goal),
    /// Renew whatever it has worked out for the place where it was before.
    Refresh,
    JumpToLoosest,
    JumpToIncumbent,
}

/// What a step is judged by.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    aim: f32,
    pub penalty: f32,
}

/// How the point and its search stand.
pub(super) struct Standing {
    pub signed_mean: f32,
    /// By what share the standard deviation is too large to be confident.
    pub excess: f32,
    /// Whether the mean is tighter than the incumbent's.
    pub is_tighter: bool,
    /// A number that rises with each new incumbent; `None` while there is none.
    pub best: Option<f64>,
    pub is_over: bool,
}

pub(super) struct Climb {
    moves: usize,
    stage: Stage,
    goal: Goal,
    /// What the pace of the descent is multiplied by.
    haste: f32,
    /// The sweeps that this stage has finished, and the steps of the one that it is in.
    sweeps: usize,
    steps: usize,
    /// Whether the last action was a step, which the aim has yet to follow.
    has_stepped: bool,
    first_move: usize,
    /// The first pace of the next round of refinement.
    first_pace: f32,
    rounds_left: usize,
    idle_rounds: usize,
}

enum Stage {
    Descending { last_aim: f32 },
    Resting,
    Refining { pace: f32, best_before: Option<f64> },
}

impl Climb {
    /// For a point at the `top` of its signed means, with at least one move. Its witness is refined for some `rounds`.
    pub(crate) fn new(moves: usize, [bottom, top]: [f32; 2], rounds: usize) -> Self {
        Self {
            moves,
            // The point lags behind its aim, which therefore starts above the top and ends below the bottom.
            stage: Stage::Descending { last_aim: bottom - 4.0 },
            goal: Goal { aim: top + 1.6, penalty: 1.0 },
            haste: 1.0,
            sweeps: 0,
            steps: 0,
            has_stepped: false,
            first_move: 0,
            first_pace: 1.3,
            rounds_left: rounds,
            idle_rounds: 0,
        }
    }

    pub(crate) fn hastened(self, haste: f32) -> Self {
        Self { haste, ..self }
    }

    /// The same with nothing to do but refine a witness that is known.
    pub(crate) fn refining(self) -> Self {
        Self { stage: Stage::Resting, ..self }
    }

    /// `None` once it has ended.
    #[inline(always)]
    pub(crate) fn next(&mut self, at: &Standing) -> Option<Action> {
        if self.steps == self.moves {
            (self.sweeps, self.steps) = (self.sweeps + 1, 0);
        }
        match self.stage {
            Stage::Descending { last_aim } => self.descend(at, last_aim),
            Stage::Resting => self.begin_round(at),
            Stage::Refining { pace, best_before } => self.refine(at, pace, best_before),
        }
    }

    /// Lowers the aim until the point has found a witness, or passed the one that is known.
    #[inline(always)]
    fn descend(&mut self, at: &Standing, last_aim: f32) -> Option<Action> {
        let has_stepped = take(&mut self.has_stepped);
        if has_stepped {
            // It slows down where it is nearly confident.
            self.goal.aim -= self.haste * (0.15 + at.excess).clamp(0.15, 0.4) / self.moves as f32;
        }
        if self.steps == 0 && (has_stepped || self.sweeps == 0) {
            if at.is_over || !at.is_tighter {
                return self.begin_round(at);
            }
            if self.goal.aim < last_aim {
                // Probabilities agree best near 0 and 1, so the loosest point is the last hope of any witness.
                self.stage = Stage::Resting;
                return Some(Action::JumpToLoosest);
            }
            if self.sweeps % 4 == 1 {
                return Some(Action::Refresh);
            }
        }
        Some(self.step(Goal { penalty: DESCENT_PENALTY, ..self.goal }))
    }

    fn begin_round(&mut self, at: &Standing) -> Option<Action> {
        if at.is_over || at.best.is_none() || self.rounds_left == 0 || self.idle_rounds == IDLE_ROUNDS {
            return None;
        }
        self.stage = Stage::Refining { pace: self.first_pace, best_before: at.best };
        (self.sweeps, self.rounds_left) = (0, self.rounds_left - 1);
        Some(Action::JumpToIncumbent)
    }

    /// The aim sinks while the point is tighter than the incumbent but in doubt, and otherwise rises, by less and less.
    /// Each round strays less far than the last.
    #[inline(always)]
    fn refine(&mut self, at: &Standing, pace: f32, best_before: Option<f64>) -> Option<Action> {
        if take(&mut self.has_stepped) {
            self.goal.aim += if at.is_tighter && at.excess > 0.0 { -pace } else { pace } / self.moves as f32;
        } else {
            self.goal.aim = at.signed_mean + 0.5 / self.goal.penalty;
        }
        if self.sweeps == SWEEPS {
            (self.goal.penalty, self.first_pace) = (self.goal.penalty * 1.5, self.first_pace * 0.8);
            self.idle_rounds = if at.best > best_before { 0 } else { self.idle_rounds + 1 };
            return self.begin_round(at);
        }
        if self.steps == 0 {
            self.stage = Stage::Refining { pace: if self.sweeps == 0 { pace } else { pace / 2.0 }, best_before };
            // The first to move takes up most of a change of aim, so another starts each time.
            self.first_move = (self.first_move + 1 + self.moves * 3 / 8) % self.moves;
        }
        Some(self.step(self.goal))
    }

    #[inline(always)]
    fn step(&mut self, goal: Goal) -> Action {
        let along = (self.first_move + self.steps) % self.moves;
        (self.steps, self.has_stepped) = (self.steps + 1, true);
        Action::Step(along, goal)
    }
}

impl Goal {
    /// The best of the first `count` neighbours of a point, from the rises in its signed mean and the relative growths in
    /// its variance.
    #[inline(always)]
    pub(crate) fn best<S: Simd>(self, signed_mean: f32, [rises, growths]: [f32x16<S>; 2], count: usize) -> usize {
        let (simd, misses) = (rises.simd, rises + (signed_mean - self.aim));
        let worths = -growths - misses * misses * self.penalty;
        greatest_lane(first_lanes(simd, count).select(worths, f32x16::splat(simd, f32::NEG_INFINITY)))
    }
}

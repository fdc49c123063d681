//! A good witness before any proof.
//!
//! A [`Walk`] follows the frontier: at each level, the point where the members agree best. It comes down from the
//! tightest point until it is confident, and then circles that edge. Leads and paces are in the units of a level, and
//! a pace is for one sweep of the blocks. All were chosen by a search for the tightest bounds at the least work.
//!
//! It takes the same steps when only a decision is wanted, and so settles all that it otherwise would.

use fearless_simd::prelude::*;

use super::board::{Board, Choice};
use super::judge::Judge;
use super::walk::Walk;

/// Returns the choices where the walk ended.
#[inline(always)]
pub(super) fn climb<S: Simd>(simd: S, board: &Board<'_>, judge: &mut Judge<'_>) -> Vec<Choice> {
    let mut walk = Walk::from_top(simd, board, judge);
    let mut moving: Vec<usize> = (0..board.menus.len()).filter(|&block| board.menus[block].len() > 1).collect();
    if !moving.is_empty() {
        come_down(&mut walk, &moving, judge);
        circle(&mut walk, &mut moving, judge);
    }
    walk.choices
}

/// Lowers the aim until the walk has found a witness, or passed the one that is known.
#[inline(always)]
fn come_down<S: Simd>(walk: &mut Walk<'_, S>, moving: &[usize], judge: &mut Judge<'_>) {
    const STIFFNESS: f32 = 0.4;
    // The walk lags behind its aim, which therefore starts above the top and ends below the bottom.
    let [bottom, top] = walk.levels();
    let (mut aim, last_aim) = (top + 1.6, bottom - 4.0);
    for sweep in 0.. {
        if judge.is_over() || judge.sign * walk.score.mean <= judge.bar {
            return;
        }
        if aim < last_aim {
            // Probabilities agree best near 0 and 1, so the loosest point is the last hope of any witness.
            return walk.jump(judge, walk.loosest());
        }
        if sweep % 4 == 1 {
            walk.jump(judge, walk.choices.clone());
        }
        for &block in moving {
            walk.step(judge, block, aim, STIFFNESS);
            // It slows down where it is nearly confident.
            aim -= (0.15 + walk.excess(judge)).clamp(0.15, 0.4) / moving.len() as f32;
        }
    }
}

/// Starts from the best witness again and again. The aim sinks while the walk is tighter but in doubt, and otherwise
/// rises, by less and less. Each round strays less far than the last.
#[inline(always)]
fn circle<S: Simd>(walk: &mut Walk<'_, S>, moving: &mut [usize], judge: &mut Judge<'_>) {
    const ROUNDS: usize = 6;
    const IDLE_ROUNDS: usize = 4;
    const SWEEPS: usize = 6;
    let (mut stiffness, mut first_pace, mut idle) = (1.0, 1.3, 0);
    for _ in 0..ROUNDS {
        if judge.is_over() || judge.best.is_empty() || idle == IDLE_ROUNDS {
            return;
        }
        let bar = judge.bar;
        walk.jump(judge, judge.best.clone());
        let (mut aim, mut pace) = (walk.level + 0.5 / stiffness, first_pace);
        for _ in 0..SWEEPS {
            // The first block to move takes up most of a change of aim, so another starts each time.
            moving.rotate_left((1 + moving.len() * 3 / 8) % moving.len());
            for &block in &*moving {
                walk.step(judge, block, aim, stiffness);
                let sinks = judge.sign * walk.score.mean > judge.bar && walk.excess(judge) > 0.0;
                aim += if sinks { -pace } else { pace } / moving.len() as f32;
            }
            pace /= 2.0;
        }
        (stiffness, first_pace) = (stiffness * 1.5, first_pace * 0.8);
        idle = if judge.bar > bar { 0 } else { idle + 1 };
    }
}

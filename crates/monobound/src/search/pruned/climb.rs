//! A good witness before any proof.
//!
//! With m the signed sum of the central model and v the variance of the members' sums, a [`Walk`] does coordinate descent on
//! v / v₀ + penalty × (m − aim)², where v₀ is the variance before the step. Lowering the aim traces the points of least
//! variance from the tightest down, until one is confident; the aim then oscillates around that edge. Aims and paces
//! are on the scale of the sums, and a pace is for one sweep of the blocks. The constants were tuned for the tightest
//! bounds at the least work.
//!
//! It takes the same steps when only a decision is wanted, and so settles all that it otherwise would.

use fearless_simd::prelude::*;

use super::evaluator::Evaluator;
use super::table::BlockTable;
use super::walk::{Move, Walk};

/// Finds a witness, and refines it for at most this many rounds.
#[inline(always)]
pub(super) fn climb<S: Simd>(simd: S, table: &mut BlockTable<'_>, evaluator: &mut Evaluator<'_>, rounds: usize) {
    let mut walk = Walk::from_top(simd, table, evaluator);
    let mut moves = walk.moves();
    if !moves.is_empty() {
        descend(&mut walk, &moves, evaluator);
        refine(&mut walk, &mut moves, evaluator, rounds);
    }
}

/// Lowers the aim until the walk has found a witness, or passed the one that is known.
#[inline(always)]
fn descend<S: Simd>(walk: &mut Walk<'_, '_, S>, moves: &[Move], evaluator: &mut Evaluator<'_>) {
    const PENALTY: f32 = 0.4;
    // The walk lags behind its aim, which therefore starts above the top and ends below the bottom.
    let [bottom, top] = walk.signed_means();
    let (mut aim, last_aim) = (top + 1.6, bottom - 4.0);
    for sweep in 0.. {
        if evaluator.is_over() || evaluator.sign * walk.score.mean <= evaluator.cutoff {
            return;
        }
        if aim < last_aim {
            // Probabilities agree best near 0 and 1, so the loosest point is the last hope of any witness.
            return walk.jump(evaluator, walk.loosest());
        }
        if sweep % 4 == 1 {
            walk.jump(evaluator, walk.candidates.clone());
        }
        for &along in moves {
            walk.step(evaluator, along, aim, PENALTY);
            // It slows down where it is nearly confident.
            aim -= (0.15 + walk.excess(evaluator)).clamp(0.15, 0.4) / moves.len() as f32;
        }
    }
}

/// Starts from the best witness again and again. The aim sinks while the walk is tighter but in doubt, and otherwise
/// rises, by less and less. Each round strays less far than the last.
#[inline(always)]
fn refine<S: Simd>(walk: &mut Walk<'_, '_, S>, moves: &mut [Move], evaluator: &mut Evaluator<'_>, rounds: usize) {
    const IDLE_ROUNDS: usize = 4;
    const SWEEPS: usize = 6;
    let (mut penalty, mut first_pace, mut idle) = (1.0, 1.3, 0);
    for _ in 0..rounds {
        if evaluator.is_over() || evaluator.incumbent.is_empty() || idle == IDLE_ROUNDS {
            return;
        }
        let cutoff = evaluator.cutoff;
        walk.jump(evaluator, evaluator.incumbent.clone());
        let (mut aim, mut pace) = (walk.signed_mean + 0.5 / penalty, first_pace);
        for _ in 0..SWEEPS {
            // The first block to move takes up most of a change of aim, so another starts each time.
            moves.rotate_left((1 + moves.len() * 3 / 8) % moves.len());
            for &along in &*moves {
                walk.step(evaluator, along, aim, penalty);
                let sinks = evaluator.sign * walk.score.mean > evaluator.cutoff && walk.excess(evaluator) > 0.0;
                aim += if sinks { -pace } else { pace } / moves.len() as f32;
            }
            pace /= 2.0;
        }
        (penalty, first_pace) = (penalty * 1.5, first_pace * 0.8);
        idle = if evaluator.cutoff > cutoff { 0 } else { idle + 1 };
    }
}

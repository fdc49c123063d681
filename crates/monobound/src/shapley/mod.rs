//! Shapley values: each feature's average gain over all the orders in which the features can join.
//!
//! [`exact`] solves two games. In `baseline`, an absent feature takes a typical value and the whole ensemble is scored,
//! which serves any model, and its variance too. In `cohort`, it is drawn from some of the training rows and each term
//! is a game of its own, which is quick enough for every row of a table.

mod baseline;
mod cohort;
mod forest;
mod term;

pub(crate) use baseline::typical_row;
pub use baseline::{Attribution, Contribution, Shapley, ShapleyOptions};
pub(crate) use cohort::{Memo, Shares};

/// A player's part in a game's value. A coalition's *worth* is the game's characteristic function at it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Share<T = f32> {
    /// Its Shapley value.
    pub effect: T,
    /// How far the worth would fall if this player alone left.
    pub alone: T,
}

impl Share<f64> {
    fn narrow(self) -> Share {
        Share { effect: self.effect as f32, alone: self.alone as f32 }
    }
}

/// Solves several `games` among the same players, from every coalition's worth in each. A coalition's bits are its
/// players. Returns each player's share, game by game.
fn exact(players: usize, games: usize, worths: impl Iterator<Item = (usize, impl AsRef<[f64]>)>) -> Vec<Share<f64>> {
    // The chance that a random order puts exactly these `size` others before a player.
    let mut chances = vec![1.0 / players as f64; players];
    for size in 1..players {
        chances[size] = chances[size - 1] * size as f64 / (players - size) as f64;
    }
    let (mut shares, everyone) = (vec![Share::<f64>::default(); games * players], (1_usize << players) - 1);
    for (coalition, worths) in worths {
        let size = coalition.count_ones() as usize;
        for player in 0..players {
            let (sign, others) = if coalition >> player & 1 == 1 { (1.0, size - 1) } else { (-1.0, size) };
            let (chance, is_last) = (chances[others], f64::from(coalition | 1 << player == everyone));
            for (share, worth) in shares[player..].iter_mut().step_by(players).zip(worths.as_ref()) {
                share.effect += sign * chance * worth;
                share.alone += sign * is_last * worth;
            }
        }
    }
    shares
}

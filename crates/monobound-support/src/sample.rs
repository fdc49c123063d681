//! A few rows that stand for many.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

/// At most `most` of the numbers below `count`, drawn at random and ascending.
pub fn sample(count: usize, most: usize, seed: u64) -> Vec<usize> {
    let mut all: Vec<usize> = (0..count).collect();
    let mut drawn = all.partial_shuffle(&mut ChaCha8Rng::seed_from_u64(seed), most).0.to_vec();
    drawn.sort_unstable();
    drawn
}

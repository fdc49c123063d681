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

/// The mean of independent draws, and its standard error.
pub fn mean_and_error(draws: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let count = draws.len() as f64;
    let mean = draws.clone().sum::<f64>() / count;
    let squares: f64 = draws.map(|draw| (draw - mean).powi(2)).sum();
    (mean, (squares / (count * (count - 1.0).max(1.0))).sqrt())
}

//! The members' random weights.
//!
//! A unit's draws are a hash of its number, so its rows share them without a table, on any thread.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16, u32x16};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};
use rand_distr::{Binomial, Distribution, Gamma};
use rayon::prelude::*;

use super::Resampler;
use crate::lanes::{LANES, Lanes, ln};

/// Rows that share one random stream.
const CHUNK: usize = 4096;

impl Resampler {
    /// Each row's weight for the sixteen members of one vector: its [own](Self::weights) times a draw of mean 1. A
    /// unit's draw is exponential, which is the Bayesian bootstrap, and a counted row takes the mean of as many.
    pub(crate) fn draw(&self, seed: u64, vector: usize) -> Vec<Lanes> {
        let mut drawn = vec![Lanes::default(); self.weights.len()];
        drawn.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, drawn)| self.draw_chunk(seed, vector, chunk, drawn));
        drawn
    }

    /// Each row's weight in sixteen random halves of the units, each counted twice. A counted row's cases are dealt out
    /// one by one.
    pub(crate) fn halves(&self, random: &mut ChaCha8Rng) -> Vec<Lanes> {
        let coins: Vec<u32> = (0..self.unit_count()).map(|_| random.next_u32()).collect();
        let of_row = |(row, weight): (usize, &f32)| {
            let shares = match self.draws_in(row) {
                1.0 => std::array::from_fn(|lane| (coins[self.unit(row)] >> lane & 1) as f32),
                count => Binomial::new(count as u64, 0.5)
                    .map_or([0.5; LANES], |law| std::array::from_fn(|_| (law.sample(random) as f64 / count) as f32)),
            };
            Lanes(shares.map(|share| 2.0 * share * weight))
        };
        self.weights.iter().enumerate().map(of_row).collect()
    }

    /// One member's part of the [`draw`](Self::draw), on the calling thread.
    pub(super) fn draw_member(&self, seed: u64, member: usize) -> Vec<f64> {
        let (mut weights, mut drawn) = (Vec::new(), vec![Lanes::default(); CHUNK]);
        for (chunk, rows) in self.weights.chunks(CHUNK).enumerate() {
            self.draw_chunk(seed, member / LANES, chunk, &mut drawn[..rows.len()]);
            weights.extend(drawn[..rows.len()].iter().map(|lanes| f64::from(lanes.0[member % LANES])));
        }
        weights
    }

    fn draw_chunk(&self, seed: u64, vector: usize, chunk: usize, drawn: &mut [Lanes]) {
        let stream = |part: usize| {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            // The top bit sets these apart from the streams that a trainer takes from the same seed.
            random.set_stream(1 << 63 | (vector as u64) << 32 | part as u64);
            random
        };
        let (key, mut random, first) = (stream(0).next_u64(), stream(1 + chunk), chunk * CHUNK);
        dispatch!(Level::new(), simd => for (drawn, row) in drawn.iter_mut().zip(first..) {
            let draws = match self.draws_in(row) {
                1.0 => exponentials(simd, key, self.unit(row)),
                count => means_of_exponentials(count, &mut random).load(simd),
            };
            drawn.store(draws * self.weights[row]);
        });
        // An exponential draw all but never leaves a row out, so every member would follow a typing error. Half of
        // them ignore the wild rows and half count them twice, and the interval holds the truth either way.
        for &row in self.wild.iter().filter(|&&row| row / CHUNK == chunk) {
            drawn[row - first].0.iter_mut().enumerate().for_each(|(lane, weight)| *weight *= (lane % 2 * 2) as f32);
        }
    }
}

/// Sixteen standard exponential draws, which are −ln of uniform ones.
#[inline(always)]
fn exponentials<S: Simd>(simd: S, key: u64, unit: usize) -> f32x16<S> {
    const UNIFORM_BITS: u32 = 23;
    // The output function of SplitMix64 (Steele, Lea and Flood, 2014) gives the unit a start and a stride.
    let mut state = key.wrapping_add((unit as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^= state >> 31;
    // That of MurmurHash3 then scrambles each lane's step.
    let mut bits = u32x16::from_fn(simd, |lane| lane as u32) * ((state >> 32) as u32 | 1) + state as u32;
    bits = (bits ^ (bits >> 16)) * 0x85eb_ca6b;
    bits = (bits ^ (bits >> 13)) * 0xc2b2_ae35;
    let whole: i32x16<S> = (bits >> (u32::BITS - UNIFORM_BITS)).bitcast();
    -ln((whole.to_float::<f32x16<S>>() + 0.5) * (1.0 / (1 << UNIFORM_BITS) as f32))
}

/// Sixteen draws, each the mean of `count` standard exponential ones.
fn means_of_exponentials(count: f64, random: &mut ChaCha8Rng) -> Lanes {
    Gamma::new(count, count.recip())
        .map_or_else(|_| Lanes::default(), |law| Lanes(std::array::from_fn(|_| law.sample(random) as f32)))
}

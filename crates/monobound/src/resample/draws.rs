//! The members' random weights, and the noise that stands in for them in our own trainer.
//!
//! A unit's draws are a hash of its number, so its rows share them without a table, on any thread.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16, u32x16};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, Gamma};

use super::Resampler;
use crate::lanes::{LANES, Lanes, ln};

/// Rows that share one random stream.
const CHUNK: usize = 4096;

impl Resampler {
    /// Sixteen normal draws for each row. Of its two `spreads`, the first is for its cases together and multiplies a draw
    /// that its unit shares, and the second multiplies one of its own.
    pub(crate) fn noise(&self, key: u64, spreads: &[[f32; 2]]) -> Vec<Lanes> {
        let mut noise = vec![Lanes::default(); spreads.len()];
        dispatch!(Level::new(), simd => for (row, (noise, &[shared, own])) in noise.iter_mut().zip(spreads).enumerate() {
            let shared = shared / (self.draws_in(row) as f32).sqrt();
            noise.store(match self.units {
                None => normals(simd, key, row) * (shared * shared + own * own).sqrt(),
                Some(_) => normals(simd, key, self.unit(row)) * shared + normals(simd, !key, row) * own,
            });
        });
        noise
    }

    /// Each row's value, sixteen times, with signs that its unit shares. The cases of a counted row each get their own.
    pub(crate) fn with_random_signs(&self, key: u64, values: &[f32]) -> Vec<Lanes> {
        let mut signed = vec![Lanes::default(); values.len()];
        dispatch!(Level::new(), simd => for (row, (signed, &value)) in signed.iter_mut().zip(values).enumerate() {
            let normals = normals(simd, key, self.unit(row));
            signed.store(match self.draws_in(row) as f32 {
                1.0 => f32x16::splat(simd, 1.0).copysign(normals) * value,
                count => normals * (value / count.sqrt()),
            });
        });
        signed
    }

    /// Each row's weight for one member: its [own](Self::weights) times a draw of mean 1. A unit's draw is exponential,
    /// which is the Bayesian bootstrap, and a counted row takes the mean of as many.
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
    let whole: i32x16<S> = (random_bits(simd, key, unit) >> (u32::BITS - UNIFORM_BITS)).bitcast();
    -ln((whole.to_float::<f32x16<S>>() + 0.5) * (1.0 / (1 << UNIFORM_BITS) as f32))
}

/// Sixteen draws that are close to standard normal ones: each is the standardised sum of four random bytes.
#[inline(always)]
fn normals<S: Simd>(simd: S, key: u64, unit: usize) -> f32x16<S> {
    let bits = random_bits(simd, key, unit);
    let bits = bits ^ (bits >> 16);
    let pairs = (bits & 0x00ff_00ff) + ((bits >> 8) & 0x00ff_00ff);
    let sums: i32x16<S> = ((pairs & 0xffff) + (pairs >> 16)).bitcast();
    (sums.to_float::<f32x16<S>>() - 510.0) * (3.0_f32.sqrt() / 256.0)
}

#[inline(always)]
fn random_bits<S: Simd>(simd: S, key: u64, unit: usize) -> u32x16<S> {
    // The output function of SplitMix64 (Steele, Lea and Flood, 2014) gives the unit a start and a stride.
    let mut state = key.wrapping_add((unit as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^= state >> 31;
    // That of MurmurHash3 then scrambles each lane's step.
    let mut bits = u32x16::from_fn(simd, |lane| lane as u32) * ((state >> 32) as u32 | 1) + state as u32;
    bits = (bits ^ (bits >> 16)) * 0x85eb_ca6b;
    (bits ^ (bits >> 13)) * 0xc2b2_ae35
}

/// Sixteen draws, each the mean of `count` standard exponential ones.
fn means_of_exponentials(count: f64, random: &mut ChaCha8Rng) -> Lanes {
    Gamma::new(count, count.recip())
        .map_or_else(|_| Lanes::default(), |law| Lanes(std::array::from_fn(|_| law.sample(random) as f32)))
}

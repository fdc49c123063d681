//! Newton steps that keep the tables monotone.
//!
//! All members share the pooled fit's curvature H. A step minimises g·d + d·Hd / 2α subject to the rising pairs, and
//! is found through its dual: one non-negative Lagrange multiplier for each pair, by coordinate descent (Hildreth's method).

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use rayon::prelude::*;

use super::Column;
use super::precision::Covariance;
use crate::lanes::{LANES, Lanes};

/// Sweeps over the multipliers in one step. They carry over, so the next step takes up what is left.
const SWEEPS: usize = 60;
/// The multipliers are settled when no sweep moves a pair by more than this many of its standard errors.
const SETTLED: f32 = 2e-3;

pub(super) struct Metric {
    pub covariance: Covariance,
    rising: Vec<[usize; 2]>,
    /// The standard error of each pair's rise.
    errors: Vec<f64>,
    /// The correlations between the rises, row by row.
    correlations: Vec<f32>,
}

/// A proposed move for each lane.
pub(super) struct Step {
    pub change: Vec<Column>,
    /// d·Hd: the squared length of the move, in standard errors.
    pub length: Column,
    /// Whether the multipliers settled, so that it ends with every pair in order.
    pub is_settled: bool,
}

impl Metric {
    pub(crate) fn new(covariance: Covariance, rising: &[[usize; 2]]) -> Self {
        let between = |&[a, b]: &[usize; 2], &[c, d]: &[usize; 2]| {
            covariance.get(d, b) - covariance.get(c, b) - covariance.get(d, a) + covariance.get(c, a)
        };
        let errors: Vec<f64> = rising.iter().map(|pair| between(pair, pair).max(1e-20).sqrt()).collect();
        let mut correlations = vec![0.0; rising.len() * rising.len()];
        let rows = correlations.par_chunks_mut(rising.len().max(1)).zip(rising).zip(&errors);
        rows.with_min_len(32).for_each(|((row, pair), error)| {
            for ((correlation, other), other_error) in row.iter_mut().zip(rising).zip(&errors) {
                *correlation = (between(pair, other) / (error * other_error)) as f32;
            }
        });
        Self { covariance, rising: rising.to_vec(), errors, correlations }
    }

    /// The step from `point` at each lane's `rate`, after which no rise is below its floor. It starts from the last step's `multipliers`, and updates them.
    pub(crate) fn step(
        &self,
        point: &[Column],
        gradient: &[Column],
        rate: Column,
        floors: &[Column],
        multipliers: &mut [Column],
    ) -> Step {
        let free = self.step_given(gradient, rate, multipliers);
        if self.rising.is_empty() {
            return free;
        }
        // In these units a multiplier moves its own pair's rise by its own amount.
        let in_errors = |of: &dyn Fn(usize, usize) -> f64| -> Vec<Lanes> {
            (0..self.rising.len()).map(|pair| Lanes(std::array::from_fn(|lane| of(pair, lane) as f32))).collect()
        };
        let mut rises = in_errors(&|pair, lane| {
            let [low, high] = self.rising[pair].map(|cell| point[cell][lane] + free.change[cell][lane]);
            (high - low - floors[pair][lane]) / self.errors[pair]
        });
        let held = in_errors(&|pair, lane| multipliers[pair][lane] * rate[lane] * self.errors[pair]);
        let (added, is_settled) = dispatch!(Level::new(), simd => self.settle(simd, &held, &mut rises));
        for ((multiplier, added), error) in multipliers.iter_mut().zip(added).zip(&self.errors) {
            *multiplier = std::array::from_fn(|lane| {
                (multiplier[lane] + f64::from(added.0[lane]) / (rate[lane] * error)).max(0.0)
            });
        }
        Step { is_settled, ..self.step_given(gradient, rate, multipliers) }
    }

    /// The step d = −α H⁻¹(g − Aᵀμ) for fixed multipliers μ, where A takes the cells to their rises.
    fn step_given(&self, gradient: &[Column], rate: Column, multipliers: &[Column]) -> Step {
        let mut descent: Vec<Column> =
            gradient.iter().map(|slope| std::array::from_fn(|lane| -rate[lane] * slope[lane])).collect();
        for (&[low, high], multiplier) in self.rising.iter().zip(multipliers) {
            for lane in 0..LANES {
                descent[low][lane] -= rate[lane] * multiplier[lane];
                descent[high][lane] += rate[lane] * multiplier[lane];
            }
        }
        let change = self.covariance.times(&descent);
        Step { length: super::dot(&change, &descent), change, is_settled: true }
    }

    /// What to add to each multiplier so that no rise is negative, and only a rise of zero has a positive one; and whether
    /// that was reached.
    #[inline(always)]
    fn settle<S: Simd>(&self, simd: S, held: &[Lanes], rises: &mut [Lanes]) -> (Vec<Lanes>, bool) {
        // Over-relaxation speeds up long flat stretches, where each pair's multiplier offsets its neighbours'.
        const RELAXATION: f32 = 1.5;
        let mut added = vec![Lanes::default(); held.len()];
        for _ in 0..SWEEPS {
            let mut settled = true;
            for (pair, correlations) in self.correlations.chunks_exact(held.len()).enumerate() {
                let before = added[pair].load(simd);
                let change: f32x16<S> = (rises[pair].load(simd) * -RELAXATION).max(-held[pair].load(simd) - before);
                if change.abs().simd_gt(SETTLED).any_true() {
                    settled = false;
                    added[pair].store(before + change);
                    for (rise, &correlation) in rises.iter_mut().zip(correlations) {
                        rise.store(change.mul_add(correlation, rise.load(simd)));
                    }
                }
            }
            if settled {
                return (added, true);
            }
        }
        (added, false)
    }
}

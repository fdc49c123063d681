//! Keeping a Newton step monotone, through the dual of its quadratic programme.
//!
//! With Σ the covariance and A the matrix that takes cells to their rises, Lagrange multipliers μ add ΣAᵀμ to a step. They
//! solve the programme when none is negative, no rise is then negative, and each rise with a positive one is zero.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::{Matrix, dot};
use crate::lanes::{LANES, Lanes};

/// A constraint gives way by this share of its multiplier. A surface has more constraints than cells, and without it their
/// multipliers would not be unique.
const GIVE: f64 = 1e-9;
/// The pooled fit may fall by this many standard errors, and a member by this many. What is left is levelled in the end.
const EXACT: f64 = 1e-5;
const CLOSE: f32 = 2e-3;
/// The most sweeps over the members' multipliers.
const SWEEPS: usize = 300;

/// The dual problem. Rises are in standard errors, so a multiplier moves its own by its own amount.
pub(super) struct Dual<'a> {
    covariance: &'a Matrix,
    rising: &'a [[usize; 2]],
    /// The standard error of each rise.
    errors: Vec<f64>,
}

impl<'a> Dual<'a> {
    pub(super) fn new(covariance: &'a Matrix, rising: &'a [[usize; 2]]) -> Self {
        let mut dual = Self { covariance, rising, errors: vec![1.0; rising.len()] };
        dual.errors =
            (0..rising.len()).map(|pair| dual.correlation(pair, pair).max(f64::MIN_POSITIVE).sqrt()).collect();
        dual
    }

    fn correlation(&self, pair: usize, other: usize) -> f64 {
        let ([a, b], [c, d], get) =
            (self.rising[pair], self.rising[other], |row, column| self.covariance.get(row, column));
        (get(b, d) - get(a, d) - get(b, c) + get(a, c)) / (self.errors[pair] * self.errors[other])
    }

    /// Aᵀμ.
    pub(super) fn push(&self, multipliers: impl Iterator<Item = f64>, unknowns: usize) -> Vec<f64> {
        let mut push = vec![0.0; unknowns];
        for ((&[low, high], error), multiplier) in self.rising.iter().zip(&self.errors).zip(multipliers) {
            push[low] -= multiplier / error;
            push[high] += multiplier / error;
        }
        push
    }

    /// What is left of each `slack` after a step.
    fn rises(&self, slack: &[f64], step: &[f64]) -> Vec<f64> {
        let pairs = self.rising.iter().zip(slack).zip(&self.errors);
        pairs.map(|((&[low, high], slack), error)| (slack + step[high] - step[low]) / error).collect()
    }

    /// The step nearest to the `free` one that keeps within the `slack`. It starts from the last step's `multipliers`,
    /// and updates them. Also returns what the constraints cost the objective.
    ///
    /// This is the active-set method of Lawson and Hanson, adding and dropping many constraints at once while that
    /// lowers the dual objective. As that falls in every round, it ends.
    pub(super) fn solve(&self, free: Vec<f64>, slack: &[f64], multipliers: &mut Vec<f64>) -> (Vec<f64>, f64) {
        let unpushed = self.rises(slack, &free);
        let mut active: Vec<usize> = (0..slack.len()).filter(|&pair| multipliers[pair] > 0.0).collect();
        let (mut step, mut least, mut is_hasty) = (free.clone(), f64::INFINITY, true);
        loop {
            let trial = self.minimise_over(active.clone(), multipliers.clone(), &unpushed, is_hasty);
            let objective = dot(&trial, &unpushed);
            if objective < least {
                let pushed = self.covariance.times(&self.push(trial.iter().copied(), free.len()));
                step = free.iter().zip(pushed).map(|(free, pushed)| free + pushed).collect();
                (*multipliers, least, is_hasty) = (trial, objective, true);
                let rises = self.rises(slack, &step);
                active = (0..slack.len()).filter(|&pair| multipliers[pair] > 0.0 || rises[pair] < -EXACT).collect();
                if active.iter().all(|&pair| multipliers[pair] > 0.0) {
                    return (step, -least / 2.0);
                }
            } else if !std::mem::take(&mut is_hasty) {
                return (step, -least / 2.0);
            }
        }
    }

    /// Multipliers that hold some of the `active` rises at zero, and are all positive there.
    fn minimise_over(&self, mut active: Vec<usize>, mut from: Vec<f64>, unpushed: &[f64], is_hasty: bool) -> Vec<f64> {
        loop {
            let entry = |row: usize, column: usize| match row.cmp(&column) {
                std::cmp::Ordering::Less => 0.0,
                std::cmp::Ordering::Equal => 1.0 + GIVE,
                std::cmp::Ordering::Greater => self.correlation(active[row], active[column]),
            };
            let Ok(factors) = Mat::from_fn(active.len(), active.len(), entry).llt(Side::Lower) else { return from };
            let solution = factors.solve(Col::from_fn(active.len(), |at| -unpushed[active[at]]));
            let mut to = vec![0.0; from.len()];
            active.iter().zip(solution.iter()).for_each(|(&pair, &multiplier)| to[pair] = multiplier);
            // The share of the way at which a multiplier reaches zero.
            let zero_at =
                |pair: usize| if to[pair] < 0.0 { from[pair] / (from[pair] - to[pair]) } else { f64::INFINITY };
            let way = active.iter().map(|&pair| zero_at(pair)).fold(f64::INFINITY, f64::min);
            if way.is_infinite() {
                return to;
            }
            active.retain(|&pair| zero_at(pair) > if is_hasty { 1.0 } else { way });
            from.iter_mut().zip(&to).for_each(|(from, to)| *from = (*from + way * (to - *from)).max(0.0));
        }
    }
}

/// Keeps sixteen perturbations of a fit monotone at once, by coordinate descent on the dual (Hildreth's method).
pub(in crate::train) struct Projection<'a> {
    dual: Dual<'a>,
    /// Those of the fit.
    multipliers: &'a [f64],
    /// Between the rises, row by row.
    correlations: Vec<f32>,
}

impl<'a> Projection<'a> {
    pub(super) fn new(dual: Dual<'a>, multipliers: &'a [f64]) -> Self {
        let mut correlations = vec![0.0; multipliers.len().pow(2)];
        correlations.par_chunks_mut(multipliers.len().max(1)).with_min_len(32).enumerate().for_each(|(pair, row)| {
            row.iter_mut().enumerate().for_each(|(other, entry)| *entry = dual.correlation(other, pair) as f32);
        });
        Self { dual, multipliers, correlations }
    }

    /// Adds to each column of `steps` what keeps it within its own slack.
    pub(crate) fn apply(&self, steps: &mut Mat<f64>, slack: impl Fn(usize) -> Vec<f64>) {
        // Over-relaxation speeds up long flat stretches, where each multiplier offsets its neighbours'.
        const RELAXATION: f32 = 1.5;
        let count = self.multipliers.len();
        if count == 0 {
            return;
        }
        let each: [Vec<f64>; LANES] =
            std::array::from_fn(|lane| self.dual.rises(&slack(lane), steps.col_as_slice(lane)));
        let mut rises = Vec::from_iter((0..count).map(|pair| Lanes(each.each_ref().map(|rises| rises[pair] as f32))));
        let mut added = vec![Lanes::default(); count];
        dispatch!(Level::new(), simd => for _ in 0..SWEEPS {
            let mut is_settled = true;
            for (pair, correlations) in self.correlations.chunks_exact(count).enumerate() {
                let before = added[pair].load(simd);
                let change = (rises[pair].load(simd) * -RELAXATION).max(-before - self.multipliers[pair] as f32);
                if change.abs().simd_gt(CLOSE).any_true() {
                    is_settled = false;
                    added[pair].store(before + change);
                    for (rise, &correlation) in rises.iter_mut().zip(correlations) {
                        rise.store(change.mul_add(correlation, rise.load(simd)));
                    }
                }
            }
            if is_settled {
                break;
            }
        });
        let pushes: [Vec<f64>; LANES] =
            std::array::from_fn(|lane| self.dual.push(added.iter().map(|added| added.0[lane].into()), steps.nrows()));
        *steps +=
            self.dual.covariance.times_each(Mat::from_fn(steps.nrows(), LANES, |at, lane| pushes[lane][at]).as_ref());
    }
}

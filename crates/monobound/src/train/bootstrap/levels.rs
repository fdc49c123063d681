//! The prior of a feature's levels: its categories, special codes and missing value.
//!
//! One normal law for them all would flatten a single bad level among many alike, and would take the rare levels to be
//! as alike as the common ones. So levels are put in classes by how many rows they have, and in each class the law is
//!
//! ```text
//! (1 − π) N(0, τ²) + π N(0, s²),
//! ```
//!
//! with τ learned from the class. Each level then gets the λ that gives its posterior mean under that mixture.

use super::Column;
use super::precision::Covariance;

/// Each class has this many times the rows of the one before.
const CLASS_RATIO: usize = 8;
const CLASSES: usize = 4;
/// The scale of τ before the data speaks.
const USUAL_SPREAD: f64 = 0.6;
/// π and s.
const OUTLIERS: f64 = 0.004;
const OUTLIER_SPREAD: f64 = 2.5;
/// τ is learned from about this many levels at most.
const SAMPLE: usize = 4000;

pub(super) struct Levels {
    /// Commonest first.
    classes: [Vec<Level>; CLASSES],
}

struct Level {
    unknown: usize,
    lambda: f64,
}

/// What the rows alone say of one level's effect θ: their log likelihood is score × θ − information × θ² / 2.
#[derive(Clone, Copy)]
struct Data {
    score: f64,
    information: f64,
}

impl Levels {
    pub(crate) fn new(unknowns: &[usize], level_rows: &[usize]) -> Self {
        let mut classes: [Vec<Level>; CLASSES] = Default::default();
        for (&unknown, &rows) in unknowns.iter().zip(level_rows) {
            let class = (CLASSES - 1).saturating_sub(rows.max(1).ilog(CLASS_RATIO) as usize);
            classes[class].push(Level { unknown, lambda: USUAL_SPREAD.powi(-2) });
        }
        Self { classes }
    }

    /// Each level's unknown, with its λ.
    pub(crate) fn lambdas(&self) -> impl Iterator<Item = (usize, f64)> {
        self.classes.iter().flatten().map(|level| (level.unknown, level.lambda))
    }

    pub(crate) fn adapt(&mut self, point: &[Column], posterior: &Covariance) {
        let mut usual = USUAL_SPREAD;
        for (rank, class) in self.classes.iter_mut().enumerate().filter(|(_, class)| !class.is_empty()) {
            let without_prior = |level: &Level| {
                let precision = posterior.get(level.unknown, level.unknown).recip();
                Data { score: precision * point[level.unknown][0], information: (precision - level.lambda).max(0.0) }
            };
            let data: Vec<Data> = class.iter().map(without_prior).collect();
            // A few rows to a level say little of τ, and understate it, so there the prior keeps it away from zero.
            let variance = class_variance(&data, if rank == CLASSES - 1 { 3.0 } else { 1.0 }, usual);
            class.iter_mut().zip(data).for_each(|(level, data)| level.lambda = data.lambda(variance));
            // Rare levels are expected to differ at least as much as common ones do.
            usual = usual.max(variance.sqrt());
        }
    }
}

/// The posterior mean of τ², over a grid of τ with a gamma prior of this shape and scale.
fn class_variance(levels: &[Data], shape: f64, scale: f64) -> f64 {
    let spreads = std::iter::successors(Some(0.004), |spread| Some(spread * 1.3)).take(26);
    let log_posterior = |spread: f64| {
        let sample = levels.iter().step_by(levels.len().div_ceil(SAMPLE));
        shape * libm::log(spread) - spread / scale + sample.map(|data| data.mixture(spread * spread).0).sum::<f64>()
    };
    let grid: Vec<(f64, f64)> = spreads.map(|spread| (spread, log_posterior(spread))).collect();
    let most = grid.iter().map(|point| point.1).fold(f64::NEG_INFINITY, f64::max);
    let moment = |power| grid.iter().map(|(spread, log)| spread.powi(power) * libm::exp(log - most)).sum::<f64>();
    moment(2) / moment(0)
}

impl Data {
    fn posterior_variance(self, variance: f64) -> f64 {
        variance / (1.0 + self.information * variance)
    }

    /// The log marginal likelihood under the mixture with this τ², and the posterior probability of an outlier.
    fn mixture(self, variance: f64) -> (f64, f64) {
        let [usual, outlier] =
            [(1.0 - OUTLIERS, variance), (OUTLIERS, OUTLIER_SPREAD.powi(2))].map(|(share, variance)| {
                let after = self.posterior_variance(variance);
                (libm::log(share * share * after / variance) + self.score * self.score * after) / 2.0
            });
        let total = usual.max(outlier) + libm::log1p(libm::exp(-(usual - outlier).abs()));
        (total, libm::exp(outlier - total))
    }

    fn lambda(self, variance: f64) -> f64 {
        // The posterior mean is the score times the mean of the two posterior variances. This is 1/that − information,
        // in a form that does not cancel.
        let (outlier, wide) = (self.mixture(variance).1, OUTLIER_SPREAD.powi(2));
        let parts = [(1.0 - outlier) * self.posterior_variance(variance), outlier * self.posterior_variance(wide)];
        (parts[0] / variance + parts[1] / wide) / (parts[0] + parts[1])
    }
}

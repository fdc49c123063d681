//! How hard each penalty shrinks: the one update of every λ, by the marginal likelihood (REML).
//!
//! Penalties of one kind form a *pool*, such as the slopes of all the curves, or the common levels of one feature. Their
//! variances 1/λ scatter about the pool's own, s², as those of Student's law with ν degrees of freedom do. So a crowd of
//! idle curves or of like levels lowers s and is held down together, while one that clearly matters goes free.
//!
//! With γ the degrees of freedom that a penalty leaves to the data, and q = θᵀSθ, the update is that of MacKay (1992) and
//! of Wood and Fasiolo (2017), with the pool counted as ν more observations:
//!
//! ```text
//! λ ← (γ + ν) / (q + ν s²).
//! ```
//!
//! s takes the same step over the whole pool, under an exponential prior. That keeps it off zero, where a weak term would
//! look certain.
//!
//! Penalties that can explain the same effect each move as if the others stood still, so together they overshoot, and could
//! swing for ever. Aitken's relaxation (Irons and Tuck, 1969) damps that.

use super::{VAGUE, dot};

/// Rounds of the update between two fits. They are cheap, as they only extrapolate γ and q.
const ROUNDS: usize = 16;
/// The extrapolation is trusted while λ stays within this factor.
const REACH: f64 = VAGUE * VAGUE;
/// An update goes at least this share of its way. That would do even if all of a curve's penalties were one and the same.
const LEAST_RELAXATION: f64 = 0.25;

/// The λ of every penalty of a component.
#[derive(Clone, Default)]
pub(super) struct Shrinkage {
    pub lambdas: Vec<f64>,
    pool_of: Vec<usize>,
    pools: Vec<Pool>,
    /// How far the last update would have moved the log of each λ and s², and the share of that way which they went.
    wanted: Vec<f64>,
    relaxation: f64,
}

#[derive(Clone, Copy)]
struct Pool {
    /// The prior mean of s.
    usual: f64,
    /// The shape of that prior, which is a gamma distribution.
    shape: f64,
    /// ν.
    freedom: f64,
    /// s².
    variance: f64,
}

/// What a fit says of one penalty.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// γ.
    learned: f64,
    /// q.
    squares: f64,
    /// The number of cells that it acts on.
    size: usize,
}

impl Evidence {
    /// Rounding may have left either number a little below zero.
    pub(super) fn new(learned: f64, squares: f64, size: usize) -> Self {
        Self { learned: learned.max(0.0), squares: squares.max(0.0), size }
    }

    /// γ and q if λ were so many times as large. That is exact for one cell. For more it takes γ to be spread evenly over
    /// γ + 1 directions, as the data determine the smoothest in full and the roughest not at all.
    fn scaled(self, ratio: f64) -> [f64; 2] {
        let share = (self.learned / (self.learned + 1.0).min(self.size as f64)).min(1.0);
        let factor = (share + (1.0 - share) * ratio).recip();
        [self.learned * factor, self.squares * factor * factor]
    }
}

impl Shrinkage {
    /// Returns its number.
    pub(super) fn add_pool(&mut self, usual: f64, freedom: f64) -> usize {
        self.pools.push(Pool { usual, shape: 1.0, freedom, variance: usual * usual });
        self.pools.len() - 1
    }

    /// For what is often absent, such as a curve's departure from a line: s gets the law of a squared normal variable.
    pub(super) fn let_vanish(&mut self, pool: usize) {
        self.pools[pool].shape = 0.5;
    }

    /// Returns its number.
    pub(super) fn add_penalty(&mut self, pool: usize) -> usize {
        self.lambdas.push(self.pools[pool].variance.recip());
        self.pool_of.push(pool);
        self.lambdas.len() - 1
    }

    /// Gives every penalty and pool this λ.
    pub(super) fn restart(&mut self, lambda: f64) {
        self.lambdas[0] = lambda;
        self.pools[self.pool_of[0]].variance = lambda.recip();
    }

    /// From the `evidence` of each penalty, in a fit with the present λ.
    pub(super) fn update(&mut self, evidence: &[Evidence]) {
        let before = Vec::from_iter(self.values().map(|value| *value));
        self.extrapolate(evidence);
        let wanted = Vec::from_iter(self.values().zip(&before).map(|(value, before)| libm::log(*value / before)));
        let turn = Vec::from_iter(self.wanted.iter().zip(&wanted).map(|(last, now)| last - now));
        let secant = self.relaxation * dot(&self.wanted, &turn) / dot(&turn, &turn);
        let relaxation = if secant > 0.0 { secant.clamp(LEAST_RELAXATION, 1.0) } else { 1.0 };
        for ((value, before), wanted) in self.values().zip(before).zip(&wanted) {
            *value = before * libm::exp(relaxation * wanted);
        }
        (self.wanted, self.relaxation) = (wanted, relaxation);
    }

    /// Every λ, and then every s².
    fn values(&mut self) -> impl Iterator<Item = &mut f64> {
        self.lambdas.iter_mut().chain(self.pools.iter_mut().map(|pool| &mut pool.variance))
    }

    fn extrapolate(&mut self, evidence: &[Evidence]) {
        let (fitted, mut growth) = (self.lambdas.clone(), vec![1.0; self.pools.len()]);
        for _ in 0..ROUNDS {
            let mut totals = Vec::new();
            for (Pool { usual, shape, variance, .. }, growth) in self.pools.iter_mut().zip(&growth) {
                *variance *= growth;
                totals.push([*shape, *shape * variance.sqrt() / *usual]);
            }
            for (at, lambda) in self.lambdas.iter_mut().enumerate() {
                let (pool, fitted) = (self.pool_of[at], fitted[at]);
                let Pool { usual, freedom, variance, .. } = self.pools[pool];
                let [learned, squares] = evidence[at].scaled(*lambda / growth[pool] / fitted);
                // An effect that is large on any scale stands on its own. Cauchy's tails let it, and a pool with lighter
                // ones loses its say in it.
                let unit = usual.max(1.0).powi(2);
                let freedom = if freedom > 1.0 { freedom / (1.0 + squares / (freedom * unit)) } else { freedom };
                *lambda = ((learned + freedom) / (squares + freedom * variance)).clamp(fitted / REACH, fitted * REACH);
                // Where the rows can be fitted exactly, it would otherwise fall without end.
                *lambda = lambda.max((VAGUE * VAGUE * unit).recip());
                let [learned, squares] = evidence[at].scaled(*lambda / fitted);
                totals[pool] = [totals[pool][0] + *lambda * squares, totals[pool][1] + learned];
            }
            growth = totals.iter().map(|[found, expected]| found / expected).collect();
        }
    }
}

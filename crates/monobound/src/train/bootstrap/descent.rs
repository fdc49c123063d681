//! Minimising sixteen convex objectives at once, each with its own step length.

use super::metric::{Metric, Step};
use super::{Column, dot};
use crate::lanes::LANES;
use crate::{Error, Result};

/// How often a quadratic problem's multipliers are swept again while they have not settled.
const MORE_SWEEPS: usize = 4;
/// Unsettled multipliers usually catch up in the next steps. After this many they may be what keeps a descent going, as
/// on a long table whose curves have hundreds of close knots.
const HASTY_STEPS: usize = 10;
/// How often they are then swept again in each step.
const PATIENT_SWEEPS: usize = 50;

/// When to stop.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    /// The most steps to take.
    pub steps: usize,
    /// A lane has converged when the squared length of a full step, in standard errors, is below this.
    pub tolerance: f64,
}

/// Why a descent ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub(super) enum Stop {
    /// Every lane met the tolerance.
    Converged,
    /// The steps ran out, but each lane's last moved the unknowns by under half a standard error on average. That
    /// happens to a fit that is all but exact, whose standard errors are tiny.
    Close,
    /// The steps ran out sooner.
    StepLimit,
}

impl Stop {
    /// A fit that stops short is still near its start, and would look confident.
    pub(crate) fn require_convergence(self) -> Result<()> {
        match self {
            Self::Converged | Self::Close => Ok(()),
            Self::StepLimit => Err(Error::in_table("the fit did not converge; look for extreme values or weights")),
        }
    }
}

/// Where each lane stands.
#[derive(Clone)]
pub(super) struct Descent {
    pub point: Vec<Column>,
    /// The least rise of each rising pair. It is zero unless another term rises or falls along the same axis.
    pub floors: Vec<Column>,
    /// The Lagrange multiplier of each rising pair.
    pub multipliers: Vec<Column>,
}

impl Descent {
    pub(crate) fn new(unknowns: usize, pairs: usize) -> Self {
        Self {
            point: vec![[0.0; LANES]; unknowns],
            floors: vec![[0.0; LANES]; pairs],
            multipliers: vec![[0.0; LANES]; pairs],
        }
    }

    /// Minimises a quadratic objective whose curvature is the metric's, and returns the move.
    ///
    /// The move is made in full even if the multipliers have not quite settled. What is then left of a fall is levelled
    /// when the tables are made, so the lanes never end short of their spread.
    pub(crate) fn solve(&mut self, metric: &Metric, gradient: &[Column]) -> Vec<Column> {
        let Step { change, .. } = self.propose(metric, gradient, [1.0; LANES], MORE_SWEEPS);
        super::add(&mut self.point, &change);
        change
    }

    /// The metric's step, worked out up to `repeats` times more while its multipliers have not settled.
    fn propose(&mut self, metric: &Metric, gradient: &[Column], rate: Column, repeats: usize) -> Step {
        let mut step = || metric.step(&self.point, gradient, rate, &self.floors, &mut self.multipliers);
        let mut last = step();
        for _ in 0..repeats {
            if last.is_settled {
                break;
            }
            last = step();
        }
        last
    }

    /// Descends until every lane has converged, or the steps are spent.
    ///
    /// The true curvature differs from the metric's, mostly where rows are few. Each lane's rate follows the
    /// ratio of the two along its last step (Barzilai and Borwein), and a step that overshot is taken back.
    pub(crate) fn run(
        &mut self,
        metric: &Metric,
        Effort { steps, tolerance }: Effort,
        gradient_at: impl Fn(&[Column]) -> Result<Vec<Column>>,
    ) -> Result<Stop> {
        let mut gradient = gradient_at(&self.point)?;
        let (mut rate, mut stop) = ([1.0; LANES], Stop::StepLimit);
        for taken in 0..steps {
            let repeats = if taken < HASTY_STEPS { 0 } else { PATIENT_SWEEPS };
            let Step { change, length, is_settled } = self.propose(metric, &gradient, rate, repeats);
            let trial = combine(&self.point, &change, |_, at, change| at + change);
            let is_within =
                |tolerance: f64| (0..LANES).all(|lane| length[lane] < tolerance * rate[lane].min(1.0).powi(2));
            stop = if is_within(self.point.len() as f64 / 4.0) { Stop::Close } else { Stop::StepLimit };
            if is_settled && is_within(tolerance) {
                self.point = trial;
                return Ok(Stop::Converged);
            }
            let trial_gradient = gradient_at(&trial)?;
            let turn = dot(&change, &combine(&trial_gradient, &gradient, |_, new, old| new - old));
            let ratio: Column = std::array::from_fn(|lane| turn[lane] / length[lane].max(1e-12));
            let accept = |lane: usize, old, new| if rate[lane] * ratio[lane] < 2.0 { new } else { old };
            self.point = combine(&self.point, &trial, accept);
            gradient = combine(&gradient, &trial_gradient, accept);
            rate = std::array::from_fn(|lane| {
                if length[lane] < 1e-4 * tolerance { rate[lane].min(1.0) } else { ratio[lane].clamp(0.25, 1e4).recip() }
            });
        }
        Ok(stop)
    }
}

fn combine(first: &[Column], second: &[Column], of: impl Fn(usize, f64, f64) -> f64) -> Vec<Column> {
    first.iter().zip(second).map(|(a, b)| std::array::from_fn(|lane| of(lane, a[lane], b[lane]))).collect()
}

//! Minimising sixteen convex objectives at once, each with its own step length.

use super::metric::{Metric, Step};
use super::{Column, dot};
use crate::Result;
use crate::lanes::LANES;

/// A lane has converged when the squared length of a full step, in standard errors, is below this. No prediction is
/// then off by more than a tenth of its standard error, and a typical one by far less.
const CONVERGED: f64 = 0.01;

/// Where each lane stands.
#[derive(Clone)]
pub(super) struct Descent {
    pub point: Vec<Column>,
    /// What holds each rising pair in order.
    forces: Vec<Column>,
}

impl Descent {
    pub fn new(unknowns: usize, pairs: usize) -> Self {
        Self { point: vec![[0.0; LANES]; unknowns], forces: vec![[0.0; LANES]; pairs] }
    }

    /// Takes at most `steps` steps, and says whether every lane converged.
    ///
    /// A member's curvature differs from the shared one, mostly where rows are few. Each lane's rate follows the
    /// ratio of the two along its last step (Barzilai and Borwein), and a step that overshot is taken back.
    pub fn run(
        &mut self,
        metric: &Metric<'_>,
        steps: usize,
        gradient_at: impl Fn(&[Column]) -> Result<Vec<Column>>,
    ) -> Result<bool> {
        let mut gradient = gradient_at(&self.point)?;
        let mut rate = [1.0; LANES];
        for _ in 0..steps {
            let Step { change, length } = metric.step(&self.point, &gradient, rate, &mut self.forces);
            let trial = combine(&self.point, &change, |_, at, change| at + change);
            if (0..LANES).all(|lane| length[lane] < CONVERGED * rate[lane].min(1.0).powi(2)) {
                self.point = trial;
                return Ok(true);
            }
            let trial_gradient = gradient_at(&trial)?;
            let turn = dot(&change, &combine(&trial_gradient, &gradient, |_, new, old| new - old));
            let ratio: Column = std::array::from_fn(|lane| turn[lane] / length[lane].max(1e-12));
            let accept = |lane: usize, old, new| if rate[lane] * ratio[lane] < 2.0 { new } else { old };
            self.point = combine(&self.point, &trial, accept);
            gradient = combine(&gradient, &trial_gradient, accept);
            rate = std::array::from_fn(|lane| {
                if length[lane] < 1e-4 * CONVERGED { rate[lane].min(1.0) } else { ratio[lane].clamp(0.25, 1e4).recip() }
            });
        }
        Ok(false)
    }
}

fn combine(first: &[Column], second: &[Column], of: impl Fn(usize, f64, f64) -> f64) -> Vec<Column> {
    first.iter().zip(second).map(|(a, b)| std::array::from_fn(|lane| of(lane, a[lane], b[lane]))).collect()
}

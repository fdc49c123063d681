//! How many rows another ε would refer. Witnesses change with ε, so this needs new searches, and takes a sample.

use std::ops::ControlFlow;

use monobound_support::sample;
use serde::Serialize;

use crate::predict::{Decision, Prediction, Predictions, Predictor};
use crate::progress::Meter;
use crate::{Progress, Result};

/// The rows searched at each other ε: a share of those searched already, within these limits, so that all of it costs
/// about as much as the first search did.
const SAMPLE: [usize; 2] = [100, 2000];
const SAMPLE_SHARE: usize = 4;

/// The rows that need a person at one ε.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Referrals {
    /// The ε.
    pub epsilon: f64,
    /// The share of all rows that would be referred.
    pub share: f64,
    /// Its standard error; zero when every unsure row was searched.
    pub error: f64,
}

impl Predictions<'_> {
    /// The referred share, over the range of ε that an [`Evaluation`](super::Evaluation) has. Empty without decisions.
    ///
    /// # Errors
    /// [`Error::Cancelled`](crate::Error::Cancelled) when `progress` asks to stop, and those of [`Predictor::predict`].
    pub fn referrals(&self, progress: &dyn Progress) -> Result<Vec<Referrals>> {
        let Some(decider) = self.decider() else { return Ok(Vec::new()) };
        let unsure_at = |epsilon: f64| -> Vec<usize> {
            self.iter().enumerate().filter(|(_, row)| row.is_unsure_at(epsilon)).map(|(row, _)| row).collect()
        };
        let most = (unsure_at(self.policy().epsilon).len() / SAMPLE_SHARE).clamp(SAMPLE[0], SAMPLE[1]);
        let (epsilons, rows) = (self.epsilons(), self.len().max(1) as f64);
        let meter = Meter::new(progress, epsilons.len());
        let referrals = |epsilon: f64| {
            meter.advance(1)?;
            if epsilon == self.policy().epsilon {
                let referred = self.iter().filter(|row| row.decided_by(&decider) == Decision::Refer).count();
                return Ok(Referrals { epsilon, share: referred as f64 / rows, error: 0.0 });
            }
            let unsure = unsure_at(epsilon);
            let sampled: Vec<usize> = sample(unsure.len(), most, 0).into_iter().map(|at| unsure[at]).collect();
            let size = sampled.len().max(1) as f64;
            let mut options = self.options.clone();
            (options.decide_only, options.search.epsilon) = (true, Some(epsilon));
            let keep_going =
                |_| if meter.advance(0).is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
            let rate =
                self.count_referred(&Predictor::new(self.ensemble, &options)?, &sampled, &keep_going)? as f64 / size;
            let is_too_close = |row: &Prediction<'_>| {
                !row.is_unsure_at(epsilon)
                    && decider.decide(row.score.mean, row.own_interval.map(Some)) == Decision::Refer
            };
            let too_close = self.iter().filter(is_too_close).count() as f64 / rows;
            let (unsure_share, unsampled) = (unsure.len() as f64 / rows, 1.0 - size / unsure.len().max(1) as f64);
            // Agresti and Coull's adjustment: with two more rows of each kind, a rate of 0 or 1 still has an error.
            let adjusted = (rate * size + 2.0) / (size + 4.0);
            let error = unsure_share * (unsampled * adjusted * (1.0 - adjusted) / size).sqrt();
            Ok(Referrals { epsilon, share: too_close + unsure_share * rate, error })
        };
        epsilons.into_iter().map(referrals).collect()
    }
}

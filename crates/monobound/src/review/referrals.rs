//! How many rows another ε would refer. Witnesses change with ε, so this needs new searches, and takes a sample.

use monobound_support::sample;
use rayon::prelude::*;
use serde::Serialize;

use crate::order::Side;
use crate::predict::{Decision, Predictions};
use crate::progress::Meter;
use crate::search::{SearchOptions, Searcher};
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
    /// The referred share at a threshold, over the range of ε that an [`Evaluation`](super::Evaluation) has.
    ///
    /// # Errors
    /// [`Error::Cancelled`](crate::Error::Cancelled) when `progress` asks to stop, and those of [`Searcher::bound`].
    pub fn referrals(&self, threshold: f64, progress: &dyn Progress) -> Result<Vec<Referrals>> {
        let unsure_at = |epsilon: f64| -> Vec<usize> {
            self.iter().enumerate().filter(|(_, row)| row.is_unsure_at(epsilon)).map(|(row, _)| row).collect()
        };
        let most = (unsure_at(self.epsilon).len() / SAMPLE_SHARE).clamp(SAMPLE[0], SAMPLE[1]);
        let (epsilons, rows) = (self.epsilons(), self.len().max(1) as f64);
        let meter = Meter::new(progress, epsilons.len());
        let referrals = |epsilon: f64| {
            meter.advance(1)?;
            if epsilon == self.epsilon && !self.options.no_bounds {
                let referred = self.iter().filter(|row| row.decision(threshold) == Decision::Refer).count();
                return Ok(Referrals { epsilon, share: referred as f64 / rows, error: 0.0 });
            }
            let unsure = unsure_at(epsilon);
            let sampled: Vec<usize> = sample(unsure.len(), most, 0).into_iter().map(|at| unsure[at]).collect();
            let size = sampled.len().max(1) as f64;
            let rate = self.count_referred(&sampled, epsilon, threshold, &meter)? as f64 / size;
            let (unsure_share, unsampled) = (unsure.len() as f64 / rows, 1.0 - size / unsure.len().max(1) as f64);
            // Two rows of each kind are added, so that a sample that happens to be all alike does not look certain.
            let tempered = (rate * size + 2.0) / (size + 4.0);
            let error = unsure_share * (unsampled * tempered * (1.0 - tempered) / size).sqrt();
            Ok(Referrals { epsilon, share: unsure_share * rate, error })
        };
        epsilons.into_iter().map(referrals).collect()
    }

    fn count_referred(&self, rows: &[usize], epsilon: f64, threshold: f64, meter: &Meter<'_>) -> Result<usize> {
        let options = SearchOptions { epsilon: Some(epsilon), ..self.options.search.clone() };
        let searcher = Searcher::new(self.ensemble, &options)?.settling(threshold);
        let count = |together: &[usize]| {
            let values: Vec<_> = together.iter().map(|&row| self.source.encode_row(row)).collect();
            let side = |row: usize| Side::deciding(self.row(row).score.mean, threshold);
            let tasks: Vec<_> = together.iter().zip(&values).map(|(&row, values)| (values.row(0), side(row))).collect();
            let bounds = searcher.bound_all(&tasks, meter)?.into_iter().zip(&tasks);
            let settled = bounds
                .filter(|(bound, (_, side))| bound.witness.as_ref().is_some_and(|at| side.settles(at.mean, threshold)));
            Ok(together.len() - settled.count())
        };
        rows.par_chunks(self.ensemble.rows_at_once()).with_max_len(8).map(count).sum()
    }
}

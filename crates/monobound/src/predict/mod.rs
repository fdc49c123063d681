//! Both stages over a batch: score every row, then bound those that are in doubt.

mod advice;
mod columns;
mod decision;
mod means;
mod options;
mod results;
mod scorer;
mod summary;
pub(crate) mod unread;

pub use columns::ColumnOptions;
pub use decision::{Decider, Decision};
pub(crate) use decision::{Referral, reason};
pub use means::means;
pub use options::PredictOptions;
use rayon::prelude::*;
pub(crate) use results::Scored;
use results::Searched;
pub use results::{Prediction, Predictions};
pub use scorer::{Answers, OnError, ScoreOptions, Scorer};
pub use summary::Summary;
pub use unread::Unread;

use crate::data::Batch;
use crate::encode::{Doubt, Rows, Source};
use crate::ensemble::{DecisionRule, Ensemble, Policy, Score, Thresholds};
use crate::order::Side;
use crate::outside::{Members, Outside};
use crate::progress::Meter;
use crate::search::Searcher;
use crate::{Model, Progress, Result};

/// Rows scored in one piece of work.
pub(crate) fn chunk_size(ensemble: &dyn Ensemble) -> usize {
    (64 * ensemble.rows_at_once()).max(256)
}

/// An ensemble with checked options, ready for any number of batches.
pub struct Predictor<'a> {
    ensemble: &'a dyn Ensemble,
    policy: Policy,
    searcher: Searcher<'a>,
    /// With the policy's ε and measure filled in.
    pub(crate) options: PredictOptions,
}

impl Model {
    /// Scores a batch and bounds its unsure rows. For many batches, or another ensemble, use a [`Predictor`].
    ///
    /// # Errors
    /// Those of [`Predictor::new`] and [`Predictor::predict`].
    pub fn predict<'a>(
        &'a self,
        batch: &Batch<'a>,
        options: &PredictOptions,
        progress: &dyn Progress,
    ) -> Result<Predictions<'a>> {
        Predictor::new(self, options)?.predict(batch, progress)
    }
}

impl<F: Members> Outside<'_, F> {
    /// As [`Model::predict`].
    ///
    /// # Errors
    /// Those of [`Predictor::new`] and [`Predictor::predict`].
    pub fn predict<'a>(
        &'a self,
        batch: &Batch<'a>,
        options: &PredictOptions,
        progress: &dyn Progress,
    ) -> Result<Predictions<'a>> {
        Predictor::new(self, options)?.predict(batch, progress)
    }
}

impl<'a> Predictor<'a> {
    /// Checks the options against the ensemble.
    ///
    /// # Errors
    /// [`Error::Option`](crate::Error::Option) when one is out of range, or they contradict each other.
    pub fn new(ensemble: &'a dyn Ensemble, options: &PredictOptions) -> Result<Self> {
        let (policy, mut options) = (options.policy(ensemble)?, options.clone());
        (options.search.epsilon, options.search.measure) = (Some(policy.epsilon), Some(policy.measure));
        let searcher = Searcher::new(ensemble, &options.search)?.under(policy.rule);
        // Where a bound is its witness's mean, any witness that settles a row shows that the tightest would too.
        let searcher = match (policy.rule, policy.thresholds) {
            (DecisionRule::Paper, Some(Thresholds::One(threshold))) if options.decide_only => {
                searcher.settling(threshold)
            }
            _ => searcher,
        };
        Ok(Self { ensemble, policy, searcher, options })
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Scores a batch and bounds its unsure rows, on the current rayon thread pool. A row's answer does not depend on
    /// the other rows.
    ///
    /// # Errors
    /// [`Error::Data`](crate::Error::Data) when the batch does not suit the spec,
    /// [`Error::Cancelled`](crate::Error::Cancelled) when `progress` asks to stop, a
    /// [`Violation`](crate::outside::Violation) when a witness shows that the mean is not monotone after all, and those
    /// of [`Ensemble::score`].
    pub fn predict<'b>(&self, batch: &Batch<'b>, progress: &dyn Progress) -> Result<Predictions<'b>>
    where
        'a: 'b,
    {
        let mut predictions = self.score(batch, progress)?;
        if !self.options.no_bounds {
            let Predictions { source, scored, .. } = &predictions;
            let unsure: Vec<usize> = (0..scored.len()).filter(|&row| scored[row].doubt.is_some()).collect();
            predictions.searched = self.search(source, scored, &unsure, progress)?;
        }
        Ok(predictions)
    }

    /// Stage one alone: unsure rows get no bounds.
    pub(crate) fn score<'b>(&self, batch: &Batch<'b>, progress: &dyn Progress) -> Result<Predictions<'b>>
    where
        'a: 'b,
    {
        let source = self.ensemble.encoder().read(batch)?;
        let meter = Meter::new(progress, source.rows());
        let chunk = chunk_size(self.ensemble);
        let mut scored = vec![Scored::default(); source.rows()];
        let buffer = || Rows::new(1);
        scored.par_chunks_mut(chunk).enumerate().try_for_each_init(buffer, |rows, (index, scored)| {
            source.encode_into(index * chunk..index * chunk + scored.len(), rows);
            self.score_into(rows, scored)?;
            // Next to any search, scoring takes no time.
            meter.advance(if self.options.no_bounds { scored.len() } else { 0 })
        })?;
        let (options, policy) = (self.options.clone(), self.policy.clone());
        Ok(Predictions { ensemble: self.ensemble, source, options, policy, scored, searched: Vec::new() })
    }

    /// Stage one for some points. Rows and witnesses both go through it, so a witness gives the very bound.
    pub(crate) fn score_points(&self, points: &Rows) -> Result<Vec<Scored>> {
        let mut scored = vec![Scored::default(); points.len()];
        if !points.is_empty() {
            self.score_into(points, &mut scored)?;
        }
        Ok(scored)
    }

    fn score_into(&self, points: &Rows, scored: &mut [Scored]) -> Result<()> {
        let (mut scores, mut intervals) = (Vec::with_capacity(points.len()), Vec::new());
        if self.policy.rule == DecisionRule::Interval && !self.options.no_bounds {
            intervals.reserve(points.len());
            self.ensemble.score_intervals(points, &self.policy, &mut scores, &mut intervals)?;
        } else {
            self.ensemble.score(points, self.policy.measure, &mut scores)?;
        }
        for (at, (scored, &score)) in scored.iter_mut().zip(&scores).enumerate() {
            let Score { mean, uncertainty, .. } = score;
            // A central model, or the average of very skewed members, can lie beyond their quantiles.
            let interval = intervals.get(at).map_or([mean; 2], |&[lower, upper]| [lower.min(mean), upper.max(mean)]);
            let agree = uncertainty < self.policy.epsilon;
            *scored = Scored { score, interval, doubt: (!agree).then_some(Doubt::Disagreement) };
        }
        let (encoder, decider) = (self.ensemble.encoder(), self.policy.decider(self.ensemble));
        encoder.for_each_unsupported(points, |row, doubt| {
            let Scored { score, doubt: chief, .. } = &mut scored[row];
            let blocking =
                |by: Decider| encoder.obstacle(points.row(row), |side| by.limit(by.band(score.mean), side).is_some());
            *chief = decider.map_or(Some(doubt), blocking);
        });
        Ok(())
    }

    /// Stage two for these rows.
    fn search(
        &self,
        source: &Source<'_>,
        scored: &[Scored],
        rows: &[usize],
        progress: &dyn Progress,
    ) -> Result<Vec<(usize, Searched)>> {
        let meter = Meter::new(progress, rows.len());
        let together = self.searcher.rows_at_once();
        let search = |rows: &[usize]| self.search_together(source, scored, rows, &meter);
        let searched = rows.par_chunks(together).with_max_len(1).map(search).collect::<Result<Vec<_>>>()?;
        Ok(rows.iter().copied().zip(searched.into_iter().flatten()).collect())
    }

    fn search_together(
        &self,
        source: &Source<'_>,
        scored: &[Scored],
        rows: &[usize],
        meter: &Meter<'_>,
    ) -> Result<Vec<Searched>> {
        let decider = self.policy.decider(self.ensemble).filter(|_| self.options.decide_only);
        let matters = |own: &Scored, side: Side| {
            decider
                .is_none_or(|decider| decider.fails(own.score.mean, side, None) && !own.is_beyond_witnesses(&decider))
        };
        let values: Vec<Rows> = rows.iter().map(|&row| source.encode_row(row)).collect();
        let sides = (0..rows.len()).flat_map(|at| Side::ALL.iter().map(move |&side| (at, side)));
        let wanted: Vec<(usize, Side)> = sides.filter(|&(at, side)| matters(&scored[rows[at]], side)).collect();
        let tasks: Vec<_> = wanted.iter().map(|&(at, side)| (values[at].row(0), side)).collect();
        let found = self.searcher.bound_all(&tasks, meter)?;
        meter.advance(rows.len())?;

        let witnesses = || found.iter().filter_map(|search| search.witness.as_ref());
        let intervals: Vec<[f64; 2]> = match self.policy.rule {
            DecisionRule::Paper => witnesses().map(|witness| [witness.mean; 2]).collect(),
            DecisionRule::Interval => {
                let points = Rows::gather(values[0].width, witnesses().map(|witness| &witness.values[..]));
                self.score_points(&points)?.iter().map(|witness| witness.interval).collect()
            }
        };
        let (mut searched, mut intervals) = (vec![Searched::default(); rows.len()], intervals.into_iter());
        for ((at, side), search) in wanted.into_iter().zip(found) {
            if let Some(witness) = &search.witness {
                let own = (values[at].row(0), scored[rows[at]].score.mean);
                self.ensemble.check_witness(side, (&witness.values, witness.mean), own)?;
                searched[at].bounds[side as usize] = intervals.next().map(|interval| interval[side as usize]);
            }
            searched[at].searches[side as usize] = search;
        }
        Ok(searched)
    }
}

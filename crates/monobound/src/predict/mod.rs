//! Both stages over a batch: score every row, then bound those that are in doubt.

mod columns;
mod summary;

use rayon::prelude::*;

pub use columns::ColumnOptions;
pub use summary::Summary;

use crate::choice::choice;
use crate::data::Batch;
use crate::encode::{Doubt, Rows, Source};
use crate::ensemble::{Ensemble, Measure, Score};
use crate::order::Side;
use crate::outside::{Members, Outside};
use crate::progress::Meter;
use crate::search::{Bound, SearchOptions, Searcher};
use crate::spec::Task;
use crate::{Error, Model, Progress, Result};

/// Rows scored in one piece of work.
const CHUNK: usize = 256;
/// The budgets of the rows that are searched together, at most. A march remembers every point that it scores.
const SHARED_BUDGET: u64 = 1 << 26;

choice! {
    /// Which side of the threshold a row is shown to lie on.
    Decision, "decision" {
        /// Neither: a person should look at it.
        Refer = "refer",
        /// Its lower bound is at or above the threshold.
        Above = "above",
        /// Its upper bound is below the threshold.
        Below = "below",
    }
}

impl Decision {
    /// The decision that these bounds give.
    pub fn from_bounds(lower: Option<f64>, upper: Option<f64>, threshold: f64) -> Self {
        match (lower, upper) {
            (Some(lower), _) if Side::Lower.settles(lower, threshold) => Self::Above,
            (_, Some(upper)) if Side::Upper.settles(upper, threshold) => Self::Below,
            _ => Self::Refer,
        }
    }
}

/// What to work out for each row. The default gives both bounds and no decision.
#[derive(Clone, Debug, Default)]
pub struct PredictOptions {
    /// The prediction at which the decision changes.
    pub threshold: Option<f64>,
    /// Stop after stage one: means, variances and confidence.
    pub no_bounds: bool,
    /// Search only the side that can settle the decision, and stop once it is settled. Bounds stay valid but need not
    /// be the tightest.
    pub decide_only: bool,
    /// What counts as confident, and how to search.
    pub search: SearchOptions,
}

/// An ensemble with checked options, ready for any number of batches.
pub struct Predictor<'a> {
    ensemble: &'a dyn Ensemble,
    searcher: Searcher<'a>,
    options: PredictOptions,
}

/// The results for a batch.
pub struct Predictions<'a> {
    pub(crate) ensemble: &'a dyn Ensemble,
    pub(crate) source: Source<'a>,
    pub(crate) options: PredictOptions,
    pub(crate) epsilon: f64,
    scored: Vec<Scored>,
    /// The lower and upper search of each row that is in doubt, by row.
    bounds: Vec<(usize, [Bound; 2])>,
}

#[derive(Clone, Copy, Default)]
struct Scored {
    score: Score,
    doubt: Option<Doubt>,
}

/// The result for one row.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// The members' mean, variance and uncertainty.
    pub score: Score,
    /// Why the row is not confident, if it is not.
    pub doubt: Option<Doubt>,
    searches: Option<&'a [Bound; 2]>,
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
    /// [`Error::Option`] when one is out of range, or they contradict each other.
    pub fn new(ensemble: &'a dyn Ensemble, options: &PredictOptions) -> Result<Self> {
        let refuse = |problem: String| Err(Error::Option(problem));
        let is_probability = ensemble.encoder().spec().task() == Task::Classification;
        let searcher = Searcher::new(ensemble, &options.search)?;
        let searcher = match options.threshold {
            Some(threshold) if is_probability && !(0.0..=1.0).contains(&threshold) => {
                return refuse(format!("threshold is a probability, so it must be from 0 to 1; got {threshold}"));
            }
            Some(threshold) if !threshold.is_finite() => {
                return refuse(format!("threshold must be finite; got {threshold}"));
            }
            Some(threshold) if options.decide_only => searcher.settling(threshold),
            None if options.decide_only => return refuse("decide-only needs a threshold to decide at".into()),
            _ => searcher,
        };
        Ok(Self { ensemble, searcher, options: options.clone() })
    }

    /// The ε in force.
    pub fn epsilon(&self) -> f64 {
        self.searcher.epsilon()
    }

    /// The measure in force.
    pub fn measure(&self) -> Measure {
        self.options.search.measure
    }

    /// Scores a batch and bounds its unsure rows, on the current rayon thread pool. A row's answer does not depend on
    /// the other rows.
    ///
    /// # Errors
    /// [`Error::Data`] when the batch does not suit the spec, [`Error::Cancelled`] when `progress` asks to stop, a
    /// [`Violation`](crate::outside::Violation) when a witness shows that the mean is not monotone after all, and those
    /// of [`Ensemble::score`].
    pub fn predict<'b>(&self, batch: &Batch<'b>, progress: &dyn Progress) -> Result<Predictions<'b>>
    where
        'a: 'b,
    {
        let source = self.ensemble.encoder().read(batch)?;
        let scored = self.score(&source, progress)?;
        let bounds = if self.options.no_bounds { Vec::new() } else { self.bound(&source, &scored, progress)? };
        Ok(Predictions {
            ensemble: self.ensemble,
            source,
            options: self.options.clone(),
            epsilon: self.epsilon(),
            scored,
            bounds,
        })
    }

    fn score(&self, source: &Source<'_>, progress: &dyn Progress) -> Result<Vec<Scored>> {
        let encoder = self.ensemble.encoder();
        let meter = Meter::new(progress, source.rows());
        let chunk = CHUNK.max(64 * self.ensemble.rows_at_once());
        let mut scored = vec![Scored::default(); source.rows()];
        let buffers = || (Rows::new(1), Vec::new());
        scored.par_chunks_mut(chunk).enumerate().try_for_each_init(buffers, |(rows, scores), (index, scored)| {
            source.encode_into(index * chunk..index * chunk + scored.len(), rows);
            scores.clear();
            self.ensemble.score(rows, self.measure(), scores)?;
            for (scored, &score) in scored.iter_mut().zip(&*scores) {
                let agree = score.uncertainty < self.epsilon();
                *scored = Scored { score, doubt: (!agree).then_some(Doubt::Disagreement) };
            }
            encoder.for_each_unsupported(rows, |row, doubt| scored[row].doubt = Some(doubt));
            // Next to any search, scoring takes no time.
            meter.advance(if self.options.no_bounds { scored.len() } else { 0 })
        })?;
        Ok(scored)
    }

    fn bound(
        &self,
        source: &Source<'_>,
        scored: &[Scored],
        progress: &dyn Progress,
    ) -> Result<Vec<(usize, [Bound; 2])>> {
        let unsure: Vec<usize> = (0..scored.len()).filter(|&row| scored[row].doubt.is_some()).collect();
        let meter = Meter::new(progress, unsure.len());
        // A bound never passes the row's own mean, so only the side that the mean would settle can settle it.
        let is_wanted = |row: usize, side: Side| {
            self.options
                .threshold
                .filter(|_| self.options.decide_only)
                .is_none_or(|threshold| side == Side::deciding(scored[row].score.mean, threshold))
        };
        let bound_together = |together: &[usize]| {
            let rows: Vec<Rows> = together.iter().map(|&row| source.encode_row(row)).collect();
            let sides = |row: usize| Side::ALL.iter().copied().filter(move |&side| is_wanted(row, side));
            let tasks =
                together.iter().zip(&rows).flat_map(|(&row, values)| sides(row).map(|side| (values.row(0), side)));
            let mut found = self.searcher.bound_all(&tasks.collect::<Vec<_>>(), &meter)?.into_iter();
            meter.advance(together.len())?;
            let mut next =
                |row, side| if is_wanted(row, side) { found.next().unwrap_or_default() } else { Bound::default() };
            let checked = |(&row, values): (&usize, &Rows)| {
                let bounds = [next(row, Side::Lower), next(row, Side::Upper)];
                for (&side, bound) in Side::ALL.iter().zip(&bounds) {
                    let own = (values.row(0), scored[row].score.mean);
                    bound
                        .witness
                        .iter()
                        .try_for_each(|at| self.ensemble.check_witness(side, (&at.values, at.mean), own))?;
                }
                Ok((row, bounds))
            };
            together.iter().zip(&rows).map(checked).collect::<Result<Vec<_>>>()
        };
        let together = self.ensemble.rows_at_once().min((SHARED_BUDGET / self.options.search.budget) as usize).max(1);
        let bounds = unsure.par_chunks(together).with_max_len(8).map(bound_together);
        Ok(bounds.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

impl Predictions<'_> {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.scored.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.scored.is_empty()
    }

    /// The ε that was used.
    pub fn epsilon(&self) -> f64 {
        self.epsilon
    }

    /// The rows' features.
    pub fn source(&self) -> &Source<'_> {
        &self.source
    }

    /// One row's result.
    pub fn row(&self, row: usize) -> Prediction<'_> {
        let Scored { score, doubt } = self.scored[row];
        let searched = doubt.and_then(|_| self.bounds.binary_search_by_key(&row, |(row, _)| *row).ok());
        Prediction { score, doubt, searches: searched.map(|position| &self.bounds[position].1) }
    }

    /// Every row's result, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Prediction<'_>> {
        let mut bounds = self.bounds.iter();
        self.scored.iter().map(move |&Scored { score, doubt }| Prediction {
            score,
            doubt,
            searches: doubt.and_then(|_| bounds.next()).map(|(_, searches)| searches),
        })
    }
}

impl<'a> Prediction<'a> {
    /// Whether the uncertainty is below ε and training covers the row.
    pub fn is_confident(&self) -> bool {
        self.doubt.is_none()
    }

    /// The search on one side. A confident row needs none.
    pub fn search(&self, side: Side) -> Option<&'a Bound> {
        self.searches.map(|searches| &searches[side as usize])
    }

    /// A confident row's own mean; otherwise the mean of the best witness found.
    pub fn bound(&self, side: Side) -> Option<f64> {
        if self.is_confident() { Some(self.score.mean) } else { Some(self.search(side)?.witness.as_ref()?.mean) }
    }

    /// Whether no tighter bound exists in the search domain.
    pub fn is_exact(&self, side: Side) -> bool {
        self.is_confident() || self.search(side).is_some_and(|search| search.exact)
    }

    /// The decision at a threshold.
    pub fn decision(&self, threshold: f64) -> Decision {
        Decision::from_bounds(self.bound(Side::Lower), self.bound(Side::Upper), threshold)
    }
}

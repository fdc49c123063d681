//! From a batch to the columns that every interface returns, with reasons, and despite rows that cannot be read.

use std::sync::OnceLock;

use super::unread::{self, Unread};
use crate::choice::choice;
use crate::data::{Batch, Series};
use crate::ensemble::{Ensemble, Policy};
use crate::reasons::Reasons;
use crate::{ColumnOptions, Error, PredictOptions, Predictor, Progress, Result, Summary};

choice! {
    /// What a cell that cannot be read does.
    OnError, "on-error" {
        /// It is an error.
        Stop = "stop",
        /// Its row is referred, with the cause as its reason.
        Refer = "refer",
    }
}

/// What to give for a batch.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ScoreOptions {
    /// The optional columns.
    pub columns: ColumnOptions,
    /// How many columns of reason codes to add, from `reason_1` on.
    pub reasons: usize,
    /// What a cell that cannot be read does.
    pub on_error: OnError,
}

/// The answers for a batch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answers {
    /// Those of [`Predictions::columns`](crate::Predictions::columns), and then the reason codes.
    pub columns: Vec<(String, Series)>,
    /// The rows that could not be read.
    pub unread: Unread,
}

/// A [`Predictor`] for production, ready for any number of batches.
pub struct Scorer<'a> {
    ensemble: &'a dyn Ensemble,
    predictor: Predictor<'a>,
    reasons: OnceLock<Option<Reasons<'a>>>,
}

impl<'a> Scorer<'a> {
    /// Checks the options against the ensemble.
    ///
    /// # Errors
    /// Those of [`Predictor::new`].
    pub fn new(ensemble: &'a dyn Ensemble, options: &PredictOptions) -> Result<Self> {
        Ok(Self { ensemble, predictor: Predictor::new(ensemble, options)?, reasons: OnceLock::new() })
    }

    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        self.predictor.policy()
    }

    /// Answers every row, and counts it in `summary` if there is one. The rows that the caller already knows to be
    /// `unread` are referred.
    ///
    /// # Errors
    /// [`Error::Option`] when reasons are asked of an ensemble that has none or whose adverse side is not known, and
    /// those of [`Predictor::predict`].
    ///
    /// # Panics
    /// When an unread row is past the end of the batch.
    pub fn score(
        &self,
        batch: &Batch<'_>,
        mut unread: Unread,
        options: ScoreOptions,
        summary: Option<&mut Summary>,
        progress: &dyn Progress,
    ) -> Result<Answers> {
        assert!(unread.keys().all(|&row| row < batch.rows()), "an unread row is in the batch");
        let (encoder, reasons) = (self.ensemble.encoder(), self.reasons(options.reasons)?);
        if options.on_error == OnError::Refer {
            unread::find(encoder, batch, &mut unread)?;
        }
        let mut columns = unread::without(&unread, encoder, batch, |batch| {
            let predictions = self.predictor.predict(batch, progress)?;
            if let Some(summary) = summary {
                summary.add_with_unread(&predictions, unread.len());
                summary.adverse = reasons.map(Reasons::adverse);
            }
            let mut columns = predictions.columns(options.columns);
            if let Some(reasons) = reasons {
                columns.extend(reasons.columns(
                    predictions.source(),
                    |row| predictions.mean(row),
                    options.reasons,
                    progress,
                )?);
            }
            Ok(columns)
        })?;
        columns.iter_mut().for_each(|(name, series)| unread::put_back(&unread, name, series));
        Ok(Answers { columns, unread })
    }

    pub(crate) fn predictor(&self) -> &Predictor<'a> {
        &self.predictor
    }

    /// What gives this many reasons, unless that is none.
    pub(crate) fn reasons(&self, count: usize) -> Result<Option<&Reasons<'a>>> {
        if count == 0 {
            return Ok(None);
        }
        if count > crate::limits::FEATURES {
            return Err(Error::Option(format!("reasons must be at most {}; got {count}", crate::limits::FEATURES)));
        }
        let prepare = || Reasons::new(self.ensemble, self.policy().thresholds);
        match self.reasons.get_or_init(|| prepare().ok()) {
            Some(reasons) => Ok(Some(reasons)),
            // An error cannot be copied, so it is made again.
            None => prepare().map(|_| None),
        }
    }
}

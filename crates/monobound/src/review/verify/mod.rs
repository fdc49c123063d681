//! Re-checking scored rows without searching: scoring and the declared order are all that it trusts.
//!
//! A verified bound is valid. That no tighter one exists is a claim about every other point, and takes a search.

mod row;
mod verification;

use rayon::prelude::*;

pub use verification::{Failure, Verification};

use crate::data::{Batch, Kind};
use crate::encode::missing_flag;
use crate::ensemble::Ensemble;
use crate::order::Side;
use crate::predict::{PredictOptions, Predictor};
use crate::progress::Meter;
use crate::{Error, Progress, Result, Silent};
use row::Claims;

/// Rows checked in one piece of work.
const PIECE: usize = 4096;

/// An ensemble with checked settings, ready to verify what `predict` wrote with its witness columns.
pub struct Verifier<'a> {
    ensemble: &'a dyn Ensemble,
    predictor: Predictor<'a>,
}

impl<'a> Verifier<'a> {
    /// `options` are the changes to the ensemble's policy, if any, that the rows were scored with.
    ///
    /// # Errors
    /// Those of [`Predictor::new`].
    pub fn new(ensemble: &'a dyn Ensemble, options: &PredictOptions) -> Result<Self> {
        Ok(Self { ensemble, predictor: Predictor::new(ensemble, &options.in_full())? })
    }

    /// The columns to read from a scored table, given a test of whether it has one.
    ///
    /// # Errors
    /// [`Error::Option`] when it lacks the bounds or the witnesses, or has decisions without a threshold or the reverse.
    pub fn columns(&self, has: impl Fn(&str) -> bool) -> Result<Vec<(String, Kind)>> {
        let mut columns: Vec<_> =
            ["mean", "variance", "lower", "upper"].map(|name| (name.to_owned(), Kind::Number)).into();
        columns.push(("confident".into(), Kind::Text));
        for side in Side::ALL {
            let monotone = self.ensemble.encoder().spec().features().iter().filter(|feature| feature.is_monotone());
            columns.extend(monotone.clone().map(|feature| (format!("{side}:{}", feature.name), feature.kind())));
            let flags = monotone.filter_map(|feature| missing_flag(feature, *side));
            columns.extend(flags.filter(|name| has(name)).map(|name| (name, Kind::Text)));
        }
        let problem =
            match (columns.iter().find(|(name, _)| !has(name)), has("decision"), self.predictor.policy().thresholds) {
                (Some((name, _)), ..) => {
                    format!(
                        "the scored rows have no column {name:?}; score them with this model, and with their witnesses"
                    )
                }
                (None, true, None) => {
                    "the scored rows have decisions; give the threshold that they were made at".into()
                }
                (None, false, Some(_)) => {
                    "the scored rows have no \"decision\" column, though there is a threshold".into()
                }
                _ => {
                    let optional =
                        ["decision", "reason", "lower_exact", "upper_exact"].into_iter().filter(|name| has(name));
                    columns.extend(optional.map(|name| (name.to_owned(), Kind::Text)));
                    return Ok(columns);
                }
            };
        Err(Error::Option(problem))
    }

    /// Checks each scored row against the same row of the data, on the current rayon thread pool.
    ///
    /// # Errors
    /// Those of [`Self::columns`], [`Error::Data`] when a column cannot be read, and [`Error::Cancelled`] when
    /// `progress` asks to stop. A row that is wrong is no error, but a [`Failure`].
    pub fn verify(&self, data: &Batch<'_>, scored: &Batch<'_>, progress: &dyn Progress) -> Result<Verification> {
        self.columns(|name| scored.column(name).is_ok())?;
        let rows = data.rows().max(scored.rows());
        let meter = Meter::new(progress, rows.div_ceil(PIECE));
        let pieces = (0..rows).into_par_iter().step_by(PIECE).map(|first| {
            meter.advance(1)?;
            let [data, scored] =
                [data, scored].map(|batch| batch.slice(first.min(batch.rows())..batch.rows().min(first + PIECE)));
            self.verify_piece(&data, &scored).map_err(|error| error.after_rows(first))
        });
        let mut whole = self.verification(0, 0);
        for piece in pieces.collect::<Vec<_>>() {
            whole.append(piece?);
        }
        Ok(whole)
    }

    fn verify_piece(&self, data: &Batch<'_>, scored: &Batch<'_>) -> Result<Verification> {
        let mut found = self.verification(data.rows(), scored.rows());
        let both = 0..data.rows().min(scored.rows());
        if !both.is_empty() {
            let (data, scored) = (data.slice(both.clone()), scored.slice(both));
            Claims::read(self, &data, &scored)?.check(&self.predictor.score(&data, &Silent)?, &mut found)?;
        }
        Ok(found)
    }

    fn verification(&self, rows: usize, scored_rows: usize) -> Verification {
        Verification::new(rows, scored_rows, self.predictor.policy().clone())
    }
}

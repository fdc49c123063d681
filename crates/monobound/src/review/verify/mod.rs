//! Re-checking scored rows without searching: scoring and the declared order are all that it trusts.
//!
//! A verified bound is valid. That no tighter one exists is a claim about every other point, and takes a search.

mod plans;
mod row;
mod verification;

use std::collections::BTreeSet;
use std::ops::Range;

use rayon::prelude::*;

pub use verification::{Failure, Verification};

use crate::data::{Batch, Kind};
use crate::encode::missing_flag;
use crate::ensemble::Ensemble;
use crate::order::Side;
use crate::predict::{PredictOptions, Scorer, Unread, unread};
use crate::progress::Meter;
use crate::reasons::reason_column;
use crate::{Error, Progress, Result, Silent, limits};
use row::{Claims, check_codes, check_unread};

/// Rows checked in one piece of work.
const PIECE: usize = 4096;

/// An ensemble with checked settings, ready to verify what `predict` wrote with its witness columns.
pub struct Verifier<'a> {
    ensemble: &'a dyn Ensemble,
    scorer: Scorer<'a>,
}

impl<'a> Verifier<'a> {
    /// `options` are the changes to the ensemble's policy, if any, that the rows were scored with.
    ///
    /// # Errors
    /// Those of [`Scorer::new`].
    pub fn new(ensemble: &'a dyn Ensemble, options: &PredictOptions) -> Result<Self> {
        Ok(Self { ensemble, scorer: Scorer::new(ensemble, &options.in_full())? })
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
            match (columns.iter().find(|(name, _)| !has(name)), has("decision"), self.scorer.policy().thresholds) {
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
                    columns.extend(reason_ranks(&has).into_iter().map(|rank| (reason_column(rank), Kind::Text)));
                    return Ok(columns);
                }
            };
        Err(Error::Option(problem))
    }

    /// Checks each scored row against the same row of the data, on the current rayon thread pool. A row of the data
    /// that cannot be read must have been referred, as [`OnError::Refer`](crate::OnError::Refer) does. `scored` may also
    /// be the [columns](crate::recourse::Plans::columns) of the plans for the data.
    ///
    /// # Errors
    /// Those of [`Self::columns`], [`Error::Data`] when the data lacks a feature or a scored column cannot be read,
    /// [`Error::Option`] for reason codes that this ensemble cannot have given, and [`Error::Cancelled`] when `progress`
    /// asks to stop. A row that is wrong is no error, but a [`Failure`].
    pub fn verify(&self, data: &Batch<'_>, scored: &Batch<'_>, progress: &dyn Progress) -> Result<Verification> {
        match self.plan_columns(|name| scored.column(name).is_ok()) {
            Some(_) => self.verify_plans(data, scored, progress),
            None => self.verify_with_unread(data, Unread::new(), scored, progress),
        }
    }

    /// As [`verify`](Self::verify), when the caller already knows some rows of the data to be `unread`.
    ///
    /// # Errors
    /// Those of `verify`.
    pub fn verify_with_unread(
        &self,
        data: &Batch<'_>,
        mut unread: Unread,
        scored: &Batch<'_>,
        progress: &dyn Progress,
    ) -> Result<Verification> {
        let has = |name: &str| scored.column(name).is_ok();
        let (columns, ranks) = (self.columns(has)?, reason_ranks(has));
        let reasons = self.scorer.reasons(ranks.last().map_or(0, |rank| rank + 1))?;
        unread::find(self.ensemble.encoder(), data, &mut unread)?;

        let both = data.rows().min(scored.rows());
        // Each piece holds only rows that can be read, or only rows that cannot.
        let turns = unread.keys().flat_map(|&row| [row, row + 1]);
        let turns = turns.filter(|&row| row > 0 && unread.contains_key(&row) != unread.contains_key(&(row - 1)));
        let starts = BTreeSet::from_iter((0..both).step_by(PIECE).chain(turns.filter(|&row| row < both)));
        let ends = Vec::from_iter(starts.into_iter().chain([both]));
        let meter = Meter::new(progress, ends.len() - 1);
        let check = |rows: Range<usize>| {
            let (data, scored) = (data.slice(rows.clone()), scored.slice(rows.clone()));
            let mut found = self.verification(rows.len(), rows.len());
            if unread.contains_key(&rows.start) {
                check_unread(&scored, &columns, unread.range(rows).map(|(_, cause)| cause), &mut found);
                return Ok(found);
            }
            let own = self.scorer.predictor().score(&data, &Silent)?;
            Claims::read(self, &data, &scored)?.check(&own, &mut found)?;
            if let Some((reasons, last)) = reasons.zip(ranks.last()) {
                check_codes(
                    &scored,
                    &reasons.columns(own.source(), |row| own.mean(row), last + 1, &Silent)?,
                    &mut found,
                );
            }
            Ok::<_, Error>(found)
        };
        let pieces = ends.par_windows(2).map(|ends| {
            meter.advance(1)?;
            check(ends[0]..ends[1]).map_err(|error| error.after_rows(ends[0]))
        });
        let mut whole = self.verification(0, 0);
        for piece in pieces.collect::<Vec<_>>() {
            whole.append(piece?);
        }
        whole.append(self.verification(data.rows() - both, scored.rows() - both));
        Ok(whole)
    }

    fn verification(&self, rows: usize, scored_rows: usize) -> Verification {
        Verification::new(rows, scored_rows, self.scorer.policy().clone())
    }
}

/// The ranks, from 0, for which a scored table has a column of reason codes.
fn reason_ranks(has: impl Fn(&str) -> bool) -> Vec<usize> {
    (0..limits::FEATURES).filter(|&rank| has(&reason_column(rank))).collect()
}

//! The reasons for an adverse notice: the features in which a row falls furthest short of the rows that only just passed.
//!
//! This is one of the methods in the official comments on Regulation B, 12 CFR 1002.9(b)(2).

mod codes;
mod ranking;
mod spread;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

pub use codes::ReasonCode;
pub(crate) use codes::{Basis, RowToExplain};
pub(crate) use ranking::{LEAST_EFFECT, PRINCIPAL, Ranker, SIGNIFICANT_Z};
use ranking::{Reason, Significance};
use spread::Spread;

use crate::data::{NO_LABEL, Series};
use crate::encode::{Rows, Source, Value};
use crate::ensemble::{Additive, Ensemble, Thresholds};
use crate::model::Model;
use crate::model::cohorts::Cohort;
use crate::progress::Meter;
use crate::shapley::{Memo, Shares};
use crate::spec::Adverse;
use crate::{Error, Progress, Result};

/// Rows in one piece of work.
const CHUNK: usize = 256;

pub(crate) struct Reasons<'a> {
    model: &'a Model,
    pub ranker: Ranker<'a>,
    /// One for each threshold, the most favourable first. A row is measured against the last that it fails.
    pub references: Vec<ReferenceGroup<'a>>,
    /// The caches that no thread is using. They are kept from one batch to the next, as they take time to fill.
    idle: Mutex<Vec<[Memo; 2]>>,
}

/// A cut-off, and the rows that pass it.
pub(crate) struct ReferenceGroup<'a> {
    pub cut_off: f64,
    cohort: &'a Cohort,
    pub shares: Shares<'a>,
    pub spreads: Vec<Spread>,
}

impl<'a> ReferenceGroup<'a> {
    /// Without a threshold, the cut-off is the prediction for the cohort's typical row.
    fn new(model: &'a Model, cohort: &'a Cohort, threshold: Option<f64>) -> Result<Self> {
        let (shares, typical) = (Shares::new(model, cohort)?, cohort.typical_row());
        let cut_off = threshold.unwrap_or(model.means(&Rows::one(&typical))?[0]);
        let spreads = (0..typical.len()).map(|feature| Spread::new(model, cohort, &typical, feature)).collect();
        Ok(Self { cut_off, cohort, shares, spreads })
    }
}

impl<'a> Reasons<'a> {
    /// Against the training rows that just pass each threshold; without one, against them all.
    pub(crate) fn new(ensemble: &'a dyn Ensemble, thresholds: Option<Thresholds>) -> Result<Self> {
        let refuse = |why: &str| Error::Option(format!("{why}; or explain one row at a time, against a baseline"));
        let model = ensemble
            .certified()
            .ok_or_else(|| refuse("reasons for a table need the terms of a native model; fit one"))?;
        let cohorts = model.cohorts().ok_or_else(|| {
            refuse("this model file is too old to say what the rows near a cut-off look like; fit the model again")
        })?;
        let adverse = model.adverse()?;
        let thresholds = match thresholds {
            None => return Self::against(model, cohorts.all()),
            Some(Thresholds::One(only)) => vec![only],
            Some(Thresholds::Two(low, high)) if adverse == Adverse::High => vec![low, high],
            Some(Thresholds::Two(low, high)) => vec![high, low],
        };
        let reference =
            |threshold| ReferenceGroup::new(model, cohorts.just_passed(threshold, adverse), Some(threshold));
        Self::with(model, thresholds.into_iter().map(reference).collect::<Result<_>>()?)
    }

    /// Against the same rows whatever the prediction.
    fn against(model: &'a Model, cohort: &'a Cohort) -> Result<Self> {
        Self::with(model, vec![ReferenceGroup::new(model, cohort, None)?])
    }

    fn with(model: &'a Model, references: Vec<ReferenceGroup<'a>>) -> Result<Self> {
        Ok(Self { model, ranker: Ranker::new(model.encoder(), model.adverse()?), references, idle: Mutex::default() })
    }

    pub(crate) fn adverse(&self) -> Adverse {
        self.ranker.adverse
    }

    /// The rows that a row with this mean is measured against.
    fn cohort(&self, mean: f64) -> &'a Cohort {
        self.references[self.reference(mean)].cohort
    }

    fn fails(&self, mean: f64, reference: &ReferenceGroup<'_>) -> bool {
        (mean >= reference.cut_off) == (self.adverse() == Adverse::High)
    }

    fn reference(&self, mean: f64) -> usize {
        self.references.iter().rposition(|reference| self.fails(mean, reference)).unwrap_or(0)
    }

    fn significance(&self, row: &[Value], mean: f64) -> Significance<impl Fn(usize) -> f32> {
        let reference = &self.references[self.reference(mean)];
        Significance { is_adverse: self.fails(mean, reference), spread: move |at: usize| reference.spreads[at].at(row) }
    }

    /// A row's reasons, the chief first, with effects on the scale of the link.
    fn of_row(&self, row: &[Value], mean: f64) -> Vec<Reason> {
        let shares = self.references[self.reference(mean)].shares.of(&Rows::one(row), &mut Memo::default());
        self.ranker.of_shares(row, shares, self.model.output().link_unit(), &self.significance(row, mean))
    }

    /// The columns `reason_1` to `reason_N`, given the mean of each row.
    pub(crate) fn columns(
        &self,
        source: &Source<'_>,
        mean: impl Fn(usize) -> f64 + Sync,
        count: usize,
        progress: &dyn Progress,
    ) -> Result<Vec<(String, Series)>> {
        let labels: Vec<String> = self.ranker.codes().map(str::to_owned).collect();
        let (ranks, idle) = (count.min(labels.len()), || self.idle.lock().unwrap_or_else(PoisonError::into_inner));
        // The progress bar is already full, but the work can still be cancelled.
        let finished = |_| progress.report(1.0);
        let (mut ranked, meter) = (vec![NO_LABEL; source.rows() * ranks], Meter::new(&finished, 1));
        ranked.par_chunks_mut(CHUNK * ranks).enumerate().try_for_each(|(chunk, ranked)| {
            let (first, mut rows, mut memos) = (chunk * CHUNK, Rows::new(1), idle().pop().unwrap_or_default());
            source.encode_into(first..first + ranked.len() / ranks, &mut rows);
            let (mut effects, mean) = (vec![0.0; labels.len()], |row: usize| mean(first + row));
            for (position, (reference, memo)) in self.references.iter().zip(&mut memos).enumerate() {
                let own: Vec<usize> = (0..rows.len()).filter(|&row| self.reference(mean(row)) == position).collect();
                let points = Rows::gather(rows.width, own.iter().map(|&row| rows.row(row)));
                for (row, shares) in own.into_iter().zip(reference.shares.of(&points, memo).chunks_mut(rows.width)) {
                    let (values, codes) = (rows.row(row), &mut ranked[row * ranks..][..ranks]);
                    self.ranker.rank(values, shares, &self.significance(values, mean(row)), &mut effects, codes);
                }
            }
            idle().push(memos);
            meter.advance(0)
        })?;
        let column = |rank: usize| {
            let codes = ranked.chunks(ranks).map(|codes| codes.get(rank).copied().unwrap_or(NO_LABEL)).collect();
            (reason_column(rank), Series::Text { codes, labels: labels.clone() })
        };
        Ok((0..count).map(column).collect())
    }
}

/// The name of the column of the reasons with this rank, from 0.
pub(crate) fn reason_column(rank: usize) -> String {
    format!("reason_{}", rank + 1)
}

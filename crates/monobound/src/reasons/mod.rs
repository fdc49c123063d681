//! The reasons for an adverse notice: the features that raise a row furthest above the rows that only just passed.
//!
//! This is one of the methods in the official comments on Regulation B, 12 CFR 1002.9(b)(2).

mod game;
mod shares;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, PoisonError};

use indexmap::IndexSet;
use rayon::prelude::*;

use game::Share;
use shares::{Memo, Shares};

use crate::cohorts::Cohort;
use crate::data::{NO_LABEL, Series};
use crate::encode::{Encoder, Rows, Value};
use crate::ensemble::{Additive, Ensemble, Thresholds};
use crate::model::Model;
use crate::predict::Predictions;
use crate::progress::Meter;
use crate::spec::Placement;
use crate::{Error, Progress, Result};

/// A smaller effect on the sum of terms, such as the log odds, is no reason.
const LEAST_EFFECT: f32 = 1e-3;
/// Rows in one piece of work.
const CHUNK: usize = 256;

pub(crate) struct Reasons<'a> {
    model: &'a Model,
    /// Against the low threshold; and against the high one, for the rows that reach it.
    against: [Shares<'a>; 2],
    high: f64,
    codes: IndexSet<&'a str>,
    /// For each feature, the position of its code, and the height at which it can be no better.
    features: Vec<(usize, f64)>,
    /// Kept from one batch to the next, as their tables take time to make.
    idle: Mutex<Vec<[Memo; 2]>>,
}

/// One reason of a row.
pub(crate) struct Reason {
    /// Of the features with its code, the one with the largest effect.
    pub feature: usize,
    /// The effect of them all, on the scale of the link.
    pub effect: f64,
}

impl<'a> Reasons<'a> {
    pub(crate) fn new(ensemble: &'a dyn Ensemble, thresholds: Option<Thresholds>) -> Result<Self> {
        let refuse = |why: &str| Error::Option(format!("{why}; or explain one row at a time, against a baseline"));
        let model = Model::behind(ensemble)
            .ok_or_else(|| refuse("reasons for a table need the terms of a native model; fit one"))?;
        let cohorts = model.cohorts().ok_or_else(|| {
            refuse("this model file is too old to say what the rows near a cut-off look like; fit the model again")
        })?;
        let ends = thresholds.map_or([None; 2], |thresholds| thresholds.ends().map(Some));
        let [low, high] = ends.map(|end| Shares::new(model, cohorts.just_under(end)));
        let mut codes = IndexSet::new();
        let features = model.spec().features().iter().enumerate();
        let features = features
            .map(|(at, feature)| (codes.insert_full(feature.code.as_str()).0, best(model.encoder(), at)))
            .collect();
        let high_end = if let Some(Thresholds::Two(_, high)) = thresholds { high } else { f64::INFINITY };
        Ok(Self { model, against: [low?, high?], high: high_end, codes, features, idle: Mutex::default() })
    }

    /// The rows that a row with this mean is measured against.
    pub(crate) fn cohort(&self, mean: f64) -> &'a Cohort {
        self.against[self.side(mean)].cohort
    }

    fn side(&self, mean: f64) -> usize {
        usize::from(mean >= self.high)
    }

    /// A row's reasons, the chief first.
    pub(crate) fn of_row(&self, row: &[Value], mean: f64) -> Vec<Reason> {
        let mut shares = self.against[self.side(mean)].of(&Rows::one(row), &mut Memo::default());
        let (mut effects, mut codes) = (vec![0.0; self.codes.len()], vec![NO_LABEL; self.codes.len()]);
        self.rank(row, &mut shares, &mut effects, &mut codes);
        let reason = |code: u32| {
            let features = (0..row.len()).filter(|&feature| self.features[feature].0 == code as usize);
            let feature = features.min_by(|&a, &b| shares[b].effect.total_cmp(&shares[a].effect))?;
            Some(Reason { feature, effect: self.model.output().link_unit() * f64::from(effects[code as usize]) })
        };
        codes.into_iter().map_while(reason).collect()
    }

    /// The columns `reason_1` to `reason_N`.
    pub(crate) fn columns(
        &self,
        predictions: &Predictions<'_>,
        count: usize,
        progress: &dyn Progress,
    ) -> Result<Vec<(String, Series)>> {
        let (ranks, idle) = (count.min(self.codes.len()), || self.idle.lock().unwrap_or_else(PoisonError::into_inner));
        // The work is done as far as a bar can show, but may still be cancelled.
        let finished = |_| progress.report(1.0);
        let (mut ranked, meter) = (vec![NO_LABEL; predictions.len() * ranks], Meter::new(&finished, 1));
        ranked.par_chunks_mut(CHUNK * ranks).enumerate().try_for_each(|(chunk, ranked)| {
            let (first, mut rows, mut memos) = (chunk * CHUNK, Rows::new(1), idle().pop().unwrap_or_default());
            predictions.source().encode_into(first..first + ranked.len() / ranks, &mut rows);
            let mut effects = vec![0.0; self.codes.len()];
            for (side, (against, memo)) in self.against.iter().zip(&mut memos).enumerate() {
                let own: Vec<usize> =
                    (0..rows.len()).filter(|row| self.side(predictions.mean(first + row)) == side).collect();
                let mut shares = against.of(&Rows::gather(rows.width, own.iter().map(|&row| rows.row(row))), memo);
                for (row, shares) in own.into_iter().zip(shares.chunks_mut(rows.width)) {
                    self.rank(rows.row(row), shares, &mut effects, &mut ranked[row * ranks..][..ranks]);
                }
            }
            idle().push(memos);
            meter.advance(0)
        })?;
        let column = |rank: usize| {
            let codes = ranked.chunks(ranks).map(|codes| codes.get(rank).copied().unwrap_or(NO_LABEL)).collect();
            let labels = self.codes.iter().map(|&code| code.to_owned()).collect();
            (reason_column(rank), Series::Text { codes, labels })
        };
        Ok((0..count).map(column).collect())
    }

    /// Fills the start of `codes`, which come empty, with those of the largest effects. Ties go to the earlier feature.
    /// `effects` is left with each code's effect.
    fn rank(&self, row: &[Value], shares: &mut [Share], effects: &mut [f32], codes: &mut [u32]) {
        effects.fill(0.0);
        for ((share, value), &(code, best)) in shares.iter_mut().zip(row).zip(&self.features) {
            // An interaction, or the cohort's missing values, can lend an effect to a value that could be no better.
            if value.height() <= best || share.alone < -LEAST_EFFECT / 100.0 {
                share.effect = share.effect.min(0.0);
            }
            effects[code] += share.effect;
        }
        for (code, &effect) in effects.iter().enumerate().filter(|(_, effect)| **effect >= LEAST_EFFECT) {
            if let Some(place) =
                codes.iter().position(|&other| effects.get(other as usize).is_none_or(|&other| other < effect))
            {
                codes.copy_within(place..codes.len() - 1, place + 1);
                codes[place] = code as u32;
            }
        }
    }
}

/// The name of the column of the reasons with this rank, from 0.
pub(crate) fn reason_column(rank: usize) -> String {
    format!("reason_{}", rank + 1)
}

/// The lowest height that training saw, if the feature is monotone down to it and beyond; otherwise NaN.
fn best(encoder: &Encoder, position: usize) -> f64 {
    let feature = &encoder.spec().features()[position];
    let ends = Placement::ENDS.into_iter().filter_map(|end| feature.placed(end));
    let ends = ends.filter(|&end| encoder.unsupported_value(position, end).is_none()).map(Value::height);
    let lowest =
        ends.chain(encoder.profiles()[position].range.map(|range| feature.heights(range)[0])).fold(f64::NAN, f64::min);
    if feature.can_move(lowest) { lowest } else { f64::NAN }
}

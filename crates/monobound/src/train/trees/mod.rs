//! Monotone trees on top of the additive model, kept only where they clearly lower the loss of held-out rows.
//!
//! The additive model has an unfair lead on rows that it has seen, so they are held out of it too. A quick screen keeps
//! its pairs and its smoothing, and most tables stop there. Otherwise it is fitted afresh without each fold, and
//! cross-validation chooses the number of trees, and how much of the additive model to blend back in.

mod boost;
mod grow;
mod inputs;

use rayon::prelude::*;

use super::gam::Likelihood;
use crate::encode::{Encoder, Rows};
use crate::lanes::EXP_LIMIT;
use crate::model::Boosted;
use crate::progress::Meter;
use crate::{Error, Family, Result};
use boost::{Booster, KEPT};
use inputs::Inputs;

/// Trees must take this share off the held-out loss, and so many standard errors.
const LEAST_GAIN: f64 = 0.01;
const CLEAR: f64 = 1.645;
/// With fewer cases no gain could be clear.
const LEAST_CASES: f64 = 200.0;

/// The shares of the additive model that may be blended with the boosted one.
const BLENDS: [f64; 4] = [0.0, 0.2, 0.4, 0.6];
const FOLDS: usize = 5;
/// No more folds are held out once they have this many cases.
const ENOUGH_CASES: f64 = 4000.0;

/// The share of its Newton steps that a tree takes. The screen is in more of a hurry.
const RATE: f64 = 0.08;
const SCREEN_RATE: f64 = 0.2;
/// The loss is looked at after each so many trees.
const STRIDE: usize = 5;
/// Boosting stops when trees whose rates add up to this much have not lowered the loss by this share.
const PATIENCE: f64 = 1.0;
const PROGRESS: f64 = 5e-4;
const MOST_TREES: usize = 500;

/// An additive model that was fitted to all the rows.
pub(super) struct Trial<'a> {
    pub encoder: &'a Encoder,
    pub rows: &'a Rows,
    pub likelihood: &'a Likelihood<'a>,
    pub sums: &'a [f32],
    pub meter: &'a Meter<'a>,
}

/// Boosting without some rows, and those rows with their weights.
struct Fold<'a> {
    booster: Booster<'a>,
    held_out: Vec<(usize, f32)>,
}

/// The best that boosting did on held-out rows.
struct Outcome {
    trees: usize,
    blend: f64,
    /// As shares of the additive model's loss.
    gain: f64,
    standard_error: f64,
}

impl<'a> Trial<'a> {
    /// The trees, if they are worth keeping, with the new sum of each row. Two functions give the additive model's
    /// sums under other weights: `adjust` from the present fit, and `refit` from the start.
    pub(super) fn run(
        &self,
        adjust: impl FnOnce(Likelihood<'a>) -> Result<Vec<f32>>,
        refit: impl Fn(Likelihood<'a>) -> Result<Vec<f32>> + Sync,
    ) -> Result<Option<(Boosted, Vec<f32>)>> {
        let cases = self.likelihood.resampler.evidence();
        if !self.encoder.spec().tries_trees()
            || self.encoder.spec().declared_features().len() < 2
            || cases < LEAST_CASES
        {
            return Ok(None);
        }
        let inputs = Inputs::new(self.encoder, self.rows);
        let third = &self.likelihood.resampler.folds(3, 0)[0];
        let Some(adjusted) = if_possible(adjust(self.without(third)))? else { return Ok(None) };
        if self.validate(vec![self.fold(&inputs, third, adjusted, SCREEN_RATE)])?.gain < LEAST_GAIN / 2.0 {
            return Ok(None);
        }

        let mut folds = self.likelihood.resampler.folds(FOLDS, 1);
        folds.truncate((ENOUGH_CASES * FOLDS as f64 / cases).ceil() as usize);
        let fold = |shares: &Vec<f32>| Ok(self.fold(&inputs, shares, refit(self.without(shares))?, RATE));
        let Some(folds) = if_possible(folds.par_iter().map(fold).collect())? else { return Ok(None) };
        let Outcome { trees, blend, gain, standard_error } = self.validate(folds)?;
        let is_clear = gain >= LEAST_GAIN && gain >= CLEAR * standard_error;
        if !is_clear {
            return Ok(None);
        }

        let mut booster = Booster::new(&inputs, self.likelihood.clone(), self.sums.to_vec(), RATE);
        // More rows bear more trees.
        for _ in 0..trees * FOLDS / (FOLDS - 1) {
            self.meter.advance(0)?;
            booster.add_tree();
        }
        let sums = (0..self.sums.len()).map(|row| booster.blended(row, blend) as f32).collect();
        let mut forest = booster.into_forest();
        forest.base *= 1.0 - blend;
        forest.trees.iter_mut().for_each(|tree| tree.scale(1.0 - blend));
        Ok(Some((Boosted { weight: 1.0 - (1.0 - blend) * (1.0 - KEPT), gain, forest }, sums)))
    }

    /// The likelihood without these shares of the rows.
    fn without(&self, shares: &[f32]) -> Likelihood<'a> {
        let mut likelihood = self.likelihood.clone();
        likelihood.weights.iter_mut().zip(shares).for_each(|(weight, share)| *weight *= 1.0 - share);
        likelihood
    }

    fn fold<'b>(&'b self, inputs: &'b Inputs, shares: &[f32], additive: Vec<f32>, rate: f64) -> Fold<'b> {
        let weights = self.likelihood.weights.iter().zip(shares).map(|(weight, share)| weight * share);
        let held_out = weights.enumerate().filter(|&(_, weight)| weight > 0.0).collect();
        Fold { booster: Booster::new(inputs, self.without(shares), additive, rate), held_out }
    }

    /// Boosts the folds in step until their held-out loss stops falling.
    fn validate(&self, mut folds: Vec<Fold<'_>>) -> Result<Outcome> {
        let losses = |folds: &[Fold<'_>], blend: f64| {
            let mut losses = vec![0.0; self.sums.len()];
            for Fold { booster, held_out } in folds {
                for &(row, weight) in held_out {
                    losses[row] += f64::from(weight) * self.loss(row, booster.blended(row, blend));
                }
            }
            losses
        };
        let total = |losses: &[f64]| losses.iter().sum::<f64>();
        let (additive, mut best) = (losses(&folds, 1.0), (f64::INFINITY, 0, 0.0, Vec::new()));
        for trees in (STRIDE..=MOST_TREES).step_by(STRIDE) {
            self.meter.advance(0)?;
            folds.par_iter_mut().for_each(|fold| (0..STRIDE).for_each(|_| fold.booster.add_tree()));
            let each = BLENDS.par_iter().map(|&blend| (blend, losses(&folds, blend))).collect::<Vec<_>>();
            let each = each.into_iter().map(|(blend, losses)| (total(&losses), trees, blend, losses));
            match each.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some(now) if now.0 < (1.0 - PROGRESS) * best.0 => best = now,
                _ if (trees - best.1) as f64 * folds[0].booster.rate >= PATIENCE => break,
                _ => {}
            }
        }
        let (loss, trees, blend, losses) = best;
        let ratio = loss / total(&additive);
        let excess = |row: usize| losses.get(row).map_or(0.0, |loss| loss - ratio * additive[row]);
        let standard_error = self.likelihood.resampler.moments_of_sum(excess)[0].sqrt() / total(&additive);
        Ok(Outcome { trees, blend, gain: 1.0 - ratio, standard_error })
    }

    /// A row's deviance.
    fn loss(&self, row: usize, sum: f64) -> f64 {
        let Likelihood { family, targets, .. } = self.likelihood;
        let limit = if *family == Family::Normal { f64::INFINITY } else { EXP_LIMIT.into() };
        family.deviance(family.inverse(sum.clamp(-limit, limit)), targets[row].into())
    }
}

/// A part of the rows may be too few to fit, and then shows no gain.
fn if_possible<T>(fit: Result<T>) -> Result<Option<T>> {
    match fit {
        Err(Error::Cancelled) => Err(Error::Cancelled),
        fit => Ok(fit.ok()),
    }
}

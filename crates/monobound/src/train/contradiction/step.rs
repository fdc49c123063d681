//! One Newton step from a fitted model, with its constraints lifted.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use rayon::prelude::*;

use super::basis::{Basis, Entry};
use crate::progress::Meter;
use crate::train::residuals::Residuals;
use crate::{Progress, Result};

/// The rows are summed in this many parts, whatever the number of threads.
const PARTS: usize = 8;
/// Rows summed between reports of progress.
const CHUNK: usize = 512;
/// The precision of a vague prior on each unknown. Without it the step would not be unique, as a constant can move
/// between a curve and the intercept.
const RIDGE: f64 = 0.01;

/// The step (XᵀHX + λI)⁻¹ Xᵀs and its covariance, in units of η. X is the [`Basis`], and s and H hold the rows' scores
/// and curvatures.
pub(super) struct UnconstrainedStep<'a> {
    basis: &'a Basis<'a>,
    residuals: &'a Residuals<'a>,
    /// The derivative of each row's log likelihood in η.
    scores: Vec<f64>,
    /// For each unknown, the Fisher information of the rows that draw on it.
    pub information: Vec<f64>,
    step: Vec<f64>,
    covariance: Mat<f64>,
}

impl<'a> UnconstrainedStep<'a> {
    /// The step for the rows that are `is_used`. `None` when the fit is so close to perfect that it cannot be solved for.
    pub(crate) fn new(
        basis: &'a Basis<'a>,
        residuals: &'a Residuals<'a>,
        is_used: impl Fn(usize) -> bool + Sync,
        progress: &dyn Progress,
    ) -> Result<Option<Self>> {
        let rows = &residuals.rows;
        let meter = Meter::new(progress, rows.len().div_ceil(CHUNK));
        let (mut scores, curvatures) = residuals.scores_and_curvatures();
        (0..rows.len()).filter(|&row| !is_used(row)).for_each(|row| scores[row] = 0.0);
        let (unknowns, part_rows) = (basis.unknowns, rows.len().div_ceil(PARTS));
        let sum_part = |part: usize| {
            let (mut gradient, mut curvature) = (vec![0.0; unknowns], vec![0.0; unknowns * unknowns]);
            let mut entries = Vec::new();
            for row in part * part_rows..rows.len().min((part + 1) * part_rows) {
                if row.is_multiple_of(CHUNK) {
                    meter.advance(1)?;
                }
                if !is_used(row) {
                    continue;
                }
                basis.read(rows.row(row), &mut entries);
                for (position, &(unknown, weight)) in entries.iter().enumerate() {
                    gradient[unknown] += weight * scores[row];
                    let (line, scaled) = (&mut curvature[unknown * unknowns..][..unknowns], weight * curvatures[row]);
                    entries[..=position].iter().for_each(|&(other, weight)| line[other] += scaled * weight);
                }
            }
            Ok((gradient, curvature))
        };
        let parts = (0..PARTS).into_par_iter().map(sum_part).collect::<Result<Vec<_>>>()?;
        let precision = Mat::from_fn(unknowns, unknowns, |row, column| {
            let prior = if row == column { RIDGE } else { 0.0 };
            prior + parts.iter().map(|(_, curvature)| curvature[row * unknowns + column]).sum::<f64>()
        });
        let Ok(factor) = precision.llt(Side::Lower) else { return Ok(None) };
        let covariance = factor.inverse();
        let gradient: Vec<f64> = (0..unknowns).map(|at| parts.iter().map(|(gradient, _)| gradient[at]).sum()).collect();
        let step = (0..unknowns).map(|at| (0..unknowns).map(|other| covariance[(other, at)] * gradient[other]).sum());
        let information = precision.col(0).iter().copied().collect();
        Ok(Some(Self { basis, residuals, scores, information, step: step.collect(), covariance }))
    }

    /// What the step adds to a weighted sum of unknowns.
    pub(crate) fn change(&self, contrast: &[Entry]) -> f64 {
        contrast.iter().map(|&(unknown, weight)| weight * self.step[unknown]).sum()
    }

    /// The standard error of that, if the noise is as the model assumes.
    pub(crate) fn standard_error(&self, contrast: &[Entry]) -> f64 {
        contrast.iter().map(|&(unknown, weight)| weight * self.covariance_with(unknown, contrast)).sum::<f64>().sqrt()
    }

    fn covariance_with(&self, unknown: usize, contrast: &[Entry]) -> f64 {
        contrast.iter().map(|&(other, weight)| weight * self.covariance[(unknown, other)]).sum()
    }

    /// The sandwich standard error, which stays right under uneven noise, uneven weights and rows that are not
    /// independent. It takes a pass over the rows.
    pub(crate) fn sandwich_error(&self, contrast: &[Entry]) -> f64 {
        let sensitivity: Vec<f64> =
            (0..self.basis.unknowns).map(|unknown| self.covariance_with(unknown, contrast)).collect();
        let influence = |entries: &mut Vec<Entry>, (row, score): (usize, &f64)| {
            self.basis.read(self.residuals.rows.row(row), entries);
            score * entries.iter().map(|&(unknown, weight)| weight * sensitivity[unknown]).sum::<f64>()
        };
        let influences: Vec<f64> = self.scores.par_iter().enumerate().map_init(Vec::new, influence).collect();
        self.residuals.resampler.variance_of_sum(|row| influences[row]).sqrt()
    }
}

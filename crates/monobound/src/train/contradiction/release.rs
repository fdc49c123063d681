//! One Newton step from a fitted model, with its constraints lifted.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use rayon::prelude::*;

use super::basis::{Basis, Entry};
use crate::encode::{Rows, Target};
use crate::ensemble::{Additive, Ensemble, Measure};
use crate::progress::Meter;
use crate::{Model, Progress, Result};

/// The rows are summed in this many parts, whatever the number of threads.
const PARTS: usize = 8;
/// Rows scored at a time, and summed between reports of progress.
const CHUNK: usize = 512;
/// The precision of a vague prior on each unknown. Without it, curves and the intercept could trade a constant.
const RIDGE: f64 = 0.01;

/// The step and its covariance, in log odds or in standard deviations of the target.
pub(super) struct Release<'a> {
    basis: &'a Basis<'a>,
    rows: &'a Rows,
    /// Each row's weighted residual, over the noise.
    pulls: Vec<f64>,
    /// How much the rows say of each unknown.
    pub masses: Vec<f64>,
    step: Vec<f64>,
    covariance: Mat<f64>,
}

impl<'a> Release<'a> {
    /// `None` when the fit is so close to perfect that the step cannot be solved for.
    pub fn new(
        model: &Model,
        basis: &'a Basis<'a>,
        rows: &'a Rows,
        target: &Target,
        progress: &dyn Progress,
    ) -> Result<Option<Self>> {
        let meter = Meter::new(progress, rows.len().div_ceil(CHUNK));
        let (pulls, curvatures) = pulls_and_curvatures(model, rows, target)?;
        let (unknowns, part_rows) = (basis.unknowns, rows.len().div_ceil(PARTS));
        let sum_part = |part: usize| {
            let (mut gradient, mut curvature) = (vec![0.0; unknowns], vec![0.0; unknowns * unknowns]);
            let mut entries = Vec::new();
            for row in part * part_rows..rows.len().min((part + 1) * part_rows) {
                if row.is_multiple_of(CHUNK) {
                    meter.advance(1)?;
                }
                basis.read(rows.row(row), &mut entries);
                for (position, &(unknown, weight)) in entries.iter().enumerate() {
                    gradient[unknown] += weight * pulls[row];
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
        let masses = precision.col(0).iter().copied().collect();
        Ok(Some(Self { basis, rows, pulls, masses, step: step.collect(), covariance }))
    }

    /// What the step adds to a weighted sum of unknowns.
    pub fn step(&self, contrast: &[Entry]) -> f64 {
        contrast.iter().map(|&(unknown, weight)| weight * self.step[unknown]).sum()
    }

    /// The standard error of that, if the noise is as the model assumes.
    pub fn error(&self, contrast: &[Entry]) -> f64 {
        contrast.iter().map(|&(unknown, weight)| weight * self.covariance_with(unknown, contrast)).sum::<f64>().sqrt()
    }

    fn covariance_with(&self, unknown: usize, contrast: &[Entry]) -> f64 {
        contrast.iter().map(|&(other, weight)| weight * self.covariance[(unknown, other)]).sum()
    }

    /// The sandwich standard error, which uneven noise, uneven weights and a few odd rows do not fool. It takes a pass
    /// over the rows.
    pub fn robust_error(&self, contrast: &[Entry]) -> f64 {
        let lever: Vec<f64> = (0..self.basis.unknowns).map(|unknown| self.covariance_with(unknown, contrast)).collect();
        let influence = |entries: &mut Vec<Entry>, (row, pull): (usize, &f64)| {
            self.basis.read(self.rows.row(row), entries);
            pull * entries.iter().map(|&(unknown, weight)| weight * lever[unknown]).sum::<f64>()
        };
        let influences: Vec<f64> = self.pulls.par_iter().enumerate().map_init(Vec::new, influence).collect();
        influences.iter().map(|influence| influence * influence).sum::<f64>().sqrt()
    }
}

/// The first and second derivatives of each row's log likelihood, at the model's mean.
fn pulls_and_curvatures(model: &Model, rows: &Rows, target: &Target) -> Result<(Vec<f64>, Vec<f64>)> {
    let mut means = vec![0.0; rows.len()];
    means.par_chunks_mut(CHUNK).enumerate().try_for_each(|(chunk, means)| -> Result<()> {
        let (mut points, mut scores) = (Rows::new(model.spec().features().len()), Vec::new());
        for row in rows.iter().skip(chunk * CHUNK).take(CHUNK) {
            points.push(row);
        }
        model.score(&points, Measure::Variance, &mut scores)?;
        means.iter_mut().zip(scores).for_each(|(mean, score)| *mean = score.mean);
        Ok(())
    })?;
    let total: f64 = target.weights.iter().sum();
    // The weights then sum to Kish's effective number of rows.
    let unit = total / target.weights.iter().map(|weight| weight * weight).sum::<f64>();
    let (family, (offset, scale)) = (model.output().family(), model.output().offset_and_scale());
    let standard = |value: f64| (value - offset) / scale;
    let each = || {
        let rows = target.values.iter().zip(&means).zip(&target.weights);
        rows.map(|((&value, &mean), weight)| (standard(mean), standard(value), unit * weight))
    };
    let dispersion = family.dispersion().unwrap_or_else(|| {
        let pearson = each().map(|(mean, value, weight)| weight * f64::from(family.pearson(mean as f32, value as f32)));
        (pearson.sum::<f64>() / (unit * total)).max(1e-5)
    });
    let derivatives = |(mean, value, weight): (f64, f64, f64)| {
        let weight = weight / dispersion;
        (-weight * family.gradient_at(mean, value), weight * f64::from(family.curvature(mean as f32, 1.0)))
    };
    Ok(each().map(derivatives).unzip())
}

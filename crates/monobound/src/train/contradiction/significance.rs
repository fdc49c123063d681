//! Whether the fit, once unconstrained, falls along a declared move by more than chance allows.

use rayon::prelude::*;

use super::basis::{Basis, Entry};
use super::step::UnconstrainedStep;
use crate::encode::{Rows, Value};
use crate::family::Link;
use crate::spec::Group;
use crate::train::residuals::Residuals;
use crate::{Model, Progress, Result};

/// For each kind of test, a bound on the chance of any report when the spec is true.
const FALSE_ALARMS: f64 = 0.005;
/// Rows at which the model's own effect of a move is taken.
const BACKGROUND: usize = 64;
/// Rows scored at a time.
const CHUNK: usize = 512;

/// Where the data most clearly go down on a move that should lead up.
pub(super) struct Fall {
    pub feature: usize,
    /// The feature below it in a list, if the move exchanges their heights. Otherwise it moves alone.
    pub outranked: Option<usize>,
    pub heights: [f64; 2],
    /// In units of η.
    pub size: f64,
    /// Whether it shows only in the rows where the model rises least on that move.
    pub is_partial: bool,
    pub z: f64,
}

/// One-sided z tests of the declared directions and lists, with a Bonferroni correction.
pub(super) struct DirectionTests<'a> {
    model: &'a Model,
    residuals: &'a Residuals<'a>,
    basis: &'a Basis<'a>,
    step: UnconstrainedStep<'a>,
    /// A few of the rows that are tested.
    background: Vec<&'a [Value]>,
}

/// A weighted sum of η at some points, which is at most zero if the spec is true.
struct Contrast {
    /// Each point's weight, with its heights of the features that move.
    points: Vec<(f64, Vec<(usize, f64)>)>,
    /// The same sum, of the step's unknowns.
    unknowns: Vec<Entry>,
    /// The lower and the higher height, unless it is a trend over all of them.
    heights: Option<[f64; 2]>,
    /// The z that it must pass.
    critical: f64,
}

/// A contrast's estimate without the constraints, and that in the model's standard errors.
#[derive(Clone, Copy)]
struct Measured<'a> {
    contrast: &'a Contrast,
    size: f64,
    z: f64,
}

impl Measured<'_> {
    fn margin(&self) -> f64 {
        self.z - self.contrast.critical
    }
}

/// A feature, and the one that it outranks if both move.
type Moved = (usize, Option<usize>);

/// A normal tail beyond z holds less than exp(−z²/2)/2.
fn critical(tests: usize) -> f64 {
    (2.0 * (tests as f64 / (2.0 * FALSE_ALARMS)).ln()).sqrt()
}

impl<'a> DirectionTests<'a> {
    /// Of the rows that are `is_used`. `None` when there are none, or no step.
    pub(crate) fn new(
        residuals: &'a Residuals<'a>,
        basis: &'a Basis<'a>,
        is_used: impl Fn(usize) -> bool + Sync,
        progress: &dyn Progress,
    ) -> Result<Option<Self>> {
        let used = || (0..residuals.rows.len()).filter(|&row| is_used(row));
        let spread = used().step_by(used().count().div_ceil(BACKGROUND).max(1));
        let background = Vec::from_iter(spread.map(|row| residuals.rows.row(row)));
        let step = UnconstrainedStep::new(basis, residuals, &is_used, progress)?.filter(|_| !background.is_empty());
        Ok(step.map(|step| Self { model: residuals.model, residuals, basis, step, background }))
    }

    /// There are three kinds of test: of each pair of knots, which finds a dip; of the whole curve's trend, which
    /// finds a reversed direction in far fewer rows; and of exchanging two values in a list.
    pub(crate) fn falls(&self, progress: &dyn Progress) -> Result<Vec<Fall>> {
        let (features, basis) = (self.model.spec().features(), self.basis);
        let tested =
            Vec::from_iter((0..features.len()).filter(|&at| features[at].is_monotone() && basis.knots(at).len() > 1));
        let (critical_pair, critical_trend) =
            (critical(tested.iter().map(|&feature| basis.pairs(feature).count()).sum()), critical(tested.len()));
        let of_direction = |&feature: &usize| {
            let contrast = |weights: Vec<(usize, f64)>, heights, critical| {
                let points =
                    weights.iter().map(|&(knot, weight)| (weight, vec![(feature, basis.knots(feature)[knot])]));
                let unknowns = weights.iter().map(|&(knot, weight)| (basis.unknown(feature, knot), weight));
                Contrast { points: points.collect(), unknowns: unknowns.collect(), heights, critical }
            };
            let pair = |[low, high]: [usize; 2]| {
                let heights = [low, high].map(|knot| basis.knots(feature)[knot]);
                contrast(vec![(low, 1.0), (high, -1.0)], Some(heights), critical_pair)
            };
            let contrasts = basis.pairs(feature).map(pair).chain([contrast(self.trend(feature), None, critical_trend)]);
            self.fall((feature, None), &Vec::from_iter(contrasts), progress).transpose()
        };
        let mut falls: Vec<Fall> = tested.par_iter().filter_map(of_direction).collect::<Result<_>>()?;

        // A feature that goes the wrong way would also seem to outrank nothing, and has been named already.
        let is_sound = |&(more, _): &(usize, usize)| falls.iter().all(|fall| fall.feature != more);
        let ranked = self.model.spec().groups().iter().flat_map(Group::pairs).filter(is_sound);
        let ranked = Vec::from_iter(ranked.map(|(more, less)| (more, less, self.shared_heights(more, less))));
        let critical_exchange = critical(ranked.iter().map(|(.., heights)| heights.len()).sum());
        let of_list = |&(more, less, ref heights): &(usize, usize, Vec<[f64; 2]>)| {
            let contrasts = heights.iter().map(|&heights| self.exchange(more, less, heights, critical_exchange));
            self.fall((more, Some(less)), &Vec::from_iter(contrasts), progress).transpose()
        };
        falls.extend(ranked.par_iter().filter_map(of_list).collect::<Result<Vec<_>>>()?);
        Ok(falls)
    }

    /// A fall on average; or else in the rows where the model's surfaces rise least, since a spec speaks of all rows and
    /// a rise in some must not make up for a fall in others.
    fn fall(&self, moved: Moved, contrasts: &[Contrast], progress: &dyn Progress) -> Result<Option<Fall>> {
        // The fitted model never falls, so adding it can only shrink a fall. Most features pass without computing it.
        if contrasts.iter().all(|contrast| self.measure(contrast, 0.0).margin() <= 0.0) {
            return Ok(None);
        }
        if let Some(fall) = self.mean_fall(moved, contrasts) {
            return Ok(Some(fall));
        }
        // Those rows take a step of their own, so first see whether the step over all rows leaves room for a fall.
        let measured = self.measure_all(contrasts, |curves, surfaces| mean(curves) + least(surfaces));
        let is_possible = measured.iter().any(|measured| self.is_clear(measured));
        let Some(Measured { contrast, .. }) =
            measured.into_iter().find(|measured| is_possible && measured.contrast.heights.is_some())
        else {
            return Ok(None);
        };
        let rows = Vec::from_iter(self.residuals.rows.iter());
        let rises: Vec<f64> = rows.par_chunks(CHUNK).flat_map_iter(|rows| self.rises(contrast, true, rows)).collect();
        let limit = f64::midpoint(least(&rises), mean(&rises));
        let flattest = Self::new(self.residuals, self.basis, |row| rises[row] < limit, progress)?;
        // A surface that blurs a sharp corner leaves a small fall in the residuals beside it.
        let fall = flattest.and_then(|tests| tests.mean_fall(moved, contrasts));
        Ok(fall
            .filter(|fall| fall.size > self.model.training().form_error)
            .map(|fall| Fall { is_partial: true, ..fall }))
    }

    fn mean_fall(&self, (feature, outranked): Moved, contrasts: &[Contrast]) -> Option<Fall> {
        let measured = self.measure_all(contrasts, |curves, surfaces| mean(curves) + mean(surfaces));
        let z = measured.iter().filter(|measured| self.is_clear(measured)).take(4).find_map(|measured| {
            let Measured { contrast, size, z } = *measured;
            Some(z.min(size / self.step.sandwich_error(&contrast.unknowns))).filter(|&z| z > contrast.critical)
        })?;
        measured.into_iter().find_map(|Measured { contrast, size, .. }| {
            Some(Fall { feature, outranked, heights: contrast.heights?, size, is_partial: false, z })
        })
    }

    fn measure<'c>(&self, contrast: &'c Contrast, fitted_rise: f64) -> Measured<'c> {
        let size = self.step.change(&contrast.unknowns) - fitted_rise;
        Measured { contrast, size, z: size / self.step.standard_error(&contrast.unknowns) }
    }

    /// The clearest first. `fitted_rise` sums up how far the model's curves and its surfaces rise in the background.
    fn measure_all<'c>(&self, contrasts: &'c [Contrast], fitted_rise: fn(&[f64], &[f64]) -> f64) -> Vec<Measured<'c>> {
        let mut measured = Vec::from_iter(contrasts.iter().map(|contrast| {
            let [curves, surfaces] =
                [false, true].map(|of_surfaces| self.rises(contrast, of_surfaces, &self.background));
            self.measure(contrast, fitted_rise(&curves, &surfaces))
        }));
        measured.sort_by(|a, b| b.margin().total_cmp(&a.margin()));
        measured
    }

    /// With millions of rows even a trivial fall is significant, so it must also reach a tenth of the odds, a twentieth
    /// of the target's standard deviation, or a twentieth of the prediction.
    fn is_clear(&self, measured: &Measured<'_>) -> bool {
        let least_size = match self.model.spec().family().link_kind() {
            Link::Logit => 0.1,
            Link::Identity | Link::Log => 0.05,
        };
        measured.size > least_size && measured.margin() > 0.0
    }

    /// Every lower and higher knot of the less important feature, brought within the range of the more important.
    fn shared_heights(&self, more: usize, less: usize) -> Vec<[f64; 2]> {
        let (&[first, .., last], &[lowest, .., highest]) = (self.basis.knots(more), self.basis.knots(less)) else {
            return Vec::new();
        };
        let mut knots = Vec::from_iter(self.basis.knots(less).iter().map(|knot| knot.clamp(first, last)));
        knots.retain(|knot| (lowest..=highest).contains(knot));
        knots.dedup();
        knots.iter().enumerate().flat_map(|(at, &high)| knots[..at].iter().map(move |&low| [low, high])).collect()
    }

    /// Both kinds of list say that η is no lower when the more important feature holds the higher of two values.
    fn exchange(&self, more: usize, less: usize, [low, high]: [f64; 2], critical: f64) -> Contrast {
        let points = vec![(1.0, vec![(more, low), (less, high)]), (-1.0, vec![(more, high), (less, low)])];
        let mut unknowns = Vec::new();
        for (sign, heights) in &points {
            let entries = heights.iter().flat_map(|&(feature, height)| self.basis.on_curve(feature, height));
            unknowns.extend(entries.map(|(unknown, weight)| (unknown, sign * weight)));
        }
        Contrast { points, unknowns, heights: Some([low, high]), critical }
    }

    /// Each knot's weight in an average over the lower knots less one over the higher. A knot is weighed by its rows
    /// and its distance in rank from the middle.
    fn trend(&self, feature: usize) -> Vec<(usize, f64)> {
        let knots = 0..self.basis.knots(feature).len();
        let masses = knots.map(|knot| self.step.information[self.basis.unknown(feature, knot)]);
        let (mut below, mut above) = (0.0, masses.clone().sum::<f64>());
        let weigh = |mass: f64| {
            let weight = mass * (above - mass - below);
            (below, above) = (below + mass, above - mass);
            weight
        };
        let weights: Vec<f64> = masses.map(weigh).collect();
        let total: f64 = weights.iter().map(|weight| weight.max(0.0)).sum();
        weights.into_iter().map(|weight| weight / total.max(f64::MIN_POSITIVE)).enumerate().collect()
    }

    /// In each row, how far the members' mean sum of the surfaces, or of the curves, rises over a contrast.
    fn rises(&self, contrast: &Contrast, of_surfaces: bool, rows: &[&[Value]]) -> Vec<f64> {
        let moves = |feature: usize| contrast.points[0].1.iter().any(|&(moved, _)| moved == feature);
        let terms = self.model.terms().iter().enumerate();
        let terms = terms.filter(|(_, term)| (term.axes.len() > 1) == of_surfaces && term.features().any(moves));
        let mut rises = vec![0.0; rows.len()];
        for (weight, heights) in &contrast.points {
            let mut points = Rows::new(self.residuals.rows.width);
            for row in rows {
                let point = points.push(row);
                heights.iter().for_each(|&(feature, height)| point[feature] = Value::from_height(height));
            }
            let sums = self.model.member_sums(terms.clone().map(|(at, _)| at), &points);
            for (rise, sums) in rises.iter_mut().zip(sums.chunks(sums.len() / rows.len())) {
                let total: f64 = sums.iter().flat_map(|sums| sums.0).map(f64::from).sum();
                *rise -= weight * total / self.model.members() as f64;
            }
        }
        rises
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}

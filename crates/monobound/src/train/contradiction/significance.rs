//! Whether the fit, once unconstrained, falls along a declared move by more than chance allows.

use rayon::prelude::*;

use crate::encode::{Rows, Value};
use crate::family::Link;
use crate::progress::Meter;
use crate::spec::Group;
use crate::train::gam::Expansion;
use crate::train::residuals::Residuals;
use crate::train::unconstrained::{Curves, Entry, UnconstrainedStep};
use crate::{Model, Result};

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
    curves: &'a Curves,
    at: &'a Expansion,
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
        curves: &'a Curves,
        at: &'a Expansion,
        is_used: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        let used = || (0..residuals.rows.len()).filter(|&row| is_used(row));
        let spread = used().step_by(used().count().div_ceil(BACKGROUND).max(1));
        let background = Vec::from_iter(spread.map(|row| residuals.rows.row(row)));
        let step = UnconstrainedStep::new(curves, at, &is_used).ok().filter(|_| !background.is_empty())?;
        Some(Self { model: residuals.model, residuals, curves, at, step, background })
    }

    /// There are three kinds of test: of each pair of knots, which finds a dip; of the whole curve's trend, which
    /// finds a reversed direction in far fewer rows; and of exchanging two values in a list.
    pub(crate) fn falls(&self, meter: &Meter<'_>) -> Result<Vec<Fall>> {
        let (features, knots) = (self.model.spec().declared_features(), &self.curves.knots);
        let tested =
            Vec::from_iter((0..features.len()).filter(|&at| features[at].is_monotone() && knots[at].len() > 1));
        let (critical_pair, critical_trend) = (
            critical(tested.iter().map(|&feature| ordered_pairs(&knots[feature]).len()).sum()),
            critical(tested.len()),
        );
        let of_direction = |&feature: &usize| {
            let point = |weight: f64, height: f64| (weight, vec![(feature, height)]);
            let pair = |[low, high]: [f64; 2]| {
                self.contrast(vec![point(1.0, low), point(-1.0, high)], Some([low, high]), critical_pair)
            };
            let trend = self.trend(feature).zip(&knots[feature]).map(|(weight, &knot)| point(weight, knot));
            let contrasts = ordered_pairs(&knots[feature]).into_iter().map(pair);
            let contrasts = Vec::from_iter(contrasts.chain([self.contrast(trend.collect(), None, critical_trend)]));
            meter.advance(0).map(|()| self.fall((feature, None), &contrasts)).transpose()
        };
        let mut falls: Vec<Fall> = tested.par_iter().filter_map(of_direction).collect::<Result<_>>()?;

        // A feature that goes the wrong way would also seem to outrank nothing, and has been named already.
        let is_sound = |&(more, _): &(usize, usize)| falls.iter().all(|fall| fall.feature != more);
        let ranked = self.model.spec().groups().iter().flat_map(Group::pairs).filter(is_sound);
        let ranked = Vec::from_iter(ranked.map(|(more, less)| (more, less, self.shared_heights(more, less))));
        let critical_exchange = critical(ranked.iter().map(|(.., heights)| heights.len()).sum());
        let of_list = |&(more, less, ref heights): &(usize, usize, Vec<[f64; 2]>)| {
            // Both kinds of list say that η is no lower when the more important feature holds the higher of two values.
            let exchange = |&[low, high]: &[f64; 2]| {
                let points = vec![(1.0, vec![(more, low), (less, high)]), (-1.0, vec![(more, high), (less, low)])];
                self.contrast(points, Some([low, high]), critical_exchange)
            };
            meter
                .advance(0)
                .map(|()| self.fall((more, Some(less)), &Vec::from_iter(heights.iter().map(exchange))))
                .transpose()
        };
        falls.extend(ranked.par_iter().filter_map(of_list).collect::<Result<Vec<_>>>()?);
        Ok(falls)
    }

    /// A fall on average; or else in the rows where the model's surfaces rise least, since a spec speaks of all rows and
    /// a rise in some must not make up for a fall in others.
    fn fall(&self, moved: Moved, contrasts: &[Contrast]) -> Option<Fall> {
        // The fitted model never falls, so adding it can only shrink a fall. Most features pass without computing it.
        if contrasts.iter().all(|contrast| self.measure(contrast, 0.0).margin() <= 0.0) {
            return None;
        }
        if let Some(fall) = self.mean_fall(moved, contrasts) {
            return Some(fall);
        }
        // Those rows take a step of their own, so first see whether the step over all rows leaves room for a fall.
        let measured = self.measure_all(contrasts, |curves, surfaces| mean(curves) + least(surfaces));
        let is_possible = measured.iter().any(|measured| self.is_clear(measured));
        let Measured { contrast, .. } =
            measured.into_iter().find(|measured| is_possible && measured.contrast.heights.is_some())?;
        let rows = Vec::from_iter(self.residuals.rows.iter());
        let rises: Vec<f64> = rows.par_chunks(CHUNK).flat_map_iter(|rows| self.rises(contrast, true, rows)).collect();
        let limit = f64::midpoint(least(&rises), mean(&rises));
        let fall =
            Self::new(self.residuals, self.curves, self.at, |row| rises[row] < limit)?.mean_fall(moved, contrasts)?;
        // A surface that blurs a sharp corner leaves a small fall in the residuals beside it.
        (fall.size > self.model.training().form_error).then_some(Fall { is_partial: true, ..fall })
    }

    fn mean_fall(&self, (feature, outranked): Moved, contrasts: &[Contrast]) -> Option<Fall> {
        let measured = self.measure_all(contrasts, |curves, surfaces| mean(curves) + mean(surfaces));
        let z = measured.iter().filter(|measured| self.is_clear(measured)).find_map(|measured| {
            let Measured { contrast, size, z } = *measured;
            Some(z.min(size / self.step.sandwich_error(&contrast.unknowns, &self.residuals.resampler)))
                .filter(|&z| z > contrast.critical)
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
        let (&[first, .., last], all @ &[lowest, .., highest]) =
            (&self.curves.knots[more][..], &self.curves.knots[less][..])
        else {
            return Vec::new();
        };
        let mut knots = Vec::from_iter(all.iter().map(|knot| knot.clamp(first, last)));
        knots.retain(|knot| (lowest..=highest).contains(knot));
        knots.dedup();
        ordered_pairs(&knots)
    }

    fn contrast(&self, points: Vec<(f64, Vec<(usize, f64)>)>, heights: Option<[f64; 2]>, critical: f64) -> Contrast {
        let mut unknowns = Vec::new();
        for (sign, heights) in &points {
            let entries = heights.iter().flat_map(|&(feature, height)| self.curves.at(feature, height));
            unknowns.extend(entries.map(|(unknown, weight)| (unknown, sign * weight)));
        }
        Contrast { points, unknowns, heights, critical }
    }

    /// Each knot's weight in an average over the lower knots less one over the higher. A knot is weighed by its rows
    /// and its distance in rank from the middle.
    fn trend(&self, feature: usize) -> impl Iterator<Item = f64> {
        let mass = |(unknown, weight): Entry| weight * self.step.information[unknown];
        let masses =
            self.curves.knots[feature].iter().map(|&knot| self.curves.at(feature, knot).map(mass).iter().sum::<f64>());
        let (mut below, mut above) = (0.0, masses.clone().sum::<f64>());
        let weigh = |mass: f64| {
            let weight = mass * (above - mass - below);
            (below, above) = (below + mass, above - mass);
            weight
        };
        let weights: Vec<f64> = masses.map(weigh).collect();
        let total: f64 = weights.iter().map(|weight| weight.max(0.0)).sum();
        weights.into_iter().map(move |weight| weight / total.max(f64::MIN_POSITIVE))
    }

    /// In each row, how far the central model's sum of the surfaces, or of the curves, rises over a contrast.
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
            let sums = self.model.central_sums(terms.clone().map(|(at, _)| at), &points);
            rises.iter_mut().zip(sums).for_each(|(rise, sum)| *rise -= weight * sum);
        }
        rises
    }
}

/// Every lower and higher of these knots.
fn ordered_pairs(knots: &[f64]) -> Vec<[f64; 2]> {
    knots.iter().enumerate().flat_map(|(at, &high)| knots[..at].iter().map(move |&low| [low, high])).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}

//! Whether a released curve falls by more than chance allows.

use rayon::prelude::*;

use super::basis::{Basis, Entry};
use super::release::Release;
use crate::Model;
use crate::encode::{Rows, Value};
use crate::spec::Task;

/// A bound on the chance of any report when every declared direction is true.
const FALSE_ALARMS: f64 = 0.01;
/// Rows over which the model's own effect of a feature is averaged.
const BACKGROUND: usize = 64;

/// Where a monotone feature's curve most clearly goes down.
pub(super) struct Fall {
    pub feature: usize,
    pub heights: [f64; 2],
    /// In log odds, or in standard deviations of the target.
    pub size: f64,
    pub z: f64,
}

pub(super) struct Judge<'a> {
    pub model: &'a Model,
    pub basis: &'a Basis<'a>,
    pub release: &'a Release<'a>,
    pub rows: &'a Rows,
}

impl Judge<'_> {
    /// There are two kinds of test: of each pair of knots, which finds a dip, and of the whole curve's trend, which
    /// finds a reversed direction in far fewer rows.
    pub fn falls(&self) -> Vec<Fall> {
        let features = self.model.spec().features();
        let tested = (0..features.len()).filter(|&at| features[at].is_monotone() && self.basis.knots(at).len() > 1);
        let pairs = tested.clone().map(|feature| self.basis.pairs(feature).count()).sum();
        // Each kind has half of the false alarms, and a normal tail beyond z holds less than exp(−z²/2)/2.
        let clear = [pairs, tested.clone().count()].map(|tests| (2.0 * (tests as f64 / FALSE_ALARMS).ln()).sqrt());
        tested.collect::<Vec<_>>().into_par_iter().filter_map(|feature| self.fall(feature, clear)).collect()
    }

    fn fall(&self, feature: usize, [clear_pair, clear_trend]: [f64; 2]) -> Option<Fall> {
        let (release, first) = (self.release, self.basis.unknown(feature, 0));
        let pair = |[low, high]: [usize; 2]| vec![(first + low, 1.0), (first + high, -1.0)];
        let pairs = self.basis.pairs(feature).map(|knots| (pair(knots), clear_pair));
        let mut tests: Vec<_> = pairs.chain([(self.trend(feature), clear_trend)]).collect();
        // The model's own rise only takes away from a fall, so most features are cleared without it.
        tests.retain(|(contrast, clear)| release.step(contrast) > clear * release.error(contrast));
        tests.first()?;

        let own = self.own_curve(feature);
        let fall = |contrast: &[Entry]| {
            release.step(contrast)
                + contrast.iter().map(|&(unknown, weight)| weight * own[unknown - first]).sum::<f64>()
        };
        let plain_z = |contrast: &[Entry]| fall(contrast) / release.error(contrast);
        // With millions of rows any wrinkle is significant. These are a tenth of the odds, and a twentieth of the
        // target's standard deviation.
        let matters = if self.model.spec().task() == Task::Classification { 0.1 } else { 0.05 };
        tests.retain(|(contrast, clear)| fall(contrast) > matters && plain_z(contrast) > *clear);
        tests.sort_by(|a, b| (plain_z(&b.0) - b.1).total_cmp(&(plain_z(&a.0) - a.1)));
        let z = tests.iter().take(4).find_map(|(contrast, clear)| {
            Some(plain_z(contrast).min(fall(contrast) / release.robust_error(contrast))).filter(|z| z > clear)
        })?;

        let clearest = self.basis.pairs(feature).max_by(|&a, &b| plain_z(&pair(a)).total_cmp(&plain_z(&pair(b))))?;
        let heights = clearest.map(|knot| self.basis.knots(feature)[knot]);
        Some(Fall { feature, heights, size: fall(&pair(clearest)), z })
    }

    /// An average over the lower knots less one over the higher, each weighed by its rows and its distance in rank
    /// from the middle.
    fn trend(&self, feature: usize) -> Vec<Entry> {
        let unknowns = (0..self.basis.knots(feature).len()).map(|knot| self.basis.unknown(feature, knot));
        let mut above: f64 = unknowns.clone().map(|unknown| self.release.masses[unknown]).sum();
        let mut below = 0.0;
        let weigh = |unknown: usize| {
            let mass = self.release.masses[unknown];
            let weight = mass * (above - mass - below);
            (below, above) = (below + mass, above - mass);
            (unknown, weight)
        };
        let contrast: Vec<Entry> = unknowns.map(weigh).collect();
        let total: f64 = contrast.iter().map(|(_, weight)| weight.max(0.0)).sum();
        contrast.into_iter().map(|(unknown, weight)| (unknown, weight / total.max(f64::MIN_POSITIVE))).collect()
    }

    /// At each knot, the members' mean sum of the terms that read the feature, averaged over some rows.
    fn own_curve(&self, feature: usize) -> Vec<f64> {
        let Self { model, rows, .. } = *self;
        let terms = || (0..model.terms().len()).filter(|&term| model.terms()[term].features().any(|at| at == feature));
        let at_height = |&height: &f64| {
            let mut points = Rows::new(model.spec().features().len());
            for row in rows.iter().step_by(rows.len().div_ceil(BACKGROUND)) {
                points.push(row)[feature] = Value::from_height(height);
            }
            let total: f64 = model.member_sums(terms(), &points).iter().flat_map(|sums| sums.0).map(f64::from).sum();
            total / (points.len() * model.members()) as f64
        };
        self.basis.knots(feature).iter().map(at_height).collect()
    }
}

//! Whether a curve, once unconstrained, falls by more than chance allows.

use rayon::prelude::*;

use super::basis::{Basis, Entry};
use super::step::UnconstrainedStep;
use crate::Model;
use crate::encode::{Rows, Value};
use crate::family::Link;

/// A bound on the chance of any report when every declared direction is true.
const FALSE_ALARMS: f64 = 0.01;
/// Rows over which the model's own effect of a feature is averaged.
const BACKGROUND: usize = 64;

/// Where a monotone feature's curve most clearly goes down.
pub(super) struct Fall {
    pub feature: usize,
    pub heights: [f64; 2],
    /// In units of η.
    pub size: f64,
    pub z: f64,
}

/// One-sided z tests of the declared directions, with a Bonferroni correction.
pub(super) struct DirectionTests<'a> {
    pub model: &'a Model,
    pub basis: &'a Basis<'a>,
    pub step: &'a UnconstrainedStep<'a>,
    pub rows: &'a Rows,
}

impl DirectionTests<'_> {
    /// There are two kinds of test: of each pair of knots, which finds a dip, and of the whole curve's trend, which
    /// finds a reversed direction in far fewer rows.
    pub(crate) fn falls(&self) -> Vec<Fall> {
        let features = self.model.spec().features();
        let tested = (0..features.len()).filter(|&at| features[at].is_monotone() && self.basis.knots(at).len() > 1);
        let pairs = tested.clone().map(|feature| self.basis.pairs(feature).count()).sum();
        // Each kind has half of the false alarms, and a normal tail beyond z holds less than exp(−z²/2)/2.
        let critical = [pairs, tested.clone().count()].map(|tests| (2.0 * (tests as f64 / FALSE_ALARMS).ln()).sqrt());
        tested.collect::<Vec<_>>().into_par_iter().filter_map(|feature| self.fall(feature, critical)).collect()
    }

    fn fall(&self, feature: usize, [critical_pair, critical_trend]: [f64; 2]) -> Option<Fall> {
        let (step, first) = (self.step, self.basis.unknown(feature, 0));
        let pair = |[low, high]: [usize; 2]| vec![(first + low, 1.0), (first + high, -1.0)];
        let pairs = self.basis.pairs(feature).map(|knots| (pair(knots), critical_pair));
        let mut tests: Vec<_> = pairs.chain([(self.trend(feature), critical_trend)]).collect();
        // The fitted curve never falls, so adding it can only shrink a fall. Most features pass without computing it.
        tests.retain(|(contrast, critical)| step.change(contrast) > critical * step.standard_error(contrast));
        tests.first()?;

        let fitted = self.fitted_curve(feature);
        let fall = |contrast: &[Entry]| {
            step.change(contrast)
                + contrast.iter().map(|&(unknown, weight)| weight * fitted[unknown - first]).sum::<f64>()
        };
        let plain_z = |contrast: &[Entry]| fall(contrast) / step.standard_error(contrast);
        // With millions of rows even a trivial fall is significant, so it must also reach a tenth of the odds, a
        // twentieth of the target's standard deviation, or a twentieth of the prediction.
        let least_size = match self.model.spec().family().link_kind() {
            Link::Logit => 0.1,
            Link::Identity | Link::Log => 0.05,
        };
        tests.retain(|(contrast, critical)| fall(contrast) > least_size && plain_z(contrast) > *critical);
        tests.sort_by(|a, b| (plain_z(&b.0) - b.1).total_cmp(&(plain_z(&a.0) - a.1)));
        let z = tests.iter().take(4).find_map(|(contrast, critical)| {
            Some(plain_z(contrast).min(fall(contrast) / step.sandwich_error(contrast))).filter(|z| z > critical)
        })?;

        let clearest = self.basis.pairs(feature).max_by(|&a, &b| plain_z(&pair(a)).total_cmp(&plain_z(&pair(b))))?;
        let heights = clearest.map(|knot| self.basis.knots(feature)[knot]);
        Some(Fall { feature, heights, size: fall(&pair(clearest)), z })
    }

    /// An average over the lower knots less one over the higher, each weighed by its rows and its distance in rank
    /// from the middle.
    fn trend(&self, feature: usize) -> Vec<Entry> {
        let unknowns = (0..self.basis.knots(feature).len()).map(|knot| self.basis.unknown(feature, knot));
        let mut above: f64 = unknowns.clone().map(|unknown| self.step.information[unknown]).sum();
        let mut below = 0.0;
        let weigh = |unknown: usize| {
            let mass = self.step.information[unknown];
            let weight = mass * (above - mass - below);
            (below, above) = (below + mass, above - mass);
            (unknown, weight)
        };
        let contrast: Vec<Entry> = unknowns.map(weigh).collect();
        let total: f64 = contrast.iter().map(|(_, weight)| weight.max(0.0)).sum();
        contrast.into_iter().map(|(unknown, weight)| (unknown, weight / total.max(f64::MIN_POSITIVE))).collect()
    }

    /// At each knot, the members' mean sum of the terms that read the feature, averaged over some rows.
    fn fitted_curve(&self, feature: usize) -> Vec<f64> {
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

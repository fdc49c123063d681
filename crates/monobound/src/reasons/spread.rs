//! How far the members disagree on a feature's effect against a cohort.

use statrs::statistics::Statistics;

use crate::encode::{Rows, Value};
use crate::ensemble::{Additive, Ensemble};
use crate::lanes::Lanes;
use crate::model::cohorts::{Cohort, SLICES};
use crate::model::{Axis, Model};
use crate::order::Coordinate;

/// The standard error of one feature's effect at each of its knots and levels: the members' standard deviation.
///
/// The other features are held at the cohort's typical values. A row then takes one look-up, where Shapley values for
/// every member would take many times as long as scoring it.
pub(crate) struct Spread {
    pub axis: Axis,
    pub deviations: Vec<f32>,
}

impl Spread {
    pub(super) fn new(model: &Model, cohort: &Cohort, typical: &[Value], position: usize) -> Self {
        let (feature, profile) = (&model.spec().features()[position], &model.encoder().profiles()[position]);
        let terms = model.terms().iter().enumerate().filter(|(_, term)| term.features().any(|at| at == position));
        let own_axes =
            terms.clone().flat_map(|(_, term)| &term.axes).filter(|axis| axis.coordinate.features() == [position]);
        // A feature of a list may be read only through sums, but has a grid.
        let grid = profile.grid.iter().map(|&number| feature.height(number));
        let mut knots: Vec<f64> = own_axes.flat_map(|axis| axis.knots.iter().copied()).chain(grid).collect();
        knots.sort_by(f64::total_cmp);
        knots.dedup();
        let slots = profile.level_rows.len();

        let values = knots.iter().map(|&knot| Value::from_height(knot)).chain((0..slots).map(Value::from_level));
        let mut points = Rows::new(typical.len());
        cohort.slices(position).chain(values).for_each(|value| points.push(typical)[position] = value);
        let sums = model.member_sums(terms.map(|(at, _)| at), &points);
        let mut each_point = sums.chunks(model.output().width()).map(|sums| Lanes::unpack(sums, model.members()));
        let mut of_cohort = vec![0.0; model.members()];
        for sums in each_point.by_ref().take(SLICES) {
            of_cohort.iter_mut().zip(sums).for_each(|(mean, sum)| *mean += f64::from(sum) / SLICES as f64);
        }
        let deviations = each_point.map(|sums| {
            let effects = Vec::from_iter(sums.zip(&of_cohort).map(|(sum, mean)| f64::from(sum) - mean));
            effects.std_dev() as f32
        });
        let axis = Axis { coordinate: Coordinate::Feature(position), knots, binned: feature.bins.is_some(), slots };
        Self { deviations: deviations.collect(), axis }
    }

    pub(super) fn at(&self, row: &[Value]) -> f32 {
        let (position, fraction) = self.axis.locate(row);
        let next = self.deviations.get(position + 1).unwrap_or(&0.0);
        (1.0 - fraction) * self.deviations[position] + fraction * next
    }
}

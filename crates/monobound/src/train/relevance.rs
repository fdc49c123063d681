//! Which features the data show to matter, given the others.
//!
//! The members cannot say: a monotone curve never falls, so all of them rise even on noise. The tests here are of each
//! curve as one [unconstrained](super::unconstrained) step from the fit leaves it, with a Bonferroni correction.

use std::collections::BTreeMap;
use std::f64::consts::SQRT_2;

use rayon::prelude::*;
use statrs::function::gamma::gamma_ur;

use super::gam::Expansion;
use super::residuals::Residuals;
use super::unconstrained::{Curves, UnconstrainedStep};
use crate::Result;
use crate::encode::{Rows, Value};
use crate::ensemble::Ensemble;
use crate::model::Term;
use crate::shapley::typical_row;

/// A bound on the chance that a feature with no effect passes its tests.
const FALSE_ALARMS: f64 = 0.05;
/// Rows scored at a time.
const CHUNK: usize = 512;

impl Residuals<'_> {
    /// Their names, in the spec's order.
    pub(super) fn features_that_matter(&self) -> Result<Vec<String>> {
        let (curves, at) = rayon::join(|| Curves::new(self.model.encoder(), &self.rows), || self.expand());
        let at = at?;
        let (step, features) = (UnconstrainedStep::new(&curves, &at, |_| true)?, self.model.spec().declared_features());
        let given_all = |feature: usize| -> Result<bool> {
            if self.is_in_chosen_pair(feature) {
                return Ok(true);
            }
            let (fitted, has_rare_levels) =
                (self.fitted(&[feature], &at), curves.pools_levels(self.model.encoder(), feature));
            let chance = if has_rare_levels { FALSE_ALARMS / 2.0 } else { FALSE_ALARMS };
            Ok(self.curve_is_not_flat(feature, (&curves, &step), &fitted, chance)?
                || has_rare_levels && self.p_value_of_levels(feature, [&at, &fitted]) < chance)
        };
        let passed = (0..features.len()).into_par_iter().with_max_len(1).map(given_all).collect::<Result<Vec<_>>>()?;

        // A ratio and its parts stand in for each other, so all can fail. Each is tried again without the parts that did.
        let without_parts = |feature: usize| -> Result<bool> {
            let dropped = Vec::from_iter(self.parts_beside(feature).filter(|&part| passed.get(part) == Some(&false)));
            if passed[feature] || dropped.is_empty() {
                return Ok(passed[feature]);
            }
            let kept = Vec::from_iter((0..features.len()).filter(|other| !dropped.contains(other)));
            let (curves, mut without) = (curves.only(&kept, self.rows.len()), self.fitted(&dropped, &at));
            without.gradients.iter_mut().zip(&at.gradients).for_each(|(change, gradient)| *change += gradient);
            let (step, place) =
                (UnconstrainedStep::new(&curves, &without, |_| true)?, kept.partition_point(|&other| other < feature));
            self.curve_is_not_flat(place, (&curves, &step), &self.fitted(&[feature], &at), FALSE_ALARMS)
        };
        let verdicts = (0..features.len()).into_par_iter().map(without_parts).collect::<Result<Vec<_>>>()?;
        Ok(features.iter().zip(verdicts).filter(|(_, matters)| *matters).map(|(it, _)| it.name.clone()).collect())
    }

    /// The other inputs of each formula that is this feature's, or reads it.
    fn parts_beside(&self, feature: usize) -> impl Iterator<Item = usize> {
        let formulas = self.model.spec().features().iter().enumerate().filter_map(|(at, it)| Some((at, it.formula()?)));
        let own = formulas.filter(move |(at, formula)| *at == feature || formula.reads().any(|read| read == feature));
        own.flat_map(|(_, formula)| formula.reads()).filter(move |&part| part != feature)
    }

    /// The same expansion, but with the change in each gradient if these features had their typical values.
    fn fitted(&self, features: &[usize], at: &Expansion) -> Expansion {
        let reads = |(_, term): &(usize, &Term)| term.features().any(|read| features.contains(&read));
        let (terms, typical) = (self.model.terms().iter().enumerate().filter(reads), typical_row(self.model));
        let sums = |points: &Rows| self.model.central_sums(terms.clone().map(|(position, _)| position), points);
        let of_chunk = |values: &[Value]| {
            let mut points = Rows { values: values.to_vec(), width: self.rows.width };
            let own = sums(&points);
            for point in points.values.chunks_exact_mut(self.rows.width) {
                features.iter().for_each(|&feature| point[feature] = typical[feature]);
            }
            sums(&points).into_iter().zip(own).map(|(without, own)| (without - own) as f32)
        };
        let moves = self.rows.values.chunks(CHUNK * self.rows.width).flat_map(of_chunk);
        let gradients = moves.zip(&at.curvatures).map(|(by, curvature)| by * curvature).collect();
        Expansion { gradients, curvatures: at.curvatures.clone(), etas: Vec::new() }
    }

    /// A feature may act only together with another. The fit has tested the pairs that it chose by itself.
    fn is_in_chosen_pair(&self, feature: usize) -> bool {
        let spec = self.model.spec();
        let is_chosen = |term: &Term| {
            term.axes.len() == 2 && !spec.groves().iter().any(|grove| term.features().all(|at| grove.contains(&at)))
        };
        let reads_it_alone = |term: &Term| term.axes.iter().any(|axis| axis.coordinate.features() == [feature]);
        spec.pairs().is_none() && self.model.terms().iter().any(|term| is_chosen(term) && reads_it_alone(term))
    }

    /// Two-sided z tests of the curve's trend, which gets half of the `chance`; of its bend; and of each knot and level
    /// against the rest. Each must pass with the model's standard error and with the sandwich.
    fn curve_is_not_flat(
        &self,
        feature: usize,
        (curves, step): (&Curves, &UnconstrainedStep<'_>),
        fitted: &Expansion,
        chance: f64,
    ) -> Result<bool> {
        let (alone, (cells, knots)) = (curves.only(&[feature], self.rows.len()), curves.cells(feature));
        let (projection, masses) =
            (UnconstrainedStep::new(&alone, fitted, |_| true)?, &step.information[cells.clone()]);
        let total: f64 = masses[..knots].iter().sum();
        let ranks =
            Vec::from_iter((0..knots).map(|knot| (masses[..knot].iter().sum::<f64>() + masses[knot] / 2.0) / total));
        let bend = (knots > 2).then(|| ranks.iter().map(|rank| (rank - 0.5).abs()).collect());
        let filled = (0..masses.len()).filter(|&cell| masses[cell] > 0.0);
        let each = filled.map(|cell| (0..masses.len()).map(|other| f64::from(other == cell)).collect());
        let others: Vec<Vec<f64>> = bend.into_iter().chain(each).collect();
        let passes = |scores: &[f64], chance: f64| {
            let weighted = || masses.iter().zip(scores);
            let mean =
                weighted().map(|(mass, score)| mass * score).sum::<f64>() / masses[..scores.len()].iter().sum::<f64>();
            let contrast =
                |first: usize| Vec::from_iter((first..).zip(weighted().map(|(mass, score)| mass * (score - mean))));
            let own = contrast(cells.start);
            let size = step.change(&own) + projection.change(&contrast(alone.cells(0).0.start));
            let is_clear = |error: f64| libm::erfc((size / error).abs() / SQRT_2) < chance;
            is_clear(step.standard_error(&own)) && is_clear(step.sandwich_error(&own, &self.resampler))
        };
        let left = if knots > 1 { chance / 2.0 } else { chance };
        Ok(knots > 1 && passes(&ranks, chance - left)
            || others.iter().any(|scores| passes(scores, left / others.len() as f64)))
    }

    /// A score test of whether the rows of one level err the same way without the feature. The statistic is Σ G² / H over
    /// the levels' gradients and curvatures. Its mean and variance come from the units' own gradients, and give a χ² law
    /// by Satterthwaite's approximation.
    fn p_value_of_levels(&self, feature: usize, [at, fitted]: [&Expansion; 2]) -> f64 {
        let gradient = |row: usize| f64::from(at.gradients[row] + fitted.gradients[row]);
        let centre = (0..self.rows.len()).map(gradient).sum::<f64>() / at.information();
        let mut levels = BTreeMap::<_, Vec<usize>>::new();
        self.rows
            .iter()
            .enumerate()
            .for_each(|(row, values)| levels.entry(values[feature].level()).or_default().push(row));
        let [mut statistic, mut mean, mut variance] = [0.0; 3];
        for rows in levels.values_mut() {
            rows.sort_by_key(|&row| self.resampler.unit(row));
            let curvature = |row: &usize| f64::from(at.curvatures[*row]);
            let (mut sum, mut squares, mut fourths) = (0.0, 0.0, 0.0);
            for unit in rows.chunk_by(|&a, &b| self.resampler.unit(a) == self.resampler.unit(b)) {
                let own: f64 = unit.iter().map(|row| gradient(*row) - centre * curvature(row)).sum();
                let draws = self.resampler.draws_in(unit[0]);
                (sum, squares, fourths) =
                    (sum + own, squares + own * own / draws, fourths + own.powi(4) / draws.powi(3));
            }
            // The prior information keeps a level with next to none from ruling the sum.
            let information = 1.0 + rows.iter().map(curvature).sum::<f64>();
            statistic += sum * sum / information;
            mean += squares / information;
            variance += 2.0 * (squares * squares - fourths) / information.powi(2);
        }
        let shape = mean * mean / variance;
        if statistic > mean && (f64::MIN_POSITIVE..1e12).contains(&shape) {
            gamma_ur(shape, shape * statistic / mean)
        } else {
            1.0
        }
    }
}

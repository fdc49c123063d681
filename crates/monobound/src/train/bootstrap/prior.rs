//! What a term looks like before the data speaks: smooth curves and small levels, by amounts that the data chooses.
//!
//! The prior is a set of springs, each pulling a small combination of cells toward a rest length. For the pooled fit
//! that length is zero. Each member draws its own, which is its pull toward a random start.

use foldhash::{HashMap, HashSet};
use rand::Rng;
use rand_distr::{Distribution, StandardNormal};
use rayon::prelude::*;

use super::design::{Design, Placed};
use super::precision::Covariance;
use super::{Column, Precision};
use crate::lanes::LANES;
use crate::model::term::lines_along;
use crate::train::layout::Layout;

/// The combination Σ weight × cell: of one cell, a slope of two or a bend of three. Unused places have weight zero.
#[derive(Clone, Copy)]
struct Spring([(usize, f64); 3]);

/// Springs that share one stiffness.
struct Family {
    springs: Vec<Spring>,
    stiffness: f64,
    /// The stiffness that is assumed until the data shows otherwise; `None` if it is fixed.
    usual: Option<f64>,
}

/// The families of each term.
pub(super) struct Prior(Vec<Vec<Family>>);

impl Prior {
    pub fn new(layouts: &[Layout], design: &Design) -> Self {
        Self(layouts.iter().zip(&design.terms).map(|(layout, term)| families(layout, &term.unknowns)).collect())
    }

    fn springs(&self) -> impl Iterator<Item = (&Spring, f64)> {
        self.0.iter().flatten().flat_map(|family| family.springs.iter().map(|spring| (spring, family.stiffness)))
    }

    pub fn add_curvature(&self, precision: &mut Precision) {
        self.springs().for_each(|(spring, stiffness)| spring.add_curvature(stiffness, precision));
    }

    pub fn add_gradient(&self, point: &[Column], gradient: &mut [Column]) {
        for (spring, stiffness) in self.springs() {
            spring.push(spring.length(point).map(|length| stiffness * length), gradient);
        }
    }

    /// What random rest lengths add to each lane's gradient.
    pub fn draw(&self, design: &Design, random: &mut impl Rng) -> Vec<Column> {
        let rising: HashSet<[usize; 2]> = design.rising.iter().copied().collect();
        let mut pull = vec![[0.0; LANES]; design.unknowns];
        for (spring, stiffness) in self.springs() {
            // A curve that may not fall can follow random bends only by climbing, so where the truth is flat every
            // member would drift up together. It gets its share of chance through its slopes instead.
            let [(low, _), (high, _), (_, third)] = spring.0;
            let reach = match (rising.contains(&[low, high]), third == 0.0) {
                (true, true) => 2.0,
                (true, false) => continue,
                (false, _) => 1.0,
            };
            let lengths: Column = std::array::from_fn(|_| StandardNormal.sample(random));
            spring.push(lengths.map(|length| reach * stiffness.sqrt() * length), &mut pull);
        }
        pull
    }

    /// How many unknowns the prior, rather than the data, determines.
    pub fn determined(&self, posterior: &Covariance) -> f64 {
        self.springs().map(|(spring, stiffness)| stiffness * spring.variance(posterior)).sum()
    }

    /// Moves each stiffness toward the one that makes the data likeliest, by the update of Wood and Fasiolo (2017).
    /// The first lane of `point` is the pooled fit.
    pub fn adapt(&mut self, design: &Design, point: &[Column], posterior: &Covariance) {
        self.0.par_iter_mut().zip(&design.terms).for_each(|(families, term)| {
            let Some(before) = prior_variances(families, term) else { return };
            for (family, before) in families.iter_mut().zip(before) {
                let Some(usual) = family.usual else { continue };
                let after: f64 = family.springs.iter().map(|spring| spring.variance(posterior)).sum();
                let learned = (family.stiffness * (before - after)).max(0.0);
                let strain: f64 = family.springs.iter().map(|spring| spring.length(point)[0].powi(2)).sum();
                // The usual stiffness counts as one observation. Without it a weak term would be held flat in every
                // member, and so look certain.
                family.stiffness = (learned + 1.0) / (strain + 1.0 / usual);
            }
        });
    }
}

/// For each family of a term, the total variance of its springs' lengths under the prior alone.
fn prior_variances(families: &[Family], term: &Placed) -> Option<Vec<f64>> {
    let uncoupled = term.unknowns.iter().copied().filter(|unknown| !term.coupled.contains(unknown));
    let local: HashMap<usize, usize> = term.coupled.clone().chain(uncoupled).zip(0..).collect();
    let renumber = |spring: &Spring| Spring(spring.0.map(|(unknown, weight)| (local[&unknown], weight)));
    let springs: Vec<Vec<Spring>> =
        families.iter().map(|family| family.springs.iter().map(renumber).collect()).collect();
    let mut precision = Precision::zeros(term.coupled.len(), term.unknowns.len());
    for (family, springs) in families.iter().zip(&springs) {
        springs.iter().for_each(|spring| spring.add_curvature(family.stiffness, &mut precision));
    }
    let covariance = precision.invert()?;
    Some(springs.iter().map(|springs| springs.iter().map(|spring| spring.variance(&covariance)).sum()).collect())
}

/// Spreads are standard deviations, in log odds or in standard deviations of the target.
fn families(layout: &Layout, unknowns: &[usize]) -> Vec<Family> {
    let fixed = |springs, spread: f64| Family { springs, stiffness: spread.powi(-2), usual: None };
    let adaptive = |springs, spread: f64| Family { usual: Some(spread.powi(-2)), ..fixed(springs, spread) };
    let each = |cells: &[usize]| cells.iter().map(|&cell| Spring([(cell, 1.0), (cell, 0.0), (cell, 0.0)])).collect();
    let mut families = Vec::new();
    match &layout.axes[..] {
        [] => families.push(fixed(each(unknowns), 10.0)),
        [axis] => {
            let (knots, slots) = unknowns.split_at(axis.knots.len());
            // A curve is pinned at its middle, so that its levels are measured from a typical value.
            let middle = layout.positions[0].partition_point(|&position| position < -0.05);
            families.push(fixed(each(knots.get(middle).or(knots.last()).map_or(&[], std::slice::from_ref)), 0.02));
            families.push(adaptive(each(slots), 0.7));
        }
        _ => families.push(adaptive(each(unknowns), 2.0)),
    }
    for (axis, positions) in layout.positions.iter().enumerate() {
        let (lines, stride) = lines_along(&layout.axes, axis);
        let lines: Vec<usize> = lines.collect();
        let gaps: Vec<f64> = positions.windows(2).map(|pair| (pair[1] - pair[0]).max(2e-3)).collect();
        let (mut slopes, mut bends) = (Vec::new(), Vec::new());
        for line in &lines {
            let cell = |knot: usize| unknowns[line + knot * stride];
            // Scaled so that the squared lengths sum to the integrals of f′² and f″², averaged over the lines.
            let share = |span: f64| (span * lines.len() as f64).sqrt().recip();
            for (knot, &gap) in gaps.iter().enumerate() {
                slopes.push(Spring([(cell(knot), -share(gap)), (cell(knot + 1), share(gap)), (cell(knot), 0.0)]));
            }
            for (knot, pair) in gaps.windows(2).enumerate() {
                let [before, after] = [pair[0], pair[1]].map(|gap| share((pair[0] + pair[1]) / 2.0) / gap);
                bends.push(Spring([(cell(knot), before), (cell(knot + 1), -before - after), (cell(knot + 2), after)]));
            }
        }
        families.extend([adaptive(slopes, 1.0), adaptive(bends, 6.0)]);
    }
    families
}

impl Spring {
    fn length(&self, point: &[Column]) -> Column {
        std::array::from_fn(|lane| self.0.iter().map(|&(cell, weight)| weight * point[cell][lane]).sum())
    }

    fn push(&self, force: Column, gradient: &mut [Column]) {
        for (cell, weight) in self.0 {
            gradient[cell].iter_mut().zip(force).for_each(|(sum, force)| *sum += weight * force);
        }
    }

    fn products(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.0.into_iter().flat_map(|(row, first)| self.0.map(|(column, second)| (row, column, first * second)))
    }

    fn add_curvature(&self, stiffness: f64, precision: &mut Precision) {
        self.products().for_each(|(row, column, product)| precision.add(row, column, stiffness * product));
    }

    fn variance(&self, covariance: &Covariance) -> f64 {
        self.products().map(|(row, column, product)| product * covariance.get(row, column)).sum()
    }
}

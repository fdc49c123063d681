//! Stochastic gradient boosting (Friedman, 2002), from a share of an additive model's sums.

use rand::rngs::ChaCha8Rng;
use rand::seq::index;
use rand::{RngExt, SeedableRng};

use super::grow::{Grower, Totals};
use super::inputs::Inputs;
use crate::model::forest::{Forest, Tree};
use crate::train::gam::Likelihood;

/// The share of the additive sums, less any offset, that boosting starts from. Trees that rise cannot flatten a curve in
/// one region, but they can restore it in the others.
pub(super) const KEPT: f64 = 0.5;
const DEPTH: usize = 6;
/// The share of the rows, and of the inputs, that each tree sees.
const SAMPLED: f64 = 0.7;
/// A leaf needs the curvature of this many average cases, and its step is shrunk as by that many more.
const LEAF_CASES: f64 = 10.0;

pub(super) struct Booster<'a> {
    inputs: &'a Inputs,
    /// With no weight on the rows that are held out.
    likelihood: Likelihood<'a>,
    /// For every row, the additive model's sum and then the present one.
    additive: Vec<f32>,
    sums: Vec<f32>,
    cases: f64,
    base: f64,
    trees: Vec<Tree>,
    pub rate: f64,
    random: ChaCha8Rng,
}

impl<'a> Booster<'a> {
    /// Each tree takes a `rate` of its Newton steps.
    pub(super) fn new(inputs: &'a Inputs, likelihood: Likelihood<'a>, additive: Vec<f32>, rate: f64) -> Self {
        let base = (1.0 - KEPT) * likelihood.constant;
        let start = |(&sum, learned): (&f32, f32)| (f64::from(sum) - (1.0 - KEPT) * f64::from(learned) + base) as f32;
        let sums = additive.iter().zip(likelihood.learned(&additive)).map(start).collect();
        let cases = likelihood.weights.iter().copied().map(f64::from).sum();
        // The central model is a property of the table, so it does not draw on the members' seed.
        Self {
            inputs,
            likelihood,
            additive,
            sums,
            cases,
            base,
            trees: Vec::new(),
            rate,
            random: ChaCha8Rng::seed_from_u64(0),
        }
    }

    pub(super) fn add_tree(&mut self) {
        let (at, count) = (self.likelihood.expand(std::mem::take(&mut self.sums)), self.inputs.axes.len());
        let derivatives = at.gradients.iter().zip(&at.curvatures);
        let derivatives = Vec::from_iter(derivatives.map(|(&gradient, &curvature)| Totals { gradient, curvature }));
        let mut rows = kept(0..derivatives.len() as u32, |row| at.curvatures[row as usize] > 0.0);
        rows = kept(rows.into_iter(), |_| self.random.random_bool(SAMPLED));
        let chosen = index::sample(&mut self.random, count, (SAMPLED * count as f64).ceil() as usize).into_vec();
        let least = (LEAF_CASES * at.information() / self.cases) as f32;
        let mut tree = Grower { inputs: self.inputs, chosen, derivatives: &derivatives, least }.grow(&mut rows, DEPTH);
        tree.scale(self.rate);
        self.sums = at.etas;
        self.inputs.add(&tree, &mut self.sums);
        self.trees.push(tree);
    }

    /// A row's sum, with this share of the additive model's blended in.
    pub(super) fn blended(&self, row: usize, blend: f64) -> f64 {
        blend * f64::from(self.additive[row]) + (1.0 - blend) * f64::from(self.sums[row])
    }

    pub(super) fn into_forest(self) -> Forest {
        Forest::new(self.base, self.inputs.axes.clone(), self.trees)
    }
}

/// The rows that pass a test. Its answers are hard to predict, so nothing branches on them.
fn kept(rows: impl ExactSizeIterator<Item = u32>, mut passes: impl FnMut(u32) -> bool) -> Vec<u32> {
    let (mut kept, mut count) = (vec![0; rows.len()], 0);
    for row in rows {
        kept[count] = row;
        count += usize::from(passes(row));
    }
    kept.truncate(count);
    kept
}

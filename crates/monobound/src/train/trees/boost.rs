//! Stochastic gradient boosting (Friedman, 2002), from a share of an additive model's sums.

use rand::rngs::ChaCha8Rng;
use rand::seq::index;
use rand::{RngExt, SeedableRng};

use super::grow::{Grower, Totals};
use super::inputs::Inputs;
use super::knob;
use crate::model::forest::{Forest, Tree};
use crate::train::gam::Likelihood;

pub(super) struct Booster<'a> {
    inputs: &'a Inputs,
    /// With no weight on the rows that are held out.
    likelihood: Likelihood<'a>,
    /// For every row, the additive model's sum and then the present one.
    additive: Vec<f32>,
    sums: Vec<f32>,
    base: f64,
    trees: Vec<Tree>,
    rate: f64,
    random: ChaCha8Rng,
}

impl<'a> Booster<'a> {
    /// Starts from this `share` of the additive sums, about their mean. Each tree takes a `rate` of its Newton steps.
    pub(super) fn new(inputs: &'a Inputs, likelihood: Likelihood<'a>, additive: Vec<f32>, share: f64, rate: f64) -> Self {
        let base = (1.0 - share) * likelihood.constant;
        let sums = additive.iter().map(|&sum| (share * f64::from(sum) + base) as f32).collect();
        // The central model is a property of the table, so it does not draw on the members' seed.
        Self { inputs, likelihood, additive, sums, base, trees: Vec::new(), rate, random: ChaCha8Rng::seed_from_u64(0) }
    }

    pub(super) fn add_tree(&mut self) {
        let (at, count) = (self.likelihood.expand(std::mem::take(&mut self.sums)), self.inputs.axes.len());
        let derivatives = at.gradients.iter().zip(&at.curvatures);
        let derivatives = Vec::from_iter(derivatives.map(|(&gradient, &curvature)| Totals { gradient, curvature }));
        let sampled = knob("ROWS", 0.7);
        let is_drawn = |&row: &u32| at.curvatures[row as usize] > 0.0 && self.random.random_bool(sampled);
        let mut rows = Vec::from_iter((0..derivatives.len() as u32).filter(is_drawn));
        let chosen = index::sample(&mut self.random, count, (knob("COLS", 0.7) * count as f64).ceil() as usize).into_vec();
        let of_case = (at.information() / self.likelihood.weights.iter().copied().map(f64::from).sum::<f64>()) as f32;
        let (least, ridge) = (knob("LEAST", 10.0) as f32 * of_case, knob("RIDGE", 10.0) as f32 * of_case);
        let depth = knob("DEPTH", 6.0) as usize;
        let mut tree = Grower { inputs: self.inputs, chosen, derivatives: &derivatives, least, ridge, depth }.grow(&mut rows);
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

//! Which pairs of inputs get a surface.
//!
//! A [screen](super::screen) shortlists them. They are then weighed in turn, each beside those before it, by one
//! criterion: a surface is kept when its Bayes factor outweighs the odds against it. A finer one replaces it on the same
//! terms.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::inputs::{Input, MOST_INPUTS};
use super::pooled::Pooled;
use super::screen::{Choice, Screen};
use crate::Result;
use crate::order::Coordinate;
use crate::spec::Spec;
use crate::train::gam::{Component, Margin};

/// The most that are found, and that are weighed in one round.
const MOST_PAIRS: usize = 32;
/// The knots on a side at each resolution. The middle one serves the screen, and is the coarsest for a rough surface.
const SIDES: [usize; 3] = [6, 11, 16];
/// A finer surface is tried only when one gains this much for each of its cells, which shows that it uses them.
const FULL: f64 = 0.3;
/// A surface that adds a smaller root mean square, on the link's scale, is not worth its time in scoring.
const LEAST_EFFECT: f64 = 0.01;

/// The inputs, with their smooth and rough margins at each resolution once they are needed.
struct Candidates {
    inputs: Vec<Input>,
    margins: Vec<[[OnceLock<Arc<Margin>>; 2]; SIDES.len()]>,
}

impl Pooled<'_> {
    /// Fits the pairs of the groves, and those that the spec lists or else that the data support.
    pub(super) fn add_pairs(&mut self) -> Result<()> {
        let (inputs, additive) = (self.inputs(), self.components.len());
        let candidates = Candidates { margins: inputs.iter().map(|_| Default::default()).collect(), inputs };
        let declared = candidates.declared(self.encoder.spec());
        for &pair in &declared {
            let choice = Choice { pair, is_rough: false };
            self.add(candidates.weigh(self, &self.robust_curvatures(), choice, self.least_gain())?.0)?;
        }
        if self.encoder.spec().pairs().is_none() {
            self.find_pairs(&candidates, declared)?;
        }
        if self.components.len() > additive { self.learn() } else { Ok(()) }
    }

    /// In rounds, until one finds none. The `settled` pairs are not looked at.
    fn find_pairs(&mut self, candidates: &Candidates, mut settled: Vec<[usize; 2]>) -> Result<()> {
        let count = candidates.inputs.len().min(MOST_INPUTS);
        let screen = Screen::new((0..count).into_par_iter().map(|at| candidates.margin(self, at, 1, true)).collect());
        let (mut found, mut failed) = (0, Vec::new());
        loop {
            let (mut curvatures, least_gain, before) = (self.robust_curvatures(), self.least_gain(), found);
            let price = |found: usize| least_gain + log_odds_against(count, found);
            let is_open = |choice: &Choice| {
                !failed.contains(choice) && !settled.iter().any(|pair| pair.iter().all(|at| choice.pair.contains(at)))
            };
            let shortlist = screen.rank(&self.at.gradients, &curvatures).into_iter().filter(is_open).take(MOST_PAIRS);
            let first_look = |choice| Ok((choice, candidates.weigh(self, &curvatures, choice, f64::INFINITY)?.1));
            let mut shortlist: Vec<_> =
                Vec::from_iter(shortlist).into_par_iter().map(first_look).collect::<Result<_>>()?;
            shortlist.sort_by(|a, b| b.1.total_cmp(&a.1));
            for (choice, first_gain) in shortlist {
                if first_gain < least_gain {
                    failed.push(choice);
                } else if first_gain > price(found) && found < MOST_PAIRS && !settled.contains(&choice.pair) {
                    let (surface, gain) = candidates.weigh(self, &curvatures, choice, price(found))?;
                    if gain > price(found) {
                        self.add(surface)?;
                        settled.push(choice.pair);
                        (curvatures, found) = (self.robust_curvatures(), found + 1);
                    } else {
                        failed.push(choice);
                    }
                }
            }
            if found == before || found == MOST_PAIRS {
                return Ok(());
            }
            self.learn_once()?;
        }
    }

    /// What a surface of the least effect gains in log likelihood.
    fn least_gain(&self) -> f64 {
        self.at.information() * LEAST_EFFECT.powi(2) / 2.0
    }
}

/// The log odds against one more pair of these `inputs`.
///
/// The first must stand out among all pairs (Scott and Berger, 2010), and is charged one more for its kind. Once the table
/// is known to have any, an input is expected to have about one partner, and each pair that is found shortens the odds of
/// another. Every pair is charged one for its λ, which is chosen to suit the data (Akaike, 1974).
fn log_odds_against(inputs: usize, found: usize) -> f64 {
    1.0 + match found {
        0 => 1.0 + libm::log((inputs * (inputs - 1) / 2) as f64),
        _ => libm::log(inputs as f64 / (found + 1) as f64).max(0.0),
    }
}

impl Candidates {
    fn margin(&self, pooled: &Pooled<'_>, input: usize, resolution: usize, is_rough: bool) -> Arc<Margin> {
        let is_rough = is_rough && self.inputs[input].is_free;
        let margin = || Margin::new(self.inputs[input].coarsened(SIDES[resolution], is_rough), pooled.rows).into();
        self.margins[input][resolution][usize::from(is_rough)].get_or_init(margin).clone()
    }

    /// The pairs of the groves, and then those that the spec lists.
    fn declared(&self, spec: &Spec) -> Vec<[usize; 2]> {
        let (coordinate, mut pairs) = (|at: usize| &self.inputs[at].margin().axis().coordinate, Vec::new());
        let mut in_order = Vec::from_iter(0..self.inputs.len());
        in_order.sort_by_key(|&at| {
            (coordinate(at).features().len(), coordinate(at).features(), self.inputs[at].curve.cells.start)
        });
        // The order statistics of a long weak list would make far more pairs than the data can tell apart.
        in_order.retain(|&at| !matches!(coordinate(at), Coordinate::Ranked { rank: 1.., .. }));
        for grove in spec.groves() {
            let inside = Vec::from_iter(in_order.iter().filter(|&&at| grove.contains(&coordinate(at).features()[0])));
            for (at, &&first) in inside.iter().enumerate() {
                pairs.extend(inside[at + 1..].iter().map(|&&second| [first, second]));
            }
        }
        // A feature of a list is read through the smallest set that holds it.
        let input_of = |feature| in_order.iter().copied().find(|&at| coordinate(at).features().contains(&feature));
        pairs.extend(spec.pairs().into_iter().flatten().map(|pair| pair.map(|feature| input_of(feature).unwrap_or(0))));
        pairs
    }

    /// A surface and its log Bayes factor, at the finest resolution that earns its `price` over the one before.
    fn weigh(&self, pooled: &Pooled<'_>, curvatures: &[f32], choice: Choice, price: f64) -> Result<(Component, f64)> {
        let weigh_at = |resolution: usize| {
            pooled.meter.advance(0)?;
            let margins = choice.pair.map(|input| self.margin(pooled, input, resolution, choice.is_rough));
            let mut surface =
                Component::of_surface(pooled.encoder, margins, choice.pair.map(|at| &self.inputs[at].curve));
            let (gradient, curvature) = surface.design.expand_surface(&pooled.at.gradients, curvatures);
            let slack = surface.constraints.slack(&surface.cells, &pooled.tables.0[0]);
            surface.weigh(&gradient, &curvature, &slack, price).map(|gain| (surface, gain))
        };
        let coarsest = usize::from(choice.is_rough);
        let mut best = weigh_at(coarsest)?;
        for resolution in coarsest + 1..SIDES.len() {
            if best.1 < price + FULL * best.0.cells.len() as f64 {
                break;
            }
            match weigh_at(resolution)? {
                finer if finer.1 > best.1 + price => best = finer,
                _ => break,
            }
        }
        Ok(best)
    }
}

//! Which pairs a model gets.
//!
//! In each round a score test shortlists pairs, and the marginal likelihood ranks them and chooses each one's λ and
//! resolution. The best are then tried in turn, each beside those before it, and kept if held-out rows confirm them.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::super::curves::Curves;
use super::super::descent::Descent;
use super::super::likelihood::Derivatives;
use super::super::lost_precision;
use super::Pairs;
use super::margin::{Input, Margin, Texture};
use super::price::Blocks;
use super::rises::Rises;
use super::screen::{Score, Screen};
use super::surface::Candidate;
use crate::Result;
use crate::encode::{Encoder, Rows};

/// Only this many inputs, whose curves matter most, are paired.
const MOST_INPUTS: usize = 64;
const FOLDS: usize = 8;

/// The inputs, with their margins at each resolution once they are needed.
struct Inputs<'a> {
    inputs: Vec<Input>,
    margins: Vec<[OnceLock<Arc<Margin>>; 3]>,
    rows: &'a Rows,
}

impl<'a> Inputs<'a> {
    fn new(inputs: Vec<Input>, rows: &'a Rows) -> Self {
        Self { margins: inputs.iter().map(|_| Default::default()).collect(), inputs, rows }
    }

    fn of(&self, pair: [usize; 2]) -> [&Input; 2] {
        pair.map(|input| &self.inputs[input])
    }

    fn margin(&self, input: usize, resolution: usize) -> Arc<Margin> {
        let sides = [6, 11, 16];
        self.margins[input][resolution]
            .get_or_init(|| Arc::new(self.inputs[input].margin(sides[resolution], self.rows)))
            .clone()
    }

    /// The pair at the resolution and λ that make the data likeliest, with its log Bayes factor.
    fn weigh(&self, pair: [usize; 2], texture: Texture, derivatives: &Derivatives) -> Option<(Candidate, f64)> {
        let at = |resolution: usize, lambda: f64| {
            let mut candidate = Candidate::new(pair.map(|input| self.margin(input, resolution)), texture, lambda);
            let gain = candidate.weigh(derivatives)?;
            Some((candidate, gain))
        };
        let (coarsest, lambda) = if texture == Texture::Rough { (1, 1.0 / 16.0) } else { (0, 1.0) };
        let mut best = at(coarsest, lambda)?;
        for resolution in coarsest + 1..3 {
            // More cells cost time in every later step, so they must earn their place.
            if best.1 < 20.0_f64 * (resolution * resolution) as f64 {
                break;
            }
            match at(resolution, best.0.lambda) {
                Some(finer)
                    if finer.1
                        > best.1
                            + if best.1 > 150.0_f64 * (resolution * resolution) as f64 && resolution == 1 {
                                -5.0
                            } else {
                                3.0 + 0.05_f64 * best.1
                            } =>
                {
                    best = finer
                }
                _ => break,
            }
        }
        Some(best)
    }
}

impl Pairs {
    /// Fits the pairs of features that the spec lists, however weak they are.
    pub(super) fn add_listed(
        &mut self,
        encoder: &Encoder,
        rows: &Rows,
        curves: &mut Curves<'_>,
        listed: &[[usize; 2]],
    ) -> Result<()> {
        let mut etas = curves.etas();
        let inputs = Inputs::new(Input::all(encoder, curves, &curves.likelihood.derivatives(&etas).curvatures), rows);
        // A feature of a list is read through the smallest set that holds it.
        let input_of = |feature: usize| {
            let holding = inputs.inputs.iter().enumerate().filter(|(_, input)| input.features().contains(&feature));
            holding.min_by_key(|(_, input)| input.features().len()).map_or(0, |(at, _)| at)
        };
        for pair in listed {
            curves.meter.advance(0)?;
            let derivatives = curves.likelihood.derivatives(&etas);
            let (candidate, _) =
                inputs.weigh(pair.map(input_of), Texture::Smooth, &derivatives).ok_or_else(lost_precision)?;
            self.add(candidate, curves, &derivatives, &mut etas)?;
        }
        self.backfit(curves)
    }

    /// Finds and fits the pairs that the data supports.
    pub(super) fn add_found(
        &mut self,
        encoder: &Encoder,
        rows: &Rows,
        curves: &mut Curves<'_>,
        seed: u64,
    ) -> Result<()> {
        let mut inputs = Input::all(encoder, curves, &curves.derivatives().curvatures);
        inputs.sort_by(|a, b| b.importance.total_cmp(&a.importance));
        inputs.truncate(MOST_INPUTS);
        inputs.extend(inputs.iter().filter_map(|input| input.levels_only(encoder)).collect::<Vec<_>>());
        let inputs = Inputs::new(inputs, rows);
        let screen =
            Screen::new((0..inputs.inputs.len()).into_par_iter().map(|input| inputs.margin(input, 1)).collect());
        let (mut blocks, mut tried) = (Blocks::new(encoder), Vec::new());
        let fold_weights = OnceLock::new();
        let most = 32;

        for _ in 0..3 {
            let mut etas = curves.etas();
            let mut derivatives = curves.likelihood.derivatives(&etas);
            let textures = |Score { pair, smooth, rough }| {
                [(pair, Texture::Smooth, smooth), (pair, Texture::Rough, rough - 0.5_f64)]
            };
            let mut scores: Vec<_> = screen.scores(&derivatives).into_iter().flat_map(textures).collect();
            let information = derivatives.information();
            // Among many candidates some do well by chance.
            let candidates = scores.len() as f64;
            let chance =
                |kept: usize| 0.7_f64 * libm::log(candidates / ((kept + 1) as f64).powf(2.0_f64)).max(0.0) + 1.0_f64;
            let price = |blocks: &Blocks<'_>, pair| {
                blocks.least_effect(inputs.of(pair)).map(|effect| information * effect * effect / 2.0)
            };
            let least = if self.surfaces.len() < 2 { 1.5_f64 } else { 0.5_f64 };
            scores.retain(|&(pair, texture, z)| {
                z > least
                    && !tried.contains(&(pair, texture))
                    && is_new(encoder, inputs.of(pair))
                    && price(&blocks, pair).is_some()
            });
            scores.sort_by(|a, b| b.2.total_cmp(&a.2));
            scores.truncate(24);

            let weigh =
                |&(pair, texture, _): &([usize; 2], _, f64)| Some((pair, inputs.weigh(pair, texture, &derivatives)?));
            let mut ranked: Vec<_> = scores.par_iter().with_max_len(1).map(weigh).flatten().collect();
            ranked.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
            let before = self.surfaces.len();
            for (pair, (mut candidate, first_gain)) in ranked {
                curves.meter.advance(0)?;
                let Some(price) = price(&blocks, pair) else { continue };
                let chance = chance(self.surfaces.len());
                let is_worthwhile = |gain: f64| gain > chance + price;
                if first_gain < price + chance / 4.0 {
                    tried.push((pair, candidate.texture));
                }
                if self.surfaces.len() == most || !is_worthwhile(first_gain) {
                    continue;
                }
                // If earlier pairs have taken most of its gain, others now deserve their turn first.
                let Some(gain) =
                    candidate.weigh(&derivatives).filter(|&gain| is_worthwhile(gain) && gain > 0.3_f64 * first_gain)
                else {
                    continue;
                };
                tried.push((pair, candidate.texture));
                let weights = fold_weights.get_or_init(|| curves.likelihood.fold_weights(FOLDS, seed, |share| share));
                let held_out = curves.likelihood.reweigh(&derivatives, weights.clone());
                let mut start = Descent::new(candidate.grid.cells(), candidate.grid.rising.len());
                Rises::new(&curves.design, self.grids()).set_floors(&candidate.grid, &curves.fit.point, &mut start);
                let confirmed = candidate.cross_validate(&start, &derivatives, &held_out, FOLDS);
                if confirmed.is_some_and(|gain| gain > price + 1.0_f64) {
                    blocks.join(inputs.of(pair));
                    self.add(candidate, curves, &derivatives, &mut etas)?;
                    derivatives = curves.likelihood.derivatives(&etas);
                }
            }
            if self.surfaces.len() == before {
                break;
            }
            self.backfit(curves)?;
        }
        Ok(())
    }
}

/// Whether a pair could show anything that no other term does.
fn is_new(encoder: &Encoder, [first, second]: [&Input; 2]) -> bool {
    let share_grove =
        |grove: &Vec<usize>| grove.contains(&first.features()[0]) && grove.contains(&second.features()[0]);
    // An input is cut down to its levels only to keep two blocks apart.
    let is_needless = |cut: &Input, other: &Input| !cut.reads_numbers && other.reads_numbers && !other.moves;
    first.term != second.term
        && !encoder.spec().groves().iter().any(share_grove)
        && !is_needless(first, second)
        && !is_needless(second, first)
}

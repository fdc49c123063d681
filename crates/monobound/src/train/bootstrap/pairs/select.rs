//! Which pairs a model gets.
//!
//! In each round a score test shortlists pairs, and the marginal likelihood ranks them and chooses each one's λ and
//! resolution. The best are then tried in turn, each beside those before it, and kept if held-out rows confirm them.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::super::curves::Curves;
use super::super::likelihood::Derivatives;
use super::super::lost_precision;
use super::Pairs;
use super::margin::{Input, Margin, Texture};
use super::price::Blocks;
use super::screen::{Score, Screen};
use super::surface::Candidate;
use crate::Result;
use crate::encode::{Encoder, Rows};

/// Only this many inputs, whose curves matter most, are paired.
const MOST_INPUTS: usize = 64;
const MOST_PAIRS: usize = 32;
const ROUNDS: usize = 3;
const SHORTLIST: usize = 40;
const FOLDS: usize = 8;
/// About that of 15,000 rows of which a fifth are events.
const AMPLE_INFORMATION: f64 = 2500.0;
/// The knots on a side at each resolution. The middle one serves the score test and rough surfaces.
const SIDES: [usize; 3] = [6, 11, 16];

/// Two inputs, and what their surface is expected to be like.
type Choice = ([usize; 2], Texture);

/// The inputs, with their margins at each resolution once they are needed.
struct Inputs<'a> {
    inputs: Vec<Input>,
    margins: Vec<[OnceLock<Arc<Margin>>; SIDES.len()]>,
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
        self.margins[input][resolution]
            .get_or_init(|| Arc::new(self.inputs[input].margin(SIDES[resolution], self.rows)))
            .clone()
    }

    /// The pair at the resolution and λ that make the data likeliest, with its log Bayes factor.
    fn weigh(&self, (pair, texture): Choice, derivatives: &Derivatives) -> Option<(Candidate, f64)> {
        let at = |resolution: usize, lambda: f64| {
            let mut candidate = Candidate::new(pair.map(|input| self.margin(input, resolution)), texture, lambda);
            let gain = candidate.weigh(&candidate.grid.expand(derivatives))?;
            Some((candidate, gain))
        };
        let (coarsest, lambda) = if texture == Texture::Rough { (1, 1.0 / 16.0) } else { (0, 1.0) };
        let mut best = at(coarsest, lambda)?;
        for resolution in coarsest + 1..SIDES.len() {
            if best.1 < 20.0 * (resolution * resolution) as f64 {
                break;
            }
            // More cells cost time in every later step, so they must earn their place. But so strong a pair is worth
            // the middle resolution unless that is clearly worse.
            let needed = if resolution == 1 && best.1 > 150.0 { best.1 - 5.0 } else { 1.05 * best.1 + 3.0 };
            match at(resolution, best.0.lambda) {
                Some(finer) if finer.1 > needed => best = finer,
                _ => break,
            }
        }
        Some(best)
    }
}

/// The state of the search for pairs. Gains and prices are log likelihoods.
struct Selection<'a> {
    encoder: &'a Encoder,
    inputs: Inputs<'a>,
    screen: Screen,
    blocks: Blocks<'a>,
    /// Those that were kept, or that are not worth another look.
    settled: Vec<Choice>,
    information: f64,
}

impl<'a> Selection<'a> {
    fn new(encoder: &'a Encoder, rows: &'a Rows, curves: &Curves<'_>) -> Self {
        let mut inputs = Input::foremost(MOST_INPUTS, encoder, curves, &curves.derivatives().curvatures);
        inputs.extend(inputs.iter().filter_map(|input| input.levels_only(encoder)).collect::<Vec<_>>());
        let inputs = Inputs::new(inputs, rows);
        let screen =
            Screen::new((0..inputs.inputs.len()).into_par_iter().map(|input| inputs.margin(input, 1)).collect());
        Self { encoder, inputs, screen, blocks: Blocks::new(encoder), settled: Vec::new(), information: 0.0 }
    }

    /// From 0 to 1. Every pair widens the intervals, and a faint gain is worth that only where there is so little
    /// information that it stands for a large effect.
    fn strictness(&self) -> f64 {
        (self.information / AMPLE_INFORMATION).min(1.0)
    }

    /// `None` for a pair that the search cannot afford.
    fn price(&self, pair: [usize; 2]) -> Option<f64> {
        self.blocks
            .least_effect(self.inputs.of(pair))
            .map(|effect| self.information * effect * effect / 2.0 + 2.0 * self.strictness())
    }

    /// The gain that chance might give the best of so many candidates. It falls as pairs are kept, since a table that
    /// has some is likely to have more.
    fn chance(&self, kept: usize) -> f64 {
        let count = self.inputs.inputs.len();
        0.7 * libm::log((count * (count - 1)) as f64 / (kept + 1).pow(3) as f64).max(0.0)
    }

    /// The most promising candidates, best first, each with its gain.
    fn shortlist(&mut self, derivatives: &Derivatives, kept: usize) -> Vec<(Choice, (Candidate, f64))> {
        self.information = derivatives.information();
        // A rough surface is the less likely of the two.
        let textures =
            |Score { pair, smooth, rough }| [((pair, Texture::Smooth), smooth), ((pair, Texture::Rough), rough - 0.5)];
        let mut scores: Vec<_> = self.screen.scores(derivatives).into_iter().flat_map(textures).collect();
        let least = if kept < 2 { 1.5 } else { 0.7 * self.strictness() };
        scores.retain(|&(choice @ (pair, _), z)| {
            z > least
                && !self.settled.contains(&choice)
                && is_new(self.encoder, self.inputs.of(pair))
                && self.price(pair).is_some()
        });
        scores.sort_by(|a, b| b.1.total_cmp(&a.1));
        scores.truncate(SHORTLIST);
        let weigh = |&(choice, _): &(Choice, f64)| Some((choice, self.inputs.weigh(choice, derivatives)?));
        let mut ranked: Vec<_> = scores.par_iter().with_max_len(1).filter_map(weigh).collect();
        ranked.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
        ranked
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
                inputs.weigh((pair.map(input_of), Texture::Smooth), &derivatives).ok_or_else(lost_precision)?;
            let expansion = candidate.grid.expand(&derivatives);
            self.add(candidate, curves, &expansion, &mut etas)?;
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
        let (mut selection, mut folds) = (Selection::new(encoder, rows, curves), None);
        for _ in 0..ROUNDS {
            let (mut etas, before) = (curves.etas(), self.surfaces.len());
            let mut derivatives = curves.likelihood.derivatives(&etas);
            for (choice @ (pair, _), (mut candidate, first_gain)) in selection.shortlist(&derivatives, before) {
                curves.meter.advance(0)?;
                let (Some(price), chance) = (selection.price(pair), selection.chance(self.surfaces.len())) else {
                    continue;
                };
                if first_gain < price + chance / 4.0 {
                    selection.settled.push(choice);
                }
                if self.surfaces.len() == MOST_PAIRS || first_gain < price + chance {
                    continue;
                }
                // If the pairs before it have taken most of its gain, it waits for the next round.
                let expansion = candidate.grid.expand(&derivatives);
                let least = (price + chance).max(0.3 * first_gain);
                if !candidate.weigh(&expansion).is_some_and(|gain| gain > least) {
                    continue;
                }
                selection.settled.push(choice);

                let folds = folds.get_or_insert_with(|| curves.likelihood.fold_shares(FOLDS, seed));
                let held_out = candidate.grid.scatter(folds, |row| derivatives.gradients[row]);
                let confirmed = candidate.cross_validate(&self.start(&candidate, curves), &expansion, &held_out, FOLDS);
                if confirmed.is_some_and(|gain| gain > price) {
                    selection.blocks.join(selection.inputs.of(pair));
                    self.add(candidate, curves, &expansion, &mut etas)?;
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

//! The form error: what the model's form misses, and all members therefore miss together.
//!
//! Where the model misses something, neighbouring rows err the same way. So the rows are cut into small cells at random,
//! many times over. With G and H a cell's sums of the rows' gradients and curvatures,
//!
//! ```text
//! Σ (G² − G₀²) / (H + 1)  ÷  Σ H² / (H + 1)
//! ```
//!
//! estimates the mean square of the error that a cell's rows share. G₀ is what chance would leave of G.
//!
//! Cells show only part of an error, and a small table shows that part faintly. So the form error is a posterior mean,
//! under a prior that allows both for none and for what boosted trees find in real tables. The constants come from
//! simulations like those of `bench/intervals.py`.

use fearless_simd::{Level, dispatch};
use rand::distr::weighted::WeightedIndex;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::inputs::{Input, MOST_INPUTS};
use super::members::Perturber;
use super::pooled::Pooled;
use crate::Result;
use crate::family::Link;
use crate::lanes::{LANES, Lanes};

/// The cuts of one partition. Each runs across all the rows.
const CUTS: usize = 12;
/// The cuts along the fitted sum itself, for each along an input.
const ALONG_THE_FIT: f64 = 0.1;
/// So many lanes hold wild-bootstrap replicates of a row's gradient. The last two hold the real one and its curvature.
const CHANCES: usize = LANES - 2;

/// The cells show this share of the mean square of a coarse error.
const SHOWN: f64 = 1.0 / 3.0;
/// The more the rows say, the finer is the error that the fit leaves. So the share falls with this power of the information.
const FINENESS: f64 = 0.125;
/// The share varies between tables by this part of it.
const SHOWN_SPREAD: f64 = 0.25;

/// The prior probability that the form is right.
const RIGHT_FORM: f64 = 0.4;
/// Otherwise the logarithm of the error's mean square follows Student's law with four degrees of freedom, about the
/// logarithm of this and with this scale.
const USUAL: f64 = 0.052;
const LOG_SCALE: f64 = 0.4;

/// On the scale of a member's sum of terms.
pub(super) fn error(pooled: &Pooled<'_>, perturber: &Perturber<'_>) -> Result<f64> {
    let mut inputs = pooled.inputs();
    inputs.truncate(MOST_INPUTS);
    let Some(cutter) = Cutter::new(pooled, perturber, &inputs)? else { return Ok(0.0) };
    // On a long table fewer partitions do, as each says more.
    let partitions = ((1 << 20) / cutter.vectors.len()).clamp(24, 64);
    // Errors mostly go with the inputs that matter most. One among inputs that have no effect alone needs other cuts.
    let likely =
        cutter.cell_squares(inputs.iter().map(|input| libm::pow(input.importance.max(1e-12), 0.75)), partitions);
    let anywhere = cutter.cell_squares(inputs.iter().map(|_| 1.0), partitions / 2);

    let information = pooled.at.information().max(1e-100);
    let shown = SHOWN * libm::pow(information.max(1.0), -FINENESS);
    // With one or two inputs, the cuts leave little within a cell.
    let shown = shown.max((inputs.len() as f64).powi(-2));
    let curves = &pooled.components[0];
    let variance = curves.spent / information;
    let held_flat = curves.multipliers.iter().filter(|&&multiplier| multiplier > 0.0).count();
    let squares = [
        likely.posterior_mean(shown),
        (anywhere.real - anywhere.chance - 2.0 * anywhere.standard_error) / shown.max(SHOWN),
        // Where a monotone curve is held flat, every member can leave it on only one side.
        variance * held_flat as f64 / curves.cells.len() as f64,
    ];
    // The error cannot exceed the whole of the residuals.
    let most = pooled.likelihood.resampler.evidence() / information;
    // That is their variance as a share of the prediction, which in logarithms is far less when it is large.
    let most = if pooled.likelihood.family.link_kind() == Link::Log { libm::log1p(most) } else { most };
    Ok(squares.into_iter().fold(0.0, f64::max).min(most).sqrt())
}

/// The mean square of the cells' residuals, and what chance would give. The excess is the error that a cell's rows share.
struct CellSquares {
    real: f64,
    chance: f64,
    standard_error: f64,
}

impl CellSquares {
    /// The posterior mean of the whole error's mean square, of which the cells show this share.
    fn posterior_mean(&self, shown: f64) -> f64 {
        const STEP: f64 = 0.25;
        // Each value with its log prior probability.
        let peak = libm::log((1.0 - RIGHT_FORM) * STEP * 0.375);
        let grid = (-130..50).map(|step| f64::from(step) * STEP);
        let prior = grid.map(|t| (USUAL * libm::exp(LOG_SCALE * t), peak - 2.5 * libm::log1p(t * t / 4.0)));
        // A mean square far below chance says no more than that there is nothing to see.
        let (chance, error) = (self.chance.max(1e-50), self.standard_error.max(1e-3 * self.chance).max(1e-53));
        let real = self.real.max(chance - 2.0 * error).max(1e-3 * chance);
        // A sum of squares is about gamma distributed, with a long tail where the cells are few.
        let update = |(square, log): (f64, f64)| {
            let (excess, mean) = (shown * square, chance + shown * square);
            let shape = mean * mean / (error * error * (1.0 + 2.0 * excess / chance) + (SHOWN_SPREAD * excess).powi(2));
            (square, log + shape * (libm::log(shape * real / mean) - real / mean) - libm::lgamma(shape))
        };
        let posterior: Vec<_> = prior.chain([(0.0, libm::log(RIGHT_FORM))]).map(update).collect();
        let most = posterior.iter().map(|point| point.1).fold(f64::NEG_INFINITY, f64::max);
        let moment =
            |power| posterior.iter().map(|(square, log)| square.powi(power) * libm::exp(log - most)).sum::<f64>();
        moment(1) / moment(0)
    }
}

/// Makes random partitions of the rows.
struct Cutter {
    /// Each row's place along each input, and last its fitted sum.
    columns: Vec<Vec<f32>>,
    /// Draws a row by its curvature.
    rows: WeightedIndex<f64>,
    vectors: Vec<Lanes>,
}

impl Cutter {
    /// `None` when no row has any curvature.
    fn new(pooled: &Pooled<'_>, perturber: &Perturber<'_>, inputs: &[Input]) -> Result<Option<Self>> {
        let mut vectors = perturber.residuals_by_chance(&mut stream(0))?;
        // Residuals are smaller than the noise that they stand for, by the degrees of freedom that the fit has spent.
        let spent = pooled.spent() / pooled.likelihood.resampler.evidence();
        let scale = (1.0 - spent).max(0.5).sqrt().recip() as f32;
        for (vector, (&gradient, &curvature)) in
            vectors.iter_mut().zip(pooled.at.gradients.iter().zip(&pooled.at.curvatures))
        {
            vector.0 = vector.0.map(|chance| scale * chance);
            vector.0[CHANCES..].copy_from_slice(&[gradient, curvature]);
        }
        let mut columns: Vec<_> = inputs
            .par_iter()
            .map(|input| input.margin().rows(0..vectors.len()).map(|(cell, fraction)| cell as f32 + fraction).collect())
            .collect();
        columns.push(pooled.at.etas.clone());
        let rows = WeightedIndex::new(pooled.at.curvatures.iter().copied().map(f64::from));
        Ok(rows.ok().map(|rows| Self { columns, rows, vectors }))
    }

    /// Over so many partitions, whose cuts run along each input in proportion to its weight.
    fn cell_squares(&self, weights: impl Iterator<Item = f64>, partitions: usize) -> CellSquares {
        let mut weights: Vec<f64> = weights.collect();
        weights.push(weights.iter().sum::<f64>() * ALONG_THE_FIT);
        let inputs = WeightedIndex::new(weights).expect("the weights are positive");
        let squares = |partition: usize| {
            let mut random = stream(1 + partition);
            dispatch!(Level::new(), _ => self.squares(&self.partition(&inputs, &mut random)))
        };
        let each: Vec<_> = (0..partitions).into_par_iter().map(squares).collect();
        let totals: [f64; LANES] = std::array::from_fn(|lane| each.iter().map(|own| f64::from(own.0[lane])).sum());
        let [chances @ .., real, size] = totals;
        let mean = chances.iter().sum::<f64>() / CHANCES as f64;
        let variance = chances.iter().map(|chance| (chance - mean).powi(2)).sum::<f64>() / (CHANCES - 1) as f64;
        let [real, chance, standard_error] = [real, mean, variance.sqrt()].map(|total| total / size.max(1e-100));
        CellSquares { real, chance, standard_error }
    }

    /// Each row's cell: one bit for its side of each cut, which lies between two random rows.
    #[inline(always)]
    fn partition(&self, inputs: &WeightedIndex<f64>, random: &mut ChaCha8Rng) -> Vec<u16> {
        const TRIES: usize = 20;
        let mut cells = vec![0; self.vectors.len()];
        for _ in 0..CUTS {
            let column = &self.columns[random.sample(inputs)];
            let mut place = || column[random.sample(&self.rows)];
            let first = place();
            let cut = first.midpoint((0..TRIES).map(|_| place()).find(|&second| second != first).unwrap_or(first));
            for (cell, &place) in cells.iter_mut().zip(column) {
                *cell = *cell << 1 | u16::from(place > cut);
            }
        }
        cells
    }

    /// Each lane's Σ sum² / (H + 1) over the cells.
    #[inline(always)]
    fn squares(&self, cells: &[u16]) -> Lanes {
        let mut sums = vec![Lanes::default(); 1 << CUTS];
        for (&cell, vector) in cells.iter().zip(&self.vectors) {
            sums[usize::from(cell)].0.iter_mut().zip(vector.0).for_each(|(sum, value)| *sum += value);
        }
        let mut totals = Lanes::default();
        for Lanes(sums) in &sums {
            let weight = (sums[LANES - 1] + 1.0).recip();
            totals.0.iter_mut().zip(sums).for_each(|(total, sum)| *total += weight * sum * sum);
        }
        totals
    }
}

/// The form error is a property of the table, so it does not draw on the members' seed.
fn stream(part: usize) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(part as u64)
}

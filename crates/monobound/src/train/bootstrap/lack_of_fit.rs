//! A lack-of-fit test: where the model misses something, neighbouring rows err the same way.
//!
//! The rows are cut into small cells at random, many times over. With G and H a cell's sums of the rows' gradients and
//! curvatures,
//!
//! ```text
//! Σ (G² − G₀²) / (H + 1)  ÷  Σ H² / (H + 1)
//! ```
//!
//! estimates the mean square of the error that a cell's rows share. G₀ is what chance would leave of G, by a wild
//! bootstrap.

use fearless_simd::{Level, dispatch};
use rand::distr::weighted::WeightedIndex;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::inputs::{Input, MOST_INPUTS};
use super::members::Perturber;
use super::pooled::Pooled;
use crate::Result;
use crate::lanes::{LANES, Lanes};

/// The number of partitions, and the cuts of each. Every cut runs across all the rows.
const PARTITIONS: usize = 32;
const CUTS: usize = 12;
/// An excess counts only beyond this many standard errors. A sum of squares has a long tail, so chance passes two often.
const CLEAR: f64 = 3.0;
/// The rows of a cell share about this part of an error's mean square. The rest varies within cells.
const SHARED: f64 = 1.0 / 6.0;
/// Lanes 0 to 13 hold wild-bootstrap replicates of a row's gradient. The last two hold the real one and its curvature.
const REPLICATES: usize = LANES - 2;

/// The mean square of the error that the test clearly finds, on the scale of the sums.
pub(super) fn mean_square(pooled: &Pooled<'_>, perturber: &Perturber<'_>) -> Result<f64> {
    let mut inputs = pooled.inputs();
    inputs.truncate(MOST_INPUTS);
    let Some(cutter) = Cutter::new(pooled, perturber, &inputs)? else { return Ok(0.0) };
    let squares = |at: usize| dispatch!(Level::new(), _ => cutter.squares(&cutter.partition(&mut stream(1 + at))));
    let each: Vec<_> = (0..PARTITIONS).into_par_iter().map(squares).collect();
    let totals: [f64; LANES] = std::array::from_fn(|lane| each.iter().map(|own| f64::from(own.0[lane])).sum());
    let [replicates @ .., real, size] = totals;
    let chance = replicates.iter().sum::<f64>() / REPLICATES as f64;
    let variance = replicates.iter().map(|own| (own - chance).powi(2)).sum::<f64>() / (REPLICATES - 1) as f64;
    let excess = (real - chance - CLEAR * variance.sqrt()).max(0.0) / size.max(1e-100);
    // With one or two inputs, the cuts leave little to vary within a cell.
    Ok(excess / SHARED.max((cutter.columns.len() as f64).powi(-2)))
}

/// Makes random partitions of the rows.
struct Cutter {
    /// Each row's place along each input, and its offset.
    columns: Vec<Vec<f32>>,
    /// Draws an input: half of the time by the size of its effect, as errors mostly go with those that matter most.
    inputs: WeightedIndex<f64>,
    /// Draws a row by its curvature.
    rows: WeightedIndex<f64>,
    vectors: Vec<Lanes>,
}

impl Cutter {
    /// `None` when there is no input, or no row has any curvature.
    fn new(pooled: &Pooled<'_>, perturber: &Perturber<'_>, inputs: &[Input]) -> Result<Option<Self>> {
        let Pooled { at, likelihood, .. } = pooled;
        let mut vectors = perturber.residuals_by_chance(&mut stream(0))?;
        // Residuals are smaller than the noise that they stand for, by the degrees of freedom that the fit has spent.
        let scale = (1.0 - pooled.spent() / likelihood.resampler.evidence()).max(0.5).sqrt().recip() as f32;
        // A cell's weight must not depend on its own outcomes.
        let curvatures = likelihood.expected_curvatures(at);
        for (vector, (&gradient, &curvature)) in vectors.iter_mut().zip(at.gradients.iter().zip(&curvatures)) {
            vector.0 = vector.0.map(|replicate| scale * replicate);
            vector.0[REPLICATES..].copy_from_slice(&[gradient, curvature]);
        }
        let places = |input: &Input| {
            input.margin().rows(0..vectors.len()).map(|(cell, fraction)| cell as f32 + fraction).collect()
        };
        let mut columns: Vec<_> = inputs.par_iter().map(places).collect();
        let mut sizes = Vec::from_iter(inputs.iter().map(|input| input.importance.max(1e-12).sqrt()));
        // Nothing is fitted along an offset, so only this test can find that it has the wrong sign or scale.
        if likelihood.offsets.windows(2).any(|pair| pair[0] != pair[1]) {
            let squares = likelihood.offsets.iter().map(|&offset| f64::from(offset).powi(2));
            sizes.push((squares.sum::<f64>() / vectors.len() as f64).sqrt());
            columns.push(likelihood.offsets.clone());
        }
        let average = sizes.iter().sum::<f64>() / sizes.len() as f64;
        let inputs = WeightedIndex::new(sizes.iter().map(|size| size + average)).ok();
        let rows = WeightedIndex::new(curvatures.into_iter().map(f64::from)).ok();
        Ok(inputs.zip(rows).map(|(inputs, rows)| Self { columns, inputs, rows, vectors }))
    }

    /// Each row's cell: one bit for its side of each cut, which lies between two random rows.
    #[inline(always)]
    fn partition(&self, random: &mut ChaCha8Rng) -> Vec<u16> {
        const TRIES: usize = 20;
        let mut cells = vec![0; self.vectors.len()];
        for _ in 0..CUTS {
            let column = &self.columns[random.sample(&self.inputs)];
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

/// The test is a property of the table, so it does not draw on the members' seed.
fn stream(part: usize) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(part as u64)
}

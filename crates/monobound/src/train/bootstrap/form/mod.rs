//! The form error: what the model's form misses, and all members therefore miss together.
//!
//! The model is refitted to one half of the rows, and boosted trees learn from that half's residuals what it missed.
//! Their guess is then tried on the other half, which neither has seen. With g and h the derivatives there and d the
//! centred guess, the Cauchy–Schwarz inequality makes
//!
//! ```text
//! −Σ g d / √(Σ h d² × Σ h)
//! ```
//!
//! a lower bound, but for noise, on the root mean square of the error. Each half takes each role in turn.

mod trees;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::members::Pooled;
use super::pairs::Input;
use crate::Result;
use crate::encode::{Encoder, Rows};
use trees::Binned;

/// The trees read only this many inputs, whose curves matter most.
const MOST_INPUTS: usize = 32;

/// On the scale of a member's sum of terms.
pub(super) fn error(encoder: &Encoder, rows: &Rows, pooled: &Pooled<'_>, seed: u64) -> Result<f64> {
    let Pooled { curves, pairs, derivatives, .. } = pooled;
    let (likelihood, curvatures) = (&curves.likelihood, &derivatives.curvatures);
    // Lanes 0 and 1 are the fits to the two halves, each counted twice.
    let weights = likelihood.fold_weights(2, seed, |share| 2.0 * share);
    let share = |row: usize, lane: usize| {
        weights[row].0[lane] / (2.0 * likelihood.resampler.weights()[row]).max(f32::MIN_POSITIVE)
    };
    let (halves, etas) = (pooled.perturb(weights.clone(), None)?, curves.etas());

    let mut inputs = Input::all(encoder, curves, curvatures);
    inputs.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    inputs.truncate(MOST_INPUTS);
    let binned = Binned::new(&inputs, rows);

    // What each row adds to the bound's numerator when it is held out, and Σ h d².
    let trial = |half: usize| {
        let mut moved: Vec<f32> = etas.iter().map(|eta| -eta).collect();
        curves.design.add_values(&halves.curves.point, half, &mut moved);
        pairs.add_values(&halves.surfaces, half, &mut moved);
        let of_row = |row: usize, lane: usize| {
            [derivatives.gradients[row] + curvatures[row] * moved[row], curvatures[row]]
                .map(|value| value * share(row, lane))
        };
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(1 << 32 | half as u64);
        let [learned, tested] = [(half, 12000.0_f64), (1 - half, 2.0 * 12000.0_f64)].map(|(lane, most)| {
            sample(
                (0..rows.len())
                    .map(|row| (row, of_row(row, lane)))
                    .filter(|(row, _)| share(*row, lane) > 0.0)
                    .collect(),
                most,
                &mut random,
            )
        });
        let guesses = binned.boost(&learned, &tested, &mut random);
        let sum = |of: &dyn Fn([f64; 2], f64) -> f64| {
            tested.iter().zip(&guesses).map(|((_, row), &guess)| of(row.map(f64::from), guess.into())).sum::<f64>()
        };
        let mean = sum(&|[_, h], guess| h * guess) / sum(&|[_, h], _| h).max(1e-100);
        let terms = tested
            .iter()
            .zip(&guesses)
            .map(|(&(row, [g, _]), &guess)| (row, -f64::from(g) * (f64::from(guess) - mean)));
        (terms.collect::<Vec<_>>(), sum(&|[_, h], guess| h * (guess - mean).powi(2)))
    };
    let (mut terms, mut size) = (vec![0.0; rows.len()], 0.0);
    for (found, squares) in [0, 1].into_par_iter().map(trial).collect::<Vec<_>>() {
        found.into_iter().for_each(|(row, term)| terms[row] += term);
        size += squares;
    }
    let scale = (size * derivatives.information()).sqrt().max(1e-100);
    let bound = terms.iter().sum::<f64>() / scale;
    let noise = likelihood.resampler.variance_of_sum(|row| terms[row]).sqrt() / scale;
    let found = 1.6_f64 * (bound + 0.0_f64 * noise).max(0.0);
    Ok((found * found + 0.3_f64 * curves.spent() / derivatives.information().max(1e-100)).sqrt())
}

/// About `most` of these rows, with their gradients and curvatures scaled to stand for all. Those that weigh more in
/// either are likelier to be taken, which where events are rare keeps all the events.
fn sample(mut rows: Vec<(usize, [f32; 2])>, most: f64, random: &mut ChaCha8Rng) -> Vec<(usize, [f32; 2])> {
    if rows.len() as f64 > most {
        let total = |at: usize| rows.iter().map(|(_, row)| f64::from(row[at].abs())).sum::<f64>().max(1e-30);
        let rates = [0, 1].map(|at| (most / 2.0 / total(at)) as f32);
        rows.retain_mut(|(_, row)| {
            let chance = (rates[0] * row[0].abs() + rates[1] * row[1]).min(1.0);
            *row = row.map(|value| value / chance);
            random.random::<f32>() < chance
        });
    }
    rows
}

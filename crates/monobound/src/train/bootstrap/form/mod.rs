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
//!
//! Effects too small to tell from the noise stay hidden from the trees, as they did from the fit. Their size therefore
//! goes with the curves' own variance, and there are more of them in a table that has shown some interactions. The form
//! error is the larger of what is found and what may be hidden. The factors below come from simulations
//! like those of `bench/intervals.py`.

mod trees;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::members::Pooled;
use super::pairs::Input;
use crate::Result;
use crate::encode::{Encoder, Rows};
use crate::lanes::Lanes;
use trees::Binned;

/// The trees read only this many inputs, whose curves matter most.
const MOST_INPUTS: usize = 32;
/// About the most rows that they learn from.
const ROWS: f64 = 12_000.0;
/// The error is about this many times the bound.
const GAIN: f64 = 1.5;
/// The square of the hidden error, over the curves' mean variance; and how much more it is where pairs were found.
const HIDDEN: f64 = 0.6;
const HIDDEN_WITH_PAIRS: f64 = 2.1;
/// The pairs' log Bayes factor at which most of that is added.
const CLEAR_EVIDENCE: f64 = 50.0;

/// On the scale of a member's sum of terms.
pub(super) fn error(encoder: &Encoder, rows: &Rows, pooled: &Pooled<'_>, seed: u64) -> Result<f64> {
    let Pooled { curves, pairs, derivatives, .. } = pooled;
    let (likelihood, curvatures) = (&curves.likelihood, &derivatives.curvatures);
    // The even and the odd lanes are the fits to the two halves, each counted twice.
    let shares = likelihood.resampler.folds(2, seed);
    let share = |row: usize, half: usize| shares[half][row];
    let doubled = |(row, weight): (usize, &f32)| Lanes(std::array::from_fn(|lane| 2.0 * weight * share(row, lane % 2)));
    let halves = pooled.perturb(likelihood.resampler.weights().iter().enumerate().map(doubled).collect(), None)?;
    let etas = curves.etas();

    let binned = Binned::new(&Input::foremost(MOST_INPUTS, encoder, curves, curvatures), rows);

    // −Σ g d and Σ h d² over the other half.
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
        let [learned, tested] = [(half, ROWS), (1 - half, 2.0 * ROWS)].map(|(lane, most)| {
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
        (sum(&|[g, _], guess| -g * (guess - mean)), sum(&|[_, h], guess| h * (guess - mean).powi(2)))
    };
    let (first, second) = rayon::join(|| trial(0), || trial(1));
    let (numerator, size) = (first.0 + second.0, first.1 + second.1);
    let information = derivatives.information().max(1e-100);
    let found = GAIN * numerator.max(0.0) / (size * information).sqrt().max(1e-100);
    let has_pairs = 1.0 - libm::exp(-pairs.evidence / CLEAR_EVIDENCE);
    let hidden = (HIDDEN + HIDDEN_WITH_PAIRS * has_pairs) * curves.spent() / information;
    Ok(found.max(hidden.sqrt()))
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

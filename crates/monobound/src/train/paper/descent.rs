//! The two steps of appendix D.1. Sixteen members share each pass, but each keeps its own schedule.
//!
//! The appendix names no optimiser, and plain steps cannot survive a penalty that grows tenfold again and again. Both
//! steps use Adam (Kingma and Ba, 2015) with its usual constants.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::constraints::KINDS;
use super::kernel::{Pass, Points, Strip, strips};
use super::plan::{INTERCEPT, NEURONS, OUTPUT, Plan};
use super::tables::Tables;
use crate::encode::Sample;
use crate::ensemble::Output;
use crate::family::Link;
use crate::lanes::{LANES, Lanes, ln, sigmoid};
use crate::progress::Meter;
use crate::{Error, Result};

const MINIBATCH: usize = 64;
/// The learning rate at the start of each step.
const RATE: f32 = 1e-2;
/// Epochs without improvement after which the rate falls tenfold. After twice as many, pre-training stops.
const PATIENCE: usize = 5;
/// The least relative fall in the loss that is an improvement. The paper gives none.
const IMPROVEMENT: f64 = 1e-4;
/// A penalty's factor starts at this, and grows tenfold after each round in which the penalty did not reach zero.
const FIRST_FACTOR: f32 = 0.1;
/// The factor stops here: the penalty already outweighs the loss, and Adam's squared gradients must stay finite.
const LAST_FACTOR: f32 = 1e6;
/// Epochs in a round.
const ROUND: usize = 10;
/// The learning rate of the one round that follows once no penalty is left.
const LAST_RATE: f32 = 1e-3;
/// The paper sets no limit on either step.
const PRETRAINING_EPOCHS: usize = 200;
const PENALTY_EPOCHS: usize = 300;
pub(super) const EPOCHS: usize = PRETRAINING_EPOCHS + PENALTY_EPOCHS;

/// The paper's two losses.
#[derive(Clone, Copy)]
enum Loss {
    CrossEntropy,
    SquaredError,
}

/// The rows, each with its target and weight as extras.
pub(super) struct Problem<'a> {
    plan: &'a Plan,
    rows: Points<'a>,
    loss: Loss,
    /// The intercept of a model without features, from which every member starts.
    intercept: f32,
}

impl<'a> Problem<'a> {
    pub(crate) fn new(plan: &'a Plan, Sample { rows: encoded, target }: Sample, output: &Output) -> Result<Self> {
        let loss = match output.family().link_kind() {
            Link::Logit => Loss::CrossEntropy,
            Link::Identity => Loss::SquaredError,
            Link::Log => {
                let name = output.family().name();
                return Err(Error::Option(format!("the paper recipe has no {name} family; use the default recipe")));
            }
        };
        let (offset, scale) = output.offset_and_scale();
        let intercept = output.constant_sum(target.moments().0);
        let usual_weight = target.weights.iter().sum::<f64>() / target.weights.len() as f64;
        let mut rows = Points::new(&plan.networks, 2);
        for (row, (value, weight)) in encoded.iter().zip(target.values.iter().zip(&target.weights)) {
            rows.push(|_, axis| axis.locate(row), &[((value - offset) / scale) as f32, (weight / usual_weight) as f32]);
        }
        Ok(Self { plan, rows, loss, intercept: intercept as f32 })
    }

    /// Returns `share` times the loss over the rows that `pass` has loaded, and adds its gradient.
    fn add_gradient(&self, pass: &mut Pass<'_>, weights: &[Lanes], share: f32, gradient: &mut [Lanes]) -> Lanes {
        let mut sums = pass.forward(weights);
        let [loss, of_intercept] =
            dispatch!(pass.cpu, simd => self.evaluate_loss(simd, pass.extras(), weights[INTERCEPT], share, &mut sums));
        gradient[INTERCEPT].0.iter_mut().zip(of_intercept.0).for_each(|(total, slope)| *total += slope);
        pass.backward(weights, &sums, gradient);
        loss
    }

    /// Replaces each row's sum by the loss's derivative there. Returns the totals of the loss and of the derivative.
    #[inline(always)]
    fn evaluate_loss<S: Simd>(
        &self,
        simd: S,
        extras: &[Strip; 2],
        intercept: Lanes,
        share: f32,
        sums: &mut Strip,
    ) -> [Lanes; 2] {
        let ([targets, weights], [mut losses, mut slopes]) = (extras, [Lanes::default(); 2]);
        for (slope, (target, weight)) in sums.iter_mut().zip(targets.iter().zip(weights)) {
            let (sum, weight) = (slope.load(simd) + intercept.load(simd), weight.load(simd) * share);
            let (loss, derivative) = match self.loss {
                Loss::CrossEntropy => {
                    let error = sigmoid(simd, sum) - target.load(simd);
                    (-ln((-error.abs() + 1.0).max(1e-7)), error)
                }
                Loss::SquaredError => {
                    let error = sum - target.load(simd);
                    (error * error, error * 2.0)
                }
            };
            slope.store(weight * derivative);
            losses.store(losses.load(simd) + weight * loss);
            slopes.store(slopes.load(simd) + weight * derivative);
        }
        [losses, slopes]
    }

    /// The gradient of the mean loss. The rows are cut and summed in the same way at any number of threads.
    pub(crate) fn full_gradient(&self, weights: &[Lanes]) -> Vec<Lanes> {
        let rows = self.rows.len();
        let chunk = rows.div_ceil(16).max(1024);
        let of_chunk = |first: usize| {
            let (mut pass, mut gradient) = (Pass::new(&self.rows), vec![Lanes::default(); weights.len()]);
            for strip in strips(first..rows.min(first + chunk)) {
                pass.load_shared(strip);
                self.add_gradient(&mut pass, weights, 1.0 / rows as f32, &mut gradient);
            }
            gradient
        };
        let chunks: Vec<_> = (0..rows).into_par_iter().step_by(chunk).map(of_chunk).collect();
        let sum = |at: usize| Lanes(std::array::from_fn(|lane| chunks.iter().map(|chunk| chunk[at].0[lane]).sum()));
        (0..weights.len()).map(sum).collect()
    }
}

/// Up to sixteen members in training. The weights in the spare lanes stay zero.
pub(super) struct Descent<'a> {
    problem: &'a Problem<'a>,
    pub weights: Vec<Lanes>,
    /// One for each member.
    randoms: Vec<ChaCha8Rng>,
}

impl<'a> Descent<'a> {
    /// Each weight starts uniform within 1 / √(the inputs of its layer).
    pub(crate) fn new(problem: &'a Problem<'a>, seed: u64, members: Range<usize>) -> Self {
        let mut weights = vec![Lanes::default(); problem.plan.weights];
        let start = |(lane, member): (usize, usize)| {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            random.set_stream(member as u64);
            weights[INTERCEPT].0[lane] = problem.intercept;
            for network in &problem.plan.networks {
                for (at, weight) in (0..NEURONS).flat_map(|neuron| network.neuron(neuron).enumerate()) {
                    let inputs = if at == OUTPUT { NEURONS } else { network.inputs.len() };
                    weights[weight].0[lane] = random.random_range(-1.0..1.0) / (inputs as f32).sqrt();
                }
            }
            random
        };
        let randoms = members.enumerate().map(start).collect();
        Self { problem, weights, randoms }
    }

    /// Step 1: minibatches with no constraint, until the loss stops falling. Returns each member's epochs.
    pub(crate) fn pretrain(&mut self, meter: &Meter<'_>) -> Result<Vec<usize>> {
        let (members, rows) = (self.randoms.len(), self.problem.rows.len());
        let mut adam = Adam::new(self.weights.len(), members);
        let mut orders = vec![(0..rows as u32).collect::<Vec<_>>(); members];
        let (mut best, mut stale, mut epochs) = (vec![f64::INFINITY; members], vec![0; members], vec![0; members]);
        let (mut pass, mut gradient) = (Pass::new(&self.problem.rows), vec![Lanes::default(); self.weights.len()]);
        for epoch in 0..PRETRAINING_EPOCHS {
            let training: Vec<usize> = (0..members).filter(|&lane| adam.rates.0[lane] > 0.0).collect();
            if training.is_empty() {
                meter.advance(PRETRAINING_EPOCHS - epoch)?;
                break;
            }
            training.iter().for_each(|&lane| orders[lane].shuffle(&mut self.randoms[lane]));
            let mut losses = [0.0; LANES];
            for first in (0..rows).step_by(MINIBATCH) {
                let batch = first..rows.min(first + MINIBATCH);
                let share = 1.0 / batch.len() as f32;
                gradient.fill(Lanes::default());
                for strip in strips(batch.clone()) {
                    pass.load_each(training.iter().map(|&lane| (lane, &orders[lane][strip.clone()])));
                    let loss = self.problem.add_gradient(&mut pass, &self.weights, share, &mut gradient);
                    (0..LANES).for_each(|lane| losses[lane] += f64::from(loss.0[lane]));
                }
                adam.step(&mut self.weights, &gradient);
                if first.is_multiple_of(256 * MINIBATCH) {
                    meter.advance(usize::from(first == 0))?;
                }
            }
            for lane in training {
                epochs[lane] += 1;
                stale[lane] += 1;
                if losses[lane] < best[lane] * (1.0 - IMPROVEMENT) {
                    (best[lane], stale[lane]) = (losses[lane], 0);
                } else if stale[lane] == PATIENCE {
                    adam.rates.0[lane] *= 0.1;
                } else if stale[lane] == 2 * PATIENCE {
                    adam.rates.0[lane] = 0.0;
                }
            }
        }
        Ok(epochs)
    }

    /// Step 2: whole batches under rising penalties. Returns the epoch at which each member had none left.
    pub(crate) fn penalise(&mut self, tables: &Tables<'_>, meter: &Meter<'_>) -> Result<Vec<Option<usize>>> {
        let members = self.randoms.len();
        let mut adam = Adam::new(self.weights.len(), members);
        let mut factors = [Lanes([FIRST_FACTOR; LANES]); KINDS];
        let mut satisfied = vec![None; members];
        for epoch in 0..PENALTY_EPOCHS {
            let mut gradient = self.problem.full_gradient(&self.weights);
            let broken = tables.add_penalty_gradient(&self.weights, &factors, &mut gradient);
            for (lane, satisfied) in satisfied.iter_mut().enumerate() {
                match *satisfied {
                    Some(since) if epoch == since + ROUND => adam.rates.0[lane] = 0.0,
                    None if broken.iter().all(|kind| !kind[lane]) => {
                        (*satisfied, adam.rates.0[lane]) = (Some(epoch), LAST_RATE);
                    }
                    None if (epoch + 1).is_multiple_of(ROUND) => {
                        for (factor, _) in factors.iter_mut().zip(broken).filter(|(_, kind)| kind[lane]) {
                            factor.0[lane] = (10.0 * factor.0[lane]).min(LAST_FACTOR);
                        }
                    }
                    _ => {}
                }
            }
            if adam.rates == Lanes::default() {
                meter.advance(PENALTY_EPOCHS - epoch)?;
                break;
            }
            adam.step(&mut self.weights, &gradient);
            meter.advance(1)?;
        }
        Ok(satisfied)
    }
}

struct Adam {
    /// Each member's learning rate; zero once it has stopped.
    rates: Lanes,
    /// For each weight, the running means of its gradient and of the gradient's square.
    moments: Vec<[Lanes; 2]>,
    /// βᵗ for each decay β, which corrects the running means for having started at zero.
    decay_powers: [f64; 2],
}

impl Adam {
    const DECAYS: [f32; 2] = [0.9, 0.999];
    /// Keeps the moments of a level that is seldom seen from fading into slow denormal numbers.
    const FLOOR: f32 = 1e-30;

    fn new(weights: usize, members: usize) -> Self {
        let rates = Lanes(std::array::from_fn(|lane| if lane < members { RATE } else { 0.0 }));
        Self { rates, moments: vec![Default::default(); weights], decay_powers: [1.0; 2] }
    }

    fn step(&mut self, weights: &mut [Lanes], gradient: &[Lanes]) {
        self.decay_powers = [0, 1].map(|moment| self.decay_powers[moment] * f64::from(Self::DECAYS[moment]));
        let [first_correction, second_correction] = self.decay_powers.map(|power| (1.0 - power).recip() as f32);
        let [first_decay, second_decay] = Self::DECAYS;
        dispatch!(Level::new(), simd => {
            let rates = self.rates.load(simd) * first_correction;
            for ((weight, slope), [first, second]) in weights.iter_mut().zip(gradient).zip(&mut self.moments) {
                let slope = slope.load(simd);
                first.store(first.load(simd) * first_decay + slope * (1.0 - first_decay) + Self::FLOOR);
                second.store(second.load(simd) * second_decay + slope * slope * (1.0 - second_decay) + Self::FLOOR);
                let step = rates * first.load(simd) / ((second.load(simd) * second_correction).sqrt() + 1e-8);
                weight.store(weight.load(simd) - step);
            }
        });
    }
}

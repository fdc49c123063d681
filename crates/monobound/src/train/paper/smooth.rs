//! The networks as plain numbers, for study. The model file does not keep them.

use serde::{Deserialize, Serialize};

use super::plan::{BIAS, INPUTS, INTERCEPT, NEURONS, OUTPUT, Plan};
use crate::encode::Value;
use crate::lanes::Lanes;
use crate::model::Axis;

/// How each member was trained.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// What each network reads, which is the same in every member.
    pub networks: Vec<Network>,
    /// The members.
    pub members: Vec<Member>,
}

/// One member, stage by stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// Its weights before the penalties.
    pub pretrained: Smooth,
    /// Its weights after them, from which its tables are made.
    pub penalised: Smooth,
    /// Epochs of minibatches.
    pub pretraining_epochs: usize,
    /// Epochs until no penalty was left; `None` if some never went.
    pub penalty_epochs: Option<usize>,
    /// The most that projecting onto the constraints changed a cell that a row can reach, in log odds or standard
    /// deviations of the target.
    pub mended: f32,
}

/// The inputs of one network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    /// One for each axis of its table.
    pub inputs: Vec<Input>,
    /// Where its neurons' weights start among a member's.
    #[serde(skip)]
    pub(super) first_weight: usize,
}

/// One input: a number, scaled, or else a one-hot level.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// What is read from the row, and the knots at which the network is tabulated.
    pub axis: Axis,
    /// The number that the network gets at each knot. Between knots it follows the axis.
    pub scaled: Vec<f32>,
}

/// One member's weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Smooth {
    /// Added to the sum of the networks.
    pub intercept: f32,
    /// The hidden layer of each network.
    pub neurons: Vec<[Neuron; NEURONS]>,
}

/// Adds `output` × sigmoid(`bias` + the weighted inputs).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Neuron {
    /// The bias.
    pub bias: f32,
    /// The weight of each input's number.
    pub weights: Vec<f32>,
    /// For each input, the weight of each slot of its axis.
    pub levels: Vec<Vec<f32>>,
    /// The output weight.
    pub output: f32,
}

impl Input {
    /// The number at a place that [`Axis::locate`] gave; or else the slot.
    pub(super) fn at(&self, (position, fraction): (usize, f32)) -> Result<f32, usize> {
        let &low = self.scaled.get(position).ok_or_else(|| position - self.scaled.len())?;
        Ok(self.scaled.get(position + 1).map_or(low, |high| low + fraction * (high - low)))
    }
}

impl Smooth {
    pub(super) fn new(plan: &Plan, weights: &[Lanes], lane: usize) -> Self {
        let neuron = |network: &Network, weights: &[Lanes]| {
            let mut rest = weights[INPUTS..].iter().map(|weight| weight.0[lane]);
            Neuron {
                bias: weights[BIAS].0[lane],
                weights: rest.by_ref().take(network.inputs.len()).collect(),
                levels: network.inputs.iter().map(|input| rest.by_ref().take(input.axis.slots).collect()).collect(),
                output: weights[OUTPUT].0[lane],
            }
        };
        let layer = |network: &Network| std::array::from_fn(|at| neuron(network, &weights[network.neuron(at)]));
        Self { intercept: weights[INTERCEPT].0[lane], neurons: plan.networks.iter().map(layer).collect() }
    }

    /// The member's log odds for an encoded row; or for regression, its standardised prediction.
    pub fn sum(&self, networks: &[Network], row: &[Value]) -> f64 {
        let output = |network: &Network, neuron: &Neuron| {
            let weighted = network.inputs.iter().enumerate().map(|(at, input)| {
                let read = input.at(input.axis.locate(row));
                f64::from(read.map_or_else(|slot| neuron.levels[at][slot], |number| neuron.weights[at] * number))
            });
            f64::from(neuron.output) / (1.0 + (-f64::from(neuron.bias) - weighted.sum::<f64>()).exp())
        };
        let layers = networks.iter().zip(&self.neurons);
        let outputs = layers.flat_map(|(network, layer)| layer.iter().map(move |neuron| output(network, neuron)));
        f64::from(self.intercept) + outputs.sum::<f64>()
    }
}

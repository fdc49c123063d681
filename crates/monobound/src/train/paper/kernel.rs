//! The networks' forward and backward passes, for sixteen members at once. Each lane may have points of its own.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::Network;
use super::plan::{BIAS, INPUTS, NEURONS, OUTPUT};
use crate::lanes::{LANES, Lanes, sigmoid};
use crate::model::Axis;

/// Points that go through each stage of a pass together, so that the CPU can overlap them.
pub(super) const STRIP: usize = 16;

/// One number for each of those points, in each lane.
pub(super) type Strip = [Lanes; STRIP];

const ZEROS: Strip = [Lanes([0.0; LANES]); STRIP];

/// What some networks read at many points: rows of the data, or cells of a table.
pub(super) struct Points<'a> {
    networks: &'a [Network],
    /// Point after point: each input's number, which is zero for a level, and then any extras.
    numbers: Vec<f32>,
    width: usize,
    levels: Vec<OneHot>,
    /// Where each point's levels start, and where the last one's end.
    level_starts: Vec<usize>,
}

/// A one-hot input that is on.
#[derive(Clone, Copy)]
struct OneHot {
    network: u32,
    /// Among each neuron's weights.
    weight: u32,
}

impl<'a> Points<'a> {
    /// No points yet. Each will carry this many extra numbers.
    pub(crate) fn new(networks: &'a [Network], extras: usize) -> Self {
        let width = networks.iter().map(|network| network.inputs.len()).sum::<usize>() + extras;
        Self { networks, numbers: Vec::new(), width, levels: Vec::new(), level_starts: vec![0] }
    }

    /// `locate` gets each axis with its position in its network, and gives the point's place on it.
    pub(crate) fn push(&mut self, locate: impl Fn(usize, &Axis) -> (usize, f32), extras: &[f32]) {
        for (index, network) in self.networks.iter().enumerate() {
            for (position, input) in network.inputs.iter().enumerate() {
                self.numbers.push(input.at(locate(position, &input.axis)).unwrap_or_else(|slot| {
                    let weight = network.first_slot(position) + slot;
                    self.levels.push(OneHot { network: index as u32, weight: weight as u32 });
                    0.0
                }));
            }
        }
        self.numbers.extend(extras);
        self.level_starts.push(self.levels.len());
    }

    pub(crate) fn len(&self) -> usize {
        self.level_starts.len() - 1
    }

    #[inline(always)]
    fn get(&self, point: usize) -> (&[f32], &[OneHot]) {
        // Points come in random order, so a look-up that can be skipped is a cache miss saved.
        let levels = if self.levels.is_empty() { 0..0 } else { self.level_starts[point]..self.level_starts[point + 1] };
        (&self.numbers[point * self.width..][..self.width], &self.levels[levels])
    }
}

/// Up to a strip of points on their way through the networks.
pub(super) struct Pass<'a> {
    points: &'a Points<'a>,
    /// Each input, and then each extra.
    numbers: Vec<Strip>,
    /// Each level that is on, with its place in the strip and a 1 in each lane that has it.
    levels: Vec<(OneHot, usize, Lanes)>,
    /// Each neuron's activation; after the backward pass, the slope at its weighted input.
    hidden: Vec<Strip>,
    pub cpu: Level,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(points: &'a Points<'a>) -> Self {
        let hidden = vec![ZEROS; points.networks.len() * NEURONS];
        Self { points, numbers: vec![ZEROS; points.width], levels: Vec::new(), hidden, cpu: Level::new() }
    }

    /// Takes the same points in every lane. Places left over hold zeros.
    pub(crate) fn load_shared(&mut self, points: Range<usize>) {
        self.clear();
        for (place, point) in points.enumerate() {
            let (numbers, levels) = self.points.get(point);
            for (strip, &number) in self.numbers.iter_mut().zip(numbers) {
                strip[place] = Lanes([number; LANES]);
            }
            self.levels.extend(levels.iter().map(|&level| (level, place, Lanes([1.0; LANES]))));
        }
    }

    /// Takes these lanes' own points. Places and lanes left over hold zeros.
    pub(crate) fn load_each<'b>(&mut self, lanes: impl Iterator<Item = (usize, &'b [u32])>) {
        self.clear();
        for (lane, points) in lanes {
            let mask = Lanes(std::array::from_fn(|other| f32::from(other == lane)));
            for (place, &point) in points.iter().enumerate() {
                let (numbers, levels) = self.points.get(point as usize);
                for (strip, &number) in self.numbers.iter_mut().zip(numbers) {
                    strip[place].0[lane] = number;
                }
                self.levels.extend(levels.iter().map(|&level| (level, place, mask)));
            }
        }
    }

    fn clear(&mut self) {
        self.numbers.fill(ZEROS);
        self.levels.clear();
    }

    /// The last `N` numbers of each point.
    pub(crate) fn extras<const N: usize>(&self) -> &[Strip; N] {
        self.numbers.last_chunk().expect("the points have these extras")
    }

    /// The sum of the networks at each point.
    pub(crate) fn forward(&mut self, weights: &[Lanes]) -> Strip {
        dispatch!(self.cpu, simd => self.forward_with(simd, weights))
    }

    /// After [`forward`](Self::forward), adds the gradient of Σ slope × sum.
    pub(crate) fn backward(&mut self, weights: &[Lanes], slopes: &Strip, gradient: &mut [Lanes]) {
        dispatch!(self.cpu, simd => self.backward_with(simd, weights, slopes, gradient));
    }

    #[inline(always)]
    fn forward_with<S: Simd>(&mut self, simd: S, weights: &[Lanes]) -> Strip {
        let networks = self.points.networks;
        let mut first_input = 0;
        for (network, layer) in networks.iter().zip(self.hidden.chunks_exact_mut(NEURONS)) {
            let inputs = &self.numbers[first_input..][..network.inputs.len()];
            first_input += inputs.len();
            for (neuron, hidden) in layer.iter_mut().enumerate() {
                let weights = &weights[network.neuron(neuron)];
                hidden.fill(weights[BIAS]);
                for (weight, input) in weights[INPUTS..].iter().zip(inputs) {
                    for (hidden, input) in hidden.iter_mut().zip(input) {
                        add_product(simd, hidden, weight.load(simd), input.load(simd));
                    }
                }
            }
        }
        for (OneHot { network, weight }, place, mask) in &self.levels {
            for neuron in 0..NEURONS {
                let weight = &weights[networks[*network as usize].neuron(neuron).start + *weight as usize];
                let hidden = &mut self.hidden[*network as usize * NEURONS + neuron][*place];
                add_product(simd, hidden, weight.load(simd), mask.load(simd));
            }
        }
        let mut sums = ZEROS;
        for (network, layer) in networks.iter().zip(self.hidden.chunks_exact_mut(NEURONS)) {
            for (neuron, hidden) in layer.iter_mut().enumerate() {
                let output = weights[network.neuron(neuron).start + OUTPUT].load(simd);
                for (hidden, sum) in hidden.iter_mut().zip(&mut sums) {
                    let activation = sigmoid(simd, hidden.load(simd));
                    hidden.store(activation);
                    add_product(simd, sum, output, activation);
                }
            }
        }
        sums
    }

    #[inline(always)]
    fn backward_with<S: Simd>(&mut self, simd: S, weights: &[Lanes], slopes: &Strip, gradient: &mut [Lanes]) {
        let networks = self.points.networks;
        let mut first_input = 0;
        for (network, layer) in networks.iter().zip(self.hidden.chunks_exact_mut(NEURONS)) {
            let inputs = &self.numbers[first_input..][..network.inputs.len()];
            first_input += inputs.len();
            for (neuron, hidden) in layer.iter_mut().enumerate() {
                let output = weights[network.neuron(neuron).start + OUTPUT].load(simd);
                let gradient = &mut gradient[network.neuron(neuron)];
                let (mut of_bias, mut of_output) = (gradient[BIAS].load(simd), gradient[OUTPUT].load(simd));
                for (hidden, slope) in hidden.iter_mut().zip(slopes) {
                    let activation = hidden.load(simd);
                    let passed = slope.load(simd) * activation;
                    let inner = passed * output * (f32x16::splat(simd, 1.0) - activation);
                    hidden.store(inner);
                    (of_bias, of_output) = (of_bias + inner, of_output + passed);
                }
                gradient[BIAS].store(of_bias);
                gradient[OUTPUT].store(of_output);
                for (gradient, input) in gradient[INPUTS..].iter_mut().zip(inputs) {
                    for (inner, input) in hidden.iter().zip(input) {
                        add_product(simd, gradient, inner.load(simd), input.load(simd));
                    }
                }
            }
        }
        for (OneHot { network, weight }, place, mask) in &self.levels {
            for neuron in 0..NEURONS {
                let gradient = &mut gradient[networks[*network as usize].neuron(neuron).start + *weight as usize];
                let inner = &self.hidden[*network as usize * NEURONS + neuron][*place];
                add_product(simd, gradient, inner.load(simd), mask.load(simd));
            }
        }
    }
}

/// The points in `range`, a strip at a time.
pub(super) fn strips(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(STRIP).map(move |first| first..range.end.min(first + STRIP))
}

#[inline(always)]
fn add_product<S: Simd>(simd: S, sum: &mut Lanes, first: f32x16<S>, second: f32x16<S>) {
    sum.store(first * second + sum.load(simd));
}

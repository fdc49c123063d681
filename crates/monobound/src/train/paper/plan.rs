//! Which networks a member has, what each reads, and where its weights lie.

use std::ops::Range;

use super::{Input, Network};
use crate::encode::{Distribution, Encoder, Rows};
use crate::model::Axis;
use crate::model::term::cell_count;
use crate::order::Coordinate;
use crate::spec::{Group, Relation};
use crate::train::layout;
use crate::{Error, Result, limits};

/// Neurons in a network's hidden layer.
pub(super) const NEURONS: usize = 4;
/// A member's first weight. The networks' follow, neuron by neuron.
pub(super) const INTERCEPT: usize = 0;
/// A neuron's first weight.
pub(super) const BIAS: usize = 0;
/// Its second.
pub(super) const OUTPUT: usize = 1;
/// Then come one for each input's number, and one for each slot of each input.
pub(super) const INPUTS: usize = 2;

/// Knots along an axis: as many as fit in the table, between these.
const KNOTS: Range<usize> = 4..129;
/// An input with at most this many values is a count or a rating.
const FEW_VALUES: usize = 48;

pub(super) struct Plan {
    pub networks: Vec<Network>,
    /// The number of a member's weights.
    pub weights: usize,
}

impl Plan {
    /// A network for each feature outside the strong lists, and one for each strong group. Beyond the paper, there is
    /// also one for each grove, and one for the levels of each listed feature.
    pub(crate) fn new(encoder: &Encoder, rows: &Rows) -> Result<Self> {
        check_categories(encoder)?;
        let spec = encoder.spec();
        let mut layers = Vec::new();
        for feature in 0..spec.declared_features().len() {
            match spec.group_of(feature).filter(|group| group.relation() != Relation::Alone) {
                None => {
                    let coordinate = Coordinate::Feature(feature);
                    let heights = layout::heights(rows, &coordinate);
                    layers.push(vec![input(encoder, &heights, &coordinate, KNOTS.end - 1, usize::MAX)]);
                }
                Some(group) if group.features()[0] != feature => {}
                Some(group) if group.relation() == Relation::Weak => layers.extend(weak_list(encoder, rows, group)),
                Some(group) => layers.push(shared(encoder, rows, group.features())?),
            }
        }
        for grove in spec.groves() {
            let is_it = |group: &Group| group.relation() == Relation::Strong && group.features() == grove;
            if !spec.groups().iter().any(is_it) {
                layers.push(shared(encoder, rows, grove)?);
            }
        }
        layers.extend(layout::listed_levels(encoder).map(|axis| vec![Input { axis, scaled: vec![0.0] }]));

        let mut weights = INTERCEPT + 1;
        let place = |inputs| {
            let network = Network { inputs, first_weight: weights };
            weights = network.neuron(NEURONS - 1).end;
            network
        };
        Ok(Self { networks: layers.into_iter().map(place).collect(), weights })
    }
}

impl Network {
    /// Where one neuron's weights lie among a member's.
    #[inline(always)]
    pub(super) fn neuron(&self, neuron: usize) -> Range<usize> {
        let count = self.first_slot(self.inputs.len());
        self.first_weight + neuron * count..self.first_weight + (neuron + 1) * count
    }

    /// Where an input's first slot lies among a neuron's weights.
    #[inline(always)]
    pub(super) fn first_slot(&self, input: usize) -> usize {
        INPUTS + self.inputs.len() + self.inputs[..input].iter().map(|input| input.axis.slots).sum::<usize>()
    }

    pub(super) fn axes(&self) -> Vec<Axis> {
        self.inputs.iter().map(|input| input.axis.clone()).collect()
    }

    /// The feature of a weak list whose own network this is.
    pub(super) fn weak_feature(&self) -> Option<usize> {
        match &self.inputs[..] {
            [Input { axis: Axis { coordinate: Coordinate::Ranked { features, .. }, .. }, .. }] => Some(features[0]),
            _ => None,
        }
    }
}

fn check_categories(encoder: &Encoder) -> Result<()> {
    let (count, most) =
        (encoder.profiles().iter().map(|profile| profile.categories.len()).sum::<usize>(), limits::PAPER_CATEGORIES);
    if count > most {
        return Err(Error::Option(format!(
            "the paper recipe takes at most {most} categories over all features, and the data has {count}; \
             group them, or use the default recipe"
        )));
    }
    Ok(())
}

/// One network's input for each feature, all on the same knots so that their steps can be compared.
fn weak_list(encoder: &Encoder, rows: &Rows, group: &Group) -> Vec<Vec<Input>> {
    let pooled = Distribution::new(rows.iter().flat_map(|row| group.features().iter().map(|&at| row[at].height())));
    let alone = |&feature: &usize| {
        let coordinate = Coordinate::Ranked { features: vec![feature], rank: 0, stand_in: encoder.stand_in(group) };
        vec![input(encoder, &pooled, &coordinate, KNOTS.end - 1, 0)]
    };
    group.features().iter().map(alone).collect()
}

/// The inputs of a network that several features share, with as many knots as its table has room for.
fn shared(encoder: &Encoder, rows: &Rows, features: &[usize]) -> Result<Vec<Input>> {
    let of_feature = |&feature: &usize| match encoder.spec().group_of(feature) {
        None => vec![Coordinate::Feature(feature)],
        Some(group) if group.features()[0] == feature => encoder.embedding(group),
        Some(_) => Vec::new(),
    };
    // A network on a strong list's sums is one on its features, in another basis. A weak list in a grove is read as
    // the highest value of each closed set.
    let is_read = |coordinate: &Coordinate| !matches!(coordinate, Coordinate::Ranked { rank: 1.., .. });
    let coordinates: Vec<_> = features.iter().flat_map(of_feature).filter(is_read).collect();
    let heights: Vec<_> = coordinates.iter().map(|coordinate| layout::heights(rows, coordinate)).collect();
    let inputs = |side: usize| {
        heights.iter().zip(&coordinates).map(move |(heights, read)| input(encoder, heights, read, side, side))
    };
    let fits = |&side: &usize| {
        let axes: Vec<_> = inputs(side).map(|input| input.axis).collect();
        axes.len() <= limits::LIST && cell_count(&axes) <= limits::PAPER_CELLS
    };
    match KNOTS.collect::<Vec<_>>().partition_point(fits) {
        0 => {
            let names: Vec<_> = features.iter().map(|&feature| &encoder.spec().features()[feature].name).collect();
            Err(Error::Option(format!(
                "the paper recipe keeps the network of {names:?} as one table, which would pass {} cells even at {} \
                 values a feature; shorten that list or grove, or use the default recipe",
                limits::PAPER_CELLS,
                KNOTS.start
            )))
        }
        fitting => Ok(inputs(KNOTS.start + fitting - 1).collect()),
    }
}

/// Bins enter by position, and counts and ratings as they are. Anything else may have a long tail, so it enters by
/// rank. All are then standardised.
fn input(encoder: &Encoder, heights: &Distribution, coordinate: &Coordinate, knots: usize, slots: usize) -> Input {
    let (axis, ranks) = layout::axis_over(encoder, heights, coordinate, knots, slots);
    let numbers = match axis.binned {
        true => (0..axis.knots.len()).map(|bin| bin as f64).collect(),
        false if heights.values().len() <= FEW_VALUES.min(knots) && heights.beyond().next().is_none() => {
            axis.knots.clone()
        }
        false => ranks,
    };
    let below: Vec<_> = axis.knots.iter().map(|&knot| heights.count_below(knot)).chain([heights.size()]).collect();
    let average = |of: &dyn Fn(f64) -> f64| {
        let sum = numbers.iter().zip(below.windows(2)).map(|(&number, ends)| (ends[1] - ends[0]) as f64 * of(number));
        sum.sum::<f64>() / heights.size().max(1) as f64
    };
    let mean = average(&|number| number);
    let deviation = Some(average(&|number| (number - mean).powi(2)).sqrt()).filter(|sd| sd.is_normal()).unwrap_or(1.0);
    Input { axis, scaled: numbers.iter().map(|number| ((number - mean) / deviation) as f32).collect() }
}

//! How a table's features and scores are distributed, without its rows: what drift is measured against.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Distribution, Encoder, Rows, Sample, Value};

/// Numbers fall into deciles.
const BANDS: usize = 10;
/// Categories beyond the commonest share a bin, as the noise in many small bins would pass for drift.
const LEVELS: usize = 21;
/// The most training cases that are summarised. Their own noise then adds about 0.001 to a stability index.
const CASES: usize = 10_000;

/// A histogram of the prediction, and one of each feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Population {
    /// How many independent cases the histograms rest on.
    pub cases: f64,
    pub prediction: Histogram,
    pub features: Vec<Histogram>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Histogram {
    /// Between the bands of numbers, in the user's units.
    edges: Vec<f64>,
    /// The weight in each band, and then in each level up to the last that has any.
    pub weights: Vec<f64>,
}

/// The part of the training data that a model summarises.
pub(crate) struct PopulationSample {
    pub rows: Rows,
    /// They take rows that were sampled by outcome back to the population.
    weights: Vec<f64>,
    cases: f64,
}

impl PopulationSample {
    pub(crate) fn new(Sample { rows, target }: &Sample) -> Self {
        let (chosen, factors) = (target.sample_cases(CASES), target.odds_factors(target.shift_to_population()));
        let groups = target.groups.as_ref().map(|groups| BTreeSet::from_iter(chosen.iter().map(|&row| groups[row])));
        Self {
            rows: Rows::gather(rows.width, chosen.iter().map(|&row| rows.row(row))),
            weights: chosen.iter().map(|&row| factors[row]).collect(),
            cases: groups.map_or(chosen.len(), |groups| groups.len()) as f64,
        }
    }

    /// With the prediction for each of its rows.
    pub(crate) fn summary(&self, encoder: &Encoder, means: impl Iterator<Item = f64>) -> Population {
        let column = |position: usize| self.rows.iter().map(|row| row[position]).collect();
        Population::new(encoder, column, means, (&self.weights, self.cases), None)
    }
}

impl Population {
    /// Whether one that was read from a file can stand for this many features.
    pub(crate) fn suits(&self, features: usize) -> bool {
        let is_count = |count: &f64| (0.0..=CASES as f64).contains(count);
        let is_filled = |of: &Histogram| of.weights.iter().all(is_count) && of.weights.iter().sum::<f64>() > 0.0;
        (1.0..=CASES as f64).contains(&self.cases)
            && self.features.len() == features
            && self.features.iter().chain([&self.prediction]).all(is_filled)
    }

    /// Of rows with these `means` and `weights`, whose values of a feature are its `column`. The bins are those of
    /// `like`, or else the rows' own deciles.
    pub(crate) fn new(
        encoder: &Encoder,
        column: impl Fn(usize) -> Vec<Value> + Sync,
        means: impl Iterator<Item = f64>,
        (weights, cases): (&[f64], f64),
        like: Option<&Self>,
    ) -> Self {
        let of_feature = |position: usize| {
            let feature = &encoder.spec().features()[position];
            let profile = &encoder.profiles()[position];
            let unseen = profile.categories.len() + 1;
            // New labels are to be expected about as often as training saw a label only once (Good and Turing).
            let singles = profile.level_rows.iter().filter(|&&rows| rows == 1).count();
            let is_new_unusual = 200 * singles < profile.level_rows.iter().sum::<usize>();
            // Bands are cut in the user's units, whichever way the feature points.
            let binned = |value: Value| match value.level() {
                None if value.is_beyond() => Value::from_level(LEVELS + 1 + usize::from(value.height() > 0.0)),
                None => Value::from_height(feature.number(value.height())),
                Some(level) if level == unseen && unseen > LEVELS && is_new_unusual => Value::from_level(LEVELS + 1),
                Some(level) => Value::from_level(level.min(LEVELS)),
            };
            let values: Vec<Value> = column(position).into_iter().map(binned).collect();
            Histogram::new(&values, weights, like.and_then(|like| like.features.get(position)))
        };
        let means: Vec<Value> = means.map(Value::from_height).collect();
        Self {
            cases,
            prediction: Histogram::new(&means, weights, like.map(|like| &like.prediction)),
            features: (0..encoder.profiles().len()).into_par_iter().map(of_feature).collect(),
        }
    }
}

impl Histogram {
    fn new(values: &[Value], weights: &[f64], like: Option<&Self>) -> Self {
        let deciles = || {
            let numbers = Distribution::new(values.iter().map(|value| value.height()));
            (1..BANDS).filter_map(|band| numbers.quantile(band as f64 / BANDS as f64)).collect()
        };
        let edges: Vec<f64> = like.map_or_else(deciles, |like| like.edges.clone());
        let band = |number: f64| {
            let below = edges.partition_point(|&edge| edge < number);
            // A value that spans two edges gets the empty band between them. If it shared the band below, a flag that
            // is nearly always 1 would have one band, and could never drift.
            (below + usize::from(edges.get(below + 1) == Some(&number))).min(BANDS - 1)
        };
        let mut bins = vec![0.0; BANDS + LEVELS + 3];
        for (value, weight) in values.iter().zip(weights) {
            bins[value.level().map_or_else(|| band(value.height()), |level| BANDS + level)] += weight;
        }
        bins.truncate(bins.iter().rposition(|&weight| weight > 0.0).map_or(0, |last| last + 1));
        Self { edges, weights: bins }
    }
}

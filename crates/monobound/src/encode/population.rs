//! How a table's features and scores are distributed, without its rows: what drift is measured against.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::sketch::Sketch;
use super::{Distribution, Encoder, Profile, Rows, Sample, Value, unrounded};
use crate::spec::Feature;

/// Numbers fall into deciles.
const BANDS: usize = 10;
/// Categories beyond the commonest share a bin, as the noise in many small bins would pass for drift.
const LEVELS: usize = 21;
/// The numbers within the lowest band, and within the highest, fall into quartiles.
const INNER_BANDS: usize = 4;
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
    /// Of all the training rows, by which they can be recognised.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sketch: Option<Sketch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Histogram {
    /// Between the bands of numbers, in the user's units.
    edges: Vec<f64>,
    /// The weight in each band, and then in each level up to the last that has any.
    pub weights: Vec<f64>,
    /// The rows within each of the [`OPEN_BINS`](Self::OPEN_BINS), in which a change of any size could hide.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inside: Vec<Self>,
}

/// The part of the training data that a model summarises.
pub(crate) struct PopulationSample {
    pub rows: Rows,
    /// They take rows that were sampled by outcome back to the population.
    weights: Vec<f64>,
    cases: f64,
    sketch: Option<Sketch>,
}

impl PopulationSample {
    pub(crate) fn new(Sample { rows, target }: &Sample) -> Self {
        let (chosen, factors) = (target.sample_cases(CASES), target.odds_factors(target.shift_to_population()));
        let groups = target.groups.as_ref().map(|groups| BTreeSet::from_iter(chosen.iter().map(|&row| groups[row])));
        Self {
            rows: Rows::gather(rows.width, chosen.iter().map(|&row| rows.row(row))),
            weights: chosen.iter().map(|&row| factors[row]).collect(),
            cases: groups.map_or(chosen.len(), |groups| groups.len()) as f64,
            sketch: Sketch::new(rows, target),
        }
    }

    /// With the prediction for each of its rows.
    pub(crate) fn summary(&self, encoder: &Encoder, means: impl Iterator<Item = f64>) -> Population {
        let column = |position: usize| self.rows.iter().map(|row| row[position]).collect();
        Population {
            sketch: self.sketch.clone(),
            ..Population::new(encoder, column, means, (&self.weights, self.cases), None)
        }
    }
}

impl Population {
    /// Whether one that was read from a file can stand for this many features.
    pub(crate) fn suits(&self, features: usize) -> bool {
        let is_count = |count: &f64| (0.0..=CASES as f64).contains(count);
        let has_counts = |of: &Histogram| of.weights.iter().all(is_count);
        let is_filled = |of: &Histogram| has_counts(of) && of.total() > 0.0 && of.inside.iter().all(has_counts);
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
            let (column, like) = (column(position), like.and_then(|like| like.features.get(position)));
            let values: Vec<Value> = column.iter().copied().map(binned).collect();
            let (mut histogram, bins) = Histogram::with_bins(values.iter().copied().zip(weights), BANDS, like);
            let inner = |at: usize| like.and_then(|like| like.inside.get(at));
            let in_band = |(at, band): (usize, usize)| {
                let rows = (0..bins.len()).filter(|&row| bins[row] == band);
                Histogram::new(rows.map(|row| (values[row], &weights[row])), INNER_BANDS, inner(at))
            };
            // Labels are numbered from the commonest, and training's own counts flatter the first. Dealt out in turn,
            // they make sets that chance treats alike.
            let rare = column.iter().zip(weights).filter_map(|(value, weight)| {
                let level = value.level().filter(|level| (LEVELS..unseen).contains(level))?;
                Some((Value::from_level(level % BANDS), weight))
            });
            let ends = [0, BANDS - 1].into_iter().enumerate().map(in_band);
            histogram.inside = ends.chain([Histogram::new(rare, 1, inner(2))]).collect();
            histogram
        };
        let means: Vec<Value> = means.map(Value::from_height).collect();
        Self {
            cases,
            prediction: Histogram::new(means.iter().copied().zip(weights), BANDS, like.map(|like| &like.prediction)),
            features: (0..encoder.spec().predictors().len()).into_par_iter().map(of_feature).collect(),
            sketch: None,
        }
    }
}

impl Histogram {
    /// What the histograms [`inside`](Self::inside) are of.
    pub(crate) const OPEN_BINS: [&str; 3] = ["lowest values", "highest values", "rare labels"];

    fn new<'a>(rows: impl Iterator<Item = (Value, &'a f64)> + Clone, bands: usize, like: Option<&Self>) -> Self {
        Self::with_bins(rows, bands, like).0
    }

    /// Also returns each row's bin.
    fn with_bins<'a>(
        rows: impl Iterator<Item = (Value, &'a f64)> + Clone,
        bands: usize,
        like: Option<&Self>,
    ) -> (Self, Vec<usize>) {
        let quantiles = || {
            let numbers = Distribution::new(rows.clone().map(|(value, _)| value.height()));
            (1..bands).filter_map(|band| numbers.quantile(band as f64 / bands as f64)).collect()
        };
        let edges = like.map_or_else(quantiles, |like| like.edges.clone());
        let mut histogram = Self { edges, weights: Vec::new(), inside: Vec::new() };
        let bins = Vec::from_iter(rows.clone().map(|(value, _)| histogram.bin(value)));
        for (&bin, (_, &weight)) in bins.iter().zip(rows).filter(|&(_, (_, &weight))| weight > 0.0) {
            histogram.weights.resize(histogram.weights.len().max(bin + 1), 0.0);
            histogram.weights[bin] += weight;
        }
        (histogram, bins)
    }

    fn bin(&self, value: Value) -> usize {
        let band = || {
            let number = unrounded(value.height(), &self.edges);
            let below = self.edges.partition_point(|&edge| edge < number);
            // A value that spans two edges gets the empty band between them. If it shared the band below, a flag that
            // is nearly always 1 would have one band, and could never drift.
            (below + usize::from(self.edges.get(below + 1) == Some(&number))).min(BANDS - 1)
        };
        value.level().map_or_else(band, |level| BANDS + level)
    }

    pub(crate) fn total(&self) -> f64 {
        self.weights.iter().sum()
    }

    /// Follows a rising change of every number.
    pub(crate) fn map_edges(&mut self, change: impl Fn(f64) -> f64) {
        self.edges.iter_mut().for_each(|edge| *edge = change(*edge));
    }
}

impl Encoder {
    /// Whether training fails to cover a row by more than rounding.
    pub(crate) fn is_clearly_unsupported(&self, row: &[Value]) -> bool {
        let restored = |((&value, feature), profile): ((&Value, &Feature), &Profile)| match profile.range {
            Some([low, high]) if value.is_quantity() => {
                let ends = [&[low], profile.holes.as_flattened(), &[high]].concat();
                Value::from_height(feature.height(unrounded(feature.number(value.height()), &ends)))
            }
            _ => value,
        };
        let row = Vec::from_iter(row.iter().zip(self.spec().features()).zip(self.profiles()).map(restored));
        self.unsupported(&row).is_some()
    }

    /// About the most of a fresh sample that training fails to cover, if it had this many independent cases. A new case
    /// passes each end of a range once in that many, and has a new label as often as training saw one only once.
    pub(crate) fn uncovered_by_chance(&self, cases: f64) -> f64 {
        let of_feature = |profile: &Profile| {
            let gaps = profile.range.map_or(0, |_| 2 + profile.holes.len());
            gaps + profile.level_rows.iter().filter(|&&rows| rows == 1).count()
        };
        (self.profiles()[..self.spec().declared_features().len()].iter().map(of_feature).sum::<usize>()
            + 2 * self.sum_ranges.len()) as f64
            / cases
    }
}

//! What training showed of one feature.

use monobound_support::words::digits_within;
use serde::{Deserialize, Serialize};

use super::{Distribution, Rows, Target, bins, holes, leeway};
use crate::spec::{Feature, Grid, Shape};
use crate::value::is_beyond;

/// A default grid holds every training value when there are at most this many.
const FEW_VALUES: usize = 48;
/// Otherwise it holds this many.
const DEFAULT_GRID: usize = 32;
/// The most training values whose percentiles are kept.
const PERCENTILES: usize = 200;

/// One feature in the training data. Numbers are capped and in the user's units; a grade's number is its position.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Profile {
    /// The least and greatest quantity, if there was one.
    pub range: Option<[f64; 2]>,
    /// The numbers that are supported, but for holes: the range, and as much more as a fresh sample would usually pass it
    /// by. With `None` it is the range alone, with no allowance for rounding either.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<[f64; 2]>,
    /// The stretches of the range that are far from every training value, ascending. Each is the open interval between
    /// two training values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holes: Vec<[f64; 2]>,
    /// The weighted mean of the numbers.
    pub mean: Option<f64>,
    /// The median of the numbers, pooled over the feature's list.
    pub median: Option<f64>,
    /// The labels of a categorical feature, commonest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<String>,
    /// How many rows had each [level](super::Value). A row with a count is that many, here and below.
    pub level_rows: Vec<usize>,
    /// How many rows had a missing value or a code that is `"smallest"`, and one that is `"largest"`.
    #[serde(default, skip_serializing_if = "is_none_beyond")]
    pub beyond_rows: [usize; 2],
    /// The edges of the bins, ascending. An edge opens its bin. Values beyond an end have a bin of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<f64>,
    /// The values that the search may move a monotone feature to, ascending, with those beyond its ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grid: Vec<f64>,
    /// For a feature with an action, some training values with their percentiles, ascending. That of a value which rows
    /// share is the middle one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub percentiles: Vec<[f64; 2]>,
}

fn is_none_beyond(rows: &[usize; 2]) -> bool {
    *rows == [0, 0]
}

impl Profile {
    /// How many significant digits tell this feature's numbers apart: `significant`, and those that all of them share.
    pub fn digits(&self, significant: usize) -> usize {
        self.range.map_or(significant, |range| digits_within(range, significant))
    }

    pub(super) fn level_count(&self, feature: &Feature) -> usize {
        if feature.shape == Shape::Categorical { self.categories.len() + 2 } else { feature.special.len() + 1 }
    }

    /// Fills in the figures that are the feature's own.
    pub(super) fn observe(&mut self, feature: &Feature, position: usize, rows: &Rows, target: &Target) {
        self.level_rows = vec![0; self.level_count(feature)];
        let (mut least, mut most, mut sum, mut total) = (f64::INFINITY, f64::NEG_INFINITY, 0.0, 0.0);
        for (index, (row, weight)) in rows.iter().zip(&target.weights).enumerate() {
            let cases = target.count(index) as usize;
            let number = feature.number(row[position].height());
            if let Some(level) = row[position].level() {
                self.level_rows[level] += cases;
            } else if is_beyond(number) {
                self.beyond_rows[usize::from(number > 0.0)] += cases;
            } else {
                (least, most) = (least.min(number), most.max(number));
                (sum, total) = (sum + weight * number, total + weight);
            }
        }
        self.range = (total > 0.0).then_some([least, most]);
        self.mean = (total > 0.0).then(|| (sum / total).clamp(least, most));
    }

    /// Finds the holes and the reach. A grade that training did not see is not within reach.
    pub(super) fn observe_support(&mut self, feature: &Feature, quantities: &Distribution) {
        self.holes = holes::find(quantities);
        let reach = if feature.order.is_empty() { leeway::reach(quantities, &self.holes) } else { self.range };
        self.reach = reach.map(|ends| ends.map(|end| end.clamp(feature.floor, feature.cap)));
    }

    pub(super) fn observe_percentiles(&mut self, quantities: &Distribution) {
        let ranks = |number: f64| quantities.count_below(number) + quantities.count_below(number.next_up());
        let with_percentile = |number: f64| [number, 50.0 * ranks(number) as f64 / quantities.size() as f64];
        self.percentiles = quantities.spread(PERCENTILES).into_iter().map(with_percentile).collect();
    }

    /// Fills in the figures that the features of a list share, from their pooled `numbers`.
    pub(super) fn observe_pooled(
        &mut self,
        feature: &Feature,
        list: &[usize],
        numbers: &Distribution,
        rows: &Rows,
        target: &Target,
    ) {
        let quantities = numbers.quantities();
        self.median = quantities.quantile(0.5);
        let sample = numbers_of(feature, list, rows).filter(|&(_, number)| !is_beyond(number));
        self.edges = bins::edges(feature, &quantities, sample, target);
        if feature.is_monotone() {
            self.grid = grid(feature, &quantities.between(feature.within), &self.edges);
        }
        for beyond in numbers.beyond() {
            insert(&mut self.grid, beyond);
            if feature.bins.is_some() {
                insert(&mut self.edges, beyond / 2.0);
            }
        }
    }

    /// Adds the ends of holes to a default grid, as they are the nearest witnesses of the rows inside.
    pub(super) fn add_to_grid(&mut self, feature: &Feature, holes: &[[f64; 2]]) {
        if feature.grid.is_none() {
            let ends = holes.as_flattened().iter().filter(|&&end| feature.can_move(feature.height(end)));
            ends.for_each(|&end| insert(&mut self.grid, end));
        }
    }
}

fn insert(ascending: &mut Vec<f64>, number: f64) {
    if let Err(place) = ascending.binary_search_by(|other| other.total_cmp(&number)) {
        ascending.insert(place, number);
    }
}

/// The distribution of some rows' numbers, in which a row with a count stands for that many.
pub(crate) fn by_case(numbers: impl Iterator<Item = (usize, f64)>, target: &Target) -> Distribution {
    match &target.counts {
        None => Distribution::new(numbers.map(|(_, number)| number)),
        Some(counts) => Distribution::counted(numbers.map(|(row, number)| (number, counts[row] as usize))),
    }
}

/// The numbers of a list of features that share their keys, each with its row.
pub(super) fn numbers_of(feature: &Feature, list: &[usize], rows: &Rows) -> impl Iterator<Item = (usize, f64)> {
    let rows = rows.iter().enumerate();
    let all = rows.flat_map(move |(index, row)| list.iter().map(move |&at| (index, feature.number(row[at].height()))));
    all.filter(|(_, number)| !number.is_nan())
}

fn grid(feature: &Feature, movable: &Distribution, edges: &[f64]) -> Vec<f64> {
    let values = movable.values();
    let mut grid = match &feature.grid {
        Some(Grid::Values(values)) => values.iter().map(|value| value + 0.0).collect(),
        Some(Grid::Count(count)) => movable.spread(*count),
        None if feature.bins.is_some() => {
            let bin = |value: &f64| edges.partition_point(|edge| edge <= value);
            values.chunk_by(|a, b| bin(a) == bin(b)).flat_map(|bin| [bin[0], bin[bin.len() - 1]]).collect()
        }
        None if values.len() <= FEW_VALUES || !feature.order.is_empty() => values.to_vec(),
        None => movable.spread(DEFAULT_GRID),
    };
    grid.sort_by(f64::total_cmp);
    grid.dedup();
    grid
}

//! What training showed of one feature.

use serde::{Deserialize, Serialize};

use super::{Distribution, Rows, Target, bins};
use crate::spec::{Feature, Grid, Shape};

/// A default grid holds every training value when there are at most this many.
const FEW_VALUES: usize = 48;
/// Otherwise it holds this many.
const DEFAULT_GRID: usize = 32;

/// One feature in the training data. Numbers are capped and in the user's units; a grade's number is its position.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Profile {
    /// The least and greatest number, if there was one.
    pub range: Option<[f64; 2]>,
    /// The stretches of the range that are far from every training value, ascending. Each is the open interval between
    /// two training values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holes: Vec<[f64; 2]>,
    /// The weighted mean of the numbers: the baseline for explanations.
    pub mean: Option<f64>,
    /// The median of the numbers, pooled over the feature's list.
    pub median: Option<f64>,
    /// The labels of a categorical feature, commonest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<String>,
    /// How many rows had each [level](super::Value).
    pub level_rows: Vec<usize>,
    /// The edges of the bins, ascending. An edge opens its bin.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edges: Vec<f64>,
    /// The values that the search may move a monotone feature to, ascending.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grid: Vec<f64>,
}

impl Profile {
    pub(super) fn level_count(&self, feature: &Feature) -> usize {
        if feature.shape == Shape::Categorical { self.categories.len() + 2 } else { feature.special.len() + 1 }
    }

    /// Fills in the figures that are the feature's own.
    pub(super) fn observe(&mut self, feature: &Feature, position: usize, rows: &Rows, target: &Target) {
        self.level_rows = vec![0; self.level_count(feature)];
        let (mut least, mut most, mut sum, mut total) = (f64::INFINITY, f64::NEG_INFINITY, 0.0, 0.0);
        for (row, weight) in rows.iter().zip(&target.weights) {
            if let Some(level) = row[position].level() {
                self.level_rows[level] += 1;
            } else {
                let number = feature.number(row[position].height());
                (least, most) = (least.min(number), most.max(number));
                (sum, total) = (sum + weight * number, total + weight);
            }
        }
        self.range = (total > 0.0).then_some([least, most]);
        self.mean = (total > 0.0).then(|| (sum / total).clamp(least, most));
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
        self.median = numbers.quantile(0.5);
        self.edges = bins::edges(feature, numbers, numbers_of(feature, list, rows), target);
        if feature.is_monotone() {
            self.grid = grid(feature, &numbers.between(feature.within), &self.edges);
        }
    }

    /// Adds the ends of holes to a default grid, as they are the nearest witnesses of the rows inside.
    pub(super) fn add_to_grid(&mut self, feature: &Feature, holes: &[[f64; 2]]) {
        if feature.grid.is_none() {
            self.grid.extend(holes.as_flattened().iter().filter(|&&end| feature.can_move(feature.height(end))));
            self.grid.sort_by(f64::total_cmp);
            self.grid.dedup();
        }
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

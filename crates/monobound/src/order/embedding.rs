//! Coordinates in which the declared order is plain "greater in every one".

use serde::{Deserialize, Serialize};

use crate::limits;
use crate::spec::{Group, Relation};
use crate::value::Value;

/// A number read from a row. No downward move raises a coordinate of a group's embedding, so a function that rises
/// in each of them obeys the group's constraints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Coordinate {
    /// One feature's value.
    Feature(usize),
    /// The sum of the heights of a closed set of a strong group.
    Sum {
        /// The set.
        features: Vec<usize>,
        /// The height read for a missing value or a special code. These never move, so any height keeps the order.
        stand_in: f64,
    },
    /// A weighted sum of all of a strong group's heights, in which no feature outweighs one that outranks it.
    Blend {
        /// The group's features.
        features: Vec<usize>,
        /// The weight of each.
        weights: Vec<u8>,
        /// The height read for a missing value or a special code.
        stand_in: f64,
    },
    /// One of the sorted heights of a closed set of a weak group.
    Ranked {
        /// The set.
        features: Vec<usize>,
        /// 0 for the highest.
        rank: usize,
        /// The height read for a missing value or a special code.
        stand_in: f64,
    },
}

impl Coordinate {
    /// The coordinates that one closed set of a group gives.
    pub(crate) fn of_set(group: &Group, features: Vec<usize>, stand_in: f64) -> Vec<Self> {
        match group.relation() {
            Relation::Alone => vec![Self::Feature(features[0])],
            Relation::Strong => vec![Self::Sum { features, stand_in }],
            Relation::Weak => {
                (0..features.len()).map(|rank| Self::Ranked { features: features.clone(), rank, stand_in }).collect()
            }
        }
    }

    /// The total of the sums of these closed sets of a strong group. For the prefixes of a chain of three, 3a + 2b + c.
    pub(crate) fn blend(group: &Group, sets: &[Vec<usize>], stand_in: f64) -> Self {
        let weight = |feature| sets.iter().filter(|set| set.contains(feature)).count() as u8;
        Self::Blend {
            features: group.features().to_vec(),
            weights: group.features().iter().map(weight).collect(),
            stand_in,
        }
    }

    /// The features that it reads.
    pub(crate) fn features(&self) -> &[usize] {
        match self {
            Self::Feature(feature) => std::slice::from_ref(feature),
            Self::Sum { features, .. } | Self::Blend { features, .. } | Self::Ranked { features, .. } => features,
        }
    }

    /// These ascending values of it, less those that only rounding tells apart. A table that could step between
    /// 0.3 and 0.1 + 0.2 would rise on a move down.
    pub(crate) fn distinct(&self, mut values: Vec<f64>) -> Vec<f64> {
        if self.features().len() > 1 && !matches!(self, Self::Ranked { .. }) {
            // Near zero, a sum's rounding is that of its parts, which are about as large as its usual values.
            let mut sizes: Vec<f64> = values.iter().map(|value| value.abs()).collect();
            sizes.sort_by(f64::total_cmp);
            let usual = sizes.get(sizes.len() / 2).copied().unwrap_or(0.0);
            values.dedup_by(|next, kept| *next - *kept < 1e-6 * usual.max(kept.abs()));
        }
        values
    }

    /// Its value in a row. Only a [`Feature`](Self::Feature) can be a level.
    #[inline(always)]
    pub(crate) fn read(&self, row: &[Value]) -> Value {
        self.read_each(|feature| [row[feature]])[0]
    }

    /// Its value in each of several rows, given each feature's `column` of them.
    #[inline(always)]
    pub(crate) fn read_each<const N: usize>(&self, column: impl Fn(usize) -> [Value; N]) -> [Value; N] {
        let mut heights = [0.0; N];
        match self {
            Self::Feature(feature) => return column(*feature),
            Self::Sum { features, stand_in } | Self::Blend { features, stand_in, .. } => {
                for (position, &feature) in features.iter().enumerate() {
                    let weight = if let Self::Blend { weights, .. } = self { weights[position].into() } else { 1.0 };
                    for (sum, value) in heights.iter_mut().zip(&column(feature)) {
                        *sum += weight * value.height_or(*stand_in);
                    }
                }
            }
            Self::Ranked { features, rank, stand_in } => {
                // An insertion sort without branches: the lists are short and their order is unpredictable.
                let mut highest = [[f64::NEG_INFINITY; N]; limits::LIST];
                for &feature in features {
                    let mut carried = column(feature).map(|value| value.height_or(*stand_in));
                    for kept in &mut highest[..=*rank] {
                        for (kept, carried) in kept.iter_mut().zip(&mut carried) {
                            (*kept, *carried) = if *kept < *carried { (*carried, *kept) } else { (*kept, *carried) };
                        }
                    }
                }
                heights = highest[*rank];
            }
        }
        heights.map(Value::from_height)
    }
}

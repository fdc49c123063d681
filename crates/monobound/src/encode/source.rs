//! A batch's feature columns, checked and ready to encode.

use std::borrow::Cow;
use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::{Level, dispatch};
use foldhash::HashMap;
use rayon::prelude::*;

use super::{Distribution, Labels, Rows, Value, read_numbers};
use crate::Result;
use crate::data::{Batch, Kind};
use crate::label::label_key;
use crate::spec::{Feature, Shape};

/// Rows encoded at a time, so that they stay in the cache while each column is written into them.
const CHUNK: usize = 128;
/// Fewer cells than this are checked sooner than another thread wakes.
const CELLS_IN_A_TASK: usize = 1 << 13;

/// Each label's position among a feature's categories or grades, by [`label_key`].
pub(super) type Positions = HashMap<String, usize>;

pub(super) fn positions(labels: &[String]) -> Positions {
    labels.iter().enumerate().map(|(position, label)| (label_key(label), position)).collect()
}

/// The features of a batch. Every value has been checked, so encoding cannot fail.
#[derive(Debug)]
pub struct Source<'a> {
    features: &'a [Feature],
    columns: Vec<Prepared<'a>>,
    rows: usize,
}

#[derive(Debug)]
enum Prepared<'a> {
    Numbers(Cow<'a, [f64]>),
    Encoded(Vec<Value>),
}

impl<'a> Source<'a> {
    pub(super) fn new(features: &'a [Feature], positions: &[Positions], batch: &Batch<'a>) -> Result<Self> {
        let prepare = |(feature, positions): (&Feature, &Positions)| {
            let column = batch.column(&feature.name)?;
            if feature.kind() == Kind::Number {
                return read_numbers(&feature.name, column).map(Prepared::Numbers);
            }
            let encode = |label: &str| match (positions.get(&label_key(label)), feature.shape) {
                (position, Shape::Categorical) => Ok(Value::from_level(1 + position.unwrap_or(&positions.len()))),
                (Some(&grade), _) => Ok(Value::from_height(feature.height(grade as f64))),
                (None, _) => {
                    Err(format!("{label:?} is not in the feature's `order`; correct it, or add it to the spec"))
                }
            };
            let labels = Labels::read_knowing(column, |label| positions.contains_key(&label_key(label)));
            labels.map(&feature.name, Value::MISSING, encode).map(Prepared::Encoded)
        };
        let at_once = CELLS_IN_A_TASK / batch.rows().max(1);
        // Gathered before any is refused, so that the error is that of the first feature at any number of threads.
        let columns: Vec<_> = features.par_iter().zip(positions).with_min_len(at_once).map(prepare).collect();
        Ok(Self { features, columns: columns.into_iter().collect::<Result<_>>()?, rows: batch.rows() })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Replaces the contents of `rows` with these rows of the batch.
    pub fn encode_into(&self, range: Range<usize>, rows: &mut Rows) {
        rows.width = self.features.len();
        rows.values.resize(range.len() * rows.width, Value::MISSING);
        self.fill(range.start, &mut rows.values);
    }

    /// Just one row.
    pub fn encode_row(&self, row: usize) -> Rows {
        let mut rows = Rows::new(self.features.len());
        self.encode_into(row..row + 1, &mut rows);
        rows
    }

    /// Every row.
    pub fn encode(&self) -> Rows {
        let width = self.features.len();
        let mut values = vec![Value::MISSING; self.rows * width];
        values.par_chunks_mut(CHUNK * width).enumerate().for_each(|(chunk, values)| self.fill(chunk * CHUNK, values));
        Rows { values, width }
    }

    /// Every row's value of one feature.
    pub fn column(&self, feature: usize) -> Cow<'_, [Value]> {
        match &self.columns[feature] {
            Prepared::Encoded(values) => values.into(),
            Prepared::Numbers(numbers) => {
                let mut values = vec![Value::MISSING; numbers.len()];
                encode_numbers(&self.features[feature], numbers, &mut values);
                values.into()
            }
        }
    }

    /// At most `count` of these numbers, distinct and ascending: both ends, and the rest spread as a default grid is.
    pub fn spread(numbers: impl Iterator<Item = f64>, count: usize) -> Vec<f64> {
        Distribution::new(numbers).spread(count.max(2))
    }

    /// A numeric feature's value as the batch has it, before any cap; NaN for other features.
    pub fn raw_number(&self, row: usize, feature: usize) -> f64 {
        match &self.columns[feature] {
            Prepared::Numbers(numbers) => numbers[row],
            Prepared::Encoded(_) => f64::NAN,
        }
    }

    fn fill(&self, first_row: usize, values: &mut [Value]) {
        let width = self.features.len();
        let mut encoded = [Value::MISSING; CHUNK];
        dispatch!(Level::new(), _ => for (chunk, values) in values.chunks_mut(CHUNK * width).enumerate() {
            let (first, count) = (first_row + chunk * CHUNK, values.len() / width);
            for (position, (feature, column)) in self.features.iter().zip(&self.columns).enumerate() {
                let column = match column {
                    Prepared::Encoded(column) => &column[first..][..count],
                    Prepared::Numbers(numbers) => {
                        encode_numbers(feature, &numbers[first..][..count], &mut encoded);
                        &encoded[..count]
                    }
                };
                for (row, &value) in values.chunks_exact_mut(width).zip(column) {
                    row[position] = value;
                }
            }
        });
    }
}

impl Value {
    /// A number in the user's units: missing values and special codes are recognised first, then comes the cap.
    #[inline]
    pub fn of_number(feature: &Feature, number: f64) -> Self {
        let mut value = [Self::MISSING];
        encode_numbers(feature, &[number], &mut value);
        value[0]
    }
}

/// In passes without branches, which run in vector lanes.
#[inline(always)]
fn encode_numbers(feature: &Feature, numbers: &[f64], values: &mut [Value]) {
    for (value, &number) in values.iter_mut().zip(numbers) {
        *value = select_unpredictable(number.is_nan(), Value::MISSING, Value::from_height(feature.height(number)));
    }
    for (position, &code) in feature.special.iter().enumerate() {
        for (value, &number) in values.iter_mut().zip(numbers) {
            *value = select_unpredictable(number == code, Value::from_level(1 + position), *value);
        }
    }
}

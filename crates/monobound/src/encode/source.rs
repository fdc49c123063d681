//! A batch's feature columns, checked and ready to encode.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use super::{Labels, Rows, Value, label_key, read_numbers};
use crate::Result;
use crate::data::{Batch, Kind};
use crate::spec::{Feature, Shape};

/// Rows encoded at a time, so that they stay in the cache while each column is written into them.
const CHUNK: usize = 256;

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
            Labels::read(column).map(&feature.name, Value::MISSING, encode).map(Prepared::Encoded)
        };
        let columns = features.iter().zip(positions).map(prepare).collect::<Result<_>>()?;
        Ok(Self { features, columns, rows: batch.rows() })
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

    /// A numeric feature's value as the batch has it, before any cap; NaN for other features.
    pub fn raw_number(&self, row: usize, feature: usize) -> f64 {
        match &self.columns[feature] {
            Prepared::Numbers(numbers) => numbers[row],
            Prepared::Encoded(_) => f64::NAN,
        }
    }

    fn fill(&self, first_row: usize, values: &mut [Value]) {
        for (position, (feature, column)) in self.features.iter().zip(&self.columns).enumerate() {
            let slots = values.chunks_exact_mut(self.features.len()).map(|row| &mut row[position]);
            match column {
                Prepared::Encoded(encoded) => slots.zip(&encoded[first_row..]).for_each(|(slot, value)| *slot = *value),
                Prepared::Numbers(numbers) => {
                    slots
                        .zip(&numbers[first_row..])
                        .for_each(|(slot, &number)| *slot = Value::of_number(feature, number));
                }
            }
        }
    }
}

impl Value {
    /// A number in the user's units: missing values and special codes are recognised first, then comes the cap.
    #[inline]
    pub fn of_number(feature: &Feature, number: f64) -> Self {
        match feature.special.iter().position(|&code| code == number) {
            Some(code) => Self::from_level(1 + code),
            None if number.is_nan() => Self::MISSING,
            None => Self::from_height(feature.height(number)),
        }
    }
}

//! A batch's feature columns, checked and ready to encode.

use std::borrow::Cow;
use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::{Level as SimdWidth, dispatch};
use rayon::prelude::*;

use super::labels::{parse_feature, read_numbers_in};
use super::{Decoded, Distribution, Labels, Lexicon, Profile, Rows, Value};
use crate::data::{Batch, Column, Kind, NO_LABEL, Notation, is_missing};
use crate::spec::{Code, Feature, Formula, Role, Shape, number_in};
use crate::{Error, Result};

/// Rows encoded at a time, so that they stay in the cache while each column is written into them.
const CHUNK: usize = 128;
/// The fewest cells worth a task of their own: fewer take less time to check than another thread takes to wake.
const CELLS_IN_A_TASK: usize = 1 << 13;

/// The features of a batch. Every value has been checked, so encoding cannot fail.
#[derive(Debug)]
pub struct Source<'a> {
    features: &'a [Feature],
    columns: Vec<Prepared<'a>>,
    rows: usize,
}

#[derive(Debug)]
pub(super) enum Prepared<'a> {
    Numbers(Cow<'a, [f64]>),
    Labels {
        values: Vec<Value>,
        /// The cells as the batch has them, and whether each is missing.
        column: Column<'a>,
        is_missing: Vec<bool>,
    },
}

impl<'a> Prepared<'a> {
    pub(super) fn new(
        feature: &Feature,
        profile: &Profile,
        lexicon: &Lexicon,
        notation: &Notation,
        column: Column<'a>,
    ) -> Result<Self> {
        if matches!((feature.kind(), column), (Kind::Number, _) | (Kind::Mixed, Column::Numbers(_))) {
            let numbers = read_numbers_in(notation, &feature.name, column)?;
            let gap = (feature.role == Role::Offset).then(|| numbers.iter().position(|number| number.is_nan()));
            return match gap.flatten() {
                Some(row) => {
                    Err(Error::in_cell(row, &feature.name, "the offset is missing; fill it in, with 0 for none"))
                }
                None => Ok(Self::Numbers(numbers)),
            };
        }
        // Typed text has no words for a missing value, unless it is among numbers.
        let is_typed = matches!((feature.kind(), column), (Kind::Text, Column::Text { .. }));
        let is_label = |text: &str| {
            !notation.names_missing(text) && (is_typed || !is_missing(text) || lexicon.position(text).is_some())
        };
        let labels = Labels::read_by(column, |text| is_label(text).then(|| text.to_owned()));
        let first_word = feature.special.partition_point(|code| code.number().is_some());
        let encode = |label: &str| match lexicon.position(label) {
            position if feature.shape == Shape::Categorical => {
                Ok(Value::from_level(1 + position.unwrap_or(profile.categories.len())))
            }
            Some(grade) if grade < feature.order.len() => Ok(Value::from_height(feature.height(grade as f64))),
            Some(word) => Ok(feature.code_value(first_word + word - feature.order.len())),
            None if feature.order.is_empty() => parse_feature(label).map(|number| Value::of_number(feature, number)),
            None => Err(format!("{label:?} is not in the feature's `order`; correct it, or add it to the spec")),
        };
        let values = labels.map(&feature.name, feature.missing_value(), encode)?;
        Ok(Self::Labels { values, column, is_missing: labels.codes.iter().map(|&code| code == NO_LABEL).collect() })
    }

    pub(super) fn value(&self, feature: &Feature, row: usize) -> Value {
        match self {
            Self::Numbers(numbers) => Value::of_number(feature, numbers[row]),
            Self::Labels { values, .. } => values[row],
        }
    }
}

impl<'a> Source<'a> {
    /// A formula's feature is worked out, except that `points` have a column of their own for one that is monotone.
    pub(super) fn new(
        features: &'a [Feature],
        profiles: &[Profile],
        lexicons: &[Lexicon],
        notation: &Notation,
        batch: &Batch<'a>,
        points: bool,
    ) -> Result<Self> {
        let formula = |at: usize| features[at].formula().filter(|_| !(points && features[at].is_monotone()));
        let prepare = |at: usize| match formula(at) {
            Some(_) => Ok(Prepared::Numbers(Cow::default())),
            None => {
                Prepared::new(&features[at], &profiles[at], &lexicons[at], notation, batch.column(&features[at].name)?)
            }
        };
        let at_once = CELLS_IN_A_TASK / batch.rows().max(1);
        // Gathered before any is refused, so that the error is that of the first feature at any number of threads.
        let columns: Vec<_> = (0..features.len()).into_par_iter().with_min_len(at_once).map(prepare).collect();
        let mut source = Self { features, columns: columns.into_iter().collect::<Result<_>>()?, rows: batch.rows() };
        for (at, formula) in (0..features.len()).filter_map(|at| Some((at, formula(at)?))) {
            source.columns[at] = Prepared::Numbers(source.work_out(formula).into());
        }
        Ok(source)
    }

    fn work_out(&self, formula: &Formula) -> Vec<f64> {
        let number = |values: &mut Vec<Value>, row: usize| {
            formula.reads().for_each(|at| values[at] = self.value(row, at));
            formula.number(self.features, values)
        };
        let rows = (0..self.rows).into_par_iter().with_min_len(CELLS_IN_A_TASK);
        rows.map_init(|| vec![Value::MISSING; self.features.len()], number).collect()
    }

    /// The number of rows.
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// Replaces the contents of `rows` with these rows of the batch.
    pub(crate) fn encode_into(&self, range: Range<usize>, rows: &mut Rows) {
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
            Prepared::Labels { values, .. } => values.into(),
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

    /// One row's value of one feature.
    pub(super) fn value(&self, row: usize, feature: usize) -> Value {
        self.columns[feature].value(&self.features[feature], row)
    }

    /// A value as the batch has it: before any cap, and in its own spelling.
    pub(crate) fn as_written(&self, row: usize, feature: usize) -> Decoded<'a> {
        let declared = &self.features[feature];
        match self.columns[feature] {
            Prepared::Numbers(ref numbers) if numbers[row].is_nan() => Decoded::Missing,
            Prepared::Numbers(ref numbers) => Decoded::Number(numbers[row]),
            Prepared::Labels { ref is_missing, .. } if is_missing[row] => Decoded::Missing,
            Prepared::Labels { column: Column::Numbers(_), ref values, .. } if values[row].is_quantity() => {
                Decoded::Text(&declared.order[declared.number(values[row].height()) as usize])
            }
            Prepared::Labels { column: Column::Numbers(numbers), .. } => Decoded::Number(numbers[row]),
            Prepared::Labels { column: Column::Text { codes, labels } | Column::Cells { codes, labels }, .. } => {
                let text = labels[codes[row] as usize].trim();
                number_in(text).filter(|_| declared.kind() == Kind::Mixed).map_or(Decoded::Text(text), Decoded::Number)
            }
        }
    }

    fn fill(&self, first_row: usize, values: &mut [Value]) {
        let width = self.features.len();
        let mut encoded = [Value::MISSING; CHUNK];
        dispatch!(SimdWidth::new(), _ => for (chunk, values) in values.chunks_mut(CHUNK * width).enumerate() {
            let (first, count) = (first_row + chunk * CHUNK, values.len() / width);
            for (position, (feature, column)) in self.features.iter().zip(&self.columns).enumerate() {
                let column = match column {
                    Prepared::Labels { values, .. } => &values[first..][..count],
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
    pub(crate) fn of_number(feature: &Feature, number: f64) -> Self {
        let mut value = [Self::MISSING];
        encode_numbers(feature, &[number], &mut value);
        value[0]
    }
}

/// In passes without branches, which run in vector lanes.
#[inline(always)]
fn encode_numbers(feature: &Feature, numbers: &[f64], values: &mut [Value]) {
    let missing = feature.missing_value();
    for (value, &number) in values.iter_mut().zip(numbers) {
        *value = select_unpredictable(number.is_nan(), missing, Value::from_height(feature.height(number)));
    }
    for (position, code) in feature.special.iter().map_while(Code::number).enumerate() {
        let encoded = feature.code_value(position);
        for (value, &number) in values.iter_mut().zip(numbers) {
            *value = select_unpredictable(number == code, encoded, *value);
        }
    }
}

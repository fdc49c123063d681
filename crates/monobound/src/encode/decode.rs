//! Encoded values back in the user's terms.

use std::fmt;

use monobound_support::words::digits;
use serde::Serialize;

use super::{Encoder, Rows, Value};
use crate::data::{Kind, NO_LABEL, Series};
use crate::spec::{Feature, Shape};

/// A value as the user would write it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Decoded<'a> {
    /// A missing value.
    Missing,
    /// A quantity, after any cap, or a special code.
    Number(f64),
    /// A category or a grade.
    Text(&'a str),
}

impl Decoded<'_> {
    /// For a person to read: a number has at most this many significant digits.
    pub fn to_digits(self, significant: usize) -> String {
        if let Self::Number(number) = self { digits(number, significant) } else { self.to_string() }
    }
}

impl fmt::Display for Decoded<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => formatter.pad("missing"),
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => formatter.pad(text),
        }
    }
}

impl Encoder {
    /// A feature's value in the user's terms.
    pub fn decode(&self, feature: usize, value: Value) -> Decoded<'_> {
        let (declared, profile) = (&self.spec.features()[feature], &self.profiles[feature]);
        let number = declared.number(value.height());
        match value.level() {
            None if declared.order.is_empty() => Decoded::Number(number),
            None => Decoded::Text(&declared.order[(number.round() as usize).min(declared.order.len() - 1)]),
            Some(0) => Decoded::Missing,
            Some(level) if declared.shape == Shape::Categorical => {
                Decoded::Text(profile.categories.get(level - 1).map_or("(not seen in training)", String::as_str))
            }
            Some(level) => Decoded::Number(declared.special[level - 1]),
        }
    }

    /// Points as one column for each feature, in the user's units and after any cap.
    pub fn columns(&self, points: &Rows) -> Vec<Series> {
        let column = |(at, feature): (usize, &Feature)| {
            let values = points.iter().map(|point| point[at]);
            let code = |position: Option<usize>| position.map_or(NO_LABEL, |position| position as u32);
            if feature.kind() == Kind::Number {
                let number =
                    |value| if let Decoded::Number(number) = self.decode(at, value) { number } else { f64::NAN };
                Series::Numbers(values.map(number).collect())
            } else if feature.order.is_empty() {
                let labels = self.profiles()[at].categories.clone();
                let category = |value: Value| value.level()?.checked_sub(1).filter(|&position| position < labels.len());
                Series::Text { codes: values.map(category).map(code).collect(), labels }
            } else {
                let grade =
                    |value: Value| value.level().is_none().then(|| feature.number(value.height()).round() as usize);
                Series::Text { codes: values.map(grade).map(code).collect(), labels: feature.order.clone() }
            }
        };
        self.spec().features().iter().enumerate().map(column).collect()
    }
}

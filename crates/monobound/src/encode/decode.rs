//! Encoded values back in the user's terms.

use std::fmt;

use serde::Serialize;

use super::{Encoder, Value};
use crate::spec::Shape;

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
}

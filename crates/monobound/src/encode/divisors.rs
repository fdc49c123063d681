//! The signs that a monotone formula's direction is declared for.
//!
//! As a divisor passes zero, a quotient jumps from one end of its range to the other. So `loan / income` would rank a
//! negative income as the safest, though it is worse than the lowest positive one.

use super::{Profile, Value};
use crate::spec::{Expression, Feature};

/// A divisor in the formula of a monotone feature.
#[derive(Clone, Debug)]
pub(crate) struct Divisor {
    pub feature: usize,
    pub expression: Expression,
    /// The sign that it has at the training medians.
    pub sign: f64,
}

impl Divisor {
    /// None is of a feature with `within`, which says where its direction holds.
    pub(super) fn all(features: &[Feature], profiles: &[Profile]) -> Vec<Self> {
        let mut divisors = Vec::new();
        for (at, feature) in features.iter().enumerate() {
            let has_one_direction = feature.is_monotone() && feature.within.iter().all(|end| end.is_infinite());
            let Some(formula) = feature.formula().filter(|_| has_one_direction) else { continue };
            let median = |input: usize| profiles[formula.inputs[input].raw].median.unwrap_or(f64::NAN);
            for expression in formula.expression.divisors() {
                let sign = if expression.value(&median) < 0.0 { -1.0 } else { 1.0 };
                divisors.push(Self { feature: at, expression: expression.clone(), sign });
            }
        }
        divisors
    }

    /// Whether it has the other sign in a row, where the formula has a result.
    pub(super) fn is_reversed(&self, features: &[Feature], row: &[Value]) -> bool {
        features[self.feature].formula().is_some_and(|formula| {
            self.sign * formula.part(&self.expression, features, row) < 0.0 && !formula.number(features, row).is_nan()
        })
    }
}

//! The sign of a formula's slope. A formula is a ratio P / Q of polynomials, so its slope has the sign of P′Q − PQ′.
//!
//! Multiplying out lets parts cancel: the slope of a / (a + b) along a has the sign of b, whatever a is.

use std::collections::BTreeMap;

use super::expression::{Expression, Interval, Operator, extremes};
use crate::limits;

/// Each product of columns, ascending, with its coefficient, which is not zero.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Polynomial(BTreeMap<Vec<usize>, f64>);

impl FromIterator<(Vec<usize>, f64)> for Polynomial {
    fn from_iter<I: IntoIterator<Item = (Vec<usize>, f64)>>(products: I) -> Self {
        let mut sum = BTreeMap::new();
        products.into_iter().for_each(|(columns, coefficient)| *sum.entry(columns).or_insert(0.0) += coefficient);
        sum.retain(|_, coefficient| *coefficient != 0.0);
        Self(sum)
    }
}

impl Polynomial {
    /// One that has the sign of `sign` times the expression's slope along a column. `None` when it grows too long.
    pub(super) fn slope(expression: &Expression, column: usize, sign: f64) -> Option<Self> {
        let [above, below] = Self::ratio(expression)?;
        let slope = above.derivative(column).times(&below)?.plus(-1.0, above.times(&below.derivative(column))?);
        Some(Self::constant(0.0).plus(sign, slope))
    }

    /// Whether it is negative wherever all columns are positive.
    pub(super) fn is_negative(&self) -> bool {
        !self.0.is_empty() && self.0.values().all(|&coefficient| coefficient < 0.0)
    }

    /// Whether it reads no column.
    pub(super) fn is_constant(&self) -> bool {
        self.0.keys().all(Vec::is_empty)
    }

    /// A bound from below, while each column stays in its interval.
    pub(super) fn least(&self, column: &impl Fn(usize) -> Interval) -> f64 {
        let least = |(columns, &coefficient): (&Vec<usize>, &f64)| {
            columns.iter().fold([coefficient; 2], |product, &at| extremes(product, column(at), |a, b| a * b))[0]
        };
        self.0.iter().map(least).sum()
    }

    fn ratio(expression: &Expression) -> Option<[Self; 2]> {
        let (operator, [a, b], [c, d]) = match expression {
            Expression::Number(number) => return Some([Self::constant(*number), Self::constant(1.0)]),
            Expression::Column(at) => return Some([Self::from_iter([(vec![*at], 1.0)]), Self::constant(1.0)]),
            Expression::Operation(operator, sides) => (operator, Self::ratio(&sides[0])?, Self::ratio(&sides[1])?),
        };
        let sign = if *operator == Operator::Subtract { -1.0 } else { 1.0 };
        Some(match operator {
            Operator::Add | Operator::Subtract if b == d => [a.plus(sign, c), b],
            Operator::Add | Operator::Subtract => [a.times(&d)?.plus(sign, c.times(&b)?), b.times(&d)?],
            Operator::Multiply => [a.times(&c)?, b.times(&d)?],
            Operator::Divide => [a.times(&d)?, b.times(&c)?],
        })
    }

    fn constant(number: f64) -> Self {
        Self::from_iter([(Vec::new(), number)])
    }

    fn plus(self, factor: f64, other: Self) -> Self {
        self.0.into_iter().chain(other.0.into_iter().map(|(columns, by)| (columns, factor * by))).collect()
    }

    fn times(&self, other: &Self) -> Option<Self> {
        let product = |(left, a): (&Vec<usize>, &f64), (right, b): (&Vec<usize>, &f64)| {
            let mut columns = [&left[..], right].concat();
            columns.sort_unstable();
            (columns, a * b)
        };
        let products = self.0.iter().flat_map(|left| other.0.iter().map(move |right| product(left, right)));
        (self.0.len() * other.0.len() <= limits::FORMULA_PRODUCTS).then(|| products.collect())
    }

    fn derivative(&self, column: usize) -> Self {
        let without_each = self.0.iter().flat_map(|(columns, &coefficient)| {
            let places = (0..columns.len()).filter(move |&place| columns[place] == column);
            places.map(move |place| ([&columns[..place], &columns[place + 1..]].concat(), coefficient))
        });
        without_each.collect()
    }
}

//! Encoded values back in the user's terms.

use std::fmt;

use indexmap::IndexSet;
use monobound_support::words::digits;
use serde::Serialize;

use super::{Encoder, Rows, Source, Value};
use crate::data::{Kind, NO_LABEL, Series};
use crate::order::Side;
use crate::spec::{Feature, Placement, Shape, Symbol};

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

impl<'a> From<&'a Symbol> for Decoded<'a> {
    fn from(symbol: &'a Symbol) -> Self {
        match symbol {
            Symbol::Number(number) => Self::Number(*number),
            Symbol::Text(text) => Self::Text(text),
        }
    }
}

impl Encoder {
    /// A feature's value in the user's terms. All that lies beyond one end is one value, which is given as the first
    /// code there, if there is one.
    pub fn decode(&self, feature: usize, value: Value) -> Decoded<'_> {
        let (declared, profile) = (&self.spec.features()[feature], &self.profiles[feature]);
        let number = declared.number(value.height());
        match value.level() {
            None if value.is_beyond() => {
                let code = declared.special.iter().find(|code| code.placement.number() == Some(number));
                code.map_or(Decoded::Missing, |code| Decoded::from(&code.value))
            }
            None if declared.order.is_empty() => Decoded::Number(number),
            None => Decoded::Text(&declared.order[(number.round() as usize).min(declared.order.len() - 1)]),
            Some(0) => Decoded::Missing,
            Some(level) if declared.shape == Shape::Categorical => {
                Decoded::Text(profile.categories.get(level - 1).map_or("(not seen in training)", String::as_str))
            }
            Some(level) => Decoded::from(&declared.special[level - 1].value),
        }
    }

    /// The values that the search may move a feature to, from its smallest to its largest.
    pub fn decoded_grid(&self, feature: usize) -> Vec<Decoded<'_>> {
        let value = |&number: &f64| Value::from_height(self.spec.features()[feature].height(number));
        let grid = self.profiles[feature].grid.iter().filter(|_| self.spec.features()[feature].followed().is_none());
        grid.map(|number| self.decode(feature, value(number))).collect()
    }

    /// Points as one column for each declared feature, in the user's units and after any cap.
    pub fn columns(&self, points: &Rows) -> Vec<Series> {
        let column = |(at, feature): (usize, &Feature)| {
            let values = points.iter().map(|point| point[at]);
            if feature.shape != Shape::Categorical {
                return series(feature, values.map(|value| self.decode(at, value)));
            }
            let labels = self.profiles()[at].categories.clone();
            let category = |value: Value| value.level()?.checked_sub(1).filter(|&position| position < labels.len());
            let codes = values.map(|value| category(value).map_or(NO_LABEL, |position| position as u32)).collect();
            Series::Text { codes, labels }
        };
        self.spec().declared_features().iter().enumerate().map(column).collect()
    }

    /// The output columns of a monotone feature, given its value in each row's witness on one side.
    ///
    /// A value that did not move is given as the row has it. Where a witness can move to a missing value, a column of
    /// flags tells that from the empty cell of a row without a witness.
    pub(crate) fn witness_columns(
        &self,
        source: &Source<'_>,
        side: Side,
        position: usize,
        values: impl Iterator<Item = Option<Value>>,
    ) -> Vec<(String, Series)> {
        let feature = &self.spec.features()[position];
        let cell = |row: usize, value: Value| {
            let is_grade = value.is_quantity() && !feature.order.is_empty();
            match value == source.value(row, position) && !is_grade && feature.followed().is_none() {
                true => source.as_written(row, position),
                false => self.decode(position, value),
            }
        };
        let cells: Vec<_> = values.enumerate().map(|(row, value)| Some(cell(row, value?))).collect();
        let column = series(feature, cells.iter().map(|cell| cell.unwrap_or(Decoded::Missing)));
        let flags = |name| (name, Series::Flags(cells.iter().map(|&cell| cell == Some(Decoded::Missing)).collect()));
        let flags = missing_flag(feature, side).map(flags);
        [(format!("{side}:{}", feature.name), column)].into_iter().chain(flags).collect()
    }
}

/// The name of the column that flags the witnesses in which this feature is missing, if it has one.
pub(crate) fn missing_flag(feature: &Feature, side: Side) -> Option<String> {
    (feature.missing != Placement::Apart).then(|| format!("{side}_missing:{}", feature.name))
}

/// A column of a feature that is not categorical. Its grades are the first labels, in their order.
fn series<'a>(feature: &Feature, cells: impl Iterator<Item = Decoded<'a>>) -> Series {
    if feature.kind() == Kind::Number {
        return Series::Numbers(
            cells.map(|cell| if let Decoded::Number(number) = cell { number } else { f64::NAN }).collect(),
        );
    }
    let mut labels: IndexSet<String> = feature.order.iter().cloned().collect();
    let code = |cell: Decoded<'_>| {
        if cell == Decoded::Missing { NO_LABEL } else { labels.insert_full(cell.to_string()).0 as u32 }
    };
    Series::Text { codes: cells.map(code).collect(), labels: labels.into_iter().collect() }
}

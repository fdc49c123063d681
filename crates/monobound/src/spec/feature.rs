//! One checked feature, and the scale on which its values are compared.

use std::collections::HashSet;

use super::{Bins, FeatureDeclaration, Grid, Shape};
use crate::data::Kind;
use crate::label::label_key;
use crate::limits;

/// A feature whose keys agree with each other.
///
/// Numbers are compared as *heights*: capped, and negated for a decreasing feature, so that a greater height never
/// lowers the prediction.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Feature {
    /// The column's name.
    pub name: String,
    /// How the prediction moves as the feature grows.
    pub shape: Shape,
    /// Codes that are not quantities, ascending.
    pub special: Vec<f64>,
    /// Larger values are read as this one. Infinite when there is no cap.
    pub cap: f64,
    /// How the feature is cut into bins, if it is.
    pub bins: Option<Bins>,
    /// The search values, if the user chose them.
    pub grid: Option<Grid>,
    /// The grades from smallest to largest; empty unless the values are text. A grade's number is its position.
    pub order: Vec<String>,
    /// Where the feature is monotone, ends included.
    pub within: [f64; 2],
    /// The reason for the constraint.
    pub why: Option<String>,
}

impl Feature {
    /// Whether the feature is increasing or decreasing.
    pub fn is_monotone(&self) -> bool {
        matches!(self.shape, Shape::Increasing | Shape::Decreasing)
    }

    /// How its column is read.
    pub fn kind(&self) -> Kind {
        if self.shape == Shape::Categorical || !self.order.is_empty() { Kind::Text } else { Kind::Number }
    }

    /// −1 for a decreasing feature, otherwise 1.
    pub fn sign(&self) -> f64 {
        if self.shape == Shape::Decreasing { -1.0 } else { 1.0 }
    }

    /// The height of a number in the user's units.
    pub fn height(&self, number: f64) -> f64 {
        // Adding zero turns −0 into 0, so that equal heights have equal bits.
        self.sign() * number.min(self.cap) + 0.0
    }

    /// The number, in the user's units, that has this height.
    pub fn number(&self, height: f64) -> f64 {
        self.sign() * height + 0.0
    }

    /// The lowest and highest heights of a range in the user's units.
    pub fn heights(&self, [low, high]: [f64; 2]) -> [f64; 2] {
        if self.shape == Shape::Decreasing { [-high, -low] } else { [low, high] }
    }

    /// Whether the declared moves apply to a value of this height. They never do to NaN.
    pub fn can_move(&self, height: f64) -> bool {
        self.is_monotone() && (self.within[0]..=self.within[1]).contains(&self.number(height))
    }

    pub(super) fn new(name: &str, declared: &FeatureDeclaration, shared_special: &[f64]) -> Result<Self, String> {
        check_keys_apply(declared)?;
        let within = match declared.within.as_deref() {
            None => [f64::NEG_INFINITY, f64::INFINITY],
            Some(&[low, high]) => [low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY)],
            Some(_) => return Err("`within` must be [low, high]; write inf or -inf for an open end".into()),
        };
        let mut feature = Self {
            name: name.to_owned(),
            shape: declared.shape,
            special: Vec::new(),
            cap: declared.cap.unwrap_or(f64::INFINITY),
            bins: declared.bins.clone(),
            grid: declared.grid.clone(),
            order: declared.order.iter().flatten().map(|label| label.0.clone()).collect(),
            within,
            why: declared.why.clone(),
        };
        if feature.kind() == Kind::Number {
            feature.special = declared.special.as_deref().unwrap_or(shared_special).to_vec();
            feature.special.sort_by(f64::total_cmp);
            feature.special.dedup();
        }
        check_numbers("special", &feature.special, limits::SPECIAL_CODES)?;
        check_numbers("cap", declared.cap.as_slice(), 1)?;
        require(within[0] < within[1], || format!("`within` must run from low to high; got {within:?}"))?;
        require(!feature.special.contains(&feature.cap), || "its `cap` is also a special code; change one".into())?;
        feature.check_bins()?;
        feature.check_grid()?;
        if declared.order.is_some() {
            feature.check_order()?;
        }
        Ok(feature)
    }

    fn check_bins(&self) -> Result<(), String> {
        let edges = match &self.bins {
            None => return Ok(()),
            Some(Bins::Found { count, .. }) => return check_count("the count of `bins`", *count, limits::BINS),
            Some(Bins::Edges(edges)) => edges,
        };
        check_numbers("bins", edges, limits::BINS - 1)?;
        require(!edges.is_empty() && edges.is_sorted_by(|a, b| a < b), || {
            "`bins` must list at least one edge, in ascending order and without repeats".into()
        })?;
        let [low, high] = self.within;
        require(low.is_infinite() || edges.contains(&low), || {
            format!("a bin straddles the start of `within`; add an edge at {low}")
        })?;
        // `within` includes its end and an edge opens its bin, so the edge has to come just after the end.
        let next = if high.fract() == 0.0 { high + 1.0 } else { high + 1e-3 * high.abs() };
        require(high >= self.cap || edges.iter().any(|&edge| high < edge && edge <= next), || {
            format!("a bin straddles the end of `within`, which includes {high}; add an edge at {next}")
        })
    }

    fn check_grid(&self) -> Result<(), String> {
        let values = match &self.grid {
            None => return Ok(()),
            Some(Grid::Count(count)) => return check_count("`grid`", *count, limits::GRID),
            Some(Grid::Values(values)) => values,
        };
        check_numbers("grid", values, limits::GRID)?;
        require(!values.is_empty(), || "`grid` is empty; list some values, or leave the key out".into())?;
        values.iter().try_for_each(|&value| {
            let refuse = |why: &str| format!("`grid` holds {value}, which is {why}; remove it");
            require(!self.special.contains(&value), || refuse("a special code"))?;
            require(value <= self.cap, || refuse("above `cap`"))?;
            require(self.can_move(self.height(value)), || refuse("outside `within`"))
        })
    }

    fn check_order(&self) -> Result<(), String> {
        check_count("the length of `order`", self.order.len(), limits::GRID)?;
        let mut seen = HashSet::new();
        self.order.iter().try_for_each(|grade| {
            require(!grade.trim().is_empty(), || format!("`order` holds {grade:?}, which is read as a missing value"))?;
            require(seen.insert(label_key(grade)), || {
                format!("`order` holds {grade:?} twice; letter case and surrounding spaces do not tell grades apart")
            })
        })
    }

    /// The first key in which two features of one list differ, though they must not.
    pub(super) fn differs_from(&self, other: &Self) -> Option<&'static str> {
        let keys = [
            ("special", self.special != other.special),
            ("cap", self.cap != other.cap),
            ("bins", self.bins != other.bins),
            ("grid", self.grid != other.grid),
            ("order", self.order != other.order),
            ("within", self.within != other.within),
        ];
        keys.iter().find(|(_, differs)| *differs).map(|(key, _)| *key)
    }
}

/// A key that would have no effect is refused, so that no constraint is silently ignored.
fn check_keys_apply(declared: &FeatureDeclaration) -> Result<(), String> {
    let (kind, allowed): (_, &[_]) = match declared.shape {
        Shape::Categorical => ("a categorical feature", &[]),
        Shape::Free => ("a free feature", &["special", "cap", "bins"]),
        _ if declared.order.is_some() => ("a feature with `order`", &["order"]),
        _ => return Ok(()),
    };
    match declared.keys().find(|key| !allowed.contains(key)) {
        Some(key) => Err(format!("`{key}` does not apply to {kind}; remove it, or change the shape")),
        None => Ok(()),
    }
}

impl FeatureDeclaration {
    /// The keys that are set, other than `shape` and `why`.
    pub(super) fn keys(&self) -> impl Iterator<Item = &'static str> {
        let keys = [
            ("special", self.special.is_some()),
            ("cap", self.cap.is_some()),
            ("bins", self.bins.is_some()),
            ("grid", self.grid.is_some()),
            ("order", self.order.is_some()),
            ("within", self.within.is_some()),
        ];
        keys.into_iter().filter(|(_, set)| *set).map(|(key, _)| key)
    }
}

pub(super) fn check_numbers(key: &str, numbers: &[f64], most: usize) -> Result<(), String> {
    require(numbers.len() <= most, || format!("`{key}` may hold at most {most} numbers; got {}", numbers.len()))?;
    match numbers.iter().find(|number| number.is_nan() || number.abs() > limits::MAGNITUDE) {
        Some(number) => Err(format!("`{key}` takes finite numbers up to {:e}; got {number:e}", limits::MAGNITUDE)),
        None => Ok(()),
    }
}

fn check_count(what: &str, count: usize, most: usize) -> Result<(), String> {
    require((2..=most).contains(&count), || format!("{what} must be from 2 to {most}; got {count}"))
}

pub(super) fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

//! One checked feature, and the scale on which its values are compared.

use std::collections::HashMap;

use super::{
    Action, ActionDeclaration, Bins, Code, FeatureDeclaration, Formula, Grid, Matching, Placement, Shape, Special, Text,
};
use crate::data::Kind;
use crate::label::{label_key, spelling};
use crate::limits;
use crate::value::{BEYOND, Value};

/// Where a feature's value comes from, and what it is for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Role {
    /// A declared feature that is read from its column.
    Column,
    /// A declared feature that is worked out from other columns.
    Formula(Formula),
    /// The column that is added to every prediction.
    Offset,
    /// A column that only formulas read.
    Input,
    /// The column of a feature that has a cap or a floor, without them, as formulas read it.
    Raw,
}

/// A feature whose keys agree with each other.
///
/// Numbers are compared as *heights*: held between the floor and the cap, and negated for a decreasing feature, so that a greater height never
/// lowers the prediction.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Feature {
    /// The column's name.
    pub name: String,
    /// Where its value comes from.
    pub role: Role,
    /// How the prediction moves as the feature grows.
    pub shape: Shape,
    /// Codes that are not quantities: the numbers, ascending, and then the words.
    pub special: Vec<Code>,
    /// Where a missing value lies.
    pub missing: Placement,
    /// When two cells hold the same label, if the user said.
    pub labels: Option<Matching>,
    /// Larger values are read as this one. Infinite when there is no cap.
    pub cap: f64,
    /// Smaller values are read as this one. Infinite when there is no floor.
    pub floor: f64,
    /// How the feature is cut into bins, if it is.
    pub bins: Option<Bins>,
    /// The search values, if the user chose them.
    pub grid: Option<Grid>,
    /// The grades from smallest to largest; empty unless the values are text. A grade's number is its position.
    pub order: Vec<String>,
    /// Where the feature is monotone, ends included.
    pub within: [f64; 2],
    /// How the person can change it, if they can.
    pub action: Option<Action>,
    /// The reason for the constraint.
    pub why: Option<String>,
    /// Its reason code.
    pub code: String,
    /// The wording of that reason, if it has its own.
    pub text: Option<Text>,
}

impl Feature {
    /// Whether the feature is increasing or decreasing.
    pub fn is_monotone(&self) -> bool {
        matches!(self.shape, Shape::Increasing | Shape::Decreasing)
    }

    /// Its formula, if it has one.
    pub(crate) fn formula(&self) -> Option<&Formula> {
        if let Role::Formula(formula) = &self.role { Some(formula) } else { None }
    }

    /// Its formula, if it changes only when that is worked out again, and is never moved by itself.
    pub fn followed(&self) -> Option<&Formula> {
        self.formula().filter(|formula| formula.follows)
    }

    /// Whether it is one of the spec's `[features]`, whose effects are learned.
    pub fn is_declared(&self) -> bool {
        matches!(self.role, Role::Column | Role::Formula(_))
    }

    /// How its column is read.
    pub fn kind(&self) -> Kind {
        if self.shape == Shape::Categorical || !self.order.is_empty() {
            Kind::Text
        } else if self.special.iter().any(|code| code.text().is_some()) {
            Kind::Mixed
        } else {
            Kind::Number
        }
    }

    /// −1 for a decreasing feature, otherwise 1.
    pub fn sign(&self) -> f64 {
        if self.shape == Shape::Decreasing { -1.0 } else { 1.0 }
    }

    /// The height of a number in the user's units.
    pub fn height(&self, number: f64) -> f64 {
        let capped = if number.abs() == BEYOND { number } else { number.min(self.cap).max(self.floor) };
        // Adding zero turns −0 into 0, so that equal heights have equal bits.
        self.sign() * capped + 0.0
    }

    /// What a number that is no special code is encoded as. NaN is a missing value.
    pub(crate) fn value(&self, number: f64) -> Value {
        if number.is_nan() { self.missing_value() } else { Value::from_height(self.height(number)) }
    }

    /// What a missing value is encoded as.
    pub fn missing_value(&self) -> Value {
        self.placed(self.missing).unwrap_or(Value::MISSING)
    }

    /// What the code at this position of [`special`](Self::special) is encoded as.
    pub(crate) fn code_value(&self, position: usize) -> Value {
        self.placed(self.special[position].placement).unwrap_or(Value::from_level(1 + position))
    }

    /// What everything at this end is encoded as.
    pub fn placed(&self, placement: Placement) -> Option<Value> {
        placement.number().map(|number| Value::from_height(self.height(number)))
    }

    /// Whether a missing value or a code lies at this end.
    pub(crate) fn has_end(&self, end: Placement) -> bool {
        self.missing == end || self.special.iter().any(|code| code.placement == end)
    }

    /// Whether one lies at either.
    pub(crate) fn has_ends(&self) -> bool {
        Placement::ENDS.into_iter().any(|end| self.has_end(end))
    }

    pub(crate) fn is_code(&self, number: f64) -> bool {
        self.special.iter().any(|code| code.number() == Some(number))
    }

    /// The number, in the user's units, that has this height.
    pub fn number(&self, height: f64) -> f64 {
        self.sign() * height + 0.0
    }

    /// The lowest and highest heights of a range in the user's units.
    pub(crate) fn heights(&self, [low, high]: [f64; 2]) -> [f64; 2] {
        if self.shape == Shape::Decreasing { [-high, -low] } else { [low, high] }
    }

    /// Whether the declared moves apply to a value of this height. They never do to NaN.
    pub fn can_move(&self, height: f64) -> bool {
        self.is_monotone() && (self.within[0]..=self.within[1]).contains(&self.number(height))
    }

    pub(super) fn new(name: &str, declared: &FeatureDeclaration, shared_special: &Special) -> Result<Self, String> {
        check_keys_apply(declared)?;
        let within = match declared.within.as_deref() {
            None => [f64::NEG_INFINITY, f64::INFINITY],
            Some(&[low, high]) => [low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY)],
            Some(_) => return Err("`within` must be [low, high]; write inf or -inf for an open end".into()),
        };
        let mut feature = Self {
            name: name.to_owned(),
            role: Role::Column,
            shape: declared.shape,
            special: codes(declared, shared_special)?,
            missing: declared.missing.unwrap_or_default(),
            labels: declared.labels,
            cap: declared.cap.unwrap_or(f64::INFINITY),
            floor: declared.floor.unwrap_or(f64::NEG_INFINITY),
            bins: declared.bins.clone(),
            grid: declared.grid.clone(),
            order: declared.order.iter().flatten().map(|label| label.0.clone()).collect(),
            within,
            action: None,
            why: declared.why.clone(),
            code: declared.code.as_ref().map_or(name, |code| &code.0).to_owned(),
            text: declared.text.clone(),
        };
        check_numbers("cap", declared.cap.as_slice(), 1)?;
        check_numbers("floor", declared.floor.as_slice(), 1)?;
        require(feature.floor < feature.cap, || "its `floor` must lie below its `cap`".into())?;
        require(!feature.is_code(feature.floor), || "its `floor` is also a special code; change one".into())?;
        require(within[0] < within[1], || format!("`within` must run from low to high; got {within:?}"))?;
        require(!feature.is_code(feature.cap), || "its `cap` is also a special code; change one".into())?;
        let is_blank = declared.code.as_ref().is_some_and(|code| code.0.trim().is_empty());
        require(!is_blank, || "its `code` is blank; write one, or leave the key out".into())?;
        feature.check_bins()?;
        feature.check_grid()?;
        feature.check_ends()?;
        if declared.order.is_some() {
            check_count("the length of `order`", feature.order.len(), limits::GRID)?;
        }
        feature.check_labels()?;
        feature.text.iter().try_for_each(|text| text.check(&feature))?;
        feature.action = declared.action.as_ref().map_or(Ok(None), |action| action.checked(&feature))?;
        Ok(feature)
    }

    /// A column of numbers that is not under `[features]`.
    pub(super) fn unlisted(name: &str, role: Role, special: &Special) -> Result<Self, String> {
        Ok(Self { role, ..Self::new(name, &Shape::Free.into(), special)? })
    }

    /// The same column, read without a cap, a floor or a direction. It has no action, as it changes with the feature.
    pub(super) fn raw(&self) -> Self {
        Self {
            role: Role::Raw,
            shape: Shape::Free,
            special: self.special.iter().map(|code| Code { placement: Placement::Apart, ..code.clone() }).collect(),
            missing: Placement::Apart,
            cap: f64::INFINITY,
            floor: f64::NEG_INFINITY,
            bins: None,
            grid: None,
            within: [f64::NEG_INFINITY, f64::INFINITY],
            action: None,
            ..self.clone()
        }
    }

    fn check_ends(&self) -> Result<(), String> {
        Placement::ENDS.into_iter().zip(self.within).filter(|&(end, _)| self.has_end(end)).try_for_each(|(end, limit)| {
            require(self.is_monotone(), || {
                format!("\"{end}\" needs a direction to obey; make the feature increasing or decreasing, or write \"apart\"")
            })?;
            require(limit.is_infinite(), || {
                format!("a value that is \"{end}\" lies outside `within`, which stops at {limit}; open that end, or write \"apart\"")
            })
        })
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
        require(low <= self.floor || edges.contains(&low), || {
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
            require(!self.is_code(value), || refuse("a special code"))?;
            require(value <= self.cap, || refuse("above `cap`"))?;
            require(value >= self.floor, || refuse("below `floor`"))?;
            require(self.can_move(self.height(value)), || refuse("outside `within`"))
        })
    }

    /// Grades and codes that are words must all differ.
    fn check_labels(&self) -> Result<(), String> {
        let identity = if self.labels == Some(Matching::Exact) { spelling } else { label_key };
        let grades = self.order.iter().map(|grade| ("order", grade.as_str()));
        let mut seen = HashMap::new();
        grades.chain(self.special.iter().filter_map(|code| Some(("special", code.text()?)))).try_for_each(
            |(key, label)| {
                require(!label.trim().is_empty(), || {
                    format!("`{key}` holds {label:?}, which is read as a missing value")
                })?;
                match seen.insert(identity(label), key) {
                    None => Ok(()),
                    Some(earlier) if earlier != key => {
                        Err(format!("{label:?} is in both `order` and `special`; keep one"))
                    }
                    Some(_) => Err(format!(
                        "`{key}` holds {label:?} twice; spaces do not tell labels apart, nor does letter case unless \
                     labels = \"exact\""
                    )),
                }
            },
        )
    }

    /// The first key in which two features of one list differ, though they must not.
    pub(super) fn differs_from(&self, other: &Self) -> Option<&'static str> {
        let keys = [
            ("special", self.special != other.special),
            ("missing", self.missing != other.missing),
            ("labels", self.labels != other.labels),
            ("cap", self.cap != other.cap),
            ("floor", self.floor != other.floor),
            ("bins", self.bins != other.bins),
            ("grid", self.grid != other.grid),
            ("order", self.order != other.order),
            ("within", self.within != other.within),
        ];
        keys.iter().find(|(_, differs)| *differs).map(|(key, _)| *key)
    }
}

/// The top-level codes are for numeric features only, and are apart in one that has no direction.
fn codes(declared: &FeatureDeclaration, shared: &Special) -> Result<Vec<Code>, String> {
    match (&declared.special, declared.order.is_some() || declared.shape == Shape::Categorical) {
        _ if declared.formula.is_some() => Ok(Vec::new()),
        (Some(own), true) => own.among_grades(),
        (Some(own), false) => own.among_numbers(),
        (None, true) => Ok(Vec::new()),
        (None, false) if declared.shape == Shape::Free => {
            Ok(shared.among_numbers()?.into_iter().map(|code| Code { placement: Placement::Apart, ..code }).collect())
        }
        (None, false) => shared.among_numbers(),
    }
}

/// A key that would have no effect is refused, so that no constraint is silently ignored.
fn check_keys_apply(declared: &FeatureDeclaration) -> Result<(), String> {
    let (kind, allowed): (_, &[_]) = match declared.shape {
        Shape::Categorical => ("a categorical feature", &["labels"]),
        Shape::Free => ("a free feature", &["formula", "special", "missing", "cap", "floor", "bins"]),
        _ if declared.order.is_some() => {
            ("a feature with `order`", &["order", "special", "missing", "labels", "action"])
        }
        _ => (
            "a numeric feature",
            &["formula", "special", "missing", "cap", "floor", "bins", "grid", "within", "action"],
        ),
    };
    require(declared.formula.is_none() || declared.special.is_none(), || {
        "a `formula` gives no codes, so `special` does not apply; declare them for its inputs".into()
    })?;
    match declared.keys().find(|key| !allowed.contains(key)) {
        Some(key) => Err(format!("`{key}` does not apply to {kind}; remove it, or change the shape")),
        None => Ok(()),
    }
}

impl FeatureDeclaration {
    /// The keys that are set, other than those that every feature may have.
    pub(super) fn keys(&self) -> impl Iterator<Item = &'static str> {
        let keys = [
            ("formula", self.formula.is_some()),
            ("special", self.special.is_some()),
            ("missing", self.missing.is_some_and(|missing| missing != Placement::Apart)),
            ("labels", self.labels.is_some()),
            ("cap", self.cap.is_some()),
            ("floor", self.floor.is_some()),
            ("bins", self.bins.is_some()),
            ("grid", self.grid.is_some()),
            ("order", self.order.is_some()),
            ("within", self.within.is_some()),
            ("action", self.action.as_ref().is_some_and(|action| *action != ActionDeclaration::Flag(false))),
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

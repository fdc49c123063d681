//! Features that are worked out from other columns.
//!
//! A formula *follows* its inputs: a search never moves it, but works it out again when they move. There is one
//! exception: a formula that reads no monotone feature, and reads a column that nothing else does. Changing that column
//! could give it any value, so it moves as a plain feature does.

mod expression;
mod polynomial;

pub(crate) use expression::{Expression, Operator};

use super::feature::require;
use super::{Declaration, Feature, Role, Shape, merge_overlapping};
use crate::data::Kind;
use crate::limits;
use crate::value::Value;
use expression::Pole;
use polynomial::Polynomial;

/// A checked formula. Its methods take the spec's features, and rows that have a value for each.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    pub(crate) expression: Expression,
    /// One for each of its columns.
    pub(crate) inputs: Vec<Operand>,
    pub(super) follows: bool,
    /// The monotone features among its inputs.
    pub(super) movers: Vec<usize>,
}

/// A column that a formula reads.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Operand {
    /// Where a row has it.
    pub at: usize,
    /// Where a row has it before its cap and floor; `at` if it has neither.
    pub raw: usize,
    /// For a monotone feature, a polynomial with the sign of the derivative of the formula's height in the feature's.
    slope: Option<Polynomial>,
}

/// Monotone features that formulas join, and those formulas' features.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Linked {
    pub inputs: Vec<usize>,
    pub formulas: Vec<usize>,
}

impl Operand {
    /// In the user's units; NaN for a missing value or a code. One that has not moved is not capped.
    fn number(&self, features: &[Feature], row: &[Value]) -> f64 {
        let (feature, value) = (&features[self.at], row[self.at]);
        match row[self.raw].height() {
            _ if !value.is_quantity() => f64::NAN,
            raw if self.raw != self.at && feature.value(raw) == value => raw,
            _ => feature.number(value.height()),
        }
    }
}

impl Formula {
    /// The names of the columns that a formula's text reads.
    ///
    /// # Errors
    /// [`Error::Spec`](crate::Error::Spec) when it is malformed.
    pub fn columns(text: &str) -> crate::Result<Vec<String>> {
        Ok(Expression::parse(text).map_err(crate::Error::Spec)?.1)
    }

    /// The positions in a row that it reads.
    pub(crate) fn reads(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().flat_map(|input| [input.at, input.raw])
    }

    /// Its result in a row, before any cap; NaN when it is missing.
    pub(crate) fn number(&self, features: &[Feature], row: &[Value]) -> f64 {
        self.part(&self.expression, features, row).clamp(-limits::MAGNITUDE, limits::MAGNITUDE)
    }

    /// The value in a row of a part of its expression.
    pub(crate) fn part(&self, part: &Expression, features: &[Feature], row: &[Value]) -> f64 {
        part.value(&|input| self.inputs[input].number(features, row))
    }

    /// Whether it is proven that, all the way between two rows, its height rises with that of each input which differs.
    /// It is not where a slope may have the other sign, or where the result may turn into a missing value or out of one.
    pub(crate) fn keeps_direction(&self, features: &[Feature], from: &[Value], to: &[Value]) -> bool {
        let ends = |input: &Operand| [from, to].map(|row| input.number(features, row));
        let is_missing = |input: &Operand| ends(input).iter().any(|end| end.is_nan());
        let has_moved = |input: &&Operand| from[input.at] != to[input.at];
        let mut moved = self.inputs.iter().filter(has_moved).peekable();
        if moved.peek().is_none() || self.inputs.iter().any(|input| !has_moved(&input) && is_missing(input)) {
            return true;
        }
        let interval = |input: usize| {
            let [first, second] = ends(&self.inputs[input]);
            [first.min(second), first.max(second)]
        };
        !self.inputs.iter().any(is_missing)
            && match self.expression.over(&interval) {
                Err(pole) => pole == Pole::Everywhere,
                Ok(_) => moved.all(|input| input.slope.as_ref().is_some_and(|slope| slope.least(&interval) >= 0.0)),
            }
    }

    /// In one row, a number with the sign of its height's slope along a monotone input's height.
    pub(crate) fn slope(&self, features: &[Feature], mover: usize, row: &[Value]) -> Option<f64> {
        let slope = self.inputs.iter().find(|input| input.at == mover)?.slope.as_ref()?;
        Some(slope.least(&|input| [self.inputs[input].number(features, row); 2]))
    }

    /// Whether its direction along this feature is not the same in every row.
    pub(crate) fn rests_on_signs(&self, mover: usize) -> bool {
        let has_pole = self.expression.over(&|_| [-1.0, 1.0]).is_err();
        let slope = self.inputs.iter().find(|input| input.at == mover).and_then(|input| input.slope.as_ref());
        slope.is_some_and(|slope| has_pole || !slope.is_constant())
    }
}

/// Gives each declared feature its formula, and appends the other values that those need in a row.
pub(super) fn attach(declared: &Declaration, features: &mut Vec<Feature>) -> Result<(), String> {
    let mut formulas = Vec::new();
    let named = |at: usize, features: &[Feature], problem| format!("feature {:?}: {problem}", features[at].name);
    for (at, keys) in declared.features.values().enumerate() {
        if let Some(text) = &keys.formula {
            formulas.push((at, read(declared, features, at, text).map_err(|problem| named(at, features, problem))?));
        }
    }
    let read_slots = Vec::from_iter(formulas.iter().flat_map(|(_, formula)| &formula.inputs).map(|input| input.at));
    for (at, mut formula) in formulas {
        let is_own = |input: &Operand| {
            features[input.at].role == Role::Input && read_slots.iter().filter(|&&read| read == input.at).count() == 1
        };
        formula.follows = !formula.movers.is_empty() || !formula.inputs.iter().any(is_own);
        check_moves(declared, features, at, &formula).map_err(|problem| named(at, features, problem))?;
        features[at].role = Role::Formula(formula);
    }
    Ok(())
}

fn read(declared: &Declaration, features: &mut Vec<Feature>, own: usize, text: &str) -> Result<Formula, String> {
    let (expression, names) = Expression::parse(text)?;
    let (mut inputs, mut movers) = (Vec::new(), Vec::new());
    for (column, name) in names.iter().enumerate() {
        let refuse = |why: &str| format!("`formula` reads {name:?}, which {why}");
        require(*name != declared.target, || refuse("is the target; take it out"))?;
        require(declared.features.get(name).is_none_or(|keys| keys.formula.is_none()), || {
            refuse("is a formula's feature; use the data's own columns, and give each formula a name of its own")
        })?;
        let at = match features.iter().position(|feature| feature.name == *name) {
            Some(at) => at,
            None => place(features, Feature::unlisted(name, Role::Input, &declared.special)?),
        };
        let input = features[at].clone();
        require(input.kind() != Kind::Text, || refuse("holds labels and not quantities; take it out"))?;
        let raw = if input.cap.is_finite() || input.floor.is_finite() { place(features, input.raw()) } else { at };
        let slope = input.is_monotone().then(|| slope(&expression, column, &features[own], &input)).transpose()?;
        movers.extend(slope.is_some().then_some(at));
        inputs.push(Operand { at, raw, slope });
    }
    Ok(Formula { expression, inputs, follows: true, movers })
}

/// Its position among the features, to which it is added if it is new.
fn place(features: &mut Vec<Feature>, feature: Feature) -> usize {
    features.iter().position(|other| *other == feature).unwrap_or_else(|| {
        features.push(feature);
        features.len() - 1
    })
}

fn slope(expression: &Expression, column: usize, own: &Feature, input: &Feature) -> Result<Polynomial, String> {
    let (name, shape) = (&input.name, input.shape);
    let slope = Polynomial::slope(expression, column, own.sign() * input.sign()).ok_or_else(|| {
        let most = limits::FORMULA_PRODUCTS;
        format!("`formula` multiplies out to over {most} products, too many to check its direction; simplify it")
    })?;
    let other = if own.shape == Shape::Decreasing { Shape::Increasing } else { Shape::Decreasing };
    require(own.is_monotone(), || {
        let due = if slope.is_negative() { other } else { Shape::Increasing };
        format!(
            "it is free, so it could undo the direction of its input {name:?}, which is {shape}; make it {due}, or make \
             {name:?} free"
        )
    })?;
    require(!slope.is_negative(), || {
        let movement = if own.sign() * input.sign() > 0.0 { "falls" } else { "rises" };
        format!(
            "it is {} and {movement} as {name:?} grows, which contradicts {name:?} being {shape}; make it {other}, or \
             change the shape of {name:?}",
            own.shape
        )
    })?;
    Ok(slope)
}

/// Refuses an input that is in a list, and keys such as `grid` on a formula that never moves by itself.
fn check_moves(declared: &Declaration, features: &[Feature], own: usize, formula: &Formula) -> Result<(), String> {
    let is_listed =
        |at: usize| declared.strong.iter().chain(&declared.weak).any(|list| list.contains(&features[at].name));
    if let Some(&mover) = formula.movers.iter().find(|&&mover| is_listed(mover)) {
        return Err(format!(
            "`formula` reads {:?}, which is in a list, and a move within the list could take the formula either way; \
             take it out of one of them",
            features[mover].name
        ));
    }
    let keys = declared.features[own].keys().filter(|key| ["grid", "within", "action"].contains(key));
    match keys.map(|key| format!("`{key}`")).chain(is_listed(own).then(|| "a list".into())).next() {
        Some(what) if formula.follows => {
            Err(format!("it moves only as its inputs do, so {what} does not apply to it; remove that"))
        }
        _ => Ok(()),
    }
}

/// The sets of monotone features that formulas join.
pub(super) fn linked(features: &[Feature]) -> Vec<Linked> {
    let movers = |at: usize| features[at].formula().map_or(&[][..], |formula| &formula.movers);
    let sets = (0..features.len()).map(|at| movers(at).to_vec()).filter(|movers| !movers.is_empty());
    let with_formulas = |inputs: Vec<usize>| {
        let formulas =
            (0..features.len()).filter(|&at| movers(at).iter().any(|mover| inputs.contains(mover))).collect();
        Linked { inputs, formulas }
    };
    merge_overlapping(sets).into_iter().map(with_formulas).collect()
}

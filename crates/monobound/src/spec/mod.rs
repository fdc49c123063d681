//! What the user knows, checked once into a type that cannot be invalid.

mod action;
mod codes;
mod declaration;
mod feature;
mod formula;
pub(crate) mod group;
mod lists;
mod outcome;
mod text;

use std::borrow::Cow;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use action::{Action, ActionDeclaration};
pub(crate) use codes::number_in;
pub use codes::{Code, Placement, Special, Symbol};
pub use declaration::{
    Adverse, BinMethod, Bins, Declaration, FamilyName, FeatureDeclaration, Grid, Interactions, Label, Matching, Shape,
    Task, TreeChoice,
};
use feature::require;
pub use feature::{Feature, Role};
pub use formula::Formula;
pub(crate) use formula::{Expression, Linked, Operator};
pub(crate) use group::{Group, Relation, merge_overlapping};
pub use text::Text;

use crate::data::Kind;
use crate::family::Family;
use crate::value::{Rows, Value};
use crate::{Error, Result, limits};

/// A [`Declaration`] that makes sense. Parse one from TOML with [`str::parse`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Declaration", into = "Declaration")]
pub struct Spec {
    declared: Declaration,
    features: Vec<Feature>,
    groups: Vec<Group>,
    linked: Vec<Linked>,
    groves: Vec<Vec<usize>>,
    pairs: Option<Vec<[usize; 2]>>,
}

impl Spec {
    /// Checks a declaration.
    ///
    /// # Errors
    /// [`Error::Spec`] when its keys contradict each other or pass one of the [`limits`].
    pub fn new(declared: Declaration) -> Result<Self> {
        Self::check(declared).map_err(Error::Spec)
    }

    /// Opens a spec file.
    ///
    /// # Errors
    /// [`Error::Io`] when it cannot be read, and [`Error::Spec`] when it is malformed or contradicts itself.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        crate::text::read(path.as_ref())?.parse()
    }

    fn check(declared: Declaration) -> std::result::Result<Self, String> {
        let count = declared.features.len();
        require((1..=limits::FEATURES).contains(&count), || {
            format!("[features] must list from 1 to {} features; got {count}", limits::FEATURES)
        })?;
        outcome::check(&declared)?;
        declared.special.among_numbers()?;
        let feature = |(name, keys): (&String, _)| {
            Feature::new(name, keys, &declared.special).map_err(|problem| format!("feature {name:?}: {problem}"))
        };
        let offset = declared.offset.iter().map(|name| Feature::unlisted(name, Role::Offset, &Special::default()));
        let features = declared.features.iter().map(feature).chain(offset);
        let mut features = features.collect::<std::result::Result<Vec<_>, _>>()?;
        formula::attach(&declared, &mut features)?;
        let linked = formula::linked(&features);
        let groups = lists::groups(&declared, &features)?;
        let groves = lists::groves(&declared, &groups)?;
        let pairs = lists::pairs(&declared)?;
        Ok(Self { declared, features, groups, linked, groves, pairs })
    }

    /// The keys as the user wrote them.
    pub fn declared(&self) -> &Declaration {
        &self.declared
    }

    /// What kind of target is predicted.
    pub(crate) fn task(&self) -> Task {
        self.declared.task
    }

    /// The distribution of the target, with its link.
    pub fn family(&self) -> Family {
        outcome::family(&self.declared)
    }

    /// All that an encoded row holds: the declared features in order, any offset, and then what only formulas read.
    /// Everywhere else a feature is its position here.
    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    /// The first of the [`features`](Self::features): those whose effects are learned.
    pub fn declared_features(&self) -> &[Feature] {
        &self.features[..self.declared.features.len()]
    }

    /// Those and any offset: all that a prediction is put down to.
    pub fn predictors(&self) -> &[Feature] {
        &self.features[..self.declared.features.len() + usize::from(self.offset().is_some())]
    }

    /// The position of the offset, if there is one.
    pub fn offset(&self) -> Option<usize> {
        self.declared.offset.as_ref().map(|_| self.declared.features.len())
    }

    /// One feature for each column that scoring reads.
    pub fn columns(&self) -> impl Iterator<Item = &Feature> + Clone {
        self.features.iter().filter(|feature| !matches!(feature.role, Role::Formula(_) | Role::Raw))
    }

    /// The sets of monotone features that formulas join.
    pub(crate) fn linked(&self) -> &[Linked] {
        &self.linked
    }

    /// The features whose declared moves change this one: itself, or the monotone inputs that it follows.
    pub(crate) fn movers<'a>(&'a self, feature: &'a usize) -> &'a [usize] {
        match self.features[*feature].followed() {
            Some(formula) => &formula.movers,
            None if self.features[*feature].is_monotone() => std::slice::from_ref(feature),
            None => &[],
        }
    }

    /// Works out a row's formulas again, after its monotone features have moved.
    pub fn follow(&self, row: &mut [Value]) {
        for &at in self.linked.iter().flat_map(|linked| &linked.formulas) {
            row[at] = self.followed_value(at, row);
        }
    }

    /// Gives a monotone feature another quantity, as if the table had it, and has the formulas follow.
    pub(crate) fn change(&self, row: &mut [Value], at: usize, number: f64) {
        row[at] = self.features[at].value(number);
        for (value, other) in row.iter_mut().zip(&self.features).skip(self.declared.features.len()) {
            if other.role == Role::Raw && other.name == self.features[at].name {
                *value = other.value(number);
            }
        }
        self.follow(row);
    }

    /// As [`follow`](Self::follow), for many rows.
    pub fn following<'a>(&self, rows: &'a Rows) -> Cow<'a, Rows> {
        let mut followed = Cow::Borrowed(rows);
        if !self.linked.is_empty() {
            followed.to_mut().values.chunks_exact_mut(rows.width).for_each(|row| self.follow(row));
        }
        followed
    }

    /// The value that a feature has in a row once it has [followed](Self::follow) its inputs.
    pub(crate) fn followed_value(&self, at: usize, row: &[Value]) -> Value {
        let feature = &self.features[at];
        feature.followed().map_or(row[at], |formula| feature.value(formula.number(&self.features, row)))
    }

    /// Whether a move between two rows takes each formula the way that its inputs go. That can rest on signs, as in a
    /// quotient, and where it is not so the model need not be monotone.
    pub fn keeps_directions(&self, from: &[Value], to: &[Value]) -> bool {
        self.linked.iter().flat_map(|linked| &linked.formulas).all(|&at| self.keeps_direction(at, from, to))
    }

    /// The same for the formula of one feature.
    pub(crate) fn keeps_direction(&self, at: usize, from: &[Value], to: &[Value]) -> bool {
        self.features[at].followed().is_none_or(|formula| formula.keeps_direction(&self.features, from, to))
    }

    /// The wording of a feature's reason where no table of its own gives one: its own sentence, or that of another
    /// feature with its code, or else its name.
    pub fn wording<'a>(&'a self, feature: &'a Feature) -> &'a str {
        let alike = self.features().iter().filter(|other| other.code == feature.code);
        let plain = |feature: &'a Feature| if let Some(Text::Plain(text)) = &feature.text { Some(text) } else { None };
        [feature].into_iter().chain(alike).find_map(plain).unwrap_or(&feature.name)
    }

    /// Gives the features these codes, in order. What was declared stays as it is.
    pub(crate) fn set_reason_codes(&mut self, codes: impl Iterator<Item = String>) {
        self.features.iter_mut().zip(codes).for_each(|(feature, code)| feature.code = code);
    }

    /// The monotone features, each in one group. The declared order is the product of the groups' orders.
    pub(crate) fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// The group of a monotone feature.
    pub(crate) fn group_of(&self, feature: usize) -> Option<&Group> {
        self.groups.iter().find(|group| group.features().contains(&feature))
    }

    /// Sets of features that may interact, each with the whole of every list that it touches.
    pub(crate) fn groves(&self) -> &[Vec<usize>] {
        &self.groves
    }

    /// The pairs of features that `interactions` lists; `None` when the fit is to find them.
    pub(crate) fn pairs(&self) -> Option<&[[usize; 2]]> {
        self.pairs.as_deref()
    }

    /// Whether the fit is to try trees.
    pub(crate) fn tries_trees(&self) -> bool {
        self.declared.trees.map_or(self.pairs.is_none(), |trees| trees == TreeChoice::Auto)
    }

    /// The columns that scoring reads.
    pub fn feature_columns(&self) -> Vec<(String, Kind)> {
        self.columns().map(|feature| (feature.name.clone(), feature.kind())).collect()
    }

    /// The columns that fitting reads: the features, the target, and those that say how much each row counts.
    pub fn training_columns(&self) -> Vec<(String, Kind)> {
        let target = if self.task() == Task::Classification { Kind::Text } else { Kind::Number };
        let mut columns = self.feature_columns();
        columns.push((self.declared.target.clone(), target));
        for (_, name, kind) in outcome::columns(&self.declared) {
            if columns.iter().all(|(other, _)| other != name) {
                columns.push((name.clone(), kind));
            }
        }
        columns
    }
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(toml::from_str(text).map_err(|error| Error::Spec(error.to_string().trim_end().to_owned()))?)
    }
}

impl TryFrom<Declaration> for Spec {
    type Error = Error;

    fn try_from(declared: Declaration) -> Result<Self> {
        Self::new(declared)
    }
}

impl From<Spec> for Declaration {
    fn from(spec: Spec) -> Self {
        spec.declared
    }
}

//! What the user knows, checked once into a type that cannot be invalid.

mod codes;
mod declaration;
mod feature;
pub(crate) mod group;
mod lists;
mod outcome;
mod pairs;
mod text;

use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub(crate) use codes::number_in;
pub use codes::{Code, Placement, Special, Symbol};
pub use declaration::{
    Adverse, BinMethod, Bins, Declaration, FamilyName, FeatureDeclaration, Grid, Interactions, Label, Matching, Shape,
    Task, TreeChoice,
};
pub use feature::Feature;
use feature::require;
pub(crate) use group::{Group, Relation, merge_overlapping};
pub use text::Text;

use crate::data::Kind;
use crate::family::Family;
use crate::{Error, Result, limits};

/// A [`Declaration`] that makes sense. Parse one from TOML with [`str::parse`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Declaration", into = "Declaration")]
pub struct Spec {
    declared: Declaration,
    features: Vec<Feature>,
    groups: Vec<Group>,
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
        let features = declared.features.iter().map(feature).collect::<std::result::Result<Vec<_>, _>>()?;
        let groups = lists::groups(&declared, &features)?;
        let groves = lists::groves(&declared, &groups)?;
        let pairs = pairs::listed(&declared)?;
        Ok(Self { declared, features, groups, groves, pairs })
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

    /// The features, in the order declared. Everywhere else a feature is its position here.
    pub fn features(&self) -> &[Feature] {
        &self.features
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
        self.features.iter().map(|feature| (feature.name.clone(), feature.kind())).collect()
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

//! What a model is, for a person or as JSON.

use std::fmt;

use indexmap::IndexMap;
use monobound_support::words::{digits, list, rounded};
use serde::Serialize;

use crate::data::Notation;
use crate::encode::{Decoded, Value, is_beyond};
use crate::ensemble::{Additive, Ensemble, Mean, Policy, Training, Trees};
use crate::family::{Family, Link};
use crate::model::{FORMAT, Model, Recalibration};
use crate::spec::{Placement, Shape, Task};

/// A model's facts, in the user's units. It serialises as `inspect --json`, and displays as `inspect`.
#[derive(Clone, Debug, Serialize)]
pub struct Overview<'a> {
    format: u64,
    fingerprint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    recalibration: Option<&'a Recalibration>,
    target: &'a str,
    task: Task,
    family: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    power: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exposure: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base_rate: Option<f64>,
    mean: Mean,
    #[serde(skip_serializing_if = "Option::is_none")]
    trees: Option<Trees>,
    members: usize,
    epsilon: f64,
    tolerance: f64,
    policy: Policy,
    policy_fingerprint: String,
    #[serde(flatten)]
    training: &'a Training,
    /// The form error, and the link on whose scale it then is.
    #[serde(skip)]
    form_error: (f64, Link),
    #[serde(skip_serializing_if = "Notation::is_plain")]
    notation: &'a Notation,
    strong: &'a [Vec<String>],
    weak: &'a [Vec<String>],
    groves: &'a [Vec<String>],
    /// The pairs of features that do interact.
    interactions: Vec<[&'a str; 2]>,
    features: IndexMap<&'a str, FeatureOverview<'a>>,
}

#[derive(Clone, Debug, Serialize)]
struct FeatureOverview<'a> {
    shape: Shape,
    #[serde(skip_serializing_if = "Option::is_none")]
    formula: Option<&'a str>,
    /// Whether the training data show it to matter.
    #[serde(skip_serializing_if = "Option::is_none")]
    matters: Option<bool>,
    range: Option<[Decoded<'a>; 2]>,
    /// The open intervals of the range that training does not cover.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    holes: &'a [[f64; 2]],
    /// The categories, special codes and missing value (`null`) that training saw.
    levels: Vec<Decoded<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    grid: Option<Vec<Decoded<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    edges: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<&'a str>,
}

impl Model {
    /// The model's facts.
    pub fn overview(&self) -> Overview<'_> {
        let (encoder, declared) = (self.encoder(), self.spec().declared());
        let features = self.spec().declared_features().iter().zip(encoder.profiles()).enumerate().map(
            |(at, (feature, profile))| {
                let decode = |number| encoder.decode(at, Value::from_height(feature.height(number)));
                let seen = (0..profile.level_rows.len()).filter(|&level| profile.level_rows[level] > 0);
                let ends = Placement::ENDS.into_iter().zip(profile.beyond_rows).filter(|&(_, rows)| rows > 0);
                let seen = seen.map(Value::from_level).chain(ends.filter_map(|(end, _)| feature.placed(end)));
                let overview = FeatureOverview {
                    shape: feature.shape,
                    formula: declared.features[at].formula.as_deref(),
                    matters: self.training().matters(&feature.name),
                    range: profile.range.map(|range| range.map(decode)),
                    holes: &profile.holes,
                    levels: seen.map(|value| encoder.decode(at, value)).collect(),
                    grid: feature.is_monotone().then(|| encoder.decoded_grid(at)),
                    edges: profile.edges.iter().copied().filter(|&edge| !is_beyond(edge)).collect(),
                    why: feature.why.as_deref(),
                };
                (feature.name.as_str(), overview)
            },
        );
        let policy = Policy::of(self);
        Overview {
            format: FORMAT,
            fingerprint: self.fingerprint(),
            recalibration: self.recalibration(),
            target: &declared.target,
            task: declared.task,
            family: self.spec().family().name(),
            power: if let Family::Tweedie { power } = self.spec().family() { Some(power) } else { None },
            exposure: declared.exposure.as_deref(),
            offset: declared.offset.as_deref(),
            base_rate: declared.base_rate,
            mean: self.mean(),
            trees: self.trees(),
            members: self.members(),
            epsilon: policy.epsilon,
            tolerance: policy.tolerance,
            policy_fingerprint: policy.fingerprint(),
            policy,
            training: self.training(),
            form_error: (self.training().form_error * self.output().link_unit(), self.spec().family().link_kind()),
            notation: encoder.notation(),
            strong: &declared.strong,
            weak: &declared.weak,
            groves: &declared.groves,
            interactions: self
                .interactions()
                .into_iter()
                .map(|pair| pair.map(|at| self.spec().features()[at].name.as_str()))
                .collect(),
            features: features.collect(),
        }
    }
}

impl fmt::Display for Overview<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Training { recipe, seed, rows, labels, .. } = self.training;
        let predicted = match labels {
            Some([_, positive]) => format!("the probability that {} is {positive}", self.target),
            None => format!("the expected {}", self.target),
        };
        write!(formatter, "Predicts {predicted}")?;
        self.exposure.iter().try_for_each(|exposure| write!(formatter, " for one unit of {exposure}"))?;
        self.offset.iter().try_for_each(|offset| write!(formatter, ", with the offset {offset}"))?;
        self.base_rate.iter().try_for_each(|rate| write!(formatter, ", at a base rate of {rate}"))?;
        if self.task == Task::Regression && self.family != Family::Normal.name() {
            write!(formatter, ", in the {} family", self.family)?;
        }
        writeln!(formatter, ".")?;
        writeln!(
            formatter,
            "{} members, fitted to {rows} rows by the {recipe} recipe with seed {seed}.",
            self.members
        )?;
        match self.mean {
            Mean::Central => writeln!(formatter, "One central model predicts, and the members give the doubt.")?,
            Mean::Average => writeln!(formatter, "The prediction is the members' average.")?,
        }
        self.trees.iter().try_for_each(|trees| writeln!(formatter, "{trees}"))?;
        if let (error @ f64::MIN_POSITIVE.., link) = self.form_error {
            let error = digits(rounded(error, 2), 2);
            writeln!(formatter, "Intervals allow for a form error of {error} in {}.", link.units())?;
        }
        if !self.notation.missing.is_empty() {
            writeln!(formatter, "Also read as missing: {}.", self.notation.missing.join(", "))?;
        }
        if self.notation.percent_points {
            writeln!(formatter, "In a file, 12% is read as 12.")?;
        }
        writeln!(formatter, "Format {}, fingerprint {}.", self.format, self.fingerprint)?;
        self.recalibration.iter().try_for_each(|recalibration| writeln!(formatter, "{recalibration}"))?;
        writeln!(formatter, "Policy {}: {}.", self.policy_fingerprint, self.policy)?;
        self.policy.promised.iter().try_for_each(|promise| writeln!(formatter, "Promise: {promise}"))?;
        writeln!(formatter)?;
        let width = self.features.keys().map(|name| name.chars().count()).max().unwrap_or(0);
        for (name, feature) in &self.features {
            writeln!(formatter, "{name:<width$}  {:<11}  {feature}", feature.shape)?;
        }
        if self.training.matter.is_some() {
            write!(
                formatter,
                "\n{}",
                relevance(self.features.iter().map(|(name, it)| (*name, it.matters == Some(true))))
            )?;
        }
        for (kind, lists) in [("Strong", self.strong), ("Weak", self.weak)] {
            lists.iter().try_for_each(|list| write!(formatter, "\n{kind}: {}", list.join(" outranks ")))?;
        }
        self.groves.iter().try_for_each(|grove| write!(formatter, "\nMay interact: {}", grove.join(", ")))?;
        self.interactions
            .iter()
            .try_for_each(|[first, second]| write!(formatter, "\nInteracts: {first} with {second}"))?;
        write!(formatter, "\n\"Increasing\" means that {predicted} never falls as the feature grows.")
    }
}

/// A sentence or two on which of these features matter.
#[doc(hidden)]
pub fn relevance<'a>(features: impl Iterator<Item = (&'a str, bool)>) -> String {
    let (shown, others): (Vec<_>, Vec<_>) = features.partition(|&(_, matters)| matters);
    let sentence = |start: &str, features: Vec<(&str, bool)>| {
        (!features.is_empty()).then(|| format!("{start} {}.", list(features.into_iter().map(|(name, _)| name))))
    };
    let shown = sentence("Given the other features, the training data show an effect of", shown);
    let start = if shown.is_some() {
        "They show none of"
    } else {
        "Given the other features, the training data show no effect of"
    };
    Vec::from_iter(shown.into_iter().chain(sentence(start, others))).join(" ")
}

impl fmt::Display for FeatureOverview<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 6;
        self.formula.iter().try_for_each(|formula| write!(formatter, "= {formula}; "))?;
        let range = self.range.iter().map(|[low, high]| format!("{low} to {high}"));
        let levels = self.levels.iter().take(SHOWN).map(Decoded::to_string);
        let more = (self.levels.len() > SHOWN).then(|| format!("and {} more", self.levels.len() - SHOWN));
        formatter.write_str(&range.chain(levels).chain(more).collect::<Vec<_>>().join(", "))?;
        if !self.holes.is_empty() {
            let holes = self.holes.iter().take(SHOWN).map(|[low, high]| format!("from {low} to {high}"));
            let more = (self.holes.len() > SHOWN).then(|| format!("in {} more gaps", self.holes.len() - SHOWN));
            write!(formatter, "; no data {}", list(holes.chain(more)))?;
        }
        self.grid
            .iter()
            .filter(|grid| !grid.is_empty())
            .try_for_each(|grid| write!(formatter, "; {} search values", grid.len()))
    }
}

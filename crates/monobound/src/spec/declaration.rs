//! The spec as the user writes it, before any check.

use std::fmt;

use indexmap::IndexMap;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};

use super::{ActionDeclaration, Placement, Special, Text};
use crate::choice::choice;

choice! {
    /// What kind of target is predicted.
    Task, "task" {
        /// The probability of one of two labels.
        Classification = "classification",
        /// The expected value of a number.
        Regression = "regression",
    }
}

choice! {
    /// The [`Family`](crate::Family) of a regression.
    FamilyName, "family" {
        /// Any quantity, with effects that add.
        Normal = "normal",
        /// Counts, with effects that multiply.
        Poisson = "poisson",
        /// Positive amounts, with effects that multiply.
        Gamma = "gamma",
        /// Amounts that are often zero, with effects that multiply.
        Tweedie = "tweedie",
        /// Shares from 0 to 1, with effects that add in log odds.
        Fractional = "fractional",
    }
}

choice! {
    /// The side of the prediction that is bad for the person.
    Adverse, "adverse" {
        /// A higher prediction is worse, as for a default.
        High = "high",
        /// A lower prediction is worse, as for a repayment.
        Low = "low",
    }
}

impl Adverse {
    /// 1 for `High` and −1 for `Low`: a prediction times this is greater where it is worse.
    pub fn sign(self) -> f64 {
        if self == Self::High { 1.0 } else { -1.0 }
    }
}

choice! {
    /// How the predicted value moves as a feature grows.
    Shape, "shape" {
        /// Any way.
        Free = "free",
        /// It never falls.
        Increasing = "increasing",
        /// It never rises.
        Decreasing = "decreasing",
        /// The values are labels without an order.
        Categorical = "categorical",
    }
}

choice! {
    /// How bin edges are found from the training data.
    BinMethod, "method" {
        /// Equal numbers of rows.
        Quantile = "quantile",
        /// Equal widths.
        Width = "width",
        /// The cuts that best separate the target, by weight of evidence.
        Woe = "woe",
    }
}

choice! {
    /// When two cells hold the same label. Their spacing never counts.
    Matching, "labels" {
        /// Also when they differ in letter case, or as `038` and `38`.
        Loose = "loose",
        /// Only when they are spelled alike.
        Exact = "exact",
    }
}

choice! {
    /// Whether a fit may add trees.
    TreeChoice, "trees" {
        /// Where held-out rows show a clear gain.
        Auto = "auto",
        /// Never.
        None = "none",
    }
}

/// The keys of a spec file. [`Spec::new`](super::Spec::new) checks them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    /// The column to predict.
    pub target: String,
    /// What kind of target it is.
    #[serde(default)]
    pub task: Task,
    /// The distribution of a regression's target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<FamilyName>,
    /// The Tweedie family's power, between 1 and 2. It is 1.5 unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub power: Option<f64>,
    /// Under a log link, a column over which the target is a total. Predictions are for one unit of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exposure: Option<String>,
    /// A column on the scale of the link that is added to every prediction, in fitting and in scoring.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<String>,
    /// The label that is the event. Needed unless the labels are 0/1 or false/true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub positive: Option<Label>,
    /// The side of the prediction that is bad for the person. See [`adverse`](crate::search::Ensemble::adverse).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adverse: Option<Adverse>,
    /// A column of row weights: relative importance, not counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<String>,
    /// A column that says how many cases each row stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<String>,
    /// A column that names the unit, such as a customer, whose rows are not independent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The event's share in the population, when the training rows were sampled by outcome.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_rate: Option<f64>,
    /// Special codes of every numeric feature that lists none of its own.
    #[serde(default, skip_serializing_if = "Special::is_empty")]
    pub special: Special,
    /// Lists, most important first, in which moving an amount to a later feature never raises the prediction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub strong: Vec<Vec<String>>,
    /// Lists, most important first, in which the larger of two values counts more in the earlier feature.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub weak: Vec<Vec<String>>,
    /// Lists of features that may interact.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groves: Vec<Vec<String>>,
    /// Which pairs of features interact, beside those of the groves.
    #[serde(default, skip_serializing_if = "Interactions::is_default")]
    pub interactions: Interactions,
    /// Whether monotone trees may follow the curves and pairs. They may, unless `interactions` is none or a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trees: Option<TreeChoice>,
    /// The features, by column name.
    #[serde(deserialize_with = "shapes_or_tables")]
    pub features: IndexMap<String, FeatureDeclaration>,
}

/// The keys of one feature.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FeatureDeclaration {
    /// How the prediction moves as the feature grows.
    pub shape: Shape,
    /// How it is worked out from other columns, such as `loan / income`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub formula: Option<String>,
    /// Codes that are not quantities. Replaces the top-level list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub special: Option<Special>,
    /// Where a missing value lies. By default it is apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<Placement>,
    /// When two cells hold the same label. By default loosely, but for spellings whose outcomes plainly differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<Matching>,
    /// Larger values are read as this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cap: Option<f64>,
    /// Smaller values are read as this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub floor: Option<f64>,
    /// The model sees only the bin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bins: Option<Bins>,
    /// The values that the search may move the feature to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grid: Option<Grid>,
    /// For a monotone feature whose values are text: the values from smallest to largest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<Vec<Label>>,
    /// The feature is monotone only between these ends. `None` is an open end, as JSON has no infinity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<Vec<Option<f64>>>,
    /// Whether the person can change a monotone feature, and on what terms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<ActionDeclaration>,
    /// The reason for the constraint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// Its reason code. By default that is its name. Features with one code give one reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<Label>,
    /// The wording of that reason, for an applicant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<Text>,
}

impl From<Shape> for FeatureDeclaration {
    fn from(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }
}

/// Which pairs of features get a surface.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[serde(expecting = r#"interactions must be "auto", "none", or a list of pairs such as [["age", "income"]]"#)]
pub enum Interactions {
    /// Those that the data supports.
    #[default]
    Auto,
    /// No pair.
    None,
    /// Exactly these.
    #[serde(untagged)]
    Pairs(Vec<Vec<String>>),
}

impl Interactions {
    fn is_default(&self) -> bool {
        *self == Self::Auto
    }
}

/// How a feature is cut into bins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = r#"bins must be a list of edges, or { method = "width" | "quantile" | "woe", count = N }"#)]
pub enum Bins {
    /// Ascending edges. An edge opens its bin.
    Edges(Vec<f64>),
    /// Edges found from the training data.
    Found {
        /// How they are found.
        method: BinMethod,
        /// The most bins to make.
        count: usize,
    },
}

/// A feature's search values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "grid must be a count, or a list of numbers")]
pub enum Grid {
    /// This many training values, spread over the quantiles.
    Count(usize),
    /// Exactly these.
    Values(Vec<f64>),
}

/// A label, which a spec may write as text, a number or a boolean.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "AnyLabel")]
pub struct Label(pub String);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a label must be text, a number, true or false")]
enum AnyLabel {
    Text(String),
    Whole(i64),
    Number(f64),
    Flag(bool),
}

impl From<AnyLabel> for Label {
    fn from(label: AnyLabel) -> Self {
        Self(match label {
            AnyLabel::Text(text) => text,
            AnyLabel::Whole(number) => number.to_string(),
            AnyLabel::Number(number) => number.to_string(),
            AnyLabel::Flag(flag) => flag.to_string(),
        })
    }
}

/// Reads `name = "shape"` and `name = { … }` alike. An untagged enum would hide which key was wrong, and where.
fn shapes_or_tables<'de, D: Deserializer<'de>>(input: D) -> Result<IndexMap<String, FeatureDeclaration>, D::Error> {
    struct Entry(FeatureDeclaration);
    struct Visitor;

    impl<'de> de::Visitor<'de> for Visitor {
        type Value = FeatureDeclaration;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str(r#"a shape such as "increasing", or a table such as { shape = "increasing" }"#)
        }

        fn visit_str<E: de::Error>(self, shape: &str) -> Result<Self::Value, E> {
            Shape::deserialize(shape.into_deserializer()).map(Into::into)
        }

        fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
            FeatureDeclaration::deserialize(MapAccessDeserializer::new(table))
        }
    }

    impl<'de> Deserialize<'de> for Entry {
        fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
            input.deserialize_any(Visitor).map(Self)
        }
    }

    let entries = IndexMap::<String, Entry>::deserialize(input)?;
    Ok(entries.into_iter().map(|(name, entry)| (name, entry.0)).collect())
}

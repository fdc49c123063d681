//! The wording of a feature's reason.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::feature::require;
use super::{Code, Feature, Shape, number_in};
use crate::label::label_key;

/// The `text` key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[serde(expecting = r#"text must be a sentence, or a table such as { low = "…", high = "…" } or { car = "…" }"#)]
pub enum Text {
    /// For any value.
    Plain(String),
    /// By label, by code, for a `missing` value, or for a quantity that is `low` or `high`.
    Table(IndexMap<String, String>),
}

impl Text {
    /// The keys for a quantity under the median that it is measured against, and for any other.
    pub(crate) const SIDES: [&str; 2] = ["low", "high"];

    /// Refuses a key that no value could have. The categories are not known before the fit.
    pub(super) fn check(&self, feature: &Feature) -> Result<(), String> {
        let Self::Table(table) = self else { return Ok(()) };
        let labels = || feature.order.iter().map(String::as_str).chain(feature.special.iter().filter_map(Code::text));
        let is_known = |key: &str| {
            feature.shape == Shape::Categorical
                || Self::SIDES.contains(&key)
                || labels().chain(["missing"]).any(|label| label_key(label) == label_key(key))
                || number_in(key).is_some_and(|number| feature.is_code(number))
        };
        table.keys().try_for_each(|key| {
            require(is_known(key), || {
                format!("`text` has the key {key:?}; write low, high, missing, or one of its grades or special codes")
            })
        })
    }
}

//! What the person can do about a feature.

use serde::{Deserialize, Serialize};

use super::feature::{check_numbers, require};
use super::{Feature, Symbol};
use crate::label::label_key;

/// The `action` key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "action must be true, or a table such as { limit = 0, step = 100, cost = 0.5 }")]
pub enum ActionDeclaration {
    /// Whether the feature can be changed, with no further terms.
    Flag(bool),
    /// The terms on which it can.
    Terms {
        /// The furthest value: a number, or a grade.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        limit: Option<Symbol>,
        /// Changes are whole multiples of this.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        step: Option<f64>,
        /// The cost of one unit, or of one grade.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cost: Option<f64>,
    },
}

/// How a feature can be changed. A grade's number is its position.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Action {
    /// The furthest value.
    pub limit: Option<f64>,
    /// Changes are whole multiples of this.
    pub step: Option<f64>,
    /// The cost of one unit. Without it, a change costs its shift in training percentiles.
    pub cost: Option<f64>,
}

impl ActionDeclaration {
    pub(super) fn checked(&self, feature: &Feature) -> Result<Option<Action>, String> {
        let Self::Terms { limit, step, cost } = self else {
            return Ok((*self == Self::Flag(true)).then(Action::default));
        };
        let grade = |text: String| {
            let position = feature.order.iter().position(|grade| *grade == text);
            let position = position.or_else(|| feature.order.iter().position(|of| label_key(of) == label_key(&text)));
            position.map(|at| at as f64).ok_or_else(|| format!("its `limit`, {text:?}, is not a grade of its `order`"))
        };
        let limit = limit.as_ref().map(|limit| match (limit, feature.order.is_empty()) {
            (Symbol::Number(number), true) => Ok(*number),
            (Symbol::Text(text), true) => Err(format!("its `limit` must be a number; got {text:?}")),
            (Symbol::Number(number), false) => grade(number.to_string()),
            (Symbol::Text(text), false) => grade(text.clone()),
        });
        let action = Action { limit: limit.transpose()?, step: *step, cost: *cost };
        check_numbers("limit", action.limit.as_slice(), 1)?;
        for (key, number) in [("step", action.step), ("cost", action.cost)] {
            check_numbers(key, number.as_slice(), 1)?;
            require(number.is_none_or(|number| number > 0.0), || format!("its `{key}` must be above 0"))?;
        }
        require(feature.order.is_empty() || step.is_none_or(|step| step.fract() == 0.0), || {
            "its `step` must be a whole number of grades".into()
        })?;
        Ok(Some(action))
    }
}

//! Missing values and special codes: how a spec names them, and where each lies on its feature.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::feature::{check_numbers, require};
use crate::choice::choice;
use crate::limits;
use crate::value::BEYOND;

choice! {
    /// Where a missing value or a special code lies on its feature.
    Placement, "missing" {
        /// Outside the order: it has an effect of its own, and never moves in a search.
        Apart = "apart",
        /// Above every number.
        Largest = "largest",
        /// Below every number.
        Smallest = "smallest",
    }
}

impl Placement {
    /// The two ends, ascending.
    pub const ENDS: [Self; 2] = [Self::Smallest, Self::Largest];

    /// The number that all values at this end are read as.
    pub(crate) fn number(self) -> Option<f64> {
        match self {
            Self::Apart => None,
            Self::Largest => Some(BEYOND),
            Self::Smallest => Some(-BEYOND),
        }
    }
}

/// What a cell holds in place of a quantity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Symbol {
    /// Such as 98.
    Number(f64),
    /// Such as "unknown".
    Text(String),
}

/// The `special` key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[serde(
    expecting = r#"special must be a list of codes, or a table such as { "-7" = "largest", "9.5" = "smallest", none = "apart" }"#
)]
pub enum Special {
    /// Codes that are all apart.
    List(Vec<Symbol>),
    /// Each code with its placement. A key that spells a number is that number.
    Table(IndexMap<String, Placement>),
}

impl Default for Special {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl From<Vec<f64>> for Special {
    fn from(codes: Vec<f64>) -> Self {
        Self::List(codes.into_iter().map(Symbol::Number).collect())
    }
}

/// One special code of a feature.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Code {
    /// What the cell holds.
    pub value: Symbol,
    /// Where it lies.
    pub placement: Placement,
}

impl Code {
    pub(crate) fn number(&self) -> Option<f64> {
        if let Symbol::Number(number) = self.value { Some(number) } else { None }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Symbol::Text(text) = &self.value { Some(text) } else { None }
    }
}

impl Special {
    /// Whether it names no code.
    pub(crate) fn is_empty(&self) -> bool {
        self.listed().is_empty()
    }

    fn listed(&self) -> Vec<Code> {
        match self {
            Self::List(values) => {
                values.iter().map(|value| Code { value: value.clone(), placement: Placement::Apart }).collect()
            }
            Self::Table(table) => {
                table.iter().map(|(text, &placement)| Code { value: Symbol::Text(text.clone()), placement }).collect()
            }
        }
    }

    /// The codes of a numeric feature: its numbers, ascending, and then its words.
    pub(super) fn among_numbers(&self) -> Result<Vec<Code>, String> {
        let mut codes = self.listed();
        for code in &mut codes {
            if let Some(number) = code.text().and_then(number_in) {
                code.value = Symbol::Number(number);
            }
        }
        codes.sort_by(|a, b| {
            let [a, b] = [a, b].map(|code| code.number().unwrap_or(f64::INFINITY));
            a.total_cmp(&b)
        });
        codes.dedup();
        let numbers: Vec<f64> = codes.iter().filter_map(Code::number).collect();
        check_numbers("special", &numbers, limits::SPECIAL_CODES)?;
        require(numbers.windows(2).all(|pair| pair[0] != pair[1]) || matches!(self, Self::List(_)), || {
            "`special` places one number in two ways; keep one".into()
        })?;
        counted(codes)
    }

    /// The codes of a feature with `order`, where a number too is a label.
    pub(super) fn among_grades(&self) -> Result<Vec<Code>, String> {
        let as_text = |code: Code| match code.number() {
            Some(number) => Code { value: Symbol::Text(number.to_string()), ..code },
            None => code,
        };
        counted(self.listed().into_iter().map(as_text).collect())
    }
}

fn counted(codes: Vec<Code>) -> Result<Vec<Code>, String> {
    let (count, most) = (codes.len(), limits::SPECIAL_CODES);
    require(count <= most, || format!("`special` may hold at most {most} codes; got {count}"))?;
    Ok(codes)
}

/// The finite number that a text spells.
pub(crate) fn number_in(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

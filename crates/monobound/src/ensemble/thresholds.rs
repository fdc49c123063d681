//! One cut-off, or two.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::family::{Family, Link};
use crate::{Error, Result};

/// The predictions at which the decision changes. Make one from a number, or two from `[low, high]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Thresholds {
    /// A row is below it, or at or above it.
    One(f64),
    /// A row is below the first, between the two, or at or above the second.
    Two(f64, f64),
}

impl Thresholds {
    /// The low and the high one, which are the same when there is only one.
    pub fn ends(self) -> [f64; 2] {
        match self {
            Self::One(threshold) => [threshold; 2],
            Self::Two(low, high) => [low, high],
        }
    }

    /// The one that is nearer to a prediction.
    pub(crate) fn nearest(self, prediction: f64) -> f64 {
        let [low, high] = self.ends();
        if prediction - low < high - prediction { low } else { high }
    }

    pub(super) fn check(self, family: Family) -> Result<()> {
        let outside = self.ends().into_iter().find(|end| !family.range().contains(end));
        let problem = match (outside, family.link_kind(), self) {
            (Some(end), Link::Logit, _) => {
                let what = if family == Family::Bernoulli { "probability" } else { "share" };
                format!("threshold is a {what}, so it must be from 0 to 1; got {end}")
            }
            (Some(end), Link::Log, _) => format!("threshold must be finite and not negative; got {end}"),
            (Some(end), Link::Identity, _) => format!("threshold must be finite; got {end}"),
            (None, _, Self::Two(low, high)) if low >= high => {
                format!("of two thresholds, the first must be the lower; got {low} and {high}")
            }
            (None, ..) => return Ok(()),
        };
        Err(Error::Option(problem))
    }
}

impl From<f64> for Thresholds {
    fn from(threshold: f64) -> Self {
        Self::One(threshold)
    }
}

impl From<[f64; 2]> for Thresholds {
    fn from([low, high]: [f64; 2]) -> Self {
        Self::Two(low, high)
    }
}

impl FromStr for Thresholds {
    type Err = Error;

    /// `T`, or `LOW,HIGH`.
    fn from_str(text: &str) -> Result<Self> {
        let numbers: Option<Vec<f64>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[threshold]) => Ok(Self::One(threshold)),
            Some(&[low, high]) => Ok(Self::Two(low, high)),
            _ => Err(Error::Option(format!("threshold must be a number, or two as LOW,HIGH; got {text:?}"))),
        }
    }
}

impl fmt::Display for Thresholds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(threshold) => threshold.fmt(formatter),
            Self::Two(low, high) => write!(formatter, "{low} and {high}"),
        }
    }
}

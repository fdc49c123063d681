//! What to work out for each row, and under which policy.

use crate::ensemble::{DecisionRule, Ensemble, Policy, Thresholds};
use crate::search::SearchOptions;
use crate::{Error, Result};

/// What to work out for each row. A part of the policy that is `None`, here or in `search`, is the ensemble's own.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PredictOptions {
    /// Where the decision changes.
    pub thresholds: Option<Thresholds>,
    /// The rule. Another than the ensemble's own brings its default ε, level and tolerance.
    pub rule: Option<DecisionRule>,
    /// The probability that a confident row's interval holds its expected outcome.
    pub level: Option<f64>,
    /// How far a bound may fall short of a threshold and still decide its row, on the scale of the link.
    pub tolerance: Option<f64>,
    /// Stop after means, variances and confidence.
    pub no_bounds: bool,
    /// Search only where that can change a decision. The decisions are the same, and the bounds stay valid.
    pub decide_only: bool,
    /// What counts as confident, and how to search.
    pub search: SearchOptions,
}

impl PredictOptions {
    /// The ensemble's policy with these changes, checked.
    pub(super) fn policy(&self, ensemble: &dyn Ensemble) -> Result<Policy> {
        let own = Policy::of(ensemble);
        let (rule, measure) = (self.rule.unwrap_or(own.rule), own.measure);
        let mut policy = own.switched(ensemble, rule, measure);
        policy.level = self.level.or(policy.level);
        policy.tolerance = self.tolerance.unwrap_or(policy.tolerance);
        policy.thresholds = self.thresholds.or(policy.thresholds);
        policy.promised = policy.promised.take().filter(|promise| promise.search == self.search_in_words());
        if self.decide_only && policy.thresholds.is_none() {
            return Err(Error::Option("deciding only needs a threshold to decide at".into()));
        }
        policy.with_confidence(ensemble, self.search.measure, self.search.epsilon)
    }

    /// The options that decide which witnesses are found.
    pub(crate) fn search_in_words(&self) -> String {
        let SearchOptions { method, pairs, budget, .. } = self.search;
        format!("search {method}, pairs {pairs}, budget {budget}")
    }

    /// The same policy and search, with both bounds for every row.
    pub(crate) fn in_full(&self) -> Self {
        Self { no_bounds: false, decide_only: false, ..self.clone() }
    }
}

//! A bound on the bad outcomes among the approved rows, with the evidence for it.

use std::fmt;

use monobound_support::words::{count, digits};
use serde::{Deserialize, Serialize};

use super::percentage;
use crate::spec::Adverse;

/// What held-out outcomes showed of a [`Policy`](super::Policy), whatever the model. Its `Display` is two sentences.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Promise {
    /// The most that the rate of bad outcomes is among the approved.
    pub rate: f64,
    /// The least probability that the test gives a threshold which keeps the promise, or none.
    pub confidence: f64,
    /// Under `High` the event is the bad outcome, and `below` approves. Under `Low` its absence is, and `above` does.
    pub adverse: Adverse,
    /// The independent cases that were tested.
    pub cases: u64,
    /// Those that the policy approves.
    pub approved: u64,
    /// Those of them with a bad outcome.
    pub bad: u64,
    /// Whether one case was drawn from each group, or each set of copies, so that the rate counts each once.
    pub one_per_group: bool,
    /// The fingerprint of the policy that was tested, without this promise.
    pub(crate) tested: String,
    /// The search that it was tested with. Another may approve other unsure rows.
    pub(crate) search: String,
}

impl fmt::Display for Promise {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = match self.adverse {
            Adverse::High => "below have",
            Adverse::Low => "above lack",
        };
        let [cases, approved, bad] = [self.cases, self.approved, self.bad].map(|cases| count(cases as usize));
        write!(
            formatter,
            "With {} confidence, at most {} of the rows decided {outcome} the event{}, while rows stay like those \
             tested. Of {cases} tested, {approved} were so decided, and {bad} of them did ({}%).",
            percentage(self.confidence),
            percentage(self.rate),
            if self.one_per_group { ", counting each group or set of copies once" } else { "" },
            digits(100.0 * self.bad as f64 / self.approved as f64, 3),
        )
    }
}

//! The one list of findings that the terminal, JSON, Python and the report all show.
//!
//! A warning needs a difference that is both beyond chance and large enough to matter. A pass needs enough rows to
//! have shown one. Whatever has neither is not judged.

mod model;
mod monitoring;
mod outcomes;
mod policy;

use std::fmt;

use monobound_support::words::{digits, fixed, list};
use serde::Serialize;

use super::Evaluation;
use crate::choice::choice;
use crate::family::Family;
use crate::predict::Predictions;
use crate::review::RuleCheck;
use crate::review::evidence::Evidence;

choice! {
    /// What a finding is about.
    Topic, "kind" {
        /// Whether the predictions order the outcomes.
        Ranking = "ranking",
        /// Whether they match them on average.
        Calibration = "calibration",
        /// Whether the outcomes lie within the intervals and bounds, on average.
        Intervals = "intervals",
        /// Whether the approved rows keep the policy's promise.
        Promise = "promise",
        /// Whether each group is predicted rightly, and how it is decided.
        Group = "group",
        /// Whether the rows are like those of training, or of a reference.
        Drift = "drift",
        /// Whether another model does better.
        Comparison = "comparison",
        /// Whether the model obeys its spec.
        Rules = "rules",
        /// Whether these rows suit an evaluation.
        Data = "data",
        /// Whether the policy and the search suit these rows.
        Policy = "policy",
    }
}

choice! {
    /// What a finding comes to, the most pressing first.
    Status, "status" {
        /// Something is wrong, beyond chance and by enough to matter.
        Warning = "warning",
        /// There are too few rows to judge, or no outcomes.
        Unjudged = "unjudged",
        /// There were enough rows to show a fault, and none showed.
        Pass = "pass",
        /// A fact to know, which is neither good nor bad.
        Note = "note",
    }
}

/// One judgement with its grounds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What it is about.
    pub kind: Topic,
    /// What it comes to.
    pub status: Status,
    /// A short sentence, and then its grounds.
    pub text: String,
    /// The length of that first sentence.
    #[serde(skip)]
    headline: usize,
}

impl Finding {
    fn new(kind: Topic, status: Status, headline: impl fmt::Display, grounds: impl fmt::Display) -> Self {
        let headline = headline.to_string();
        Self { kind, status, headline: headline.len(), text: format!("{headline} {grounds}") }
    }

    /// The first sentence, and the rest.
    #[doc(hidden)]
    pub fn parts(&self) -> (&str, &str) {
        self.text.split_at_checked(self.headline).unwrap_or(("", &self.text))
    }
}

/// What the findings are drawn from.
struct Grounds<'a> {
    evaluation: &'a Evaluation,
    predictions: &'a Predictions<'a>,
    evidence: &'a Evidence,
}

impl Grounds<'_> {
    /// A prediction or an outcome: a rate as a percentage.
    fn amount(&self, number: f64) -> String {
        match self.predictions.ensemble.family() {
            Family::Bernoulli => format!("{}%", digits(100.0 * number, 3)),
            _ => fixed(number, self.evaluation.overall.unit),
        }
    }
}

/// The first few, and how many more there are.
fn some_of(items: impl IntoIterator<Item = String>, few: usize) -> Vec<String> {
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() > few + 1 {
        let more = items.drain(few..).count();
        items.push(format!("{more} more"));
    }
    items
}

impl Evaluation {
    pub(super) fn with_findings(
        mut self,
        predictions: &Predictions<'_>,
        evidence: &Evidence,
        checks: &[RuleCheck<'_>],
    ) -> Self {
        let grounds = Grounds { evaluation: &self, predictions, evidence };
        let mut findings = grounds.on_outcomes();
        let compared = grounds.comparison();
        let conclusion = compared.as_ref().map(|finding| finding.text.clone());
        findings
            .extend([grounds.promise(), Some(grounds.drift()), compared, grounds.disparity()].into_iter().flatten());
        findings.push(grounds.rules(checks));
        findings.extend(grounds.on_data().into_iter().chain(grounds.on_policy()));
        findings.sort_by_key(|finding| finding.status as usize);
        let [warnings, unjudged] = [Status::Warning, Status::Unjudged]
            .map(|status| Vec::from_iter(findings.iter().filter(|finding| finding.status == status).cloned()));
        if let Some((against, conclusion)) = self.against.as_mut().zip(conclusion) {
            against.conclusion = conclusion;
        }
        self.promise.take_if(|_| warnings.iter().any(|warning| warning.kind == Topic::Intervals));
        Self { verdict: verdict(&findings), warnings, unjudged, findings, ..self }
    }
}

fn verdict(findings: &[Finding]) -> String {
    let topics = |status: Status| -> Vec<&str> {
        let name = |finding: &Finding| match finding.kind {
            Topic::Group => "groups",
            Topic::Comparison => "the comparison",
            Topic::Promise => "the promise",
            Topic::Rules => "the rules",
            Topic::Data => "the data",
            other => other.name(),
        };
        findings.iter().filter(|finding| finding.status == status).map(name).collect()
    };
    match (topics(Status::Warning), topics(Status::Unjudged)) {
        (warnings, _) if warnings.len() == 1 => format!("One warning, on {}.", warnings[0]),
        (warnings, _) if !warnings.is_empty() => format!("{} warnings, on {}.", warnings.len(), list(warnings)),
        (_, unjudged) if !unjudged.is_empty() => format!("No warnings, but {} could not be judged.", list(unjudged)),
        _ => "No warnings: every check passed.".into(),
    }
}

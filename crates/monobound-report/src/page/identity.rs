//! The last sections: what the method does not promise, and which model and policy these are.

use maud::{Markup, html};
use monobound::Result;
use monobound::review::predicted;
use monobound::search::{Measure, SearchOptions};
use monobound_support::words::{self, count, digits, short};

use crate::Report;

impl Report<'_> {
    pub(super) fn identity(&self) -> Result<Markup> {
        let evaluation = self.evaluation()?;
        let SearchOptions { method, pairs, budget, .. } = self.options.predict.search;
        let baseline = self.spec().predictors().iter().zip(self.shapley.baseline()).enumerate();
        let baseline = baseline.map(|(at, (feature, &value))| {
            format!("{} = {}", feature.name, self.encoder().decode(at, value).to_digits(4))
        });
        Ok(html! {
            dl {
                dt { "Predicts" } dd { (predicted(self.ensemble)) }
                dt { "Fitted model" }
                dd {
                    @if let Some((model, fingerprint)) = self.model.zip(evaluation.fingerprint.as_ref()) {
                        @let training = model.training();
                        code { (fingerprint) }
                        small {
                            (model.members()) " members of the " (self.spec().family().name()) " family, fitted to "
                            (words::rows(training.rows)) " by the " (training.recipe) " recipe with seed "
                            (training.seed) ". This SHA-256 names them, whatever the policy."
                        }
                    } @else {
                        "no fingerprint: the ensemble was fitted by another library"
                    }
                }
                dt { "Policy" } dd { code { (evaluation.policy_fingerprint) } small { (self.policy()) } }
                @if let Some(other) = &evaluation.against {
                    dt { "Compared with" }
                    dd { (other.name) @if let Some(fingerprint) = &other.fingerprint { small { code { (fingerprint) } } } }
                    @if let Some(policy) = &other.policy {
                        dt { "Its policy" } dd { code { (policy.fingerprint()) } small { (policy) } }
                    }
                }
                dt { "Search" }
                dd {
                    (method) ", pairs: " (pairs) ", up to " (count(budget as usize)) " evaluations for each side of a "
                    "row"
                }
                dt { "Baseline" } dd { (baseline.collect::<Vec<_>>().join("; ")) }
                dt { "Written by" } dd { "monobound " (env!("CARGO_PKG_VERSION")) }
            }
        })
    }

    pub(super) fn limits(&self) -> Markup {
        let policy = self.policy();
        html! {
                ul.limits {
                    li {
                        @if let Some(level) = policy.level {
                            strong { "An interval can miss." } " It is meant to hold the expected outcome for "
                            (digits(100.0 * level, 6)) "% of rows like the training rows, and a decided row may lie "
                            "across the threshold by the tolerance."
                        } @else {
                            strong { "A bound is only as good as a confident prediction." }
                            " It carries a sampling error of about √ε, here " (short(policy.epsilon.sqrt()))
                            @if policy.measure != Measure::Variance { " in " (self.link_name()) }
                            ". It is not a confidence interval, and a decision near the threshold has no further margin."
                        }
                    }
                    li { strong { "It concerns the expected outcome, not any one outcome." } " Single outcomes vary far more." }
                li {
                    strong { "It is only as true as the declared rules and the model's form." }
                    " The checks show that the model obeys the rules, not that the world does. Members that share a blind "
                    "spot agree, and look confident."
                }
                li {
                    strong { "A witness is a constructed row, not a real case." } " It may combine values that were never "
                    "seen together."
                }
                li {
                    strong { "“Tightest” and “no witness” refer to the search grid." } " Values between its points are not "
                    "tried."
                }
                li {
                    strong { "Doubt about a feature that has no rule cannot be bounded away." } " Such rows are often "
                    "referred."
                }
                li {
                    strong { "Shapley values describe the model, not causes." } " They depend on the baseline, and compare "
                    "rows that may not exist."
                }
            }
        }
    }
}

//! The sections on the model itself: its rules, what it learned, its limits and its identity.

use maud::{Markup, html};
use monobound::Result;
use monobound::review::RuleCheck;
use monobound::search::{Measure, SearchOptions};
use monobound_support::words::{self, count, digits, list, short};
use rayon::prelude::*;

use super::figure;
use crate::Report;
use crate::plots::Layout;

impl Report<'_> {
    pub(super) fn rules(&self, checks: &[RuleCheck<'_>]) -> Markup {
        let free: Vec<_> = self.spec().features().iter().filter(|feature| !feature.is_monotone()).collect();
        html! {
            p {
                "The rules are what the model's author declared to be true. Every bound rests on them. "
                @if self.model.is_some() {
                    "Each member is certified to obey them for every input, and the certificate is checked whenever "
                    "the model is opened. As a second check, each"
                } @else {
                    "This model has no certificate, so each"
                }
                " rule's move was tried on rows of this data."
            }
            @if !checks.is_empty() {
                table.rules {
                    thead { tr { th { "Rule, and the reason given" } th { "Check" } } }
                    tbody {
                        @for check in checks {
                            tr {
                                td { (check.rule) @if let Some(why) = check.why { small { "Reason: " (why) } } }
                                td {
                                    @match (check.trials, check.violations) {
                                        (0, _) => { "Not tried" small { "only one value" } }
                                        (trials, 0) => {
                                            span.holds { "Holds" } small { "in " (count(trials)) " trials" }
                                        }
                                        (trials, broken) => {
                                            span.broken { "Broken" }
                                            small { "in " (count(broken)) " of " (count(trials)) }
                                        }
                                    }
                                }
                            }
                        }
                    }
                }
            }
            @if !free.is_empty() {
                p {
                    "No rule applies to " (list(free.iter().map(|feature| &feature.name))) ". A witness never changes "
                    "these, nor a missing value or a special code."
                }
            }
        }
    }

    pub(super) fn learned(&self, layouts: &[Layout<'_>]) -> Result<Markup> {
        let order = self.by_importance(false)?;
        let curves: Vec<Markup> = order.par_iter().map(|&at| self.curve(&layouts[at])).collect::<Result<_>>()?;
        let importance = self.importance()?;
        let total: f64 = importance.features.iter().map(|part| part.mean).sum();
        let error = importance.features.iter().map(|part| part.mean_error / total).fold(0.0, f64::max);
        let error = if error > 0.0 {
            format!(" Standard errors are at most {} points.", digits(100.0 * error, 1))
        } else {
            String::new()
        };
        let untypical: Vec<_> =
            layouts.iter().filter(|layout| layout.has_untypical_baseline).map(|layout| &layout.feature.name).collect();
        let heat_map = self.chosen_pair()?.map(|pair| self.heat_map(pair)).transpose()?;
        Ok(html! {
            p {
                "Features are measured against a " em { "baseline" } " row, listed under “Model and settings”. Unless "
                "it was set, it has each feature's training mean, or its commonest category."
                @if !untypical.is_empty() {
                    " The baseline is an unusual row in " (list(untypical)) ", where it lies beyond nine in ten rows "
                    "of this data. A long tail does that to a mean; a typical value, set as the baseline, would be a "
                    "fairer comparison."
                }
            }
            div.pair {
                (figure(
                    &self.importance_bars(false)?,
                    &format!("Each feature's share of the whole. {}{error}", importance.basis()),
                ))
                @if let Some(heat_map) = heat_map { (figure(&heat_map, "The other features are at the baseline.")) }
            }
            h3 { "Each feature's curve" }
            p {
                "The prediction as one feature moves over its training range, with the others at the baseline. The "
                "blue band is the " strong { "spread of the ensemble's members" } ", two standard deviations each way. "
                "It shows how firmly the training data fixes the curve; it is not a range for outcomes. The grey bars "
                "show where this data's rows lie, on a square-root scale. Each plot has its own vertical scale."
            }
            div.many { @for curve in curves { (figure(&curve, "")) } }
        })
    }

    pub(super) fn identity(&self) -> Markup {
        let SearchOptions { method, pairs, budget, .. } = self.options.predict.search;
        let baseline = self.spec().features().iter().zip(self.shapley.baseline()).enumerate();
        let baseline = baseline.map(|(at, (feature, &value))| {
            format!("{} = {}", feature.name, self.encoder().decode(at, value).to_digits(4))
        });
        html! {
            dl {
                dt { "Predicts" } dd { (self.predicted()) }
                @if let Some(model) = self.model {
                    @let training = model.training();
                    dt { "Fingerprint" }
                    dd {
                        code { (model.fingerprint()) }
                        small { "The SHA-256 that the model file carries, and that monobound inspect prints." }
                    }
                    dt { "Training" }
                    dd {
                        (model.members()) " members, fitted to " (words::rows(training.rows)) " by the "
                        (training.recipe) " recipe with seed " (training.seed)
                    }
                } @else {
                    dt { "Fingerprint" } dd { "none: the ensemble was fitted by another library" }
                }
                dt { "Policy" } dd { code { (self.policy().fingerprint()) } small { (self.policy()) } }
                dt { "Confident" }
                dd {
                    "when training covers the row and the " (self.variance_name()) " is below "
                    (digits(self.policy().epsilon, 6)) " (measure: " (self.policy().measure) ")"
                }
                dt { "Threshold" }
                dd { (self.policy().thresholds.map_or("none".into(), |threshold| threshold.to_string())) }
                dt { "Search" }
                dd {
                    (method) ", pairs: " (pairs) ", up to " (count(budget as usize)) " evaluations for each side of a "
                    "row"
                }
                dt { "Baseline" } dd { (baseline.collect::<Vec<_>>().join("; ")) }
                dt { "Written by" } dd { "monobound " (env!("CARGO_PKG_VERSION")) }
            }
        }
    }
}

pub(super) fn limits(report: &Report<'_>) -> Markup {
    let scale = if report.policy().measure == Measure::Variance { "" } else { " in the log odds" };
    html! {
        ul.limits {
            li {
                strong { "A bound is only as good as a confident prediction." }
                " It carries a sampling error of about √ε, here " (short(report.policy().epsilon.sqrt())) (scale)
                ", and a decision near the threshold has no further margin."
            }
            li {
                strong { "It concerns the expected outcome, not any one outcome." } " It is not a confidence interval "
                "or a coverage guarantee."
            }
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

//! The evidence behind the findings: outcomes and drift.

use maud::{Markup, html};
use monobound::review::Gap;
use monobound::{Link, Result};
use monobound_support::words;

use super::{figure, folded, table};
use crate::Report;
use crate::plots::{calibration, stability_bars};

impl Report<'_> {
    pub(super) fn key_to_gaps(&self) -> Markup {
        let test = if self.is_probability() { "Jeffreys test" } else { "t-test" };
        html! {
            p {
                small {
                    "p is of the one-sided " (test) ": near 0 when outcomes exceed predictions, and near 1 when they "
                    "fall short. A gap is " (Gap::Clear.mark()) ", and raises a warning, when it is both beyond chance "
                    "among so many bands and large enough to matter."
                }
            }
        }
    }

    pub(super) fn outcomes(&self) -> Result<Option<Markup>> {
        let evaluation = self.evaluation()?;
        let Some(overall) = calibration("Calibration", &evaluation.overall) else { return Ok(None) };
        let groups = html! {
            div.many {
                @for group in &evaluation.groups {
                    @let title = format!("{} ({})", group.group, words::rows(group.figures.rows));
                    @if let Some(plot) = calibration(&title, &group.figures) { (figure(&plot, "")) }
                }
            }
            @for group in evaluation.groups.iter().filter(|group| !group.figures.intervals.is_empty()) {
                h4 { (group.group) }
                (table(&group.figures.interval_table()))
            }
        };
        Ok(Some(html! {
            p {
                "These figures cover every row, confident or not. "
                @match self.spec().family().link_kind() {
                    Link::Logit if self.is_probability() => {
                        "AUC, Gini and KS say how well the model ranks rows (higher is better); log loss and the Brier "
                        "score, how close its probabilities are (lower is better)."
                    },
                    Link::Identity => {
                        "RMSE and MAE are in the target's units (lower is better); R² is the share of its variance "
                        "explained."
                    },
                    Link::Logit | Link::Log => {
                        "Gini says how well the model ranks rows (0 is chance, 1 is perfect); the deviance, how close "
                        "its predictions are (lower is better); and D², the share of a constant's deviance explained."
                    },
                }
                @if let Some(weight) = &self.spec().declared().weight { " Outcomes are weighted by " (weight) "." }
            }
            div #ranking { (table(&evaluation.metric_table())) }
            div #rates { (table(&evaluation.rate_table())) }
            h3 #calibration { "Predictions against outcomes" }
            div.aside {
                (figure(&overall, "The rows in up to ten bands of about equal size, by prediction."))
                div { (table(&evaluation.overall.calibration_table())) (self.key_to_gaps()) }
            }
            @if !evaluation.overall.intervals.is_empty() {
                h3 #bounds { "Bounds against outcomes" }
                p { "In any set of rows, the mean outcome should reach the mean lower bound, and stay under the upper." }
                (table(&evaluation.overall.interval_table()))
            }
            @if let Some(column) = &evaluation.by { (folded(&format!("Calibration and bounds by {column}"), &groups)) }
        }))
    }

    pub(super) fn drift(&self) -> Result<Option<Markup>> {
        let Some(drift) = &self.evaluation()?.drift else { return Ok(None) };
        Ok(Some(html! {
            div.pair {
                div {
                    p {
                        "The population stability index (PSI) compares this data with " (drift.reference) ", over "
                        "its deciles, with a bin for each common category, each special code and missing values."
                    }
                    p {
                        "By custom, under 0.1 is stable and 0.25 or more is a large shift. A small table scores high "
                        "by chance, so a feature has drifted only when a G-test confirms the shift."
                    }
                }
                div #shifts { (figure(&stability_bars(drift), "The prediction, then the features that shifted most.")) }
            }
        }))
    }
}

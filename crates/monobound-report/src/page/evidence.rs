//! The sections on this data: where the doubt lies, referrals, outcomes and drift.

use maud::{Markup, html};
use monobound::Result;
use monobound::review::Figures;
use monobound_support::words::{self, percent, short};
use rayon::prelude::*;

use super::{figure, table};
use crate::Report;
use crate::plots::{Layout, calibration};

impl Report<'_> {
    pub(super) fn doubt(&self, layouts: &[Layout<'_>]) -> Result<Markup> {
        let scatter = self.scatter();
        let plots: Vec<Markup> =
            self.by_importance(true)?.par_iter().map(|&at| self.variance(&layouts[at], &scatter)).collect();
        Ok(html! {
            div.pair {
                div {
                    p {
                        "The model is an ensemble of members, and their disagreement measures its doubt. A row is "
                        em { "unsure" } " when the members' " (self.variance_name()) " reaches ε, here "
                        (short(self.policy().epsilon)) ", or when training does not cover its values."
                    }
                    p {
                        "Doubt that comes from a feature with a rule can often be bounded away. Doubt that comes from "
                        "any other feature cannot: it takes more data, or a new rule."
                    }
                }
                (figure(
                    &self.importance_bars(true)?,
                    "Each feature's share of the Shapley importance for the variance.",
                ))
            }
            h3 { "Variance against each feature" }
            p {
                "The vertical scale is logarithmic, and the line is the median of all rows. The dots are separate "
                "samples of the confident and the unsure rows, so the unsure may look commoner than they are."
            }
            div.many { @for plot in plots { (figure(&plot, "")) } }
        })
    }

    pub(super) fn referral_rates(&self) -> Result<Markup> {
        let (figures, referrals) = (&self.evaluation()?.overall, self.referrals()?);
        let mut epsilons = figures.epsilon_table();
        epsilons.header.extend(referrals.first().map(|_| "referred".into()));
        for (row, rate) in epsilons.rows.iter_mut().zip(referrals) {
            row.push(format!("{}{}", if rate.error > 0.0 { "≈ " } else { "" }, percent(rate.share)));
        }
        let caption = match referrals.iter().any(|rate| rate.error > 0.0) {
            true => {
                "A smaller ε asks more of a confident row. Shares marked ≈ come from searching a sample of the \
                 unsure rows; whiskers are two standard errors."
            }
            false if referrals.is_empty() => {
                "A smaller ε asks more of a confident row. Give a threshold to see referrals here too."
            }
            false => "A smaller ε asks more of a confident row.",
        };
        Ok(html! {
            p {
                "An unsure row is decided " em { "above" } " when its lower bound reaches the threshold, and "
                em { "below" } " when its upper bound is under it. Otherwise it is referred. Without bounds, every "
                "unsure row would be."
            }
            div.pair {
                div {
                    (figure(&self.referrals_by_threshold()?, "The gap between the lines is the work that bounds save."))
                    (table(&figures.threshold_table()))
                }
                div { (figure(&self.referrals_by_epsilon()?, caption)) (table(&epsilons)) }
            }
        })
    }

    pub(super) fn outcomes(&self) -> Result<Markup> {
        let evaluation = self.evaluation()?;
        let decided = |figures: &Figures| {
            Some(figures.outcome_table(evaluation.threshold())).filter(|table| !table.rows.is_empty())
        };
        let Some(overall) = calibration("Calibration", &evaluation.overall) else {
            return Ok(html! {
                p {
                    "The data has no values of " (self.spec().declared().target) ", so predictions cannot be compared "
                    "with outcomes."
                }
                @if !evaluation.groups.is_empty() { (table(&evaluation.rate_table())) }
            });
        };
        Ok(html! {
            p {
                "These figures cover every row, confident or not. "
                @if self.is_probability() {
                    "AUC, Gini and KS say how well the model ranks rows (higher is better); log loss and the Brier "
                    "score, how close its probabilities are (lower is better)."
                } @else {
                    "RMSE and MAE are in the target's units (lower is better); R² is the share of its variance "
                    "explained."
                }
                @if let Some(weight) = &self.spec().declared().weight { " Outcomes are weighted by " (weight) "." }
            }
            div.pair { (table(&evaluation.rate_table())) (table(&evaluation.metric_table())) }
            div.pair {
                (figure(&overall, "The rows in up to ten bands of about equal size, by prediction."))
                (table(&evaluation.overall.calibration_table()))
            }
            @if let Some(decided) = decided(&evaluation.overall) {
                h3 { "Were the bounds borne out?" }
                p {
                    "Among the rows that a bound put above the threshold, the outcome should on average reach the "
                    "lower bound. Among those put below, it should stay under the upper bound."
                }
                (table(&decided))
            }
            @if let Some(column) = &evaluation.by {
                h3 { "Calibration and bounds by " (column) }
                div.many {
                    @for group in &evaluation.groups {
                        div {
                            @let title = format!("{} ({})", group.group, words::rows(group.figures.rows));
                            @if let Some(plot) = calibration(&title, &group.figures) { (figure(&plot, "")) }
                            @if let Some(decided) = decided(&group.figures) { (table(&decided)) }
                        }
                    }
                }
            }
        })
    }

    pub(super) fn drift(&self) -> Markup {
        let (Some(stability), Some(bars)) = (&self.stability, self.stability_bars()) else {
            return html! { p { "Drift was not measured. To measure it, give the training data as the reference." } };
        };
        let unsure = self.scored.iter().filter(|row| !row.is_confident()).count();
        html! {
            div.pair {
                div {
                    p {
                        "The population stability index (PSI) compares this data with the "
                        (words::rows(stability.reference_rows)) " of the reference, over the reference's deciles, with "
                        "a bin for each common category, each special code and missing values. By custom, under 0.1 is "
                        "stable and 0.25 or more is a large shift. A small table scores high by chance."
                    }
                    p {
                        (percent(unsure as f64 / self.scored.len() as f64)) " of this data's rows are unsure, against "
                        (percent(stability.reference_unsure as f64 / stability.reference_rows as f64))
                        " of the reference's."
                    }
                }
                (figure(&bars, "The prediction, then the features that shifted most."))
            }
        }
    }
}

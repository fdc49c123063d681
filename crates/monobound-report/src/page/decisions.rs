//! The policy at work: its bands, each group's share of them, and what other thresholds would do.

use maud::{Markup, html};
use monobound::review::Approvals;
use monobound::{Result, Thresholds};
use monobound_support::words::digits;

use super::{bounds_fail, figure, folded, table};
use crate::Report;

impl Report<'_> {
    /// How a row gets its bounds and its decision, under the rule in force.
    fn policy_in_words(&self) -> Markup {
        let policy = self.policy();
        html! {
            p {
                @if policy.level.is_some() {
                    "A confident row's bounds are the ends of its own " (self.band_name()) " for the expected outcome. "
                } @else {
                    "Under the paper's rule, both bounds of a confident row are its prediction. "
                }
                "An unsure row takes its bounds from " em { "witnesses" } ": cases that the model is confident of, "
                "and that the rules prove to be no higher, or no lower."
            }
            p {
                @match policy.thresholds {
                    None => "The policy has no threshold, so no row is decided.",
                    Some(Thresholds::One(threshold)) => { "A row's prediction puts it below " (threshold) " or above. " },
                    Some(Thresholds::Two(low, high)) => {
                        "A row's prediction puts it below " (low) ", above " (high) " or between them. "
                    },
                }
                @if policy.thresholds.is_some() {
                    "It is referred to a person when a bound that it needs is absent, or crosses a threshold"
                    @if policy.level.is_some() {
                        " by more than the " em { "tolerance" } ", " (digits(policy.tolerance, 6)) " in " (self.link_name())
                    }
                    "."
                }
            }
        }
    }

    pub(super) fn decisions(&self) -> Result<Markup> {
        let evaluation = self.evaluation()?;
        let figures = &evaluation.overall;
        let caption = match self.policy().level {
            Some(_) => {
                "Referrals are the unsure rows that no bound settles, and the rows whose interval spans the threshold."
            }
            None => "The gap between the lines is the work that bounds save.",
        };
        let others = html! {
            div.pair { (figure(&self.referrals_by_threshold()?, caption)) (table(&figures.threshold_table())) }
        };
        // Approvals come first, as their table has the ratios.
        let approved = evaluation.approvals.as_ref().map(|approvals| approvals.decision);
        let mut bands = Vec::from_iter(0..figures.bands.len());
        bands.sort_by_key(|&band| Some(figures.bands[band].decision) != approved);
        Ok(html! {
            (self.policy_in_words())
            @if let Some(promise) = &evaluation.promise {
                p.verdict { (promise) }
            } @else if bounds_fail(evaluation) {
                p.verdict.warning {
                    strong { "What the bounds promise is withdrawn." } " On these rows, "
                    a href="#bounds" { "outcomes fall outside them" } "."
                }
            }
            div #decisions { (table(&figures.decision_table())) }
            @if figures.outcomes.is_some() && !figures.bands.is_empty() { (self.key_to_gaps()) }
            @if let Some(column) = evaluation.by.as_ref().filter(|_| !figures.bands.is_empty()) {
                h3 #groups { "Decisions by " (column) }
                @if let Some(Approvals { decision, reference, .. }) = &evaluation.approvals {
                    p {
                        "A row decided " (decision) " is approved. Each ratio is to " (reference) ", the group with "
                        "the highest share of approvals among those large enough to compare. Groups that differ in risk differ here too."
                    }
                }
                @for band in bands { (table(&evaluation.share_table(band))) }
                @if evaluation.groups.iter().any(|group| group.recourse.is_some()) {
                    p { "A plan is the cheapest change that would get a row approved, in the spec's units of cost." }
                    (table(&evaluation.recourse_table()))
                }
            }
            (folded("At other single thresholds", &others))
        })
    }
}

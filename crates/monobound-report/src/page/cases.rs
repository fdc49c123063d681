//! A few rows, each worked through in the words of `explain`.

use maud::{Markup, html};
use monobound::order::Side;
use monobound::review::{ExplainedBound, Explanation};
use monobound::{Decision, Prediction, Result};
use monobound_support::words::count;

use super::figure;
use crate::Report;

/// The features shown in a case's bars.
const BARS: usize = 4;
const SETS: &str = "The lower set is every case that the rules prove to be no higher than the row, and the upper set \
                    every case proven no lower. The other features are as in that side's witness.";

impl Report<'_> {
    /// Of each kind of row that is unsure or referred, the one whose uncertainty exceeds that of nine in ten: a hard
    /// case, but no freak.
    fn chosen_cases(&self) -> Result<Vec<(&'static str, usize)>> {
        let decider = self.bounded()?.decider();
        let decision = |row: &Prediction<'_>| decider.map(|decider| row.decided_by(&decider));
        let kind = |row: &Prediction<'_>| match decision(row) {
            Some(Decision::Above) => "Decided above, by a lower bound",
            Some(Decision::Below) => "Decided below, by an upper bound",
            Some(Decision::Between) => "Decided between, by both bounds",
            Some(Decision::Refer) if row.is_confident() => "Referred, as its interval spans the cut-off",
            Some(Decision::Refer) => "Referred as unusual",
            None if Side::ALL.iter().all(|&side| row.bound(side).is_some()) => "Bounded on both sides",
            None if Side::ALL.iter().any(|&side| row.bound(side).is_some()) => "Bounded on one side",
            None => "Without a bound",
        };
        let is_hard = |row: &Prediction<'_>| !row.is_confident() || decision(row) == Some(Decision::Refer);
        let hard = self.bounded()?.iter().enumerate().filter(|(_, row)| is_hard(row));
        let mut rows: Vec<_> = hard.map(|(index, row)| (kind(&row), row.score.uncertainty, index)).collect();
        rows.sort_by(|a, b| a.0.cmp(b.0).then(a.1.total_cmp(&b.1)));
        let chosen = rows.chunk_by(|a, b| a.0 == b.0).map(|rows| rows[rows.len() * 9 / 10]);
        Ok(chosen.map(|(kind, _, row)| (kind, row)).collect())
    }

    pub(super) fn cases(&self) -> Result<Markup> {
        let asked = self.options.rows.iter().map(|&row| self.case("Asked for", &self.explain(row)?));
        let asked = asked.collect::<Result<Vec<_>>>()?;
        let cases = self.chosen_cases()?;
        Ok(html! {
            @if cases.is_empty() {
                p { "Every row is confident, so none needed a witness." }
            } @else {
                p.before { "One real row of each kind, chosen as more uncertain than nine in ten of that kind." }
            }
            @for (kind, row) in cases { (self.case(kind, &self.explain(row)?)?) }
            @for case in asked { (case) }
        })
    }

    fn case(&self, kind: &str, case: &Explanation<'_>) -> Result<Markup> {
        // Where training does not cover a row, the members' variance says nothing of why it is unsure.
        let is_disputed = !case.confident && case.is_covered();
        Ok(html! {
            article {
                h3 { (kind) ": row " (case.row) }
                p { (case.opening()) }
                @if let Some(verdict) = case.verdict() { p.verdict { (verdict) } }
                div.split {
                    div {
                        @if !case.confident {
                            (side(case, &case.lower))
                            (side(case, &case.upper))
                            small {
                                "The " em { "grid" } " is the set of values that the search tries for each feature. "
                                @if case.lower.bound.or(case.upper.bound).is_some() {
                                    em { "Rows alike" } " counts the data's rows whose value is in the same bin as the "
                                    "witness's, or nearest to the same grid value: few means an unusual witness."
                                }
                            }
                        }
                        @if !case.doubts.is_empty() {
                            p.before { "What causes the doubt:" }
                            ul { @for cause in &case.doubts { li { (case.cause(cause)) } } }
                        }
                        @if !case.reason_codes.is_empty() || case.adverse.is_none() {
                            p.before { (case.reason_basis()) }
                            ul { @for reason in &case.reason_codes { li { (reason) } } }
                            @if case.reason_codes.iter().any(|reason| reason.code != reason.feature) {
                                small { "The code before a reason stands for its feature, and is the same in every row." }
                            }
                        }
                        @if let Some(plan) = &case.plan { p { (plan) } }
                    }
                    div.pictures {
                        @if let Some(sets) = self.sets(case)?.filter(|_| !case.confident) { (figure(&sets, SETS)) }
                        (figure(
                            &self.shapley_bars(case, is_disputed, BARS),
                            "Shapley values: each feature's part in the difference from the baseline row.",
                        ))
                    }
                }
            }
        })
    }
}

fn side(case: &Explanation<'_>, bound: &ExplainedBound<'_>) -> Markup {
    html! {
        p.before { (case.finding(bound)) }
        @if let Some(likeness) = case.likeness(bound) {
            table.changes {
                thead {
                    tr { th { "Field, and the rule that moves it" } th { "Row" } th { "Witness" } th { "Rows alike" } }
                }
                @for change in &bound.changes {
                    tbody {
                        tr {
                            td { (change.feature) } td { (change.from.to_digits(6)) } td { (change.to.to_digits(6)) }
                            td { (count(change.rows_alike)) }
                        }
                        tr { td colspan="4" { small { (change.grounds()) } } }
                    }
                }
            }
            p { small { (likeness) } }
        }
    }
}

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

impl Report<'_> {
    /// Of each kind of unsure row, the one whose uncertainty exceeds that of nine in ten: a hard case, but no freak.
    fn chosen_cases(&self) -> Result<Vec<(&'static str, usize)>> {
        let kind = |row: &Prediction<'_>| match self.policy().thresholds.map(|threshold| row.decision(threshold)) {
            Some(Decision::Above) => "Decided above, by a lower bound",
            Some(Decision::Below) => "Decided below, by an upper bound",
            Some(Decision::Between) => "Decided between, by both bounds",
            Some(Decision::Refer) => "Referred to a person",
            None if Side::ALL.iter().all(|&side| row.bound(side).is_some()) => "Bounded on both sides",
            None if Side::ALL.iter().any(|&side| row.bound(side).is_some()) => "Bounded on one side",
            None => "Without a bound",
        };
        let unsure = self.bounded()?.iter().enumerate().filter(|(_, row)| !row.is_confident());
        let mut rows: Vec<_> = unsure.map(|(index, row)| (kind(&row), row.score.uncertainty, index)).collect();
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
                p {
                    "One row of each kind, chosen as more uncertain than nine in ten of that kind. A row's "
                    em { "lower set" } " is every case that the rules prove to be no higher, and its "
                    em { "upper set" } " every case proven no lower. Each picture shows two features, with the others "
                    "as in that side's witness. These are real rows of the data."
                }
            }
            @for (kind, row) in cases { (self.case(kind, &self.explain(row)?)?) }
            @for case in asked { (case) }
        })
    }

    fn case(&self, kind: &str, case: &Explanation<'_>) -> Result<Markup> {
        Ok(html! {
            article {
                h3 { (kind) ": row " (case.row) }
                p { (case.opening()) }
                @if let Some(verdict) = case.verdict() { p.verdict { (verdict) } }
                div.split {
                    div {
                        @if !case.confident { (side(case, &case.lower)) (side(case, &case.upper)) }
                        @if !case.doubts.is_empty() {
                            p.before { "What causes the doubt:" }
                            ul { @for cause in &case.doubts { li { (case.cause(cause)) } } }
                        }
                        @if !case.reason_codes.is_empty() {
                            p.before { (case.reason_basis()) }
                            ul { @for reason in &case.reason_codes { li { (reason) } } }
                        }
                    }
                    div.pictures {
                        @if let Some(sets) = self.sets(case)? { (figure(&sets, "")) }
                        (figure(
                            &self.shapley_bars(case, true, BARS),
                            "Shapley values of the variance, as shares of their absolute sum.",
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

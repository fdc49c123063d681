//! The page: a verdict for a manager, then the evidence for a validator.

mod cases;
mod comparison;
mod decisions;
mod doubt;
mod evidence;
mod identity;
mod model;
mod promise;
mod summary;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use monobound::Result;
use monobound::review::{Evaluation, Gap, Topic};
use monobound_support::words::{self, Table};
use rayon::prelude::*;

use crate::Report;
use crate::plots::Layout;

/// The page may load nothing and run nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

impl Report<'_> {
    /// The whole report, as one HTML document. The same inputs give the same bytes.
    ///
    /// # Errors
    /// Those of [`Predictor::predict`](monobound::Predictor::predict).
    pub fn html(&self) -> Result<String> {
        let data = self.scored.source();
        let positions = (0..self.spec().predictors().len()).into_par_iter();
        let layouts: Vec<Layout<'_>> = positions.map(|position| Layout::new(self, data, position)).collect();
        let sections = [
            ("summary", "Verdict", Some(self.summary()?)),
            ("promise", "Promise", self.promise()?),
            ("comparison", "Against the other model", self.comparison(&layouts)?),
            ("referrals", "Decisions", Some(self.decisions()?)),
            ("outcomes", "Accuracy", self.outcomes()?),
            ("drift", "Drift", self.drift()?),
            ("rules", "Rules", Some(self.rules()?)),
            ("learned", "What it learned", Some(self.learned(&layouts)?)),
            ("doubt", "Doubt", Some(self.doubt(&layouts)?)),
            ("cases", "Worked cases", Some(self.cases()?)),
            ("limits", "Limits", Some(self.limits())),
            ("model", "Model and policy", Some(self.identity()?)),
        ];
        let sections =
            Vec::from_iter(sections.into_iter().filter_map(|(id, name, content)| Some((id, name, content?))));
        let title = format!("Model report: predicting {}", self.spec().declared().target);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (title) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    header {
                        h1 { (title) }
                        p {
                            (words::rows(self.scored.len()))
                            @if let Some(name) = &self.options.data_name { " of " (name) }
                            @if let Some(threshold) = self.policy().thresholds { " · threshold\u{a0}" (threshold) }
                        }
                    }
                    nav { @for (id, heading, _) in &sections { a href={ "#" (id) } { (heading) } " " } }
                    main { @for (id, heading, content) in &sections { section id=(id) { h2 { (heading) } (content) } } }
                }
            }
        };
        Ok(page.into_string())
    }
}

/// Whether the outcomes contradict the bounds, on which every decision rests.
fn bounds_fail(evaluation: &Evaluation) -> bool {
    evaluation.warnings.iter().any(|warning| warning.kind == Topic::Intervals)
}

/// The finding on a topic, in a box of its status's colour.
fn conclusion(evaluation: &Evaluation, topic: Topic) -> Markup {
    html! {
        @for finding in evaluation.findings.iter().filter(|finding| finding.kind == topic) {
            @let (headline, grounds) = finding.parts();
            p class={ "verdict " (finding.status) } { strong { (headline) } (grounds) }
        }
    }
}

/// A table of figures, or nothing if it has no rows. On a narrow screen it scrolls by itself, and the page does not.
fn table(table: &Table) -> Markup {
    let is_marked =
        |row: &[String]| table.header.iter().zip(row).any(|(name, cell)| name == "gap" && cell == Gap::Clear.mark());
    html! {
        @if !table.rows.is_empty() {
            div.scroll tabindex="0" {
                table.figures {
                    thead { tr { @for name in &table.header { th scope="col" { (name) } } } }
                    tbody { @for row in &table.rows { tr.marked[is_marked(row)] { @for cell in row { td { (cell) } } } } }
                }
            }
        }
    }
}

/// What most readers can skip. It opens without a script, and is printed in full.
fn folded(title: &str, content: &Markup) -> Markup {
    html! { details { summary { (title) } (content) } }
}

fn figure(picture: &Markup, caption: &str) -> Markup {
    html! { figure { (picture) @if !caption.is_empty() { figcaption { (caption) } } } }
}

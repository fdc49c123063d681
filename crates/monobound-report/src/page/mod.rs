//! The page: a summary for a manager, then the evidence for a validator.

mod cases;
mod evidence;
mod model;
mod summary;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use monobound::Result;
use monobound::review::check_rules;
use monobound_support::words::{self, Table, short};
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
        let checks = check_rules(self.ensemble, self.scored.source())?;
        let data = self.scored.source();
        let positions = (0..self.spec().features().len()).into_par_iter();
        let layouts: Vec<Layout<'_>> = positions.map(|position| Layout::new(self, data, position)).collect();
        let sections = [
            ("summary", "Summary", self.summary(&checks)?),
            ("rules", "Rules", self.rules(&checks)),
            ("learned", "What the model learned", self.learned(&layouts)?),
            ("doubt", "Where it is unsure", self.doubt(&layouts)?),
            ("referrals", "Referrals", self.referral_rates()?),
            ("cases", "Worked cases", self.cases()?),
            ("outcomes", "Accuracy and calibration", self.outcomes()?),
            ("drift", "Drift", self.drift()),
            ("limits", "Limits of the method", model::limits(self)),
            ("model", "Model and settings", self.identity()),
        ];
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
                            " · ε\u{a0}" (short(self.policy().epsilon))
                        }
                        nav { @for (id, heading, _) in &sections { a href={ "#" (id) } { (heading) } " " } }
                    }
                    main { @for (id, heading, content) in &sections { section id=(id) { h2 { (heading) } (content) } } }
                }
            }
        };
        Ok(page.into_string())
    }
}

/// A table of figures. On a narrow screen it scrolls by itself, and the page does not.
fn table(table: &Table) -> Markup {
    html! {
        div.scroll tabindex="0" {
            table.figures {
                thead { tr { @for name in &table.header { th scope="col" { (name) } } } }
                tbody { @for row in &table.rows { tr { @for cell in row { td { (cell) } } } } }
            }
        }
    }
}

fn figure(picture: &Markup, caption: &str) -> Markup {
    html! { figure { (picture) @if !caption.is_empty() { figcaption { (caption) } } } }
}

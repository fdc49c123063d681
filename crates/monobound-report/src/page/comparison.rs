//! The model against another, or against a column of scores.

use maud::{Markup, html};
use monobound::Result;
use monobound::review::{Movement, Topic};

use super::{conclusion, figure, table};
use crate::Report;
use crate::plots::{Layout, double_lift};

/// The curves that are drawn beside the other model's.
const MOVED_CURVES: usize = 3;
const DOUBLE_LIFT: &str = "The rows in up to ten bands, from where this model predicts least against the other to \
                           where it predicts most. The outcomes follow the better of the two.";

impl Report<'_> {
    pub(super) fn comparison(&self, layouts: &[Layout<'_>]) -> Result<Option<Markup>> {
        let evaluation = self.evaluation()?;
        let Some(against) = &evaluation.against else { return Ok(None) };
        let plot = |curve: &Movement| Some(self.moved_curve(&layouts[self.position(&curve.feature).ok()?], curve));
        let plots = Vec::from_iter(against.curves.iter().filter_map(plot).take(MOVED_CURVES));
        Ok(Some(html! {
            div.split {
                div {
                    (conclusion(evaluation, Topic::Comparison))
                    p {
                        "Both scored these same rows. In the totals, each has its own predictions; for the rows whose "
                        "decisions differ, the predictions are this model's."
                    }
                }
                @if let Some(plot) = double_lift(against) { (figure(&plot, DOUBLE_LIFT)) }
            }
            div #differences {
                @for (title, figures) in evaluation.comparison_tables() {
                    @if !figures.rows.is_empty() { h3 { (title) } (table(&figures)) }
                }
            }
            @if !plots.is_empty() {
                div.many { @for plot in &plots { (figure(plot, "")) } }
                p {
                    small {
                        "Of this model's " (layouts.len()) " curves, these " (plots.len()) " moved most. An effect is in "
                        (self.link_name()) ", less its average over the rows."
                    }
                }
            }
        }))
    }
}

//! The policy's promise: what it says, the evidence that it was made on, and its test on these rows.

use maud::{Markup, html};
use monobound::Result;
use monobound::review::Topic;
use monobound::spec::Adverse;
use monobound_support::words::{Table, count, digits};

use super::{conclusion, table};
use crate::Report;

impl Report<'_> {
    pub(super) fn promise(&self) -> Result<Option<Markup>> {
        let evaluation = self.evaluation()?;
        let Some(promise) = &evaluation.policy.promised else { return Ok(None) };
        // Three digits, as a tenth of a point could hide whether a rate is over the promised one.
        let rate = |rate: f64| format!("{}%", digits(100.0 * rate, 3));
        let (promised, made) = (rate(promise.rate), rate(promise.bad as f64 / promise.approved as f64));
        let made = ["when it was made".into(), count(promise.approved as usize), promised.clone(), made, "–".into()];
        let now = evaluation.promised_outcomes.as_ref().map(|band| {
            let (observed, [low, high]) = (band.observed, band.interval);
            let [observed, low, high] = match promise.adverse {
                Adverse::High => [observed, low, high].map(rate),
                Adverse::Low => [1.0 - observed, 1.0 - high, 1.0 - low].map(rate),
            };
            ["on these rows".into(), count(band.rows), promised, observed, format!("{low} to {high}")]
        });
        let header = ["", "approved", "promised", "bad outcomes", "95% interval"];
        Ok(Some(html! {
            p { (promise) }
            p {
                "The promise rests on held-out outcomes alone, and not on the model's intervals. It is about the "
                "approved rows together, and says nothing of any one of them."
            }
            div #promised { (table(&Table::new(header, [made].into_iter().chain(now)))) }
            (conclusion(evaluation, Topic::Promise))
        }))
    }
}

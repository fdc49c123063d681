//! The first screen: the verdict, the findings with the warnings first, and the chief figures.

use maud::{Markup, html};
use monobound::review::{Evaluation, Finding, Metrics, Status, Topic, predicted};
use monobound::{Decision, Result};
use monobound_support::words::{self, list, percent, short};

use super::{bounds_fail, figure};
use crate::Report;

/// A figure, its name and a detail.
type Tile = (String, String, String);

fn tiles(Evaluation { overall, .. }: &Evaluation) -> Vec<Tile> {
    let share = |rows: usize, name: &str| (percent(rows as f64 / overall.rows as f64), name.into(), words::rows(rows));
    let decisions = overall.bands.iter().map(|band| {
        let name =
            if band.decision == Decision::Refer { "referred".into() } else { format!("decided {}", band.decision) };
        (percent(band.share), name, words::rows(band.rows))
    });
    let mut tiles: Vec<Tile> = decisions.collect();
    if tiles.is_empty() {
        tiles = vec![share(overall.rows - overall.unsure, "confident"), share(overall.unsure, "unsure")];
    }
    tiles.extend(match overall.metrics {
        Some(Metrics::Classification { auc: Some(auc), .. }) => {
            Some((format!("{auc:.3}"), "AUC".into(), "0.5 is chance, 1 is perfect".into()))
        }
        Some(Metrics::Regression { rmse, .. }) => Some((short(rmse), "RMSE".into(), "the typical error".into())),
        Some(Metrics::LogLink { actual_to_expected: ratio, .. }) => {
            Some((format!("{ratio:.3}"), "actual / expected".into(), "1 is ideal".into()))
        }
        _ => None,
    });
    tiles
}

/// The table or plot that holds a finding's evidence, if the page has it.
fn evidence(finding: &Finding, evaluation: &Evaluation) -> Option<&'static str> {
    let with_outcomes = |id| evaluation.overall.outcomes.as_ref().map(|_| id);
    match finding.kind {
        Topic::Ranking => with_outcomes("ranking"),
        Topic::Calibration => with_outcomes("calibration"),
        Topic::Intervals => with_outcomes("bounds"),
        Topic::Group if finding.status == Status::Note => Some("groups"),
        Topic::Group => with_outcomes("rates"),
        Topic::Drift => evaluation.drift.as_ref().map(|_| "shifts"),
        Topic::Comparison => Some("differences"),
        Topic::Rules => (finding.status != Status::Note).then_some("checks"),
        Topic::Promise => evaluation.policy.promised.as_ref().map(|_| "promised"),
        Topic::Policy => evaluation.overall.bands.first().map(|_| "decisions"),
        Topic::Data => None,
    }
}

impl Report<'_> {
    pub(super) fn summary(&self) -> Result<Markup> {
        let evaluation = self.evaluation()?;
        let chief = |of_variance| -> Result<String> {
            Ok(list(self.by_importance(of_variance)?.iter().take(2).map(|&at| &self.spec().features()[at].name)))
        };
        // The findings are sorted, the most pressing first.
        let worst = evaluation.findings.first().map_or(Status::Pass, |finding| finding.status);
        Ok(html! {
            p class={ "headline " (worst) } {
                @if bounds_fail(evaluation) { "Do not rely on this model. " }
                (evaluation.verdict)
            }
            div.tiles {
                @for (figure, name, detail) in tiles(evaluation) {
                    div { strong { (figure) } " " span { (name) } small { (detail) } }
                }
            }
            div.split {
                div {
                    ul.findings {
                        @for finding in &evaluation.findings {
                            @let (headline, grounds) = finding.parts();
                            li class=(finding.status) {
                                @match evidence(finding, evaluation) {
                                    Some(id) => a href={ "#" (id) } { strong { (headline) } },
                                    None => strong { (headline) },
                                }
                                (grounds)
                            }
                        }
                    }
                    p {
                        "The model predicts " (predicted(self.ensemble)) ". The prediction depends most on "
                        (chief(false)?) "; the doubt, on " (chief(true)?) "."
                    }
                }
                (figure(&self.flow()?, "Percentages are of all rows."))
            }
        })
    }
}

//! The first screen: the chief figures, and findings in plain words.

use maud::{Markup, html};
use monobound::order::Side;
use monobound::review::{Band, Figures, Metrics, RuleCheck};
use monobound::{Result, Summary};
use monobound_support::words::{self, count, fixed, list, percent, short};

use super::figure;
use crate::Report;
use crate::plots::SHIFTS;

/// Predictions are called off when their average misses the outcomes' interval by more than this share of the
/// outcomes' standard deviation. With many rows, any model misses by a little.
const MATERIAL: f64 = 0.01;
/// The outcomes of fewer rows say too little to be in the summary, unless they are rates that refute a prediction.
const TELLING: usize = 10;

#[derive(Clone, Copy)]
enum Mark {
    Good,
    Attention,
    Note,
}

/// A mark, a verdict of a few words, and its grounds.
struct Finding(Mark, &'static str, String);

impl Report<'_> {
    /// "the probability that default is 1", or "the expected price".
    pub(super) fn predicted(&self) -> String {
        let target = &self.spec().declared().target;
        match self.labels {
            Some([_, positive]) => format!("the probability that {target} is {positive}"),
            None if self.is_probability() => format!("the probability of {target}"),
            None => format!("the expected {target}"),
        }
    }

    /// A prediction or an outcome: a rate as a percentage.
    fn amount(&self, number: f64) -> String {
        if self.is_probability() { percent(number) } else { fixed(number, self.ensemble.unit()) }
    }

    /// A quantity's interval rests on the band's own spread, which a few rows understate and one row lacks.
    fn can_refute(&self, band: &Band) -> bool {
        self.is_probability() || band.rows >= TELLING
    }

    pub(super) fn summary(&self, checks: &[RuleCheck<'_>]) -> Result<Markup> {
        let figures = &self.evaluation()?.overall;
        let mut summary = Summary::default();
        summary.add(self.bounded()?);
        let tile =
            |rows: usize, name: &'static str| (percent(rows as f64 / summary.rows as f64), name, words::rows(rows));
        let mut tiles = vec![tile(summary.confident, "confident")];
        tiles.extend(match self.policy().thresholds {
            Some(_) => {
                [tile(summary.decided_by_bound, "decided by a bound"), tile(summary.referred(), "referred to a person")]
            }
            None => [
                tile(summary.bounded, "unsure, with a bound"),
                tile(summary.unsure() - summary.bounded, "unsure, without one"),
            ],
        });
        tiles.extend(match figures.metrics {
            Some(Metrics::Classification { auc: Some(auc), .. }) => {
                Some((format!("{auc:.3}"), "AUC", "0.5 is chance, 1 is perfect".into()))
            }
            Some(Metrics::Regression { rmse, .. }) => Some((short(rmse), "RMSE", "the typical error".into())),
            _ => None,
        });
        let mut findings = vec![self.rules_finding(checks), self.calibration_finding(figures)];
        findings.extend(self.bounds_finding(figures));
        findings.extend(self.drift_finding());
        findings.extend(self.other_findings(&summary)?);
        Ok(html! {
            p.lead {
                "The model predicts " (self.predicted()) ". Where it is unsure of a row, it looks for a "
                em { "witness" } ": a case that it is sure of, and that the declared rules prove to be no higher, or "
                "no lower. The witness's prediction bounds the row's, and often settles the decision without a person."
            }
            div.tiles {
                @for (figure, name, detail) in tiles { div { strong { (figure) } span { (name) } small { (detail) } } }
            }
            div.split {
                ul.findings {
                    @for Finding(mark, verdict, grounds) in findings {
                        li class=(["good", "attention", "note"][mark as usize]) { strong { (verdict) } " " (grounds) }
                    }
                }
                (figure(&self.flow()?, "Percentages are of all rows."))
            }
        })
    }

    fn rules_finding(&self, checks: &[RuleCheck<'_>]) -> Finding {
        let trials = count(checks.iter().map(|check| check.trials).sum());
        match checks.iter().filter(|check| check.violations > 0).count() {
            _ if checks.is_empty() => {
                Finding(Mark::Attention, "No rules are declared.", "So no unsure row can have a bound.".into())
            }
            0 if self.model.is_some() => Finding(
                Mark::Good,
                "The rules hold.",
                format!("They are certified for every input, and none of {trials} trials broke one."),
            ),
            0 => Finding(
                Mark::Good,
                "The rules held in every trial.",
                format!("There were {trials}; that is a test, not a proof."),
            ),
            broken => Finding(
                Mark::Attention,
                "Rules are broken.",
                format!("{broken} of {} failed in trials, so no bound can be trusted.", checks.len()),
            ),
        }
    }

    fn calibration_finding(&self, figures: &Figures) -> Finding {
        let Some(all) = &figures.outcomes else {
            return Finding(Mark::Note, "Accuracy was not measured.", "The data has no outcomes.".into());
        };
        if !self.can_refute(all) {
            return Finding(Mark::Note, "Accuracy was not judged.", "The data has too few outcomes.".into());
        }
        let slack = MATERIAL * self.ensemble.target_variance().sqrt();
        let is_off = |band: &Band| {
            self.can_refute(band) && !(band.interval[0] - slack..=band.interval[1] + slack).contains(&band.predicted)
        };
        let (bands, off) = (figures.calibration.len(), figures.calibration.iter().filter(|band| is_off(band)).count());
        let mut grounds = format!(
            "On average the model predicts {}, and the outcome is {}.",
            self.amount(all.predicted),
            self.amount(all.observed)
        );
        if off > 0 {
            grounds +=
                &format!(" Of {bands} bands of rows, {off} {} a clear gap.", if off == 1 { "shows" } else { "show" });
        }
        let is_training = |model: &&dyn monobound::search::Certified| {
            model.training().rows == all.rows
                && (model.training().target_mean - all.observed).abs() <= 1e-9 * all.observed.abs()
        };
        // One band in twenty misses its interval by chance.
        match (self.model.filter(is_training), is_off(all) || off > 2) {
            (_, true) => Finding(Mark::Attention, "Predictions and outcomes differ.", grounds),
            (Some(_), _) => Finding(
                Mark::Attention,
                "This looks like the training data.",
                format!("{grounds} Judge accuracy on rows that the model has not seen."),
            ),
            (None, _) => Finding(Mark::Good, "Predictions are in line with outcomes.", grounds),
        }
    }

    fn bounds_finding(&self, figures: &Figures) -> Option<Finding> {
        let at = figures.at(self.evaluation().ok()?.threshold()?)?;
        let sides = [(&at.above_outcomes, Side::Lower), (&at.below_outcomes, Side::Upper)];
        let misses = |band: &Band, side: Side, outcome: f64| side.sign() * (band.predicted - outcome) > 0.0;
        let is_refuted = |&(band, side): &(&Band, Side)| {
            self.can_refute(band) && band.interval.iter().all(|&end| misses(band, side, end))
        };
        let decided = sides.into_iter().filter_map(|(band, side)| Some((band.as_ref()?, side)));
        let telling: Vec<_> = decided.filter(|decided| decided.0.rows >= TELLING || is_refuted(decided)).collect();
        let sentence = |&(band, side): &(&Band, Side)| {
            let (put, promise) = if side == Side::Lower { ("above", "at least") } else { ("below", "at most") };
            let [bound, observed] = [band.predicted, band.observed].map(|number| self.amount(number));
            format!(
                "For the {} that a bound put {put} the threshold, the bounds promise {promise} {bound} on average, and \
                 the outcome is {observed}.",
                words::rows(band.rows)
            )
        };
        let grounds = telling.iter().map(sentence).reduce(|first, second| format!("{first} {second}"))?;
        Some(if telling.iter().any(is_refuted) {
            Finding(Mark::Attention, "Outcomes fall short of the bounds.", format!("{grounds} That is beyond chance."))
        } else if telling.iter().any(|&(band, side)| misses(band, side, band.observed)) {
            Finding(Mark::Note, "Outcomes miss the bounds, but within chance.", grounds)
        } else {
            Finding(Mark::Good, "Outcomes bear out the bounds.", grounds)
        })
    }

    fn drift_finding(&self) -> Option<Finding> {
        let stability = self.stability.as_ref()?;
        let mut all = stability.features.clone();
        all.push(("the prediction", stability.prediction));
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        let shifted = all.iter().take_while(|(_, psi)| *psi >= SHIFTS[0]).count();
        let named = all.iter().take(shifted.min(3)).map(|(name, psi)| format!("{name} ({psi:.2})"));
        let others = (shifted > 3).then(|| format!("{} more", shifted - 3));
        Some(match shifted {
            0 => Finding(
                Mark::Good,
                "The data is like the reference.",
                format!("The largest stability index is {:.3}; under 0.1 is stable.", all[0].1),
            ),
            _ => Finding(
                Mark::Attention,
                "The data has drifted.",
                format!("The stability index is 0.1 or more for {}.", list(named.chain(others))),
            ),
        })
    }

    fn other_findings(&self, summary: &Summary) -> Result<Vec<Finding>> {
        let mut findings: Vec<_> =
            summary.advice().into_iter().map(|advice| Finding(Mark::Attention, "Reconsider ε.", advice)).collect();
        let chief = |of_variance| -> Result<String> {
            Ok(list(self.by_importance(of_variance)?.iter().take(2).map(|&at| &self.spec().features()[at].name)))
        };
        let drivers = format!("The prediction depends most on {}; the doubt, on {}.", chief(false)?, chief(true)?);
        findings.push(Finding(Mark::Note, "What matters.", drivers));
        let notes = [
            (
                summary.unsupported,
                "Beyond the training data:",
                "Such a row has values that training does not cover, and is never confident.",
            ),
            (
                summary.unproven,
                "Unfinished searches:",
                "The search stopped early, so such a row's bounds hold, but may not be the tightest.",
            ),
        ];
        let note = |(rows, verdict, rest)| Finding(Mark::Note, verdict, format!("{}. {rest}", words::rows(rows)));
        findings.extend(notes.into_iter().filter(|note| note.0 > 0).map(note));
        Ok(findings)
    }
}

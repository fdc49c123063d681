//! The findings on the policy: its promise, and whether it suits these rows.

use monobound_support::words::{self, count, percent};

use super::{Finding, Grounds, Status, Topic};
use crate::ensemble::{Policy, percentage};
use crate::predict::{Decision, Summary};
use crate::review::Gap;
use crate::spec::Adverse;

/// More referrals than this are more than most teams could look at.
const MANY_REFERRED: f64 = 0.2;

impl Grounds<'_> {
    pub(super) fn promise(&self) -> Option<Finding> {
        let finding = |status, headline, grounds: String| Some(Finding::new(Topic::Promise, status, headline, grounds));
        let Some(promise) = &self.evaluation.policy.promised else {
            Policy::of(self.predictions.ensemble).promised?;
            let grounds = "It was made for the model's own policy, which the options override.".into();
            return finding(Status::Unjudged, "The promise does not apply.", grounds);
        };
        let Some(band) = &self.evaluation.promised_outcomes else {
            return finding(Status::Unjudged, "The promise was not tested.", "No approved row has an outcome.".into());
        };
        let bad = |rate: f64| if promise.adverse == Adverse::High { rate } else { 1.0 - rate };
        let [first, second] = band.interval.map(bad);
        let (rate, low, high) = (bad(band.observed), first.min(second), first.max(second));
        let grounds = format!(
            "Of {} approved, {} had a bad outcome (95% interval {} to {}), and at most {} was promised.",
            words::rows(band.rows),
            self.amount(rate),
            self.amount(low),
            self.amount(high),
            percentage(promise.rate),
        );
        match () {
            () if band.gap == Gap::Clear => finding(Status::Warning, "The promise is broken.", grounds),
            // These rows could hide twice the promised rate.
            () if band.gap == Gap::TooFewRows || high > 2.0 * promise.rate => {
                finding(Status::Unjudged, "Too few rows to judge the promise.", grounds)
            }
            () if rate > promise.rate => finding(Status::Pass, "The promise is kept, to within chance.", grounds),
            () => finding(Status::Pass, "The promise is kept.", grounds),
        }
    }

    fn many_referred(&self) -> Option<Finding> {
        let referred = self.evaluation.overall.band(Decision::Refer).filter(|band| band.share > MANY_REFERRED)?;
        let (unusual, close) = (referred.unsure, referred.rows - referred.unsure);
        let grounds = if close >= unusual {
            format!(
                "For {} of the {}, the interval reaches across a threshold. More training rows would narrow it; a \
                 threshold where fewer rows lie, or a wider tolerance, would refer fewer.",
                count(close),
                count(referred.rows)
            )
        } else {
            format!(
                "{} of the {} are unusual, with no witness that settles them. Fit the model to data that covers them, or \
                 declare more directions.",
                count(unusual),
                count(referred.rows)
            )
        };
        let headline = format!("{} of the rows are referred.", percent(referred.share));
        Some(Finding::new(Topic::Policy, Status::Note, headline, grounds))
    }

    fn empty_middle(&self) -> Option<Finding> {
        self.evaluation.overall.band(Decision::Between).filter(|band| band.rows == 0)?;
        let decider = self.predictions.decider()?;
        let grounds = match self
            .predictions
            .iter()
            .filter(|row| decider.band(row.score.mean) == Decision::Between)
            .count()
        {
            0 => "No prediction lies between the two thresholds.".into(),
            rows => format!(
                "The prediction lies between the thresholds for {}, but no interval fits between them, so those are \
                 referred. Move the thresholds apart, or use one.",
                words::rows(rows)
            ),
        };
        Some(Finding::new(Topic::Policy, Status::Note, "The middle band is empty.", grounds))
    }

    pub(super) fn on_policy(&self) -> Vec<Finding> {
        let mut summary = Summary::default();
        summary.add(self.predictions);
        let note = |kind, headline: &str, grounds: String| Finding::new(kind, Status::Note, headline, grounds);
        let uncovered = (summary.unsupported > 0).then(|| {
            let grounds = "Such a row has values that training does not cover, and is never confident.";
            note(
                Topic::Data,
                &format!("Beyond the training data: {}.", words::rows(summary.unsupported)),
                grounds.into(),
            )
        });
        let unproven = (summary.unproven > 0).then(|| {
            let grounds = "Such a row's bounds hold, but may not be the tightest.";
            note(Topic::Policy, &format!("Unfinished searches: {}.", words::rows(summary.unproven)), grounds.into())
        });
        let advice = summary.advice().into_iter().map(|advice| note(Topic::Policy, "Reconsider ε.", advice));
        advice.chain([self.many_referred(), self.empty_middle(), uncovered, unproven].into_iter().flatten()).collect()
    }
}

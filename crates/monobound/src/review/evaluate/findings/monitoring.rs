//! The findings that compare: with a reference, with another model, and one group's decisions with another's.

use monobound_support::words::{digits, list, percent};

use super::{Finding, Grounds, Status, Topic, some_of};
use crate::review::Shift;
use crate::review::evaluate::{Approvals, Comparison, Difference};
use crate::review::inference::FALSE_ALARMS;

/// Chance alone gives ten bins an index of about 9 / cases, so with fewer than this a moderate shift would not stand out.
const FEWEST_FOR_STABILITY: f64 = 200.0;
/// The customary ratio of two groups' rates under which a difference wants an explanation.
const FOUR_FIFTHS: f64 = 0.8;

impl Grounds<'_> {
    pub(super) fn drift(&self) -> Finding {
        let finding = |status, headline: &str, grounds: &str| Finding::new(Topic::Drift, status, headline, grounds);
        let Some(drift) = &self.evaluation.drift else {
            let grounds = "The model keeps no summary of its training data; give that data as the reference.";
            return finding(Status::Unjudged, "Drift was not measured.", grounds);
        };
        let mut shifts = drift.ranked();
        shifts.sort_by(|a, b| b.psi.total_cmp(&a.psi));
        let drifted = shifts.iter().filter(|shift| shift.drifted);
        let named = some_of(drifted.map(|shift| format!("{} ({:.2})", shift.name, shift.psi)), 8);
        let largest = format!("The largest stability index is {:.3}", shifts[0].psi);
        if !named.is_empty() {
            let grounds =
                format!("Against {}, the stability index is 0.1 or more for {}.", drift.reference, list(named));
            finding(Status::Warning, "The data has drifted.", &grounds)
        } else if shifts[0].psi >= Shift::MODERATE || drift.cases.min(drift.reference_cases) < FEWEST_FOR_STABILITY {
            finding(
                Status::Unjudged,
                "Too few rows to judge drift.",
                &format!("{largest}, but so few rows leave much to chance."),
            )
        } else {
            let headline = format!("The data is like {}.", drift.reference);
            finding(Status::Pass, &headline, &format!("{largest}; under 0.1 is stable."))
        }
    }

    pub(super) fn comparison(&self) -> Option<Finding> {
        let against = self.evaluation.against.as_ref()?;
        let differences = &against.differences;
        let is_significant = |of: &Difference| of.p_value.is_some_and(|p| p < FALSE_ALARMS / differences.len() as f64);
        let is_clear = |sign: f64| differences.iter().any(|of| is_significant(of) && sign * of.gain > 1.0);
        let (status, headline) = match () {
            () if differences.is_empty() => (Status::Unjudged, "The two models' accuracy was not compared."),
            () if differences.iter().all(|of| of.p_value.is_none()) => {
                (Status::Unjudged, "Too few rows to judge which model is better.")
            }
            () if is_clear(-1.0) => (Status::Warning, "The other model is more accurate."),
            () if is_clear(1.0) => (Status::Pass, "This model is more accurate than the other."),
            () => (Status::Note, "Neither model is clearly more accurate."),
        };
        let figures = differences.iter().map(|of| {
            format!("The {} is {}, against the other's {}.", of.measure, digits(of.this, 4), digits(of.other, 4))
        });
        let changes = against.decisions.iter().filter(|rows| rows.from != rows.to);
        let changed = changes.fold(0.0, |sum, rows| sum + rows.share);
        let decisions = against.decisions.first().map(|_| format!("{} of the decisions differ.", percent(changed)));
        let moved = against.curves.first().map(|curve| match curve.distance {
            0.0 => "No curve moved.".into(),
            _ => format!("The curve of {} moved most.", curve.feature),
        });
        let approvals =
            against.totals.iter().find(|totals| totals.decision == Some(against.favourable)).map(|totals| {
                let [this, other] = [0, 1].map(|side| {
                    let outcome = totals.outcomes[side].as_ref().map(|band| self.amount(band.observed));
                    percent(totals.shares[side])
                        + &outcome.map_or(String::new(), |mean| format!(" with an outcome of {mean}"))
                });
                format!("This model decides {} for {this}, and the other for {other}.", against.favourable)
            });
        let named = (against.policy.is_none() || against.name != Comparison::UNNAMED)
            .then(|| format!("The other is {}.", against.name));
        let terms = (approvals.is_some() || against.policy.is_none()).then(|| against.terms.clone());
        let sentences =
            named.into_iter().chain(figures).chain([terms, approvals, decisions, moved].into_iter().flatten());
        Some(Finding::new(Topic::Comparison, status, headline, Vec::from_iter(sentences).join(" ")))
    }

    /// A note and no warning, since groups that differ in risk are decided differently by a model that is right.
    pub(super) fn disparity(&self) -> Option<Finding> {
        let note = |headline, grounds: String| Some(Finding::new(Topic::Group, Status::Note, headline, grounds));
        let column = self.evaluation.by.as_ref().filter(|_| self.evaluation.policy.thresholds.is_some())?;
        if self.predictions.ensemble.adverse().is_err() {
            return note("Approvals were not compared.", "Declare `adverse`, to say which decision approves.".into());
        }
        let Approvals { decision, reference } = self.evaluation.approvals.as_ref()?;
        let lower = self.evaluation.groups.iter().filter(|group| !group.small).filter_map(|group| {
            let band = group.figures.band(*decision)?;
            let is_clear = band.ratio_interval.is_some_and(|[_, high]| high < 1.0);
            band.ratio.filter(|&ratio| is_clear && ratio < FOUR_FIFTHS).map(|ratio| (&group.group, ratio))
        });
        let (group, ratio) = lower.min_by(|a, b| a.1.total_cmp(&b.1))?;
        let grounds = format!(
            "By {column}, {group} is approved (decided {decision}) at {ratio:.2} times the rate of {reference}, the \
             highest. By custom, a ratio under 0.8 wants an explanation."
        );
        note("Groups are decided differently.", grounds)
    }
}

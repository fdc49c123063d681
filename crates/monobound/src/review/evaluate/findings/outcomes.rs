//! The findings that need outcomes: ranking, calibration, intervals and groups.

use monobound_support::words::{self, list};

use super::{Finding, Grounds, Status, Topic, some_of};
use crate::ensemble::percentage;
use crate::order::Side;
use crate::review::evaluate::{Band, Gap, Ranking};

/// The normal quantile for a one-sided test at 0.5%.
const BEYOND_CHANCE: f64 = 2.576;
/// Under this Gini coefficient, an AUC of 0.55, a ranking is hardly better than chance however many rows confirm it.
const LEAST_GINI: f64 = 0.1;
/// While the confidence interval still holds this Gini coefficient, an AUC of 0.6, there are too few rows to say that
/// a model ranks no better than chance.
const USEFUL_GINI: f64 = 0.2;
/// A ranking has decayed when it keeps less than this share of the Gini coefficient that its predictions imply.
const KEPT_GINI: f64 = 0.85;

/// Those with a clear gap, the widest first.
fn clear<'a, T>(bands: impl IntoIterator<Item = (T, &'a Band)>) -> Vec<(T, &'a Band)> {
    let mut clear: Vec<_> = bands.into_iter().filter(|(_, band)| band.gap == Gap::Clear).collect();
    clear.sort_by(|a, b| b.1.distance.total_cmp(&a.1.distance));
    clear
}

impl Grounds<'_> {
    pub(super) fn on_outcomes(&self) -> Vec<Finding> {
        let Some(all) = &self.evaluation.overall.outcomes else {
            let target = &self.predictions.ensemble.encoder().spec().declared().target;
            let grounds = format!("The data has no values of {target}, so nothing is set against outcomes.");
            return vec![Finding::new(Topic::Calibration, Status::Unjudged, "Accuracy was not measured.", grounds)];
        };
        [Some(self.ranking()), Some(self.calibration(all)), self.intervals(all), self.groups()]
            .into_iter()
            .flatten()
            .collect()
    }

    fn ranking(&self) -> Finding {
        let finding = |status, headline, grounds: String| Finding::new(Topic::Ranking, status, headline, grounds);
        let too_few = |grounds| finding(Status::Unjudged, "Too few rows to judge the ranking.", grounds);
        let Some(&Ranking { measure, value, interval: Some([low, high]), expected: claim, ginis }) =
            self.evaluation.overall.ranking.as_ref()
        else {
            return too_few("It takes 30 rows, and ten with each kind of outcome.".into());
        };
        let chance = if measure == "AUC" { "0.5" } else { "0" };
        let grounds =
            format!("The {measure} is {value:.3} (95% interval {low:.3} to {high:.3}), and chance gives {chance}.");
        let [gini, error, expected] = ginis;
        let [least, most] = [gini - BEYOND_CHANCE * error, gini + BEYOND_CHANCE * error];
        let claimed = format!("{grounds} If the predictions were right, it would be {claim:.3}.");
        match () {
            () if most < 0.0 => {
                finding(Status::Warning, "The model ranks no better than chance: it does worse.", grounds)
            }
            () if least <= 0.0 && (most < expected.max(USEFUL_GINI) || expected < LEAST_GINI) => {
                finding(Status::Warning, "The model ranks no better than chance.", grounds)
            }
            () if least <= 0.0 => too_few(grounds),
            () if gini < LEAST_GINI => finding(Status::Warning, "The model ranks hardly better than chance.", grounds),
            () if most < expected && gini < KEPT_GINI * expected => {
                finding(Status::Warning, "The model ranks worse than its predictions imply.", claimed)
            }
            () => finding(Status::Pass, "The model ranks better than chance.", grounds),
        }
    }

    fn predicted_and_observed(&self, band: &Band) -> String {
        format!("predicted {}, observed {}", self.amount(band.predicted), self.amount(band.observed))
    }

    fn calibration(&self, all: &Band) -> Finding {
        let figures = &self.evaluation.overall;
        let count = figures.calibration.len();
        let name = |at: usize| match at + 1 {
            1 => "the lowest band".to_owned(),
            last if last == count => "the top band".to_owned(),
            number => format!("band {number} of {count}"),
        };
        let bands = figures.calibration.iter().enumerate().map(|(at, band)| (name(at), band)).filter(|_| count > 1);
        let decided = figures.bands.iter().filter_map(|rows| Some((rows.name(), rows.outcomes.as_ref()?)));
        let off = [clear(bands), clear(decided.map(|(name, band)| (format!("the rows {name}"), band)))].concat();
        let [predicted, observed] = [all.predicted, all.observed].map(|number| self.amount(number));
        let mut grounds = format!("On average the model predicts {predicted}, and the outcome is {observed}");
        grounds += if all.gap == Gap::Clear { ": a clear gap." } else { "." };
        if !off.is_empty() {
            let named = off.iter().map(|(name, band)| format!("{name} ({})", self.predicted_and_observed(band)));
            grounds += &format!(" There is a clear gap in {}.", list(some_of(named, 2)));
        }
        let (status, headline) = match () {
            () if all.gap == Gap::Clear || !off.is_empty() => (Status::Warning, "Predictions and outcomes differ."),
            () if !all.is_precise => (Status::Unjudged, "Too few rows to judge the calibration."),
            () => {
                grounds += " No band of rows shows a clear gap.";
                (Status::Pass, "Predictions are in line with outcomes.")
            }
        };
        Finding::new(Topic::Calibration, status, headline, grounds)
    }

    fn intervals(&self, all: &Band) -> Option<Finding> {
        let (checked, level) = (&self.evaluation.overall.intervals, self.evaluation.policy.level);
        let sides = checked.iter().flat_map(|rows| {
            let bands = [(Side::Lower, &rows.lower), (Side::Upper, &rows.upper)];
            bands.into_iter().filter_map(|(side, band)| Some(((&rows.name, side), band.as_ref()?)))
        });
        // With an interval for every confident row, the whole table is the evidence.
        let is_mostly_confident = 2 * self.evaluation.overall.unsure < self.evaluation.overall.rows;
        let is_precise =
            level.is_some() && is_mostly_confident && all.is_precise || sides.clone().any(|(_, band)| band.is_precise);
        let name = if level.is_some() { "intervals" } else { "bounds" };
        let sentence = |((rows, side), band): ((&String, Side), &Band)| {
            let [bound, observed] = [band.predicted, band.observed].map(|number| self.amount(number));
            let promise = if side == Side::Lower { "at least" } else { "at most" };
            format!("{} ({rows}) should average {promise} {bound}, and average {observed}", words::rows(band.rows))
        };
        let off = clear(sides);
        let (status, headline, grounds) = match () {
            () if checked.is_empty() => return None,
            () if !off.is_empty() => {
                let more = (off.len() > 1).then(|| format!(" {} sets of rows miss in all.", off.len()));
                let grounds = format!("{}.{}", sentence(off[0]), more.unwrap_or_default());
                (Status::Warning, format!("Outcomes fall outside the {name}."), grounds)
            }
            () if !is_precise => {
                let grounds = "Their outcomes would not show even a large miss.".into();
                (Status::Unjudged, format!("Too few rows to judge the {name}."), grounds)
            }
            () => {
                let whose = level.map_or("bounds".into(), |level| format!("{} intervals", percentage(level)));
                let grounds = format!("No set of rows has a mean outcome that is clearly beyond its {whose}.");
                (Status::Pass, format!("Outcomes bear out the {name}."), grounds)
            }
        };
        Some(Finding::new(Topic::Intervals, status, headline, grounds))
    }

    fn groups(&self) -> Option<Finding> {
        let (column, groups) = (self.evaluation.by.as_ref()?, &self.evaluation.groups);
        let bands = || groups.iter().filter_map(|group| Some((&group.group, group.figures.outcomes.as_ref()?)));
        let (off, small) = (clear(bands()), Vec::from_iter(bands().filter(|(_, band)| !band.is_precise)));
        let (status, headline, grounds) = if !off.is_empty() {
            let named = off.iter().map(|(name, band)| {
                format!("{name} ({}; {})", words::rows(band.rows), self.predicted_and_observed(band))
            });
            // Every group is named: a job may look for its own.
            let grounds = format!("By {column}, there is a clear gap for {}.", list(named));
            (Status::Warning, if off.len() == 1 { "A group is mis-scored." } else { "Groups are mis-scored." }, grounds)
        } else if !small.is_empty() {
            let names = list(some_of(small.iter().map(|(name, _)| (*name).clone()), 5));
            let grounds =
                format!("By {column}, no group shows a clear gap, but even a large one could hide in {names}.");
            (Status::Unjudged, "Too few rows to judge every group.", grounds)
        } else {
            (Status::Pass, "Each group is in line with its outcomes.", format!("By {column}, none shows a clear gap."))
        };
        Some(Finding::new(Topic::Group, status, headline, grounds))
    }
}

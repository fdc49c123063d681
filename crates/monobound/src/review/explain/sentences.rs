//! An explanation in plain sentences, one method for each so that the report can lay out the same words.

use std::fmt;

use monobound_support::words::{self, Table, apart, digits, fixed, fixed_apart, percent};

use super::{Cause, Change, ExplainedBound, Explanation, Step, Trace};
use crate::ensemble::{DecisionRule, percentage};
use crate::order::Side;
use crate::predict::{Decider, Referral};
use crate::reasons::Basis;
use crate::search::Stop;
use crate::spec::Adverse;

/// A longer march is shown by this many points at each end.
const STEPS_AT_EACH_END: usize = 20;

/// What the search did, to follow those two words.
fn ending(stop: Stop) -> &'static str {
    match stop {
        Stop::Proven => "finished its proof",
        Stop::BudgetSpent => "spent its budget",
        Stop::ProofGivenUp => "gave up a long proof",
        Stop::DecisionSettled => "settled the decision",
        Stop::NotSearched => "was not run",
    }
}

impl Explanation<'_> {
    /// The prediction, and whether it can be relied on.
    pub fn opening(&self) -> String {
        let (uncertainty, epsilon) = (self.doubt(self.uncertainty), digits(self.policy.epsilon, 6));
        let variance = self.policy.measure.in_words(self.link);
        let confidence = match &self.uncovered {
            _ if self.confident => {
                format!("It is confident: the {variance}, {uncertainty}, is below epsilon, {epsilon}.")
            }
            None => format!(
                "It is not confident: the members disagree. The {variance} is {uncertainty}, and epsilon is {epsilon}."
            ),
            Some(cause) => format!("It is not confident, because training does not cover the row ({cause})."),
        };
        let precision = match (self.policy.level, self.lower.bound.zip(self.upper.bound).filter(|_| self.confident)) {
            (Some(level), Some((lower, upper))) => {
                format!(", with a {} interval from {} to {}", percentage(level), self.amount(lower), self.amount(upper))
            }
            (Some(_), None) => String::new(),
            (None, _) => {
                format!(" ± {} (two standard deviations of the members)", fixed(2.0 * self.variance.sqrt(), self.unit))
            }
        };
        format!("The prediction is {}{precision}. {confidence}", self.amount(self.mean))
    }

    /// The decision and what it rests on, if there is a threshold.
    pub fn verdict(&self) -> Option<String> {
        let (decider, decision, thresholds) = (self.decider?, self.decision?, self.policy.thresholds?);
        let band = decider.band(self.mean);
        let grounds = [&self.lower, &self.upper].into_iter().filter_map(|bound| {
            let threshold = thresholds.ends()[Decider::edge(band, bound.side)?];
            Some(self.grounds(bound, threshold, decider.limit(band, bound.side)?))
        });
        let outlook = self.referral.map(|referral| match referral {
            Referral::TooClose => "Its interval reaches too far across the cut-off to call.".into(),
            Referral::NoWitness => "The search proved that a larger budget would not settle it.".into(),
            Referral::SearchStopped => {
                let failed = |bound: &&ExplainedBound<'_>| decider.fails(self.mean, bound.side, bound.bound);
                let stop = [&self.lower, &self.upper].into_iter().find(failed).map(|bound| bound.stop);
                format!("The search {}; a larger budget might still settle it.", ending(stop.unwrap_or_default()))
            }
        });
        Some(format!("Decision: {decision}. {}", grounds.chain(outlook).collect::<Vec<_>>().join(" ")))
    }

    /// How one bound stands to its threshold, and to the limit that the tolerance gives.
    fn grounds(&self, bound: &ExplainedBound<'_>, threshold: f64, limit: f64) -> String {
        let (side, is_paper) = (bound.side, self.policy.rule == DecisionRule::Paper);
        let Some(value) = bound.bound else { return format!("No {side} bound clears the threshold, {threshold}.") };
        let (clears, misses) = if side == Side::Lower { ("at or above", "below") } else { ("below", "at or above") };
        let basis = if self.confident && is_paper { "The prediction".into() } else { format!("The {side} bound") };
        if side.settles(value, threshold) {
            let is_close = is_paper && (value - threshold).abs() < 2.0 * bound.variance.unwrap_or(self.variance).sqrt();
            let caution = if is_close { " It is a close call: within two standard deviations of it." } else { "" };
            return format!("{basis}, {}, is {clears} the threshold, {threshold}.{caution}", self.amount(value));
        }
        let tolerance = match (is_paper, side.settles(value, limit)) {
            (true, _) => String::new(),
            (false, within) => format!(
                ", {} the tolerance, which reaches to {}",
                if within { "but within" } else { "and beyond" },
                fixed_apart(limit, self.unit, Some(value))
            ),
        };
        format!("{basis}, {}, is {misses} the threshold, {threshold}{tolerance}.", self.amount(value))
    }

    /// What the search on one side of an unsure row came to.
    pub fn finding(&self, bound: &ExplainedBound<'_>) -> String {
        let (name, relation) = if bound.side == Side::Lower { ("Lower", "higher") } else { ("Upper", "lower") };
        let extreme = if bound.side == Side::Lower { "highest" } else { "lowest" };
        match bound.bound {
            None if bound.exact => format!(
                "{name} bound: none. No witness exists: the grid holds no confident case that the rules prove to be \
                 no {relation} than this row."
            ),
            None => format!("{name} bound: none found. The search {}, so a witness may exist.", ending(bound.stop)),
            Some(value) => format!(
                "{name} bound: {}, {}. Its witness is a confident case that the rules prove to be no {relation} than \
                 this row{}.",
                self.amount(value),
                match bound.exact {
                    true if self.policy.level.is_none() => "the tightest on the grid".into(),
                    // The search ranks witnesses by their means, so another's interval may yet end nearer.
                    true => format!("from the witness with the {extreme} prediction on the grid"),
                    false => format!("the best found before the search {}", ending(bound.stop)),
                },
                self.policy.level.map_or(String::new(), |level| format!(
                    ", and this is the {} end of its {} interval",
                    bound.side,
                    percentage(level)
                )),
            ),
        }
    }

    /// How much of the data resembles a witness.
    pub fn likeness(&self, bound: &ExplainedBound<'_>) -> Option<String> {
        let (alike, rows) = (bound.rows_alike?, words::rows(self.data_rows));
        let fields = if bound.changes.len() == 1 { "this field" } else { "all these fields at once" };
        let alike = if alike == 0 { "none".into() } else { words::count(alike) };
        Some(format!("Its other fields are the row's own. Rows like it in {fields}: {alike} of the data's {rows}."))
    }

    /// One cause of the doubt.
    pub fn cause(&self, cause: &Cause<'_>) -> String {
        let effect = match cause.share {
            Some(share) => {
                format!("{} of the effect on the {}", percent(share), self.policy.measure.in_words(self.link))
            }
            None if cause.is_in_hole => "in a gap of the training data".into(),
            None => "beyond what training covers".into(),
        };
        let remedy = if cause.movable { "" } else { " No rule lets a witness change it." };
        format!(
            "{} is {}: {effect}.{remedy}",
            cause.feature,
            self.values[cause.feature].to_digits(cause.profile.digits(6))
        )
    }

    /// What the reason codes are measured against and which side is adverse, or why there are none.
    pub fn reason_basis(&self) -> String {
        let (basis, adverse) = match &self.basis {
            Ok(basis) => (basis, self.adverse.unwrap_or_default()),
            Err(why) => return format!("There are no reason codes: {why}."),
        };
        let scale = format!("effects are in {}", self.link.units());
        let baseline = format!("a baseline whose prediction is {}", fixed(self.shapley.baseline_mean, self.unit));
        let against = match basis {
            Basis::Cohort(ends) if self.policy.thresholds.is_some() => format!(
                "the training rows nearest {} the threshold, from {} to {} ({scale}; a baseline is those rows' median)",
                if adverse == Adverse::High { "under" } else { "over" },
                self.amount(ends[0]),
                self.amount(ends[1]),
            ),
            Basis::Cohort(_) => format!("all the training rows ({scale}; a baseline is those rows' median)"),
            Basis::Baseline => format!("{baseline} (Shapley values; {scale})"),
            Basis::Attribution if self.shapley.exact => format!("{baseline} (Shapley values)"),
            Basis::Attribution => {
                let error = self.shapley.features.iter().map(|part| part.mean_error).fold(0.0, f64::max);
                format!("{baseline} (Shapley values; sampled, with standard errors up to {})", digits(error, 1))
            }
        };
        format!("A {adverse} prediction is taken as adverse. Reason codes, against {against}:")
    }

    fn amount(&self, prediction: f64) -> String {
        fixed_apart(prediction, self.unit, self.policy.thresholds.map(|at| at.nearest(prediction)))
    }

    fn doubt(&self, uncertainty: f64) -> String {
        apart(uncertainty, Some(self.policy.epsilon))
    }

    fn write_trace(&self, formatter: &mut fmt::Formatter<'_>, side: Side, trace: &Trace<'_>) -> fmt::Result {
        let (count, points) = (trace.steps.len(), if trace.steps.len() == 1 { "point" } else { "points" });
        let ending = match trace.steps.last() {
            _ if !trace.finished => "It stopped at its budget.",
            Some(last) if last.confident => "It ends at the first confident point.",
            _ => "It met no confident point, so there is none.",
        };
        write!(formatter, "\n\nThe march for the {side} bound visits {} {points}. {ending}", words::count(count))?;
        if count == 0 {
            return Ok(());
        }
        let cells = |(iteration, step): (usize, &Step<'_>)| {
            let values =
                step.values.iter().zip(&trace.profiles).map(|(value, profile)| value.to_digits(profile.digits(6)));
            let figures = [fixed(step.mean, self.unit / 10.0), self.doubt(step.uncertainty)];
            std::iter::once(iteration.to_string()).chain(values).chain(figures).collect::<Vec<_>>()
        };
        let names: Vec<String> = (1..=trace.features.len()).map(|number| format!("x{number}")).collect();
        let header =
            ["iter"].into_iter().chain(names.iter().map(String::as_str)).chain(["mean", self.policy.measure.name()]);
        let mut table = Table::new(header, trace.steps.iter().enumerate().map(cells));
        if count > 2 * STEPS_AT_EACH_END + 1 {
            table.rows.splice(STEPS_AT_EACH_END..count - STEPS_AT_EACH_END, [vec!["…".to_owned()]]);
        }
        let key: Vec<_> = names.iter().zip(&trace.features).map(|(short, name)| format!("{short} = {name}")).collect();
        write!(formatter, "\n  {}\n{table}", key.join(", "))
    }
}

impl Change<'_> {
    /// The rules that allow it, and the user's reason.
    pub fn grounds(&self) -> String {
        let why = self.why.map(|why| format!("Why: {why}"));
        self.rules.iter().map(ToString::to_string).chain(why).collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for Change<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [self.from, self.to].map(|value| value.to_digits(self.profile.digits(6)));
        write!(
            formatter,
            "{} is {to} instead of {from} ({} with a like value).",
            self.feature,
            words::rows(self.rows_alike)
        )
    }
}

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Row {}. {}", self.row, self.opening())?;
        self.verdict().iter().try_for_each(|verdict| write!(formatter, "\n\n{verdict}"))?;
        for bound in [&self.lower, &self.upper].into_iter().filter(|_| !self.confident) {
            write!(formatter, "\n\n{}", self.finding(bound))?;
            bound
                .changes
                .iter()
                .try_for_each(|change| write!(formatter, "\n  - {change}\n    {}", change.grounds()))?;
            self.likeness(bound).iter().try_for_each(|likeness| write!(formatter, "\n  {likeness}"))?;
        }
        if !self.doubts.is_empty() {
            write!(formatter, "\n\nWhat causes the doubt:")?;
            self.doubts.iter().try_for_each(|cause| write!(formatter, "\n  - {}", self.cause(cause)))?;
        } else if !self.confident {
            write!(formatter, "\n\nNo one feature causes the doubt: the baseline is at least as uncertain.")?;
        }
        if !self.reason_codes.is_empty() || self.basis.is_err() {
            write!(formatter, "\n\n{}", self.reason_basis())?;
            self.reason_codes.iter().try_for_each(|reason| write!(formatter, "\n  - {reason}"))?;
        }
        self.plan.iter().try_for_each(|plan| write!(formatter, "\n\n{plan}"))?;
        let traces = [&self.lower, &self.upper].map(|bound| Some((bound.side, bound.trace.as_ref()?)));
        traces.into_iter().flatten().try_for_each(|(side, trace)| self.write_trace(formatter, side, trace))
    }
}

//! Counts over any number of batches.

use std::fmt;

use monobound_support::words::list;

use super::advice::Advice;
use super::{Decision, Predictions};
use crate::encode::Doubt;
use crate::ensemble::{DecisionRule, Policy, Thresholds};
use crate::order::Side;
use crate::search::Stop;
use crate::spec::Adverse;

/// How a table's rows fared. Its `Display` is a few lines in plain words.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// All rows.
    pub rows: usize,
    /// Rows that are confident.
    pub confident: usize,
    /// Unsure rows that training does not cover.
    pub unsupported: usize,
    /// Unsure rows with a witness on at least one side.
    pub bounded: usize,
    /// Unsure rows that a bound decided.
    pub decided_by_bound: usize,
    /// Confident rows that are referred, as their intervals reach too far across a threshold.
    pub too_close: usize,
    /// Unsure rows for which a search stopped before its proof.
    pub unproven: usize,
    /// Those of them for which it spent its budget. For the others, a proof was unlikely to finish.
    out_of_budget: usize,
    /// Rows that could not be read.
    pub unread: usize,
    /// The side that the reason codes take as adverse, if there are any.
    pub adverse: Option<Adverse>,
    /// The rows with each [`Decision`].
    decisions: [usize; 4],
    no_bounds: bool,
    policy: Option<Policy>,
    promise: Option<String>,
    advice: Advice,
}

impl Summary {
    /// Counts one more batch.
    pub fn add(&mut self, predictions: &Predictions<'_>) {
        let (policy, decider) = (predictions.policy(), predictions.decider());
        self.no_bounds = predictions.options.no_bounds;
        self.policy = Some(policy.clone());
        self.promise = policy.promise(predictions.ensemble);
        self.rows += predictions.len();
        for row in predictions.iter() {
            if let Some(decision) = decider.map(|decider| row.decided_by(&decider)) {
                self.decisions[decision as usize] += 1;
                self.too_close += usize::from(row.is_confident() && decision == Decision::Refer);
                self.decided_by_bound += usize::from(!row.is_confident() && decision != Decision::Refer);
            }
            let Some(doubt) = row.doubt else {
                self.confident += 1;
                continue;
            };
            let searches = || Side::ALL.iter().filter_map(|&side| row.search(side));
            self.unsupported += usize::from(doubt != Doubt::Disagreement);
            self.bounded += usize::from(searches().any(|search| search.witness.is_some()));
            if !predictions.options.decide_only {
                self.unproven += usize::from(searches().any(|search| !search.is_exact()));
                self.out_of_budget += usize::from(searches().any(|search| search.stop == Stop::BudgetSpent));
            }
        }
        if policy.rule == DecisionRule::Paper {
            self.advice.add(predictions);
        }
    }

    /// Counts a batch from which some rows were set aside, as they could not be read.
    pub(crate) fn add_with_unread(&mut self, predictions: &Predictions<'_>, unread: usize) {
        self.add(predictions);
        self.rows += unread;
        self.unread += unread;
        self.decisions[Decision::Refer as usize] += unread;
    }

    /// Rows that were read, and are not confident.
    pub(crate) fn unsure(&self) -> usize {
        self.rows - self.unread - self.confident
    }

    /// Rows that need a person, when there is a threshold.
    pub(crate) fn referred(&self) -> usize {
        self.decisions[Decision::Refer as usize]
    }

    /// Under the paper's rule, sentences on an ε that does not suit the threshold or the data, each naming one that would.
    pub fn advice(&self) -> Vec<String> {
        let paper = self.policy.as_ref().filter(|policy| policy.rule == DecisionRule::Paper);
        paper.map_or_else(Vec::new, |policy| self.advice.sentences(policy, self.rows - self.unread, self.confident))
    }

    fn count(&self, rows: usize) -> String {
        format!("{rows} ({:.1}%)", 100.0 * rows as f64 / self.rows.max(1) as f64)
    }

    fn write_decisions(&self, formatter: &mut fmt::Formatter<'_>, thresholds: Thresholds) -> fmt::Result {
        let count = |&band: &Decision| format!("{} {band}", self.count(self.decisions[band as usize]));
        let counts = Decision::bands(thresholds).iter().map(count);
        writeln!(formatter, "{}.", list(counts.chain([format!("{} referred", self.count(self.referred()))])))?;
        self.promise.iter().try_for_each(|promise| writeln!(formatter, "{promise}"))?;
        self.policy
            .iter()
            .flat_map(|policy| &policy.promised)
            .try_for_each(|promise| writeln!(formatter, "{promise}"))?;
        write!(
            formatter,
            "Of the referred rows, {} an interval that spans the cut-off and {} unusual. Of the {}, {} decided by a bound.",
            subject(self.too_close, ["has", "have"]),
            subject(self.referred() - self.too_close - self.unread, ["is", "are"]),
            subject(self.unsure(), ["unsure row", "unsure rows"]),
            subject(self.decided_by_bound, ["is", "are"]),
        )
    }
}

/// A count, with the words that agree with it.
fn subject(rows: usize, [one, many]: [&str; 2]) -> String {
    format!("{rows} {}", if rows == 1 { one } else { many })
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}: ", self.rows, if self.rows == 1 { "row" } else { "rows" })?;
        let (confident, unsure) = (self.count(self.confident), self.count(self.unsure()));
        match self.policy.as_ref().and_then(|policy| Some((policy.rule, policy.thresholds?))) {
            _ if self.no_bounds => write!(formatter, "{confident} confident, {unsure} unsure.")?,
            None => {
                write!(formatter, "{confident} confident, {unsure} unsure, of which {} have a bound.", self.bounded)?
            }
            Some((DecisionRule::Interval, thresholds)) => self.write_decisions(formatter, thresholds)?,
            Some((DecisionRule::Paper, thresholds)) => write!(
                formatter,
                "{confident} confident, {} decided by a bound, {} referred.\n{} of the decisions lie within two standard \
                 deviations of the threshold, {thresholds}.",
                self.count(self.decided_by_bound),
                self.count(self.referred()),
                self.advice.close_calls,
            )?,
        }
        if self.unread > 0 {
            write!(
                formatter,
                "\n{} could not be read. Such a row is referred, with the cause as its reason.",
                self.count(self.unread)
            )?;
        }
        if self.unsupported > 0 {
            write!(
                formatter,
                "\n{} values that the training data does not cover.",
                subject(self.unsupported, ["of the unsure rows has", "of the unsure rows have"])
            )?;
        }
        let stops =
            [(self.out_of_budget, "spent its budget"), (self.unproven - self.out_of_budget, "gave up a long proof")];
        for (rows, stop) in stops.into_iter().filter(|&(rows, _)| rows > 0) {
            write!(
                formatter,
                "\nFor {rows} of the unsure rows the search {stop}: their bounds hold, and a larger budget may tighten them."
            )?;
        }
        if let Some(adverse) = self.adverse {
            write!(formatter, "\nThe reason codes take a {adverse} prediction as adverse.")?;
        }
        self.advice().iter().try_for_each(|advice| write!(formatter, "\n{advice}"))
    }
}

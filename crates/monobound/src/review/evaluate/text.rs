//! An evaluation for the terminal: the verdict and the findings, and then the tables behind them.

use std::fmt;

use monobound_support::words::{self, Table};

use super::{Evaluation, Figures, Status};
use crate::ensemble::Ensemble;
use crate::spec::Task;

/// "the probability that default is 1", or "the expected price".
pub fn predicted(ensemble: &dyn Ensemble) -> String {
    let declared = ensemble.encoder().spec().declared();
    let target = &declared.target;
    match (ensemble.labels(), declared.task, &declared.exposure) {
        (Some([_, positive]), ..) => format!("the probability that {target} is {positive}"),
        (None, Task::Classification, _) => format!("the probability of {target}"),
        (None, _, Some(exposure)) => format!("the expected {target} for one unit of {exposure}"),
        (None, _, None) => format!("the expected {target}"),
    }
}

/// Writes a table under its title, unless it has no rows.
fn titled(formatter: &mut fmt::Formatter<'_>, title: impl fmt::Display, table: &Table) -> fmt::Result {
    if table.rows.is_empty() { Ok(()) } else { write!(formatter, "\n\n{title}:{table}") }
}

impl Figures {
    fn write(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tables = [
            ("Decisions", self.decision_table()),
            ("Calibration, in bands of the prediction", self.calibration_table()),
            ("Bounds against outcomes, which should lie between them on average", self.interval_table()),
            ("Unsure rows, by epsilon", self.epsilon_table()),
            ("Bounds and referrals, by threshold", self.threshold_table()),
        ];
        tables.iter().try_for_each(|(title, table)| titled(formatter, title, table))
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}", self.verdict)?;
        for finding in &self.findings {
            let status = if finding.status == Status::Warning { "WARNING" } else { finding.status.name() };
            write!(formatter, "\n  {status:<8}  {}", finding.text)?;
        }
        writeln!(formatter)?;
        self.fingerprint.iter().try_for_each(|fingerprint| write!(formatter, "\nModel {fingerprint}."))?;
        write!(formatter, "\nPolicy {}: {}.", self.policy_fingerprint, self.policy)?;
        self.policy.promised.iter().try_for_each(|promise| write!(formatter, "\nPromise: {promise}"))?;
        self.promise.iter().try_for_each(|promise| write!(formatter, "\n{promise}"))?;
        titled(formatter, format_args!("On {}", words::rows(self.overall.rows)), &self.rate_table())?;
        titled(formatter, "Accuracy", &self.metric_table())?;
        for (at, band) in self.overall.bands.iter().enumerate().filter(|_| !self.groups.is_empty()) {
            titled(formatter, format_args!("The share {}", band.name()), &self.share_table(at))?;
        }
        titled(formatter, "Plans for the rows that are not approved", &self.recourse_table())?;
        self.overall.write(formatter)?;
        if let Some(drift) = &self.drift {
            titled(formatter, format_args!("Drift from {}", drift.reference), &drift.table())?;
        }
        if let Some(against) = &self.against {
            write!(formatter, "\n\n== Against {} ==", against.name)?;
            against.fingerprint.iter().try_for_each(|fingerprint| write!(formatter, "\nModel {fingerprint}."))?;
            against
                .policy
                .iter()
                .try_for_each(|policy| write!(formatter, "\nPolicy {}: {policy}.", policy.fingerprint()))?;
            self.comparison_tables().iter().try_for_each(|(title, table)| titled(formatter, title, table))?;
        }
        for group in &self.groups {
            let (column, rows) = (self.by.as_deref().unwrap_or_default(), words::rows(group.figures.rows));
            write!(formatter, "\n\n== {column}: {} ({rows}) ==", group.group)?;
            group.figures.write(formatter)?;
        }
        Ok(())
    }
}

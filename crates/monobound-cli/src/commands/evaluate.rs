//! `monobound evaluate`

use anyhow::Result;
use clap::Args;
use monobound::review::{EvaluateOptions, Evaluator};

use super::review::print;
use super::subject::{Opened, Subject};
use crate::CheckFailed;
use crate::arguments::Search;
use crate::progress::Bar;

#[derive(Args)]
pub struct Evaluate {
    /// Exit with status 1 when there is a warning
    #[arg(long)]
    check: bool,
    /// With --check, also when a finding could not be judged, as when the target column is absent
    #[arg(long, requires = "check")]
    strict: bool,
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    search: Search,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        let Opened { model, table, by, reference, other, sampled } = self.subject.open()?;
        let (batch, mut options) = (table.batch(), EvaluateOptions::default());
        (options.predict, options.by, options.sampled) = (self.search.options(), by, sampled);
        let mut evaluator = Evaluator::new(&model, &batch, &options).map_err(|error| table.locate(error))?;
        if let Some(reference) = &reference {
            evaluator = evaluator.with_reference(&reference.batch()).map_err(|error| reference.locate(error))?;
        }
        if let Some(other) = &other {
            evaluator = other.add_to(evaluator, &table).map_err(|error| table.locate(error))?;
        }
        let evaluation = evaluator.run(&Bar::new("Scoring").between(0.0, 1.0)).map_err(|error| table.locate(error))?;
        // A reader that stops early, as `head` does, must not turn a failed check into a pass.
        match print(&evaluation, self.json) {
            Err(error) if !crate::is_closed_pipe(&error) => Err(error),
            _ if self.check && !evaluation.warnings.is_empty() => Err(CheckFailed.into()),
            _ if self.strict && !evaluation.unjudged.is_empty() => Err(CheckFailed.into()),
            _ => Ok(()),
        }
    }
}

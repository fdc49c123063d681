//! One module for each command.

mod demo;
mod fit;
mod inspect;
mod predict;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Fit and score a simulated loan book, and walk through one unusual applicant
    Demo(demo::Demo),
    /// Fit a monotone ensemble to a table
    Fit(fit::Fit),
    /// Score a table, bound its unsure rows, and decide
    Predict(predict::Predict),
    /// Describe a model file
    Inspect(inspect::Inspect),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Demo(command) => command.run(),
            Self::Fit(command) => command.run(),
            Self::Predict(command) => command.run(),
            Self::Inspect(command) => command.run(),
        }
    }
}

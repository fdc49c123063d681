//! One module for each command.

mod demo;
mod evaluate;
mod explain;
mod export;
mod fit;
mod init;
mod inspect;
mod offer;
mod policy;
mod predict;
mod recourse;
mod report;
mod review;
mod serve;
mod stream;
mod subject;
mod verify;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Fit and score a simulated loan book, and walk through one unusual applicant
    Demo(demo::Demo),
    /// Write a commented starter spec for a table
    Init(init::Init),
    /// Fit a monotone ensemble to a table
    Fit(fit::Fit),
    /// Score a table, bound its unsure rows, and decide
    Predict(predict::Predict),
    /// Find the cheapest change that would get each row approved
    Recourse(recourse::Recourse),
    /// Find the least favourable value of one feature at which each row would be approved
    Offer(offer::Offer),
    /// Store thresholds and a budget of referrals in a model, and print their strategy table
    Policy(policy::SetPolicy),
    /// Say why one row got its answer, or which features matter most
    Explain(explain::Explain),
    /// Judge a model on a table: ranking, calibration, intervals, groups and drift
    Evaluate(evaluate::Evaluate),
    /// Write one HTML page for a manager and a validator
    Report(report::Report),
    /// Re-check a file scored with --witness, or a file of plans, without searching
    Verify(verify::Verify),
    /// Write a model as SQL for a warehouse, or as a scorecard
    Export(export::Export),
    /// Score and explain rows over HTTP
    Serve(serve::Serve),
    /// Describe a model file
    Inspect(inspect::Inspect),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Demo(command) => command.run(),
            Self::Init(command) => command.run(),
            Self::Fit(command) => command.run(),
            Self::Predict(command) => command.run(),
            Self::Recourse(command) => command.run(),
            Self::Offer(command) => command.run(),
            Self::Policy(command) => command.run(),
            Self::Explain(command) => command.run(),
            Self::Evaluate(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Inspect(command) => command.run(),
        }
    }
}

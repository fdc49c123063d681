//! `monobound policy`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use monobound::Policy;
use monobound::review::Aims;
use monobound_table::Request;

use super::review::print;
use crate::arguments::{Data, Search};
use crate::files::{self, Output};
use crate::progress::Bar;
use crate::{CheckFailed, tell};

#[derive(Args)]
pub struct SetPolicy {
    /// A model file from `fit`
    model: PathBuf,
    #[command(flatten)]
    data: Data,
    /// Find the tolerance that refers this share of the data's rows, such as 5%
    #[arg(long, value_name = "SHARE", value_parser = share, conflicts_with = "tolerance")]
    refer: Option<f64>,
    /// Find the favourable threshold that approves this share of the data's rows, such as 70%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    approve: Option<f64>,
    /// Find the loosest favourable threshold at which the data's outcomes show that at most this share of the approved
    /// go bad, such as 2%
    #[arg(long, value_name = "RATE", value_parser = share)]
    promise: Option<f64>,
    /// The confidence of the promise [default: 0.9]
    #[arg(long, value_name = "P", value_parser = share, requires = "promise")]
    confidence: Option<f64>,
    /// First shift the model's level, on the scale of the link, to the data's outcomes
    #[arg(long)]
    recalibrate: bool,
    /// The model file to write: the same model, with this policy [default: only print the table]
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    search: Search,
}

impl SetPolicy {
    pub fn run(self) -> Result<()> {
        self.output.iter().try_for_each(|output| files::keep_inputs(output, &[&self.data.path, &self.model]))?;
        let model = files::read_model(&self.model)?;
        let output = self.output.as_deref().map(Output::create).transpose()?;
        let data = self.data.open(&model)?.expecting(&model.spec().feature_columns())?;
        let columns = super::subject::columns_of(&model, &data);
        let table = data.read_all(&Request { columns, keep: Vec::new() })?;
        let mut aims = Aims::from(self.refer);
        (aims.approve, aims.promise) = (self.approve, self.promise);
        (aims.confidence, aims.recalibrate) = (self.confidence, self.recalibrate);
        let tuned = model.tuned(&table.batch(), &self.search.options(), aims, &Bar::new("Scoring").between(0.0, 1.0));
        let (tuned, strategy) = tuned.map_err(|error| table.locate(error))?;

        // The file comes first, so that it is there even if nobody reads the table to its end.
        if let Some(output) = output.filter(|_| strategy.failure.is_none()) {
            output.save(&tuned.to_json())?;
        }
        let printed = print(&strategy, self.json);
        if strategy.failure.is_some() {
            let aim = if self.promise.is_some() { "promise cannot be made" } else { "share cannot be reached" };
            tell(format_args!("That {aim}, so no model was written."));
            return Err(CheckFailed.into());
        }
        if Policy::of(&model).promised.is_some() && strategy.policy.promised.is_none() {
            tell("warning: the promise was made for the model and policy as they were, and is lost");
        }
        self.output.iter().for_each(|path| tell(format_args!("Wrote {}.", path.display())));
        printed
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (number, unit) = text.trim().strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share =
        number.trim().parse::<f64>().ok().map(|number| number / unit).filter(|share| (0.0..1.0).contains(share));
    share.ok_or("write a share under the whole, as 5% or as 0.05")
}

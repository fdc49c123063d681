//! `monobound offer`

use anyhow::Result;
use clap::Args;
use monobound::OnError;
use monobound::recourse::Offerer;

use super::stream::{Lines, Stream};
use crate::arguments::Policy;

#[derive(Args)]
pub struct Offer {
    #[command(flatten)]
    stream: Stream,
    /// An increasing or decreasing feature, such as the amount of a loan
    #[arg(long, value_name = "NAME")]
    feature: String,
    #[command(flatten)]
    policy: Policy,
}

impl Offer {
    pub fn run(self) -> Result<()> {
        let model = self.stream.model()?;
        let offerer = Offerer::new(&model, &self.feature, &self.policy.options())?;
        self.stream.run(&model, ("Offering", OnError::Stop), |table, _, progress| {
            Ok(Lines { columns: offerer.offers(&table.batch(), progress)?, rows: None })
        })
    }
}

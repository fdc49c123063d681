//! `monobound serve`

use std::env;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use monobound_serve::{Access, serve};

use crate::arguments::Search;
use crate::{files, tell};

/// Not an option, as other users of the machine can read those.
const TOKEN: &str = "MONOBOUND_TOKEN";

#[derive(Args)]
pub struct Serve {
    /// A model file from `fit` or `policy`
    model: PathBuf,
    /// The port to listen on; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 8000)]
    port: u16,
    /// The address to listen on. Any but loopback needs a bearer token in the variable MONOBOUND_TOKEN
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = address)]
    host: IpAddr,
    #[command(flatten)]
    search: Search,
}

fn address(text: &str) -> Result<IpAddr, std::net::AddrParseError> {
    if text == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { text.parse() }
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let token = env::var_os(TOKEN).map(|token| token.to_string_lossy().into_owned());
        let access = Access::new((self.host, self.port).into(), token).with_context(|| format!("set {TOKEN}"))?;
        // The threads share it for as long as the process lives.
        let model = Box::leak(Box::new(files::read_model(&self.model)?));
        serve(model, &self.search.options(), access, |address| tell(format_args!("Listening on http://{address}")))?;
        tell("Stopped.");
        Ok(())
    }
}

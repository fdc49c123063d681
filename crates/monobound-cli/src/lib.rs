//! The `monobound` command: arguments, progress and exit codes around the library's calls.

mod arguments;
mod commands;
mod files;
mod progress;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;

use commands::Command;

/// Fit a monotone ensemble, bound the rows it is unsure of, and decide.
#[derive(Parser)]
#[command(name = "monobound", version, after_help = "To see it at work, run: monobound demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: all cores]. Results never depend on it
    #[arg(long, global = true, help_heading = "Options", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

/// The exit status when a check fails.
const CHECK_FAILED: u8 = 1;
/// The exit status for bad usage or input.
const BAD_INPUT: u8 = 2;

/// Ends a command that has already said which check failed.
#[derive(Debug, thiserror::Error)]
#[error("a check failed")]
struct CheckFailed;

/// Runs the command line, whose first argument is the program's name, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { BAD_INPUT } else { 0 };
        }
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.map_or(0, usize::from)).build();
    match pool.map_err(anyhow::Error::from).and_then(|pool| pool.install(|| cli.command.run())) {
        Ok(()) => 0,
        Err(error) if error.is::<CheckFailed>() => CHECK_FAILED,
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => {
            tell(format_args!("error: {error:#}"));
            BAD_INPUT
        }
    }
}

/// Whether whatever read the output has gone away, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(monobound_table::Error::is_closed_pipe)
        || error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic when nobody is listening.
fn tell(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

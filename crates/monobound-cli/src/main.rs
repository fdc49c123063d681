//! The `monobound` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    monobound_cli::run(std::env::args_os()).into()
}

//! The `monobound` command.

use std::process::ExitCode;

/// The system's allocator hands memory back between chunks of a table, and then pays to have it mapped again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    monobound_cli::run(std::env::args_os()).into()
}

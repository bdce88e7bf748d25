//! The `fleetlab` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    fleetlab::cli::main(&fleetlab::steps::Steps::default())
}

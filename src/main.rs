//! The `fleetlab` command.

use std::process::ExitCode;

// The system's allocator takes a sixth of a scenario's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    fleetlab::cli::main(&fleetlab::steps::Steps::default())
}

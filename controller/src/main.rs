//! The deployable controller.

use clap::Parser;
use fleetlab_controller::process::{self, Cli};

fn main() -> std::process::ExitCode {
    process::run(Cli::parse())
}

//! The commands that preview a repository.

use std::process::ExitCode;

/// The preview commands, flattened into the top level.
#[derive(clap::Subcommand)]
pub enum Command {}

/// Runs the command.
pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {}
}

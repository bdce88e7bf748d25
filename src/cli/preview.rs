//! The commands that preview a repository.

use std::process::ExitCode;

use crate::preview::render;

/// The preview commands, flattened into the top level.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what each cluster gets
    Render(render::Args),
}

/// Runs the command.
pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Render(args) => render::run(args),
    }
}

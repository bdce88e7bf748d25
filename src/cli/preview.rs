//! The commands that preview a repository.

use std::process::ExitCode;

use crate::preview::words::inert;
use crate::preview::{check, diff, explain, fetch, init, render, rollout};

/// The preview commands, flattened into the top level.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Write fleetlab.yaml and a first feature for a Fleet repository
    Init(init::Args),
    /// Show what each cluster gets
    Render(render::Args),
    /// Show what a change does to every cluster
    Diff(diff::Args),
    /// Find mistakes in a repository
    Check(check::Args),
    /// Show why a cluster gets a bundle, and where each value came from
    Explain(explain::Args),
    /// Show the waves in which a change would reach the clusters
    Rollout(rollout::Args),
    /// Fill the cache of remote charts and repositories
    Fetch(fetch::Args),
}

/// Runs the command.
pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    let outcome = match command {
        Command::Init(args) => init::run(args),
        Command::Render(args) => render::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Check(args) => check::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Rollout(args) => rollout::run(args),
        Command::Fetch(args) => fetch::run(args),
    };
    outcome.map_err(|error| anyhow::Error::msg(inert(&format!("{error:#}"))))
}

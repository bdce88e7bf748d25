//! The command line: one file per command.

mod helm;
mod kustomize;
mod preview;
mod profile;
mod up;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

pub use profile::ProfileArgs;

/// The exit status of a command that could not run.
const COULD_NOT_RUN: u8 = 2;

#[derive(Parser)]
#[command(name = "fleetlab", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Serve the simulated fleet for kubectl, helm and k9s
    Up(up::Args),
    #[command(flatten)]
    Preview(preview::Command),
    /// Render a chart with the built-in Helm
    Helm(helm::Args),
    /// Build a kustomization with the built-in Kustomize
    Kustomize(kustomize::Args),
}

/// Runs the command named on the command line.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging();
    let outcome = match cli.command {
        Command::Up(args) => up::run(args),
        Command::Preview(command) => preview::run(command),
        Command::Helm(args) => helm::run(args),
        Command::Kustomize(args) => kustomize::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(COULD_NOT_RUN)
    })
}

fn start_logging() {
    if std::env::var_os(EnvFilter::DEFAULT_ENV).is_some() {
        tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::from_default_env())
            .with_writer(std::io::stderr)
            .with_ansi(std::io::stderr().is_terminal())
            .init();
    }
}

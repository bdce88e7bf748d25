//! The command line: one file per command.

mod completions;
mod generated;
mod git_server;
mod helm;
mod kustomize;
mod preview;
mod profile;
mod quirks;
mod reports;
mod schema;
mod steps;
mod test;
mod up;
mod venue;
mod watch;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use fleetlab_controller::process;
use tracing_subscriber::EnvFilter;

use crate::steps::Steps;
pub use profile::ProfileArgs;

/// The exit status of a command that could not run.
const COULD_NOT_RUN: u8 = 2;

#[derive(Parser)]
#[command(name = "fleetlab", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run feature files
    Test(test::Args),
    /// List the step language, with examples
    Steps(steps::Args),
    /// List the ways in which stock Fleet differs from fleetlab's controller
    Quirks(quirks::Args),
    /// Serve the simulated fleet for kubectl, helm and k9s
    Up(up::Args),
    #[command(flatten)]
    Preview(preview::Command),
    #[command(flatten)]
    Render(Renderer),
    /// Print the JSON Schema of fleet.yaml or fleetlab.yaml, for editors
    Schema(schema::Args),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Args),
    #[command(hide = true)]
    GitServer(git_server::Args),
    /// Run the deployable controller, as the local backend does
    #[command(hide = true)]
    Controller(process::Cli),
}

#[derive(Parser)]
#[command(name = "fleetlab")]
enum Renderer {
    /// Render a chart with the built-in Helm
    Helm(Box<helm::Args>),
    /// Build a kustomization with the built-in Kustomize
    Kustomize(kustomize::Args),
}

/// Runs the command named on the command line, with these steps.
pub fn main(steps: &Steps) -> ExitCode {
    let name = std::env::args_os().nth(1).unwrap_or_default();
    // Declaring the flags of all the others would take a twentieth of a render's time.
    let command = match name.to_str().is_some_and(Renderer::has_subcommand) {
        true => Command::Render(Renderer::parse()),
        false => Cli::parse().command,
    };
    start_logging();
    let outcome = match command {
        Command::Test(args) => test::run(&args, steps),
        Command::Steps(args) => steps::run(&args, steps),
        Command::Quirks(args) => quirks::run(&args, steps),
        Command::Up(args) => up::run(&args, steps),
        Command::Preview(command) => preview::run(command),
        Command::GitServer(args) => git_server::run(args),
        Command::Render(Renderer::Helm(args)) => helm::run(*args),
        Command::Render(Renderer::Kustomize(args)) => kustomize::run(args),
        Command::Schema(args) => schema::run(&args),
        Command::Completions(args) => completions::run(&args, &Cli::command()),
        Command::Controller(args) => Ok(process::run(args)),
    };
    outcome.unwrap_or_else(|error| {
        if !is_closed_pipe(&error) {
            eprintln!("error: {error:#}");
        }
        ExitCode::from(COULD_NOT_RUN)
    })
}

/// Whoever closed the pipe has read enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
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

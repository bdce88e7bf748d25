//! `fleetlab completions`.

use std::io::Write;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use clap_complete::Shell;
use fleetlab_plan::quirk::Quirk;

/// The command's arguments.
#[derive(clap::Args)]
pub struct Args {
    /// The shell to print a script for
    shell: Shell,
}

/// Runs the command, for the command line `all`.
pub fn run(args: &Args, all: &clap::Command) -> anyhow::Result<ExitCode> {
    let offered = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let offered = offered
        .cloned()
        .map(|command| command.mut_args(with_quirks));
    let mut command = clap::Command::new("fleetlab").subcommands(offered);
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "fleetlab", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// The quirks are too many for `--help` to list, so the real argument does not know them.
fn with_quirks(argument: clap::Arg) -> clap::Arg {
    match argument.get_long() {
        Some("quirk") => argument.value_parser(PossibleValuesParser::new(
            Quirk::ALL.iter().map(|quirk| quirk.name()),
        )),
        _ => argument,
    }
}

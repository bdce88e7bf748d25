//! `fleetlab quirks`.

use std::io::Write;
use std::process::ExitCode;

use fleetlab_plan::quirk::{Profile, Quirk};

use crate::runner::{FAILS_WITH, Selection, Suite};
use crate::steps::Steps;

/// The command's arguments.
#[derive(clap::Args)]
pub struct Args {
    /// Only the quirks of this profile, such as fleet-0.11
    #[arg(long = "as", value_name = "PROFILE")]
    profile: Option<Profile>,
}

/// Runs the command.
pub fn run(args: &Args, steps: &Steps) -> anyhow::Result<ExitCode> {
    // Outside a project there are no features to point to.
    let suite = Suite::load(&Selection::default(), steps).unwrap_or_default();
    let mut out = std::io::stdout().lock();
    for quirk in args
        .profile
        .as_ref()
        .map_or_else(|| Quirk::ALL.to_vec(), Profile::quirks)
    {
        writeln!(
            out,
            "{quirk}\n    {}\n    releases: {}",
            quirk.description(),
            quirk.releases()
        )?;
        let tag = format!("{FAILS_WITH}{quirk}");
        if let Some(case) = suite
            .cases
            .iter()
            .find(|case| case.scenario.tags.contains(&tag))
        {
            writeln!(
                out,
                "    shown by: {}  {}",
                case.scenario.place(),
                case.scenario.name
            )?;
        }
        writeln!(out)?;
    }
    Ok(ExitCode::SUCCESS)
}

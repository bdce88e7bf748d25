//! `fleetlab fetch`: fills the cache, so that later commands can run offline.

use std::path::PathBuf;
use std::process::ExitCode;

use fleetlab_plan::Diagnostic;
use fleetlab_plan::read::without_secrets;
use fleetlab_plan::release::FILE_UNAVAILABLE;

use super::findings::{self, grouped};
use super::fleet::{Fleet, Planned, Problem};
use super::session::{Caution, Inputs, Session, block_on};
use super::words::count;

/// The arguments of `fleetlab fetch`.
#[derive(clap::Args)]
pub struct Args {
    /// The repository's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Also fetch what `diff --base` and `check --base` need for this revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    #[command(flatten)]
    inputs: Inputs,
}

/// Runs the command. With `--offline` it says whether the cache is complete.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let session = Session::open(&args.folder, &args.inputs, Caution::default())?;
    let mut sides = vec![session.side(args.base.as_deref())?];
    sides.extend(
        args.base
            .as_deref()
            .map(|base| session.base_side(base))
            .transpose()?,
    );
    let (mut fetched, mut failures) = (std::collections::BTreeSet::new(), Vec::new());
    for side in &sides {
        let [fleet] = block_on(Fleet::load([side]))??;
        failures.extend(fleet.bundles.iter().flat_map(lacking_files));
        fetched.extend(fleet.fetched);
        failures.extend(
            fleet
                .unknown
                .into_iter()
                .filter(|problem| problem.diagnostic.rule.ends_with("-unavailable")),
        );
    }
    let failures = grouped(failures);
    let mut text: String = fetched
        .iter()
        .map(|source| format!("have {source}\n"))
        .collect();
    text.extend(
        failures
            .iter()
            .map(|failure| format!("lack {}\n", failure.reason())),
    );
    findings::print(&format!(
        "{text}{} at hand, {} missing\n",
        count(fetched.len(), "source"),
        failures.len()
    ))?;
    Ok(ExitCode::from(u8::from(!failures.is_empty())))
}

fn lacking_files(planned: &Planned) -> impl Iterator<Item = Problem> {
    planned.downloads.iter().filter_map(|(url, file)| {
        let (url, cause) = (without_secrets(url), file.as_ref().err()?);
        let reason = Diagnostic::warning(FILE_UNAVAILABLE, format!("cannot fetch {url}: {cause}"));
        Some(Problem::of(planned, None, reason))
    })
}

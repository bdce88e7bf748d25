//! `fleetlab diff`: what a change does to every cluster.

mod compare;
mod delta;
mod effects;
mod markup;
mod text;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use fleetlab_plan::Profile;
use serde::Serialize;
use serde_json::json;

use super::findings::{self, Finding};
use super::fleet::{Fleet, Relabel};
use super::session::{Caution, Inputs, Session, block_on, existing};

/// The arguments of `fleetlab diff`.
#[derive(clap::Args)]
pub struct Args {
    /// The repository's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Compare with the commit at which HEAD forked from this revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Compare with these objects on the management cluster
    #[arg(long, value_name = "FILE")]
    base_management: Vec<PathBuf>,
    /// Compare with this release of Fleet
    #[arg(long, value_name = "PROFILE")]
    base_as: Option<Profile>,
    /// Relabel the clusters that match, as in `env=dev:env=prod,canary-`
    #[arg(long = "label", value_name = "SELECTOR:CHANGES", value_parser = parse_relabel)]
    labels: Vec<Relabel>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit with status 1 on this, and on all that is graver
    #[arg(long, value_enum, default_value_t)]
    fail_on: Gravity,
    #[command(flatten)]
    caution: Caution,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For a terminal
    #[default]
    Text,
    /// For a comment on a pull request
    Markdown,
    /// For programs
    Json,
    /// A page that stands alone
    Html,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd, clap::ValueEnum)]
enum Gravity {
    /// Any difference
    Change,
    /// An object that is deleted or reinstalled
    Delete,
    /// A new error
    #[default]
    Error,
}

/// What a change does.
#[derive(Default)]
struct Report {
    /// What is compared, in words.
    sides: String,
    errors: Vec<Finding>,
    losses: Vec<Loss>,
    images: Vec<ImageChange>,
    changes: Vec<Change>,
    unknown: Vec<Finding>,
    assumptions: Vec<String>,
}

/// An object that a bundle had, and what the simulator saw become of it.
#[derive(Serialize)]
struct Loss {
    fate: Fate,
    object: String,
    bundle: String,
    clusters: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Fate {
    Deleted,
    /// Deleted, and created again.
    Reinstalled,
    /// Left on the cluster, in no bundle.
    Orphaned,
}

#[derive(Serialize)]
struct ImageChange {
    from: String,
    to: String,
    bundle: String,
    clusters: Vec<String>,
}

/// What changes in one bundle, on clusters where the same fields change.
#[derive(Serialize)]
struct Change {
    bundle: String,
    change: Verb,
    /// The objects are those of the first.
    clusters: Vec<String>,
    /// Whether the new values are the same on all of them.
    uniform: bool,
    /// Whether the bundle or the clusters are paused, so that it is only staged.
    paused: bool,
    objects: Vec<ObjectChange>,
}

#[derive(Serialize)]
struct ObjectChange {
    object: String,
    change: Verb,
    fields: Vec<String>,
    /// In the unified format, unless the whole bundle comes or goes.
    #[serde(skip_serializing_if = "String::is_empty")]
    diff: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Removed,
    Added,
    Changed,
}

fn parse_relabel(text: &str) -> Result<Relabel, String> {
    let (selector, changes) = text
        .split_once(':')
        .ok_or("write it as SELECTOR:key=value,old-")?;
    let labels = changes.split(',').map(str::trim).map(|change| {
        match (change.split_once('='), change.strip_suffix('-')) {
            (Some((key, value)), _) => Ok((key.to_owned(), Some(value.to_owned()))),
            (None, Some(key)) => Ok((key.to_owned(), None)),
            (None, None) => Err(format!("`{change}` is neither key=value nor key-")),
        }
    });
    Ok(Relabel {
        clusters: selector.parse().map_err(|error| format!("{error}"))?,
        labels: labels.collect::<Result<_, _>>()?,
    })
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!(
        args.base.is_some()
            || args.base_as.is_some()
            || !args.base_management.is_empty()
            || !args.labels.is_empty(),
        "there is nothing to compare with: give --base REV, --base-management FILE, --base-as PROFILE or --label"
    );
    let session = Session::open(&args.folder, &args.inputs, args.caution)?;
    let mut new_side = session.side(args.base.as_deref())?;
    new_side.setup.relabel = args.labels;
    let mut old_side = args
        .base
        .as_deref()
        .map_or_else(|| session.side(None), |base| session.base_side(base))?;
    if let Some(profile) = args.base_as {
        old_side.setup.profile = profile;
    }
    if !args.base_management.is_empty() {
        old_side.setup.management = args
            .base_management
            .iter()
            .map(|path| existing(path))
            .collect::<Result<_, _>>()?;
    }
    let [old, new] = block_on(Fleet::load([&old_side, &new_side]))??;

    let mut report = compare::compare(&old, &new);
    let commit = old_side
        .library
        .base
        .as_ref()
        .zip(args.base)
        .map(|(commit, base)| format!("against {base} ({commit:.8}), "));
    let upgrade =
        (old.profile.name() != new.profile.name()).then(|| format!("from {} to ", old.profile));
    report.sides = format!(
        "{}{}{}",
        commit.unwrap_or_default(),
        upgrade.as_deref().unwrap_or("as "),
        new.profile
    );
    findings::print(&match args.format {
        Format::Text => report.text(),
        Format::Markdown => report.markdown(),
        Format::Json => report.json(&new.profile),
        Format::Html => report.html(),
    })?;
    let failed = report
        .gravity()
        .is_some_and(|gravity| gravity >= args.fail_on);
    Ok(findings::exit_code(
        failed,
        !report.unknown.is_empty(),
        args.caution,
    ))
}

impl Report {
    fn gravity(&self) -> Option<Gravity> {
        let deletes = self.losses.iter().any(|loss| loss.fate != Fate::Orphaned);
        let found = [
            (Gravity::Error, !self.errors.is_empty()),
            (Gravity::Delete, deletes),
            (Gravity::Change, !self.changes.is_empty()),
        ];
        found
            .into_iter()
            .find(|(_, found)| *found)
            .map(|(gravity, _)| gravity)
    }

    fn clusters(&self) -> BTreeSet<&String> {
        self.changes
            .iter()
            .flat_map(|change| &change.clusters)
            .collect()
    }

    fn json(&self, profile: &Profile) -> String {
        let report = json!({
            "profile": profile.name(),
            "errors": self.errors,
            "losses": self.losses,
            "images": self.images,
            "changes": self.changes,
            "notEvaluated": self.unknown.iter().map(Finding::reason_json).collect::<Vec<_>>(),
            "assumptions": self.assumptions,
        });
        findings::json_text(&report)
    }
}

//! `fleetlab check`: finds mistakes before they are deployed.

mod deployment;
mod formats;
mod images;
mod install;
mod ordering;
mod patches;
mod targets;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use fleetlab_plan::Severity;
use serde_json::Value;

use super::findings::{self, Finding, grouped};
use super::fleet::{Fleet, Planned, Problem, Setback, Side};
use super::session::{Caution, Inputs, Session, block_on};
use super::shape::Shape;
use deployment::Inspection;

/// The arguments of `fleetlab check`.
#[derive(clap::Args)]
pub struct Args {
    /// The repository's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Report only what is new since HEAD forked from this revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// List every finding, not only as many as fit a screen
    #[arg(long)]
    all: bool,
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
    /// For programs
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

/// What a check found.
pub struct Report {
    findings: Vec<Finding>,
    unknown: Vec<Finding>,
    assumptions: Vec<String>,
    bundles: usize,
    clusters: usize,
    profile: String,
}

/// The problems so far.
#[derive(Default)]
struct Tally {
    problems: Vec<Problem>,
    unknown: Vec<Problem>,
}

/// What one cluster gets.
#[derive(Default)]
struct Holdings<'a> {
    /// Every bundle that targets it.
    targeting: Vec<&'a Planned>,
    /// Of the deployments that could be rendered.
    shape: Shape,
    /// Flux's objects among them.
    flux: Vec<(Value, Option<fleetlab_plan::Place>)>,
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let session = Session::open(&args.folder, &args.inputs, args.caution)?;
    let side = session.side(args.base.as_deref())?;
    let mut report = match &args.base {
        None => {
            let [fleet] = block_on(Fleet::load([&side]))??;
            check(&fleet, &side)?
        }
        Some(base) => {
            let old_side = session.base_side(base)?;
            let [old, new] = block_on(Fleet::load([&old_side, &side]))??;
            let mut report = check(&new, &side)?;
            report.drop_known(&check(&old, &old_side)?);
            report
        }
    };
    let allowed = &session.project.check.allow;
    report
        .findings
        .retain(|finding| !allowed.iter().any(|rule| rule == finding.diagnostic.rule));
    // Annotations name files from the top of the checkout.
    let folder = session
        .checkout
        .as_ref()
        .and_then(|checkout| checkout.path_of(&session.project.root))
        .unwrap_or_default();
    match args.format {
        Format::Text => findings::print(&report.text(args.all)),
        Format::Json => findings::print(&report.json()),
        Format::Github => findings::print_as_is(&report.github(&folder)),
        Format::Sarif => findings::print(&report.sarif(&folder)),
    }?;
    Ok(findings::exit_code(
        report.count(Severity::Error) > 0,
        !report.unknown.is_empty(),
        args.caution,
    ))
}

fn check(fleet: &Fleet, side: &Side) -> anyhow::Result<Report> {
    let mut tally = Tally {
        problems: fleet.problems.clone(),
        unknown: fleet.unknown.clone(),
    };
    let mut holdings: Vec<Holdings<'_>> =
        fleet.members.iter().map(|_| Holdings::default()).collect();
    let bundles: Vec<&Planned> = fleet.bundles.iter().collect();
    let inspect = |planned: &Planned| {
        fleet.deployments(planned, |member, outcome| {
            outcome.map(|deployed| Inspection::of(fleet, planned, member, &deployed))
        })
    };
    for (planned, outcomes) in bundles.iter().zip(fleet.each_bundle(&bundles, inspect)) {
        tally.problems.extend(planned.failure());
        tally.problems.extend(targets::of_bundle(fleet, planned));
        tally
            .problems
            .extend(deployment::of_all(planned, &outcomes));
        for ((member, holdings), outcome) in fleet.members.iter().zip(&mut holdings).zip(outcomes) {
            let Some(outcome) = outcome else { continue };
            let problem = |diagnostic| Problem::of(planned, Some(member), diagnostic);
            holdings.targeting.push(planned);
            match outcome {
                Ok(inspection) => {
                    tally
                        .problems
                        .extend(inspection.findings.into_iter().map(problem));
                    holdings.shape = holdings.shape.and(inspection.shape);
                    holdings.flux.extend(inspection.flux);
                }
                Err(Setback::Failed(error)) => tally.problems.push(problem(error)),
                Err(Setback::Unknown(reason)) => tally.unknown.push(problem(reason)),
                Err(Setback::Unpartitioned) => tally
                    .problems
                    .push(problem(targets::unpartitioned(planned))),
                Err(Setback::HeldBack) => {}
            }
        }
    }
    tally.problems.extend(targets::of_owners(fleet, &holdings));
    tally.problems.extend(ordering::check(fleet, &holdings));
    tally
        .problems
        .extend(images::check(fleet, side, &holdings)?);
    let assumed = install::check(fleet, &holdings, &mut tally);
    // A doubt about one cluster adds nothing to the same failure on another.
    let identity = |problem: &Problem| {
        (
            problem.bundle.clone(),
            problem.diagnostic.rule,
            problem.diagnostic.place.clone(),
        )
    };
    let certain: BTreeSet<_> = tally
        .problems
        .iter()
        .filter(|problem| problem.diagnostic.is_error())
        .map(identity)
        .collect();
    tally
        .unknown
        .retain(|problem| !certain.contains(&identity(problem)));
    Ok(Report {
        findings: grouped(tally.problems),
        unknown: grouped(tally.unknown),
        assumptions: fleet.assumptions.iter().cloned().chain(assumed).collect(),
        bundles: bundles.len(),
        clusters: holdings
            .iter()
            .filter(|holdings| !holdings.targeting.is_empty())
            .count(),
        profile: fleet.profile.to_string(),
    })
}

impl Report {
    fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.diagnostic.severity == severity)
            .count()
    }

    /// Lines and the numbers in messages move with any edit, so they do not tell findings apart.
    fn drop_known(&mut self, old: &Self) {
        let identity = |finding: &Finding| {
            let diagnostic = &finding.diagnostic;
            let words = diagnostic.message.replace(|c: char| c.is_ascii_digit(), "");
            (
                diagnostic.severity,
                diagnostic.rule,
                diagnostic.place.as_ref().map(|place| place.file.clone()),
                words,
            )
        };
        let mut known: Vec<_> = old
            .findings
            .iter()
            .map(|finding| (identity(finding), &finding.clusters))
            .collect();
        self.findings.retain(|finding| {
            let own = identity(finding);
            let same = |(known, clusters): &(_, &BTreeSet<String>)| {
                *known == own && finding.clusters.is_subset(clusters)
            };
            known
                .iter()
                .position(same)
                .map(|index| known.swap_remove(index))
                .is_none()
        });
    }
}

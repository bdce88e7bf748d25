//! `fleetlab init`: a project file, and a first feature from what the repository deploys today.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use fleetlab_controller::api::BundleDeploymentStatus;
use fleetlab_manifest::object::ObjectId;
use fleetlab_plan::{Profile, path};
use fleetlab_render::helm::KubeVersion;
use serde_json::Value;

use super::findings::{self, caveats};
use super::fleet::{Fleet, Member, Planned};
use super::play::simulated;
use super::scenario;
use super::session::{Caution, Fetching, Inputs, Session, existing, parse_source};
use crate::backend::{ClusterId, SimBackend};
use crate::cli::ProfileArgs;
use crate::project::FILE_NAME;
use crate::world::World;

const FEATURE: &str = "features/fleet.feature";

/// How many bundles the feature speaks of, and how many clusters one step names.
const BUNDLES: usize = 20;
const CLUSTERS: usize = 8;

/// The arguments of `fleetlab init`.
#[derive(clap::Args)]
pub struct Args {
    /// The repository's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Files or folders of objects on the management cluster: Clusters, GitRepos and so on
    #[arg(short = 'f', long = "management", value_name = "FILE")]
    management: Vec<PathBuf>,
    /// Read a repository, chart repository or chart from a local path
    #[arg(long = "source", value_name = "URL=PATH", value_parser = parse_source)]
    sources: Vec<(String, PathBuf)>,
    /// The version of Kubernetes on every cluster
    #[arg(long, value_name = "VERSION", value_parser = KubeVersion::parse)]
    kube_version: Option<KubeVersion>,
    /// The release of Fleet that the clusters run [default: stock]
    #[arg(long = "as", value_name = "PROFILE")]
    profile: Option<Profile>,
    #[command(flatten)]
    fetching: Fetching,
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let fetching = Inputs {
        fetching: args.fetching.clone(),
        ..Inputs::default()
    };
    let given = Inputs {
        management: args.management.clone(),
        sources: args.sources.clone(),
        kube_version: args.kube_version.clone(),
        profile: ProfileArgs {
            profile: args.profile.clone(),
            quirks: Vec::new(),
        },
        ..fetching.clone()
    };
    // Nothing is written for a folder that cannot be previewed.
    let session = Session::open(&args.folder, &given, Caution::default())?;
    let before = session.fleet()?;
    let mut text = create(&args.folder, FILE_NAME, || {
        project_file(&args, &session, &before.profile)
    })?;

    let fleet = Session::open(&args.folder, &fetching, Caution::default())?.fleet()?;
    text += &create(&args.folder, FEATURE, || {
        feature(&session.project.root, &fleet, &fetching)
    })?;
    if let Some(new) = fleet
        .bundles
        .iter()
        .find(|planned| before.bundle(&planned.key).is_none() && !planned.owner.is_made_up())
    {
        text += &format!(
            "To Fleet, {FILE_NAME} makes the top folder a bundle, {}; give the GitRepo `paths` to avoid that\n",
            new.bundle.name
        );
    }
    let unknown = findings::grouped(fleet.unknown.iter().cloned());
    findings::print(&format!(
        "{text}{}Next: `fleetlab test`, `fleetlab check` and `fleetlab diff --base main`\n",
        caveats(&unknown, &fleet.assumptions, false)
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// Writes a file unless it exists, and says which.
fn create(
    folder: &Path,
    name: &str,
    content: impl FnOnce() -> anyhow::Result<String>,
) -> anyhow::Result<String> {
    let file = folder.join(name);
    if fs::symlink_metadata(&file).is_ok() {
        return Ok(format!("kept {name}, which exists\n"));
    }
    let content = content()?;
    let written = fs::create_dir_all(file.parent().unwrap_or(folder))
        .and_then(|()| fs::File::create_new(&file)?.write_all(content.as_bytes()));
    written.with_context(|| format!("cannot write {}", file.display()))?;
    Ok(format!("wrote {name}\n"))
}

fn project_file(args: &Args, session: &Session, profile: &Profile) -> anyhow::Result<String> {
    let library = session.side(None)?.library;
    let quoted = |path: &Path| {
        let shown = library.shown(&existing(path)?);
        anyhow::Ok(Value::from(if shown.is_empty() { "." } else { &shown }).to_string())
    };
    let mut text = format!(
        "# The release of Fleet that the clusters run.\nas: {profile}\n\n# Clusters, GitRepos and so on, as `kubectl get -o yaml` prints them.\n"
    );
    text += &match &args.management[..] {
        [] => "# management: [fleet/]\n".to_owned(),
        paths => format!(
            "management: [{}]\n",
            paths
                .iter()
                .map(|path| quoted(path))
                .collect::<Result<Vec<_>, _>>()?
                .join(", ")
        ),
    };
    text += "\n# What is already true of the clusters.\n";
    text += &match &args.kube_version {
        Some(version) => format!(
            "downstream:\n  - kubeVersion: {}\n",
            Value::from(version.version.as_str())
        ),
        None => "# downstream:\n#   - kubeVersion: 1.33.4\n#     kinds: [\"*.cert-manager.io\"]\n"
            .to_owned(),
    };
    for (index, (url, path)) in args.sources.iter().enumerate() {
        text += &format!(
            "{}  {}: {}\n",
            if index == 0 { "\nsources:\n" } else { "" },
            Value::from(url.as_str()),
            quoted(path)?
        );
    }
    Ok(text)
}

/// Plays the fleet, and writes down what is seen.
fn feature(root: &Path, fleet: &Fleet, inputs: &Inputs) -> anyhow::Result<String> {
    let only = sound_folders(fleet);
    let checks = simulated(async || {
        let backend = SimBackend::new(fleet.profile.fresh(), 0)?;
        let simulation = backend.simulation().clone();
        let mut world = World::new(Box::new(backend), root);
        world.start().await?;
        scenario::load(&mut world, inputs, &only, None).await?;
        world.backend_mut().disturb();
        world.backend_mut().settle().await?;
        let checks = fleet
            .bundles
            .iter()
            .map(|planned| checks(fleet, planned, &simulation));
        Ok(checks
            .filter(|checks| !checks.is_empty())
            .take(BUNDLES)
            .flatten()
            .collect::<Vec<_>>())
    });
    let mut checks = checks.context("cannot play the fleet; `fleetlab check` may say why")?;
    if checks.is_empty() {
        checks.push("nothing changes for 1 minute".to_owned());
    }
    let mut text = "Feature: The fleet\n  What this repository deployed when `fleetlab init` was run. `fleetlab steps` lists what else can be said.\n\n  \
                    Scenario: Each bundle reaches its clusters\n"
        .to_owned();
    text += &match only.is_empty() {
        true => "    Given the fleet of this project\n".to_owned(),
        false => format!(
            "    # The other folders have errors, or charts that could not be fetched.\n    Given the fleet of this project, with only {}\n",
            quoted(&only)
        ),
    };
    text.extend(checks.iter().enumerate().map(|(index, check)| {
        format!("    {} {check}\n", if index == 0 { "Then" } else { "And" })
    }));
    Ok(text)
}

/// The folders to keep to, if some bundle would make Fleet refuse the others or never rest.
fn sound_folders(fleet: &Fleet) -> Vec<String> {
    let unread = fleet
        .errors()
        .chain(fleet.unknown.iter().cloned())
        .filter_map(|problem| Some(problem.diagnostic.place?.file));
    let is_restless = |planned: &&Planned| {
        fleet
            .deployments(planned, |_, outcome| {
                outcome.is_ok_and(|deployed| deployed.is_unstable)
            })
            .contains(&Some(true))
    };
    let restless = fleet
        .bundles
        .iter()
        .filter(is_restless)
        .filter_map(|planned| Some(planned.place()?.file));
    let flawed: Vec<String> = unread.chain(restless).collect();
    let folders = fleet
        .bundles
        .iter()
        .filter(|planned| planned.owner.is_git_repo())
        .map(|planned| &planned.bundle.origins.folder);
    let is_sound = |folder: &&String| {
        !folder.starts_with("..")
            && !folder.contains(['"', '\n'])
            && flawed
                .iter()
                .all(|file| path::strip_folder(file, folder).is_none())
    };
    let sound: std::collections::BTreeSet<&String> = folders
        .filter(is_sound)
        .filter(|_| !flawed.is_empty())
        .collect();
    sound.into_iter().take(BUNDLES).cloned().collect()
}

/// The steps that hold for one bundle.
fn checks(fleet: &Fleet, planned: &Planned, simulation: &fleetlab_sim::Simulation) -> Vec<String> {
    let hub = simulation.cluster(&ClusterId::management().label());
    let deployments = fleet
        .members
        .iter()
        .filter(|member| planned.reaches(member))
        .filter_map(|member| {
            let mut deployment = hub.get(&ObjectId::new(
                "fleet.cattle.io",
                "BundleDeployment",
                &member.id().namespace(),
                &planned.bundle.name,
            ))?;
            let status: BundleDeploymentStatus =
                serde_json::from_value(deployment["status"].take()).unwrap_or_default();
            Some((member, status.display.state == "Ready"))
        });
    let deployments: Vec<(&Member, bool)> = deployments.collect();
    let named = |members: &[&Member]| {
        let names: Vec<String> = members.iter().map(|member| member.id().label()).collect();
        format!(
            "{} {}",
            if names.len() == 1 {
                "cluster"
            } else {
                "clusters"
            },
            quoted(&names)
        )
    };
    let bundle = format!("Bundle \"{}\"", super::words::short(&planned.key));
    let all: Vec<&Member> = deployments.iter().map(|(member, _)| *member).collect();
    let ready: Vec<&Member> = deployments
        .iter()
        .filter(|(_, is_ready)| *is_ready)
        .map(|(member, _)| *member)
        .take(CLUSTERS)
        .collect();
    let mut checks = Vec::new();
    if (1..=CLUSTERS).contains(&all.len()) {
        checks.push(format!("{bundle} targets exactly {}", named(&all)));
    }
    if let Some(member) = ready.first() {
        checks.push(format!("{bundle} is Ready on {}", named(&ready)));
        let deployed = fleet.deployed(planned, member);
        let workload = deployed
            .iter()
            .flat_map(|deployed| fleet.ids(member, deployed))
            .find(|own| {
                own.group == "apps" && simulation.cluster(&member.id().label()).get(own).is_some()
            });
        checks.extend(workload.map(|own| {
            format!(
                "on {}, {} \"{}/{}\" exists",
                named(&[member]),
                own.kind,
                own.namespace,
                own.name
            )
        }));
    }
    checks
}

fn quoted(texts: &[String]) -> String {
    texts
        .iter()
        .map(|text| format!("\"{text}\""))
        .collect::<Vec<_>>()
        .join(", ")
}

//! The flags that all previews share, and what they open.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, anyhow};
use clap::Parser;
use clap::builder::FalseyValueParser;
use fleetlab_controller::sources::network::{self, Mode, Network};
use fleetlab_render::helm::KubeVersion;

use super::fleet::{Fleet, Setup, Side};
use super::sources::{Checkout, Library, Logins, user_folder};
use crate::cli::ProfileArgs;
use crate::project::{self, Project};

/// What to preview.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "What to preview")]
pub struct Inputs {
    /// Files or folders of objects on the management cluster: Clusters, GitRepos and so on
    #[arg(short = 'f', long = "management", value_name = "FILE")]
    pub management: Vec<PathBuf>,
    /// Read a repository, chart repository or chart from a local path
    #[arg(long = "source", value_name = "URL=PATH", value_parser = parse_source)]
    pub sources: Vec<(String, PathBuf)>,
    /// The branch that the working tree stands for [default: that of --base, else the checkout's]
    #[arg(long)]
    pub branch: Option<String>,
    /// Preview the folder as one GitRepo of this name
    #[arg(long, value_name = "NAME")]
    pub repo_name: Option<String>,
    /// Preview the folder as one GitRepo with this path
    #[arg(long = "path", value_name = "GLOB")]
    pub paths: Vec<String>,
    /// The version of Kubernetes on every cluster
    #[arg(long, value_name = "VERSION", value_parser = KubeVersion::parse)]
    pub kube_version: Option<KubeVersion>,
    #[command(flatten)]
    pub profile: ProfileArgs,
    #[command(flatten)]
    pub fetching: Fetching,
    /// Reach this OCI registry, or host of a kustomization's file, over HTTP
    #[arg(long = "plain-http-registry", value_name = "HOST")]
    pub plain_http_registries: Vec<String>,
}

/// Where remote charts and repositories come from.
#[derive(clap::Parser, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct Fetching {
    /// Take remote charts and repositories from the cache only
    #[arg(long, env = "FLEETLAB_OFFLINE", value_parser = FalseyValueParser::new())]
    offline: bool,
    /// Where remote charts and repositories are kept [default: ~/.cache/fleetlab]
    #[arg(long, value_name = "DIR", env = "FLEETLAB_CACHE")]
    cache: Option<PathBuf>,
}

/// How a preview is reported.
#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct Caution {
    /// Exit with status 2 if anything could not be evaluated
    #[arg(long)]
    pub strict: bool,
    /// Print the data of Secrets, and values read from them
    #[arg(long)]
    pub show_secrets: bool,
}

impl Inputs {
    /// For a scenario, which has no flags of these.
    pub fn from_environment() -> anyhow::Result<Self> {
        Ok(Self {
            fetching: Fetching::try_parse_from(["fleetlab"])?,
            ..Self::default()
        })
    }
}

pub fn parse_source(text: &str) -> Result<(String, PathBuf), String> {
    let (url, path) = text.rsplit_once('=').ok_or("write it as URL=PATH")?;
    Ok((url.to_owned(), path.into()))
}

/// A folder, opened for previewing.
pub struct Session {
    pub project: Project,
    pub checkout: Option<Rc<Checkout>>,
    inputs: Inputs,
    caution: Caution,
    network: Network,
    logins: Rc<Logins>,
}

impl Session {
    pub fn open(folder: &Path, inputs: &Inputs, caution: Caution) -> anyhow::Result<Self> {
        let project = Project::at(folder)?;
        let Fetching { offline, cache } = inputs.fetching.clone();
        let cache =
            cache.or_else(|| Some(user_folder("XDG_CACHE_HOME", ".cache")?.join("fleetlab")));
        let network = Network::new(network::Options {
            cache: cache.context("there is no home folder to keep the cache in: give --cache")?,
            mode: if offline { Mode::Offline } else { Mode::Online },
            plain_http_registries: inputs.plain_http_registries.clone(),
        });
        Ok(Self {
            checkout: Checkout::around(&project.root).map(Rc::new),
            logins: Rc::new(if offline {
                Logins::default()
            } else {
                Logins::of_user()?
            }),
            inputs: inputs.clone(),
            caution,
            project,
            network,
        })
    }

    /// The fleet of the working tree.
    pub fn fleet(&self) -> anyhow::Result<Fleet> {
        let [fleet] = block_on(Fleet::load([&self.side(None)?]))??;
        Ok(fleet)
    }

    /// The working tree. If it is compared with `base`, it stands for that branch.
    pub fn side(&self, base: Option<&str>) -> anyhow::Result<Side> {
        self.side_at(base, None)
    }

    /// The files of a commit, in place of the working tree.
    pub fn side_at(&self, base: Option<&str>, commit: Option<String>) -> anyhow::Result<Side> {
        let Self {
            project, inputs, ..
        } = self;
        let mut library = Library::new(
            project.root.clone(),
            self.checkout.clone(),
            self.network.sources(),
            self.logins.clone(),
        );
        let of_base = || self.checkout.as_ref()?.branch_named(base?);
        library.branch = inputs.branch.clone().or_else(of_base).or(library.branch);
        library.base = commit;
        let in_project = project
            .sources
            .iter()
            .map(|(url, path)| (url, project.root.join(path)));
        for (url, path) in
            in_project.chain(inputs.sources.iter().map(|(url, path)| (url, path.clone())))
        {
            library.alias(url, existing(&path)?);
        }
        let management = match inputs.management.is_empty() {
            true => project
                .management
                .iter()
                .map(|path| project.root.join(path))
                .collect(),
            false => inputs.management.clone(),
        };
        let committed = library
            .base
            .as_ref()
            .and_then(|_| committed_profile(&library));
        Ok(Side {
            setup: Setup {
                profile: inputs
                    .profile
                    .resolve(committed.as_deref().or(project.profile.as_deref()))?,
                management: management
                    .iter()
                    .map(|path| existing(path))
                    .collect::<Result<_, _>>()?,
                downstream: project.downstream.clone(),
                kube_version: inputs.kube_version.clone(),
                repo_name: inputs.repo_name.clone(),
                paths: inputs.paths.clone(),
                relabel: Vec::new(),
                image_scans: project.image_scans,
                show_secrets: self.caution.show_secrets,
            },
            library: Rc::new(library),
        })
    }

    /// The side at which `HEAD` forked from a revision.
    pub fn base_side(&self, revision: &str) -> anyhow::Result<Side> {
        let commit = self.history()?.merge_base(revision)?;
        self.side_at(Some(revision), Some(commit))
    }

    pub fn history(&self) -> anyhow::Result<&Checkout> {
        self.checkout.as_deref().ok_or_else(|| {
            anyhow!(
                "{} is not in a git checkout, so it has no revisions",
                self.project.root.display()
            )
        })
    }
}

/// The `as` of the project file as the library's commit has it.
fn committed_profile(library: &Library) -> Option<String> {
    let content = library
        .folder(&library.root)
        .ok()?
        .read(project::FILE_NAME)
        .ok()?;
    Some(
        fleetlab_manifest::yaml::parse(content).ok()?["as"]
            .as_str()?
            .to_owned(),
    )
}

/// The absolute path of something that exists. A pipe keeps the name that it was given.
pub fn existing(path: &Path) -> anyhow::Result<PathBuf> {
    std::fs::metadata(path).with_context(|| format!("cannot open {}", path.display()))?;
    Ok(path.canonicalize().or_else(|_| std::path::absolute(path))?)
}

/// Waits for something that may fetch.
pub fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread()
        .build()?
        .block_on(work))
}

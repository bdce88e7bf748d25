//! A whole fleet as the previews see it: its clusters, its bundles, and what was assumed of both.

mod bundles;
mod dependencies;
pub mod documents;
mod evaluate;
mod facts;
mod made_up;
mod members;
mod planned;
mod reader;
mod repos;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{anyhow, bail};
use fleetlab_manifest::object;
use fleetlab_manifest::selector::Selector;
use fleetlab_plan::diagnostic::closest;
use fleetlab_plan::{Diagnostic, Profile, glob};
use fleetlab_render::helm::KubeVersion;

pub use evaluate::{Deployed, Setback, Targeted};
pub use facts::{as_stored, defines};
pub use members::Member;
pub use planned::{Owner, Planned, State};
pub use reader::NOT_CACHED;
pub use repos::GIT_REPO;

use super::sources::Library;
use super::words::{count, listed, short};
use crate::backend::management::workspaces;
use crate::project::Downstream;
use documents::{Document, FLEET, Management, Provenance};
use reader::Reader;

/// How often Fleet objects may deploy further ones before the preview gives up.
const MAX_ROUNDS: usize = 10;

/// All that one side of a preview is made from.
pub struct Side {
    pub library: Rc<Library>,
    pub setup: Setup,
}

/// The flags and the project file, combined.
pub struct Setup {
    pub profile: Profile,
    /// Absolute paths.
    pub management: Vec<PathBuf>,
    pub downstream: Vec<Downstream>,
    pub kube_version: Option<KubeVersion>,
    pub repo_name: Option<String>,
    pub paths: Vec<String>,
    pub relabel: Vec<Relabel>,
    pub image_scans: bool,
    pub show_secrets: bool,
}

/// A change to the labels of some clusters. A label without a value is removed.
#[derive(Clone, Debug)]
pub struct Relabel {
    pub clusters: Selector,
    pub labels: Vec<(String, Option<String>)>,
}

/// A diagnostic, and what it is particular to, each as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub bundle: Option<String>,
    pub cluster: Option<String>,
    pub git_repo: Option<String>,
    pub diagnostic: Diagnostic,
}

/// Clusters and bundles. Deployments are worked out when they are asked for, on any thread.
pub struct Fleet {
    pub profile: Profile,
    pub management: Management,
    /// By key.
    pub members: Vec<Member>,
    /// By key.
    pub bundles: Vec<Planned>,
    /// The GitRepos, HelmOps and Bundles, by [`Owner::title`].
    pub owners: BTreeMap<String, Arc<Owner>>,
    /// Errors and warnings that need no cluster.
    pub problems: Vec<Problem>,
    /// What could not be read, each with its reason.
    pub unknown: Vec<Problem>,
    pub assumptions: Vec<String>,
    /// The charts and repositories that are not in the previewed folder, in words.
    pub fetched: BTreeSet<String>,
    /// Whether the user gave the GitRepos, so that there are no others.
    pub has_all_repos: bool,
    pub show_secrets: bool,
}

impl Problem {
    pub fn new(diagnostic: Diagnostic) -> Self {
        Self {
            bundle: None,
            cluster: None,
            git_repo: None,
            diagnostic,
        }
    }

    pub fn of(planned: &Planned, member: Option<&Member>, diagnostic: Diagnostic) -> Self {
        Self {
            bundle: Some(planned.key.clone()),
            cluster: member.map(|member| member.key.clone()),
            ..Self::new(diagnostic)
        }
    }

    /// Whether it is about a bundle with this name or key.
    pub fn is_about(&self, name: &str) -> bool {
        self.bundle.as_deref().is_some_and(|key| {
            key == name || glob::matches(name, fleetlab_plan::path::split(key).1)
        })
    }

    /// Whether it is about this bundle, or about the whole of its GitRepo.
    pub fn covers(&self, planned: &Planned) -> bool {
        match &self.bundle {
            Some(key) => *key == planned.key,
            None => self.git_repo == Some(planned.owner.document.key()),
        }
    }
}

impl Fleet {
    /// Loads each side. If clusters have to be made up, all sides get the same ones.
    pub async fn load<const N: usize>(sides: [&Side; N]) -> anyhow::Result<[Self; N]> {
        let mut fleets = Vec::new();
        for start in repos::starts(&sides)? {
            fleets.push(Self::settled(start).await?);
        }
        let bundles: Vec<_> = fleets
            .iter()
            .flat_map(|fleet| &fleet.bundles)
            .map(|planned| &planned.bundle)
            .collect();
        let local = made_up::local(&local_keys(bundles.iter().copied()));
        let made_up: Vec<Vec<Document>> = (fleets.iter())
            .map(|fleet| {
                match fleet
                    .management
                    .of(FLEET, "Cluster")
                    .all(|cluster| cluster.namespace() == "fleet-local")
                {
                    true => made_up::clusters(&bundles, &fleet.management),
                    false => Vec::new(),
                }
            })
            .collect();
        for ((fleet, side), made_up) in fleets.iter_mut().zip(sides).zip(made_up) {
            fleet.add_clusters(side, made_up, &local)?;
        }
        fleets.try_into().map_err(|_| anyhow!("a side is missing"))
    }

    /// Reads the repositories, and again with the Fleet objects that they deploy, until none is new.
    async fn settled(start: repos::Start<'_>) -> anyhow::Result<Self> {
        let (side, mut given, assumptions) = (start.side, start.management, start.assumptions);
        for standard in workspaces() {
            if given.get(&object::ObjectId::of(&standard)).is_none() {
                given.insert(Document::made_up(standard));
            }
        }
        let mut reader = Reader::new(side);
        let mut management = given.clone();
        for _ in 0..MAX_ROUNDS {
            let mut fleet = reader.fleet(management).await;
            fleet.assumptions.splice(0..0, assumptions.iter().cloned());
            fleet.has_all_repos = start.has_all_repos;
            let local = made_up::local(&local_keys(
                fleet.bundles.iter().map(|planned| &planned.bundle),
            ));
            let known = fleet.management.clone();
            fleet.replace_local(&local);
            fleet.members = members::members(&fleet.management, side, |cluster| {
                cluster.key() == members::LOCAL
            })?;
            management = given.clone();
            fleet
                .deployed_to_management()
                .into_iter()
                .for_each(|document| management.insert(document));
            if management == known {
                return Ok(fleet);
            }
        }
        bail!(
            "the Fleet objects that this repository deploys still change each other after {MAX_ROUNDS} rounds"
        )
    }

    fn deployed_to_management(&self) -> Vec<Document> {
        let mut documents = Vec::new();
        for planned in self
            .bundles
            .iter()
            .filter(|planned| planned.reaches(&self.members[0]) && planned.mentions().fleet)
        {
            let Some(Some(Ok(deployed))) = self.deployments(planned, |_, outcome| outcome).pop()
            else {
                continue;
            };
            for object in deployed
                .release
                .objects
                .iter()
                .filter(|object| object::group(&object.value) == FLEET)
            {
                documents.push(Document {
                    value: Arc::new(self.stated(
                        &self.members[0],
                        &deployed.release,
                        &object.value,
                    )),
                    provenance: Provenance::Deployed(planned.key.clone()),
                    place: planned.place_of(object),
                    node: None,
                });
            }
        }
        documents
    }

    fn replace_local(&mut self, local: &Document) {
        let id = object::ObjectId::of(&local.value);
        if self
            .management
            .get(&id)
            .is_some_and(|own| own.provenance == Provenance::MadeUp)
        {
            self.management.insert(local.clone());
        }
    }

    fn add_clusters(
        &mut self,
        side: &Side,
        made_up: Vec<Document>,
        local: &Document,
    ) -> anyhow::Result<()> {
        self.replace_local(local);
        let names: Vec<_> = made_up
            .iter()
            .filter(|own| object::kind(&own.value) == "Cluster")
            .map(Document::key)
            .collect();
        if !names.is_empty() {
            self.assumptions.push(format!(
                "{}, made up from the selectors: {}; -f gives the real ones",
                count(names.len(), "cluster"),
                listed(names.iter().map(|key| short(key))),
            ));
        }
        made_up
            .into_iter()
            .for_each(|document| self.management.insert(document));
        self.members = members::members(&self.management, side, |_| true)?;
        let reached = |member: &&Member| self.bundles.iter().any(|planned| planned.reaches(member));
        if self.members.iter().filter(reached).any(|member| {
            member.is_made_up
                && self
                    .bundles
                    .iter()
                    .any(|planned| planned.reaches(member) && planned.reads_cluster)
        }) {
            self.assumptions.push(format!(
                "each label and value that a template reads from a made-up cluster is `{}`",
                made_up::PLACEHOLDER
            ));
        }
        if let Some(member) = self
            .members
            .iter()
            .filter(reached)
            .find(|member| member.version_is_assumed)
        {
            self.assumptions.push(format!(
                "Kubernetes {}; --kube-version gives another",
                member.kube_version.version
            ));
        }
        Ok(())
    }

    /// The indices of the clusters with one of these names, keys or display names, or of all.
    pub fn choose_members(&self, names: &[String]) -> anyhow::Result<Vec<usize>> {
        let is_called = |member: &Member, name: &str| {
            let cluster = &member.cluster;
            cluster.is_called(
                name.strip_prefix(&format!("{}/", cluster.namespace))
                    .unwrap_or(name),
            ) || glob::matches(name, &cluster.name)
        };
        choose("cluster", &self.members, names, is_called, |member| {
            &member.cluster.name
        })
    }

    /// The indices of the bundles with one of these names, keys or folders, or of all.
    pub fn choose_bundles(&self, names: &[String]) -> anyhow::Result<Vec<usize>> {
        let is_called = |planned: &Planned, name: &str| {
            let folder = &planned.bundle.origins.folder;
            planned.key == name
                || glob::matches(name, &planned.bundle.name)
                || !folder.is_empty() && *folder == fleetlab_plan::path::join("", name)
        };
        let is_unread = |name: &String| {
            self.problems
                .iter()
                .chain(&self.unknown)
                .any(|problem| problem.is_about(name))
        };
        let is_read = |name: &String| self.bundles.iter().any(|planned| is_called(planned, name));
        let readable: Vec<String> = names
            .iter()
            .filter(|name| is_read(name) || !is_unread(name))
            .cloned()
            .collect();
        if readable.is_empty() && !names.is_empty() {
            return Ok(Vec::new());
        }
        choose("bundle", &self.bundles, &readable, is_called, |planned| {
            &planned.bundle.name
        })
    }

    /// The errors that need no cluster.
    pub fn errors(&self) -> impl Iterator<Item = Problem> {
        let read = self
            .problems
            .iter()
            .filter(|problem| problem.diagnostic.is_error())
            .cloned();
        read.chain(self.bundles.iter().filter_map(Planned::failure))
    }

    pub fn bundle(&self, key: &str) -> Option<&Planned> {
        self.bundles
            .binary_search_by(|planned| planned.key.as_str().cmp(key))
            .ok()
            .map(|index| &self.bundles[index])
    }

    pub fn member_index(&self, key: &str) -> Option<usize> {
        self.members
            .binary_search_by(|member| member.key.as_str().cmp(key))
            .ok()
    }
}

fn local_keys<'a>(
    bundles: impl Iterator<Item = &'a fleetlab_plan::Bundle>,
) -> BTreeSet<Vec<String>> {
    bundles
        .filter(|bundle| bundle.namespace == "fleet-local")
        .flat_map(|bundle| made_up::keys_read(&bundle.spec))
        .collect()
}

fn choose<T>(
    noun: &str,
    all: &[T],
    names: &[String],
    is_called: impl Fn(&T, &str) -> bool,
    name_of: impl Fn(&T) -> &String,
) -> anyhow::Result<Vec<usize>> {
    if let Some(name) = names
        .iter()
        .find(|name| !all.iter().any(|each| is_called(each, name)))
    {
        let known = || all.iter().map(|each| name_of(each).as_str());
        match closest(name, known())
            .or_else(|| known().find(|known| known.ends_with(name.as_str())))
        {
            Some(meant) => bail!("there is no {noun} `{name}`; did you mean `{meant}`?"),
            None if all.is_empty() => bail!("there is no {noun} `{name}`, nor any other"),
            None => bail!("there is no {noun} `{name}`, only {}", listed(known())),
        }
    }
    Ok((0..all.len())
        .filter(|&index| names.is_empty() || names.iter().any(|name| is_called(&all[index], name)))
        .collect())
}

//! Which customizations the clusters of a world match.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use fleetlab_controller::api::{Bundle, GitRepo, names::label};
use fleetlab_controller::runtime::{Key, Kind, Scope};
use fleetlab_controller::sources::Credentials;
use fleetlab_plan::read;
use fleetlab_plan::target::{Choice, Selection};

use crate::backend::{ClusterId, PROJECT_URL};
use crate::world::World;

/// A `fleet.yaml` as a repository has it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OptionsFile {
    /// Its path in the repository.
    pub path: String,
    /// Its content.
    pub text: Bytes,
}

/// Each options file that was deployed, with the indices of its customizations that took effect.
pub type Matched = BTreeMap<OptionsFile, BTreeSet<usize>>;

/// What has been seen so far.
#[derive(Default)]
pub(super) struct Customizations {
    pub matched: Matched,
    /// By GitRepo and commit, each bundle's file.
    files: BTreeMap<(Key, String), BTreeMap<String, OptionsFile>>,
}

impl Customizations {
    /// Adds those that are in effect now.
    pub async fn look(&mut self, world: &World) -> anyhow::Result<()> {
        let hub = world.kube(&ClusterId::management());
        let bundles: Vec<Bundle> = hub.list(Bundle::RESOURCE, &Scope::all()).await?;
        for own in bundles.chunk_by(|a, b| a.metadata.namespace == b.metadata.namespace) {
            let workspace = Scope::namespace(&own[0].metadata.namespace);
            let clusters = world.planned_clusters(workspace).await?;
            for bundle in own {
                let planned = fleetlab_plan::Bundle {
                    spec: bundle.spec.clone(),
                    ..Default::default()
                };
                let (Some(file), Ok(selection)) =
                    (self.file(world, bundle).await, Selection::new(&planned))
                else {
                    continue;
                };
                let matched = clusters
                    .iter()
                    .flat_map(|cluster| match selection.choose(cluster) {
                        Choice::Unselected => Vec::new(),
                        Choice::Excluded(index) => vec![index],
                        Choice::Deployed(indices) => indices,
                    });
                self.matched.entry(file).or_default().extend(matched);
            }
        }
        Ok(())
    }

    async fn file(&mut self, world: &World, bundle: &Bundle) -> Option<OptionsFile> {
        let metadata = &bundle.metadata;
        let repo = metadata.key().sibling(metadata.label(label::REPO_NAME)?);
        let commit = metadata.label(label::COMMIT)?;
        let files = match self.files.entry((repo.clone(), commit.to_owned())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(files(world, &repo, commit).await?),
        };
        files.get(&metadata.name).cloned()
    }
}

/// Nothing for a repository that is not on the scenario's git host: it is not the project's.
async fn files(world: &World, key: &Key, commit: &str) -> Option<BTreeMap<String, OptionsFile>> {
    let hub = world.kube(&ClusterId::management());
    let GitRepo { metadata, spec, .. } = hub.get(key).await.ok()??;
    let (sources, anyone) = (world.backend().hosts().sources(), Credentials::default());
    let tree = match sources.checkout(&spec.repo, &anyone, commit).await {
        Ok(tree) => tree,
        // A GitRepo of the project may keep its real URL.
        Err(_) => sources.checkout(PROJECT_URL, &anyone, commit).await.ok()?,
    };
    let repo = read::GitRepo {
        namespace: &key.namespace,
        name: &key.name,
        labels: &metadata.labels,
        commit,
        spec: &spec,
    };
    let outlines = read::outline(&repo, &*tree).into_iter();
    let files = outlines.filter_map(|(default_name, options, origins)| {
        let path = origins.options?.file;
        let text = tree.read(&path).ok()?;
        let name = Some(options.name).filter(|name| !name.is_empty());
        Some((name.unwrap_or(default_name), OptionsFile { path, text }))
    });
    Some(files.collect())
}

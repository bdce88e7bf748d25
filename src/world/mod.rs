//! One scenario's state, and what steps do with it.

mod clusters;
mod crd;
mod finding;
mod objects;
mod planning;
mod repositories;
pub mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fleetlab_controller::runtime::Kube;

use crate::backend::{Backend, ClusterId, STEPS_ACTOR, management};
use crate::steps::Repo;
pub use crd::schemaless_crd;
pub use finding::{Finding, Findings};
pub use objects::Target;
use repositories::Draft;
pub use repositories::{Tree, read_folder};

/// What a step acts on: a backend, and the project whose fixtures it loads.
pub struct World {
    backend: Box<dyn Backend>,
    root: PathBuf,
    /// The downstream clusters that have been started.
    members: BTreeSet<ClusterId>,
    drafts: BTreeMap<Repo, Draft>,
}

impl World {
    /// A world in which nothing runs yet. Fixtures are found under `root`.
    pub fn new(backend: Box<dyn Backend>, root: impl Into<PathBuf>) -> Self {
        Self {
            backend,
            root: root.into(),
            members: BTreeSet::new(),
            drafts: BTreeMap::new(),
        }
    }

    /// Starts the management cluster and the controller, with Fleet's workspaces.
    pub async fn start(&mut self) -> anyhow::Result<()> {
        self.backend.start().await?;
        self.write(&ClusterId::management(), &management::workspaces())
            .await?;
        self.backend.disturb();
        Ok(())
    }

    /// The backend, to ask.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// The backend, to act on.
    pub fn backend_mut(&mut self) -> &mut dyn Backend {
        &mut *self.backend
    }

    /// The project's root.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A connection to a cluster, as the party that steps play.
    pub fn kube(&self, cluster: &ClusterId) -> Kube {
        Kube::new(self.backend.client(cluster), STEPS_ACTOR)
    }
}

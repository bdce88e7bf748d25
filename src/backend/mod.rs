//! Where a scenario runs. Steps talk to [`Backend`], and never know which one it is.

mod history;
pub mod kind;
pub mod local;
pub mod management;
mod mishap;
pub mod real;
mod sim;

use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use fleetlab_controller::runtime::{Key, Resource, Settings};
use fleetlab_controller::sources::hosted::{Artifact, Hosts};
use fleetlab_controller::sources::{Reference, Sources};
use fleetlab_manifest::object::ObjectId;
use jiff::Timestamp;

use crate::report::Mask;
pub use history::{History, Version, Write};
pub use mishap::{Cue, Mishap, Party, Spell, Trouble};
pub use sim::{Invariant, SimBackend, Violation};

/// The workspace of a Cluster, or of another object of Fleet's, that names none.
pub const DEFAULT_WORKSPACE: &str = "fleet-default";
/// The actor, and field manager, of what steps write.
pub const STEPS_ACTOR: &str = "other-party";
/// Starts the name of each Secret in which Helm records a release.
pub const RELEASE_PREFIX: &str = "sh.helm.release.";
/// The repository that holds a copy of the project's working tree.
pub const PROJECT_URL: &str = "http://git.test/project";

/// A cluster, by the key of its Cluster object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterId(pub Key);

impl ClusterId {
    /// The management cluster, which is also the Cluster `fleet-local/local`.
    pub fn management() -> Self {
        Self(Key::new("fleet-local", "local"))
    }

    /// Whether this is the management cluster.
    pub fn is_management(&self) -> bool {
        self.0.namespace == "fleet-local" && self.0.name == "local"
    }

    /// The shortest name that no other cluster has.
    pub fn label(&self) -> String {
        let is_plain = self.0.namespace == DEFAULT_WORKSPACE && self.0.name != "local";
        if is_plain || self.is_management() {
            self.0.name.clone()
        } else {
            self.0.to_string()
        }
    }

    /// The namespace on the management cluster that holds its BundleDeployments.
    pub fn namespace(&self) -> String {
        fleetlab_controller::api::names::cluster_namespace(&self.0.namespace, &self.0.name)
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_management() {
            true => f.write_str("the management cluster"),
            false => write!(f, "cluster {}", self.label()),
        }
    }
}

/// A downstream cluster to be started. Its Cluster object exists already.
#[derive(Clone, Debug)]
pub struct NewCluster {
    /// Its Cluster object.
    pub id: ClusterId,
    /// The minor version of Kubernetes 1 that it must run, if the scenario cares.
    pub minor: Option<u32>,
}

/// Something that a step does to the machinery rather than to an object.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Cuts a cluster's agent off from the management cluster, or connects it again.
    Link { cluster: ClusterId, up: bool },
    /// Kills the controller and starts it again, with new settings if there are any.
    RestartController(Option<Settings>),
    /// Kills a cluster's agent and starts it again.
    RestartAgent(ClusterId),
    /// One that needs no step to end it.
    Mishap(Mishap),
    /// Makes the pods of an image crash, or run.
    Image {
        cluster: ClusterId,
        image: String,
        crashes: bool,
    },
}

/// A change that a step has made to [`Backend::hosts`], for a backend that serves them otherwise.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "one is passed at a time")]
pub enum SourceChange {
    /// A repository's folder has changed.
    Git,
    /// A chart has gone into an HTTP repository.
    Chart,
    /// A tag of `registry.test/NAME` has been pushed, or deleted.
    Tag {
        image: String,
        tag: String,
        artifact: Option<Artifact>,
    },
    /// A repository or host has stopped, or resumed, answering.
    Reachability,
}

/// The sources of a real project, beyond the scenario's hosts.
pub struct Outside {
    /// Where its repositories and charts are read.
    pub sources: Sources,
    /// Which of them is read from [`PROJECT_URL`] instead.
    pub is_project: IsProject,
}

/// Whether a revision of the repository at a URL is the project's working tree.
pub type IsProject = Box<dyn Fn(&str, &Reference) -> bool>;

/// Why a backend cannot run a scenario. As a step's error, it skips the scenario.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Skip(pub String);

/// The fleet keeps changing. Names what does.
#[derive(Debug, thiserror::Error)]
#[error("the fleet does not settle: {0}")]
pub struct Unsettled(pub String);

/// Clusters, a controller between them, sources, time and faults, for one scenario.
#[async_trait(?Send)]
pub trait Backend {
    /// Starts the management cluster and the controller.
    async fn start(&mut self) -> anyhow::Result<()>;

    /// An administrator's connection to a cluster that has been started.
    fn client(&self, cluster: &ClusterId) -> kube::Client;

    /// What a cluster serves under this kind, in any group, at each group's preferred version.
    async fn kinds(&self, cluster: &ClusterId, kind: &str) -> anyhow::Result<Vec<Resource>>;

    /// Starts downstream clusters and their agents.
    async fn start_clusters(&mut self, clusters: &[NewCluster]) -> anyhow::Result<()>;

    /// `git.test`, `charts.test` and `registry.test`.
    fn hosts(&self) -> &Hosts;

    /// Passes on a change to the hosts.
    async fn source_changed(&mut self, _change: SourceChange) -> anyhow::Result<()> {
        Ok(())
    }

    /// Lets the controller read repositories and charts that are not on the hosts.
    fn reach_outside(&mut self, _outside: Outside) -> anyhow::Result<()> {
        Err(Skip("it reads repositories or charts from other hosts".into()).into())
    }

    /// Adapts an object that a step is about to apply.
    fn prepare(&self, _object: &mut serde_json::Value) -> anyhow::Result<()> {
        Ok(())
    }

    /// Causes a fault, or ends one.
    async fn inject(&mut self, fault: Fault) -> anyhow::Result<()>;

    /// Hands the controller a git host's webhook, and returns the status of its answer.
    async fn deliver_webhook(
        &self,
        _request: http::Request<bytes::Bytes>,
    ) -> anyhow::Result<http::StatusCode> {
        Err(Skip("no webhook is delivered to a real controller".into()).into())
    }

    /// The date on the clusters.
    fn now(&self) -> Timestamp;

    /// Notes that a step has done something whose effects may be yet to come.
    fn disturb(&mut self);

    /// Waits until the fleet is at rest, or fails with [`Unsettled`].
    async fn settle(&mut self) -> anyhow::Result<()>;

    /// Lets time pass, and describes the last change in it, if there was one.
    async fn pass(&mut self, span: Duration) -> anyhow::Result<Option<String>>;

    /// Waits for a reason to repeat a check that has failed. False if there will be none.
    async fn worth_rechecking(&mut self) -> bool {
        false
    }

    /// Whether the order of events is the same in every run, so that a race can be checked.
    fn is_deterministic(&self) -> bool;

    /// The simulator, if that is what this is.
    fn simulated(&self) -> Option<&SimBackend> {
        None
    }

    /// Whether the controller is stock Fleet itself, and not fleetlab's.
    fn is_stock(&self) -> bool {
        false
    }

    /// What has been created and deleted so far.
    fn history(&self) -> MutexGuard<'_, History>;

    /// An object's recent versions, the oldest first.
    fn versions(&self, cluster: &ClusterId, object: &ObjectId) -> Vec<Version>;

    /// The errors that the controllers are retrying, each with what it is about.
    fn retried_errors(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// A line for each write but heartbeats, in order.
    fn journal(&self) -> Vec<String>;

    /// The writes that are still remembered, in order.
    fn writes(&self) -> Box<dyn Iterator<Item = Write>>;

    /// Ends the scenario. If it failed, there is a mask for whatever is saved of it. Returns what
    /// the user should know of what is left behind.
    async fn finish(&mut self, _failure: Option<&Mask>) -> Vec<String> {
        Vec::new()
    }
}

/// A temporary folder that only this user can read.
pub fn private_folder(prefix: &str) -> std::io::Result<tempfile::TempDir> {
    private_folder_in(prefix, &std::env::temp_dir())
}

fn private_folder_in(prefix: &str, parent: &std::path::Path) -> std::io::Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .prefix(prefix)
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in(parent)
}

/// A panic has failed its scenario already, and the report still needs the state.
pub(crate) fn lock<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

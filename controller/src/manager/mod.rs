//! The reconcilers on the management cluster.
//!
//! ```text
//! GitRepo, HelmOp --> Bundle --> BundleDeployment      (down: what should run)
//! GitRepo, HelmOp, Bundle, Cluster, ClusterGroup <-- BundleDeployment   (up: what does)
//! ```
//!
//! They decide nothing about content or targets, which is [`fleetlab_plan`]'s job. They fetch what
//! it asks for, write what it returns, and add up status. `triggers` says what wakes which.

mod access;
mod bundle;
mod cluster;
mod cluster_group;
mod content;
mod git_repo;
mod helm_op;
mod members;
mod objects;
pub(crate) mod registration;
mod roll_up;
mod schedule;
mod source;
mod store;
mod timers;
mod triggers;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

pub use access::agent_roles;
use futures::future::select;

use crate::api::names::label;
use crate::runtime::{Environment, Key, Kube, Metadata, Next, Queue};
use members::Members;
use store::Store;

const CONCURRENCY: usize = 32;
/// Changes tend to come in bursts, such as one from each cluster. This long a wait makes them one.
const BURST: Duration = Duration::from_millis(100);

/// Runs the manager until the future is dropped.
pub async fn run(client: kube::Client, env: Environment) {
    let manager = Manager {
        kube: Kube::new(client, "fleetlab-manager"),
        env,
        store: Store::default(),
        members: Members::default(),
        queue: Queue::default(),
        git_repos: RefCell::default(),
        helm_ops: RefCell::default(),
        roll_ups: RefCell::default(),
        plans: RefCell::default(),
        checked: RefCell::default(),
        order: RefCell::default(),
        targeted: RefCell::default(),
        uncounted: RefCell::default(),
    };
    let work = async {
        manager.store.synced().await;
        manager
            .queue
            .run(&manager.env, CONCURRENCY, async |task| {
                manager.reconcile(task).await
            })
            .await
    };
    select(Box::pin(manager.follow()), Box::pin(work)).await;
}

/// Something to reconcile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    GitRepo(Key),
    HelmOp(Key),
    Bundle(Key),
    Content(Key),
    Cluster(Key),
    ClusterGroup(Key),
    Schedule(Key),
    Token(Key),
    Registration(Key),
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, key) = match self {
            Self::GitRepo(key) => ("GitRepo", key),
            Self::HelmOp(key) => ("HelmOp", key),
            Self::Bundle(key) => ("Bundle", key),
            Self::Content(key) => ("Content", key),
            Self::Cluster(key) => ("Cluster", key),
            Self::ClusterGroup(key) => ("ClusterGroup", key),
            Self::Schedule(key) => ("Schedule", key),
            Self::Token(key) => ("ClusterRegistrationToken", key),
            Self::Registration(key) => ("ClusterRegistration", key),
        };
        write!(f, "{kind} {key}")
    }
}

/// Everything but `store` only saves work: a restart loses nothing that matters.
struct Manager {
    kube: Kube,
    env: Environment,
    store: Store,
    members: Members,
    queue: Queue<Task>,
    git_repos: RefCell<BTreeMap<Key, git_repo::Memory>>,
    helm_ops: RefCell<BTreeMap<Key, helm_op::Memory>>,
    /// The GitRepos and HelmOps whose status has counted their deployments as they now are.
    roll_ups: RefCell<BTreeSet<Task>>,
    plans: RefCell<BTreeMap<Key, bundle::Plan>>,
    checked: RefCell<BTreeMap<Key, bundle::Checked>>,
    order: RefCell<bundle::Order>,
    /// The bundles that have been reconciled under the Policies and mappings as they now are.
    targeted: RefCell<BTreeSet<Key>>,
    /// The clusters whose deployments have changed without waking them.
    uncounted: RefCell<BTreeSet<Key>>,
}

impl Manager {
    async fn reconcile(&self, task: &Task) -> anyhow::Result<Next> {
        let kube = &self.kube.because(task);
        self.catch_up(kube).await?;
        match task {
            Task::GitRepo(key) => Box::pin(self.reconcile_git_repo(kube, key)).await,
            Task::HelmOp(key) => Box::pin(self.reconcile_helm_op(kube, key)).await,
            Task::Bundle(key) => Box::pin(self.reconcile_bundle(kube, key)).await,
            Task::Content(key) => Box::pin(self.reconcile_content(kube, key)).await,
            Task::Cluster(key) => Box::pin(self.reconcile_cluster(kube, key)).await,
            Task::ClusterGroup(key) => Box::pin(self.reconcile_cluster_group(kube, key)).await,
            Task::Schedule(key) => Box::pin(self.reconcile_schedule(kube, key)).await,
            Task::Token(key) => Box::pin(self.reconcile_token(kube, key)).await,
            Task::Registration(key) => Box::pin(self.reconcile_registration(kube, key)).await,
        }
    }

    /// Whether an object belongs to this manager's shard.
    fn handles(&self, object: &Metadata) -> bool {
        object.label(label::SHARD).unwrap_or_default() == self.env.settings.shard_id
    }

    fn soon(&self, task: Task) {
        self.queue.add_after(task, BURST);
    }
}

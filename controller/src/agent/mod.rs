//! The agent: pulls one cluster's BundleDeployments, releases them as Helm does, and reports back.
//!
//! On the management cluster it reads its cluster's namespace and Content by name, and patches its
//! own Cluster's status. What it must remember across a restart is in Helm's release records.

mod check_in;
mod cluster;
mod content;
mod copies;
mod dependencies;
mod deploy;
mod health;
mod helm;
mod ignored;
mod memory;
mod monitor;
mod namespace;
mod pass;
mod releasing;
mod removal;
mod render;
mod secrecy;
mod secret_values;
mod setback;
mod upkeep;
mod values_from;

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use tokio::sync::Semaphore;

pub use health::unreadiness;
pub use helm::{RELEASE_NAME, release_values};

use crate::api::BundleDeployment;
use crate::api::names::{self, label};
use crate::runtime::{Backoff, Cache, Change, Environment, Key, Kube, Queue, Reply, Scope};
use cluster::Cluster;
use memory::Memory;

const PROGRAM: &str = "fleetlab-agent";

/// Lets the other changes of a commit arrive, so that removals come first and dependencies hold.
const AFTER_EDIT: Duration = Duration::from_millis(100);
/// Gathers the many small steps of a rollout into one look at the release.
const AFTER_OBJECT_CHANGE: Duration = Duration::from_millis(500);

/// Which cluster an agent serves.
#[derive(Clone, Debug)]
pub struct Config {
    /// The Cluster object on the management cluster.
    pub cluster: Key,
    /// The namespace there that holds the cluster's BundleDeployments.
    pub cluster_namespace: String,
    /// The downstream namespace that the agent runs in, and finds service accounts in.
    pub agent_namespace: String,
}

impl Config {
    /// The agent of the Cluster `name` in the namespace `workspace`, in Fleet's usual namespaces.
    pub fn new(workspace: &str, name: &str) -> Self {
        Self {
            cluster: Key::new(workspace, name),
            cluster_namespace: names::cluster_namespace(workspace, name),
            agent_namespace: names::SYSTEM_NAMESPACE.to_owned(),
        }
    }
}

/// Runs the agent of one cluster until the future is dropped.
pub async fn run(
    management: kube::Client,
    downstream: kube::Client,
    config: Config,
    env: Environment,
) -> Infallible {
    let agent = Agent {
        config,
        env,
        management: Kube::new(management, PROGRAM),
        cluster: Cluster::new(Kube::new(downstream, PROGRAM)),
        deployments: Cache::default(),
        queue: Queue::default(),
        turn: Arc::new(Semaphore::new(1)),
        memories: RefCell::default(),
        edited: RefCell::default(),
        blocked: RefCell::default(),
    };
    let scope = Scope::namespace(&*agent.config.cluster_namespace);
    let wake = |bundle: &Bundle| agent.wake(bundle);
    // Each part has its own waker, so that an event for one does not poll the others.
    let parts: [LocalBoxFuture<'_, Infallible>; 4] = [
        Box::pin(
            agent
                .deployments
                .follow(&agent.management, scope, |change| agent.notice(&change)),
        ),
        Box::pin(agent.cluster.keep_current(&wake)),
        Box::pin(agent.work()),
        Box::pin(check_in::regularly(&agent)),
    ];
    let mut parts = FuturesUnordered::from_iter(parts);
    match parts.next().await.expect("there are four parts") {}
}

struct Agent {
    config: Config,
    env: Environment,
    management: Kube,
    cluster: Cluster,
    deployments: Cache<BundleDeployment>,
    queue: Queue<Bundle>,
    /// Held by the one pass that is at work, so that no two race for an object or a namespace.
    turn: Arc<Semaphore>,
    memories: RefCell<BTreeMap<Bundle, Memory>>,
    /// The bundles whose BundleDeployment has changed since their last pass.
    edited: RefCell<BTreeSet<Bundle>>,
    /// The bundles that wait for a dependency.
    blocked: RefCell<BTreeSet<Bundle>>,
}

impl Agent {
    /// Takes in the reply to a write of a BundleDeployment's status.
    fn wrote(&self, reply: Reply) {
        if let Some(change) = self.deployments.record(&reply) {
            self.notice(&change);
        }
    }

    fn notice(&self, change: &Change<BundleDeployment>) {
        if change.is_edit() {
            let bundle = Bundle::of(change.object());
            if change.after().is_some() {
                self.edited.borrow_mut().insert(bundle.clone());
                self.queue.add_after(bundle, AFTER_EDIT);
            } else {
                self.queue.add(bundle);
            }
        }
        if change.matters(|old, new| {
            old.state() != new.state() || old.metadata.labels != new.metadata.labels
        }) {
            for bundle in self.blocked.borrow().iter() {
                self.queue.add_after(bundle.clone(), AFTER_EDIT);
            }
        }
    }

    /// One of the bundle's objects has changed.
    fn wake(&self, bundle: &Bundle) {
        self.queue.add_after(bundle.clone(), AFTER_OBJECT_CHANGE);
    }

    async fn work(&self) -> Infallible {
        self.recall_releases().await;
        self.deployments.synced().await;
        for bundle in self.memories.borrow().keys() {
            self.queue.add(bundle.clone());
        }
        self.queue
            .run(&self.env, usize::MAX, async |bundle| {
                pass::run(self, bundle).await
            })
            .await
    }

    /// Finds what an earlier run installed, some of which may be wanted no more.
    async fn recall_releases(&self) {
        let mut backoff = Backoff::default();
        let releases = loop {
            match helm::survey(self.cluster.kube()).await {
                Ok(releases) => break releases,
                Err(error) => tracing::warn!(%error, "could not list the releases"),
            }
            tokio::time::sleep(backoff.next_delay()).await;
        };
        let mut memories = self.memories.borrow_mut();
        for (release, origin, made_at) in releases {
            if origin.agent_namespace == self.config.agent_namespace && !origin.bundle.is_empty() {
                let workspace = origin
                    .bundle_namespace
                    .as_ref()
                    .unwrap_or(&self.config.cluster.namespace);
                let bundle = Bundle(Rc::new(Key::new(workspace, origin.bundle)));
                let memory = memories.entry(bundle).or_default();
                memory.releases.insert(release);
                memory.wanted_at = memory.wanted_at.max(made_at);
            }
        }
    }

    fn deployment_key(&self, bundle: &Bundle) -> Key {
        Key::new(&*self.config.cluster_namespace, bundle.name())
    }
}

/// The unit of the agent's work. A cluster has one BundleDeployment of each name, so only the name
/// tells two apart.
#[derive(Clone, Debug)]
struct Bundle(Rc<Key>);

impl Bundle {
    fn of(deployment: &BundleDeployment) -> Self {
        let metadata = &deployment.metadata;
        Self(Rc::new(Key::new(
            metadata.label(label::BUNDLE_NAMESPACE).unwrap_or_default(),
            &*metadata.name,
        )))
    }

    fn name(&self) -> &str {
        &self.0.name
    }
}

impl fmt::Display for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bundle {}", self.0)
    }
}

impl Ord for Bundle {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(other.name())
    }
}

impl PartialOrd for Bundle {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Bundle {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Bundle {}

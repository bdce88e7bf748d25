use std::sync::Arc;

use fleetlab_manifest::object::ObjectId;
use serde_json::Value;

use crate::{
    Builtin, Crds, Hold, Link, Requests, Simulation, builtin,
    faults::{Effect, Fault},
    server::Server,
};

/// One simulated Kubernetes cluster. Clones are the same cluster.
#[derive(Clone)]
pub struct Cluster {
    simulation: Simulation,
    index: usize,
    name: Arc<str>,
}

/// A kind that a cluster serves, in its preferred version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KindInfo {
    /// The API group, empty for the core one.
    pub group: String,
    /// The version within the group.
    pub version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Its name in URLs, such as `deployments`.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

impl Default for Cluster {
    fn default() -> Self {
        Self::new()
    }
}

impl Cluster {
    /// A cluster named `sim`, alone in a [`Simulation`] with the seed 0.
    pub fn new() -> Self {
        Simulation::new(0).cluster("sim")
    }

    pub(crate) fn at(simulation: &Simulation, index: usize, name: &Arc<str>) -> Self {
        Self {
            simulation: simulation.clone(),
            index,
            name: name.clone(),
        }
    }

    pub(crate) fn is_first(&self) -> bool {
        self.index == 0
    }

    /// Its name in the simulation and the journal.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The simulation that it is part of.
    pub fn simulation(&self) -> &Simulation {
        &self.simulation
    }

    /// A client that may do anything. The journal calls it `client`.
    pub fn client(&self) -> kube::Client {
        self.client_as("client")
    }

    /// A client that may do anything, and that the journal and [`Requests::by`] know as `actor`.
    pub fn client_as(&self, actor: &str) -> kube::Client {
        self.link(actor).client()
    }

    /// A new connection for `actor`, which can be cut or given an identity.
    pub fn link(&self, actor: &str) -> Link {
        Link::new(self.clone(), actor)
    }

    /// Installs definitions, which are established at once and leave no entry in the journal.
    pub fn install(&self, crds: &Crds) {
        self.with_server(|server| crds.install(server));
    }

    /// An object as it is stored, without a request.
    pub fn get(&self, id: &ObjectId) -> Option<Value> {
        self.with_server(|server| {
            let kind = server
                .cluster
                .catalog
                .preferred(&id.group, &id.kind)?
                .clone();
            builtin::look(server, &kind, &id.namespace);
            server
                .cluster
                .read(&kind, &id.namespace, &id.name)
                .map(|object| object.to_value())
        })
    }

    /// The objects of a kind, in one namespace or in all, without a request.
    pub fn list(&self, group: &str, kind: &str, namespace: Option<&str>) -> Vec<Value> {
        self.with_server(|server| {
            let Some(kind) = server.cluster.catalog.preferred(group, kind).cloned() else {
                return Vec::new();
            };
            let namespace = namespace.unwrap_or_default();
            builtin::look(server, &kind, namespace);
            server.cluster.read_all(&kind, namespace)
        })
    }

    /// The kinds that `Kind` or `Kind.group` can mean here, one for each API group.
    pub fn find_kinds(&self, name: &str) -> Vec<KindInfo> {
        let (name, group) = name
            .split_once('.')
            .map_or((name, None), |(name, group)| (name, Some(group)));
        self.with_server(|server| {
            let catalog = &server.cluster.catalog;
            let named = catalog
                .all()
                .filter(|kind| kind.kind == name && group.is_none_or(|group| kind.group == group));
            named
                .filter(|kind| {
                    catalog
                        .preferred(&kind.group, name)
                        .is_some_and(|first| Arc::ptr_eq(first, kind))
                })
                .map(|kind| KindInfo {
                    group: kind.group.clone(),
                    version: kind.version.clone(),
                    kind: kind.kind.clone(),
                    plural: kind.plural.clone(),
                    namespaced: kind.namespaced,
                })
                .collect()
        })
    }

    /// Switches a built-in controller. One that is switched on catches up with what it missed.
    pub fn set_enabled(&self, controller: Builtin, enabled: bool) {
        self.with_server(|server| {
            server.cluster.switches.set(controller, enabled);
            if enabled {
                builtin::resync(server);
            }
        });
    }

    /// Makes every container of this image crash, including those that are running.
    pub fn crash_image(&self, image: &str) {
        self.with_server(|server| {
            server.cluster.crashing_images.insert(image.to_owned());
            builtin::resync(server);
        });
    }

    /// Undoes [`crash_image`](Self::crash_image).
    pub fn run_image(&self, image: &str) {
        self.with_server(|server| {
            server.cluster.crashing_images.remove(image);
            builtin::resync(server);
        });
    }

    /// Refuses the next of these requests with an HTTP status `code`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() {
    /// use fleetlab_sim::{Cluster, Requests};
    /// use k8s_openapi::api::core::v1::Namespace;
    ///
    /// let cluster = Cluster::new();
    /// let namespaces = kube::Api::<Namespace>::all(cluster.client());
    /// cluster.fail_next(Requests::verb("get").of_kind("Namespace"), 503);
    /// assert!(namespaces.get("default").await.is_err());
    /// assert!(namespaces.get("default").await.is_ok());
    /// # }
    /// ```
    pub fn fail_next(&self, requests: Requests, code: u16) {
        self.add_fault(requests, Effect::Fail(code));
    }

    /// Carries out the next of these requests that succeeds, and then breaks its connection.
    pub fn lose_next_reply(&self, requests: Requests) {
        self.add_fault(requests, Effect::LoseReply);
    }

    /// Stops the next of these requests before the server sees it, until the [`Hold`] is released.
    pub fn hold_next(&self, requests: Requests) -> Hold {
        let (hold, gate) = Hold::new();
        self.add_fault(requests, Effect::HoldRequest(gate));
        hold
    }

    /// Withholds the reply to the next of these requests that succeeds, until the [`Hold`] is
    /// released. Drop the client's future in between, and it has died right after its write.
    pub fn hold_next_reply(&self, requests: Requests) -> Hold {
        let (hold, gate) = Hold::new();
        self.add_fault(requests, Effect::HoldReply(gate));
        hold
    }

    fn add_fault(&self, requests: Requests, effect: Effect) {
        self.with_server(|server| server.cluster.faults.push(Fault { requests, effect }));
    }

    pub(crate) fn with_server<T>(&self, act: impl FnOnce(&mut Server) -> T) -> T {
        self.simulation.world.with_server(self.index, act)
    }
}

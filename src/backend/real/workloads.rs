//! Follows a real cluster's pods and load balancers, which nothing else there would bring to life.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use async_trait::async_trait;
use fleetlab_controller::runtime::{Key, Kube, Resource, Scope, Watch, WatchEvent};
use fleetlab_manifest::object;
use serde_json::{Value, json};
use tokio::task::spawn_local;

/// The kind Pod.
pub const PODS: &Resource = &Resource::namespaced("v1", "Pod", "pods");
const SERVICES: &Resource = &Resource::namespaced("v1", "Service", "services");
const CLAIMS: &Resource =
    &Resource::namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims");

/// How a backend gets a pod to run or to crash.
#[async_trait(?Send)]
pub trait PodRunner {
    /// Called for each change of a pod, and for all pods when an image starts or stops crashing.
    async fn run(&self, pod: Value, workloads: &Workloads);
}

/// Tends one cluster until the scenario ends. Clones are the same.
#[derive(Clone)]
pub struct Workloads {
    kube: Kube,
    pods: Rc<dyn PodRunner>,
    crashing: Rc<RefCell<BTreeSet<String>>>,
}

impl Workloads {
    /// Hands each pod to `pods`, and gives each load balancer an address.
    pub fn start(kube: Kube, pods: impl PodRunner + 'static) -> Self {
        let workloads = Self {
            kube,
            pods: Rc::new(pods),
            crashing: Rc::default(),
        };
        for resource in [PODS, SERVICES] {
            spawn_local(workloads.clone().follow(resource));
        }
        workloads
    }

    /// Also binds each claim, for a cluster that has no provisioner.
    pub fn binding_claims(self) -> Self {
        spawn_local(self.clone().follow(CLAIMS));
        self
    }

    /// The cluster.
    pub fn kube(&self) -> &Kube {
        &self.kube
    }

    /// Whether a scenario has said that pods of this image crash.
    pub fn crashes(&self, image: &str) -> bool {
        self.crashing.borrow().contains(image)
    }

    /// Has the pods of an image crash, or run again.
    pub async fn set_crashing(&self, image: &str, crashes: bool) -> anyhow::Result<()> {
        if crashes {
            self.crashing.borrow_mut().insert(image.to_owned());
        } else {
            self.crashing.borrow_mut().remove(image);
        }
        for pod in self.kube.list(PODS, &Scope::all()).await? {
            self.pods.run(pod, self).await;
        }
        Ok(())
    }

    /// Merges into an object's status. Writing what is there already makes no event.
    pub async fn report(&self, resource: &Resource, object: &Value, status: Value) {
        let key = Key::new(object::namespace(object), object::name(object));
        let request = self.kube.at(resource, &key).status();
        if let Err(error) = request.merge(&json!({"status": status})).await {
            tracing::debug!(%key, %error, "could not write a status");
        }
    }

    async fn follow(self, resource: &'static Resource) {
        let mut watch = Watch::new(&self.kube, resource, Scope::all());
        loop {
            let replies = match watch.next().await {
                WatchEvent::Listed(replies) => replies,
                WatchEvent::Applied(reply) => vec![reply],
                WatchEvent::Deleted(_) => continue,
            };
            for object in replies.iter().filter_map(|reply| reply.parse().ok()) {
                self.tend(resource, object).await;
            }
        }
    }

    async fn tend(&self, resource: &Resource, object: Value) {
        let status = if resource == PODS {
            return self.pods.run(object, self).await;
        } else if resource == CLAIMS {
            json!({"phase": "Bound"})
        } else if object["spec"]["type"] == "LoadBalancer" {
            json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})
        } else {
            return;
        };
        self.report(resource, &object, status).await;
    }
}

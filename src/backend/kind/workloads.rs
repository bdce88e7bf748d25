//! Lets a scenario's pods really run, though the images that it names do not exist.
//!
//! The node has a taint, so a new pod waits. It is then given a stand-in image and the toleration,
//! and Kubernetes does the rest. Its Deployment or Job still shows the image that it declared.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use fleetlab_controller::runtime::{Key, Kube, Resource, Scope, Watch, WatchEvent};
use fleetlab_manifest::object;
use serde_json::{Value, json};
use tokio::task::spawn_local;

use super::images::Images;

pub(super) const PODS: &Resource = &Resource::namespaced("v1", "Pod", "pods");
const NODES: &Resource = &Resource::cluster_wide("v1", "Node", "nodes");
const SERVICES: &Resource = &Resource::namespaced("v1", "Service", "services");

const TAINT: &str = "fleetlab.dev/awaits-stand-in";
/// On a pod: the images that it declared, separated by blanks.
const DECLARED: &str = "fleetlab.dev/declared-images";
const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

/// Lets a pod run as it is.
pub(super) fn toleration() -> Value {
    json!({"key": TAINT, "operator": "Exists"})
}

/// Taints the node.
pub(super) async fn hold_back_pods(kube: &Kube) -> anyhow::Result<()> {
    for node in kube.list::<Value>(NODES, &Scope::all()).await? {
        let patch = json!({"spec": {"taints": [{"key": TAINT, "effect": "NoSchedule"}]}});
        kube.at(NODES, &Key::global(object::name(&node)))
            .merge(&patch)
            .await?;
    }
    Ok(())
}

/// Tends one cluster's pods and load balancers until the scenario ends. Clones are the same.
#[derive(Clone)]
pub(super) struct Workloads {
    kube: Kube,
    images: Arc<Images>,
    crashing: Rc<RefCell<BTreeSet<String>>>,
}

impl Workloads {
    pub fn start(kube: Kube, images: Arc<Images>) -> Self {
        let workloads = Self {
            kube,
            images,
            crashing: Rc::default(),
        };
        for resource in [PODS, SERVICES] {
            spawn_local(workloads.clone().follow(resource));
        }
        workloads
    }

    pub async fn set_crashing(&self, image: &str, crashes: bool) -> anyhow::Result<()> {
        if crashes {
            self.crashing.borrow_mut().insert(image.to_owned());
        } else {
            self.crashing.borrow_mut().remove(image);
        }
        for pod in self.kube.list(PODS, &Scope::all()).await? {
            self.tend(PODS, &pod).await;
        }
        Ok(())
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
                self.tend(resource, &object).await;
            }
        }
    }

    async fn tend(&self, resource: &Resource, object: &Value) {
        let key = Key::new(object::namespace(object), object::name(object));
        let request = self.kube.at(resource, &key);
        let outcome = if object["spec"]["type"] == "LoadBalancer" {
            request
                .status()
                .merge(&json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}))
                .await
        } else if let Some(patch) = self.stand_in(object).filter(|_| resource == PODS) {
            request.merge_strategically(&patch).await
        } else {
            return;
        };
        if let Err(error) = outcome {
            tracing::debug!(%key, %error, "could not tend a workload");
        }
    }

    /// The patch that gives a pod the stand-ins that it should now have, unless it has them.
    fn stand_in(&self, pod: &Value) -> Option<Value> {
        let spec = &pod["spec"];
        let containers = |list: &'static str| {
            spec[list]
                .as_array()
                .into_iter()
                .flatten()
                .map(move |container| (list, container))
        };
        let containers: Vec<_> = CONTAINER_LISTS.into_iter().flat_map(containers).collect();
        let mut tolerations = spec["tolerations"].as_array().cloned().unwrap_or_default();
        let declared = match object::annotation(pod, DECLARED) {
            Some(declared) => declared.to_owned(),
            None if spec["nodeName"].is_string() || tolerations.contains(&toleration()) => {
                return None;
            }
            None => {
                tolerations.push(toleration());
                containers
                    .iter()
                    .filter_map(|(_, container)| container["image"].as_str())
                    .collect::<Vec<_>>()
                    .join(" ")
            }
        };
        let mut patch = json!({"metadata": {"annotations": {DECLARED: declared}}, "spec": {"tolerations": tolerations}});
        let mut differs = false;
        for ((list, container), image) in containers.iter().zip(declared.split(' ')) {
            let stays_up = spec["restartPolicy"] == "Always"
                && (*list == "containers" || container["restartPolicy"] == "Always");
            let stand_in =
                self.images
                    .name(match (self.crashing.borrow().contains(image), stays_up) {
                        (true, _) => "crashes",
                        (false, true) => "runs",
                        (false, false) => "completes",
                    });
            differs |= container["image"] != stand_in;
            let entries = patch["spec"]
                .as_object_mut()?
                .entry(*list)
                .or_insert(json!([]));
            entries
                .as_array_mut()?
                .push(json!({"name": container["name"], "image": stand_in}));
        }
        differs.then_some(patch)
    }
}

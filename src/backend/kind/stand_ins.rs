//! Lets a scenario's pods really run, though the images that it names do not exist.
//!
//! The node has a taint, so a new pod waits. It is then given a stand-in image and the toleration,
//! and Kubernetes does the rest. Its Deployment or Job still shows the image that it declared.

use std::sync::Arc;

use async_trait::async_trait;
use fleetlab_controller::runtime::{Key, Kube, Resource, Scope};
use fleetlab_manifest::object;
use serde_json::{Value, json};

use super::images::Images;
use crate::backend::real::{PODS, PodRunner, Workloads};

const NODES: &Resource = &Resource::cluster_wide("v1", "Node", "nodes");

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

/// Swaps pods' images for these.
pub(super) struct StandIns(pub Arc<Images>);

#[async_trait(?Send)]
impl PodRunner for StandIns {
    async fn run(&self, pod: Value, workloads: &Workloads) {
        let key = Key::new(object::namespace(&pod), object::name(&pod));
        if let Some(patch) = self.patch(&pod, workloads)
            && let Err(error) = workloads
                .kube()
                .at(PODS, &key)
                .merge_strategically(&patch)
                .await
        {
            tracing::debug!(%key, %error, "could not give a pod its stand-ins");
        }
    }
}

impl StandIns {
    /// The patch that gives a pod the stand-ins that it should now have, unless it has them.
    fn patch(&self, pod: &Value, workloads: &Workloads) -> Option<Value> {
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
            let stand_in = self.0.name(match (workloads.crashes(image), stays_up) {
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

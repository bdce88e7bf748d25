//! Stands in for a node and a cloud: pods run or crash, claims bind, load balancers get an address.
//!
//! Kubernetes' own controllers do the rest, so workloads have the statuses that they really would.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use fleetlab_controller::runtime::{Key, Kube, Resource, Scope, Watch, WatchEvent};
use fleetlab_manifest::object;
use serde_json::{Value, json};
use tokio::task::spawn_local;

use super::stock::GitJobs;

const PODS: Resource = Resource::namespaced("v1", "Pod", "pods");
const SERVICES: Resource = Resource::namespaced("v1", "Service", "services");
const CLAIMS: Resource =
    Resource::namespaced("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
/// A Job's back-off counts from its last pod's end, so this date has it give up without waiting.
const LONG_AGO: &str = "2000-01-01T00:00:00Z";
const RESTARTS: u32 = 100;

/// No pod is bound to it, but a DaemonSet needs it.
pub(super) fn node() -> Value {
    let labels = json!({"kubernetes.io/os": "linux", "kubernetes.io/hostname": "node"});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node", "labels": labels}})
}

/// Clones are the same stand-in.
#[derive(Clone)]
pub(super) struct Kubelet {
    kube: Kube,
    crashing: Rc<RefCell<BTreeSet<String>>>,
    git_jobs: Option<Rc<GitJobs>>,
    /// The UIDs of the pods whose programs really run.
    executed: Rc<RefCell<BTreeSet<String>>>,
}

impl Kubelet {
    pub fn start(client: kube::Client, git_jobs: Option<GitJobs>) -> Self {
        let kube = Kube::new(client, "kubelet");
        let kubelet = Self {
            kube,
            crashing: Rc::default(),
            git_jobs: git_jobs.map(Rc::new),
            executed: Rc::default(),
        };
        for resource in [PODS, SERVICES, CLAIMS] {
            spawn_local(kubelet.clone().follow(resource));
        }
        kubelet
    }

    pub async fn set_crashing(&self, image: &str, crashes: bool) -> anyhow::Result<()> {
        if crashes {
            self.crashing.borrow_mut().insert(image.to_owned());
        } else {
            self.crashing.borrow_mut().remove(image);
        }
        for pod in self.kube.list(&PODS, &Scope::all()).await? {
            self.tend(&PODS, pod).await;
        }
        Ok(())
    }

    async fn follow(self, resource: Resource) {
        let mut watch = Watch::new(&self.kube, &resource, Scope::all());
        loop {
            let replies = match watch.next().await {
                WatchEvent::Listed(replies) => replies,
                WatchEvent::Applied(reply) => vec![reply],
                WatchEvent::Deleted(_) => continue,
            };
            for object in replies.iter().filter_map(|reply| reply.parse().ok()) {
                self.tend(&resource, object).await;
            }
        }
    }

    async fn tend(&self, resource: &Resource, object: Value) {
        let status = match &*resource.kind {
            "Service" if object["spec"]["type"] == "LoadBalancer" => {
                json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})
            }
            "PersistentVolumeClaim" => json!({"phase": "Bound"}),
            "Pod"
                if object["status"]["phase"] == "Succeeded"
                    || object["status"]["phase"] == "Failed" =>
            {
                return;
            }
            "Pod" if self.execute(&object) => return,
            "Pod" => self.pretend(&object),
            _ => return,
        };
        self.report(resource, &object, status).await;
    }

    /// Really runs a pod, once, if it is one of stock Fleet's git Jobs.
    fn execute(&self, pod: &Value) -> bool {
        let Some(jobs) = self.git_jobs.clone().filter(|_| GitJobs::runs(pod)) else {
            return false;
        };
        if self
            .executed
            .borrow_mut()
            .insert(pod["metadata"]["uid"].to_string())
        {
            let (kubelet, pod) = (self.clone(), pod.clone());
            spawn_local(async move {
                let failure = jobs.run(&pod).await.err().map(|error| format!("{error:#}"));
                kubelet
                    .report(&PODS, &pod, ended(&pod, failure.as_deref()))
                    .await;
            });
        }
        true
    }

    fn pretend(&self, pod: &Value) -> Value {
        let all = ["initContainers", "containers"]
            .iter()
            .filter_map(|list| pod["spec"][list].as_array())
            .flatten();
        let crashes = all
            .filter_map(|container| container["image"].as_str())
            .any(|image| self.crashing.borrow().contains(image));
        match (pod["spec"]["restartPolicy"].as_str(), crashes) {
            (Some("Never"), true) => ended(pod, Some("")),
            (Some("Never" | "OnFailure"), false) => ended(pod, None),
            (_, true) => status(
                pod,
                "Running",
                false,
                &json!({"waiting": {"reason": "CrashLoopBackOff"}}),
            ),
            (_, false) => status(
                pod,
                "Running",
                true,
                &json!({"running": {"startedAt": LONG_AGO}}),
            ),
        }
    }

    async fn report(&self, resource: &Resource, object: &Value, status: Value) {
        let key = Key::new(object::namespace(object), object::name(object));
        // Writing what is there already makes no event, so this does not loop.
        if let Err(error) = self
            .kube
            .at(resource, &key)
            .status()
            .merge(&json!({"status": status}))
            .await
        {
            tracing::debug!(%key, %error, "could not write a status");
        }
    }
}

fn ended(pod: &Value, failure: Option<&str>) -> Value {
    let state = json!({"terminated": {"exitCode": u8::from(failure.is_some()), "message": failure, "finishedAt": LONG_AGO}});
    status(
        pod,
        if failure.is_some() {
            "Failed"
        } else {
            "Succeeded"
        },
        false,
        &state,
    )
}

fn status(pod: &Value, phase: &str, ready: bool, state: &Value) -> Value {
    let restarts = if state["waiting"].is_object() {
        RESTARTS
    } else {
        0
    };
    let containers = pod["spec"]["containers"].as_array().into_iter().flatten().map(|container| {
        json!({"name": container["name"], "image": container["image"], "imageID": "", "ready": ready, "restartCount": restarts, "state": state})
    });
    let condition = json!({"type": "Ready", "status": if ready { "True" } else { "False" }, "lastTransitionTime": LONG_AGO});
    json!({"phase": phase, "conditions": [condition], "containerStatuses": containers.collect::<Vec<_>>()})
}

//! Stands in for a node: it reports each pod as running, finished or crashing.
//!
//! Kubernetes' own controllers do the rest, so workloads have the statuses that they really would.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use async_trait::async_trait;
use fleetlab_controller::runtime::Kube;
use serde_json::{Value, json};
use tokio::task::spawn_local;

use super::stock::GitJobs;
use crate::backend::real::{PODS, PodRunner, Workloads};

/// A Job's back-off counts from its last pod's end, so this date has it give up without waiting.
const LONG_AGO: &str = "2000-01-01T00:00:00Z";
const RESTARTS: u32 = 100;

/// No pod is bound to it, but a DaemonSet needs it.
pub(super) fn node() -> Value {
    let labels = json!({"kubernetes.io/os": "linux", "kubernetes.io/hostname": "node"});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node", "labels": labels}})
}

pub(super) fn start(client: kube::Client, git_jobs: Option<GitJobs>) -> Workloads {
    let kubelet = Kubelet {
        git_jobs: git_jobs.map(Rc::new),
        executed: RefCell::default(),
    };
    Workloads::start(Kube::new(client, "kubelet"), kubelet).binding_claims()
}

struct Kubelet {
    git_jobs: Option<Rc<GitJobs>>,
    /// The UIDs of the pods whose programs really run: those of stock Fleet's git Jobs.
    executed: RefCell<BTreeSet<String>>,
}

#[async_trait(?Send)]
impl PodRunner for Kubelet {
    async fn run(&self, pod: Value, workloads: &Workloads) {
        if matches!(
            pod["status"]["phase"].as_str(),
            Some("Succeeded" | "Failed")
        ) {
            return;
        }
        let Some(jobs) = self.git_jobs.clone().filter(|_| GitJobs::runs(&pod)) else {
            return workloads.report(PODS, &pod, pretend(&pod, workloads)).await;
        };
        if self
            .executed
            .borrow_mut()
            .insert(pod["metadata"]["uid"].to_string())
        {
            let workloads = workloads.clone();
            spawn_local(async move {
                let failure = jobs.run(&pod).await.err().map(|error| format!("{error:#}"));
                workloads
                    .report(PODS, &pod, ended(&pod, failure.as_deref()))
                    .await;
            });
        }
    }
}

fn pretend(pod: &Value, workloads: &Workloads) -> Value {
    let all = ["initContainers", "containers"]
        .iter()
        .filter_map(|list| pod["spec"][list].as_array())
        .flatten();
    let crashes = all
        .filter_map(|container| container["image"].as_str())
        .any(|image| workloads.crashes(image));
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

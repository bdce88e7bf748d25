//! The kstatus convention: whether an object has reached what its spec asks for.
//!
//! Helm waits by it, and Fleet's readiness builds on it. The messages are the ones users see.

use fleetlab_manifest::object;
use serde_json::Value;

use super::{Condition, conditions, text};

/// How far an object has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Current,
    InProgress,
    Failed,
    Terminating,
}

/// A phase, and why the object is in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    pub phase: Phase,
    pub message: String,
}

impl Phase {
    fn because(self, message: impl Into<String>) -> Progress {
        Progress {
            phase: self,
            message: message.into(),
        }
    }
}

use Phase::{Current, Failed, InProgress, Terminating};

/// The progress of any object. A Job that is merely running counts as current.
pub fn progress(live: &Value) -> Progress {
    if let Some(progress) = common_rules(live) {
        return progress;
    }
    match (object::group(live), object::kind(live)) {
        ("", "ConfigMap" | "Secret") | ("batch", "CronJob") => {
            Current.because("Resource is always ready")
        }
        ("", "Service") => service(live),
        ("", "Pod") => pod(live),
        ("", "PersistentVolumeClaim") => claim(live),
        ("apps", "Deployment") => deployment(live),
        ("apps", "StatefulSet") => stateful_set(live),
        ("apps", "DaemonSet") => daemon_set(live),
        ("apps", "ReplicaSet") => replica_set(live),
        ("batch", "Job") => job_outcome(live).unwrap_or_else(|| running_job(live)),
        ("policy", "PodDisruptionBudget") => {
            Current.because("AllowedDisruptions has been computed.")
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(live),
        _ => ready_condition(live),
    }
}

/// The progress of a Job or Pod towards its end. Anything else has ended once it exists.
pub fn completion(live: &Value) -> Progress {
    let name = object::name(live);
    match (object::group(live), object::kind(live)) {
        ("batch", "Job") => {
            job_outcome(live).unwrap_or_else(|| InProgress.because("Job in progress"))
        }
        ("", "Pod") => match text(&live["status"]["phase"]) {
            "Succeeded" => Current.because(format!("pod {name} succeeded")),
            "Failed" => Failed.because(format!("pod {name} failed")),
            _ => InProgress.because("Pod in progress"),
        },
        _ => Current.because("Resource is current"),
    }
}

fn common_rules(live: &Value) -> Option<Progress> {
    let metadata = &live["metadata"];
    if metadata["deletionTimestamp"].is_string() {
        return Some(Terminating.because("Resource scheduled for deletion"));
    }
    if let Some(generation) = metadata["generation"].as_i64()
        && let Some(observed) = live["status"]["observedGeneration"].as_i64()
        && generation != observed
    {
        let kind = object::kind(live);
        return Some(InProgress.because(format!(
            "{kind} generation is {generation}, but latest observed generation is {observed}"
        )));
    }
    conditions(live).find_map(|condition| match (condition.kind, condition.status) {
        ("Reconciling", "True") => Some(InProgress.because(condition.message)),
        ("Stalled", "True") => Some(Failed.because(condition.message)),
        _ => None,
    })
}

fn ready_condition(live: &Value) -> Progress {
    match condition(live, "Ready") {
        Some(Condition { status: "True", .. }) => Current.because("Resource is Ready"),
        Some(Condition {
            status: "False" | "Unknown",
            message,
            ..
        }) => InProgress.because(message),
        _ => Current.because("Resource is current"),
    }
}

fn condition<'a>(live: &'a Value, kind: &str) -> Option<Condition<'a>> {
    conditions(live).find(|condition| condition.kind == kind)
}

fn holds(live: &Value, kind: &str) -> bool {
    condition(live, kind).is_some_and(|condition| condition.status == "True")
}

fn count(live: &Value, field: &str) -> i64 {
    live["status"][field].as_i64().unwrap_or(0)
}

fn wanted_replicas(live: &Value) -> i64 {
    live["spec"]["replicas"].as_i64().unwrap_or(1)
}

/// In progress while the status counts fewer of `field` than are wanted.
fn too_few(live: &Value, label: &str, field: &str, wanted: i64) -> Option<Progress> {
    let present = count(live, field);
    (present < wanted).then(|| InProgress.because(format!("{label}: {present}/{wanted}")))
}

fn too_many(live: &Value) -> Option<Progress> {
    let surplus = count(live, "replicas") - wanted_replicas(live);
    (surplus > 0).then(|| InProgress.because(format!("Pending termination: {surplus}")))
}

fn deployment(live: &Value) -> Progress {
    let progressing = condition(live, "Progressing");
    if progressing.is_some_and(|condition| condition.reason == "ProgressDeadlineExceeded") {
        return Failed.because("Progress deadline exceeded");
    }
    // Without a deadline the controller never sets the Progressing condition.
    let rolled_out = live["spec"]["progressDeadlineSeconds"]
        .as_i64()
        .is_none_or(|seconds| seconds == i64::from(i32::MAX))
        || progressing.is_some_and(|condition| {
            condition.status == "True" && condition.reason == "NewReplicaSetAvailable"
        });
    let wanted = wanted_replicas(live);
    too_few(live, "Replicas", "replicas", wanted)
        .or_else(|| too_few(live, "Updated", "updatedReplicas", wanted))
        .or_else(|| too_many(live))
        .or_else(|| {
            too_few(
                live,
                "Available",
                "availableReplicas",
                count(live, "updatedReplicas"),
            )
        })
        .or_else(|| too_few(live, "Ready", "readyReplicas", wanted))
        .unwrap_or_else(|| match (rolled_out, holds(live, "Available")) {
            (false, _) => InProgress.because("ReplicaSet not Available"),
            (true, false) => InProgress.because("Deployment not Available"),
            (true, true) => Current.because(format!("Deployment is available. Replicas: {wanted}")),
        })
}

fn stateful_set(live: &Value) -> Progress {
    let strategy = &live["spec"]["updateStrategy"];
    if strategy["type"] == "OnDelete" {
        return Current.because("StatefulSet is using the ondelete update strategy");
    }
    let wanted = wanted_replicas(live);
    let scaling = too_few(live, "Replicas", "replicas", wanted)
        .or_else(|| too_few(live, "Ready", "readyReplicas", wanted))
        .or_else(|| too_many(live));
    if let Some(progress) = scaling {
        return progress;
    }
    if let Some(partition) = strategy["rollingUpdate"]["partition"].as_i64() {
        return too_few(live, "updated", "updatedReplicas", wanted - partition).unwrap_or_else(
            || {
                let updated = count(live, "updatedReplicas");
                Current.because(format!("Partition rollout complete. updated: {updated}"))
            },
        );
    }
    too_few(live, "current", "currentReplicas", wanted).unwrap_or_else(|| {
        if live["status"]["currentRevision"] == live["status"]["updateRevision"] {
            all_scheduled(wanted)
        } else {
            InProgress.because("Waiting for updated revision to match current")
        }
    })
}

fn daemon_set(live: &Value) -> Progress {
    if live["status"]["observedGeneration"].is_null() {
        return InProgress.because("DaemonSet status.observedGeneration not found");
    }
    let Some(wanted) = live["status"]["desiredNumberScheduled"].as_i64() else {
        return InProgress.because("Missing .status.desiredNumberScheduled");
    };
    too_few(live, "Current", "currentNumberScheduled", wanted)
        .or_else(|| too_few(live, "Updated", "updatedNumberScheduled", wanted))
        .or_else(|| too_few(live, "Available", "numberAvailable", wanted))
        .or_else(|| too_few(live, "Ready", "numberReady", wanted))
        .unwrap_or_else(|| all_scheduled(wanted))
}

fn all_scheduled(replicas: i64) -> Progress {
    Current.because(format!(
        "All replicas scheduled as expected. Replicas: {replicas}"
    ))
}

fn replica_set(live: &Value) -> Progress {
    if holds(live, "ReplicaFailure") {
        return InProgress.because("Replica Failure condition. Check Pods");
    }
    let wanted = wanted_replicas(live);
    too_few(live, "Labelled", "fullyLabeledReplicas", wanted)
        .or_else(|| too_few(live, "Available", "availableReplicas", wanted))
        .or_else(|| too_few(live, "Ready", "readyReplicas", wanted))
        .or_else(|| too_many(live))
        .unwrap_or_else(|| Current.because(format!("ReplicaSet is available. Replicas: {wanted}")))
}

fn job_outcome(live: &Value) -> Option<Progress> {
    let spec = &live["spec"];
    let completions = spec["completions"]
        .as_i64()
        .or(spec["parallelism"].as_i64())
        .unwrap_or(1);
    if holds(live, "Complete") {
        let succeeded = count(live, "succeeded");
        Some(Current.because(format!(
            "Job Completed. succeeded: {succeeded}/{completions}"
        )))
    } else if holds(live, "Failed") {
        let failed = count(live, "failed");
        Some(Failed.because(format!("Job Failed. failed: {failed}/{completions}")))
    } else {
        None
    }
}

fn running_job(live: &Value) -> Progress {
    if live["status"]["startTime"].is_null() {
        return InProgress.because("Job not started");
    }
    let [succeeded, active, failed] =
        ["succeeded", "active", "failed"].map(|field| count(live, field));
    Current.because(format!(
        "Job in progress. success:{succeeded}, active: {active}, failed: {failed}"
    ))
}

fn pod(live: &Value) -> Progress {
    match text(&live["status"]["phase"]) {
        "Succeeded" => Current.because("Pod has completed successfully"),
        "Failed" => Current.because("Pod has completed, but not successfully"),
        "Running" if holds(live, "Ready") => Current.because("Pod is Ready"),
        "Running" => {
            let containers = live["status"]["containerStatuses"]
                .as_array()
                .into_iter()
                .flatten();
            let crashing: Vec<&str> = containers
                .filter(|container| container["state"]["waiting"]["reason"] == "CrashLoopBackOff")
                .map(|container| text(&container["name"]))
                .collect();
            if crashing.is_empty() {
                InProgress.because("Pod is running but is not Ready")
            } else {
                Failed.because(format!(
                    "Containers in CrashLoop state: {}",
                    crashing.join(",")
                ))
            }
        }
        "Pending" => match condition(live, "PodScheduled") {
            Some(Condition {
                reason: "Unschedulable",
                ..
            }) => InProgress.because("Pod has not been scheduled"),
            _ => InProgress.because("Pod is in the Pending phase"),
        },
        _ => InProgress.because("Pod phase not available"),
    }
}

fn service(live: &Value) -> Progress {
    if live["spec"]["type"] == "LoadBalancer" && text(&live["spec"]["clusterIP"]).is_empty() {
        InProgress.because("ClusterIP not set. Service type: LoadBalancer")
    } else {
        Current.because("Service is ready")
    }
}

fn claim(live: &Value) -> Progress {
    match live["status"]["phase"].as_str().unwrap_or("unknown") {
        "Bound" => Current.because("PVC is Bound"),
        phase => InProgress.because(format!("PVC is not Bound. phase: {phase}")),
    }
}

fn definition(live: &Value) -> Progress {
    conditions(live)
        .find_map(
            |condition| match (condition.kind, condition.status, condition.reason) {
                ("Established", "True", _) => Some(Current.because("CRD is established")),
                ("Established", "False", "Installing") => None,
                ("Established" | "NamesAccepted", "False", _) => {
                    Some(Failed.because(condition.message))
                }
                _ => None,
            },
        )
        .unwrap_or_else(|| InProgress.because("Install in progress"))
}

//! The built-in controllers that run workloads.
//!
//! A workload's status follows from its spec, the clock and which images crash. Its ReplicaSets and
//! Pods are made only in namespaces where a client has asked for some, and from then on are kept in
//! step with it.

mod addons;
mod claims;
mod cron_jobs;
mod deployments;
mod jobs;
mod pods;
mod rollout;
mod sets;
mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fleetlab_manifest::object::{self, ObjectId};
use serde_json::Value;

use crate::builtin::{Builtin, Context};
use crate::journal::{Entry, Verb};
use crate::rules::json::Json;
use crate::server::CONTROLLER_MANAGER;

/// How long a pod takes to start, a Job to finish, and a volume or an address to appear.
const DELAY: Duration = Duration::from_millis(400);

/// What one cluster's controllers remember.
#[derive(Default)]
pub(crate) struct State {
    rollouts: BTreeMap<ObjectId, rollout::Rollout>,
    /// The kinds and namespaces that clients have looked at. An empty namespace stands for all.
    observed: BTreeSet<(Child, String)>,
    /// How many addresses have been handed to pods and load balancers.
    addresses: u32,
}

/// A kind whose objects are made on demand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Child {
    ReplicaSet,
    Pod,
}

impl State {
    fn is_observed(&self, child: Child, namespace: &str) -> bool {
        let has = |namespace: &str| self.observed.contains(&(child, namespace.to_owned()));
        !self.observed.is_empty() && (has("") || has(namespace))
    }

    /// The next address of a /16 network.
    fn address(&mut self, network: [u8; 2]) -> String {
        self.addresses += 1;
        let (high, low) = (self.addresses / 254 % 256, self.addresses % 254 + 1);
        format!("{}.{}.{high}.{low}", network[0], network[1])
    }
}

type Reconcile = fn(&mut Context, Value);

fn controller(group: &str, kind: &str) -> Option<(Builtin, Reconcile)> {
    Some(match (group, kind) {
        ("apps", "Deployment") => (Builtin::Deployments, deployments::reconcile),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            (Builtin::ReplicaSets, sets::replica_set)
        }
        ("apps", "StatefulSet") => (Builtin::StatefulSets, sets::stateful_set),
        ("apps", "DaemonSet") => (Builtin::DaemonSets, sets::daemon_set),
        ("batch", "Job") => (Builtin::Jobs, jobs::reconcile),
        ("batch", "CronJob") => (Builtin::CronJobs, cron_jobs::reconcile),
        ("", "Pod") => (Builtin::Pods, pods::reconcile),
        ("", "PersistentVolumeClaim") => (Builtin::Claims, claims::claim),
        ("", "PersistentVolume") => (Builtin::Claims, claims::volume),
        ("", "Service") => (Builtin::LoadBalancers, addons::load_balancer),
        ("autoscaling", "HorizontalPodAutoscaler") => (Builtin::Autoscaler, addons::autoscale),
        (
            "admissionregistration.k8s.io",
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration",
        )
        | ("apiextensions.k8s.io", "CustomResourceDefinition")
        | ("apiregistration.k8s.io", "APIService") => (Builtin::CaInjector, addons::inject_ca),
        _ => return None,
    })
}

/// Whether some controller acts on this kind.
pub(crate) fn watches(group: &str, kind: &str) -> bool {
    controller(group, kind).is_some()
}

/// Takes note of a write to a watched kind.
pub(crate) fn changed(context: &mut Context, entry: &Entry) {
    let id = entry.id();
    if entry.verb == Verb::Delete {
        return deleted(context, entry, &id);
    }
    if id.kind.starts_with("PersistentVolume")
        && entry.after().is_some_and(|it| claims::release(context, it))
    {
        return;
    }
    let is_own_update = entry.verb == Verb::Update && &*entry.actor == CONTROLLER_MANAGER;
    let is_enabled =
        controller(&id.group, &id.kind).is_some_and(|(builtin, _)| context.enabled(builtin));
    if is_enabled && !is_own_update {
        context.wake_after(DELAY, &id);
    }
    if id.group == "apps" && !is_own_update && context.enabled(Builtin::Autoscaler) {
        addons::wake_autoscalers(context, &id);
    }
}

fn deleted(context: &mut Context, entry: &Entry, id: &ObjectId) {
    context.state().rollouts.remove(id);
    match id.kind.as_str() {
        "Pod" | "ReplicaSet" | "Job" => entry
            .before()
            .into_iter()
            .for_each(|it| wake_owner(context, &it)),
        "PersistentVolumeClaim" => entry
            .before()
            .into_iter()
            .for_each(|it| claims::reclaim(context, &it)),
        _ => {}
    }
}

/// Brings an object to where it should be by now.
pub(crate) fn wake(context: &mut Context, id: &ObjectId) {
    if let Some((builtin, reconcile)) = controller(&id.group, &id.kind)
        && context.enabled(builtin)
        && let Some(object) = context.get(id)
        && object["metadata"]["deletionTimestamp"].is_null()
    {
        reconcile(context, object);
    }
}

/// Makes the ReplicaSets or Pods that a client is about to read, in one namespace or in all.
pub(crate) fn look(context: &mut Context, group: &str, kind: &str, namespace: Option<&str>) {
    let children: &[_] = match (group, kind) {
        ("apps", "ReplicaSet") => &[Child::ReplicaSet],
        ("", "Pod") => &[Child::Pod, Child::ReplicaSet],
        _ => return,
    };
    let scope = namespace.unwrap_or_default();
    if context.state().is_observed(children[0], scope) {
        return;
    }
    context
        .state()
        .observed
        .extend(children.iter().map(|&child| (child, scope.to_owned())));
    for (group, kind) in [
        ("apps", "Deployment"),
        ("apps", "ReplicaSet"),
        ("apps", "StatefulSet"),
        ("apps", "DaemonSet"),
        ("", "ReplicationController"),
        ("batch", "Job"),
    ] {
        // Looking must not hurry a change along: those that are pending make their own children.
        let settled = |owner: &Value| {
            owner["status"]["startTime"].is_string()
                || owner["status"]["observedGeneration"] == owner["metadata"]["generation"]
        };
        for owner in context
            .list(group, kind, namespace)
            .into_iter()
            .filter(settled)
        {
            wake(context, &ObjectId::of(&owner));
        }
    }
}

fn controller_of(object: &Value) -> Option<&Value> {
    let mut owners = object["metadata"]["ownerReferences"].items().iter();
    owners.find(|owner| owner["controller"] == true)
}

fn wake_owner(context: &mut Context, object: &Value) {
    if let Some(owner) = controller_of(object) {
        let id = ObjectId::new(
            object::group(owner),
            object::kind(owner),
            object::namespace(object),
            owner["name"].text(),
        );
        if watches(&id.group, &id.kind) {
            context.wake_after(DELAY, &id);
        }
    }
}

/// An object made from a template, which `owner` controls.
fn child_of(owner: &Value, api_version: &str, kind: &str, template: &Value) -> Value {
    let mut child = serde_json::json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {
            "namespace": owner["metadata"]["namespace"],
            "ownerReferences": [{
                "apiVersion": owner["apiVersion"],
                "kind": owner["kind"],
                "name": owner["metadata"]["name"],
                "uid": owner["metadata"]["uid"],
                "controller": true,
                "blockOwnerDeletion": true,
            }],
        },
    });
    for path in ["metadata.labels", "metadata.annotations", "spec"] {
        child.copy_from(template, path);
    }
    child
}

/// The objects of one kind that `owner` controls, apart from those being deleted.
fn children(context: &mut Context, owner: &Value, kind: &str) -> Vec<Value> {
    let mut all = context.dependents(owner["metadata"]["uid"].text());
    all.retain(|child| child["kind"] == kind && child["metadata"]["deletionTimestamp"].is_null());
    all
}

/// Whether a pod with this spec fails to run.
fn crashes(context: &Context, pod_spec: &Value) -> bool {
    images(pod_spec).any(|image| context.crashes(image))
}

fn images(pod_spec: &Value) -> impl Iterator<Item = &str> {
    let containers = pod_spec["initContainers"]
        .items()
        .iter()
        .chain(pod_spec["containers"].items());
    containers.map(|container| container["image"].text())
}

//! What installs the controller in a cluster.

use serde_json::{Value, json};

use super::cli::{Manifests, Membership, Pod};
use crate::api::names::SYSTEM_NAMESPACE;
use crate::{api, images, manager};

/// The name of an agent's account, Deployment and Lease.
pub(super) const AGENT: &str = "fleetlab-agent";
const MANAGER: &str = "fleetlab-manager";
/// The Secret whose key `kubeconfig` lets an agent into the management cluster.
const AGENT_SECRET: &str = "fleet-agent";

const RBAC: &str = "rbac.authorization.k8s.io";
const FLEET: &str = "fleet.cattle.io";
const READ: [&str; 3] = ["get", "list", "watch"];
const PROBE_PORT: u16 = 8080;
const WEBHOOK_PORT: u16 = 8081;

/// The name of a manager's account, Deployment and Lease.
pub(super) fn manager_name(shard: &str) -> String {
    match shard {
        "" => MANAGER.into(),
        shard => format!("{MANAGER}-{shard}"),
    }
}

pub(super) fn build(manifests: &Manifests) -> Vec<Value> {
    match manifests {
        Manifests::Crds { flux_images } => {
            let mut crds = api::crds();
            crds.extend(if *flux_images {
                images::crds()
            } else {
                vec![images::scans::crd()]
            });
            crds
        }
        Manifests::Manager {
            pod,
            flux_images,
            webhooks,
            shard_id,
        } => manager(pod, *flux_images, *webhooks, shard_id),
        Manifests::Agent { pod, membership } => agent(pod, membership),
    }
}

fn manager(pod: &Pod, flux_images: bool, webhooks: bool, shard: &str) -> Vec<Value> {
    let name = manager_name(shard);
    let mut rules = manager_rules();
    let mut arguments = vec!["manager".to_owned()];
    if flux_images {
        rules.extend(flux_rules());
        arguments.push("--flux-images".into());
    }
    if webhooks {
        arguments.push(format!("--webhook-listen=0.0.0.0:{WEBHOOK_PORT}"));
    }
    if !shard.is_empty() {
        arguments.push(format!("--shard-id={shard}"));
    }
    let leases = [rule(
        "coordination.k8s.io",
        &["leases"],
        &["get", "create", "update"],
    )];
    let mut objects = identity(&name, &rules);
    objects.extend(manager::agent_roles());
    objects.extend([
        json!({"apiVersion": format!("{RBAC}/v1"), "kind": "Role", "metadata": in_namespace(&name), "rules": leases}),
        binding("Role", in_namespace(&name), &name),
        deployment(&name, pod, arguments, None),
    ]);
    if webhooks {
        let spec = json!({"selector": labels(&name), "ports": [{"name": "http", "port": 80, "targetPort": WEBHOOK_PORT}]});
        objects.push(json!({"apiVersion": "v1", "kind": "Service", "metadata": in_namespace("fleetlab-webhook"), "spec": spec}));
    }
    objects
}

fn agent(pod: &Pod, membership: &Membership) -> Vec<Value> {
    // A bundle may hold any object. Its `serviceAccount` is what narrows that.
    let rules = [
        rule("*", &["*"], &["*"]),
        json!({"nonResourceURLs": ["*"], "verbs": ["*"]}),
    ];
    let kubeconfig = format!("--management-kubeconfig=/etc/{AGENT_SECRET}/kubeconfig");
    let mut objects = identity(AGENT, &rules);
    objects.push(deployment(
        AGENT,
        pod,
        [vec!["agent".into(), kubeconfig], membership.flags()].concat(),
        Some(AGENT_SECRET),
    ));
    objects
}

/// The manager grants agents a part of these, and RBAC lets it grant only what it holds.
fn manager_rules() -> Vec<Value> {
    let write = ["create", "patch", "delete"];
    let inputs = [
        "gitrepos",
        "helmops",
        "clusters",
        "clustergroups",
        "schedules",
        "clusterregistrations",
        "clusterregistrationtokens",
    ];
    let outputs = ["bundles", "bundledeployments", "contents", "imagescans"];
    let limits = ["bundlenamespacemappings", "gitreporestrictions", "policies"];
    let statuses: Vec<_> = inputs
        .iter()
        .chain(&outputs)
        .filter(|kind| **kind != "contents")
        .map(|kind| format!("{kind}/status"))
        .collect();
    vec![
        rule(FLEET, &[&inputs[..], &outputs, &limits].concat(), &READ),
        rule(FLEET, &outputs, &write),
        rule(FLEET, &["gitrepos", "helmops"], &["patch"]),
        rule(FLEET, &["clusters"], &["create", "patch"]),
        rule(FLEET, &["clusterregistrations"], &["create", "delete"]),
        rule(FLEET, &["clusterregistrationtokens"], &["delete"]),
        rule(
            FLEET,
            &statuses.iter().map(String::as_str).collect::<Vec<_>>(),
            &["patch"],
        ),
        rule(
            "",
            &["namespaces", "configmaps", "secrets"],
            &[READ, write].concat(),
        ),
        rule("", &["configmaps", "secrets"], &["update"]),
        rule("", &["events", "serviceaccounts"], &["create", "patch"]),
        rule("", &["serviceaccounts/token"], &["create"]),
        rule(
            RBAC,
            &["roles", "rolebindings", "clusterrolebindings"],
            &["create", "patch"],
        ),
        rule("management.cattle.io", &["projects"], &READ),
    ]
}

fn flux_rules() -> Vec<Value> {
    let mut rules = vec![rule("", &["serviceaccounts"], &["get"])];
    for crd in images::flux::crds() {
        let [group, plural] = [&crd["spec"]["group"], &crd["spec"]["names"]["plural"]]
            .map(|name| name.as_str().unwrap_or_default());
        rules.extend([
            rule(group, &[plural], &READ),
            rule(group, &[&format!("{plural}/status")], &["patch"]),
        ]);
    }
    rules
}

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

/// The namespace, and an account in it with rights across the cluster.
fn identity(name: &str, rules: &[Value]) -> Vec<Value> {
    vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SYSTEM_NAMESPACE}}),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": in_namespace(name)}),
        json!({"apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}),
        binding("ClusterRole", json!({"name": name}), name),
    ]
}

fn binding(kind: &str, metadata: Value, name: &str) -> Value {
    let mut binding = json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": format!("{kind}Binding"),
        "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": SYSTEM_NAMESPACE, "name": name}],
    });
    binding["metadata"] = metadata;
    binding
}

/// Its pod meets the Pod Security Standard `restricted`.
fn deployment(name: &str, pod: &Pod, mut arguments: Vec<String>, secret: Option<&str>) -> Value {
    arguments.push(format!("--listen=0.0.0.0:{PROBE_PORT}"));
    arguments.extend_from_slice(&pod.flags);
    let mut volumes = vec![json!({"name": "tmp", "emptyDir": {}})];
    let mut mounts = vec![json!({"name": "tmp", "mountPath": "/tmp"})];
    if let Some(secret) = secret {
        volumes.push(json!({"name": secret, "secret": {"secretName": secret}}));
        mounts
            .push(json!({"name": secret, "mountPath": format!("/etc/{secret}"), "readOnly": true}));
    }
    let variables: Vec<_> = pod
        .env
        .iter()
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect();
    let container = json!({
        "name": "controller",
        "image": pod.image,
        "args": arguments,
        "env": variables,
        "ports": [{"name": "metrics", "containerPort": PROBE_PORT}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "metrics"}, "periodSeconds": 2, "timeoutSeconds": 10},
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": "metrics"}, "timeoutSeconds": 10, "failureThreshold": 6},
        "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true},
        "volumeMounts": mounts,
    });
    let spec = json!({
        "serviceAccountName": name,
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": volumes,
    });
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": in_namespace(name),
        "spec": {
            "replicas": pod.replicas,
            "selector": {"matchLabels": labels(name)},
            "template": {"metadata": {"labels": labels(name)}, "spec": spec},
        },
    })
}

fn in_namespace(name: &str) -> Value {
    json!({"namespace": SYSTEM_NAMESPACE, "name": name})
}

fn labels(name: &str) -> Value {
    json!({"app.kubernetes.io/name": name})
}

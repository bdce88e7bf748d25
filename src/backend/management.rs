//! What every backend puts on a new management cluster.

use fleetlab_controller::{api, images};
use serde_json::{Value, json};

use super::{ClusterId, DEFAULT_WORKSPACE};

/// Kinds whose writes are never changes, by group.
pub const HEARTBEAT_KINDS: [(&str, &str); 3] = [
    ("", "Event"),
    ("events.k8s.io", "Event"),
    ("coordination.k8s.io", "Lease"),
];

/// Fields whose writes are not changes, by group and kind.
pub const HEARTBEAT_FIELDS: [(&str, &str, &str); 8] = [
    ("fleet.cattle.io", "Cluster", "status.agent.lastSeen"),
    ("fleet.cattle.io", "GitRepo", "status.lastPollingTriggered"),
    (
        "fleet.cattle.io",
        "GitRepo",
        "status.lastSyncedImageScanTime",
    ),
    ("fleet.cattle.io", "GitRepo", "status.lastWebhookTime"),
    ("fleet.cattle.io", "HelmOp", "status.lastPollingTriggered"),
    ("fleet.cattle.io", "ImageScan", "status.lastScanTime"),
    (
        "image.toolkit.fluxcd.io",
        "ImageRepository",
        "status.lastScanResult.scanTime",
    ),
    (
        "image.toolkit.fluxcd.io",
        "ImageUpdateAutomation",
        "status.lastAutomationRunTime",
    ),
];

/// The CRDs of fleetlab's controller.
pub fn crds() -> Vec<Value> {
    let mut crds = api::crds();
    crds.extend(images::crds());
    crds
}

/// The namespace that the controller and the agents run in.
pub fn system_namespace() -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": api::names::SYSTEM_NAMESPACE}})
}

/// The default workspace, and the Cluster `fleet-local/local` in its group, as Fleet's chart makes them.
pub fn workspaces() -> Vec<Value> {
    let ClusterId(local) = ClusterId::management();
    let labels = json!({"name": local.name});
    vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": DEFAULT_WORKSPACE}}),
        system_namespace(),
        json!({
            "apiVersion": api::API_VERSION,
            "kind": "Cluster",
            "metadata": {"name": local.name, "namespace": local.namespace, "labels": labels},
            "spec": {},
        }),
        json!({
            "apiVersion": api::API_VERSION,
            "kind": "ClusterGroup",
            "metadata": {"name": "default", "namespace": local.namespace},
            "spec": {"selector": {"matchLabels": labels}},
        }),
    ]
}

//! What an agent may do on the management cluster: nothing outside its own cluster's affairs.

use serde_json::{Value, json};

use crate::api::Cluster;
use crate::api::names::{AGENT_ACCOUNT, label};
use crate::runtime::{ApiError, Key, Kube, Metadata, OwnerReference, Resource};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const DEPLOYMENT_ROLE: &str = "fleet-bundle-deployment";
const CONTENT_ROLE: &str = "fleet-content";

pub(super) const SERVICE_ACCOUNTS: &Resource =
    &Resource::namespaced("v1", "ServiceAccount", "serviceaccounts");
pub(super) const ROLES: &Resource = &Resource::namespaced(RBAC, "Role", "roles");
pub(super) const ROLE_BINDINGS: &Resource =
    &Resource::namespaced(RBAC, "RoleBinding", "rolebindings");
const CLUSTER_ROLE_BINDINGS: &Resource =
    &Resource::cluster_wide(RBAC, "ClusterRoleBinding", "clusterrolebindings");

/// The ClusterRoles that the manager binds for each agent. They are installed with the manager.
pub fn agent_roles() -> Vec<Value> {
    let role = |name: &str, rules: Value| json!({"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules});
    let read = ["get", "list", "watch"];
    vec![
        role(
            DEPLOYMENT_ROLE,
            json!([
                {"apiGroups": ["fleet.cattle.io"], "resources": ["bundledeployments"], "verbs": read},
                {"apiGroups": ["fleet.cattle.io"], "resources": ["bundledeployments/status"], "verbs": ["patch"]},
                {"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": read},
                {"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]},
            ]),
        ),
        // A Content is named by its hash, so without `list` an agent reads only what it was given.
        role(
            CONTENT_ROLE,
            json!([{"apiGroups": ["fleet.cattle.io"], "resources": ["contents"], "verbs": ["get"]}]),
        ),
    ]
}

/// Gives a cluster's agent its service account and rights. All of it goes with `namespace`.
pub(super) async fn grant(
    kube: &Kube,
    cluster: &Cluster,
    namespace: &OwnerReference,
) -> Result<(), ApiError> {
    let account = Key::new(&namespace.name, AGENT_ACCOUNT);
    let check_in = Key::new(&cluster.metadata.namespace, &namespace.name);
    let rules = json!({"rules": [{
        "apiGroups": ["fleet.cattle.io"],
        "resources": ["clusters/status"],
        "resourceNames": [cluster.metadata.name],
        "verbs": ["patch"],
    }]});
    let objects = [
        (SERVICE_ACCOUNTS, account.clone(), json!({})),
        (
            ROLE_BINDINGS,
            account.clone(),
            binding(&account, "ClusterRole", DEPLOYMENT_ROLE),
        ),
        (
            CLUSTER_ROLE_BINDINGS,
            Key::global(&namespace.name),
            binding(&account, "ClusterRole", CONTENT_ROLE),
        ),
        (ROLES, check_in.clone(), rules),
        (
            ROLE_BINDINGS,
            check_in.clone(),
            binding(&account, "Role", &check_in.name),
        ),
    ];
    for (resource, key, fields) in objects {
        apply_owned(kube, resource, &key, fields, namespace).await?;
    }
    Ok(())
}

pub(super) fn binding(account: &Key, kind: &str, role: &str) -> Value {
    json!({
        "subjects": [{"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}],
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role},
    })
}

/// Applies an object with the top-level `fields`, which goes when its owner does.
pub(super) async fn apply_owned(
    kube: &Kube,
    resource: &Resource,
    key: &Key,
    mut fields: Value,
    owner: &OwnerReference,
) -> Result<(), ApiError> {
    fields["apiVersion"] = json!(resource.api_version);
    fields["kind"] = json!(resource.kind);
    fields["metadata"] = json!(Metadata {
        labels: [(label::MANAGED.to_owned(), "true".to_owned())].into(),
        owner_references: vec![owner.clone()],
        ..Metadata::named(key)
    });
    kube.at(resource, key).apply(&fields).await.map(drop)
}

//! The names of Fleet's namespaces, labels and finalizers.

use sha2::{Digest, Sha256};

/// Where the controller and each agent run.
pub const SYSTEM_NAMESPACE: &str = "cattle-fleet-system";
/// The service account that an agent has in its cluster's namespace on the management cluster.
pub const AGENT_ACCOUNT: &str = "fleet-agent";

/// The keys of the labels that the manager sets or reads, beyond those of a Bundle.
pub mod label {
    pub use fleetlab_plan::spec::label::*;

    /// On a BundleDeployment: its Bundle's name.
    pub const BUNDLE_NAME: &str = "fleet.cattle.io/bundle-name";
    /// On a BundleDeployment: its Bundle's namespace.
    pub const BUNDLE_NAMESPACE: &str = "fleet.cattle.io/bundle-namespace";
    /// On a BundleDeployment: its Cluster's name. On that Cluster's namespace, an annotation.
    pub const CLUSTER: &str = "fleet.cattle.io/cluster";
    /// On a BundleDeployment: its Cluster's namespace. On that Cluster's namespace, an annotation.
    pub const CLUSTER_NAMESPACE: &str = "fleet.cattle.io/cluster-namespace";
    /// On a BundleDeployment: the Content that is staged for it.
    pub const CONTENT_NAME: &str = "fleet.cattle.io/content-name";
    /// On what the manager made.
    pub const MANAGED: &str = "fleet.cattle.io/managed";
    /// Names the one manager that handles the object.
    pub const SHARD: &str = "fleet.cattle.io/shard-ref";
}

/// The finalizers that the manager holds.
pub mod finalizer {
    pub const GIT_REPO: &str = "fleet.cattle.io/gitrepo-finalizer";
    pub const HELM_OP: &str = "fleet.cattle.io/helmop-finalizer";
    pub const BUNDLE: &str = "fleet.cattle.io/bundle-finalizer";
    pub const CLUSTER: &str = "fleet.cattle.io/cluster-finalizer";
}

/// The namespace on the management cluster that holds a cluster's BundleDeployments.
pub fn cluster_namespace(workspace: &str, cluster: &str) -> String {
    let hash = hex::encode(&Sha256::digest(format!("{workspace}::{cluster}"))[..6]);
    shortened(format!("cluster-{workspace}-{cluster}-{hash}"))
}

/// The name itself if it has at most 63 characters, else its start and a hash of the whole.
pub fn shortened(name: String) -> String {
    if name.len() < 64 {
        return name;
    }
    let kept = name.floor_char_boundary(if name.as_bytes()[56].is_ascii_alphanumeric() {
        57
    } else {
        56
    });
    format!(
        "{}-{}",
        &name[..kept],
        &hex::encode(Sha256::digest(&name))[..62 - kept]
    )
}

/// Whether `deleteNamespace` spares a namespace, because Kubernetes or Fleet needs it.
pub fn is_protected_namespace(name: &str) -> bool {
    let own = [
        "default",
        "fleet-local",
        "fleet-default",
        SYSTEM_NAMESPACE,
        "cattle-fleet-clusters-system",
    ];
    own.contains(&name) || name.starts_with("kube-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_namespace_is_named_as_fleet_names_it() {
        assert_eq!(
            cluster_namespace("fleet-default", "dev"),
            "cluster-fleet-default-dev-26900ebaea93"
        );
    }

    #[test]
    fn long_cluster_names_give_distinct_valid_namespaces() {
        let [a, b] =
            ["a", "b"].map(|end| cluster_namespace("fleet-default", &("x-".repeat(30) + end)));
        assert_eq!((a.len(), b.len()), (63, 63));
        assert_ne!(a, b);
    }
}

//! The names of Fleet's namespaces, labels and finalizers.

pub use fleetlab_plan::cluster::namespace_name as cluster_namespace;

/// Where the controller and each agent run.
pub const SYSTEM_NAMESPACE: &str = "cattle-fleet-system";
/// The service account that an agent has in its cluster's namespace on the management cluster.
pub const AGENT_ACCOUNT: &str = "fleet-agent";

/// The key of a [`values_secret`].
pub const VALUES_KEY: &str = "values";

/// The Secret, beside a BundleDeployment with this `valuesHash`, that holds its values.
pub fn values_secret(hash: &str) -> String {
    format!("values-{hash}")
}

/// The keys of the labels that the manager sets or reads, beyond those of the plan.
pub mod label {
    pub use fleetlab_plan::spec::label::*;

    /// On a BundleDeployment: the Content that is staged for it.
    pub const CONTENT_NAME: &str = "fleet.cattle.io/content-name";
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

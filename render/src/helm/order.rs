//! The order of kinds. Those not listed come last, by name.

const INSTALL: [&str; 38] = [
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "SecretList",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleList",
    "ClusterRoleBinding",
    "ClusterRoleBindingList",
    "Role",
    "RoleList",
    "RoleBinding",
    "RoleBindingList",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// The key by which Helm sorts kinds to install them.
pub fn install_rank(kind: &str) -> (usize, &str) {
    (
        INSTALL
            .iter()
            .position(|&known| known == kind)
            .unwrap_or(usize::MAX),
        kind,
    )
}

/// The key by which Helm sorts kinds to uninstall them: backwards, but Services go before workloads.
pub fn uninstall_rank(kind: &str) -> (usize, &str) {
    let place = |kind| {
        INSTALL
            .iter()
            .rev()
            .position(|&known| known == kind)
            .map(|at| 2 * at)
    };
    let place = if kind == "Service" {
        place("IngressClass").map(|at| at + 1)
    } else {
        place(kind)
    };
    (place.unwrap_or(usize::MAX), kind)
}

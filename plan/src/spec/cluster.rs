//! Clusters, their groups, schedules and registration.

use super::{GitTarget, LabelSelector, Labels, LocalObjectReference, Values};

wire_struct! {
    /// A cluster that bundles can be deployed to.
    pub struct ClusterSpec {
        /// Stages changes without releasing them.
        pub paused: bool,
        /// Ties the cluster to the agent that registers with this ID.
        #[serde(rename = "clientID")]
        pub client_id: String,
        /// The Secret with a kubeconfig, through which the manager installs the agent.
        pub kube_config_secret: String,
        /// The namespace of that Secret.
        pub kube_config_secret_namespace: String,
        /// A new value installs the agent again.
        pub redeploy_agent_generation: i64,
        /// What templates see as `.ClusterValues`.
        pub template_values: Values,
        /// The agent's namespace.
        pub agent_namespace: String,
        /// The registry of the agent's image.
        #[serde(rename = "privateRepoURL")]
        pub private_repo_url: String,
        /// The agent's environment.
        pub agent_env_vars: Vec<Values>,
        /// The agent's tolerations.
        pub agent_tolerations: Vec<Values>,
        /// The agent's affinity.
        pub agent_affinity: Option<Values>,
        /// The agent's requests and limits.
        pub agent_resources: Option<Values>,
        /// The agent's priority class and disruption budget.
        pub agent_scheduling_customization: Option<Values>,
        /// The Secrets that the agent's image is pulled with.
        pub agent_pull_secrets: Option<Vec<LocalObjectReference>>,
        /// Whether the agent uses the node's network.
        pub host_network: Option<bool>,
    }

    /// A set of clusters in one namespace.
    pub struct ClusterGroupSpec {
        /// The clusters' labels. Absent selects none, and empty selects all.
        pub selector: Option<LabelSelector>,
    }

    /// Lets bundles reach clusters in other namespaces. These fields have no `spec` above them.
    pub struct BundleNamespaceMapping {
        /// The bundles of this namespace that it applies to.
        pub bundle_selector: Option<LabelSelector>,
        /// The namespaces whose clusters they reach.
        pub namespace_selector: Option<LabelSelector>,
    }

    /// Windows of time outside which some clusters deploy nothing.
    pub struct ScheduleSpec {
        /// When a window opens, as a Quartz cron expression with seconds.
        pub schedule: String,
        /// How long it stays open, as a Go duration.
        pub duration: String,
        /// The time zone.
        pub location: String,
        /// What it applies to.
        pub targets: ScheduleTargets,
    }

    /// What a Schedule applies to.
    pub struct ScheduleTargets {
        /// The clusters.
        pub clusters: Vec<GitTarget>,
    }

    /// An agent's request to join.
    pub struct ClusterRegistrationSpec {
        /// Identifies the cluster.
        #[serde(rename = "clientID")]
        pub client_id: String,
        /// Makes the name of the Secret with the answer unguessable.
        pub client_random: String,
        /// Labels for a new Cluster.
        pub cluster_labels: Labels,
    }

    /// Lets agents register.
    pub struct ClusterRegistrationTokenSpec {
        /// How long it is valid, as a Go duration.
        pub ttl: String,
    }
}

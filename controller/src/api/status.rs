//! The status of the kinds that the manager reconciles.
//!
//! A count that Fleet shows even when it is zero is an `Option`, so that "not yet written" and
//! "zero" differ. What grows with the fleet is shared, so that copying a status and finding it
//! unchanged costs little.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{ResourceCounts, Summary};
use crate::runtime::Conditions;

status_struct! {
    /// How far a GitRepo has been read and deployed.
    pub struct GitRepoStatus {
        /// `Accepted`, `GitPolling`, `Stalled`, `Reconciling` and `Ready`.
        pub conditions: Conditions,
        /// The generation that was last read.
        pub observed_generation: i64,
        /// The `forceSyncGeneration` that was last acted on.
        pub update_generation: i64,
        /// The commit that was last read.
        pub commit: String,
        /// The commit that the last poll found.
        pub polling_commit: String,
        /// When that poll was.
        pub last_polling_triggered: String,
        /// The commit that the last webhook announced.
        pub webhook_commit: String,
        /// When that webhook came.
        pub last_webhook_time: String,
        /// `Current` or `Failed`: whether the commit could be read into bundles.
        pub git_job_status: String,
        /// When images were last written to the repository.
        pub last_synced_image_scan_time: String,
        #[serde(flatten)]
        pub deployments: RollUp,
    }

    /// How far a HelmOp has been resolved and deployed.
    pub struct HelmOpStatus {
        /// `Accepted`, `Polled` and `Ready`.
        pub conditions: Conditions,
        /// The generation that was last resolved.
        pub observed_generation: i64,
        /// The exact version of the chart.
        pub version: String,
        /// When the chart repository was last asked.
        pub last_polling_triggered: String,
        #[serde(flatten)]
        pub deployments: RollUp,
    }

    /// The deployments of a GitRepo or a HelmOp, added up.
    pub struct RollUp {
        /// The clusters on which all its deployments are ready.
        pub ready_clusters: Option<usize>,
        /// The clusters that have any of its deployments.
        pub desired_ready_clusters: Option<usize>,
        pub summary: Option<Summary>,
        pub display: SourceDisplay,
        /// Each deployed object, with its state on each cluster.
        pub resources: Arc<Vec<ResourceStatus>>,
        pub resource_counts: Option<ResourceCounts>,
        pub per_cluster_resource_counts: Arc<BTreeMap<String, ResourceCounts>>,
    }

    /// A GitRepo or a HelmOp, in short.
    pub struct SourceDisplay {
        pub ready_bundle_deployments: String,
        pub state: String,
        pub message: String,
        pub error: bool,
    }

    /// One deployed object, across clusters.
    #[derive(Eq)]
    pub struct ResourceStatus {
        pub api_version: String,
        pub kind: String,
        /// `apps.deployment`.
        pub r#type: String,
        /// `namespace/name`.
        pub id: String,
        pub namespace: String,
        pub name: String,
        /// Whether some cluster reported only a part of what is wrong.
        pub incomplete_state: bool,
        /// Its state on the first cluster where it is not ready.
        pub state: String,
        /// The clusters, by state.
        pub per_cluster_state: BTreeMap<String, Vec<String>>,
    }

    /// How far a Bundle has been rolled out.
    pub struct BundleStatus {
        /// `Ready`.
        pub conditions: Conditions,
        pub observed_generation: i64,
        pub summary: Option<Summary>,
        /// The deployments that are not ready, or not on their released version.
        pub unavailable: Option<usize>,
        pub max_unavailable: Option<usize>,
        pub unavailable_partitions: Option<usize>,
        pub max_unavailable_partitions: Option<usize>,
        pub partitions: Vec<PartitionStatus>,
        pub display: BundleDisplay,
    }

    /// A Bundle, in short.
    pub struct BundleDisplay {
        pub ready_clusters: String,
        pub state: String,
    }

    /// How far one partition has been rolled out.
    pub struct PartitionStatus {
        pub name: String,
        pub count: usize,
        pub max_unavailable: usize,
        pub unavailable: usize,
        pub summary: Summary,
    }

    /// The deployments of a Cluster, and its agent.
    pub struct ClusterStatus {
        /// `Processed` and `Ready`.
        pub conditions: Conditions,
        /// The namespace that holds its BundleDeployments.
        pub namespace: String,
        pub summary: Option<Summary>,
        pub resource_counts: Option<ResourceCounts>,
        pub ready_git_repos: Option<usize>,
        pub desired_ready_git_repos: Option<usize>,
        pub ready_helm_ops: Option<usize>,
        pub desired_ready_helm_ops: Option<usize>,
        pub display: ClusterDisplay,
        /// Written by the agent.
        pub agent: AgentStatus,
        /// Whether a Schedule applies to it.
        pub scheduled: bool,
        /// Whether that Schedule's window is open.
        pub active_schedule: bool,
    }

    /// A Cluster, in short.
    pub struct ClusterDisplay {
        pub ready_bundles: String,
        pub state: String,
    }

    /// An agent's last check-in.
    pub struct AgentStatus {
        pub last_seen: String,
        /// The namespace that the agent runs in.
        pub namespace: String,
    }

    /// The clusters of a group, added up.
    pub struct ClusterGroupStatus {
        /// `Processed` and `Ready`.
        pub conditions: Conditions,
        pub cluster_count: Option<usize>,
        pub non_ready_cluster_count: Option<usize>,
        /// The first ten.
        pub non_ready_clusters: Vec<String>,
        pub summary: Option<Summary>,
        pub resource_counts: Option<ResourceCounts>,
        pub display: ClusterGroupDisplay,
    }

    /// A ClusterGroup, in short.
    pub struct ClusterGroupDisplay {
        pub ready_clusters: String,
        pub ready_bundles: String,
        pub state: String,
    }

    /// Where a Schedule stands.
    pub struct ScheduleStatus {
        /// `Ready`.
        pub conditions: Conditions,
        /// Whether a window is open.
        pub active: bool,
        pub next_start_time: String,
        pub matching_clusters: Vec<String>,
    }

    /// The answer to an agent's request to join.
    pub struct ClusterRegistrationStatus {
        pub cluster_name: String,
        pub granted: bool,
    }

    /// Where a token can be found, and until when.
    pub struct ClusterRegistrationTokenStatus {
        pub secret_name: String,
        pub expires: String,
    }
}

//! Bundles, their targets and their deployments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BundleDeploymentOptions, CorrectDrift, IntOrString, LabelSelector, Labels};

wire_struct! {
    /// Files, the options to deploy them with, and the clusters to deploy them to.
    pub struct BundleSpec {
        /// The options of every cluster, before customizations.
        #[serde(flatten)]
        pub options: BundleDeploymentOptions,
        /// Stages changes without releasing them.
        pub paused: bool,
        /// How a change spreads over the clusters.
        pub rollout_strategy: Option<RolloutStrategy>,
        /// The bundle's files.
        pub resources: Vec<BundleResource>,
        /// Whether the first matching customization applies, or all of them.
        pub target_customization_mode: TargetCustomizationMode,
        /// The customizations, followed by one entry for each of `targetRestrictions`.
        pub targets: Vec<BundleTarget>,
        /// The clusters that may be deployed to. If empty, every one of `targets` selects.
        pub target_restrictions: Vec<GitTarget>,
        /// Bundles that must be ready on a cluster first.
        pub depends_on: Vec<BundleRef>,
        /// Names content that is stored in an OCI registry.
        pub contents_id: String,
        /// Set when agents download the chart themselves.
        pub helm_op_options: Option<BundleHelmOptions>,
        /// The hash of the values, when they are kept in a Secret of the bundle's name.
        pub values_hash: String,
    }

    /// A file of a bundle.
    pub struct BundleResource {
        /// Its path in the bundle.
        pub name: String,
        /// Its content, in `encoding`.
        pub content: String,
        /// Empty, `base64` or `base64+gz`.
        pub encoding: String,
    }

    /// Selects clusters. All the criteria given must hold, and none at all selects nothing.
    pub struct ClusterCriteria {
        /// The cluster's name or display name.
        pub cluster_name: String,
        /// The cluster's labels.
        pub cluster_selector: Option<LabelSelector>,
        /// The name of a group that the cluster is in.
        pub cluster_group: String,
        /// The labels of a group that the cluster is in.
        pub cluster_group_selector: Option<LabelSelector>,
    }

    /// A named selection of clusters.
    pub struct GitTarget {
        /// A name for messages.
        pub name: String,
        /// The clusters.
        #[serde(flatten)]
        pub clusters: ClusterCriteria,
    }

    /// A selection of clusters, with the options that differ for them.
    pub struct BundleTarget {
        /// A name for messages.
        pub name: String,
        /// The clusters.
        #[serde(flatten)]
        pub clusters: ClusterCriteria,
        /// Leaves these clusters out.
        pub do_not_deploy: bool,
        /// Merged over the bundle's own options.
        #[serde(flatten)]
        pub options: BundleDeploymentOptions,
    }

    /// Bundles that another waits for.
    pub struct BundleRef {
        /// A bundle's full name.
        pub name: String,
        /// Bundles' labels.
        pub selector: Option<LabelSelector>,
        /// The states that end the wait, by default `Ready`.
        pub accepted_states: Vec<BundleState>,
    }

    /// How a change spreads over the clusters.
    pub struct RolloutStrategy {
        /// How many clusters may be unavailable at once. By default 100%.
        pub max_unavailable: Option<IntOrString>,
        /// How many partitions may be unavailable before the rollout stops. By default 0.
        pub max_unavailable_partitions: Option<IntOrString>,
        /// The size of automatic partitions. By default 25%.
        pub auto_partition_size: Option<IntOrString>,
        /// From how many clusters on there are automatic partitions. By default 200.
        pub auto_partition_threshold: Option<i64>,
        /// How many new deployments one reconcile creates. By default 50.
        pub max_new: Option<i64>,
        /// The partitions, in order. A cluster in none of them is never deployed to.
        pub partitions: Vec<Partition>,
    }

    /// Clusters that are updated together.
    pub struct Partition {
        /// A name for the status.
        pub name: String,
        /// How many of them may be unavailable. By default the strategy's limit.
        pub max_unavailable: Option<IntOrString>,
        /// The clusters.
        #[serde(flatten)]
        pub clusters: ClusterCriteria,
    }

    /// How an agent reaches a HelmOp's chart.
    pub struct BundleHelmOptions {
        /// The Secret with the credentials.
        #[serde(rename = "helmOpSecretName")]
        pub secret_name: String,
        /// Accepts any certificate.
        #[serde(rename = "helmOpInsecureSkipTLSVerify")]
        pub insecure_skip_tls_verify: bool,
        /// Certificates to trust, as base64 of PEM.
        #[serde(rename = "helmOpCABundle")]
        pub ca_bundle: String,
    }

    /// One bundle on one cluster.
    pub struct BundleDeploymentSpec {
        /// Idles the agent.
        pub paused: bool,
        /// The options that are wanted.
        pub staged_options: BundleDeploymentOptions,
        /// Identifies the content and options that are wanted.
        #[serde(rename = "stagedDeploymentID")]
        pub staged_deployment_id: String,
        /// The options that the rollout has released.
        pub options: BundleDeploymentOptions,
        /// Identifies the content and options that the rollout has released.
        #[serde(rename = "deploymentID")]
        pub deployment_id: String,
        /// Bundles that must be ready on the cluster first.
        pub depends_on: Vec<BundleRef>,
        /// Undoes changes made on the cluster.
        pub correct_drift: Option<CorrectDrift>,
        /// Whether the content is stored in an OCI registry.
        pub oci_contents: bool,
        /// Set when the agent downloads the chart itself.
        pub helm_chart_options: Option<BundleHelmOptions>,
        /// The hash of the values, when they are kept in a Secret of the deployment's name.
        pub values_hash: String,
        /// Rises when an object in `downstreamResources` changes.
        pub downstream_resources_generation: i64,
        /// Idles the agent outside the windows of the cluster's Schedule.
        pub off_schedule: bool,
        /// Idles the agent until the Secret with the values exists.
        pub waiting_for_values: bool,
    }
}

/// Whether the first matching customization applies, or all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TargetCustomizationMode {
    #[default]
    FirstMatch,
    AllMatches,
}

/// The state of a deployment, ordered from best to worst as roll-ups rank them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum BundleState {
    Ready,
    NotReady,
    Pending,
    OutOfSync,
    Modified,
    WaitApplied,
    ErrApplied,
}

impl std::fmt::Display for BundleState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

impl BundleRef {
    /// Whether it means the bundle of this name and these labels. An empty entry means none.
    pub fn means(&self, name: &str, labels: &Labels) -> bool {
        let selects = |it: &LabelSelector| it.compile().is_ok_and(|it| it.matches(labels));
        match &*self.name {
            "" => self.selector.as_ref().is_some_and(selects),
            own => own == name && self.selector.as_ref().is_none_or(selects),
        }
    }
}

impl From<GitTarget> for BundleTarget {
    fn from(GitTarget { name, clusters }: GitTarget) -> Self {
        Self {
            name,
            clusters,
            ..Self::default()
        }
    }
}

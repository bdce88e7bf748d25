//! The options that say how a bundle is deployed.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::{LabelSelector, Labels, Values};

wire_struct! {
    /// How a bundle is deployed: at the root of `fleet.yaml`, or in a customization.
    pub struct BundleDeploymentOptions {
        /// The namespace of the release, and of objects that name none.
        pub default_namespace: String,
        /// The namespace of the release and of every object. Forbids cluster-scoped objects.
        pub namespace: String,
        /// Options for Helm, which installs every bundle.
        pub helm: Option<HelmOptions>,
        /// Options for Kustomize.
        pub kustomize: Option<KustomizeOptions>,
        /// Options for raw manifests.
        pub yaml: Option<YamlOptions>,
        /// The account in the agent's namespace that deploys the bundle.
        pub service_account: String,
        /// Whether a missing release namespace is created. True unless set.
        pub create_namespace: Option<bool>,
        /// A new value deploys the bundle again.
        pub force_sync_generation: i64,
        /// Differences that do not count as drift.
        pub diff: Option<DiffOptions>,
        /// Leaves the objects in place when the bundle is removed.
        pub keep_resources: bool,
        /// Deletes the release namespace when the bundle is removed.
        pub delete_namespace: bool,
        /// Conditions, labels and annotations that are left alone.
        pub ignore: Option<IgnoreOptions>,
        /// Undoes changes made on the cluster.
        pub correct_drift: Option<CorrectDrift>,
        /// Labels for the release namespace.
        pub namespace_labels: Labels,
        /// Annotations for the release namespace.
        pub namespace_annotations: Labels,
        /// The Rancher project of the release namespace. Stock Fleet lacks this option.
        pub namespace_project: Option<NamespaceProject>,
        /// Deletes the bundle's CRDs when it is removed.
        #[serde(rename = "deleteCRDResources")]
        pub delete_crd_resources: bool,
        /// ConfigMaps and Secrets to copy from the bundle's namespace to the release's.
        pub downstream_resources: Vec<DownstreamResource>,
        /// Objects that this bundle takes over from one that was deleted. Set by the controller.
        pub overwrites: Vec<OverwrittenResource>,
        /// Labels that the release namespace must already have. Set by the controller.
        pub allowed_target_namespace_selector: Option<LabelSelector>,
    }

    /// Which chart is installed, with which values, and how.
    pub struct HelmOptions {
        /// A path in the bundle, a chart's name in `repo`, or a URL.
        pub chart: String,
        /// A chart repository or an `oci://` URL.
        pub repo: String,
        /// The release's name, by default the bundle's.
        pub release_name: String,
        /// A version or a range of versions.
        pub version: String,
        /// How long to wait for the objects to become ready.
        pub timeout_seconds: i64,
        /// Values for the chart. `${ }` is filled in for each cluster.
        pub values: Values,
        /// Files of the bundle that are merged over `values`, in order.
        pub values_files: Vec<String>,
        /// Templates whose results, read as YAML, replace top-level values.
        pub template_values: BTreeMap<String, String>,
        /// ConfigMaps and Secrets on the cluster that are merged over all other values.
        pub values_from: Vec<ValuesFrom>,
        /// Replaces objects instead of patching them.
        pub force: bool,
        /// Adopts objects that already exist.
        pub take_ownership: bool,
        /// How many revisions of the release are kept.
        pub max_history: i64,
        /// Waits for Jobs too.
        pub wait_for_jobs: bool,
        /// Rolls a failed upgrade back.
        pub atomic: bool,
        /// Leaves `${ }` in values as it is.
        pub disable_pre_process: bool,
        /// Keeps the chart's templates from resolving host names.
        #[serde(rename = "disableDNS")]
        pub disable_dns: bool,
        /// Skips the chart's `values.schema.json`.
        pub skip_schema_validation: bool,
        /// Does not download the chart's missing dependencies.
        pub disable_dependency_update: bool,
    }

    /// Options for Kustomize.
    pub struct KustomizeOptions {
        /// The folder with the `kustomization.yaml`, by default the bundle's own.
        pub dir: String,
    }

    /// Options for raw manifests.
    pub struct YamlOptions {
        /// Folders below `overlays/` that replace or patch files, in order.
        pub overlays: Vec<String>,
    }

    /// Differences that do not count as drift.
    pub struct DiffOptions {
        /// What to leave out of the comparison, by object.
        pub compare_patches: Vec<ComparePatch>,
    }

    /// What to leave out when one object is compared.
    pub struct ComparePatch {
        /// The object's API version.
        pub api_version: String,
        /// The object's kind.
        pub kind: String,
        /// The object's name.
        pub name: String,
        /// The object's namespace.
        pub namespace: String,
        /// Paths that are dropped from both sides.
        pub json_pointers: Vec<String>,
        /// JSON Patch steps that are applied to both sides.
        pub operations: Vec<Operation>,
    }

    /// A JSON Patch step, or `op: ignore`.
    pub struct Operation {
        /// `remove`, `ignore` and so on.
        pub op: String,
        /// A JSON pointer.
        pub path: String,
        /// The value to add or test for.
        pub value: String,
    }

    /// Conditions, labels and annotations that are left alone.
    pub struct IgnoreOptions {
        /// Status conditions that do not count against readiness.
        pub conditions: Vec<BTreeMap<String, String>>,
        /// Globs of label keys that are set on creation only. Stock Fleet lacks this option.
        pub labels: Vec<String>,
        /// Globs of annotation keys that are set on creation only. Stock Fleet lacks this option.
        pub annotations: Vec<String>,
    }

    /// Undoes changes made on the cluster.
    pub struct CorrectDrift {
        /// Whether drift is corrected.
        pub enabled: bool,
        /// Replaces objects instead of patching them.
        pub force: bool,
        /// Keeps the release record of a correction that failed.
        pub keep_fail_history: bool,
    }

    /// Picks one of a cluster's Rancher projects.
    pub struct NamespaceProject {
        /// The project's display name.
        pub display_name: String,
        /// The project's labels.
        pub selector: Option<LabelSelector>,
    }

    /// A ConfigMap or Secret to copy to the cluster.
    pub struct DownstreamResource {
        /// `ConfigMap` or `Secret`, in any letter case.
        pub kind: String,
        /// Its name in the bundle's namespace.
        pub name: String,
    }

    /// An object taken over from a deleted bundle.
    pub struct OverwrittenResource {
        /// The object's name.
        pub name: String,
        /// The object's namespace.
        pub namespace: String,
        /// The object's kind.
        pub kind: String,
    }

    /// Values held on the cluster.
    pub struct ValuesFrom {
        /// A key of a ConfigMap.
        pub config_map_key_ref: Option<KeyRef>,
        /// A key of a Secret.
        pub secret_key_ref: Option<KeyRef>,
    }

    /// A key of a ConfigMap or Secret.
    pub struct KeyRef {
        /// The object's name.
        pub name: String,
        /// Its namespace, by default the release's.
        pub namespace: String,
        /// The key, by default `values.yaml`.
        pub key: String,
    }
}

impl BundleDeploymentOptions {
    /// The `helm` block, or an empty one.
    pub fn helm(&self) -> &HelmOptions {
        static EMPTY: LazyLock<HelmOptions> = LazyLock::new(HelmOptions::default);
        self.helm.as_ref().unwrap_or(&EMPTY)
    }

    /// `kustomize.dir`, or nothing.
    pub(crate) fn kustomize_dir(&self) -> &str {
        self.kustomize
            .as_ref()
            .map_or("", |kustomize| &kustomize.dir)
    }

    /// The namespace of the release.
    pub fn release_namespace(&self) -> &str {
        [&self.namespace, &self.default_namespace]
            .into_iter()
            .find(|namespace| !namespace.is_empty())
            .map_or("default", String::as_str)
    }
}

//! The specs of Fleet's kinds, as they are written in `fleet.yaml` and sent over the wire.

/// Declares a struct with Go's `omitempty` on every field: absent when empty, empty when absent.
macro_rules! wire_struct {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {$(
            $(#[$field_meta])*
            #[serde(default, skip_serializing_if = "crate::spec::is_default")]
            pub $field: $type,
        )*}
    )*};
}

mod bundle;
mod cluster;
mod options;
mod policy;
mod scalar;
mod source;

pub use bundle::*;
pub use cluster::*;
pub use fleetlab_manifest::selector::LabelSelector;
pub use options::*;
pub use policy::*;
pub use scalar::*;
pub use source::*;

/// Labels or annotations.
pub type Labels = std::collections::BTreeMap<String, String>;

/// The keys of the labels that Fleet reads and writes.
pub mod label {
    /// On a Bundle: the GitRepo that made it.
    pub const REPO_NAME: &str = "fleet.cattle.io/repo-name";
    /// On a Bundle: the commit that it was read from.
    pub const COMMIT: &str = "fleet.cattle.io/commit";
    /// On a Bundle: the HelmOp that made it.
    pub const HELM_OP_NAME: &str = "fleet.cattle.io/fleet-helm-name";
    /// On a BundleDeployment: its Bundle's name.
    pub const BUNDLE_NAME: &str = "fleet.cattle.io/bundle-name";
    /// On a BundleDeployment: its Bundle's namespace.
    pub const BUNDLE_NAMESPACE: &str = "fleet.cattle.io/bundle-namespace";
    /// On a BundleDeployment: its Cluster's name. On that Cluster's namespace, an annotation.
    pub const CLUSTER: &str = "fleet.cattle.io/cluster";
    /// On a BundleDeployment: its Cluster's namespace. On that Cluster's namespace, an annotation.
    pub const CLUSTER_NAMESPACE: &str = "fleet.cattle.io/cluster-namespace";
    /// On what the manager made.
    pub const MANAGED: &str = "fleet.cattle.io/managed";
    /// On a Cluster: the name that Rancher shows.
    pub const DISPLAY_NAME: &str = "management.cattle.io/cluster-display-name";
    /// On a Cluster: Rancher's ID for it, which is also the namespace of its projects.
    pub const RANCHER_CLUSTER: &str = "management.cattle.io/cluster-name";
    /// On a Namespace, as a label and as an annotation: its Rancher project.
    pub const PROJECT_ID: &str = "field.cattle.io/projectId";
}

/// Whether a field is left out when it is written.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

//! The kinds of Kubernetes and Rancher that the controller reads.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::runtime::{Flat, Object, Resource, Spec};

/// A ConfigMap.
pub type ConfigMap = Flat<ConfigMapData>;
/// A Secret.
pub type Secret = Flat<SecretData>;
/// A Namespace.
pub type Namespace = Flat<NamespaceFields>;
/// A Rancher project.
pub type Project = Object<ProjectSpec>;

/// What a ConfigMap holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigMapData {
    pub data: BTreeMap<String, String>,
    /// In base64.
    pub binary_data: BTreeMap<String, String>,
}

/// What a Secret holds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretData {
    pub r#type: String,
    /// In base64.
    pub data: BTreeMap<String, String>,
}

/// Nothing but a Namespace's metadata is read.
#[derive(Default, Deserialize)]
pub struct NamespaceFields {}

/// What a Rancher project is called.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProjectSpec {
    pub display_name: String,
}

impl Spec for ConfigMapData {
    const RESOURCE: &Resource = &Resource::namespaced("v1", "ConfigMap", "configmaps");
    type Status = ();
}

impl Spec for SecretData {
    const RESOURCE: &Resource = &Resource::namespaced("v1", "Secret", "secrets");
    type Status = ();
}

impl Spec for NamespaceFields {
    const RESOURCE: &Resource = &Resource::cluster_wide("v1", "Namespace", "namespaces");
    type Status = ();
}

impl Spec for ProjectSpec {
    const RESOURCE: &Resource =
        &Resource::namespaced("management.cattle.io/v3", "Project", "projects");
    type Status = serde::de::IgnoredAny;
}

//! What a chart may know of its cluster.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use super::Error;

/// A template's `.Capabilities`. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    pub kube_version: KubeVersion,
    /// Such as `apps/v1`. A cluster's discovery also gives `apps/v1/Deployment`.
    pub api_versions: Arc<BTreeSet<String>>,
}

/// The API versions that Helm's client knows without a cluster, by group.
const BUILT_IN: &[(&str, &[&str])] = &[
    (
        "admissionregistration.k8s.io",
        &["v1", "v1alpha1", "v1beta1"],
    ),
    ("apiextensions.k8s.io", &["v1", "v1beta1"]),
    ("apps", &["v1", "v1beta1", "v1beta2"]),
    ("authentication.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("authorization.k8s.io", &["v1", "v1beta1"]),
    ("autoscaling", &["v1", "v2"]),
    ("batch", &["v1", "v1beta1"]),
    ("certificates.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("coordination.k8s.io", &["v1", "v1alpha2", "v1beta1"]),
    ("discovery.k8s.io", &["v1", "v1beta1"]),
    ("events.k8s.io", &["v1", "v1beta1"]),
    ("extensions", &["v1beta1"]),
    (
        "flowcontrol.apiserver.k8s.io",
        &["v1", "v1beta1", "v1beta2", "v1beta3"],
    ),
    ("internal.apiserver.k8s.io", &["v1alpha1"]),
    ("networking.k8s.io", &["v1", "v1beta1"]),
    ("node.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("policy", &["v1", "v1beta1"]),
    ("rbac.authorization.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("resource.k8s.io", &["v1", "v1alpha3", "v1beta1", "v1beta2"]),
    ("scheduling.k8s.io", &["v1", "v1alpha2", "v1beta1"]),
    ("storage.k8s.io", &["v1", "v1alpha1", "v1beta1"]),
    ("storagemigration.k8s.io", &["v1beta1"]),
];

impl Default for Capabilities {
    /// What `helm template` assumes.
    fn default() -> Self {
        static API_VERSIONS: LazyLock<Arc<BTreeSet<String>>> = LazyLock::new(|| {
            let grouped = BUILT_IN.iter().flat_map(|(group, versions)| {
                versions
                    .iter()
                    .map(move |version| format!("{group}/{version}"))
            });
            Arc::new(grouped.chain(["v1".to_owned()]).collect())
        });
        Self {
            kube_version: KubeVersion {
                version: "v1.36.0".into(),
                major: "1".into(),
                minor: "36".into(),
            },
            api_versions: API_VERSIONS.clone(),
        }
    }
}

/// A template's `.Capabilities.KubeVersion`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KubeVersion {
    /// Such as `v1.34.3+k3s1`.
    pub version: String,
    pub major: String,
    pub minor: String,
}

impl KubeVersion {
    /// Reads a version such as `1.34` or `v1.34.3+k3s1`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let version = format!("v{}", text.strip_prefix('v').unwrap_or(text));
        match numbers(&version).split('.').collect::<Vec<_>>()[..] {
            [major, minor, ..] if !major.is_empty() && !minor.is_empty() => Ok(Self {
                major: major.into(),
                minor: minor.into(),
                version,
            }),
            _ => Err(Error::Other(format!(
                "invalid kube version {text:?}: write one such as 1.34.3"
            ))),
        }
    }

    /// The version without a vendor's suffix, which is what a chart's `kubeVersion` must admit.
    pub fn normalized(&self) -> String {
        format!("v{}", numbers(&self.version))
    }
}

fn numbers(version: &str) -> &str {
    let version = version.trim_start_matches('v');
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.');
    version[..end.unwrap_or(version.len())].trim_end_matches('.')
}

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
const BUILT_IN: &[(&str, &[&str])] = &[];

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

//! The order of a build's output.

use serde::Deserialize;

use super::fields::Gvk;
use super::resource::{Resource, refuse_duplicates};

const FIRST: [&str; 22] = [
    "Namespace",
    "ResourceQuota",
    "StorageClass",
    "CustomResourceDefinition",
    "ServiceAccount",
    "PodSecurityPolicy",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
    "ConfigMap",
    "Secret",
    "Endpoints",
    "Service",
    "LimitRange",
    "PriorityClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];
const LAST: [&str; 2] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SortOptions {
    order: String,
    legacy_sort_options: Option<Ends>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ends {
    order_first: Vec<String>,
    order_last: Vec<String>,
}

impl SortOptions {
    pub fn legacy() -> Self {
        Self {
            order: "legacy".to_owned(),
            legacy_sort_options: None,
        }
    }

    pub fn apply(&self, resources: &mut [Resource]) -> Result<(), String> {
        let (first, last): (Vec<&str>, Vec<&str>) = match (&*self.order, &self.legacy_sort_options)
        {
            ("fifo", None) => return Ok(()),
            ("fifo", Some(_)) => return Err("`legacySortOptions` needs `order: legacy`".into()),
            ("legacy", None) => (FIRST.into(), LAST.into()),
            ("legacy", Some(ends)) => (
                ends.order_first.iter().map(String::as_str).collect(),
                ends.order_last.iter().map(String::as_str).collect(),
            ),
            _ => return Err("`sortOptions.order` must be fifo or legacy".into()),
        };
        resources.sort_by_cached_key(|resource| {
            let id = resource.id();
            let is_namesake = id.kind == "Namespace" && !id.group.is_empty();
            let name = format!("{}|{}", or(resource.namespace(), "~X"), id.name);
            (
                rank(id.kind, &first, &last),
                is_namesake,
                spelled(id.into()),
                name,
            )
        });
        refuse_duplicates(resources)
    }
}

/// Where a kind goes by default.
pub fn kind_order(gvk: Gvk) -> (usize, String) {
    (rank(gvk.kind, &FIRST, &LAST), spelled(gvk))
}

fn rank(kind: &str, first: &[&str], last: &[&str]) -> usize {
    let among = |kinds: &[&str]| kinds.iter().rposition(|listed| *listed == kind);
    among(last)
        .map(|position| first.len() + 1 + position)
        .or(among(first))
        .unwrap_or(first.len())
}

fn spelled(gvk: Gvk) -> String {
    [
        or(gvk.group, "~G"),
        or(gvk.version, "~V"),
        or(gvk.kind, "~K"),
    ]
    .join("_")
}

fn or<'a>(part: &'a str, stand_in: &'a str) -> &'a str {
    if part.is_empty() { stand_in } else { part }
}

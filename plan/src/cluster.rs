//! What the plan knows of a cluster, and which criteria it meets.

use fleetlab_manifest::selector::Selector;
use sha2::{Digest, Sha256};

use crate::spec::{ClusterCriteria, LabelSelector, Labels, Values, label};
use crate::{Diagnostic, names};

/// A cluster, as the management cluster describes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    /// Its workspace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
    /// Its annotations.
    pub annotations: Labels,
    /// Its `spec.templateValues`.
    pub template_values: Values,
    /// The groups that it is in.
    pub groups: Vec<Group>,
    /// The Rancher projects in the namespace that its `management.cattle.io/cluster-name` names.
    pub projects: Vec<Project>,
}

/// A ClusterGroup.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    /// Its name.
    pub name: String,
    /// Its own labels.
    pub labels: Labels,
}

/// A Rancher project.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    /// Its ID, such as `p-x7k2q`.
    pub name: String,
    /// Its `spec.displayName`.
    pub display_name: String,
    /// Its labels.
    pub labels: Labels,
}

/// The namespace on the management cluster that holds a cluster's BundleDeployments.
pub fn namespace_name(namespace: &str, name: &str) -> String {
    let hash = hex::encode(Sha256::digest(format!("{namespace}::{name}")));
    names::concatenate(&["cluster", namespace, name, &hash[..12]])
}

impl Cluster {
    /// Whether this is its name or its display name.
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name
            || self
                .labels
                .get(label::DISPLAY_NAME)
                .is_some_and(|own| own == name)
    }

    /// Its groups, or one without name or labels if it is in none.
    pub(crate) fn groups_or_blank(&self) -> &[Group] {
        static BLANK: [Group; 1] = [Group {
            name: String::new(),
            labels: Labels::new(),
        }];
        if self.groups.is_empty() {
            &BLANK
        } else {
            &self.groups
        }
    }
}

/// Criteria, compiled.
#[derive(Clone, Debug)]
pub struct Matcher {
    name: String,
    selector: Option<Selector>,
    group: String,
    group_selector: Option<Selector>,
}

pub(crate) fn compile(selector: &LabelSelector) -> Result<Selector, Diagnostic> {
    selector
        .compile()
        .map_err(|error| Diagnostic::error("invalid-selector", error.to_string()))
}

impl Matcher {
    /// Fails if a selector is invalid.
    pub fn new(criteria: &ClusterCriteria) -> Result<Self, Diagnostic> {
        Ok(Self {
            name: criteria.cluster_name.clone(),
            selector: criteria
                .cluster_selector
                .as_ref()
                .map(compile)
                .transpose()?,
            group: criteria.cluster_group.clone(),
            group_selector: criteria
                .cluster_group_selector
                .as_ref()
                .map(compile)
                .transpose()?,
        })
    }

    /// Whether all the criteria hold, those on groups for one and the same group.
    pub fn matches(&self, cluster: &Cluster) -> bool {
        cluster
            .groups_or_blank()
            .iter()
            .any(|group| self.matches_through(cluster, group))
    }

    pub(crate) fn matches_through(&self, cluster: &Cluster, group: &Group) -> bool {
        !self.is_blank()
            && self.name_holds(cluster)
            && holds(&self.selector, &cluster.labels)
            && (self.group.is_empty() || self.group == group.name)
            && holds(&self.group_selector, &group.labels)
    }

    /// Why the cluster does not match, or nothing if it does.
    pub fn objection(&self, cluster: &Cluster) -> Option<String> {
        if self.matches(cluster) {
            return None;
        }
        let in_group = cluster.groups.iter().any(|group| group.name == self.group);
        Some(match (&self.selector, &self.group_selector) {
            _ if !self.name_holds(cluster) => format!("it is not called {}", self.name),
            (Some(selector), _) if !selector.matches(&cluster.labels) => {
                format!("its labels do not satisfy {selector}")
            }
            _ if !self.group.is_empty() && !in_group => {
                format!("it is not in the group {}", self.group)
            }
            (_, Some(selector)) if self.group.is_empty() => {
                format!("none of its groups satisfies {selector}")
            }
            (_, Some(selector)) => format!("the group {} does not satisfy {selector}", self.group),
            _ => "an entry without criteria matches no cluster".to_owned(),
        })
    }

    fn name_holds(&self, cluster: &Cluster) -> bool {
        self.name.is_empty() || cluster.is_called(&self.name)
    }

    fn is_blank(&self) -> bool {
        self.name.is_empty()
            && self.selector.is_none()
            && self.group.is_empty()
            && self.group_selector.is_none()
    }
}

fn holds(selector: &Option<Selector>, labels: &Labels) -> bool {
    selector
        .as_ref()
        .is_none_or(|selector| selector.matches(labels))
}

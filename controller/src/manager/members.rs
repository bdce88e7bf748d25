//! The clusters as planning sees them, worked out once for all bundles.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fleetlab_plan::cluster::{Group, Project, namespace_name};
use fleetlab_plan::spec::{LabelSelector, Labels};

use super::store::Store;
use crate::api::names::label;
use crate::api::{Bundle, Cluster};
use crate::runtime::{Key, Kind};

/// A cluster. One that has not changed stays the same `Rc`, which is how a plan knows it.
pub struct Member {
    pub key: Key,
    pub facts: fleetlab_plan::Cluster,
    /// Where its deployments go. Never read from its status, which its agent can write.
    pub namespace: String,
    /// Whether that namespace has been set up.
    pub provisioned: bool,
    pub paused: bool,
    pub off_schedule: bool,
}

#[derive(Default)]
pub struct Members {
    known: RefCell<BTreeMap<Key, Rc<Member>>>,
    /// The members of a namespace, by name.
    rosters: RefCell<BTreeMap<String, Rc<[Rc<Member>]>>>,
}

impl Members {
    pub fn forget(&self, cluster: &Key) {
        self.known.borrow_mut().remove(cluster);
        self.rosters.borrow_mut().remove(&cluster.namespace);
    }

    pub fn forget_all(&self) {
        self.known.borrow_mut().clear();
        self.rosters.borrow_mut().clear();
    }

    /// One cluster, unless it is on its way out.
    pub fn get(&self, key: &Key, store: &Store) -> Option<Rc<Member>> {
        let cluster = store
            .clusters
            .get(key)
            .filter(|cluster| !cluster.metadata.is_deleting())?;
        let mut known = self.known.borrow_mut();
        Some(
            known
                .entry(key.clone())
                .or_insert_with(|| Rc::new(member(&cluster, store)))
                .clone(),
        )
    }

    /// The clusters of one namespace, by name.
    pub fn in_namespace(&self, namespace: &str, store: &Store) -> Rc<[Rc<Member>]> {
        let mut rosters = self.rosters.borrow_mut();
        let roster = rosters.entry(namespace.to_owned()).or_insert_with(|| {
            let clusters = store.clusters.in_namespace(namespace);
            clusters
                .iter()
                .filter_map(|cluster| self.get(&cluster.key(), store))
                .collect()
        });
        roster.clone()
    }

    /// The clusters of a bundle's namespace and of those mapped to it, by name.
    pub fn visible_to(&self, bundle: &Bundle, store: &Store) -> Vec<Rc<Member>> {
        let mut namespaces = BTreeSet::from([bundle.metadata.namespace.clone()]);
        for mapping in store.mappings.in_namespace(&bundle.metadata.namespace) {
            if selects(
                mapping.fields.bundle_selector.as_ref(),
                &bundle.metadata.labels,
            ) {
                let all = store.namespaces.all();
                let opened = all.iter().filter(|each| {
                    selects(
                        mapping.fields.namespace_selector.as_ref(),
                        &each.metadata.labels,
                    )
                });
                namespaces.extend(opened.map(|each| each.metadata.name.clone()));
            }
        }
        let mut members: Vec<_> = namespaces
            .iter()
            .flat_map(|namespace| self.in_namespace(namespace, store).to_vec())
            .collect();
        members.sort_by(|a, b| a.key.name.cmp(&b.key.name));
        members
    }
}

fn member(cluster: &Cluster, store: &Store) -> Member {
    let (metadata, key) = (&cluster.metadata, cluster.key());
    let groups = store.groups.in_namespace(&key.namespace);
    let groups = groups
        .iter()
        .filter(|group| selects(group.spec.selector.as_ref(), &metadata.labels));
    let projects = metadata
        .label(label::RANCHER_CLUSTER)
        .map(|id| store.projects.in_namespace(id));
    let facts = fleetlab_plan::Cluster {
        namespace: key.namespace.clone(),
        name: key.name.clone(),
        labels: metadata.labels.clone(),
        annotations: metadata.annotations.clone(),
        template_values: cluster.spec.template_values.clone(),
        groups: groups
            .map(|group| Group {
                name: group.metadata.name.clone(),
                labels: group.metadata.labels.clone(),
            })
            .collect(),
        projects: (projects.iter().flatten())
            .map(|project| Project {
                name: project.metadata.name.clone(),
                display_name: project.spec.display_name.clone(),
                labels: project.metadata.labels.clone(),
            })
            .collect(),
    };
    Member {
        namespace: namespace_name(&key.namespace, &key.name),
        provisioned: !cluster.status.namespace.is_empty(),
        paused: cluster.spec.paused,
        off_schedule: cluster.status.scheduled && !cluster.status.active_schedule,
        facts,
        key,
    }
}

/// An absent or invalid selector selects nothing.
fn selects(selector: Option<&LabelSelector>, labels: &Labels) -> bool {
    selector
        .and_then(|selector| selector.compile().ok())
        .is_some_and(|selector| selector.matches(labels))
}

//! The manager's view of the management cluster.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use fleetlab_plan::policy::Rules;
use serde::Deserialize;

use super::roll_up::Tally;
use crate::api::names::label;
use crate::api::{
    Bundle, BundleDeployment, BundleNamespaceMapping, Cluster, ClusterGroup, ClusterRegistration,
    ClusterRegistrationToken, ConfigMap, Content, GitRepo, GitRepoRestriction, HelmOp, Namespace,
    Policy, Project, Schedule, Secret,
};
use crate::runtime::{Cache, Change, Key, Kind, Metadata, Resource};

/// A Content without its files, which the manager has no need to hold twice.
#[derive(Deserialize)]
pub struct ContentName {
    metadata: Metadata,
}

impl Kind for ContentName {
    const RESOURCE: &Resource = Content::RESOURCE;

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}

/// A bundle's deployments, by the namespace of their cluster.
pub type Deployments = BTreeMap<String, Rc<BundleDeployment>>;

#[derive(Default)]
pub struct Store {
    pub git_repos: Cache<GitRepo>,
    pub helm_ops: Cache<HelmOp>,
    pub bundles: Cache<Bundle>,
    pub deployments: Cache<BundleDeployment>,
    pub contents: Cache<ContentName>,
    pub clusters: Cache<Cluster>,
    pub groups: Cache<ClusterGroup>,
    pub schedules: Cache<Schedule>,
    pub tokens: Cache<ClusterRegistrationToken>,
    pub registrations: Cache<ClusterRegistration>,
    pub mappings: Cache<BundleNamespaceMapping>,
    pub policies: Cache<Policy>,
    pub restrictions: Cache<GitRepoRestriction>,
    pub namespaces: Cache<Namespace>,
    pub secrets: Cache<Secret>,
    pub config_maps: Cache<ConfigMap>,
    /// Followed only once a bundle asks for a project: without Rancher there is no such kind.
    pub projects: Cache<Project>,
    pub projects_wanted: tokio::sync::Notify,
    by_bundle: RefCell<BTreeMap<Key, Rc<Deployments>>>,
    /// Of the bundles whose deployments have not changed since it was made.
    tallies: RefCell<BTreeMap<Key, Rc<Tally>>>,
    content_users: RefCell<BTreeMap<String, usize>>,
}

impl Store {
    /// Waits until an absent object really is absent.
    pub async fn synced(&self) {
        self.git_repos.synced().await;
        self.helm_ops.synced().await;
        self.bundles.synced().await;
        self.deployments.synced().await;
        self.contents.synced().await;
        self.clusters.synced().await;
        self.groups.synced().await;
        self.schedules.synced().await;
        self.tokens.synced().await;
        self.registrations.synced().await;
        self.mappings.synced().await;
        self.policies.synced().await;
        self.restrictions.synced().await;
        self.namespaces.synced().await;
        self.secrets.synced().await;
        self.config_maps.synced().await;
    }

    /// A bundle's deployments as they are now. Later changes do not show in the result.
    pub fn deployments_of(&self, bundle: &Key) -> Rc<Deployments> {
        self.by_bundle
            .borrow()
            .get(bundle)
            .cloned()
            .unwrap_or_default()
    }

    /// A bundle's deployments, ready to be added up.
    pub fn tally(&self, bundle: &Key) -> Rc<Tally> {
        let deployments = self.deployments_of(bundle);
        if deployments.is_empty() {
            return Rc::default();
        }
        let mut tallies = self.tallies.borrow_mut();
        let tally = tallies.entry(bundle.clone());
        Rc::clone(tally.or_insert_with(|| Rc::new(Tally::of(&deployments))))
    }

    /// The bundles that a GitRepo or HelmOp made, given the label that names it.
    pub fn bundles_of(&self, source_label: &str, source: &Key) -> Vec<Rc<Bundle>> {
        let mut bundles = self.bundles.in_namespace(&source.namespace);
        bundles.retain(|bundle| bundle.metadata.label(source_label) == Some(&source.name));
        bundles
    }

    /// Whether some deployment has this content staged or released.
    pub fn is_content_used(&self, name: &str) -> bool {
        self.content_users.borrow().contains_key(name)
    }

    /// What the Policies and GitRepoRestrictions of a namespace allow.
    pub fn rules(&self, namespace: &str) -> Rules {
        let (policies, restrictions) = (
            self.policies.in_namespace(namespace),
            self.restrictions.in_namespace(namespace),
        );
        Rules::new(
            policies.iter().map(|each| each.fields.clone()),
            restrictions.iter().map(|each| each.fields.clone()),
        )
    }

    /// Keeps the indexes true. Returns the contents that have lost their last user.
    pub fn index(&self, change: &Change<BundleDeployment>) -> Vec<String> {
        let mut by_bundle = self.by_bundle.borrow_mut();
        let mut users = self.content_users.borrow_mut();
        let mut unused = Vec::new();
        for side in change.before().into_iter().chain(change.after()) {
            bundle_of(side).and_then(|bundle| self.tallies.borrow_mut().remove(&bundle));
        }
        for name in change.after().into_iter().flat_map(|new| contents_of(new)) {
            *users.entry(name.to_owned()).or_default() += 1;
        }
        if let Some(old) = change.before() {
            for name in contents_of(old) {
                match users.get_mut(name) {
                    Some(count @ 2..) => *count -= 1,
                    _ => unused.extend(users.remove_entry(name).map(|(name, _)| name)),
                }
            }
            if let Some(bundle) = bundle_of(old)
                && let Some(deployments) = by_bundle.get_mut(&bundle)
            {
                Rc::make_mut(deployments).remove(&old.metadata.namespace);
                if deployments.is_empty() {
                    by_bundle.remove(&bundle);
                }
            }
        }
        if let Some(new) = change.after()
            && let Some(bundle) = bundle_of(new)
        {
            Rc::make_mut(by_bundle.entry(bundle).or_default())
                .insert(new.metadata.namespace.clone(), new.clone());
        }
        unused
    }
}

/// The Bundle that a deployment was made from.
pub fn bundle_of(deployment: &BundleDeployment) -> Option<Key> {
    labelled_key(
        &deployment.metadata,
        label::BUNDLE_NAMESPACE,
        label::BUNDLE_NAME,
    )
}

/// The Cluster that a deployment is for.
pub fn cluster_of(deployment: &BundleDeployment) -> Option<Key> {
    labelled_key(
        &deployment.metadata,
        label::CLUSTER_NAMESPACE,
        label::CLUSTER,
    )
}

/// The key that two labels spell.
pub fn labelled_key(object: &Metadata, namespace: &str, name: &str) -> Option<Key> {
    Some(Key::new(object.label(namespace)?, object.label(name)?))
}

fn contents_of(deployment: &BundleDeployment) -> impl Iterator<Item = &str> {
    [
        &deployment.spec.deployment_id,
        &deployment.spec.staged_deployment_id,
    ]
    .into_iter()
    .filter_map(|id| Some(id.split_once(':')?.0).filter(|name| !name.is_empty()))
}

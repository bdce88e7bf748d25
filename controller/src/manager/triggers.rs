//! Which change wakes which reconciler.
//!
//! As in Fleet, a Policy or a BundleNamespaceMapping wakes none: it counts from the next sync.

use std::convert::Infallible;
use std::pin::Pin;
use std::time::Duration;

use fleetlab_plan::Quirk;
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::store::{ContentName, bundle_of, cluster_of, labelled_key};
use super::{Manager, Task};
use crate::api::names::label;
use crate::api::{
    Bundle, BundleDeployment, Cluster, ClusterGroup, ClusterRegistration, ClusterRegistrationToken,
    ConfigMap, GitRepo, HelmOp, Namespace, Project, Schedule, Secret,
};
use crate::runtime::{
    ApiError, Cache, Change, Key, Kind, Kube, Metadata, Reply, Resource, Scope, Watch, WatchEvent,
};

/// An agent may still be fetching content that its deployment has just moved on from.
const CONTENT_GRACE: Duration = Duration::from_secs(2);

type Follower<'a> = Pin<Box<dyn Future<Output = Infallible> + 'a>>;

/// A kind whose changes the manager acts on.
pub(super) trait Watched: Kind + Sized {
    fn cache(manager: &Manager) -> &Cache<Self>;
    fn changed(manager: &Manager, change: Change<Self>);
}

macro_rules! watched {
    ($($kind:ty: $cache:ident => $handler:ident,)*) => {
        $(impl Watched for $kind {
            fn cache(manager: &Manager) -> &Cache<Self> {
                &manager.store.$cache
            }

            fn changed(manager: &Manager, change: Change<Self>) {
                manager.$handler(&change);
            }
        })*

        /// Each kind, with [`Manager::wrote`] for it.
        const WATCHED: &[(&Resource, fn(&Manager, Reply))] =
            &[$((<$kind>::RESOURCE, |manager, reply| manager.wrote::<$kind>(reply)),)*];
    };
}

watched! {
    GitRepo: git_repos => git_repo_changed,
    HelmOp: helm_ops => helm_op_changed,
    Schedule: schedules => schedule_changed,
    ClusterRegistrationToken: tokens => token_changed,
    ClusterRegistration: registrations => registration_changed,
    Bundle: bundles => bundle_changed,
    BundleDeployment: deployments => deployment_changed,
    ContentName: contents => content_changed,
    Cluster: clusters => cluster_changed,
    ClusterGroup: groups => group_changed,
    Namespace: namespaces => namespace_changed,
    Secret: secrets => secret_changed,
    ConfigMap: config_maps => config_map_changed,
}

impl Manager {
    /// Keeps the store current, for ever.
    pub(super) async fn follow(&self) {
        let Self { store, kube, .. } = self;
        let followers: [Follower; _] = [
            self.follower::<Namespace>(Scope::all()),
            self.follower::<Secret>(Scope::all().with_fields("type!=helm.sh/release.v1")),
            self.follower::<ConfigMap>(Scope::all()),
            self.follower::<Cluster>(Scope::all()),
            self.follower::<ClusterGroup>(Scope::all()),
            self.follower::<Schedule>(Scope::all()),
            self.follower::<ClusterRegistrationToken>(Scope::all()),
            self.follower::<ClusterRegistration>(Scope::all()),
            self.follower::<GitRepo>(Scope::all()),
            self.follower::<HelmOp>(Scope::all()),
            self.follower::<Bundle>(Scope::all()),
            self.follower::<BundleDeployment>(Scope::all()),
            self.follower::<ContentName>(Scope::all()),
            Box::pin(
                store
                    .mappings
                    .follow(kube, Scope::all(), |_| self.targeted.borrow_mut().clear()),
            ),
            Box::pin(
                store
                    .policies
                    .follow(kube, Scope::all(), |_| self.targeted.borrow_mut().clear()),
            ),
            Box::pin(
                store
                    .restrictions
                    .follow(kube, Scope::all(), |_| self.targeted.borrow_mut().clear()),
            ),
            Box::pin(self.follow_projects()),
        ];
        FuturesUnordered::from_iter(followers).next().await;
    }

    /// Takes in the reply to a write, without waiting for the watch to bring it.
    pub(super) fn wrote<K: Watched>(&self, reply: impl Into<Option<Reply>>) {
        if let Some(change) = reply.into().and_then(|reply| K::cache(self).record(&reply)) {
            K::changed(self, change);
        }
    }

    /// Makes sure that the store lacks nothing that the manager has created or changed.
    pub(super) async fn catch_up(&self, kube: &Kube) -> Result<(), ApiError> {
        let cache_of = |resource: &Resource| {
            let (_, wrote) = WATCHED.iter().find(|(kind, _)| *kind == resource)?;
            Some(|reply| wrote(self, reply))
        };
        kube.catch_up(cache_of).await
    }

    fn follower<K: Watched>(&self, scope: Scope) -> Follower<'_> {
        Box::pin(K::cache(self).follow(&self.kube, scope, |change| K::changed(self, change)))
    }

    async fn follow_projects(&self) -> Infallible {
        self.store.projects_wanted.notified().await;
        let mut watch = Watch::new(&self.kube, Project::RESOURCE, Scope::all());
        let mut changed = |change: Change<Project>| {
            if change.is_edit() {
                self.retarget_all();
            }
        };
        loop {
            match watch.try_next().await {
                Ok(event) => self.store.projects.absorb(event, &watch, &mut changed),
                Err(error) => {
                    if error.is_not_found() {
                        self.store.projects.absorb(
                            WatchEvent::Listed(Vec::new()),
                            &watch,
                            &mut changed,
                        );
                    } else {
                        tracing::warn!(%error, "could not watch Rancher's projects");
                    }
                    watch.pause().await;
                }
            }
        }
    }

    fn git_repo_changed(&self, change: &Change<GitRepo>) {
        if change.is_edit()
            || change.matters(|old, new| old.status.webhook_commit != new.status.webhook_commit)
        {
            self.queue.add(Task::GitRepo(change.object().key()));
        }
    }

    fn helm_op_changed(&self, change: &Change<HelmOp>) {
        self.wake_on_edit(change, Task::HelmOp);
    }

    fn token_changed(&self, change: &Change<ClusterRegistrationToken>) {
        self.wake_on_edit(change, Task::Token);
    }

    fn registration_changed(&self, change: &Change<ClusterRegistration>) {
        self.wake_on_edit(change, Task::Registration);
    }

    fn schedule_changed(&self, change: &Change<Schedule>) {
        self.wake_on_edit(change, Task::Schedule);
        for cluster in self
            .store
            .clusters
            .in_namespace(&change.object().metadata.namespace)
        {
            self.soon(Task::Cluster(cluster.key()));
        }
    }

    fn wake_on_edit<K: Kind>(&self, change: &Change<K>, task: fn(Key) -> Task) {
        if change.is_edit() {
            self.queue.add(task(change.object().key()));
        }
    }

    fn bundle_changed(&self, change: &Change<Bundle>) {
        let bundle = change.object();
        // Every commit relabels every bundle, which alone changes nothing on any cluster.
        let is_more_than_a_commit = |old: &Bundle, new: &Bundle| {
            let mut relabelled = old.metadata.clone();
            let commit = new.metadata.labels.get_key_value(label::COMMIT);
            relabelled
                .labels
                .extend(commit.map(|(key, value)| (key.clone(), value.clone())));
            !relabelled.is_same_edit(&new.metadata)
        };
        if change.matters(is_more_than_a_commit) || !self.targeted.borrow().contains(&bundle.key())
        {
            self.wake_on_edit(change, Task::Bundle);
        }
        if change.matters(|old, new| old.status != new.status) {
            self.recount_source(&bundle.metadata.namespace, &bundle.metadata);
        }
    }

    fn deployment_changed(&self, change: &Change<BundleDeployment>) {
        for name in self.store.index(change) {
            self.queue
                .add_after(Task::Content(Key::global(name)), CONTENT_GRACE);
        }
        let deployment = change.object();
        if let Some(bundle) = bundle_of(deployment) {
            self.recount_source(&bundle.namespace, &deployment.metadata);
            self.soon(Task::Bundle(bundle));
        }
        let progressed = change.matters(|old, new| {
            old.metadata.generation != new.metadata.generation
                || old.status.applied_deployment_id != new.status.applied_deployment_id
                || old.status.ready != new.status.ready
        });
        let reworded = || {
            change.matters(|old, new| old.status != new.status)
                && !self.env.profile.has(Quirk::ClusterStatusMissesDrift)
        };
        match cluster_of(deployment) {
            Some(cluster) if progressed || reworded() => self.soon(Task::Cluster(cluster)),
            cluster => self.uncounted.borrow_mut().extend(cluster),
        }
    }

    fn content_changed(&self, change: &Change<ContentName>) {
        let key = change.object().key();
        if change.after().is_some() {
            if !self.store.is_content_used(&key.name) {
                self.queue.add_after(Task::Content(key), CONTENT_GRACE);
            }
            return;
        }
        for (bundle, plan) in self.plans.borrow().iter() {
            if plan.content_name() == key.name {
                self.queue.add(Task::Bundle(bundle.clone()));
            }
        }
    }

    fn cluster_changed(&self, change: &Change<Cluster>) {
        let cluster = change.object();
        let key = cluster.key();
        let standing = |cluster: &Cluster| {
            (
                cluster.status.namespace.is_empty(),
                cluster.status.scheduled,
                cluster.status.active_schedule,
            )
        };
        if change.is_edit() || change.matters(|old, new| standing(old) != standing(new)) {
            self.members.forget(&key);
            self.retarget(&key.namespace);
        }
        if change.is_edit() {
            self.queue.add(Task::Cluster(key.clone()));
        } else if change.matters(|old, new| {
            let (old, new) = (&old.status.agent, &new.status.agent);
            old != new
                && (old.last_seen.is_empty()
                    || new.last_seen.is_empty()
                    || self.uncounted.borrow().contains(&key))
        }) {
            self.soon(Task::Cluster(key.clone()));
        }
        let counts = |old: &Cluster, new: &Cluster| {
            old.status.summary != new.status.summary
                || old.status.resource_counts != new.status.resource_counts
        };
        if change.is_edit() || change.matters(counts) {
            for group in self.store.groups.in_namespace(&key.namespace) {
                self.soon(Task::ClusterGroup(group.key()));
            }
        }
    }

    fn group_changed(&self, change: &Change<ClusterGroup>) {
        if change.is_edit() {
            let key = change.object().key();
            self.members.forget_all();
            self.retarget(&key.namespace);
            self.soon(Task::ClusterGroup(key));
        }
    }

    fn namespace_changed(&self, change: &Change<Namespace>) {
        if change.is_edit() && !self.store.mappings.all().is_empty() {
            self.targeted.borrow_mut().clear();
        }
        let annotations = &change.object().metadata.annotations;
        if let (None, Some(namespace), Some(name)) = (
            change.after(),
            annotations.get(label::CLUSTER_NAMESPACE),
            annotations.get(label::CLUSTER),
        ) {
            self.queue.add(Task::Cluster(Key::new(namespace, name)));
        }
    }

    fn secret_changed(&self, change: &Change<Secret>) {
        if !change.matters(|old, new| old.fields != new.fields) {
            return;
        }
        let secret = &change.object().metadata;
        self.copyable_changed(secret, change.after().is_none());
        for repo in self.store.git_repos.in_namespace(&secret.namespace) {
            if super::git_repo::secret_names(&repo.spec).contains(&&*secret.name) {
                self.queue.add(Task::GitRepo(repo.key()));
            }
        }
    }

    fn config_map_changed(&self, change: &Change<ConfigMap>) {
        if change.matters(|old, new| old.fields != new.fields) {
            self.copyable_changed(&change.object().metadata, change.after().is_none());
        }
    }

    /// Wakes the bundles that read an object, or that need the copy that has just gone.
    fn copyable_changed(&self, object: &Metadata, gone: bool) {
        if let Some(cluster) = labelled_key(object, label::CLUSTER_NAMESPACE, label::CLUSTER) {
            if gone {
                self.retarget(&cluster.namespace);
            }
            return;
        }
        for bundle in self.store.bundles.in_namespace(&object.namespace) {
            if super::bundle::reads(&bundle, &object.name) {
                self.queue.add(Task::Bundle(bundle.key()));
            }
        }
    }

    /// Wakes the GitRepo or HelmOp that a bundle or a deployment came from.
    fn recount_source(&self, namespace: &str, object: &Metadata) {
        let repo = object
            .label(label::REPO_NAME)
            .map(|name| Task::GitRepo(Key::new(namespace, name)));
        let helm_op = object
            .label(label::HELM_OP_NAME)
            .map(|name| Task::HelmOp(Key::new(namespace, name)));
        for task in repo.into_iter().chain(helm_op) {
            self.roll_ups.borrow_mut().remove(&task);
            // Later than the bundles, whose status it quotes.
            self.queue.add_after(task, 2 * super::BURST);
        }
    }

    /// Wakes the bundles and schedules that can see the clusters of a namespace.
    fn retarget(&self, namespace: &str) {
        for schedule in self.store.schedules.in_namespace(namespace) {
            self.soon(Task::Schedule(schedule.key()));
        }
        let mapped = self.store.mappings.all();
        let mut namespaces: Vec<&str> = mapped
            .iter()
            .map(|mapping| &*mapping.metadata.namespace)
            .collect();
        namespaces.push(namespace);
        namespaces.dedup();
        for bundle in namespaces
            .into_iter()
            .flat_map(|namespace| self.store.bundles.in_namespace(namespace))
        {
            self.soon(Task::Bundle(bundle.key()));
        }
    }

    fn retarget_all(&self) {
        self.members.forget_all();
        for bundle in self.store.bundles.all() {
            self.soon(Task::Bundle(bundle.key()));
        }
    }
}

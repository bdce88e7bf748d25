//! The invariants about what an agent has deployed on its cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleetlab_controller::agent::RELEASE_NAME;
use fleetlab_controller::api::{BundleDeploymentStatus, DeployedResource};
use fleetlab_controller::runtime::Key;
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_plan::release::{SET_HASH, set_hash, set_id};
use fleetlab_plan::spec::{BundleDeploymentSpec, BundleState};
use fleetlab_sim::{Cluster, Entry, Verb};

use super::plan::Plans;
use super::{Author, Invariant, Rest, Violations, foreign, last_write};
use crate::backend::sim::processes::agent_of;
use crate::backend::{ClusterId, RELEASE_PREFIX};

/// Fleet keeps this many revisions unless `maxHistory` asks for more.
const DEFAULT_HISTORY: usize = 2;

/// One cluster.
#[derive(Default)]
pub(super) struct Site {
    /// Its Cluster, while that exists.
    pub registered: Option<ClusterId>,
    /// By the hash that marks a bundle's objects.
    bundles: BTreeMap<Box<str>, Deployed>,
    unjudged: BTreeSet<Box<str>>,
    /// What steps have written to.
    touched: BTreeSet<ObjectId>,
    /// Whether a step has changed Helm's records, without which nothing can be cleaned up.
    is_tampered_with: bool,
    /// The namespaces that the agent is deleting.
    doomed: BTreeMap<String, Entry>,
    /// By the name of its Secret.
    records: BTreeMap<Key, Record>,
}

/// One bundle on one cluster.
#[derive(Default)]
struct Deployed {
    /// Its BundleDeployment as it was last judged, and each write to that since.
    writes: Vec<Entry>,
    objects: BTreeSet<Arc<ObjectId>>,
    records: BTreeSet<Key>,
    losses: Vec<Loss>,
    has_kept_resources: bool,
}

/// A revision of a release.
struct Record {
    bundle: Box<str>,
    is_pending: bool,
}

/// An object that the controller has deleted.
struct Loss {
    id: ObjectId,
    deletion: Entry,
    deployment: Entry,
}

/// A bundle on a cluster at rest.
pub(super) struct Standing<'a> {
    pub cluster: &'a Cluster,
    pub last: &'a Entry,
    pub spec: BundleDeploymentSpec,
    pub status: BundleDeploymentStatus,
}

fn mark_of(bundle: &str) -> Box<str> {
    set_hash(&set_id(bundle)).into()
}

/// Whether the release has an object. One that is missing is not among its `resources`.
fn lists(status: &BundleDeploymentStatus, id: &ObjectId) -> bool {
    let mut missing = status.modified_status.iter().filter(|each| each.missing);
    status.resources.iter().any(|each| id_of(each) == *id)
        || missing.any(|each| {
            (&each.kind, &each.namespace, &each.name) == (&id.kind, &id.namespace, &id.name)
        })
}

fn id_of(each: &DeployedResource) -> ObjectId {
    let (group, _) = object::split_api_version(&each.api_version);
    ObjectId::new(group, &each.kind, &each.namespace, &each.name)
}

/// `namespace/name`.
fn release_in(status: &BundleDeploymentStatus) -> &str {
    status.release.split(':').next().unwrap_or_default()
}

/// `namespace/name`, from the key of a record.
fn release_of(record: &Key) -> String {
    let name = record.name.trim_start_matches(RELEASE_PREFIX);
    let name = name.strip_prefix("v1.").unwrap_or(name);
    let (name, _) = name.rsplit_once(".v").unwrap_or_default();
    format!("{}/{name}", record.namespace)
}

impl Site {
    fn bundle(&mut self, mark: &str) -> &mut Deployed {
        self.unjudged.insert(mark.into());
        self.bundles.entry(mark.into()).or_default()
    }

    pub fn deployment_written(&mut self, entry: &Entry) {
        self.bundle(&mark_of(entry.name()))
            .writes
            .push(entry.clone());
    }

    /// Says whether there is something to judge.
    pub fn wrote(
        &mut self,
        entry: &Entry,
        author: Author,
        ids: &mut BTreeSet<Arc<ObjectId>>,
        violations: &mut Violations,
    ) -> bool {
        if entry.kind() == "Secret" && entry.name().starts_with(RELEASE_PREFIX) {
            self.is_tampered_with |= author == Author::User;
            self.record_written(entry, author);
        } else if entry.group() != super::FLEET {
            self.check_foreign_fields(entry, author, violations);
            self.object_written(entry, author, ids);
        }
        !self.unjudged.is_empty()
    }

    fn check_foreign_fields(&mut self, entry: &Entry, author: Author, violations: &mut Violations) {
        if author == Author::User {
            self.touched.insert(entry.id());
        } else if (author, entry.verb) == (Author::Controller, Verb::Update)
            && !self.touched.is_empty()
            && self.touched.contains(&entry.id())
        {
            let deployed = entry
                .label(SET_HASH)
                .and_then(|mark| self.bundles.get(mark));
            let deployment = deployed.and_then(|deployed| deployed.writes.last());
            foreign::check(entry, deployment, violations);
        }
    }

    fn record_written(&mut self, entry: &Entry, author: Author) {
        let key = Key::new(entry.namespace(), entry.name());
        if let Some(old) = self.records.remove(&key) {
            self.bundle(&old.bundle).records.remove(&key);
        }
        let bundle = entry.cause.as_ref().and_then(|it| it.split_once('/'));
        if let (Author::Controller, Verb::Create | Verb::Update, Some((_, bundle))) =
            (author, entry.verb, bundle)
        {
            let (bundle, status) = (mark_of(bundle), entry.label("status").unwrap_or_default());
            self.bundle(&bundle).records.insert(key.clone());
            let is_pending = status.starts_with("pending");
            self.records.insert(key, Record { bundle, is_pending });
        }
    }

    fn object_written(&mut self, entry: &Entry, author: Author, ids: &mut BTreeSet<Arc<ObjectId>>) {
        if entry.kind() == "Namespace" {
            if author == Author::Controller && entry.deletes() {
                self.doomed.insert(entry.name().to_owned(), entry.clone());
            } else if entry.verb == Verb::Create {
                self.doomed.remove(entry.name());
            }
        }
        let mark = entry.label(SET_HASH).filter(|_| entry.verb != Verb::Delete);
        let former = entry.label_before(SET_HASH);
        if mark.or(former).is_none() {
            return;
        }
        let id = entry.id();
        let deletion = match author {
            _ if !entry.deletes() => None,
            Author::Controller => Some(entry.clone()),
            Author::Kubernetes => self.doomed.get(entry.namespace()).cloned(),
            Author::User => None,
        };
        if let Some(former) = former {
            let deployed = self.bundle(former);
            if mark != Some(former) {
                deployed.objects.remove(&id);
            }
            if let (Some(deletion), Some(deployment)) = (deletion, deployed.writes.last()) {
                let (id, deployment) = (id.clone(), deployment.clone());
                deployed.losses.push(Loss {
                    id,
                    deletion,
                    deployment,
                });
            }
        }
        if let Some(mark) = mark.filter(|_| author == Author::Controller && mark != former) {
            let shared = ids.get(&id).cloned().unwrap_or_else(|| Arc::new(id));
            ids.insert(shared.clone());
            self.bundle(mark).objects.insert(shared);
        }
    }

    /// Says whether all has been judged. What the agent cannot know of yet, or is retrying, waits.
    pub fn judge(&mut self, rest: &Rest, plans: &mut Plans, violations: &mut Violations) -> bool {
        let Some((id, cluster)) = (self.registered.clone()).and_then(|id| {
            let cluster = rest.idle(&id)?;
            Some((id, cluster))
        }) else {
            return false;
        };
        let agent = agent_of(&id);
        for mark in std::mem::take(&mut self.unjudged) {
            let Some(mut deployed) = self.bundles.remove(&mark) else {
                continue;
            };
            let Some(last) = deployed.writes.last().cloned() else {
                continue;
            };
            let standing = Standing {
                cluster,
                last: &last,
                spec: last.member("spec"),
                status: last.member("status"),
            };
            deployed.has_kept_resources |=
                standing.spec.options.keep_resources || standing.spec.staged_options.keep_resources;
            self.judge_history(&deployed, &standing, violations);
            let is_retrying = rest.activity.is_retrying(&agent, last.name());
            if !is_retrying {
                self.judge_bundle(&deployed, &standing, plans, violations);
                deployed.writes = vec![last.clone()];
                deployed.losses = Vec::new();
            } else {
                self.unjudged.insert(mark.clone());
            }
            if is_retrying || last.verb != Verb::Delete {
                self.bundles.insert(mark, deployed);
            }
        }
        self.unjudged.is_empty()
    }

    fn judge_history(&self, deployed: &Deployed, standing: &Standing, violations: &mut Violations) {
        let mut report = |invariant, record: &Key, what: String| {
            let id = ObjectId::new("", "Secret", &record.namespace, &record.name);
            let write = last_write(standing.cluster, &id);
            let (cluster, release) = (standing.cluster.name(), release_of(record));
            let what = format!("on {cluster}, the release {release} {what}");
            violations.add(invariant, what, write.as_ref().unwrap_or(standing.last));
        };
        let wanted = usize::try_from(standing.spec.options.helm().max_history);
        // A rollback adds its revision without dropping another.
        let limit = wanted.unwrap_or(usize::MAX).max(DEFAULT_HISTORY);
        let mut counts = BTreeMap::<_, usize>::new();
        for key in &deployed.records {
            let count = counts.entry(release_of(key)).or_default();
            *count += 1;
            if *count - 1 > limit {
                let what = format!("has more than the {limit} revisions that it may keep");
                report(Invariant::Bounded, key, what);
            }
            let is_held = standing.spec.paused || standing.spec.off_schedule;
            if !is_held && self.records.get(key).is_some_and(|it| it.is_pending) {
                let what = "is stuck in a pending revision".to_owned();
                report(Invariant::Tidy, key, what);
            }
        }
    }

    fn judge_bundle(
        &self,
        deployed: &Deployed,
        standing: &Standing,
        plans: &mut Plans,
        violations: &mut Violations,
    ) {
        let Standing { spec, status, .. } = standing;
        if standing.last.verb == Verb::Delete {
            return self.judge_leftovers(deployed, standing, &Default::default(), violations);
        }
        let is_held = spec.paused || spec.off_schedule;
        if is_held || status.applied_deployment_id != spec.deployment_id {
            return;
        }
        judge_losses(deployed, standing, violations);
        if status.state(&spec.deployment_id, &spec.deployment_id) == BundleState::Ready {
            self.judge_leftovers(deployed, standing, status, violations);
            if !self.is_tampered_with {
                plans.check(standing, violations);
            }
        }
    }

    /// Looks for what the bundle has on the cluster beyond what is `wanted`.
    fn judge_leftovers(
        &self,
        deployed: &Deployed,
        standing: &Standing,
        wanted: &BundleDeploymentStatus,
        violations: &mut Violations,
    ) {
        let (cluster, bundle) = (standing.cluster, standing.last.name());
        // Fleet installs its agent as a bundle, which never removes itself.
        let may_keep = deployed.has_kept_resources || bundle.starts_with("fleet-agent");
        let listed: BTreeSet<_> = wanted.resources.iter().map(id_of).collect();
        let is_left = |id: &&ObjectId| {
            let live = (!may_keep && !listed.contains(id)).then(|| cluster.get(id));
            live.flatten().is_some_and(|live| {
                object::annotation(&live, RELEASE_NAME).is_some()
                    && object::annotation(&live, "helm.sh/resource-policy").is_none()
                    && live["metadata"]["deletionTimestamp"].is_null()
            })
        };
        let objects = deployed.objects.iter().map(|id| &**id).filter(is_left);
        let records = (deployed.records.iter())
            .filter(|key| release_of(key) != release_in(wanted))
            .map(|key| ObjectId::new("", "Secret", &key.namespace, &key.name));
        for id in objects.cloned().chain(records) {
            if !self.is_tampered_with {
                let what = format!(
                    "on {}, {id} is still there, though the bundle {bundle} no longer has it",
                    cluster.name()
                );
                violations.add(Invariant::Tidy, what, standing.last);
            }
        }
    }
}

/// An object was wanted all along if the same release had it before, has it now, and was asked for
/// nothing else in between.
fn judge_losses(deployed: &Deployed, standing: &Standing, violations: &mut Violations) {
    if deployed.losses.is_empty() {
        return;
    }
    let asked_for = |write: &Entry| match write.verb {
        Verb::Delete => None,
        _ => Some(write.member::<BundleDeploymentSpec>("spec").deployment_id),
    };
    let mut versions: Vec<_> = deployed.writes.iter().map(asked_for).collect();
    versions.dedup();
    if versions.len() > 2 || versions.contains(&None) {
        return;
    }
    for loss in &deployed.losses {
        let then: BundleDeploymentStatus = loss.deployment.member("status");
        if lists(&then, &loss.id)
            && lists(&standing.status, &loss.id)
            && release_in(&then) == release_in(&standing.status)
        {
            let what = format!(
                "on {}, {} was deleted, though the bundle {} has had it all along",
                standing.cluster.name(),
                loss.id,
                standing.last.name()
            );
            violations.add(Invariant::Wanted, what, &loss.deletion);
        }
    }
}

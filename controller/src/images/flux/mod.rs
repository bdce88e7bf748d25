//! Flux's image automation: an ImageRepository lists tags, an ImagePolicy selects one, and an
//! ImageUpdateAutomation writes it to the markers in a GitRepository.

mod api;
mod automation;
mod git_repository;
mod image_repository;
mod message;
mod outcome;
mod policy;
mod references;
mod selection;
mod setters;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::fmt;
use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use api::crds;

use super::{CONCURRENCY, PROGRAM};
use crate::runtime::{
    Cache, Change, Environment, Events, Key, Kind, Kube, Next, Object, Queue, Reply, Resource,
    Scope, Spec,
};
use api::{
    Automation, AutomationSpec, GitRepository, GitRepositorySpec, ImagePolicy, ImagePolicySpec,
    ImageRepository, ImageRepositorySpec, Status,
};
use outcome::Outcome;

/// Reconciles Flux's four kinds in every namespace.
pub async fn run(client: kube::Client, env: Environment) -> Infallible {
    let flux = Flux {
        kube: Kube::new(client, PROGRAM),
        env,
        queue: Queue::default(),
        git_repositories: Cache::default(),
        image_repositories: Cache::default(),
        policies: Cache::default(),
        automations: Cache::default(),
        scans: RefCell::default(),
        checkouts: RefCell::default(),
        dependants: RefCell::default(),
    };
    tokio::select! {
        biased;
        never = flux.follow::<GitRepositorySpec>() => never,
        never = flux.follow::<ImageRepositorySpec>() => never,
        never = flux.follow::<ImagePolicySpec>() => never,
        never = flux.follow::<AutomationSpec>() => never,
        never = flux.work() => never,
    }
}

struct Flux {
    kube: Kube,
    env: Environment,
    queue: Queue<Job>,
    git_repositories: Cache<GitRepository>,
    image_repositories: Cache<ImageRepository>,
    policies: Cache<ImagePolicy>,
    automations: Cache<Automation>,
    /// The tags of each ImageRepository. A restart scans again.
    scans: RefCell<BTreeMap<Key, Rc<image_repository::Scan>>>,
    /// The markers that each automation last found.
    checkouts: RefCell<BTreeMap<Key, Rc<automation::Checkout>>>,
    /// The jobs to run again when something that they read changes.
    dependants: RefCell<BTreeMap<Topic, BTreeSet<Job>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    GitRepository,
    ImageRepository,
    ImagePolicy,
    ImageUpdateAutomation,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Job(Role, Key);

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} {}", self.0, self.1)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Object(Role, Key),
    /// Any namespace's object of this name, which is where a hint points.
    Named(Role, String),
    Namespace(Role, String),
}

/// What differs between the four reconcilers.
trait Reconciled: Spec<Status = Status<Self::Own>> {
    const ROLE: Role;
    type Own: Clone + Default + PartialEq + Serialize + DeserializeOwned;

    fn cache(flux: &Flux) -> &Cache<Object<Self>>;

    fn is_suspended(&self) -> bool;

    /// Whether a change of status alone matters to those who read the object.
    fn concerns_dependants(_old: &Self::Status, _new: &Self::Status) -> bool {
        false
    }

    /// Drops what was kept in memory for an object that is gone.
    fn forget(_flux: &Flux, _key: &Key) {}

    async fn reconcile(run: &Run<'_, Self>, status: &mut Self::Own) -> Outcome;
}

/// One reconcile of one object.
struct Run<'a, S: Spec> {
    flux: &'a Flux,
    kube: Kube,
    key: &'a Key,
    object: &'a Object<S>,
}

impl<S: Reconciled> Run<'_, S> {
    fn events(&self) -> Events<'_> {
        Events::about(self.object, &self.kube, &self.flux.env)
    }

    fn depend_on(&self, topic: Topic) {
        self.flux
            .dependants
            .borrow_mut()
            .entry(topic)
            .or_default()
            .insert(Job(S::ROLE, self.key.clone()));
    }
}

impl Flux {
    async fn follow<S: Reconciled>(&self) -> Infallible {
        S::cache(self)
            .follow(&self.kube, Scope::all(), |change| {
                self.changed::<S>(&change)
            })
            .await
    }

    async fn work(&self) -> Infallible {
        self.git_repositories.synced().await;
        self.image_repositories.synced().await;
        self.policies.synced().await;
        self.automations.synced().await;
        let reconcile = async |job: &Job| {
            self.kube.catch_up(|kind| self.cache_of(kind)).await?;
            match job.0 {
                Role::GitRepository => Box::pin(self.reconcile::<GitRepositorySpec>(job)).await,
                Role::ImageRepository => Box::pin(self.reconcile::<ImageRepositorySpec>(job)).await,
                Role::ImagePolicy => Box::pin(self.reconcile::<ImagePolicySpec>(job)).await,
                Role::ImageUpdateAutomation => {
                    Box::pin(self.reconcile::<AutomationSpec>(job)).await
                }
            }
        };
        self.queue.run(&self.env, CONCURRENCY, reconcile).await
    }

    fn cache_of(&self, kind: &Resource) -> Option<impl FnOnce(Reply) + use<'_>> {
        fn entry<S: Reconciled>() -> (&'static Resource, fn(&Flux, Reply)) {
            (S::RESOURCE, Flux::wrote::<S>)
        }
        let kinds = [
            entry::<GitRepositorySpec>(),
            entry::<ImageRepositorySpec>(),
            entry::<ImagePolicySpec>(),
            entry::<AutomationSpec>(),
        ];
        let (_, wrote) = kinds.into_iter().find(|(each, _)| *each == kind)?;
        Some(move |reply| wrote(self, reply))
    }

    fn wrote<S: Reconciled>(&self, reply: Reply) {
        if let Some(change) = S::cache(self).record(&reply) {
            self.changed::<S>(&change);
        }
    }

    fn changed<S: Reconciled>(&self, change: &Change<Object<S>>) {
        let key = change.object().key();
        if change.is_edit()
            || change.matters(|old, new| S::concerns_dependants(&old.status, &new.status))
        {
            self.announce(S::ROLE, &key);
        }
        if change.is_edit() {
            self.schedule(Job(S::ROLE, key));
        }
    }

    fn announce(&self, role: Role, key: &Key) {
        let topics = [
            Topic::Object(role, key.clone()),
            Topic::Named(role, key.name.clone()),
            Topic::Namespace(role, key.namespace.clone()),
        ];
        for topic in topics {
            let jobs = self.dependants.borrow_mut().remove(&topic);
            jobs.into_iter()
                .flatten()
                .for_each(|job| self.schedule(job));
        }
    }

    fn schedule(&self, job: Job) {
        match job.0 {
            Role::ImageUpdateAutomation => self.queue.add_after(job, automation::GATHER),
            _ => self.queue.add(job),
        }
    }

    async fn reconcile<S: Reconciled>(&self, job: &Job) -> anyhow::Result<Next> {
        let key = &job.1;
        let Some(object) = S::cache(self).get(key) else {
            S::forget(self, key);
            return Ok(Next::OnChange);
        };
        if object.spec.is_suspended() || object.metadata.is_deleting() {
            return Ok(Next::OnChange);
        }
        let run = Run {
            flux: self,
            kube: self.kube.because(job),
            key,
            object: &object,
        };
        let mut status = object.status.clone();
        let outcome = S::reconcile(&run, &mut status.own).await;
        let next = outcome::conclude(
            outcome,
            &mut status.common,
            &object.metadata,
            &run.events(),
            self.env.now(),
        )
        .await;
        let reply = run
            .kube
            .of::<Object<S>>(key)
            .change_status(&object.status, &status)
            .await?;
        reply.into_iter().for_each(|reply| self.wrote::<S>(reply));
        next
    }
}

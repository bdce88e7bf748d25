//! The API server: from an HTTP request to a change in storage and a reply.

mod body;
mod create;
mod delete;
mod discovery;
mod list;
mod media;
mod precedent;
mod priority;
mod request;
mod route;
mod state;
mod update;
mod watch;
mod write;

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

pub(crate) use body::Body;
pub(crate) use delete::{Deletion, FOREGROUND_FINALIZER, ORPHAN_FINALIZER, Propagation};
use jiff::Timestamp;
pub(crate) use precedent::Precedents;
pub(crate) use request::{MAX_BODY_BYTES, Request, Target};
pub(crate) use route::Caller;
use serde_json::Value;
pub(crate) use state::ClusterState;
pub(crate) use write::Write;

use crate::{
    Entry, Verb, builtin,
    catalog::Kind,
    storage::{Content, Object, Revision, Uid},
    world::Shared,
};

/// The actor, and the field manager, of the built-in controllers.
pub(crate) const CONTROLLER_MANAGER: &str = "kube-controller-manager";

static CONTROLLERS: LazyLock<Arc<str>> = LazyLock::new(|| CONTROLLER_MANAGER.into());

/// One cluster at one instant, for as long as the simulation's lock is held.
pub(crate) struct Server<'a> {
    pub cluster: &'a mut ClusterState,
    pub shared: &'a mut Shared,
    pub time: Duration,
    /// Whom the journal credits: the built-in controllers, except within [`Server::acting_as`].
    actor: &'a Arc<str>,
    cause: Option<&'a str>,
}

impl<'a> Server<'a> {
    pub fn new(cluster: &'a mut ClusterState, shared: &'a mut Shared) -> Self {
        Self {
            time: shared.clock.elapsed(),
            cluster,
            shared,
            actor: &CONTROLLERS,
            cause: None,
        }
    }

    pub fn acting_as<'b>(&'b mut self, actor: &'b Arc<str>, cause: Option<&'b str>) -> Server<'b> {
        Server {
            cluster: self.cluster,
            shared: self.shared,
            time: self.time,
            actor,
            cause,
        }
    }

    pub fn acting_as_controllers(&mut self) -> Server<'_> {
        self.acting_as(&CONTROLLERS, None)
    }

    pub fn now(&self) -> Timestamp {
        self.shared.clock.epoch + self.time
    }

    /// The time `seconds` from now, as Kubernetes writes it.
    pub fn timestamp(&self, seconds: i64) -> String {
        let time = Timestamp::from_second(self.now().as_second().saturating_add(seconds));
        time.unwrap_or(Timestamp::MAX).to_string()
    }

    /// A new object with this content, not yet stored.
    pub fn stamp(&mut self, content: Arc<Content>) -> Object {
        Object {
            content,
            uid: Uid::random(&mut self.shared.rng),
            version: 0,
            created: self.now().as_second(),
        }
    }

    /// What `stored` would be with this value, and this JSON for its `managedFields`.
    pub fn revise(
        &mut self,
        stored: &Object,
        kind: &Arc<Kind>,
        value: &Value,
        managers: &[u8],
    ) -> Object {
        let content = Content::encode(
            kind,
            value,
            managers,
            Some(&stored.content),
            &mut self.shared.pool,
        );
        Object { content, ..*stored }
    }

    /// Stores a write, journals it and gives the built-in controllers their work. Returns the object
    /// with its new resourceVersion.
    pub fn commit(&mut self, before: Option<Object>, after: Option<Object>) -> Object {
        let verb = match (&before, &after) {
            (None, _) => Verb::Create,
            (_, None) => Verb::Delete,
            _ => Verb::Update,
        };
        let revision = self.store(before, after);
        let object = revision.object().at_version(revision.version);
        let entry = Entry {
            sequence: self.shared.journal.next_sequence(),
            time: self.time,
            cluster: self.cluster.name.clone(),
            actor: self.actor.clone(),
            cause: self.cause.map(Arc::from),
            verb,
            revision,
        };
        builtin::notice(self, &entry);
        self.shared.journal.record(entry);
        object
    }

    /// Stores a write that only watchers hear of.
    pub fn store(&mut self, before: Option<Object>, after: Option<Object>) -> Revision {
        self.cluster.version += 1;
        let version = self.cluster.version;
        let after = after.map(|after| Object { version, ..after });
        let revision = Revision {
            version,
            time: self.time,
            before,
            after,
        };
        self.cluster.apply(&revision);
        revision
    }
}

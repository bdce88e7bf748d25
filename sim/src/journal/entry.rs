use std::{fmt, sync::Arc, time::Duration};

use fleetlab_manifest::object::ObjectId;
use serde_json::Value;

use super::{Change, change};
use crate::{
    catalog::SECRETS,
    storage::{Object, Revision},
};

/// One write, as the journal keeps it. Cloning is cheap, and nothing is parsed until asked for.
///
/// It prints as one line, with a Secret's data masked:
///
/// ```text
/// 0:00.400 edge-1 agent (Bundle default/shop) update ConfigMap shop/web: data.mode "a" → "b"
/// ```
#[derive(Clone)]
pub struct Entry {
    /// Its place in the simulation's journal, counted from 1.
    pub sequence: u64,
    /// The virtual time since the simulation began.
    pub time: Duration,
    /// The name of the cluster.
    pub cluster: Arc<str>,
    /// Whose client wrote. Built-in controllers are `kube-controller-manager`.
    pub actor: Arc<str>,
    /// The part of the request's `User-Agent` that is in parentheses.
    pub cause: Option<Arc<str>>,
    /// What happened to the object.
    pub verb: Verb,
    pub(crate) revision: Revision,
}

/// What a write did to an object, whichever request caused it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    /// The object came into being.
    Create,
    /// It changed. A deletion that finalizers hold back is one of these.
    Update,
    /// It is gone.
    Delete,
}

impl Entry {
    /// The object that was written.
    pub fn id(&self) -> ObjectId {
        self.revision.object().id()
    }

    /// The object's API group.
    pub fn group(&self) -> &str {
        &self.revision.object().kind().group
    }

    /// The object's kind.
    pub fn kind(&self) -> &str {
        &self.revision.object().kind().kind
    }

    /// The object before the write, unless this created it.
    pub fn before(&self) -> Option<Value> {
        self.revision.before.as_ref().map(Object::to_value)
    }

    /// The object after the write, unless this deleted it.
    pub fn after(&self) -> Option<Value> {
        self.revision.after.as_ref().map(Object::to_value)
    }

    /// [`Entry::after`] without `managedFields`, which cost more to parse than all the rest.
    pub fn after_without_managers(&self) -> Option<Value> {
        self.revision.after.as_ref().map(Object::without_managers)
    }

    /// The fields that an update changed, apart from `resourceVersion` and `managedFields`.
    pub fn changes(&self) -> Vec<Change> {
        let Revision {
            before: Some(before),
            after: Some(after),
            ..
        } = &self.revision
        else {
            return Vec::new();
        };
        Self::differences(before, after)
    }

    pub(crate) fn differences(before: &Object, after: &Object) -> Vec<Change> {
        change::between(
            before.members_unlike(after),
            after.members_unlike(before),
            before.kind().is(SECRETS),
        )
    }

    /// Whether `other` is the same write, in another simulation.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        let facts = |entry: &Self| (entry.to_string(), entry.revision.object().to_json());
        facts(self) == facts(other)
    }
}

/// Prints the time since the simulation began, such as `1:01.400`.
pub(crate) struct Elapsed(pub Duration);

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, millis) = (self.0.as_secs(), self.0.subsec_millis());
        write!(f, "{}:{:02}.{millis:03}", seconds / 60, seconds % 60)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", Elapsed(self.time), self.cluster, self.actor)?;
        if let Some(cause) = &self.cause {
            write!(f, " ({cause})")?;
        }
        let object = self.revision.object();
        write!(
            f,
            " {} {} {}",
            self.verb,
            self.kind(),
            object.content.key.trim_start_matches('/')
        )?;
        for (index, change) in self.changes().iter().enumerate() {
            write!(f, "{} {change}", if index == 0 { ':' } else { ',' })?;
        }
        Ok(())
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        })
    }
}

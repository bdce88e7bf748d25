//! The objects of one resource in one cluster.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Bound,
    sync::{Arc, Weak},
    time::Duration,
};

use super::{Filter, Object, Subscription, key, object::Owner};
use crate::status::Status;

/// How long a resourceVersion can be resumed from: etcd's compaction interval.
const HISTORY_TIME: Duration = Duration::from_secs(300);
const HISTORY_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Store {
    objects: BTreeMap<Arc<str>, Object>,
    history: VecDeque<Revision>,
    history_bytes: usize,
    /// The newest version that has left the history.
    compacted: u64,
    /// By the key that they are limited to, in which an empty namespace or name stands for any.
    subscriptions: BTreeMap<String, Vec<Weak<Subscription>>>,
}

/// One write. A creation has no `before`, a deletion no `after`.
#[derive(Clone)]
pub(crate) struct Revision {
    pub version: u64,
    pub time: Duration,
    pub before: Option<Object>,
    pub after: Option<Object>,
}

impl Revision {
    /// The object after the write, or as it was when deleted.
    pub fn object(&self) -> &Object {
        self.after
            .as_ref()
            .or(self.before.as_ref())
            .expect("a write has an object on one side")
    }

    /// The object's owners before and after.
    pub fn owners(&self) -> (&[Owner], &[Owner]) {
        let [before, after] = [&self.before, &self.after].map(|side| {
            side.as_ref()
                .map_or(&[][..], |object| &object.content.owners)
        });
        (before, after)
    }
}

impl Store {
    pub fn get(&self, key: &str) -> Option<&Object> {
        self.objects.get(key)
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// The objects in `namespace`, or all if it is empty.
    pub fn list<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        let prefix = if namespace.is_empty() {
            String::new()
        } else {
            key(namespace, "")
        };
        self.list_after(prefix, "")
    }

    fn list_after<'a>(
        &'a self,
        prefix: String,
        after: &str,
    ) -> impl Iterator<Item = &'a Object> + use<'a> {
        let start = if *prefix > *after {
            Bound::Included(prefix.as_str())
        } else {
            Bound::Excluded(after)
        };
        let objects = self.objects.range::<str, _>((start, Bound::Unbounded));
        objects
            .take_while(move |(key, _)| key.starts_with(&prefix))
            .map(|(_, object)| object)
    }

    /// The objects that `filter` might match, as they were at `version`, from the key after `after`.
    pub fn list_at<'a>(
        &'a self,
        version: u64,
        filter: &Filter,
        after: &str,
    ) -> Result<impl Iterator<Item = &'a Object> + use<'a>, Status> {
        let is_located = !filter.kind.namespaced || !filter.namespace.is_empty();
        let prefix = if is_located {
            key(&filter.namespace, &filter.name)
        } else {
            String::new()
        };
        let mut undone = BTreeMap::new();
        for revision in self.since(version)?.rev() {
            let key = &*revision.object().content.key;
            if key > after && key.starts_with(&prefix) {
                undone.insert(key, revision.before.as_ref());
            }
        }
        let mut current = self
            .list_after(prefix, after)
            .filter(move |object| object.version <= version)
            .peekable();
        let mut earlier = undone.into_values().flatten().peekable();
        Ok(std::iter::from_fn(move || {
            match (current.peek(), earlier.peek()) {
                (Some(left), Some(right)) if right.content.key < left.content.key => earlier.next(),
                _ => current.next().or_else(|| earlier.next()),
            }
        }))
    }

    /// The writes that followed `version`.
    pub fn since(
        &self,
        version: u64,
    ) -> Result<impl DoubleEndedIterator<Item = &Revision>, Status> {
        if version < self.compacted {
            let message = format!("too old resource version: {version} ({})", self.compacted);
            return Err(Status::new(410, message));
        }
        let first = self
            .history
            .partition_point(|revision| revision.version <= version);
        Ok(self.history.range(first..))
    }

    pub fn apply(&mut self, revision: &Revision) {
        let object = revision.object();
        match &revision.after {
            Some(after) => self
                .objects
                .insert(object.content.key.clone(), after.clone()),
            None => self.objects.remove(&object.content.key),
        };
        self.notify(revision);
        self.history_bytes += object.size();
        self.history.push_back(revision.clone());
        while let Some(oldest) = self.history.pop_front_if(|oldest| {
            self.history_bytes > HISTORY_BYTES || oldest.time + HISTORY_TIME < revision.time
        }) {
            self.history_bytes -= oldest.object().size();
            self.compacted = oldest.version;
        }
    }

    fn notify(&mut self, revision: &Revision) {
        if self.subscriptions.is_empty() {
            return;
        }
        let key = &*revision.object().content.key;
        let slash = revision.object().namespace().len();
        let scopes = ["/", &key[slash..], &key[..=slash], key];
        for scope in &scopes[..if slash == 0 { 2 } else { 4 }] {
            if let Some(subscriptions) = self.subscriptions.get_mut(*scope) {
                subscriptions.retain(|watcher| {
                    watcher
                        .upgrade()
                        .is_some_and(|watcher| watcher.offer(revision))
                });
            }
        }
    }

    pub fn subscribe(&mut self, subscription: &Arc<Subscription>) {
        let filter = &subscription.filter;
        let watchers = self
            .subscriptions
            .entry(key(&filter.namespace, &filter.name))
            .or_default();
        subscription.join(watchers);
    }

    pub fn end_watches(&mut self) {
        let subscriptions = std::mem::take(&mut self.subscriptions)
            .into_values()
            .flatten();
        subscriptions
            .filter_map(|watcher| watcher.upgrade())
            .for_each(|watcher| watcher.end());
    }
}

//! A local copy of the objects of one kind.

use std::cell::{Cell, RefCell};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::rc::Rc;

use tokio::sync::Notify;

use super::{Key, Kind, Kube, Metadata, Reply, Scope, Watch, WatchEvent};

/// An object before and after a write.
pub enum Change<K> {
    Added(Rc<K>),
    Changed { old: Rc<K>, new: Rc<K> },
    Removed(Rc<K>),
}

impl<K> Change<K> {
    /// The object as it was, unless it is new.
    pub fn before(&self) -> Option<&Rc<K>> {
        match self {
            Self::Added(_) => None,
            Self::Changed { old, .. } | Self::Removed(old) => Some(old),
        }
    }

    /// The object as it is, unless it is gone.
    pub fn after(&self) -> Option<&Rc<K>> {
        match self {
            Self::Added(new) | Self::Changed { new, .. } => Some(new),
            Self::Removed(_) => None,
        }
    }

    /// The object as it was last seen.
    pub fn object(&self) -> &Rc<K> {
        match self {
            Self::Added(object) | Self::Changed { new: object, .. } | Self::Removed(object) => {
                object
            }
        }
    }

    /// Whether the object came or went, or `differs` tells its two states apart.
    pub fn matters(&self, differs: impl FnOnce(&K, &K) -> bool) -> bool {
        match self {
            Self::Changed { old, new } => differs(old, new),
            _ => true,
        }
    }
}

impl<K: Kind> Change<K> {
    /// Whether anything but the status changed.
    pub fn is_edit(&self) -> bool {
        self.matters(|old, new| !old.metadata().is_same_edit(new.metadata()))
    }
}

/// The objects of one kind, as a watch and our own writes last showed them.
pub struct Cache<K> {
    objects: RefCell<BTreeMap<Key, Rc<K>>>,
    /// Objects that exist but could not be read, which must not be taken for deleted.
    unreadable: RefCell<BTreeSet<Key>>,
    /// The version up to which the watch has delivered everything.
    position: Cell<u64>,
    synced: Cell<bool>,
    just_synced: Notify,
}

impl<K> Default for Cache<K> {
    fn default() -> Self {
        Self {
            objects: RefCell::default(),
            unreadable: RefCell::default(),
            position: Cell::new(0),
            synced: Cell::new(false),
            just_synced: Notify::new(),
        }
    }
}

impl<K: Kind> Cache<K> {
    /// Keeps the cache current, and reports each change once it is in the cache.
    pub async fn follow(
        &self,
        kube: &Kube,
        scope: Scope,
        mut report: impl FnMut(Change<K>),
    ) -> Infallible {
        let mut watch = Watch::new(kube, K::RESOURCE, scope);
        loop {
            let event = watch.next().await;
            self.absorb(event, &watch, &mut report);
        }
    }

    /// Takes in one event, for a caller that drives the watch itself.
    pub fn absorb(&self, event: WatchEvent, watch: &Watch, report: &mut dyn FnMut(Change<K>)) {
        match event {
            WatchEvent::Listed(items) => {
                self.position
                    .set(watch.listed_version().parse().unwrap_or_default());
                self.replace(&items).into_iter().for_each(report);
                self.synced.set(true);
                self.just_synced.notify_waiters();
            }
            WatchEvent::Applied(reply) => {
                let Some((key, version)) = reply.header() else {
                    return;
                };
                self.position.set(version);
                self.take(key, version, &reply).into_iter().for_each(report);
            }
            WatchEvent::Deleted(reply) => {
                let Some((key, version)) = reply.header() else {
                    return;
                };
                self.position.set(version);
                self.unreadable.borrow_mut().remove(&key);
                self.remove_unless_newer(&key).into_iter().for_each(report);
            }
        }
    }

    /// Takes in the reply to a write of our own, so that the next read sees it. The watch then
    /// reports nothing for that write: the change is returned here instead.
    pub fn record(&self, reply: &Reply) -> Option<Change<K>> {
        // The watch may have gone past this write, and seen the object deleted.
        let (key, version) = reply
            .header()
            .filter(|(_, version)| *version > self.position.get())?;
        self.take(key, version, reply)
    }

    /// Waits for the first list. Until then an absent object means nothing.
    pub async fn synced(&self) {
        if !self.synced.get() {
            self.just_synced.notified().await;
        }
    }

    /// One object.
    pub fn get(&self, key: &Key) -> Option<Rc<K>> {
        self.objects.borrow().get(key).cloned()
    }

    /// Whether the object exists in a form that does not fit its type.
    pub fn is_unreadable(&self, key: &Key) -> bool {
        self.unreadable.borrow().contains(key)
    }

    /// Every object, by namespace and name.
    pub fn all(&self) -> Vec<Rc<K>> {
        self.objects.borrow().values().cloned().collect()
    }

    /// The objects of one namespace, by name.
    pub fn in_namespace(&self, namespace: &str) -> Vec<Rc<K>> {
        let objects = self.objects.borrow();
        let inside = objects
            .range(Key::new(namespace, "")..)
            .take_while(|(key, _)| key.namespace == namespace);
        inside.map(|(_, object)| object.clone()).collect()
    }

    /// Parses an object only if it is news, which the echo of our own write is not.
    fn take(&self, key: Key, version: u64, reply: &Reply) -> Option<Change<K>> {
        let mut objects = self.objects.borrow_mut();
        let entry = objects.entry(key);
        if matches!(&entry, Entry::Occupied(old) if version_of(old.get().metadata()) >= version) {
            return None;
        }
        let mut unreadable = self.unreadable.borrow_mut();
        let new = match reply.parse::<K>() {
            Ok(mut object) => {
                object.compact();
                Rc::new(object)
            }
            Err(error) => {
                let key = entry.key();
                tracing::warn!(kind = %K::RESOURCE.kind, %key, %error, "skipped an object");
                unreadable.insert(key.clone());
                return None;
            }
        };
        unreadable.remove(entry.key());
        Some(match entry {
            Entry::Occupied(mut entry) => Change::Changed {
                old: entry.insert(new.clone()),
                new,
            },
            Entry::Vacant(entry) => Change::Added(entry.insert(new).clone()),
        })
    }

    fn remove_unless_newer(&self, key: &Key) -> Option<Change<K>> {
        if version_of(self.get(key)?.metadata()) > self.position.get() {
            return None;
        }
        self.objects.borrow_mut().remove(key).map(Change::Removed)
    }

    fn replace(&self, items: &[Reply]) -> Vec<Change<K>> {
        let mut gone: BTreeSet<Key> = self.objects.borrow().keys().cloned().collect();
        let mut changes = Vec::new();
        self.unreadable.borrow_mut().clear();
        for item in items {
            if let Some((key, version)) = item.header() {
                gone.remove(&key);
                changes.extend(self.take(key, version, item));
            }
        }
        changes.extend(gone.iter().filter_map(|key| self.remove_unless_newer(key)));
        changes
    }
}

/// Kubernetes guarantees that the versions of one resource are integers that only grow.
fn version_of(metadata: &Metadata) -> u64 {
    metadata.resource_version.parse().unwrap_or_default()
}

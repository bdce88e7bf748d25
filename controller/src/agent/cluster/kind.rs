//! One kind, and a slim index of its objects that one watch keeps current for all releases.
//!
//! The index holds names and versions. An object's body is kept only if a release has it, and only
//! until the monitor has looked at it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use fleetlab_manifest::schema::Schema;
use serde_json::Value;
use tokio::sync::Notify;

use super::{Identity, Live};
use crate::agent::Bundle;
use crate::runtime::{ApiError, Key, Kube, Reply, Resource, Scope, Watch, WatchEvent};

/// A kind that the cluster serves.
pub struct Kind {
    pub resource: Resource,
    /// Known for built-in kinds.
    pub schema: Option<&'static Schema>,
    objects: RefCell<BTreeMap<Key, Entry>>,
    /// The objects whose last write got no clear answer, and may have made them.
    doubted: RefCell<BTreeSet<Key>>,
    /// The version up to which the watch has delivered everything.
    position: Cell<u64>,
    link: Cell<Link>,
    link_tried: Notify,
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Closed,
    Opening,
    Current,
    Broken,
}

#[derive(Default)]
struct Entry {
    /// None if the object does not exist.
    version: Option<u64>,
    unread: Option<Reply>,
    monitors: Vec<Bundle>,
}

impl Kind {
    pub(super) fn new(resource: Resource) -> Self {
        Self {
            schema: Schema::of(&resource.api_version, &resource.kind),
            resource,
            objects: RefCell::default(),
            doubted: RefCell::default(),
            position: Cell::new(0),
            link: Cell::new(Link::Closed),
            link_tried: Notify::new(),
        }
    }

    pub fn group(&self) -> &str {
        self.resource.group_and_version().0
    }

    pub fn is(&self, group: &str, name: &str) -> bool {
        self.resource.kind == name && self.group() == group
    }

    pub fn identify<'a>(&'a self, key: &'a Key) -> Identity<'a> {
        (self.group(), &self.resource.kind, key)
    }

    /// False only if the watch is current and has not seen the object.
    pub fn may_exist(&self, key: &Key) -> bool {
        self.link.get() != Link::Current
            || self.version(key).is_some()
            || self.doubted.borrow().contains(key)
    }

    /// Notes whether the last write of the object got no clear answer.
    pub fn set_doubted(&self, key: &Key, is_doubted: bool) {
        match is_doubted {
            true => self.doubted.borrow_mut().insert(key.clone()),
            false => self.doubted.borrow_mut().remove(key),
        };
    }

    /// True only if the watch is current and has seen the object.
    pub fn is_known_to_exist(&self, key: &Key) -> bool {
        self.link.get() == Link::Current && self.version(key).is_some()
    }

    /// Whether the watch fails, as it does once this version of the kind is served no more.
    pub(super) fn is_out_of_reach(&self) -> bool {
        self.link.get() == Link::Broken
    }

    /// The latest version of the object that the agent has heard of, unless it is gone.
    pub fn version(&self, key: &Key) -> Option<u64> {
        self.objects.borrow().get(key)?.version
    }

    /// Asks the server for the object, unless it is known not to exist.
    pub async fn get(&self, kube: &Kube, key: &Key) -> Result<Option<Value>, ApiError> {
        if !self.may_exist(key) {
            return Ok(None);
        }
        kube.at(&self.resource, key).get().await
    }

    /// The object as it was last delivered, or else as the server has it.
    pub async fn read(&self, kube: &Kube, key: &Key) -> Result<Option<Live>, ApiError> {
        let unread = self
            .objects
            .borrow_mut()
            .get_mut(key)
            .and_then(|entry| entry.unread.take());
        match unread {
            Some(reply) => reply.parse().map(Some),
            None if self.may_exist(key) => kube.at(&self.resource, key).get().await,
            None => Ok(None),
        }
    }

    /// Takes in the reply to a write of the agent's own, which the watch may be slow to bring.
    pub fn wrote(&self, reply: Reply, wake: &dyn Fn(&Bundle)) {
        let Some((key, version)) = reply.header() else {
            return;
        };
        self.set_doubted(&key, false);
        let mut objects = self.objects.borrow_mut();
        // The watch may also have been quicker, and even have seen the object go again.
        if version > self.position.get()
            || objects
                .get(&key)
                .is_some_and(|entry| entry.version == Some(version))
        {
            let entry = objects.entry(key).or_default();
            (entry.version, entry.unread) = (Some(version), Some(reply));
            entry.monitors.iter().for_each(wake);
        }
    }

    /// Has `bundle` woken whenever the object changes.
    pub fn monitor(&self, key: &Key, bundle: &Bundle) {
        let mut objects = self.objects.borrow_mut();
        let monitors = &mut objects.entry(key.clone()).or_default().monitors;
        monitors.reserve_exact(1);
        monitors.push(bundle.clone());
    }

    /// Undoes one call of [`Kind::monitor`].
    pub fn unmonitor(&self, key: &Key, bundle: &Bundle) {
        let mut objects = self.objects.borrow_mut();
        let Some(entry) = objects.get_mut(key) else {
            return;
        };
        if let Some(index) = entry.monitors.iter().position(|monitor| monitor == bundle) {
            entry.monitors.remove(index);
        }
        if entry.monitors.is_empty() {
            entry.unread = None;
            if entry.version.is_none() {
                objects.remove(key);
            }
        }
    }

    pub(super) fn is_monitored_in(&self, namespace: &str) -> bool {
        let objects = self.objects.borrow();
        let mut inside = objects
            .range(Key::new(namespace, "")..)
            .take_while(|(key, _)| key.namespace == namespace);
        inside.any(|(_, entry)| !entry.monitors.is_empty())
    }

    /// Whether the caller is the one to start the watch.
    pub(super) fn open(&self) -> bool {
        let closed = self.link.get() == Link::Closed;
        if closed {
            self.link.set(Link::Opening);
        }
        closed
    }

    pub(super) async fn opened(&self) {
        if self.link.get() == Link::Opening {
            self.link_tried.notified().await;
        }
    }

    /// Keeps the index current. Ends once the kind is gone and no release has objects of it.
    pub(super) async fn watch(&self, kube: &Kube, wake: &dyn Fn(&Bundle)) {
        let fields = if self.is("", "Secret") {
            "type!=helm.sh/release.v1"
        } else {
            ""
        };
        let mut watch = Watch::new(kube, &self.resource, Scope::all().with_fields(fields));
        loop {
            match watch.try_next().await {
                Ok(event) => {
                    self.absorb(event, watch.listed_version(), wake);
                    self.set_link(Link::Current);
                }
                Err(error) if error.is_not_found() => {
                    self.retain(|_, _| false, wake);
                    if self.objects.borrow().is_empty() {
                        return self.set_link(Link::Closed);
                    }
                    self.set_link(Link::Broken);
                    watch.pause().await;
                }
                Err(error) => {
                    tracing::warn!(kind = %self.resource.kind, %error, "watch failed");
                    self.set_link(Link::Broken);
                    // A watch that resumes in silence would never show that the link is back.
                    watch.list_again();
                    watch.pause().await;
                }
            }
        }
    }

    fn set_link(&self, link: Link) {
        if self.link.replace(link) == Link::Opening {
            self.link_tried.notify_waiters();
        }
    }

    fn absorb(&self, event: WatchEvent, listed_version: &str, wake: &dyn Fn(&Bundle)) {
        match event {
            WatchEvent::Listed(items) => {
                let position = listed_version.parse().unwrap_or_default();
                let mut listed = BTreeSet::new();
                for item in items {
                    let Some((key, version)) = item.header() else {
                        continue;
                    };
                    listed.insert(key.clone());
                    // The items of a list lack their kind, so the monitor has to fetch them.
                    self.update(key, version, None, wake);
                }
                self.retain(
                    |key, version| version > position || listed.contains(key),
                    wake,
                );
                self.position.set(position);
            }
            WatchEvent::Applied(reply) => {
                let Some((key, version)) = reply.header() else {
                    return;
                };
                self.update(key, version, Some(reply), wake);
                self.position.set(version);
            }
            WatchEvent::Deleted(reply) => {
                let Some((key, version)) = reply.header() else {
                    return;
                };
                let mut objects = self.objects.borrow_mut();
                if objects
                    .get_mut(&key)
                    .is_some_and(|entry| entry.version <= Some(version) && !entry.vanish(wake))
                {
                    objects.remove(&key);
                }
                self.position.set(version);
            }
        }
    }

    fn update(&self, key: Key, version: u64, body: Option<Reply>, wake: &dyn Fn(&Bundle)) {
        let mut objects = self.objects.borrow_mut();
        let entry = objects.entry(key).or_default();
        if entry.version < Some(version) {
            let wanted = entry.unread.is_some() || !entry.monitors.is_empty();
            (entry.version, entry.unread) = (Some(version), body.filter(|_| wanted));
            entry.monitors.iter().for_each(wake);
        }
    }

    fn retain(&self, exists: impl Fn(&Key, u64) -> bool, wake: &dyn Fn(&Bundle)) {
        let keep = |key: &Key, entry: &mut Entry| {
            entry.version.is_none_or(|version| exists(key, version)) || entry.vanish(wake)
        };
        self.objects.borrow_mut().retain(keep);
    }
}

impl Entry {
    /// Notes that the object is gone, and says whether the entry is still needed.
    fn vanish(&mut self, wake: &dyn Fn(&Bundle)) -> bool {
        (self.version, self.unread) = (None, None);
        self.monitors.iter().for_each(wake);
        !self.monitors.is_empty()
    }
}

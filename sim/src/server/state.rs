//! Everything that one cluster remembers.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use crate::{
    auth::Policy,
    builtin::{Agenda, Switches},
    catalog::{Catalog, Kind},
    faults::Fault,
    rules::Addresses,
    storage::{self, Address, Object, Revision, Store, Uid},
    workloads,
};

pub(crate) struct ClusterState {
    pub index: usize,
    pub name: Arc<str>,
    pub minor: u32,
    /// The latest resourceVersion.
    pub version: u64,
    pub catalog: Catalog,
    /// By [`Kind::store`].
    pub stores: BTreeMap<Arc<str>, Store>,
    /// By the uid of each owner that they name.
    dependents: BTreeSet<(Uid, Address)>,
    pub policy: Policy,
    pub addresses: Addresses,
    pub agenda: Agenda,
    pub switches: Switches,
    pub crashing_images: BTreeSet<String>,
    pub workloads: workloads::State,
    pub faults: Vec<Fault>,
}

impl ClusterState {
    pub fn empty(index: usize, name: Arc<str>, minor: u32) -> Self {
        Self {
            index,
            name,
            minor,
            version: 0,
            catalog: Catalog::new(minor),
            stores: BTreeMap::new(),
            dependents: BTreeSet::new(),
            policy: Policy::default(),
            addresses: Addresses::default(),
            agenda: Agenda::default(),
            switches: Switches::default(),
            crashing_images: BTreeSet::new(),
            workloads: workloads::State::default(),
            faults: Vec::new(),
        }
    }

    pub fn at(&self, address: &Address) -> Option<&Object> {
        self.stores.get(&address.store)?.get(&address.key)
    }

    /// An object in the version in which it was written. Cluster-scoped ones have no namespace.
    pub fn find(&self, store: &str, namespace: &str, name: &str) -> Option<&Object> {
        self.stores.get(store)?.get(&storage::key(namespace, name))
    }

    /// The objects of a store in one namespace, or in all if that is empty.
    pub fn objects<'a>(
        &'a self,
        store: &str,
        namespace: &str,
    ) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.stores
            .get(store)
            .map(|store| store.list(namespace))
            .into_iter()
            .flatten()
    }

    /// An object as a request for `kind` sees it.
    pub fn read(&self, kind: &Arc<Kind>, namespace: &str, name: &str) -> Option<Object> {
        self.find(&kind.store, kind.scope(namespace), name)
            .map(|object| kind.present(object))
    }

    pub fn read_all(&self, kind: &Arc<Kind>, namespace: &str) -> Vec<Value> {
        let objects = self.objects(&kind.store, kind.scope(namespace));
        objects
            .map(|object| kind.present(object).to_value())
            .collect()
    }

    pub fn dependents(&self, owner: Uid) -> impl Iterator<Item = &Object> {
        let following = self.dependents.range((owner, Address::default())..);
        following
            .take_while(move |(uid, _)| *uid == owner)
            .filter_map(|(_, address)| self.at(address))
    }

    pub fn store_mut(&mut self, kind: &Kind) -> &mut Store {
        self.stores.entry(kind.store.clone()).or_default()
    }

    pub(super) fn apply(&mut self, revision: &Revision) {
        let object = revision.object();
        self.store_mut(object.kind()).apply(revision);
        self.policy.note(revision);
        let (before, after) = revision.owners();
        if before != after {
            for owner in before {
                self.dependents.remove(&(owner.uid, object.address()));
            }
            self.dependents
                .extend(after.iter().map(|owner| (owner.uid, object.address())));
        }
    }
}

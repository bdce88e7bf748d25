//! What a scenario remembers of objects that may be gone by now.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::time::Duration;

use base64::prelude::*;
use fleetlab_controller::agent::RELEASE_NAME;
use fleetlab_controller::api::names::SYSTEM_NAMESPACE;
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_sim::{Change, Verb};
use serde_json::Value;

/// The Secrets in which Helm and Fleet keep their own records. Their contents are not the user's secrets.
const RECORD_TYPES: [&str; 2] = ["helm.sh/", "fleet.cattle.io/"];

/// An object as one write left it.
#[derive(Clone, Debug)]
pub struct Version {
    /// When, since the scenario began.
    pub time: Duration,
    /// Who wrote.
    pub actor: String,
    /// What the writer was working on.
    pub cause: Option<String>,
    /// The object, or null if the write deleted it.
    pub object: Value,
}

/// One write, and what it changed.
pub struct Write {
    /// When, since the scenario began.
    pub time: Duration,
    /// The label of the cluster.
    pub cluster: String,
    /// The object.
    pub id: ObjectId,
    /// What happened to it.
    pub verb: Verb,
    /// Who wrote.
    pub actor: String,
    /// What the writer was working on.
    pub cause: Option<String>,
    /// The fields that were set or changed. A deletion has none.
    pub changes: Vec<Change>,
}

/// Names an object within a fleet. As a map's key, one string is far quicker than five.
pub fn key(cluster: &str, id: &ObjectId) -> String {
    [cluster, &id.namespace, &id.name, &id.kind, &id.group].join("\0")
}

#[expect(clippy::disallowed_types, reason = "nothing depends on its order")]
type Numbers<T> = std::collections::HashMap<T, u32>;

fn number<T: Eq + Hash>(numbers: &mut Numbers<T>, name: T) -> u32 {
    let next = u32::try_from(numbers.len()).expect("memory runs out first");
    *numbers.entry(name).or_insert(next)
}

/// Creations, deletions and secrets, by the label of each cluster.
#[derive(Default)]
pub struct History {
    /// Cluster, object and order. Clusters have much the same objects, so each name is kept once.
    births: BTreeSet<(u32, u32, u64)>,
    clusters: Numbers<String>,
    objects: Numbers<ObjectId>,
    undeployed: BTreeMap<String, Vec<ObjectId>>,
    secrets: BTreeSet<Vec<u8>>,
}

impl History {
    /// Notes a creation. On one cluster, a later one has a greater `order`.
    pub fn created(&mut self, cluster: &str, id: ObjectId, order: u64) {
        let cluster = number(&mut self.clusters, cluster.to_owned());
        self.births
            .insert((cluster, number(&mut self.objects, id), order));
    }

    /// Notes a deletion.
    pub fn deleted(&mut self, cluster: &str, last: &Value) {
        let is_deployed = object::label(last, "objectset.rio.cattle.io/hash").is_some()
            && object::annotation(last, RELEASE_NAME).is_some();
        if is_deployed {
            self.undeployed
                .entry(cluster.to_owned())
                .or_default()
                .push(ObjectId::of(last));
        }
    }

    /// Notes a version of a Secret, whose data must never be shown.
    pub fn saw_secret(&mut self, secret: &Value) {
        let sort = secret["type"].as_str().unwrap_or_default();
        // A backend's own registration of an agent, which is mostly the names of clusters.
        let is_registration =
            object::namespace(secret) == SYSTEM_NAMESPACE && object::name(secret) == "fleet-agent";
        if !is_registration && !RECORD_TYPES.iter().any(|prefix| sort.starts_with(prefix)) {
            let data = secret["data"].as_object().into_iter().flatten();
            self.secrets
                .extend(data.filter_map(|(_, value)| BASE64_STANDARD.decode(value.as_str()?).ok()));
        }
    }

    /// The order of each creation of an object.
    pub fn births(&self, cluster: &str, id: &ObjectId) -> Vec<u64> {
        let (Some(&cluster), Some(&id)) = (self.clusters.get(cluster), self.objects.get(id)) else {
            return Vec::new();
        };
        let births = self
            .births
            .range((cluster, id, 0)..=(cluster, id, u64::MAX));
        births.map(|(.., order)| *order).collect()
    }

    /// The objects that bundles had deployed and that were then deleted.
    pub fn undeployed(&self, cluster: &str) -> &[ObjectId] {
        self.undeployed.get(cluster).map_or(&[], Vec::as_slice)
    }

    /// Every value that any Secret has held.
    pub fn secrets(&self) -> impl Iterator<Item = &[u8]> {
        self.secrets.iter().map(Vec::as_slice)
    }
}

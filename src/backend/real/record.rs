//! What the watches have seen on all the clusters of a scenario.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use fleetlab_manifest::object::{ObjectId, Path};
use fleetlab_sim::{Change, Verb};
use serde_json::Value;
use tokio::time::Instant;

use crate::backend::{ClusterId, History, Version, Write, management};

const VERSIONS_KEPT: usize = 16;
const CONDITION_HEARTBEATS: [&str; 3] = ["lastUpdateTime", "lastHeartbeatTime", "lastProbeTime"];

pub(super) struct Record {
    began: Instant,
    /// When a step last acted, or something last changed.
    pub stirred: Instant,
    /// A line for each change.
    pub journal: Vec<String>,
    objects: BTreeMap<ClusterId, BTreeMap<ObjectId, VecDeque<Version>>>,
}

impl Record {
    pub fn new() -> Self {
        Self {
            began: Instant::now(),
            stirred: Instant::now(),
            journal: Vec::new(),
            objects: BTreeMap::new(),
        }
    }

    /// Notes an object as a list or a watch shows it.
    pub fn saw(&mut self, history: &mut History, cluster: &ClusterId, mut object: Value) {
        let (id, actor) = (ObjectId::of(&object), last_manager(&object));
        // A cluster has one etcd, so its resource versions order the writes to all kinds.
        let order = object["metadata"]["resourceVersion"]
            .as_str()
            .and_then(|version| version.parse().ok());
        strip_heartbeats(&id, &mut object);
        let last = self.current(cluster, &id);
        if last == Some(&object) {
            return;
        }
        let is_new = last.is_none_or(|last| last["metadata"]["uid"] != object["metadata"]["uid"]);
        if is_new {
            history.created(&cluster.label(), id.clone(), order.unwrap_or_default());
        }
        if id.kind == "Secret" && id.group.is_empty() {
            history.saw_secret(&object);
        }
        self.push(
            cluster,
            id,
            if is_new { "created" } else { "changed" },
            actor,
            object,
        );
    }

    /// Notes that an object is gone.
    pub fn lost(&mut self, history: &mut History, cluster: &ClusterId, id: ObjectId) {
        if let Some(last) = self.current(cluster, &id) {
            history.deleted(&cluster.label(), last);
            self.push(cluster, id, "deleted", "someone".to_owned(), Value::Null);
        }
    }

    fn push(
        &mut self,
        cluster: &ClusterId,
        id: ObjectId,
        verb: &str,
        actor: String,
        object: Value,
    ) {
        self.stirred = Instant::now();
        let time: Duration = self.stirred - self.began;
        self.journal.push(format!(
            "{id} on {cluster} was {verb} by {actor} at {:.1} s",
            time.as_secs_f64()
        ));
        let versions = self
            .objects
            .entry(cluster.clone())
            .or_default()
            .entry(id)
            .or_default();
        if versions.len() == VERSIONS_KEPT {
            versions.pop_front();
        }
        versions.push_back(Version {
            time,
            actor,
            cause: None,
            object,
        });
    }

    fn current(&self, cluster: &ClusterId, id: &ObjectId) -> Option<&Value> {
        Some(&self.objects.get(cluster)?.get(id)?.back()?.object).filter(|object| !object.is_null())
    }

    pub fn versions(&self, cluster: &ClusterId, id: &ObjectId) -> Vec<Version> {
        let versions = self
            .objects
            .get(cluster)
            .and_then(|objects| objects.get(id));
        versions.into_iter().flatten().cloned().collect()
    }

    /// The write behind each version whose predecessor is known, in order.
    pub fn writes(&self) -> Vec<Write> {
        let mut writes = Vec::new();
        for (cluster, objects) in &self.objects {
            for (id, versions) in objects {
                let earlier = versions.iter().map(|version| &version.object);
                let pairs = [&Value::Null].into_iter().chain(earlier).zip(versions);
                let known = pairs.skip(usize::from(versions.len() == VERSIONS_KEPT));
                writes.extend(known.map(|(before, after)| write(cluster, id, before, after)));
            }
        }
        writes.sort_by_key(|write| write.time);
        writes
    }

    /// The objects that are on a cluster now.
    pub fn objects(&self, cluster: &ClusterId) -> impl Iterator<Item = (&ObjectId, &Value)> {
        let objects = self.objects.get(cluster).into_iter().flatten();
        let latest = objects.filter_map(|(id, versions)| Some((id, &versions.back()?.object)));
        latest.filter(|(_, object)| !object.is_null())
    }
}

fn write(cluster: &ClusterId, id: &ObjectId, before: &Value, after: &Version) -> Write {
    let changes = || Change::between(before.clone(), after.object.clone());
    let (verb, changes) = match (before, &after.object) {
        (_, Value::Null) => (Verb::Delete, Vec::new()),
        (Value::Null, _) => (Verb::Create, changes()),
        _ => (Verb::Update, changes()),
    };
    Write {
        time: after.time,
        cluster: cluster.label(),
        id: id.clone(),
        verb,
        actor: after.actor.clone(),
        cause: None,
        changes,
    }
}

/// The field manager that wrote last, as far as times in whole seconds tell.
fn last_manager(object: &Value) -> String {
    let entries = object["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    let last = entries.max_by_key(|entry| entry["time"].as_str());
    last.and_then(|entry| entry["manager"].as_str())
        .unwrap_or("someone")
        .to_owned()
}

fn strip_heartbeats(id: &ObjectId, object: &mut Value) {
    let own = management::HEARTBEAT_FIELDS
        .iter()
        .filter(|(group, kind, _)| id.group == *group && id.kind == *kind);
    for field in own
        .map(|(.., field)| *field)
        .chain(["metadata.resourceVersion", "metadata.managedFields"])
    {
        Path::parse(field).expect("these are paths").remove(object);
    }
    let conditions = object
        .pointer_mut("/status/conditions")
        .and_then(Value::as_array_mut);
    for condition in conditions
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
    {
        condition.retain(|field, _| !CONDITION_HEARTBEATS.contains(&field.as_str()));
    }
}

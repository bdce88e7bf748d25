//! Reading an object's status.

use fleetlab_controller::runtime::Resource;
use fleetlab_manifest::{object, schema};
use serde_json::Value;

/// Where Events live.
pub const EVENTS: Resource = Resource::namespaced("v1", "Event", "events");

/// Conditions that overrule Ready: stock Fleet shows Ready=True on a GitRepo that it never read.
const OBSTACLES: [(&str, &str); 4] = [
    ("Stalled", "True"),
    ("Accepted", "False"),
    ("GitPolling", "False"),
    ("Polled", "False"),
];
const WORKLOADS: [&str; 8] = [
    "DaemonSet",
    "Deployment",
    "Job",
    "PersistentVolumeClaim",
    "Pod",
    "ReplicaSet",
    "Service",
    "StatefulSet",
];

/// Whether an object is Ready.
pub enum Readiness {
    /// It is.
    Ready,
    /// It is not, for this reason.
    NotReady(String),
    /// Its kind has no such notion.
    Meaningless,
}

/// Whether an object is Ready, in the sense of the step `is Ready`.
pub fn readiness(object: &Value) -> Readiness {
    let kind = object::kind(object);
    let is_built_in = schema::resource(object::api_version(object), kind).is_some();
    if is_built_in && WORKLOADS.contains(&kind) {
        return fleetlab_controller::agent::unreadiness(object)
            .map_or(Readiness::Ready, Readiness::NotReady);
    }
    let conditions = object["status"]["conditions"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let condition = |name: &str| conditions.iter().find(|each| each["type"] == name);
    let obstacle = OBSTACLES
        .iter()
        .find_map(|(name, bad)| condition(name).filter(|each| each["status"] == *bad));
    match obstacle.or(condition("Ready")) {
        Some(ready) if obstacle.is_none() && ready["status"] == "True" => Readiness::Ready,
        Some(cause) => Readiness::NotReady(match cause["message"].as_str() {
            Some(message) if !message.is_empty() => message.to_owned(),
            _ => format!("its condition {} is {}", cause["type"], cause["status"]),
        }),
        None if is_built_in => Readiness::Meaningless,
        None => Readiness::NotReady("it has no Ready condition".to_owned()),
    }
}

/// Each different message in an object's status.
pub fn messages(object: &Value) -> Vec<&str> {
    let mut messages = Vec::new();
    collect(&object["status"], false, &mut messages);
    let mut seen = std::collections::BTreeSet::new();
    messages.retain(|message| !message.is_empty() && seen.insert(*message));
    messages
}

fn collect<'a>(value: &'a Value, is_message: bool, messages: &mut Vec<&'a str>) {
    match value {
        Value::String(text) if is_message => messages.push(text),
        Value::Array(items) => items
            .iter()
            .for_each(|item| collect(item, is_message, messages)),
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, field)| collect(field, key == "message", messages)),
        _ => {}
    }
}

//! No foreign field is removed: `managedFields` says which are the other party's.

use fleetlab_plan::spec::BundleDeploymentSpec;
use fleetlab_sim::Entry;
use serde_json::Value;

use super::{Invariant, Violations};
use crate::backend::STEPS_ACTOR;

/// On an object that is a copy of another, whose data is replaced as a whole.
const COPY_LABELS: [&str; 2] = [
    "fleet.cattle.io/bundledeployment",
    "fleet.cattle.io/bundle-namespace",
];

/// Checks a controller's update of an object, which `deployment` has deployed if there is one.
pub(super) fn check(entry: &Entry, deployment: Option<&Entry>, violations: &mut Violations) {
    let (before, after) = (entry.before(), entry.after());
    let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
    let mut lost = Vec::new();
    let managers = before["metadata"]["managedFields"].as_array();
    for manager in managers.into_iter().flatten() {
        if manager["manager"] == STEPS_ACTOR && manager["subresource"].is_null() {
            find_lost(&manager["fieldsV1"], &before, &after, "", &mut lost);
        }
    }
    let asks_to_replace = |deployment: &Entry| {
        let spec: BundleDeploymentSpec = deployment.member("spec");
        spec.options.helm().force || spec.correct_drift.is_some_and(|it| it.enabled || it.force)
    };
    let is_copy = COPY_LABELS.iter().any(|key| entry.label(key).is_some());
    if !lost.is_empty() && (is_copy || deployment.is_some_and(asks_to_replace)) {
        lost.retain(|path| path.starts_with(".metadata."));
    }
    if let Some(path) = lost.first() {
        let (cluster, id, path) = (&entry.cluster, entry.id(), &path[1..]);
        let what = format!("on {cluster}, {id} lost {path}, which another party had set");
        violations.add(Invariant::Foreign, what, entry);
    }
}

/// Gathers the paths of those `fields` that are in `before` and not in `after`.
fn find_lost(fields: &Value, before: &Value, after: &Value, path: &str, lost: &mut Vec<String>) {
    for (key, below) in fields.as_object().into_iter().flatten() {
        let Some((sort, name)) = key.split_once(':') else {
            continue;
        };
        let Some(old) = member(before, sort, name) else {
            continue;
        };
        let (new, path) = (member(after, sort, name), format!("{path}.{name}"));
        let is_leaf = below.as_object().is_none_or(|below| below.is_empty());
        if is_leaf && new.is_none() {
            lost.push(path);
        } else {
            find_lost(below, old, new.unwrap_or(&Value::Null), &path, lost);
        }
    }
}

/// A map's field, or a list's item by its keys or by its value.
fn member<'a>(parent: &'a Value, sort: &str, name: &str) -> Option<&'a Value> {
    if sort == "f" {
        return parent.get(name);
    }
    let wanted: Value = serde_json::from_str(name).ok()?;
    let mut items = parent.as_array()?.iter();
    items.find(|item| match wanted.as_object().filter(|_| sort == "k") {
        Some(keys) => keys.iter().all(|(key, value)| item[key] == *value),
        None => **item == wanted,
    })
}

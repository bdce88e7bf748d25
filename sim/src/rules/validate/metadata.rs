//! Checks on `metadata` and label selectors, which all kinds share.

use std::collections::BTreeSet;

use fleetlab_manifest::selector::{LabelSelector, Selector};
use serde::Deserialize;
use serde_json::Value;

use super::{At, names};
use crate::rules::json::Json;

const ANNOTATIONS_LIMIT: usize = 256 * 1024;

/// Checks an object's `metadata`, of which `old` is the stored one.
pub fn metadata(at: At, old: Option<&Value>, name_syntax: fn(&str) -> Vec<String>) {
    let changed = |key: &str| old.is_none_or(|old| old[key] != at.value[key]);
    if let Some(old) = old {
        if old["deletionTimestamp"].is_string() {
            no_new_finalizers(at.get("finalizers"), &old["finalizers"]);
        }
        for field in ["uid", "deletionTimestamp", "deletionGracePeriodSeconds"] {
            at.immutable(old, field);
        }
    } else {
        let prefix = at.get("generateName");
        let completed = prefix.text().strip_suffix('-').map(|stem| {
            // The real server overwrites the character before the dash too.
            let mut kept = stem.chars();
            kept.next_back();
            format!("{}a", kept.as_str())
        });
        if prefix.is_set() {
            let problems = name_syntax(completed.as_deref().unwrap_or(prefix.text()));
            problems.iter().for_each(|problem| prefix.invalid(problem));
        }
        if at.get("name").require("name or generateName is required") {
            at.get("name").conforms(name_syntax);
        }
        at.get("generation").non_negative();
    }
    if changed("labels") {
        labels(at.get("labels"));
    }
    if changed("annotations") {
        annotations(at.get("annotations"));
    }
    owners(at.get("ownerReferences"));
    finalizers(at.get("finalizers"));
}

fn no_new_finalizers(at: At, old: &Value) {
    let [after, before] = [at.value, old].map(|list| {
        list.items()
            .iter()
            .map(Value::to_string)
            .collect::<BTreeSet<_>>()
    });
    let added: Vec<_> = after.difference(&before).map(String::as_str).collect();
    if !added.is_empty() {
        at.forbidden(&format!(
            "no new finalizers can be added if the object is being deleted, found new finalizers []string{{{}}}",
            added.join(", ")
        ));
    }
}

pub fn labels(at: At) {
    for (key, value) in at.value.entries() {
        at.check_text(key, names::qualified);
        at.check_text(value.text(), names::label_value);
    }
}

pub fn annotations(at: At) {
    let mut size = 0;
    for (key, value) in at.value.entries() {
        at.check_text(key, |key| names::qualified(&key.to_lowercase()));
        size += key.len() + value.text().len();
    }
    if size > ANNOTATIONS_LIMIT {
        at.too_long(ANNOTATIONS_LIMIT);
    }
}

fn owners(at: At) {
    let mut controller = None;
    for owner in at.value.items() {
        for (key, detail) in [
            ("apiVersion", "version must not be empty"),
            ("kind", "must not be empty"),
            ("name", "must not be empty"),
            ("uid", "must not be empty"),
        ] {
            if owner[key] == "" {
                at.field(key, &owner[key]).invalid(detail);
            }
        }
        if owner["apiVersion"] == "v1" && owner["kind"] == "Event" {
            at.with(owner)
                .invalid("/v1, Kind=Event is disallowed from being an owner");
        }
        if owner["controller"] == true {
            let name = format!("{}/{}", owner["kind"].text(), owner["name"].text());
            match &controller {
                Some(first) => at.invalid(&format!(
                    "Only one reference can have Controller set to true. Found \"true\" in references for {first} and {name}"
                )),
                None => controller = Some(name),
            }
        }
    }
}

fn finalizers(at: At) {
    let all = at.value.items();
    all.iter()
        .for_each(|name| at.check_text(name.text(), names::qualified));
    if all.iter().any(|name| name == "orphan")
        && all.iter().any(|name| name == "foregroundDeletion")
    {
        at.invalid("finalizer orphan and foregroundDeletion cannot be both set");
    }
}

/// The older kinds also want a finalizer to be Kubernetes' own or to have a domain.
pub fn finalizers_have_domains(at: At) {
    for name in at.items() {
        let standard = ["kubernetes", "orphan", "foregroundDeletion"].contains(&name.text());
        if !standard && !name.text().contains('/') {
            name.invalid("name is neither a standard finalizer name nor is it fully qualified");
        }
    }
}

pub fn label_selector(at: At) {
    labels(at.get("matchLabels"));
    at.each("matchExpressions", |requirement| {
        let values = requirement.get("values");
        match requirement.value["operator"].text() {
            "In" | "NotIn" => {
                values.require("must be specified when `operator` is 'In' or 'NotIn'");
            }
            "Exists" | "DoesNotExist" => {
                values.forbid("may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
            }
            _ => requirement
                .get("operator")
                .invalid("not a valid selector operator"),
        }
        let key = requirement.get("key");
        key.check_text(key.text(), names::qualified);
        values
            .items()
            .for_each(|value| value.conforms(names::label_value));
    });
}

/// A `LabelSelector`, if it is a valid one.
pub fn selector(value: &Value) -> Option<Selector> {
    LabelSelector::deserialize(value).ok()?.compile().ok()
}

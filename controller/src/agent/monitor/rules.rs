//! What a bundle asks to be left out when its objects are judged: `diff` and `ignore`.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetlab_manifest::{go_regex, object, patch};
use fleetlab_plan::spec::{BundleDeploymentOptions, ComparePatch};
use serde_json::{Value, json};

use crate::agent::cluster::Kind;
use crate::agent::ignored::{Ignored, SORTS};
use crate::runtime::Key;

const IGNORE: &str = "ignore";

#[derive(Clone, Copy)]
pub struct Rules<'a>(pub &'a BundleDeploymentOptions);

impl<'a> Rules<'a> {
    /// Whether the bundle accepts that the object is missing.
    pub fn excuses_absence(self, kind: &Kind, key: &Key) -> bool {
        self.patches_for(kind).any(|entry| {
            entry.api_version == kind.resource.api_version
                && entry.namespace == key.namespace
                && entry
                    .operations
                    .iter()
                    .any(|operation| operation.op == IGNORE)
                && go_regex::compile(&entry.name)
                    .is_ok_and(|pattern| entry.name == key.name || pattern.is_match(&key.name))
        })
    }

    /// Whether [`Rules::mask`] may hide something in objects of this kind.
    pub fn may_mask(self, kind: &Kind) -> bool {
        self.patches_for(kind).next().is_some() || !Ignored::by(self.0).is_empty()
    }

    /// Takes out of one side of a comparison what does not count as drift.
    pub fn mask<'v>(self, kind: &Kind, key: &Key, mut side: Cow<'v, Value>) -> Cow<'v, Value> {
        if kind.is("", "Secret") && side["stringData"].is_object() {
            encode_string_data(side.to_mut());
        }
        let ignored = Ignored::by(self.0);
        for sort in SORTS.into_iter().filter(|_| !ignored.is_empty()) {
            if let Some(Value::Object(keys)) =
                side.to_mut().pointer_mut(&format!("/metadata/{sort}"))
            {
                keys.retain(|key, _| !ignored.covers(sort, key));
            }
        }

        let covers = |pattern: &str, name: &str| pattern.is_empty() || pattern == name;
        let loosely = self.patches_for(kind).filter(|entry| {
            covers(&entry.namespace, &key.namespace) && covers(&entry.name, &key.name)
        });
        for pointer in loosely.flat_map(|entry| &entry.json_pointers) {
            // A path that is absent needs no hiding.
            let _ = patch::json(side.to_mut(), &json!([{"op": "remove", "path": pointer}]));
        }

        let exactly = self.patches_for(kind).filter(|entry| {
            entry.api_version == kind.resource.api_version
                && entry.namespace == key.namespace
                && entry.name == key.name
        });
        let operations: Vec<_> = exactly
            .flat_map(|entry| &entry.operations)
            .filter(|operation| operation.op != IGNORE)
            .collect();
        if !operations.is_empty() {
            let mut patched = side.clone().into_owned();
            if patch::json(&mut patched, &json!(operations)).is_ok() {
                return Cow::Owned(patched);
            }
        }
        side
    }

    /// Removes the conditions that do not count against readiness.
    pub fn drop_ignored_conditions(self, live: &mut Value) {
        let Some(ignore) = &self.0.ignore else { return };
        if let Some(Value::Array(conditions)) = live.pointer_mut("/status/conditions") {
            conditions.retain(|condition| {
                !ignore.conditions.iter().any(|fields| {
                    fields
                        .iter()
                        .all(|(field, value)| condition[field] == **value)
                })
            });
        }
    }

    fn patches_for(self, kind: &Kind) -> impl Iterator<Item = &'a ComparePatch> {
        let entries = self.0.diff.iter().flat_map(|diff| &diff.compare_patches);
        entries
            .filter(|entry| kind.is(object::split_api_version(&entry.api_version).0, &entry.kind))
    }
}

/// Moves a Secret's `stringData` into `data`, as the server does.
fn encode_string_data(secret: &mut Value) {
    let Value::Object(plain) = secret["stringData"].take() else {
        return;
    };
    let mut data = secret["data"]
        .as_object_mut()
        .map(std::mem::take)
        .unwrap_or_default();
    data.extend(plain.into_iter().map(|(key, text)| {
        (
            key,
            BASE64_STANDARD
                .encode(text.as_str().unwrap_or_default())
                .into(),
        )
    }));
    secret["data"] = data.into();
}

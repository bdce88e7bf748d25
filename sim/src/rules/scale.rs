//! The `scale` subresource: a view of an object's replicas.

use fleetlab_manifest::fields::{Entry, FieldSet, Managers};
use fleetlab_manifest::schema::Resource;
use serde_json::{Value, json};

use super::json::Json;
use super::validate::{self, At};
use super::{Change, Live, Proposal, Request, Rules};
use crate::status::Status;

const REPLICAS: [&str; 2] = ["spec", "replicas"];

/// What a patch finds in the scale of a custom object that has no replicas.
const UNSET: i32 = i32::MIN;

impl Rules {
    /// The `Scale` of an object.
    pub fn scale(&self, object: &Value) -> Value {
        let mut scale = json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": {}});
        for field in [
            "name",
            "namespace",
            "uid",
            "resourceVersion",
            "creationTimestamp",
        ] {
            scale["metadata"].copy_from(&object["metadata"], field);
        }
        let wanted = object.at(self.scale_path("specReplicasPath", "spec.replicas"));
        scale.put("spec.replicas", wanted.as_i64().filter(|&count| count != 0));
        let actual = object.at(self.scale_path("statusReplicasPath", "status.replicas"));
        scale.put("status.replicas", actual.int());
        let selector = match object.at(self.scale_path("labelSelectorPath", "spec.selector")) {
            Value::String(text) => text.clone(),
            _ if self.builtin_kind().is_none() => String::new(),
            labels if self.kind() == "ReplicationController" => {
                selector_text(&json!({ "matchLabels": labels }))
            }
            selector => selector_text(selector),
        };
        scale.put(
            "status.selector",
            Some(selector).filter(|text| !text.is_empty()),
        );
        scale
    }

    /// Where a CRD says that a part of the scale is, or where built-in kinds have it.
    pub(super) fn scale_path(&self, key: &str, builtin: &'static str) -> &str {
        self.definition().map_or(builtin, |version| {
            version["subresources"]["scale"][key]
                .text()
                .trim_start_matches('.')
        })
    }

    pub(super) fn propose_scale(
        &self,
        Live {
            object: live,
            managers,
        }: Live,
        change: Change,
        request: &Request,
    ) -> Result<Proposal, Status> {
        let replicas_path = self.scale_path("specReplicasPath", "spec.replicas");
        let replicas: Vec<_> = replicas_path.split('.').collect();
        let mut managers = Managers::from_json(managers);
        let owners = managers
            .0
            .iter()
            .filter(|entry| entry.fields.contains(&replicas));
        let seen_as = |entry: &Entry, api_version: &str, path: &[&str]| Entry {
            api_version: api_version.to_owned(),
            fields: FieldSet::of_path(path),
            ..entry.clone()
        };
        let mut current = self.scale(live);
        if live.at(replicas_path).is_null() {
            current.put("spec.replicas", UNSET);
        }
        let owners = owners.map(|entry| seen_as(entry, "autoscaling/v1", &REPLICAS));
        let owners = Managers(owners.collect()).to_json();

        // Kubernetes can take shared ownership by applying to a custom object's scale, but no more.
        let is_custom_apply = self.definition().is_some() && matches!(change, Change::Apply { .. });
        let cannot_apply = || {
            Status::unclassified(
                "request to convert CR to an invalid group/version: autoscaling/v1",
            )
        };
        if is_custom_apply && owners.is_empty() {
            return Err(cannot_apply());
        }
        let rules = Self::builtin(Resource::scale());
        let view = Live {
            object: &current,
            managers: &owners,
        };
        let Proposal {
            object: scale,
            managers: owners,
            warnings,
        } = rules.propose_object(Some(view), change, request)?;
        if is_custom_apply && scale["spec"] != current["spec"] {
            return Err(cannot_apply());
        }
        if scale["spec"]["replicas"] == UNSET {
            return Err(Status::bad_request(format!(
                "the spec replicas field \".{replicas_path}\" cannot be empty"
            )));
        }
        let causes = validate::collect(&scale, |scale: At| {
            scale.get("spec.replicas").non_negative()
        });
        rules.refuse_for(scale["metadata"]["name"].text(), &causes)?;

        managers
            .0
            .iter_mut()
            .for_each(|entry| entry.fields.remove(&replicas));
        for owner in Managers::from_json(&owners)
            .0
            .iter()
            .filter(|entry| entry.fields.contains(&REPLICAS))
        {
            let owner = seen_as(owner, self.api_version(), &replicas);
            match managers
                .0
                .iter_mut()
                .find(|entry| entry.same_manager(&owner))
            {
                Some(entry) => entry.fields.add(owner.fields),
                None => managers.0.push(Entry {
                    time: None,
                    ..owner
                }),
            }
        }
        let mut object = live.clone();
        object.put(replicas_path, scale["spec"]["replicas"].int());
        for field in ["name", "namespace", "uid", "resourceVersion"] {
            if let Some(stated) = scale["metadata"].get(field) {
                object["metadata"][field] = stated.clone();
            }
        }
        Ok(Proposal {
            object,
            managers: managers.to_json(),
            warnings,
        })
    }
}

/// A label selector in the syntax of `kubectl -l`.
pub(crate) fn selector_text(selector: &Value) -> String {
    validate::selector(selector)
        .map(|selector| selector.to_string())
        .unwrap_or_default()
}

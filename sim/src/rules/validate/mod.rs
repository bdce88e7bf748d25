//! Validation of built-in kinds.
//!
//! One walk over the object applies the checks written for each Go type that it meets, and then what
//! the schema says of required fields and enumerations. A kind with no checks of its own still gets
//! the latter, and those of its metadata, selectors and pod templates.

mod at;
mod config;
mod definition;
mod metadata;
pub(super) mod names;
mod network;
mod pod;
mod rbac;
mod workload;

use fleetlab_manifest::schema::{Field, Presence, Resource, Scalar, Schema};
use serde_json::Value;

pub(super) use at::{At, collect};
pub(super) use metadata::metadata;
pub(crate) use metadata::selector;

use super::json::{Json, same_except};
use super::type_name;

pub(super) fn builtin(resource: &Resource, old: Option<&Value>, object: At, subresource: &str) {
    let name_syntax = match (resource.group, resource.kind) {
        ("", "Namespace") | ("apps", "StatefulSet") => names::dns_label,
        ("", "Service") => names::dns_1035_label,
        ("rbac.authorization.k8s.io" | "certificates.k8s.io" | "policy", _)
        | (_, "APIService" | "IPAddress")
        | ("", "Event") => names::path_segment,
        _ => names::dns_subdomain,
    };
    metadata(
        object.get("metadata"),
        old.map(|old| &old["metadata"]),
        name_syntax,
    );
    if subresource == "status" {
        return workload::status(resource.kind, object.get("status"));
    }
    if !resource.group.starts_with("api")
        && !resource.group.starts_with("admission")
        && resource.kind != "Lease"
    {
        metadata::finalizers_have_domains(object.get("metadata.finalizers"));
    }
    if object.causes().is_empty()
        && old.is_some_and(|old| same_except(old, object.value, &["metadata"]))
    {
        return;
    }
    match resource.kind {
        "CustomResourceDefinition" => definition::definition(object, old),
        _ => walk(object, resource.schema()),
    }
    match old {
        Some(old) => update(resource.kind, old, object),
        None if resource.kind == "Event" => config::new_event(object, resource.api_version),
        None => {}
    }
}

fn walk(at: At, schema: &Schema) {
    match schema {
        Schema::List(list) if list.items.object().is_some() => {
            at.items().for_each(|item| walk(item, &list.items));
        }
        Schema::Object(object) if at.is_set() && !object.name.is_empty() => {
            by_type(at, object.name);
            let mut entries = at.value.entries().peekable();
            for field in &object.fields {
                let entry = entries.next_if(|(name, _)| **name == *field.name);
                if (entry.is_some() || field.required)
                    && !matches!(&*field.name, "metadata" | "status")
                {
                    let place =
                        at.field(&field.name, entry.map_or(&Value::Null, |(_, value)| value));
                    by_schema(place, field);
                    walk(place, &field.schema);
                }
            }
        }
        _ => {}
    }
}

fn by_schema(at: At, field: &Field) {
    // Of the fields that the schemas call required, lists, selectors and free-form values may still be empty.
    let may_be_empty = matches!(&*field.name, "value" | "selector")
        || field.presence == Presence::Always
            && !matches!(field.schema, Schema::Scalar(Scalar::String));
    if field.required && !may_be_empty && (!at.is_set() || at.value == "") && !at.is_reported() {
        at.required("");
    }
    if !field.choices.is_empty() {
        for place in at.items().chain([at]) {
            let known = place.text().is_empty() || field.choices.contains(&place.text());
            if !known && !place.is_reported() {
                place.unsupported(&field.choices);
            }
        }
    }
}

fn by_type(at: At, name: &'static str) {
    match type_name(name) {
        ("meta", "LabelSelector") => metadata::label_selector(at),
        ("core", "ConfigMap") => config::config_map(at),
        ("core", "Secret") => config::secret(at),
        ("core", "Service") => network::service(at),
        ("core", "PersistentVolumeClaimSpec") => config::claim(at),
        ("core", "PersistentVolumeSpec") => config::volume(at),
        ("core", name) => pod::by_type(at, name),
        ("apps" | "batch" | "autoscaling" | "policy", name) => workload::by_type(at, name),
        ("networking", kind) if name.starts_with("networking.v1.") => network::by_type(at, kind),
        ("admissionregistration", kind) if name.starts_with("admissionregistration.v1.") => {
            network::webhooks(at, kind);
        }
        ("rbac", name) => rbac::by_type(at, name),
        ("coordination", "LeaseSpec") => {
            at.get("leaseDurationSeconds").positive();
            at.get("leaseTransitions").non_negative();
        }
        _ => {}
    }
}

fn update(kind: &str, old: &Value, new: At) {
    let immutable = |paths: &[&str]| paths.iter().for_each(|path| new.immutable(old, path));
    let forbid_changes = |fields: &[&str]| {
        for field in fields.iter().filter(|field| new.value[field] != old[field]) {
            new.get(field)
                .forbidden(&format!("updates to {field} are forbidden."));
        }
    };
    match kind {
        "ConfigMap" => config::frozen(old, new, &["data", "binaryData"]),
        "Secret" => {
            immutable(&["type"]);
            config::frozen(old, new, &["data"]);
        }
        "Service" => network::service_update(old, new),
        "PersistentVolumeClaim" => config::claim_update(old, new),
        "Pod" => pod::update(&old["spec"], new.get("spec")),
        "Deployment" | "ReplicaSet" | "DaemonSet" => immutable(&["spec.selector"]),
        "StatefulSet" => workload::stateful_set_update(&old["spec"], new.get("spec")),
        "Job" => workload::job_update(old, new.get("spec")),
        "RoleBinding" | "ClusterRoleBinding" if new.value["roleRef"] != old["roleRef"] => {
            new.get("roleRef").invalid("cannot change roleRef");
        }
        "StorageClass" => {
            forbid_changes(&["parameters", "provisioner", "reclaimPolicy"]);
            immutable(&["volumeBindingMode"]);
        }
        "PriorityClass" => {
            if new.value["value"] != old["value"] {
                new.get("value")
                    .forbidden("may not be changed in an update.");
            }
            immutable(&["preemptionPolicy"]);
        }
        "ControllerRevision" => immutable(&["data"]),
        "CSIDriver" => immutable(&["spec.attachRequired", "spec.volumeLifecycleModes"]),
        "EndpointSlice" => immutable(&["addressType"]),
        "IngressClass" => immutable(&["spec.controller"]),
        "RuntimeClass" => immutable(&["handler"]),
        "PersistentVolume" => immutable(&["spec.volumeMode"]),
        "ResourceQuota" => immutable(&["spec.scopes"]),
        "IPAddress" | "ResourceClaim" | "ResourceClaimTemplate" | "VolumeAttachment" => {
            immutable(&["spec"])
        }
        _ => {}
    }
}

//! PersistentVolumeClaims, each of which gets the volume that it names or a new one.

use fleetlab_manifest::object::{self, ObjectId};
use serde_json::{Value, json};

use super::status;
use crate::builtin::Context;
use crate::conditions::stamp;
use crate::rules::json::Json;
use crate::rules::{CLAIM_PROTECTION, VOLUME_PROTECTION};

fn volume_id(name: &str) -> ObjectId {
    ObjectId::new("", "PersistentVolume", "", name)
}

pub(super) fn claim(context: &mut Context, mut claim: Value) {
    if claim["status"]["phase"] == "Bound" {
        let mut status = claim["status"].clone();
        if object::name(&provisioned(&claim)) == claim["spec"]["volumeName"] {
            status.put("capacity", claim.at("spec.resources.requests").clone());
        }
        return status::write(context, claim, status);
    }
    let Some(volume) = bind_volume(context, &claim) else {
        return;
    };
    claim.put("spec.volumeName", object::name(&volume));
    object::set_annotation(&mut claim, "pv.kubernetes.io/bind-completed", "yes");
    let spec = &volume["spec"];
    let status =
        json!({"phase": "Bound", "accessModes": spec["accessModes"], "capacity": spec["capacity"]});
    if let Ok(claim) = context.update(claim) {
        status::write(context, claim, status);
    }
    set_phase(context, volume, "Bound");
}

/// Reserves a volume for the claim, unless the one that it names is missing or taken.
fn bind_volume(context: &mut Context, claim: &Value) -> Option<Value> {
    let Some(name) = claim["spec"]["volumeName"].as_str() else {
        return context.create(provisioned(claim)).ok();
    };
    let mut volume = context.get(&volume_id(name))?;
    let holder = &volume["spec"]["claimRef"];
    let is_ours = ["namespace", "name", "uid"]
        .iter()
        .all(|key| holder[key].is_null() || holder[key] == claim["metadata"][key]);
    volume.put("spec.claimRef", reference(claim));
    is_ours.then(|| context.update(volume).ok())?
}

fn reference(claim: &Value) -> Value {
    let metadata = &claim["metadata"];
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]})
}

fn provisioned(claim: &Value) -> Value {
    let (spec, name) = (
        &claim["spec"],
        format!("pvc-{}", claim["metadata"]["uid"].text()),
    );
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": {"storage": spec.at("resources.requests.storage")},
            "claimRef": reference(claim),
            "hostPath": {"path": format!("/var/lib/volumes/{name}")},
            "persistentVolumeReclaimPolicy": "Delete",
            "storageClassName": spec["storageClassName"],
            "volumeMode": spec["volumeMode"],
        },
    })
}

pub(super) fn volume(context: &mut Context, volume: Value) {
    if volume["status"]["phase"] == "Pending" {
        let name = object::name(&volume).to_owned();
        set_phase(context, volume, "Available");
        let claims = context.list("", "PersistentVolumeClaim", None).into_iter();
        claims
            .filter(|each| each["spec"]["volumeName"] == name)
            .for_each(|each| claim(context, each));
    }
}

fn set_phase(context: &mut Context, volume: Value, phase: &str) {
    let status = json!({"phase": phase, "lastPhaseTransitionTime": stamp(context.now())});
    status::write(context, volume, status);
}

/// Deletes or releases the volume of a claim that is gone.
pub(super) fn reclaim(context: &mut Context, claim: &Value) {
    let id = volume_id(claim["spec"]["volumeName"].text());
    match context
        .get(&id)
        .filter(|volume| volume.at("spec.claimRef.uid") == claim.at("metadata.uid"))
    {
        Some(volume) if volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete" => {
            context.delete(&id)
        }
        Some(volume) => set_phase(context, volume, "Released"),
        None => {}
    }
}

/// Lets a claim or volume go if it is being deleted, and tells whether it is.
pub(super) fn release(context: &mut Context, object: Value) -> bool {
    let deleting = object["metadata"]["deletionTimestamp"].is_string();
    let finalizers = object["metadata"]["finalizers"].items();
    let others: Vec<_> = finalizers
        .iter()
        .filter(|name| *name != CLAIM_PROTECTION && *name != VOLUME_PROTECTION)
        .collect();
    if deleting && others.len() < finalizers.len() {
        let patch = json!({"metadata": {"finalizers": others, "resourceVersion": object["metadata"]["resourceVersion"]}});
        let _ = context.merge_patch(&ObjectId::of(&object), "", patch);
    }
    deleting
}

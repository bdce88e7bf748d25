//! The life of a CustomResourceDefinition: established, changed, emptied and removed.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Task, remove_finalizer, set_condition};
use crate::{
    catalog::{CRDS, Kind},
    server::{ClusterState, Deletion, Server},
    storage::{Object, Store},
};

const FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";

/// What the first deletion of a definition does to it.
pub(crate) fn mark_terminating(crd: &mut Value, now: Timestamp) {
    match crd["metadata"]["finalizers"].as_array_mut() {
        Some(finalizers) if finalizers.contains(&FINALIZER.into()) => {}
        Some(finalizers) => finalizers.push(FINALIZER.into()),
        None => crd["metadata"]["finalizers"] = json!([FINALIZER]),
    }
    let message =
        "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon";
    set_condition(
        &mut crd["status"],
        "Terminating",
        true,
        "InstanceDeletionPending",
        message,
        now,
    );
}

pub(super) fn notice_removal(cluster: &mut ClusterState, removed: &Object) {
    let name = &removed.kind().store;
    if removed.kind().is_custom
        && cluster
            .find(CRDS, "", name)
            .is_some_and(|crd| crd.content.is_being_deleted)
        && is_empty(cluster, name)
    {
        cluster.agenda.add(Task::Definition(name.to_string()));
    }
}

pub(super) fn reconcile(server: &mut Server, name: &str) {
    match server.cluster.find(CRDS, "", name).cloned() {
        None => withdraw(server.cluster, name),
        Some(crd) if !crd.content.is_being_deleted => establish(server, &crd),
        Some(crd) if !crd.has_finalizer(FINALIZER) => {}
        Some(crd) if is_empty(server.cluster, name) => remove_finalizer(server, &crd, FINALIZER),
        Some(crd) => delete_instances(server, &crd),
    }
}

fn is_empty(cluster: &ClusterState, name: &str) -> bool {
    cluster.stores.get(name).is_none_or(Store::is_empty)
}

fn establish(server: &mut Server, crd: &Object) {
    let versions = server.shared.definitions.compile(crd);
    let conflict = versions
        .first()
        .and_then(|kind| conflict(server.cluster, kind));
    let (old, now) = (crd.member::<Value>("status"), server.now());
    let mut status = old.clone();
    let served = server.cluster.catalog.versions(crd.name());
    if let Some((reason, name)) = conflict {
        set_condition(
            &mut status,
            "NamesAccepted",
            false,
            reason,
            &format!("{name:?} is already in use"),
            now,
        );
        if served.is_none() {
            set_condition(
                &mut status,
                "Established",
                false,
                "NotAccepted",
                "not all names are accepted",
                now,
            );
        }
    } else {
        status["acceptedNames"] = crd.member::<Names>("spec").names;
        set_condition(
            &mut status,
            "NamesAccepted",
            true,
            "NoConflicts",
            "no conflicts found",
            now,
        );
        set_condition(
            &mut status,
            "Established",
            true,
            "InitialNamesAccepted",
            "the initial names have been accepted",
            now,
        );
        if served.is_none_or(|served| !Arc::ptr_eq(served, &versions)) {
            end_watches(server.cluster, crd.name());
            server.cluster.catalog.define(crd.name().into(), versions);
        }
    }
    if status != old {
        server.amend(crd, "status", json!({"status": status}));
    }
}

/// The part of a definition's `spec` that can be read without building its schemas.
#[derive(Default, serde::Deserialize)]
struct Names {
    names: Value,
}

/// The first name of `kind` that another definition in its group has, and the reason to report.
fn conflict<'a>(cluster: &ClusterState, kind: &'a Kind) -> Option<(&'static str, &'a String)> {
    let others: Vec<_> = cluster
        .catalog
        .all()
        .filter(|other| other.group == kind.group && other.store != kind.store)
        .collect();
    let is_resource = |name: &String| {
        others.iter().any(|other| {
            other.plural == *name || other.singular == *name || other.short_names.contains(name)
        })
    };
    let is_kind = |name: &String| {
        others
            .iter()
            .any(|other| other.kind == *name || other.list_kind == *name)
    };
    let kinds = [
        ("ListKindConflict", &kind.list_kind),
        ("KindConflict", &kind.kind),
    ];
    let short_names = kind
        .short_names
        .iter()
        .map(|name| ("ShortNamesConflict", name));
    let mut resources = short_names.chain([
        ("SingularConflict", &kind.singular),
        ("PluralConflict", &kind.plural),
    ]);
    kinds
        .into_iter()
        .find(|(_, name)| is_kind(name))
        .or_else(|| resources.find(|(_, name)| is_resource(name)))
}

fn delete_instances(server: &mut Server, crd: &Object) {
    for instance in server
        .cluster
        .objects(crd.name(), "")
        .cloned()
        .collect::<Vec<_>>()
    {
        server.delete_stored(instance, &Deletion::default());
    }
    let mut status = crd.member::<Value>("status");
    let message = "CustomResource deletion is in progress";
    set_condition(
        &mut status,
        "Terminating",
        true,
        "InstanceDeletionInProgress",
        message,
        server.now(),
    );
    server.amend(crd, "status", json!({"status": status}));
}

/// Stops serving a definition, which may free names that others of its group are waiting for.
fn withdraw(cluster: &mut ClusterState, name: &str) {
    cluster.catalog.undefine(name);
    end_watches(cluster, name);
    let unserved = cluster
        .objects(CRDS, "")
        .filter(|crd| cluster.catalog.versions(crd.name()).is_none());
    for task in unserved
        .map(|crd| Task::Definition(crd.name().to_owned()))
        .collect::<Vec<_>>()
    {
        cluster.agenda.add(task);
    }
}

fn end_watches(cluster: &mut ClusterState, name: &str) {
    if let Some(store) = cluster.stores.get_mut(name) {
        store.end_watches();
    }
}

//! Empties a namespace that is being deleted, and says what remains.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use super::{Task, schedule, set_condition};
use crate::{
    catalog::NAMESPACES,
    server::{ClusterState, Deletion, Server},
    storage::Object,
};

const FINALIZER: &str = "kubernetes";

pub(super) fn notice_removal(server: &mut Server, removed: &Object) {
    let name = removed.namespace();
    if !server
        .cluster
        .find(NAMESPACES, "", name)
        .is_some_and(|namespace| namespace.content.is_being_deleted)
    {
        return;
    }
    let task = Task::Namespace(name.to_owned());
    if contents(server.cluster, name).next().is_none() {
        server.cluster.agenda.add(task);
    } else {
        // Counting what remains takes a pass over it, so all removals of one second share a pass.
        let rest_of_second = Duration::from_secs(server.time.as_secs() + 1) - server.time;
        schedule(server, rest_of_second, task);
    }
}

pub(super) fn terminate(server: &mut Server, name: &str) {
    let Some(namespace) = server
        .cluster
        .find(NAMESPACES, "", name)
        .filter(|found| found.content.is_being_deleted)
        .cloned()
    else {
        return;
    };
    let mut finalizers: Vec<String> =
        serde_json::from_value(namespace.member::<Value>("spec")["finalizers"].take())
            .unwrap_or_default();
    if !finalizers.iter().any(|finalizer| finalizer == FINALIZER) {
        return;
    }
    let untouched: Vec<_> = contents(server.cluster, name)
        .filter(|object| !object.content.is_being_deleted)
        .cloned()
        .collect();
    for object in untouched {
        server.delete_stored(object, &Deletion::in_background());
    }
    let status = status(server, &namespace);
    server.amend(&namespace, "status", json!({"status": status}));
    if contents(server.cluster, name).next().is_none() {
        finalizers.retain(|finalizer| finalizer != FINALIZER);
        server.amend(
            &namespace,
            "finalize",
            json!({"spec": {"finalizers": finalizers}}),
        );
    }
}

fn contents<'a>(cluster: &'a ClusterState, namespace: &'a str) -> impl Iterator<Item = &'a Object> {
    cluster
        .stores
        .values()
        .flat_map(move |store| store.list(namespace))
}

fn status(server: &Server, namespace: &Object) -> Value {
    let (mut resources, mut finalizers) = (BTreeMap::new(), BTreeMap::new());
    for object in contents(server.cluster, namespace.name()) {
        *resources
            .entry((&object.kind().plural, &object.kind().group))
            .or_insert(0) += 1;
        for finalizer in &object.content.finalizers {
            *finalizers.entry(finalizer).or_insert(0) += 1;
        }
    }
    let resources: Vec<_> = resources
        .iter()
        .map(|((plural, group), count)| format!("{plural}.{group} has {count} resource instances"))
        .collect();
    let finalizers: Vec<_> = finalizers
        .iter()
        .map(|(name, count)| format!("{name} in {count} resource instances"))
        .collect();

    let (mut status, now) = (namespace.member::<Value>("status"), server.now());
    let mut set = |name, is_true, reason, message: &str| {
        set_condition(&mut status, name, is_true, reason, message, now)
    };
    set(
        "NamespaceDeletionDiscoveryFailure",
        false,
        "ResourcesDiscovered",
        "All resources successfully discovered",
    );
    set(
        "NamespaceDeletionGroupVersionParsingFailure",
        false,
        "ParsedGroupVersions",
        "All legacy kube types successfully parsed",
    );
    set(
        "NamespaceDeletionContentFailure",
        false,
        "ContentDeleted",
        "All content successfully deleted, may be waiting on finalization",
    );
    if resources.is_empty() {
        set(
            "NamespaceContentRemaining",
            false,
            "ContentRemoved",
            "All content successfully removed",
        );
    } else {
        let message = format!("Some resources are remaining: {}", resources.join(", "));
        set(
            "NamespaceContentRemaining",
            true,
            "SomeResourcesRemain",
            &message,
        );
    }
    if finalizers.is_empty() {
        set(
            "NamespaceFinalizersRemaining",
            false,
            "ContentHasNoFinalizers",
            "All content-preserving finalizers finished",
        );
    } else {
        let message = format!(
            "Some content in the namespace has finalizers remaining: {}",
            finalizers.join(", ")
        );
        set(
            "NamespaceFinalizersRemaining",
            true,
            "SomeFinalizersRemain",
            &message,
        );
    }
    status
}

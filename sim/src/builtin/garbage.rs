//! The garbage collector.

use serde_json::{Value, json};

use super::{Task, remove_finalizer};
use crate::{
    server::{ClusterState, Deletion, FOREGROUND_FINALIZER, ORPHAN_FINALIZER, Propagation, Server},
    storage::{Address, Object, Revision, Uid},
};

enum Owner<'a> {
    Present(&'a Object),
    Gone,
    /// Its kind is not served, or it is namespaced and its dependent is not.
    Unknowable,
}

pub(super) fn notice(cluster: &mut ClusterState, revision: &Revision) {
    let object = revision.object();
    let (owners_before, owners_after) = revision.owners();
    let mut affected = Vec::new();
    let is_waiting = |side: &Option<Object>| side.as_ref().is_some_and(waits_for_dependents);
    if revision.after.is_none() || (is_waiting(&revision.after) && !is_waiting(&revision.before)) {
        affected.extend(cluster.dependents(object.uid).map(Object::address));
    }
    let has_new_owners = !owners_after.is_empty() && owners_after != owners_before;
    if has_new_owners
        || revision
            .after
            .as_ref()
            .is_some_and(|after| after.content.is_being_deleted)
    {
        affected.push(object.address());
    }
    if let Some(before) = &revision.before
        && owners_before
            .iter()
            .any(|owner| owner.blocks_deletion && !owners_after.contains(owner))
    {
        for reference in references(before) {
            if let Owner::Present(owner) = find_owner(cluster, before, &reference)
                && waits_for_dependents(owner)
            {
                affected.push(owner.address());
            }
        }
    }
    for address in affected {
        cluster.agenda.add(Task::Collect(address));
    }
}

pub(super) fn collect(server: &mut Server, address: &Address) {
    let Some(object) = server.cluster.at(address).cloned() else {
        return;
    };
    if !object.content.is_being_deleted {
        follow_owners(server, object);
    } else if object.has_finalizer(ORPHAN_FINALIZER) {
        for dependent in server
            .cluster
            .dependents(object.uid)
            .cloned()
            .collect::<Vec<_>>()
        {
            let mut kept = references(&dependent);
            kept.retain(|reference| uid_in(reference) != object.uid);
            set_references(server, &dependent, &kept);
        }
        remove_finalizer(server, &object, ORPHAN_FINALIZER);
    } else if object.has_finalizer(FOREGROUND_FINALIZER) {
        let blocks = |dependent: &Object| {
            dependent
                .content
                .owners
                .iter()
                .any(|owner| owner.uid == object.uid && owner.blocks_deletion)
        };
        if !server.cluster.dependents(object.uid).any(blocks) {
            remove_finalizer(server, &object, FOREGROUND_FINALIZER);
        }
    }
}

/// Deletes an object that has no living owner, or else drops its references to the others.
fn follow_owners(server: &mut Server, object: Object) {
    let references = references(&object);
    let (mut living, mut is_awaited) = (Vec::new(), false);
    for reference in &references {
        match find_owner(server.cluster, &object, reference) {
            Owner::Unknowable => return,
            Owner::Gone => {}
            Owner::Present(owner) if waits_for_dependents(owner) => is_awaited = true,
            Owner::Present(_) => living.push(reference.clone()),
        }
    }
    if living.len() == references.len() {
        return;
    }
    if !living.is_empty() {
        return set_references(server, &object, &living);
    }
    let has_dependents = server.cluster.dependents(object.uid).next().is_some();
    let propagation = if is_awaited && has_dependents {
        // Owners that form a ring would wait for each other for ever.
        if server
            .cluster
            .dependents(object.uid)
            .any(waits_for_dependents)
        {
            unblock(server, &object, references);
        }
        Propagation::Foreground
    } else if object.has_finalizer(ORPHAN_FINALIZER) {
        Propagation::Orphan
    } else if object.has_finalizer(FOREGROUND_FINALIZER) {
        Propagation::Foreground
    } else {
        Propagation::Background
    };
    let object = server
        .cluster
        .at(&object.address())
        .cloned()
        .unwrap_or(object);
    server.delete_stored(
        object,
        &Deletion {
            propagation: Some(propagation),
            ..Deletion::default()
        },
    );
}

fn unblock(server: &mut Server, object: &Object, mut references: Vec<Value>) {
    for reference in references
        .iter_mut()
        .filter(|reference| reference["blockOwnerDeletion"] == true)
    {
        reference["blockOwnerDeletion"] = false.into();
    }
    set_references(server, object, &references);
}

fn waits_for_dependents(object: &Object) -> bool {
    object.content.is_being_deleted && object.has_finalizer(FOREGROUND_FINALIZER)
}

fn find_owner<'a>(cluster: &'a ClusterState, dependent: &Object, reference: &Value) -> Owner<'a> {
    let text = |field| reference[field].as_str().unwrap_or_default();
    let kind = cluster.catalog.of_type(text("apiVersion"), text("kind"));
    let Some(kind) = kind.filter(|kind| !kind.namespaced || dependent.kind().namespaced) else {
        return Owner::Unknowable;
    };
    let found = cluster.find(&kind.store, kind.scope(dependent.namespace()), text("name"));
    found
        .filter(|owner| owner.uid == uid_in(reference))
        .map_or(Owner::Gone, Owner::Present)
}

fn uid_in(reference: &Value) -> Uid {
    Uid::parse(reference["uid"].as_str().unwrap_or_default())
}

fn references(object: &Object) -> Vec<Value> {
    match object.metadata()["ownerReferences"].take() {
        Value::Array(references) => references,
        _ => Vec::new(),
    }
}

fn set_references(server: &mut Server, object: &Object, references: &[Value]) {
    server.amend(
        object,
        "",
        json!({"metadata": {"ownerReferences": references}}),
    );
}

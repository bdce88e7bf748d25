//! The controllers that every cluster has. They are functions that run right after the write or the
//! timer that concerns them, so an idle cluster has no task and no watch.

mod accounts;
mod context;
mod definitions;
mod garbage;
mod namespaces;
mod roles;
mod switches;

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

pub(crate) use context::Context;
pub(crate) use definitions::mark_terminating;
use fleetlab_manifest::object::ObjectId;
use jiff::Timestamp;
use serde_json::{Value, json};
pub use switches::Builtin;
pub(crate) use switches::Switches;

use crate::{
    Entry,
    catalog::{CLUSTER_ROLES, CRDS, Kind, NAMESPACES, PODS, SECRETS, SERVICE_ACCOUNTS},
    conditions::Condition,
    server::{Deletion, Server},
    storage::{Address, Object},
    workloads,
};

/// An object for one controller to look at.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Task {
    Collect(Address),
    Namespace(String),
    Definition(String),
    DefaultAccount(String),
    TokenSecret(Address),
    AggregateRoles,
    StopPod(Address),
    Workload(ObjectId),
}

/// The work that waits, in order and without repeats.
#[derive(Default)]
pub(crate) struct Agenda {
    tasks: VecDeque<Task>,
    waiting: BTreeSet<Task>,
    workload_writes: VecDeque<Entry>,
}

impl Agenda {
    pub fn add(&mut self, task: Task) {
        if self.waiting.insert(task.clone()) {
            self.tasks.push_back(task);
        }
    }
}

/// Works out who needs to hear of a write.
pub(crate) fn notice(server: &mut Server, entry: &Entry) {
    let revision = &entry.revision;
    garbage::notice(server.cluster, revision);
    if revision.after.is_none() {
        namespaces::notice_removal(server, revision.object());
        definitions::notice_removal(server.cluster, revision.object());
    }
    assign(server, revision.object());
    roles::notice(server.cluster, revision);
    accounts::notice(server.cluster, revision);
    if revision.object().kind().is_workload {
        server
            .cluster
            .agenda
            .workload_writes
            .push_back(entry.clone());
    }
}

/// Hands an object to the controller of its kind.
fn assign(server: &mut Server, object: &Object) {
    let name = || object.name().to_owned();
    server.cluster.agenda.add(match &*object.kind().store {
        NAMESPACES if object.content.is_being_deleted => Task::Namespace(name()),
        NAMESPACES => Task::DefaultAccount(name()),
        SERVICE_ACCOUNTS if object.name() == "default" => {
            Task::DefaultAccount(object.namespace().to_owned())
        }
        SECRETS if accounts::is_token_secret(object) => Task::TokenSecret(object.address()),
        CLUSTER_ROLES if roles::is_aggregating(object) => Task::AggregateRoles,
        CRDS => Task::Definition(name()),
        PODS if object.content.is_being_deleted => Task::StopPod(object.address()),
        _ => return,
    });
}

/// Has every controller look at every object again, after a change that was not a write.
pub(crate) fn resync(server: &mut Server) {
    let objects: Vec<_> = server
        .cluster
        .stores
        .values()
        .flat_map(|store| store.list(""))
        .cloned()
        .collect();
    for object in objects {
        if object.content.is_being_deleted || !object.content.owners.is_empty() {
            server.cluster.agenda.add(Task::Collect(object.address()));
        }
        if !object.kind().is(CRDS) {
            assign(server, &object);
        }
        if object.kind().is_workload {
            server.cluster.agenda.add(Task::Workload(object.id()));
        }
    }
}

/// Tells the workload controllers that someone is about to read objects of `kind`.
pub(crate) fn look(server: &mut Server, kind: &Kind, namespace: &str) {
    if kind.is_workload {
        let namespace = Some(kind.scope(namespace)).filter(|namespace| !namespace.is_empty());
        workloads::look(
            &mut Context::new(server),
            &kind.group,
            &kind.kind,
            namespace,
        );
        run(&mut server.acting_as_controllers());
    }
}

/// Works until there is nothing left to do at this instant.
pub(crate) fn run(server: &mut Server) {
    loop {
        if let Some(task) = server.cluster.agenda.tasks.pop_front() {
            server.cluster.agenda.waiting.remove(&task);
            perform(server, task);
        } else if let Some(entry) = server.cluster.agenda.workload_writes.pop_front() {
            workloads::changed(&mut Context::new(server), &entry);
        } else {
            return;
        }
    }
}

fn perform(server: &mut Server, task: Task) {
    let is_on = |controller| server.cluster.switches.is_on(controller);
    match task {
        Task::Collect(address) if is_on(Builtin::GarbageCollector) => {
            garbage::collect(server, &address)
        }
        Task::Namespace(name) if is_on(Builtin::Namespaces) => namespaces::terminate(server, &name),
        Task::Definition(name) => definitions::reconcile(server, &name),
        Task::DefaultAccount(namespace) if is_on(Builtin::ServiceAccounts) => {
            accounts::ensure_default(server, &namespace)
        }
        Task::TokenSecret(address) if is_on(Builtin::ServiceAccounts) => {
            accounts::fill_token(server, &address)
        }
        Task::AggregateRoles if is_on(Builtin::RoleAggregation) => roles::aggregate(server),
        Task::StopPod(address) if is_on(Builtin::Pods) => {
            if let Some(pod) = server
                .cluster
                .at(&address)
                .filter(|pod| pod.content.is_being_deleted)
                .cloned()
            {
                server.delete_stored(
                    pod,
                    &Deletion {
                        grace_seconds: Some(0),
                        ..Deletion::default()
                    },
                );
            }
        }
        Task::Workload(id) => workloads::wake(&mut Context::new(server), &id),
        _ => {}
    }
}

fn schedule(server: &mut Server, delay: Duration, task: Task) {
    server
        .shared
        .timers
        .insert((server.time + delay, server.cluster.index, task));
}

/// Sets a condition that is either true or false.
fn set_condition(
    status: &mut Value,
    name: &str,
    is_true: bool,
    reason: &str,
    message: &str,
    now: Timestamp,
) {
    let condition = Condition {
        name,
        status: if is_true { "True" } else { "False" },
        reason,
        message,
    };
    condition.set(status, None, now);
}

fn remove_finalizer(server: &mut Server, object: &Object, finalizer: &str) {
    let kept: Vec<_> = object
        .content
        .finalizers
        .iter()
        .filter(|name| ***name != *finalizer)
        .collect();
    server.amend(object, "", json!({"metadata": {"finalizers": kept}}));
}

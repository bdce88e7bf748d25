//! What a workload controller can do to its cluster.

use std::{sync::Arc, time::Duration};

use fleetlab_manifest::object::{self, ObjectId};
use jiff::Timestamp;
use serde_json::Value;

use super::{Builtin, Task};
use crate::{
    catalog::Kind,
    rules::Change,
    server::{CONTROLLER_MANAGER, Deletion, Server, Write},
    status::Status,
    storage::{Object, Uid},
    workloads,
};

pub(crate) struct Context<'a> {
    server: Server<'a>,
    manager: &'static str,
}

impl<'a> Context<'a> {
    pub(super) fn new(server: &'a mut Server) -> Self {
        Self {
            server: server.acting_as_controllers(),
            manager: CONTROLLER_MANAGER,
        }
    }

    pub fn now(&self) -> Timestamp {
        self.server.now()
    }

    pub fn state(&mut self) -> &mut workloads::State {
        &mut self.server.cluster.workloads
    }

    pub fn enabled(&self, controller: Builtin) -> bool {
        self.server.cluster.switches.is_on(controller)
    }

    pub fn has_crashing_images(&self) -> bool {
        !self.server.cluster.crashing_images.is_empty()
    }

    pub fn crashes(&self, image: &str) -> bool {
        self.server.cluster.crashing_images.contains(image)
    }

    /// Names the field manager of the writes that follow.
    pub fn act_as(&mut self, manager: &'static str) {
        self.manager = manager;
    }

    /// An object in its kind's preferred version. Here no object has `managedFields`, so a write
    /// keeps the stored ones.
    pub fn get(&self, id: &ObjectId) -> Option<Value> {
        Some(self.read(id)?.without_managers())
    }

    pub fn list(&self, group: &str, kind: &str, namespace: Option<&str>) -> Vec<Value> {
        let cluster = &self.server.cluster;
        let Some(kind) = cluster.catalog.preferred(group, kind) else {
            return Vec::new();
        };
        let objects = cluster.objects(&kind.store, kind.scope(namespace.unwrap_or_default()));
        objects
            .map(|object| kind.present(object).without_managers())
            .collect()
    }

    /// The objects that name this uid as an owner.
    pub fn dependents(&self, uid: &str) -> Vec<Value> {
        self.server
            .cluster
            .dependents(Uid::parse(uid))
            .map(Object::without_managers)
            .collect()
    }

    pub fn create(&mut self, object: Value) -> Result<Value, Status> {
        let (kind, id) = (self.kind_of(&object)?, ObjectId::of(&object));
        let write = Write {
            manager: self.manager,
            ..Write::internal(&kind, &id.namespace, "")
        };
        Ok(self
            .server
            .create(&write, object)?
            .object
            .without_managers())
    }

    pub fn update(&mut self, object: Value) -> Result<Value, Status> {
        self.write(
            &self.kind_of(&object)?,
            &ObjectId::of(&object),
            "",
            Change::Whole(object),
        )
        .map(|written| written.without_managers())
    }

    pub fn update_status(&mut self, object: Value) -> Result<Object, Status> {
        self.write(
            &self.kind_of(&object)?,
            &ObjectId::of(&object),
            "status",
            Change::Whole(object),
        )
    }

    pub fn merge_patch(
        &mut self,
        id: &ObjectId,
        subresource: &str,
        patch: Value,
    ) -> Result<Object, Status> {
        let kind = self
            .server
            .cluster
            .catalog
            .preferred(&id.group, &id.kind)
            .cloned();
        self.write(
            &kind.ok_or_else(Status::no_such_path)?,
            id,
            subresource,
            Change::MergePatch(patch),
        )
    }

    /// Deletes an object if it exists, with no grace period, and its dependents in the background.
    pub fn delete(&mut self, id: &ObjectId) {
        let stored = self
            .read(id)
            .and_then(|object| self.server.cluster.at(&object.address()).cloned());
        if let Some(stored) = stored {
            self.server.delete_stored(
                stored,
                &Deletion {
                    grace_seconds: Some(0),
                    ..Deletion::in_background()
                },
            );
        }
    }

    /// Has [`workloads::wake`] called for `id` once this much time has passed.
    pub fn wake_after(&mut self, delay: Duration, id: &ObjectId) {
        super::schedule(&mut self.server, delay, Task::Workload(id.clone()));
    }

    fn read(&self, id: &ObjectId) -> Option<Object> {
        let cluster = &self.server.cluster;
        cluster.read(
            cluster.catalog.preferred(&id.group, &id.kind)?,
            &id.namespace,
            &id.name,
        )
    }

    fn kind_of(&self, object: &Value) -> Result<Arc<Kind>, Status> {
        let kind = self
            .server
            .cluster
            .catalog
            .of_type(object::api_version(object), object::kind(object));
        kind.cloned().ok_or_else(Status::no_such_path)
    }

    fn write(
        &mut self,
        kind: &Arc<Kind>,
        id: &ObjectId,
        subresource: &str,
        change: Change,
    ) -> Result<Object, Status> {
        let write = Write {
            subresource,
            manager: self.manager,
            ..Write::internal(kind, &id.namespace, &id.name)
        };
        Ok(self.server.update(&write, change)?.object)
    }
}

//! Creating an object, by a request of its own or by a write to a name that is free.

use fleetlab_manifest::object;
use rand::RngExt;
use serde_json::Value;

use super::{
    Server, Target, Write,
    write::{Written, check_size, metadata_text},
};
use crate::{
    catalog::{CRDS, Kind, NAMESPACES},
    rules::{Change, Proposal},
    status::{Cause, Status, Subject},
    storage::{Content, Object, Uid},
};

impl Server<'_> {
    pub fn create(&mut self, write: &Write, object: Value) -> Result<Written, Status> {
        let proposal = self.propose(write, None, Change::Whole(object))?;
        self.insert(write, proposal)
    }

    /// A replacement or a patch of an object that does not exist.
    pub(super) fn create_on_update(
        &mut self,
        write: &Write,
        change: Change,
    ) -> Result<Written, Status> {
        let subject = write.kind.subject(write.name);
        let may_create = match change {
            Change::Apply { .. } => true,
            Change::Whole(_) => is_created_by_update(write.kind),
            _ => false,
        };
        if !may_create || !write.subresource.is_empty() {
            return Err(Status::not_found(subject));
        }
        let mut proposal = self.propose(write, None, change)?;
        let uid = metadata_text(&proposal.object, "uid");
        if !uid.is_empty() {
            let why = format!(
                "uid mismatch: the provided object specified UID {uid}, and no existing object was found"
            );
            return Err(Status::conflict(subject, &why));
        }
        if let Some(user) = write.user {
            let Write {
                kind,
                namespace,
                name,
                ..
            } = *write;
            self.authorize(
                user,
                Target {
                    verb: "create",
                    group: &kind.group,
                    plural: &kind.plural,
                    namespace,
                    name,
                    ..Target::default()
                },
            )?;
        }
        object::map_at(&mut proposal.object, &["metadata"]).remove("resourceVersion");
        self.insert(write, proposal)
    }

    fn insert(
        &mut self,
        write: &Write,
        Proposal {
            object: mut new,
            managers,
            warnings,
        }: Proposal,
    ) -> Result<Written, Status> {
        let kind = write.kind;
        self.check_room(write, object::name(&new))?;
        if object::name(&new).is_empty() && !metadata_text(&new, "generateName").is_empty() {
            new["metadata"]["name"] = self
                .generate_name(write, metadata_text(&new, "generateName"))
                .into();
        }
        let uid = Uid::random(&mut self.shared.rng);
        let metadata = object::map_at(&mut new, &["metadata"]);
        metadata.retain(|name, _| !name.starts_with("deletion"));
        metadata.insert("uid".into(), uid.to_string().into());
        metadata.insert("creationTimestamp".into(), self.timestamp(0).into());
        let existing = self
            .cluster
            .find(&kind.store, write.namespace, object::name(&new))
            .cloned();
        let has_version = !matches!(metadata_text(&new, "resourceVersion"), "" | "0");
        self.admit(
            write,
            None,
            &mut new,
            write.is_dry_run || has_version || existing.is_some(),
        )?;
        if has_version {
            return Err(Status::unclassified(
                "resourceVersion should not be set on objects to be created",
            ));
        }
        if let Some(existing) = existing {
            return Err(Status::already_exists(
                kind.subject(existing.name()),
                existing.content.is_being_deleted,
            ));
        }
        let content = Content::encode(kind, &new, &managers, None, &mut self.shared.pool);
        let object = Object {
            content,
            uid,
            version: 0,
            created: self.now().as_second(),
        };
        check_size(&object)?;
        let object = if write.is_dry_run {
            object
        } else {
            self.commit(None, Some(object))
        };
        Ok(Written {
            object,
            is_new: true,
            warnings,
        })
    }

    /// Nothing is created in a namespace, or for a definition, that is missing or on its way out.
    pub(super) fn check_room(&self, write: &Write, name: &str) -> Result<(), Status> {
        let Write {
            kind, namespace, ..
        } = *write;
        if kind.is_custom
            && self
                .cluster
                .find(CRDS, "", &kind.store)
                .is_some_and(|crd| crd.content.is_being_deleted)
        {
            return Err(Status::forbidden(
                kind.subject(name),
                "create not allowed while custom resource definition is terminating",
            ));
        }
        if !kind.namespaced {
            return Ok(());
        }
        match self.cluster.find(NAMESPACES, "", namespace) {
            None => Err(Status::not_found(Subject {
                group: "",
                kind: NAMESPACES,
                name: namespace,
            })),
            Some(found) if found.content.is_being_deleted => {
                let why = format!(
                    "unable to create new content in namespace {namespace} because it is being terminated"
                );
                let cause = Cause::new(
                    "NamespaceTerminating",
                    "metadata.namespace",
                    format!("namespace {namespace} is being terminated"),
                );
                Err(Status::forbidden(kind.subject(name), &why).with_causes(&[cause]))
            }
            Some(_) => Ok(()),
        }
    }

    fn generate_name(&mut self, write: &Write, prefix: &str) -> String {
        const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        loop {
            let mut name = prefix[..prefix.floor_char_boundary(58)].to_owned();
            name.extend(
                (0..5).map(|_| char::from(LETTERS[self.shared.rng.random_range(0..LETTERS.len())])),
            );
            if self
                .cluster
                .find(&write.kind.store, write.namespace, &name)
                .is_none()
            {
                return name;
            }
        }
    }
}

fn is_created_by_update(kind: &Kind) -> bool {
    const KINDS: [&str; 10] = [
        "ClusterRole",
        "ClusterRoleBinding",
        "Endpoints",
        "Event",
        "Lease",
        "LimitRange",
        "Role",
        "RoleBinding",
        "RuntimeClass",
        "Service",
    ];
    !kind.is_custom && KINDS.contains(&kind.kind.as_str())
}

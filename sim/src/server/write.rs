//! Creating and updating: the steps that are the same for every kind.

use std::sync::Arc;

use fleetlab_manifest::object;
use rand::RngExt;
use serde_json::{Value, json};

use super::{CONTROLLER_MANAGER, MAX_BODY_BYTES, Request, Server, Target};
use crate::{
    auth::User,
    catalog::{CRDS, Kind, NAMESPACES, PODS, SERVICES},
    rules::{self, Change, FieldValidation, Live, Proposal},
    status::{Cause, Status, Subject},
    storage::{Content, Object, Uid},
};

/// What serde_json reads by default, less the levels that a list or a table puts around an object.
const MAX_DEPTH: usize = 120;
/// etcd's limit. Built-in kinds are stored as protobuf, which is smaller than their JSON.
const MAX_CUSTOM_BYTES: usize = 3 << 19;

/// Where a write goes, and its options.
#[derive(Clone, Copy)]
pub(crate) struct Write<'a> {
    pub kind: &'a Arc<Kind>,
    pub namespace: &'a str,
    /// Empty when the name is in the object to create.
    pub name: &'a str,
    pub subresource: &'a str,
    pub manager: &'a str,
    pub is_dry_run: bool,
    pub validation: FieldValidation,
    pub duplicates: &'a [String],
    /// `None` for a built-in controller, which may do anything.
    pub user: Option<&'a User>,
}

pub(crate) struct Written {
    pub object: Object,
    pub is_new: bool,
    pub warnings: Vec<String>,
}

impl<'a> Write<'a> {
    pub fn internal(kind: &'a Arc<Kind>, namespace: &'a str, name: &'a str) -> Self {
        Self {
            kind,
            namespace: kind.scope(namespace),
            name,
            subresource: "",
            manager: CONTROLLER_MANAGER,
            is_dry_run: false,
            validation: FieldValidation::Ignore,
            duplicates: &[],
            user: None,
        }
    }

    pub fn to(object: &'a Object) -> Self {
        Self::internal(object.kind(), object.namespace(), object.name())
    }

    pub(super) fn parse(
        request: &'a Request,
        target: Target<'a>,
        kind: &'a Arc<Kind>,
        user: &'a User,
    ) -> Result<Self, Status> {
        let dry_run: Vec<_> = request.options("dryRun").collect();
        let mut causes = Vec::from_iter(dry_run_cause(&dry_run));
        let manager = request
            .option("fieldManager")
            .filter(|manager| !manager.is_empty())
            .unwrap_or_else(|| request.program());
        if manager.len() > 128 {
            causes.push(Cause::new(
                "FieldValueTooLong",
                "fieldManager",
                "Too long: may not be more than 128 bytes".into(),
            ));
        }
        if manager.contains(char::is_control) {
            causes.push(Cause::invalid(
                "fieldManager",
                &manager.into(),
                "invalid character",
            ));
        }
        let validation = match request.option("fieldValidation").unwrap_or_default() {
            "" | "Warn" => FieldValidation::Warn,
            "Ignore" => FieldValidation::Ignore,
            "Strict" => FieldValidation::Strict,
            other => {
                causes.push(Cause::unsupported(
                    "fieldValidation",
                    &other.into(),
                    &["", "Ignore", "Strict", "Warn"],
                ));
                FieldValidation::Warn
            }
        };
        let options = match target.verb {
            "create" => "CreateOptions",
            "update" => "UpdateOptions",
            _ => "PatchOptions",
        };
        Status::check(Subject::options(options), &causes)?;
        Ok(Self {
            subresource: target.subresource,
            manager,
            is_dry_run: !dry_run.is_empty(),
            validation,
            user: Some(user),
            ..Self::internal(kind, target.namespace, target.name)
        })
    }

    /// Makes the object agree with the path, or refuses it if it says otherwise.
    fn locate(&self, object: &mut Value) -> Result<(), Status> {
        let (name, namespace) = (object::name(object), object::namespace(object));
        if !self.name.is_empty() && name != self.name {
            return Err(Status::bad_request(format!(
                "the name of the object ({name}) does not match the name on the URL ({})",
                self.name
            )));
        }
        if self.kind.namespaced && !namespace.is_empty() && namespace != self.namespace {
            return Err(Status::bad_request(
                "the namespace of the provided object does not match the namespace sent on the request",
            ));
        }
        if namespace != self.namespace {
            let metadata = object::map_at(object, &["metadata"]);
            match self.namespace {
                "" => metadata.remove("namespace"),
                namespace => metadata.insert("namespace".into(), namespace.into()),
            };
        }
        Ok(())
    }

    fn check_version(
        &self,
        stored: &Object,
        new: &Value,
        is_replacement: bool,
    ) -> Result<(), Status> {
        let subject = self.kind.subject(self.name);
        let uid = text(new, "uid");
        if is_replacement && !uid.is_empty() && Uid::parse(uid) != stored.uid {
            let why = format!(
                "Precondition failed: UID in precondition: {uid}, UID in object meta: {}",
                stored.uid
            );
            return Err(Status::conflict(subject, &why));
        }
        let invalid = |value, why| {
            Err(Status::invalid(
                subject,
                &[Cause::invalid("metadata.resourceVersion", &value, why)],
            ))
        };
        match text(new, "resourceVersion") {
            "" | "0" if self.subresource == "scale" || !needs_version_to_update(self.kind) => {
                Ok(())
            }
            "" | "0" => invalid(json!(0), "must be specified for an update"),
            version => match version.parse::<u64>() {
                Ok(version) if version == stored.version => Ok(()),
                Ok(_) => Err(Status::conflict(
                    subject,
                    "the object has been modified; please apply your changes to the latest version and try again",
                )),
                Err(error) => Err(Status::unclassified(format!(
                    "invalid resourceVersion {version:?}: {error}"
                ))),
            },
        }
    }
}

pub(super) fn dry_run_cause(values: &[&str]) -> Option<Cause> {
    values
        .iter()
        .any(|value| *value != "All")
        .then(|| Cause::unsupported("dryRun", &json!(values), &["All"]))
}

impl Server<'_> {
    pub fn create(&mut self, write: &Write, object: Value) -> Result<Written, Status> {
        let proposal = self.propose(write, None, Change::Whole(object))?;
        self.insert(write, proposal)
    }

    pub fn update(&mut self, write: &Write, change: Change) -> Result<Written, Status> {
        let kind = write.kind;
        let Some(stored) = self
            .cluster
            .find(&kind.store, write.namespace, write.name)
            .cloned()
        else {
            return self.create_on_update(write, change);
        };
        let current = kind.present(&stored);
        let (old, old_managers) = (current.without_managers(), current.managers());
        let live = Live {
            object: &old,
            managers: &old_managers,
        };
        let is_replacement = matches!(change, Change::Whole(_));
        let Proposal {
            object: mut new,
            managers,
            warnings,
        } = self.propose(write, Some(live), change)?;
        write.check_version(&stored, &new, is_replacement)?;
        new["metadata"]["resourceVersion"] = old["metadata"]["resourceVersion"].clone();
        self.admit(write, Some(&old), &mut new, write.is_dry_run)?;
        if managers == *old_managers && new == old {
            return Ok(Written {
                object: current,
                is_new: false,
                warnings,
            });
        }
        let mut object = self.revise(&stored, kind, &new, &managers);
        check_size(&object)?;
        match has_finished_deletion(kind, &old, &new) {
            _ if write.is_dry_run => {}
            true => drop(self.remove(stored)),
            false => object = self.commit(Some(stored), Some(object)),
        }
        Ok(Written {
            object,
            is_new: false,
            warnings,
        })
    }

    /// A merge patch by a built-in controller. If it is refused, the object stays as it is.
    pub fn amend(&mut self, object: &Object, subresource: &str, patch: Value) {
        let write = Write {
            subresource,
            ..Write::to(object)
        };
        if let Err(status) = self.update(&write, Change::MergePatch(patch)) {
            tracing::warn!(
                cluster = &*self.cluster.name,
                "a built-in controller's write was refused: {status}"
            );
        }
    }

    fn create_on_update(&mut self, write: &Write, change: Change) -> Result<Written, Status> {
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
        let uid = text(&proposal.object, "uid");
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

    fn propose(
        &self,
        write: &Write,
        live: Option<Live>,
        change: Change,
    ) -> Result<Proposal, Status> {
        let Write {
            subresource,
            manager,
            validation,
            duplicates,
            ..
        } = *write;
        let request = rules::Request {
            subresource,
            manager,
            now: &self.timestamp(0),
            validation,
            duplicates,
        };
        let mut proposal = write.kind.rules.propose(live, change, &request)?;
        if is_deeper_than(&proposal.object, MAX_DEPTH) {
            return Err(Status::bad_request(format!(
                "exceeded max depth: the object has more than {MAX_DEPTH} levels"
            )));
        }
        write.locate(&mut proposal.object)?;
        Ok(proposal)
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
        if object::name(&new).is_empty() && !text(&new, "generateName").is_empty() {
            new["metadata"]["name"] = self.generate_name(write, text(&new, "generateName")).into();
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
        let has_version = !matches!(text(&new, "resourceVersion"), "" | "0");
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

    /// Runs the kind's own rules. A write that will not be stored must not use up an address.
    fn admit(
        &mut self,
        write: &Write,
        old: Option<&Value>,
        new: &mut Value,
        is_discarded: bool,
    ) -> Result<(), Status> {
        self.prevent_escalation(write, old, new)?;
        if old.is_none() && write.kind.is(PODS) {
            self.resolve_priority(new);
        }
        let mut spare =
            (is_discarded && write.kind.is(SERVICES)).then(|| self.cluster.addresses.clone());
        let addresses = spare.as_mut().unwrap_or(&mut self.cluster.addresses);
        let rules = &write.kind.rules;
        rules.admit(old, new, write.subresource, addresses)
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

fn text<'a>(object: &'a Value, metadata_field: &str) -> &'a str {
    object["metadata"][metadata_field]
        .as_str()
        .unwrap_or_default()
}

fn is_deeper_than(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => {
            levels == 0 || items.iter().any(|item| is_deeper_than(item, levels - 1))
        }
        Value::Object(members) => {
            levels == 0
                || members
                    .values()
                    .any(|member| is_deeper_than(member, levels - 1))
        }
        _ => false,
    }
}

fn check_size(object: &Object) -> Result<(), Status> {
    let limit = if object.kind().is_custom {
        MAX_CUSTOM_BYTES
    } else {
        MAX_BODY_BYTES
    };
    if object.size() > limit {
        return Err(Status::unclassified("etcdserver: request is too large"));
    }
    Ok(())
}

/// Whether this update takes away the last thing that held back the object's deletion.
fn has_finished_deletion(kind: &Kind, old: &Value, new: &Value) -> bool {
    let has_finalizers = |part: &str| {
        new[part]["finalizers"]
            .as_array()
            .is_some_and(|list| !list.is_empty())
    };
    old["metadata"]["deletionTimestamp"].is_string()
        && old["metadata"]["deletionGracePeriodSeconds"]
            .as_i64()
            .unwrap_or(0)
            == 0
        && !has_finalizers("metadata")
        && !(kind.is(NAMESPACES) && has_finalizers("spec"))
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

fn needs_version_to_update(kind: &Kind) -> bool {
    const KINDS: [&str; 9] = [
        "APIService",
        "CSIDriver",
        "CSINode",
        "CSIStorageCapacity",
        "CustomResourceDefinition",
        "Lease",
        "PodDisruptionBudget",
        "RuntimeClass",
        "VolumeAttachment",
    ];
    kind.is_custom
        || kind.group == "admissionregistration.k8s.io"
        || KINDS.contains(&kind.kind.as_str())
}

//! The options of a write, and the steps that creating and updating share.

use std::sync::Arc;

use fleetlab_manifest::object;
use serde_json::{Value, json};

use super::{CONTROLLER_MANAGER, MAX_BODY_BYTES, Request, Server, Target};
use crate::{
    auth::User,
    catalog::{Kind, PODS, SERVICES},
    rules::{self, Change, FieldValidation, Live, Proposal},
    status::{Cause, Status, Subject},
    storage::Object,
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
}

pub(super) fn dry_run_cause(values: &[&str]) -> Option<Cause> {
    values
        .iter()
        .any(|value| *value != "All")
        .then(|| Cause::unsupported("dryRun", &json!(values), &["All"]))
}

impl Server<'_> {
    pub(super) fn propose(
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

    /// Runs the kind's own rules. A write that will not be stored must not use up an address.
    pub(super) fn admit(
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
}

pub(super) fn metadata_text<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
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

pub(super) fn check_size(object: &Object) -> Result<(), Status> {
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

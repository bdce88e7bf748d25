//! Deleting: at once, or by marking an object that finalizers or a grace period hold back.

use std::sync::Arc;

use fleetlab_manifest::object;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Request, Server, write::dry_run_cause};
use crate::{
    builtin,
    catalog::{CRDS, EVENTS, Kind, NAMESPACES, PODS, SERVICES},
    status::{Cause, Status, Subject},
    storage::{Object, Uid},
};

pub(crate) const ORPHAN_FINALIZER: &str = "orphan";
pub(crate) const FOREGROUND_FINALIZER: &str = "foregroundDeletion";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Propagation {
    Background,
    Foreground,
    Orphan,
}

/// The options of a deletion.
#[derive(Default)]
pub(crate) struct Deletion {
    pub propagation: Option<Propagation>,
    pub grace_seconds: Option<i64>,
    pub preconditions: Preconditions,
    pub is_dry_run: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Preconditions {
    uid: Option<String>,
    resource_version: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeleteOptions {
    propagation_policy: Option<String>,
    orphan_dependents: Option<bool>,
    grace_period_seconds: Option<i64>,
    preconditions: Option<Preconditions>,
    dry_run: Option<Vec<String>>,
}

/// What the reply to a deletion shows.
pub(crate) enum Deleted {
    Object(Object),
    Gone(Uid),
}

impl Deletion {
    pub fn in_background() -> Self {
        Self {
            propagation: Some(Propagation::Background),
            ..Self::default()
        }
    }

    /// Reads the options from `body`, or from the query if there is none.
    pub(super) fn parse(request: &Request, body: &Value) -> Result<Self, Status> {
        let malformed = |error: &dyn std::error::Error| {
            Status::bad_request(format!("invalid DeleteOptions: {error}"))
        };
        let options = match body {
            Value::Null => DeleteOptions {
                propagation_policy: request.option("propagationPolicy").map(str::to_owned),
                orphan_dependents: request.flag("orphanDependents"),
                grace_period_seconds: request
                    .option("gracePeriodSeconds")
                    .map(str::parse)
                    .transpose()
                    .map_err(|error| malformed(&error))?,
                preconditions: None,
                dry_run: Some(request.options("dryRun").map(str::to_owned).collect()),
            },
            body => DeleteOptions::deserialize(body).map_err(|error| malformed(&error))?,
        };
        let dry_run: Vec<_> = options
            .dry_run
            .iter()
            .flatten()
            .map(String::as_str)
            .collect();
        let mut causes = Vec::from_iter(dry_run_cause(&dry_run));
        let propagation = match (
            options.propagation_policy.as_deref(),
            options.orphan_dependents,
        ) {
            (None, None) => None,
            (Some("Orphan"), None) | (None, Some(true)) => Some(Propagation::Orphan),
            (Some("Background"), None) | (None, Some(false)) => Some(Propagation::Background),
            (Some("Foreground"), None) => Some(Propagation::Foreground),
            (Some(policy), orphans) => {
                causes.push(match orphans {
                    Some(_) => Cause::invalid(
                        "propagationPolicy",
                        &policy.into(),
                        "orphanDependents and deletionPropagation cannot be both set",
                    ),
                    None => Cause::unsupported(
                        "propagationPolicy",
                        &policy.into(),
                        &["Foreground", "Background", "Orphan", "nil"],
                    ),
                });
                None
            }
        };
        Status::check(Subject::options("DeleteOptions"), &causes)?;
        Ok(Self {
            propagation,
            grace_seconds: options
                .grace_period_seconds
                .map(|seconds| if seconds < 0 { 1 } else { seconds }),
            preconditions: options.preconditions.unwrap_or_default(),
            is_dry_run: !dry_run.is_empty(),
        })
    }

    /// The object's finalizers, with the one that asks the garbage collector for this propagation.
    fn finalizers<'a>(&self, object: &'a Object) -> Vec<&'a str> {
        let kind = object.kind();
        let wanted = match self.propagation {
            _ if kind.is(EVENTS) => None,
            Some(Propagation::Background) => None,
            Some(Propagation::Foreground) => Some(FOREGROUND_FINALIZER),
            Some(Propagation::Orphan) => Some(ORPHAN_FINALIZER),
            None => {
                let orphans_by_default =
                    matches!(&*kind.store, "jobs.batch" | "replicationcontrollers");
                let present = [ORPHAN_FINALIZER, FOREGROUND_FINALIZER]
                    .into_iter()
                    .find(|name| object.has_finalizer(name));
                present.or(orphans_by_default.then_some(ORPHAN_FINALIZER))
            }
        };
        let held = object.content.finalizers.iter().map(|name| &**name);
        let kept = held.filter(|name| {
            !matches!(*name, ORPHAN_FINALIZER | FOREGROUND_FINALIZER) || Some(*name) == wanted
        });
        kept.chain(wanted.filter(|name| !object.has_finalizer(name)))
            .collect()
    }

    /// Only a pod that a node runs gets time to stop.
    fn grace_period(&self, object: &Object) -> i64 {
        if !object.kind().is(PODS) {
            return 0;
        }
        let pod = object.without_managers();
        if !pod["spec"]["nodeName"].is_string()
            || matches!(
                pod["status"]["phase"].as_str(),
                Some("Succeeded" | "Failed")
            )
        {
            return 0;
        }
        match pod["metadata"]["deletionGracePeriodSeconds"].as_i64() {
            Some(running) => self
                .grace_seconds
                .map_or(running, |seconds| seconds.min(running)),
            None => self
                .grace_seconds
                .or(pod["spec"]["terminationGracePeriodSeconds"].as_i64())
                .unwrap_or(0),
        }
    }
}

impl Preconditions {
    fn check(&self, object: &Object) -> Result<(), Status> {
        let subject = Subject {
            group: &object.kind().group,
            kind: &object.kind().kind,
            name: object.name(),
        };
        let check = |field, wanted: &Option<String>, actual: &dyn ToString, guess| match wanted {
            Some(wanted) if *wanted != actual.to_string() => {
                let actual = actual.to_string();
                let why = format!(
                    "the {field} in the precondition ({wanted}) does not match the {field} in record ({actual}). The object might have been {guess}"
                );
                Err(Status::conflict(subject, &why))
            }
            _ => Ok(()),
        };
        check("UID", &self.uid, &object.uid, "deleted and then recreated")?;
        check(
            "ResourceVersion",
            &self.resource_version,
            &object.version,
            "modified",
        )
    }
}

impl Server<'_> {
    pub fn delete(
        &mut self,
        kind: &Arc<Kind>,
        namespace: &str,
        name: &str,
        deletion: &Deletion,
    ) -> Result<Deleted, Status> {
        if kind.is(NAMESPACES) && matches!(name, "default" | "kube-public" | "kube-system") {
            return Err(Status::forbidden(
                kind.subject(name),
                "this namespace may not be deleted",
            ));
        }
        let stored = self.cluster.find(&kind.store, namespace, name).cloned();
        let stored = stored.ok_or_else(|| Status::not_found(kind.subject(name)))?;
        deletion.preconditions.check(&stored)?;
        Ok(match self.delete_stored(stored, deletion) {
            Deleted::Object(object) => Deleted::Object(kind.present(&object)),
            gone => gone,
        })
    }

    pub fn delete_stored(&mut self, stored: Object, deletion: &Deletion) -> Deleted {
        let kind = stored.kind().clone();
        let is_first = !stored.content.is_being_deleted;
        let finalizers = deletion.finalizers(&stored);
        let grace_seconds = deletion.grace_period(&stored);
        let has_contents = is_first && (kind.is(NAMESPACES) || kind.is(CRDS));
        if !is_first
            && kind.is(NAMESPACES)
            && stored.member::<Value>("spec")["finalizers"][0].is_string()
        {
            return Deleted::Object(stored);
        }
        if finalizers.is_empty() && grace_seconds == 0 && !has_contents {
            let object = if deletion.is_dry_run {
                stored
            } else {
                self.remove(stored)
            };
            return if returns_deleted_object(&kind) {
                Deleted::Object(object)
            } else {
                Deleted::Gone(object.uid)
            };
        }
        let old = stored.without_managers();
        let mut new = old.clone();
        let metadata = object::map_at(&mut new, &["metadata"]);
        metadata.remove("finalizers");
        if !finalizers.is_empty() {
            metadata.insert("finalizers".into(), json!(finalizers));
        }
        if has_contents {
            metadata.insert("deletionTimestamp".into(), self.timestamp(0).into());
            self.begin_emptying(&kind, &mut new);
        } else if old["metadata"]["deletionGracePeriodSeconds"] != grace_seconds {
            let deadline = self.timestamp(grace_seconds);
            let earlier = old["metadata"]["deletionTimestamp"]
                .as_str()
                .filter(|earlier| **earlier < *deadline);
            metadata.insert(
                "deletionTimestamp".into(),
                earlier.unwrap_or(&deadline).into(),
            );
            metadata.insert("deletionGracePeriodSeconds".into(), grace_seconds.into());
            if let Some(generation) = old["metadata"]["generation"].as_i64().filter(|_| is_first) {
                metadata.insert("generation".into(), generation.saturating_add(1).into());
            }
        }
        if new == old {
            return Deleted::Object(stored);
        }
        let marked = self.revise(&stored, &kind, &new, &stored.managers());
        Deleted::Object(if deletion.is_dry_run {
            marked
        } else {
            self.commit(Some(stored), Some(marked))
        })
    }

    fn begin_emptying(&self, kind: &Kind, object: &mut Value) {
        if kind.is(NAMESPACES) {
            object["status"]["phase"] = "Terminating".into();
        } else {
            builtin::mark_terminating(object, self.now());
        }
    }

    pub(super) fn remove(&mut self, stored: Object) -> Object {
        if stored.kind().is(SERVICES) {
            self.cluster.addresses.release(&stored.without_managers());
        }
        self.commit(Some(stored), None)
    }
}

fn returns_deleted_object(kind: &Kind) -> bool {
    match kind.group.as_str() {
        "" => matches!(
            kind.kind.as_str(),
            "Namespace"
                | "PersistentVolume"
                | "PersistentVolumeClaim"
                | "Pod"
                | "PodTemplate"
                | "ResourceQuota"
                | "Service"
                | "ServiceAccount"
        ),
        "storage.k8s.io" => kind.kind != "CSIStorageCapacity",
        group => group == "resource.k8s.io",
    }
}

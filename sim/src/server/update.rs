//! Replacing and patching an object.

use serde_json::{Value, json};

use super::{
    Server, Write,
    write::{Written, check_size, metadata_text},
};
use crate::{
    catalog::{Kind, NAMESPACES},
    rules::{Change, Live, Proposal},
    status::{Cause, Status},
    storage::{Object, Uid},
};

impl Server<'_> {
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
}

impl Write<'_> {
    fn check_version(
        &self,
        stored: &Object,
        new: &Value,
        is_replacement: bool,
    ) -> Result<(), Status> {
        let subject = self.kind.subject(self.name);
        let uid = metadata_text(new, "uid");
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
        match metadata_text(new, "resourceVersion") {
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

//! From a proposed object to the one that is stored: what a write may change, and generations.

use serde_json::Value;

use super::json::{Json, same_except};
use super::{Addresses, Rules, Source, prepare, validate};
use crate::status::Status;

impl Rules {
    /// Makes `new` what is stored in place of `old`, or says why it cannot be.
    ///
    /// The write changes nothing if `new` equals `old` afterwards. A Service takes its addresses
    /// from `addresses`, which is left alone if it is refused.
    pub fn admit(
        &self,
        old: Option<&Value>,
        new: &mut Value,
        subresource: &str,
        addresses: &mut Addresses,
    ) -> Result<(), Status> {
        let is_service = self.builtin_kind() == Some(("", "Service"));
        let part = if subresource == "scale" {
            ""
        } else {
            subresource
        };
        match old {
            Some(old) => self.keep_untouched(old, new, part),
            None => self.start(new),
        }
        if part.is_empty() {
            if let Some(kind) = self.builtin_kind() {
                prepare::prepare(kind, old, new);
            }
            if is_service {
                let causes = addresses.assign(old, new);
                self.refuse_for(new["metadata"]["name"].text(), &causes)?;
            }
        }
        if let Some(old) = old.filter(|old| part.is_empty() && self.is_new_generation(old, new)) {
            new.put(
                "metadata.generation",
                old["metadata"]["generation"].int() + 1,
            );
        }
        let causes = validate::collect(new, |object| match &self.0 {
            Source::Builtin(resource) => validate::builtin(resource, old, object, part),
            Source::Custom(kind) => kind.validate(old, object, part),
        });
        self.refuse_for(new["metadata"]["name"].text(), &causes)?;
        if is_service {
            old.into_iter().for_each(|old| addresses.release(old));
            addresses.claim(new);
        }
        Ok(())
    }

    /// The paths that a write to this subresource cannot change.
    pub(super) fn untouched_by(&self, subresource: &str) -> &'static [&'static [&'static str]] {
        match (subresource, self.builtin_kind()) {
            ("" | "finalize", _) if self.has_status() => &[&["status"]],
            ("status", Some(("apps", "Deployment"))) => &[&["spec"], &["metadata", "labels"]],
            ("status", Some(("", "Pod"))) => &[&["spec"], &["metadata", "ownerReferences"]],
            (
                "status",
                Some(
                    ("flowcontrol.apiserver.k8s.io" | "admissionregistration.k8s.io", _)
                    | (_, "VolumeAttachment" | "APIService"),
                ),
            ) => &[&["spec"], &["metadata"]],
            ("status" | "approval", _) => &[&["spec"]],
            _ => &[],
        }
    }

    fn start(&self, new: &mut Value) {
        new["metadata"].cut("deletionTimestamp");
        new["metadata"].cut("deletionGracePeriodSeconds");
        // A kubelet registers its node together with its status.
        if self.has_status() && self.builtin_kind() != Some(("", "Node")) {
            let zero = self
                .schema()
                .field("status")
                .and_then(|status| status.unset());
            new.put("status", zero);
        }
        if self.counts_generations() {
            new.put("metadata.generation", 1);
        }
    }

    fn keep_untouched(&self, old: &Value, new: &mut Value, subresource: &str) {
        for path in self.untouched_by(subresource) {
            match path {
                [field] => new.copy_from(old, field),
                _ => new.copy_from(old, &path.join(".")),
            }
        }
        if subresource == "status" && self.builtin_kind().is_none() {
            new.copy_from(old, "metadata");
            if new["status"].is_null() {
                new.cut("status");
            }
            let keys = old.entries().chain(new.entries()).map(|(key, _)| key);
            let changed = keys.filter(|key| !matches!(key.as_str(), "metadata" | "status"));
            let changed: Vec<_> = changed
                .filter(|key| old[key] != new[key])
                .cloned()
                .collect();
            for key in changed {
                match old.get(&key) {
                    Some(value) => new[key] = value.clone(),
                    None => drop(new.as_object_mut().map(|map| map.remove(&key))),
                }
            }
        }
        let (before, after) = (&old["metadata"], &mut new["metadata"]);
        after.copy_from(before, "generation");
        after.copy_from(before, "creationTimestamp");
        after.or_put("uid", before["uid"].clone());
        after.or_put(
            "deletionGracePeriodSeconds",
            before["deletionGracePeriodSeconds"].clone(),
        );
        if before["deletionTimestamp"].is_string() {
            after.copy_from(before, "deletionTimestamp");
        }
    }

    fn counts_generations(&self) -> bool {
        match self.builtin_kind() {
            Some(("", kind)) => matches!(kind, "Pod" | "PodTemplate" | "ReplicationController"),
            Some(("apps", kind)) => kind != "ControllerRevision",
            Some(("networking.k8s.io", kind)) => !matches!(kind, "IPAddress" | "ServiceCIDR"),
            Some(("resource.k8s.io", kind)) => matches!(kind, "DeviceClass" | "ResourceSlice"),
            Some((group, _)) => matches!(
                group.split('.').next().unwrap_or_default(),
                "admissionregistration"
                    | "apiextensions"
                    | "batch"
                    | "discovery"
                    | "extensions"
                    | "flowcontrol"
                    | "policy"
                    | "scheduling"
            ),
            None => true,
        }
    }

    fn is_new_generation(&self, old: &Value, new: &Value) -> bool {
        let differs = |path| old.at(path) != new.at(path);
        let outside: &[_] = match self.builtin_kind() {
            _ if !self.counts_generations() => return false,
            Some((_, "PriorityClass")) => return false,
            Some((_, "Deployment")) => return differs("spec") || differs("metadata.annotations"),
            Some((_, "EndpointSlice")) if differs("metadata.labels") => return true,
            _ if self.has_status() => &["metadata", "status"],
            _ => &["metadata"],
        };
        !same_except(old, new, outside)
    }
}

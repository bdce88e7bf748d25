//! What an API server does to an object on its way in, as pure functions.
//!
//! A write takes two steps. [`Rules::propose`] works out the object that the client asks for. The
//! server then checks its name, uid and version, and [`Rules::admit`] makes it fit to store.

mod addresses;
mod admit;
mod convert;
mod custom;
mod decode;
mod defaults;
mod duplicates;
pub(crate) mod json;
mod prepare;
mod propose;
mod scale;
pub(crate) mod schedule;
mod validate;

use std::sync::Arc;

use fleetlab_manifest::schema::{Resource, Schema};
use serde_json::Value;

use crate::status::{Cause, Status, Subject};

pub use addresses::Addresses;
use decode::Decoder;
pub use duplicates::duplicate_fields;
pub(crate) use prepare::{CLAIM_PROTECTION, VOLUME_PROTECTION};
pub use propose::{Change, FieldValidation, Live, Proposal, Request};
pub(crate) use scale::selector_text;

/// The rules for one version of one kind. Cheap to make and to clone.
#[derive(Clone)]
pub struct Rules(Source);

#[derive(Clone)]
enum Source {
    Builtin(&'static Resource),
    Custom(Arc<custom::Kind>),
}

impl Rules {
    /// The rules of a built-in kind.
    pub fn builtin(resource: &'static Resource) -> Self {
        Self(Source::Builtin(resource))
    }

    /// The rules of one version of an admitted CRD. Its schema is compiled on first use.
    pub fn custom(crd: &Value, version: &str) -> Self {
        Self(Source::Custom(Arc::new(custom::Kind::new(crd, version))))
    }

    /// Such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        match &self.0 {
            Source::Builtin(resource) => resource.api_version,
            Source::Custom(kind) => &kind.api_version,
        }
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version().split_once('/').unwrap_or_default().0
    }

    /// Such as `Deployment`.
    pub fn kind(&self) -> &str {
        match &self.0 {
            Source::Builtin(resource) => resource.kind,
            Source::Custom(kind) => &kind.name,
        }
    }

    /// Such as `deployments`.
    pub fn plural(&self) -> &str {
        match &self.0 {
            Source::Builtin(resource) => resource.plural,
            Source::Custom(kind) => &kind.plural,
        }
    }

    /// Whether the kind's objects are in namespaces.
    pub fn is_namespaced(&self) -> bool {
        match &self.0 {
            Source::Builtin(resource) => resource.namespaced,
            Source::Custom(kind) => kind.namespaced,
        }
    }

    /// The structure of the kind's objects.
    pub fn schema(&self) -> &Schema {
        match &self.0 {
            Source::Builtin(resource) => resource.schema(),
            Source::Custom(kind) => kind.schema(),
        }
    }

    /// Whether `status` is written through a subresource of its own.
    pub fn has_status(&self) -> bool {
        match &self.0 {
            Source::Builtin(resource) => resource.subresource("status").is_some(),
            Source::Custom(kind) => kind.version["subresources"]["status"].is_object(),
        }
    }

    /// The entry of `spec.versions`, if the kind is a custom one.
    pub fn definition(&self) -> Option<&Value> {
        match &self.0 {
            Source::Builtin(_) => None,
            Source::Custom(kind) => Some(&kind.version),
        }
    }

    /// Turns a stored object into what a client of this version reads.
    pub fn read(&self, object: &mut Value) {
        match &self.0 {
            Source::Builtin(resource) => convert::to_version(object, resource),
            Source::Custom(kind) => {
                object["apiVersion"] = kind.api_version.as_str().into();
                // Stored metadata has been decoded before, so this cannot fail.
                let _ = self.decode(object, Decoder::as_stored());
            }
        }
    }

    /// Drops what the kind has no room for, and fills in defaults.
    fn decode(&self, object: &mut Value, mut decoder: Decoder) -> Result<Decoder, String> {
        match self.schema() {
            schema if schema.object().is_some_and(|root| root.embedded) => {
                decoder.prune(object, schema)?
            }
            schema => decoder.decode(object, schema)?,
        }
        Ok(decoder)
    }

    /// Refuses the object of that name if there are any causes.
    fn refuse_for(&self, name: &str, causes: &[Cause]) -> Result<(), Status> {
        // Both APIs of Events go by the core one's name.
        let group = match self.group() {
            "events.k8s.io" => "",
            group => group,
        };
        let kind = self.kind();
        Status::check(Subject { group, kind, name }, causes)
    }

    /// The group and kind, if they are Kubernetes' own.
    fn builtin_kind(&self) -> Option<(&'static str, &'static str)> {
        match &self.0 {
            Source::Builtin(resource) => Some((resource.group, resource.kind)),
            Source::Custom(_) => None,
        }
    }
}

impl std::fmt::Debug for Rules {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Rules({} {})", self.api_version(), self.kind())
    }
}

/// A Go type's group and name, whatever its version: `("apps", "Deployment")`.
fn type_name(name: &'static str) -> (&'static str, &'static str) {
    let (group, rest) = name.split_once('.').unwrap_or_default();
    (group, rest.split_once('.').unwrap_or_default().1)
}

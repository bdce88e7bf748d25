//! Typed views of Kubernetes objects.
//!
//! They hold only what the controller reads. Changes go out as patches, so a field that is left
//! out here is never lost.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use fleetlab_manifest::object::split_api_version;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Where a kind lives in the API.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    /// `v1`, or `group/version`.
    pub api_version: Cow<'static, str>,
    pub kind: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub namespaced: bool,
}

impl Resource {
    /// A kind whose objects live in namespaces.
    pub const fn namespaced(
        api_version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        Self::new(api_version, kind, plural, true)
    }

    /// A kind whose objects belong to the whole cluster.
    pub const fn cluster_wide(
        api_version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        Self::new(api_version, kind, plural, false)
    }

    const fn new(
        api_version: &'static str,
        kind: &'static str,
        plural: &'static str,
        namespaced: bool,
    ) -> Self {
        Self {
            api_version: Cow::Borrowed(api_version),
            kind: Cow::Borrowed(kind),
            plural: Cow::Borrowed(plural),
            namespaced,
        }
    }

    /// The API group, which is empty for the core kinds, and the version.
    pub fn group_and_version(&self) -> (&str, &str) {
        split_api_version(&self.api_version)
    }
}

/// An object's namespace, empty if it has none, and its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    /// The key of an object in a namespace.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// The key of a cluster-wide object.
    pub fn global(name: impl Into<String>) -> Self {
        Self::new("", name)
    }

    /// The key of another object in the same namespace.
    pub fn sibling(&self, name: impl Into<String>) -> Self {
        Self::new(&*self.namespace, name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// An object's metadata, without `managedFields`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    #[serde(skip_serializing)]
    pub generation: i64,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owner_references: Vec<OwnerReference>,
    #[serde(skip_serializing)]
    pub creation_timestamp: Option<Timestamp>,
    #[serde(skip_serializing)]
    pub deletion_timestamp: Option<Timestamp>,
}

impl Metadata {
    /// The metadata of a new object.
    pub fn named(key: &Key) -> Self {
        Self {
            name: key.name.clone(),
            namespace: key.namespace.clone(),
            ..Self::default()
        }
    }

    /// The namespace and name.
    pub fn key(&self) -> Key {
        Key::new(&*self.namespace, &*self.name)
    }

    /// A label's value.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Whether the two are of one object, and nothing but its status can differ between them.
    pub fn is_same_edit(&self, other: &Self) -> bool {
        self.generation == other.generation
            && self.uid == other.uid
            && self.labels == other.labels
            && self.annotations == other.annotations
            && self.deletion_timestamp == other.deletion_timestamp
    }

    /// Whether the object only waits for its finalizers.
    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

/// An object of any kind, of which nothing but the metadata is read.
#[derive(Deserialize)]
pub(crate) struct MetadataOnly {
    pub metadata: Metadata,
}

/// Names the object whose deletion takes this one along.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

impl OwnerReference {
    /// A reference that makes `owner` the controller.
    pub fn to<K: Kind>(owner: &K) -> Self {
        Self {
            api_version: K::RESOURCE.api_version.to_string(),
            kind: K::RESOURCE.kind.to_string(),
            name: owner.metadata().name.clone(),
            uid: owner.metadata().uid.clone(),
            controller: true,
        }
    }
}

/// A type that the objects of one kind are read into.
pub trait Kind: DeserializeOwned + 'static {
    /// Where the kind lives.
    const RESOURCE: &'static Resource;

    /// The object's metadata.
    fn metadata(&self) -> &Metadata;

    /// The object's namespace and name.
    fn key(&self) -> Key {
        self.metadata().key()
    }

    /// Makes the object take less memory, before it is kept in a cache.
    fn compact(&mut self) {}
}

/// What a kind declares: its `spec` in an [`Object`], or its top-level fields in a [`Flat`].
pub trait Spec: Default + DeserializeOwned + 'static {
    /// Where the kind lives.
    const RESOURCE: &'static Resource;
    /// The kind's `status`, or `()`.
    type Status: Default + DeserializeOwned + 'static;

    /// See [`Kind::compact`].
    fn compact(_: &mut Object<Self>) {}
}

/// An object with a `spec` and a `status`.
#[derive(Deserialize)]
#[serde(bound = "")]
pub struct Object<S: Spec> {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: S,
    #[serde(default)]
    pub status: S::Status,
}

impl<S: Spec> Kind for Object<S> {
    const RESOURCE: &'static Resource = S::RESOURCE;

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn compact(&mut self) {
        S::compact(self);
    }
}

/// An object whose fields stand beside its metadata, as a ConfigMap's do.
#[derive(Deserialize)]
#[serde(bound = "")]
pub struct Flat<S: Spec> {
    pub metadata: Metadata,
    #[serde(flatten)]
    pub fields: S,
}

impl<S: Spec> Kind for Flat<S> {
    const RESOURCE: &'static Resource = S::RESOURCE;

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}

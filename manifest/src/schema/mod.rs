//! The kinds that Kubernetes serves, and the structure of their objects.
//!
//! Built-in kinds come from two generated tables, which are read piece by piece on first use.
//! Custom kinds come from their CRD's `openAPIV3Schema`.
//!
//! ```
//! use fleetlab_manifest::schema::Schema;
//!
//! let service = Schema::of("v1", "Service").unwrap();
//! let ports = service.child("spec").child("ports").list().unwrap();
//! assert_eq!(ports.merge_key, Some("port"));
//! ```

mod custom;
mod resources;
mod table;

use std::borrow::Cow;
use std::ops::Deref;

use serde_json::Value;

pub use resources::{NEWEST_MINOR, OLDEST_MINOR, Resource, Subresource, resource, resources};

/// The structure of one value.
#[derive(Debug)]
pub enum Schema {
    /// Anything. Maps are owned key by key and lists as a whole.
    Any,
    /// Anything, owned as a whole.
    Raw,
    Scalar(Scalar),
    List(Box<List>),
    /// A struct or a map.
    Object(ObjectRef),
    /// A struct if the value is a JSON object, and anything otherwise.
    Either(ObjectRef),
}

/// The type of a value that has no parts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    Int32,
    Int64,
    Float,
    String,
    /// Base64 text.
    Bytes,
    Quantity,
    IntOrString,
    /// RFC 3339, in whole seconds.
    Time,
    /// RFC 3339, in microseconds.
    MicroTime,
}

/// A list and the ways in which it merges.
#[derive(Debug)]
pub struct List {
    pub items: Schema,
    /// How server-side apply tells items apart.
    pub identity: Identity,
    /// Whether a strategic patch merges into the list instead of replacing it.
    pub merges: bool,
    /// How a strategic patch tells items apart, unless they are scalars.
    pub merge_key: Option<&'static str>,
}

/// What `x-kubernetes-list-type` says.
#[derive(Debug, PartialEq, Eq)]
pub enum Identity {
    Atomic,
    Set,
    /// The names of the key fields, sorted.
    Keys(Vec<String>),
}

/// A struct, a map, or a mix of both.
#[derive(Debug, Default)]
pub struct Object {
    /// The Go type, such as `core.v1.Container`. Empty for maps and custom kinds.
    pub name: &'static str,
    /// Sorted by name.
    pub fields: Vec<Field>,
    /// The schema of keys that are not among `fields`, if they are kept.
    pub values: Option<Schema>,
    /// Whether a null is kept among `values`.
    pub keeps_null_values: bool,
    /// Whether server-side apply lets unknown keys through, even if they are pruned afterwards.
    pub tolerant: bool,
    /// Whether this is a whole Kubernetes object, with `apiVersion`, `kind` and `metadata`.
    pub embedded: bool,
    atomic: bool,
}

/// An [`Object`] that is written in place or named in the table.
#[derive(Debug)]
pub struct ObjectRef {
    target: Target,
    atomic: Option<bool>,
}

#[derive(Debug)]
enum Target {
    Inline(Box<Object>),
    Named(&'static table::Definition),
}

/// A named part of an [`Object`].
#[derive(Debug)]
pub struct Field {
    pub name: Cow<'static, str>,
    pub schema: Schema,
    pub presence: Presence,
    pub required: bool,
    pub default: Option<Value>,
    /// The allowed values of a built-in enumeration, or of its items in a list.
    pub choices: Vec<&'static str>,
    /// The field's protobuf number, after those of the Go structs in which it is embedded.
    pub protobuf: Vec<u32>,
    /// Whether a strategic patch replaces the map instead of merging into it.
    pub replaces: bool,
    /// Whether a strategic patch lists the keys to keep, of the map or of each item.
    pub retains_keys: bool,
}

/// What becomes of a field that is absent, null or empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// Null is dropped, and an empty value is kept.
    Optional,
    /// Null and empty values are dropped.
    OmitEmpty,
    /// It is written with its zero value.
    Always,
    /// Null is kept. In a built-in kind it is also written for an absent field.
    Nullable,
}

static ANY: Schema = Schema::Any;

impl Schema {
    /// The schema of a built-in kind.
    pub fn of(api_version: &str, kind: &str) -> Option<&'static Self> {
        resource(api_version, kind).map(Resource::schema)
    }

    /// The schema of a Go type, such as `autoscaling.v1.Scale`.
    pub fn named(name: &str) -> Option<&'static Self> {
        table::definition(name).map(table::Definition::schema)
    }

    /// The struct or map, if this is one.
    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Object(object) | Self::Either(object) => Some(object),
            _ => None,
        }
    }

    /// The list, if this is one.
    pub fn list(&self) -> Option<&List> {
        match self {
            Self::List(list) => Some(list),
            _ => None,
        }
    }

    /// Whether this is a list or a map, as opposed to a struct or a scalar.
    pub fn is_collection(&self) -> bool {
        self.list().is_some() || self.object().is_some_and(|map| map.values.is_some())
    }

    /// The declared field of that name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.object()?.field(name)
    }

    /// The schema of the value at `key`: [`Schema::Any`] if nothing is known of it.
    pub fn child(&self, key: &str) -> &Self {
        let known = self.object().and_then(|object| object.child(key));
        known.unwrap_or(&ANY)
    }

    /// The schema of a list's items: [`Schema::Any`] if nothing is known of them.
    pub fn items(&self) -> &Self {
        self.list().map_or(&ANY, |list| &list.items)
    }

    /// What Go writes for a value of this type that was never set.
    pub fn zero(&self) -> Value {
        match self {
            Self::Scalar(Scalar::Bool) => false.into(),
            Self::Scalar(Scalar::Int32 | Scalar::Int64 | Scalar::Float | Scalar::IntOrString) => {
                0.into()
            }
            Self::Scalar(Scalar::String) => "".into(),
            Self::Scalar(Scalar::Quantity) => "0".into(),
            Self::Object(object) if !object.name.is_empty() => {
                let entry = |field: &Field| Some((field.name.to_string(), field.unset()?));
                Value::Object(object.fields.iter().filter_map(entry).collect())
            }
            _ => Value::Null,
        }
    }
}

impl Object {
    /// The declared field of that name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.position(name).ok().map(|index| &self.fields[index])
    }

    /// Where the field of that name is, or where it would go.
    fn position(&self, name: &str) -> Result<usize, usize> {
        self.fields
            .binary_search_by(|field| (*field.name).cmp(name))
    }

    /// The schema of the value at `key`, if the object has room for it.
    pub fn child(&self, key: &str) -> Option<&Schema> {
        let declared = self.field(key).map(|field| &field.schema);
        declared.or(self.values.as_ref())
    }
}

impl Field {
    fn new(name: Cow<'static, str>, schema: Schema, presence: Presence) -> Self {
        Self {
            name,
            schema,
            presence,
            required: false,
            default: None,
            choices: Vec::new(),
            protobuf: Vec::new(),
            replaces: false,
            retains_keys: false,
        }
    }

    /// What Go writes for this field of a built-in kind when it was never set.
    pub fn unset(&self) -> Option<Value> {
        match self.presence {
            Presence::Optional | Presence::OmitEmpty => None,
            Presence::Always => Some(self.schema.zero()),
            Presence::Nullable => Some(Value::Null),
        }
    }
}

impl ObjectRef {
    /// Whether the object has one owner and is replaced as a whole.
    pub fn is_atomic(&self) -> bool {
        self.atomic.unwrap_or_else(|| self.deref().atomic)
    }
}

impl Deref for ObjectRef {
    type Target = Object;

    fn deref(&self) -> &Object {
        match &self.target {
            Target::Inline(object) => object,
            Target::Named(definition) => definition.object(),
        }
    }
}

impl From<Object> for Schema {
    fn from(object: Object) -> Self {
        Self::Object(ObjectRef {
            target: Target::Inline(Box::new(object)),
            atomic: None,
        })
    }
}

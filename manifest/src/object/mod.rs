//! Identity and metadata of objects held as JSON. What is absent reads as empty.

mod duration;
mod path;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use duration::{DurationError, format_duration, parse_duration, parse_nanoseconds};
pub use path::{Path, PathError, Step};

/// What makes an object the same one in every API version.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    /// Empty for the core group.
    pub group: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl ObjectId {
    /// An identity from its parts.
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.to_owned(),
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    /// The identity that an object states.
    pub fn of(object: &Value) -> Self {
        Self::new(group(object), kind(object), namespace(object), name(object))
    }
}

/// Prints `Deployment shop/web`, or `Namespace shop`.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// `apps/v1` as `("apps", "v1")`, and `v1` as `("", "v1")`.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The object's `apiVersion`.
pub fn api_version(object: &Value) -> &str {
    object["apiVersion"].as_str().unwrap_or_default()
}

/// The group in the object's `apiVersion`.
pub fn group(object: &Value) -> &str {
    split_api_version(api_version(object)).0
}

/// The object's `kind`.
pub fn kind(object: &Value) -> &str {
    object["kind"].as_str().unwrap_or_default()
}

/// The object's `metadata.name`.
pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// The object's `metadata.namespace`.
pub fn namespace(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().unwrap_or_default()
}

/// The object's labels: a map, or null.
pub fn labels(object: &Value) -> &Value {
    &object["metadata"]["labels"]
}

/// The object's annotations: a map, or null.
pub fn annotations(object: &Value) -> &Value {
    &object["metadata"]["annotations"]
}

/// One label's value.
pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    labels(object)[key].as_str()
}

/// One annotation's value.
pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    annotations(object)[key].as_str()
}

/// Sets one label.
pub fn set_label(object: &mut Value, key: &str, value: &str) {
    map_at(object, &["metadata", "labels"]).insert(key.to_owned(), value.into());
}

/// Sets one annotation.
pub fn set_annotation(object: &mut Value, key: &str, value: &str) {
    map_at(object, &["metadata", "annotations"]).insert(key.to_owned(), value.into());
}

/// Sets `metadata.name`.
pub fn set_name(object: &mut Value, name: &str) {
    map_at(object, &["metadata"]).insert("name".to_owned(), name.into());
}

/// Sets `metadata.namespace`.
pub fn set_namespace(object: &mut Value, namespace: &str) {
    map_at(object, &["metadata"]).insert("namespace".to_owned(), namespace.into());
}

/// The map below `fields`. Anything on the way that is not a map is replaced by an empty one.
pub fn map_at<'a>(value: &'a mut Value, fields: &[&str]) -> &'a mut Map<String, Value> {
    match (value, fields) {
        (Value::Object(map), []) => map,
        (Value::Object(map), [field, rest @ ..]) => {
            map_at(map.entry(*field).or_insert(Value::Null), rest)
        }
        (other, _) => {
            *other = Value::Object(Map::new());
            map_at(other, fields)
        }
    }
}

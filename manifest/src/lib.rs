//! Kubernetes objects as data: YAML dialects, schemas, patches and selectors.

pub mod fields;
pub mod go_regex;
pub mod json;
pub mod object;
pub mod patch;
pub mod quantity;
pub mod schema;
pub mod selector;
pub mod version;
pub mod yaml;

/// The files of a folder, by their `/`-separated path below it.
pub type Files = std::collections::BTreeMap<String, bytes::Bytes>;

//! The JSON, merge and strategic merge patch formats: applying patches and making them.
//!
//! A patch that fails may leave its target half changed.

mod create;
mod strategic;

use json_patch::{AddOperation, PatchOperation, ReplaceOperation};
use serde::Deserialize;
use serde_json::Value;

pub use create::{create_merge, create_strategic, three_way_merge, three_way_strategic};
pub use strategic::strategic;

/// Why a patch cannot be applied or made.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The patch is not of its format, whatever the target.
    #[error("{0}")]
    Malformed(String),
    /// The patch does not fit its target.
    #[error("{0}")]
    Failed(String),
}

/// Applies a JSON patch (RFC 6902).
///
/// As in Kubernetes, a key that a map lacks can be replaced, and tests equal to null.
pub fn json(target: &mut Value, patch: &Value) -> Result<(), Error> {
    let operations = json_patch::Patch::deserialize(patch)
        .map_err(|error| Error::Malformed(error.to_string()))?;
    for operation in operations.0 {
        let path = operation.path();
        let in_map = path
            .parent()
            .and_then(|parent| target.pointer(parent.as_str()))
            .is_some_and(Value::is_object);
        let is_absent = in_map && target.pointer(path.as_str()).is_none();
        let operation = match operation {
            PatchOperation::Test(test) if is_absent && test.value.is_null() => continue,
            PatchOperation::Replace(ReplaceOperation { path, value }) if is_absent => {
                PatchOperation::Add(AddOperation { path, value })
            }
            other => other,
        };
        json_patch::patch_unsafe(target, &[operation])
            .map_err(|error| Error::Failed(error.to_string()))?;
    }
    Ok(())
}

/// Applies a merge patch (RFC 7386).
pub fn merge(target: &mut Value, patch: &Value) {
    json_patch::merge(target, patch);
}

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const ORDER_PREFIX: &str = "$setElementOrder/";
const DELETE_PREFIX: &str = "$deleteFromPrimitiveList/";

/// The text by which a strategic patch recognises a list's item.
fn identity(item: &Value, merge_key: Option<&str>) -> Result<String, Error> {
    let Some(key) = merge_key else {
        return Ok(item.to_string());
    };
    item.get(key).map(Value::to_string).ok_or_else(|| {
        let item = go_syntax(item);
        Error::Failed(format!(
            "map: {item} does not contain declared merge key: {key}"
        ))
    })
}

/// The value as Go's `%v` prints it.
pub(crate) fn go_syntax(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(go_syntax).collect();
            format!("[{}]", items.join(" "))
        }
        Value::Object(map) => {
            let entry = |(key, value)| format!("{key}:{}", go_syntax(value));
            let entries: Vec<_> = map.iter().map(entry).collect();
            format!("map[{}]", entries.join(" "))
        }
        scalar => scalar.to_string(),
    }
}

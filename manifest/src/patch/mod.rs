//! The JSON, merge and strategic merge patch formats: applying patches and making them.
//!
//! A patch that fails may leave its target half changed.

mod create;
mod operations;
mod strategic;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use create::{create_merge, create_strategic, three_way_merge, three_way_strategic};
pub use operations::json;
pub use strategic::strategic;

/// Why a patch cannot be applied or made.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The patch is not of its format, whatever the target.
    #[error("{0}")]
    Malformed(String),
    /// The patch has too many operations.
    #[error("{0}")]
    TooLarge(String),
    /// The patch does not fit its target.
    #[error("{0}")]
    Failed(String),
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

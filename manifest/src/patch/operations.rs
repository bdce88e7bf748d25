//! Applies JSON patches, within the limits that an API server sets.

use json_patch::{AddOperation, Patch, PatchOperation, ReplaceOperation};
use serde::Deserialize;
use serde_json::Value;

use super::Error;

const MOST_OPERATIONS: usize = 10_000;
const MOST_COPIED_BYTES: usize = 3 << 20;
const DEEPEST: usize = 256;

/// Applies a JSON patch (RFC 6902).
///
/// As in Kubernetes, a key that a map lacks can be replaced, and tests equal to null. A patch may
/// have 10,000 operations, copy 3 MiB, and nest its target 256 levels deep.
pub fn json(target: &mut Value, patch: &Value) -> Result<(), Error> {
    let Patch(operations) =
        Patch::deserialize(patch).map_err(|error| Error::Malformed(error.to_string()))?;
    if operations.len() > MOST_OPERATIONS {
        return Err(Error::TooLarge(format!(
            "The allowed maximum operations in a JSON patch is {MOST_OPERATIONS}, got {}",
            operations.len()
        )));
    }
    let mut copied = 0;
    for operation in operations {
        check_growth(target, &operation, &mut copied)?;
        let path = operation.path();
        let parent = path
            .parent()
            .and_then(|parent| target.pointer(parent.as_str()));
        let is_absent =
            parent.is_some_and(Value::is_object) && target.pointer(path.as_str()).is_none();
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

fn check_growth(
    target: &Value,
    operation: &PatchOperation,
    copied: &mut usize,
) -> Result<(), Error> {
    let (placed, is_copy) = match operation {
        PatchOperation::Add(AddOperation { value, .. })
        | PatchOperation::Replace(ReplaceOperation { value, .. }) => (Some(value), false),
        PatchOperation::Copy(copy) => (target.pointer(copy.from.as_str()), true),
        // Measuring what is moved down costs as much as copying it.
        PatchOperation::Move(moved) if moved.path.count() > moved.from.count() => {
            (target.pointer(moved.from.as_str()), true)
        }
        _ => (None, false),
    };
    let Some(placed) = placed else { return Ok(()) };
    if operation.path().count() + depth(placed) > DEEPEST {
        return Err(Error::Failed("exceeded max depth".to_owned()));
    }
    *copied += if is_copy { placed.to_string().len() } else { 0 };
    if *copied > MOST_COPIED_BYTES {
        return Err(Error::Failed(format!(
            "the accumulated size of copies exceeds {MOST_COPIED_BYTES} bytes"
        )));
    }
    Ok(())
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

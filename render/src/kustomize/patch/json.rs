//! JSON patches, with the liberties of Kustomize's library.

use fleetlab_manifest::patch;
use serde_json::{Value, json};

use crate::kustomize::Outcome;
use crate::kustomize::loader::{Context, refuse_depth};
use crate::kustomize::resource::Resource;
use crate::kustomize::tree::Tree;

pub struct Operations(pub Vec<Value>);

impl Operations {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, resource: &mut Resource, context: &Context) -> Outcome {
        // Kustomize keeps an object's history in annotations, so a patch can count on that map.
        if !resource.former.is_empty() || resource.needs_hash {
            resource.tree.map_at(&["metadata", "annotations"]);
        }
        let id = resource.id().to_string();
        let tree = std::mem::replace(&mut resource.tree, Tree::empty_map());
        let mut object = tree
            .into_value(true)
            .map_err(|problem| format!("{id}: {problem}"))?;
        for (index, operation) in self.0.iter().enumerate() {
            apply(operation, &mut object, context).map_err(|problem| {
                let part = |name| operation[name].as_str().unwrap_or("?");
                format!(
                    "{id}: operation {} ({} {}): {problem}",
                    index + 1,
                    part("op"),
                    part("path")
                )
            })?;
        }
        resource.tree = object.into();
        resource.stringify("annotations");
        resource.cluster_scoped = context.kinds.is_cluster_scoped(&resource.tree);
        Ok(())
    }
}

fn apply(operation: &Value, object: &mut Value, context: &Context) -> Result<(), String> {
    let (Some(name), Some(path)) = (operation["op"].as_str(), operation["path"].as_str()) else {
        return Err("an operation needs `op` and `path`".into());
    };
    let mut value = operation["value"].clone();
    if matches!(name, "copy" | "move") {
        let from = operation["from"]
            .as_str()
            .ok_or("the operation needs `from`")?;
        let from = standard_pointer(object, from, false)?;
        value = read(object, &from)
            .ok_or("there is nothing at `from`")?
            .clone();
        if name == "move" {
            run(object, json!({"op": "remove", "path": from}))?;
        }
    }
    let inserts = matches!(name, "add" | "copy" | "move");
    let path = standard_pointer(object, path, inserts)?;
    context.afford(&value.clone().into(), path.matches('/').count())?;
    let is_missing_key = object.pointer(&path).is_none() && read(object, &path).is_some();
    let name = match name {
        "test" if is_missing_key && value.is_null() => return Ok(()),
        "replace" if is_missing_key => "add",
        _ if inserts => "add",
        name => name,
    };
    run(object, json!({"op": name, "path": path, "value": value}))
}

fn run(object: &mut Value, operation: Value) -> Result<(), String> {
    patch::json(object, &Value::Array(vec![operation])).map_err(|error| {
        let message = error.to_string();
        message
            .rsplit_once("': ")
            .map_or(message.as_str(), |(_, cause)| cause)
            .to_owned()
    })
}

/// A key that a map lacks reads as null.
fn read<'a>(object: &'a Value, pointer: &str) -> Option<&'a Value> {
    let parent = || {
        object
            .pointer(pointer.rsplit_once('/')?.0)
            .filter(|parent| parent.is_object())
    };
    object
        .pointer(pointer)
        .or_else(|| parent().map(|_| &Value::Null))
}

/// Drops whatever precedes the first slash, and counts negative indices from the end of their list.
fn standard_pointer(object: &Value, written: &str, inserts: bool) -> Result<String, String> {
    let steps: Vec<&str> = written.split('/').skip(1).collect();
    refuse_depth(steps.len())?;
    if steps.is_empty() && !written.is_empty() {
        return Err("a path starts with `/`".into());
    }
    let mut pointer = String::new();
    for (position, step) in steps.iter().enumerate() {
        pointer = match (step.parse::<isize>(), object.pointer(&pointer)) {
            (Ok(from_end @ ..0), Some(Value::Array(items))) => {
                let length = items.len() + usize::from(inserts && position + 1 == steps.len());
                let index = length
                    .checked_add_signed(from_end)
                    .ok_or("the index is out of bounds")?;
                format!("{pointer}/{index}")
            }
            _ => format!("{pointer}/{step}"),
        };
    }
    Ok(pointer)
}

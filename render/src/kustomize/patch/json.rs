//! JSON patches, with the liberties of Kustomize's library.

use fleetlab_manifest::patch;
use serde_json::Value;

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
    let mut operation = operation.clone();
    let depth = path.matches('/').count();
    refuse_depth(depth)?;
    let value = operation["from"]
        .as_str()
        .and_then(|from| object.pointer(from));
    let value = value.unwrap_or(&operation["value"]).clone();
    context.copy(&value.clone().into(), depth)?;

    // Whatever precedes the first slash is ignored.
    let path = path.find('/').map_or(path, |slash| &path[slash..]);
    let (parent, last) = path.rsplit_once('/').unwrap_or_default();
    operation["path"] = path.into();
    match (object.pointer(parent), last.parse::<isize>()) {
        (Some(Value::Array(items)), Ok(from_end @ ..0)) if name != "replace" && name != "test" => {
            let length = items.len() + usize::from(name != "remove");
            let index = length
                .checked_add_signed(from_end)
                .ok_or("the index is out of bounds")?;
            operation["path"] = format!("{parent}/{index}").into();
        }
        // A key that is missing reads as null, and can be replaced.
        (Some(Value::Object(_)), _) if object.pointer(path).is_none() => match name {
            "replace" => operation["op"] = "add".into(),
            "test" if value.is_null() => return Ok(()),
            _ => {}
        },
        _ => {}
    }
    operation["value"] = value;
    patch::json(object, &Value::Array(vec![operation])).map_err(|error| {
        let message = error.to_string();
        message
            .rsplit_once("': ")
            .map_or(message.as_str(), |(_, cause)| cause)
            .to_owned()
    })
}

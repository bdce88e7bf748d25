//! Finds a base's edits that are aimed at a chart's objects, which only the named folder can reach.

use bytes::Bytes;
use fleetlab_manifest::{object, yaml};
use serde_json::Value;

use super::Object;
use crate::{Diagnostic, Place};

/// Whether an entry is meant for a manifest.
type Aim = fn(&Value, &Value) -> bool;

/// A warning for each entry of the kustomization `file` that would have edited one of `chart`.
pub fn missed(file: &str, content: &Bytes, chart: &[Object]) -> Vec<Diagnostic> {
    let base = yaml::parse(content).unwrap_or_default();
    if base["kind"] == "Component" {
        return Vec::new();
    }
    let aims: [(&str, Aim); 2] = [("images", runs_image), ("patches", is_target)];
    let mut warnings = Vec::new();
    for (field, is_aimed) in aims {
        for entry in base[field].as_array().into_iter().flatten() {
            let Some(aimed) = chart.iter().find(|each| is_aimed(entry, &each.value)) else {
                continue;
            };
            let message = format!(
                "an entry of `{field}` does not reach the chart's {} {}, since a chart's objects join after the bases are built",
                object::kind(&aimed.value),
                object::name(&aimed.value),
            );
            warnings.push(
                Diagnostic::warning("base-misses-chart", message)
                    .at(Place::file(file))
                    .hint("move the entry to the folder that `kustomize.dir` names, or into a component"),
            );
        }
    }
    warnings
}

fn runs_image(entry: &Value, manifest: &Value) -> bool {
    let is_named = |container: &Value| {
        let rest = (container["image"].as_str())
            .zip(entry["name"].as_str())
            .and_then(|(image, name)| image.strip_prefix(name));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '@']))
    };
    let Some(fields) = manifest.as_object() else {
        return false;
    };
    fields.iter().any(|(field, value)| match value {
        Value::Array(containers) if field == "containers" || field == "initContainers" => {
            containers.iter().any(is_named)
        }
        _ => runs_image(entry, value),
    })
}

/// Only a target that spells out a kind and a name is certain to mean the object.
fn is_target(entry: &Value, manifest: &Value) -> bool {
    let target = &entry["target"];
    target["kind"] == object::kind(manifest) && target["name"] == object::name(manifest)
}

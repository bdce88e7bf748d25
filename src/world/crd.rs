//! Stand-ins for the CRDs that something other than Fleet installs.

use serde_json::{Value, json};

/// A CRD that accepts any fields, and has a status.
pub fn schemaless_crd(group: &str, version: &str, kind: &str, namespaced: bool) -> Value {
    let plural = plural_of(&kind.to_lowercase());
    let mut crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": if namespaced { "Namespaced" } else { "Cluster" },
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    });
    if group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io") {
        crd["metadata"]["annotations"] = json!({"api-approved.kubernetes.io": "unapproved"});
    }
    crd
}

fn plural_of(singular: &str) -> String {
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"]
            .iter()
            .any(|end| singular.ends_with(end)) =>
        {
            format!("{singular}es")
        }
        _ => format!("{singular}s"),
    }
}

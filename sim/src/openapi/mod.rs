//! OpenAPI documents: the structure of each kind, and the operations that clients look up.
//!
//! Built-in kinds come without descriptions.

mod gnostic;
mod schemas;

use serde_json::{Map, Value, json};

use crate::rules::Rules;
use schemas::{Dialect, Schemas};

/// The OpenAPI 3 document of some kinds, usually those of one group and version.
pub fn v3(kinds: &[&Rules]) -> Value {
    let (paths, schemas) = describe(kinds, Dialect::V3);
    json!({"openapi": "3.0.0", "info": info(), "paths": paths, "components": {"schemas": schemas}})
}

/// The Swagger 2 document of some kinds.
pub fn v2(kinds: &[&Rules]) -> Value {
    let (paths, schemas) = describe(kinds, Dialect::V2);
    json!({"swagger": "2.0", "info": info(), "paths": paths, "definitions": schemas})
}

/// The same in protobuf, which is how Go clients ask for it.
pub fn v2_protobuf(kinds: &[&Rules]) -> Vec<u8> {
    gnostic::document(&v2(kinds))
}

fn info() -> Value {
    json!({"title": "Kubernetes", "version": "unversioned"})
}

fn describe(kinds: &[&Rules], dialect: Dialect) -> (Map<String, Value>, Map<String, Value>) {
    let mut paths = Map::new();
    let mut schemas = Schemas::new(dialect);
    for rules in kinds {
        let version = rules.api_version().rsplit('/').next();
        let identity = json!({"group": rules.group(), "version": version, "kind": rules.kind()});
        let schema = schemas.add_kind(rules, &identity);
        let operation = |action: &str| operation(rules, action, &identity, &schema, dialect);
        let root = if rules.group().is_empty() {
            "api"
        } else {
            "apis"
        };
        let scope = if rules.is_namespaced() {
            "/namespaces/{namespace}"
        } else {
            ""
        };
        let collection = format!("/{root}/{}{scope}/{}", rules.api_version(), rules.plural());
        let single = ["get", "put", "patch", "delete"].map(|method| (method, operation(method)));
        paths.insert(
            format!("{collection}/{{name}}"),
            single.into_iter().collect(),
        );
        paths.insert(
            collection,
            json!({"get": operation("list"), "post": operation("post")}),
        );
    }
    (paths, schemas.finish())
}

fn operation(
    rules: &Rules,
    action: &str,
    identity: &Value,
    schema: &Value,
    dialect: Dialect,
) -> Value {
    let mut operation = json!({
        "x-kubernetes-action": action,
        "x-kubernetes-group-version-kind": identity,
        "responses": {"200": {"description": "OK"}},
    });
    let media_types = match action {
        "post" | "put" => &["application/json"][..],
        "patch" => {
            let all = &[
                "application/apply-patch+yaml",
                "application/json-patch+json",
                "application/merge-patch+json",
                "application/strategic-merge-patch+json",
            ];
            &all[..if rules.definition().is_some() { 3 } else { 4 }]
        }
        _ => return operation,
    };
    let parameters = ["dryRun", "fieldManager", "fieldValidation"].map(|name| match dialect {
        Dialect::V2 => json!({"name": name, "in": "query", "type": "string"}),
        Dialect::V3 => json!({"name": name, "in": "query", "schema": {"type": "string"}}),
    });
    operation["parameters"] = parameters.into();
    let body = if action == "patch" {
        &json!({"type": "object"})
    } else {
        schema
    };
    let content = media_types
        .iter()
        .map(|&media_type| (media_type, json!({ "schema": body })));
    match dialect {
        Dialect::V2 => operation["consumes"] = media_types.into(),
        Dialect::V3 => operation["requestBody"]["content"] = content.collect(),
    }
    operation
}

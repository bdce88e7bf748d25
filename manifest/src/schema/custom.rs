//! Schemas of custom kinds.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Field, Identity, List, Object, Presence, Scalar, Schema, table};

impl Schema {
    /// The schema of a custom kind, from one version's `openAPIV3Schema`.
    pub fn custom(open_api: &Value) -> Self {
        let mut root = object(open_api, false);
        embed(&mut root);
        root.into()
    }

    /// The schema of a kind of which only `metadata` is known.
    pub fn unstructured() -> &'static Self {
        static SCHEMA: LazyLock<Schema> =
            LazyLock::new(|| Schema::custom(&json!({ KEEPS_UNKNOWN: true })));
        &SCHEMA
    }
}

const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";

/// `tolerant` says that some enclosing schema keeps unknown fields.
fn convert(node: &Value, tolerant: bool) -> Schema {
    match node["type"].as_str().unwrap_or_default() {
        "object" => object(node, tolerant).into(),
        "array" => {
            let identity = match node["x-kubernetes-list-type"].as_str() {
                Some("set") => Identity::Set,
                Some("map") => Identity::keys(strings(&node["x-kubernetes-list-map-keys"])),
                _ => Identity::Atomic,
            };
            let keeps_unknown = node[KEEPS_UNKNOWN] == true;
            let mut items = convert(&node["items"], tolerant || keeps_unknown);
            if keeps_unknown && node["items"]["type"] == "object" {
                let mut open = object(&node["items"], true);
                open.values.get_or_insert(Schema::Any);
                items = open.into();
            }
            List::of(items, identity)
        }
        "string" => Schema::Scalar(Scalar::String),
        "boolean" => Schema::Scalar(Scalar::Bool),
        "integer" => Schema::Scalar(Scalar::Int64),
        "number" => Schema::Scalar(Scalar::Float),
        _ if node["x-kubernetes-int-or-string"] == true => Schema::Scalar(Scalar::IntOrString),
        _ if node["properties"].is_object() => object(node, tolerant).into(),
        _ => Schema::Any,
    }
}

fn object(node: &Value, tolerant: bool) -> Object {
    let keeps_unknown = node[KEEPS_UNKNOWN] == true;
    let tolerant = tolerant || keeps_unknown;
    let properties = node["properties"].as_object().into_iter().flatten();
    let mut object = Object {
        fields: properties
            .map(|(name, property)| field(name, property, tolerant))
            .collect(),
        values: match &node["additionalProperties"] {
            values @ Value::Object(_) => Some(convert(values, tolerant)),
            allowed => (*allowed == true || keeps_unknown).then_some(Schema::Any),
        },
        keeps_null_values: !node["additionalProperties"].is_object()
            || node["additionalProperties"]["nullable"] == true,
        atomic: node["x-kubernetes-map-type"] == "atomic",
        ..Object::default()
    };
    object.tolerant = tolerant || object.fields.is_empty();
    for name in strings(&node["required"]) {
        if let Ok(index) = object.position(name) {
            object.fields[index].required = true;
        }
    }
    if node["x-kubernetes-embedded-resource"] == true {
        embed(&mut object);
    }
    object
}

fn field(name: &str, node: &Value, tolerant: bool) -> Field {
    let presence = if node["nullable"] == true {
        Presence::Nullable
    } else {
        Presence::Optional
    };
    Field {
        default: node.get("default").cloned(),
        ..Field::new(name.to_owned().into(), convert(node, tolerant), presence)
    }
}

/// Gives the object the fields that every Kubernetes object has.
fn embed(object: &mut Object) {
    object.embedded = true;
    for (name, schema) in [
        ("apiVersion", Schema::Scalar(Scalar::String)),
        ("kind", Schema::Scalar(Scalar::String)),
        (
            "metadata",
            Schema::Object(table::reference("meta.v1.ObjectMeta")),
        ),
    ] {
        match object.position(name) {
            Ok(index) => object.fields[index].schema = schema,
            Err(index) => {
                let field = Field::new(name.into(), schema, Presence::Optional);
                object.fields.insert(index, field);
            }
        }
    }
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .flat_map(Value::as_str)
}

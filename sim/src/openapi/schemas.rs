//! Writes schemas back out as OpenAPI.

use fleetlab_manifest::schema::{Field, Identity, ObjectRef, Scalar, Schema};
use serde_json::{Map, Value, json};

use crate::rules::Rules;
use crate::rules::json::Json;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    V2,
    V3,
}

/// The named schemas of one document.
pub(super) struct Schemas {
    dialect: Dialect,
    named: Map<String, Value>,
}

impl Schemas {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            named: Map::new(),
        }
    }

    pub fn finish(self) -> Map<String, Value> {
        self.named
    }

    /// Adds a kind and all that it refers to, and gives a reference to it.
    pub fn add_kind(&mut self, rules: &Rules, identity: &Value) -> Value {
        let name = match (rules.schema(), rules.definition()) {
            (Schema::Object(object), None) if !object.name.is_empty() => self.add_struct(object),
            (_, version) => {
                let group: Vec<_> = rules.group().rsplit('.').collect();
                let name = format!(
                    "{}.{}.{}",
                    group.join("."),
                    identity["version"].text(),
                    rules.kind()
                );
                let schema =
                    self.custom(version.map_or(&Value::Null, |it| it.at("schema.openAPIV3Schema")));
                self.named.insert(name.clone(), schema);
                name
            }
        };
        self.named[&name]["x-kubernetes-group-version-kind"] = json!([identity]);
        self.reference(&name)
    }

    fn custom(&mut self, open_api: &Value) -> Value {
        let mut schema = open_api.clone();
        schema.put("type", "object");
        for field in Schema::unstructured()
            .object()
            .into_iter()
            .flat_map(|object| &object.fields)
        {
            schema["properties"][&*field.name] = self.property(field);
        }
        if self.dialect == Dialect::V2 {
            downgrade(&mut schema);
        }
        schema
    }

    fn reference(&self, name: &str) -> Value {
        let folder = if self.dialect == Dialect::V2 {
            "definitions"
        } else {
            "components/schemas"
        };
        json!({"$ref": format!("#/{folder}/{name}")})
    }

    fn add_struct(&mut self, object: &ObjectRef) -> String {
        let module = match object.name.split('.').next() {
            Some("meta") => "apimachinery.pkg.apis",
            Some("apiextensions") => "apiextensions-apiserver.pkg.apis",
            Some("apiregistration") => "kube-aggregator.pkg.apis",
            _ => "api",
        };
        let name = format!("io.k8s.{module}.{}", object.name);
        if !self.named.contains_key(&name) {
            self.named.insert(name.clone(), Value::Null);
            let mut schema = json!({"type": "object"});
            for field in &object.fields {
                schema["properties"][&*field.name] = self.property(field);
            }
            let required = object.fields.iter().filter(|field| field.required);
            let required: Vec<_> = required.map(|field| &*field.name).collect();
            schema.put("required", Some(required).filter(|names| !names.is_empty()));
            schema.put(
                "x-kubernetes-map-type",
                object.is_atomic().then_some("atomic"),
            );
            self.named.insert(name.clone(), schema);
        }
        name
    }

    fn property(&mut self, field: &Field) -> Value {
        let mut schema = self.inline(&field.schema);
        let list = field.schema.list();
        let strategies = [
            (list.is_some_and(|list| list.merges), "merge"),
            (field.replaces, "replace"),
            (field.retains_keys, "retainKeys"),
        ];
        let strategies: Vec<_> = strategies
            .iter()
            .filter(|(on, _)| *on)
            .map(|(_, name)| *name)
            .collect();
        schema.put(
            "x-kubernetes-patch-strategy",
            Some(strategies.join(",")).filter(|all| !all.is_empty()),
        );
        schema.put(
            "x-kubernetes-patch-merge-key",
            list.and_then(|list| list.merge_key),
        );
        schema.put("default", field.default.clone());
        if !field.choices.is_empty() {
            schema.put(
                if list.is_some() { "items.enum" } else { "enum" },
                field.choices.clone(),
            );
        }
        schema
    }

    fn inline(&mut self, schema: &Schema) -> Value {
        match schema {
            Schema::Scalar(scalar) => self.scalar(*scalar),
            Schema::List(list) => {
                let (list_type, keys) = match &list.identity {
                    Identity::Atomic => ("atomic", None),
                    Identity::Set => ("set", None),
                    Identity::Keys(keys) => ("map", Some(keys.clone())),
                };
                let items = self.inline(&list.items);
                let mut array =
                    json!({"type": "array", "items": items, "x-kubernetes-list-type": list_type});
                array.put("x-kubernetes-list-map-keys", keys);
                array
            }
            Schema::Object(object) => match &object.values {
                Some(values) => {
                    let mut map =
                        json!({"type": "object", "additionalProperties": self.inline(values)});
                    map.put(
                        "x-kubernetes-map-type",
                        object.is_atomic().then_some("atomic"),
                    );
                    map
                }
                None => {
                    let name = self.add_struct(object);
                    self.wrapped(&name)
                }
            },
            Schema::Any | Schema::Raw | Schema::Either(_) => json!({}),
        }
    }

    /// A reference next to which other keywords may stand.
    fn wrapped(&self, name: &str) -> Value {
        match self.dialect {
            Dialect::V2 => self.reference(name),
            Dialect::V3 => json!({"allOf": [self.reference(name)]}),
        }
    }

    fn scalar(&mut self, scalar: Scalar) -> Value {
        let (name, mut schema, other_type) = match scalar {
            Scalar::Bool => return json!({"type": "boolean"}),
            Scalar::Int32 => return json!({"type": "integer", "format": "int32"}),
            Scalar::Int64 => return json!({"type": "integer", "format": "int64"}),
            Scalar::Float => return json!({"type": "number", "format": "double"}),
            Scalar::String => return json!({"type": "string"}),
            Scalar::Bytes => return json!({"type": "string", "format": "byte"}),
            Scalar::Quantity => ("api.resource.Quantity", json!({}), Some("number")),
            Scalar::IntOrString => (
                "util.intstr.IntOrString",
                json!({"format": "int-or-string"}),
                Some("integer"),
            ),
            Scalar::Time => ("apis.meta.v1.Time", json!({"format": "date-time"}), None),
            Scalar::MicroTime => (
                "apis.meta.v1.MicroTime",
                json!({"format": "date-time"}),
                None,
            ),
        };
        match other_type.filter(|_| self.dialect == Dialect::V3) {
            Some(other) => schema.put("oneOf", json!([{"type": "string"}, {"type": other}])),
            None => schema.put("type", "string"),
        }
        let name = format!("io.k8s.apimachinery.pkg.{name}");
        let reference = self.wrapped(&name);
        self.named.insert(name, schema);
        reference
    }
}

/// Removes what Swagger 2 cannot say, so that it refuses nothing that the CRD allows.
fn downgrade(schema: &mut Value) {
    let open = schema["nullable"] == true || schema["x-kubernetes-preserve-unknown-fields"] == true;
    let unsaid = ["allOf", "anyOf", "oneOf", "not", "nullable"];
    let structure = ["items", "properties", "type"].into_iter().filter(|_| open);
    unsaid
        .into_iter()
        .chain(structure)
        .for_each(|key| drop(schema.cut(key)));
    for (key, below) in schema.as_object_mut().into_iter().flatten() {
        match (key.as_str(), below) {
            ("properties", Value::Object(properties)) => {
                properties.values_mut().for_each(downgrade)
            }
            ("items" | "additionalProperties", below) => downgrade(below),
            _ => {}
        }
    }
}

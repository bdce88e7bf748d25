//! What Kustomize knows of kinds: their scope, and which of their lists merge.
//!
//! Its built-in knowledge is that of Kubernetes 1.21, so later kinds count as namespaced and later
//! lists are replaced. A kustomization's `openapi` document takes its place.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;

use fleetlab_manifest::schema::{self, Identity, Schema};
use serde_json::Value;

use super::tree::Tree;

pub const BUILT_IN_VERSION: &str = "v1.21.2";
const BUILT_IN_MINOR: u32 = 21;

/// Lists that merge in today's Kubernetes and did not then, as the type and its field.
const MERGED_LATER: [(&str, &str); 7] = [
    ("core.v1.EphemeralContainer", "ports"),
    ("core.v1.PodSpec", "resourceClaims"),
    ("core.v1.PodSpec", "schedulingGates"),
    ("core.v1.PodStatus", "hostIPs"),
    ("core.v1.PodStatus", "resourceClaimStatuses"),
    (
        "admissionregistration.v1.MutatingWebhook",
        "matchConditions",
    ),
    (
        "admissionregistration.v1.ValidatingWebhook",
        "matchConditions",
    ),
];

#[derive(Default)]
pub struct Kinds {
    /// The first `openapi` that the build met: a document, or none for the built-in version.
    chosen: OnceCell<Option<Document>>,
    /// Whether the built-in schemas were needed before a document came, which keeps them in force.
    built_in_loaded: Cell<bool>,
}

struct Document {
    definitions: Value,
    /// By API version and kind.
    definition_names: BTreeMap<(String, String), String>,
    namespaced: BTreeMap<(String, String), bool>,
}

/// The structure of one value.
#[derive(Clone, Copy)]
pub enum Shape<'a> {
    Unknown,
    BuiltIn(&'static Schema),
    Custom {
        schema: &'a Value,
        definitions: &'a Value,
    },
}

fn built_in(api_version: &str, kind: &str) -> Option<&'static schema::Resource> {
    schema::resource(api_version, kind).filter(|resource| resource.served_in(BUILT_IN_MINOR))
}

impl Kinds {
    pub fn choose(&self, document: Option<Value>) {
        self.chosen.get_or_init(|| document.map(Document::new));
    }

    fn document(&self) -> Option<&Document> {
        let document = self.chosen.get().and_then(Option::as_ref);
        self.built_in_loaded
            .update(|loaded| loaded || document.is_none());
        document
    }

    pub fn is_cluster_scoped(&self, object: &Tree) -> bool {
        let (api_version, kind) = (object["apiVersion"].text(), object["kind"].text());
        match built_in(api_version, kind) {
            Some(resource) => !resource.namespaced,
            // Gone from Kubernetes without a successor, so no table of today has it.
            None if (api_version, kind) == ("policy/v1beta1", "PodSecurityPolicy") => true,
            None => self.document().is_some_and(|document| {
                document.namespaced.get(&(api_version.into(), kind.into())) == Some(&false)
            }),
        }
    }

    pub fn shape_of(&self, object: &Tree) -> Option<Shape<'_>> {
        let (api_version, kind) = (object.get("apiVersion")?.text(), object.get("kind")?.text());
        let custom = self.document().and_then(
            |Document {
                 definitions,
                 definition_names,
                 ..
             }| {
                let name = definition_names.get(&(api_version.into(), kind.into()))?;
                Some(Shape::Custom {
                    schema: &definitions[name],
                    definitions,
                })
            },
        );
        let resource = built_in(api_version, kind).filter(|_| self.built_in_loaded.get());
        custom.or(resource.map(|resource| Shape::BuiltIn(resource.schema())))
    }
}

impl Document {
    fn new(mut openapi: Value) -> Self {
        const KIND: &str = "x-kubernetes-group-version-kind";
        let key = |kind: &Value| {
            let part = |name| kind[name].as_str().unwrap_or_default();
            let api_version = format!("{}/{}", part("group"), part("version"));
            (
                api_version.trim_start_matches('/').to_owned(),
                part("kind").to_owned(),
            )
        };
        let mut namespaced = BTreeMap::new();
        for (path, operations) in openapi["paths"].as_object().into_iter().flatten() {
            *namespaced.entry(key(&operations["get"][KIND])).or_default() |=
                path.contains("namespaces/{namespace}");
        }
        let definitions = openapi
            .get_mut("definitions")
            .map(Value::take)
            .unwrap_or_default();
        let mut definition_names = BTreeMap::new();
        for (name, definition) in definitions.as_object().into_iter().flatten() {
            for kind in definition[KIND].as_array().into_iter().flatten() {
                definition_names.insert(key(kind), name.clone());
            }
        }
        Self {
            definitions,
            definition_names,
            namespaced,
        }
    }
}

impl<'a> Shape<'a> {
    pub fn child(self, key: &str) -> Self {
        match self {
            Self::BuiltIn(schema) => match schema.object() {
                Some(object) if !MERGED_LATER.contains(&(object.name, key)) => {
                    object.child(key).map_or(Self::Unknown, Self::BuiltIn)
                }
                _ => Self::Unknown,
            },
            Self::Custom {
                schema,
                definitions,
            } => {
                let child = schema["properties"]
                    .get(key)
                    .or(schema.get("additionalProperties"));
                Self::follow(child, definitions)
            }
            Self::Unknown => self,
        }
    }

    pub fn items(self) -> Self {
        match self {
            Self::BuiltIn(schema) => Self::BuiltIn(schema.items()),
            Self::Custom {
                schema,
                definitions,
            } => Self::follow(schema.get("items"), definitions),
            Self::Unknown => self,
        }
    }

    fn follow(schema: Option<&'a Value>, definitions: &'a Value) -> Self {
        let target = |schema: &&Value| {
            let name = schema["$ref"].as_str()?.strip_prefix("#/definitions/")?;
            definitions.get(name)
        };
        // References may form a ring.
        let schema = std::iter::successors(schema, target).take(16).last();
        schema.map_or(Self::Unknown, |schema| Self::Custom {
            schema,
            definitions,
        })
    }

    /// If this is a list that merges, the fields that tell its items apart. Scalars have none.
    pub fn merge_keys(self) -> Option<Vec<&'a str>> {
        match self {
            Self::BuiltIn(schema) => {
                let list = schema.list().filter(|list| list.merges)?;
                let mut keys = Vec::from_iter(list.merge_key);
                if let Identity::Keys(all) = &list.identity {
                    let others = all.iter().map(String::as_str);
                    keys.extend(others.filter(|key| Some(*key) != list.merge_key));
                }
                Some(keys)
            }
            Self::Custom { schema, .. } => {
                let strategies = schema["x-kubernetes-patch-strategy"].as_str()?;
                let keys = match schema["x-kubernetes-list-map-keys"].as_array() {
                    Some(keys) => keys,
                    None => std::slice::from_ref(&schema["x-kubernetes-patch-merge-key"]),
                };
                let merges = strategies.split(',').any(|strategy| strategy == "merge");
                merges.then(|| keys.iter().filter_map(Value::as_str).collect())
            }
            Self::Unknown => None,
        }
    }
}

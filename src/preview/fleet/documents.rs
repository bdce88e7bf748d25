//! Objects from the user's files, with their places.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_manifest::yaml::{self, Node};
use fleetlab_plan::decode::{Shape, syntax_error};
use fleetlab_plan::origin::Source;
use fleetlab_plan::spec::Labels;
use fleetlab_plan::{Diagnostic, Place, path};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::backend::DEFAULT_WORKSPACE;
use crate::preview::sources::{Library, paths_below};

pub const FLEET: &str = "fleet.cattle.io";

/// How an object came to be known.
#[derive(Clone, Debug, PartialEq)]
pub enum Provenance {
    /// The user gave it, or it lies in the repository.
    Written,
    /// It is an assumption.
    MadeUp,
    /// This bundle deploys it to the management cluster.
    Deployed(String),
}

/// An object on the management cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub value: Arc<Value>,
    pub provenance: Provenance,
    /// Where it starts.
    pub place: Option<Place>,
    /// The object with the lines of its file.
    pub node: Option<Arc<Node>>,
}

/// The objects on the management cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Management(BTreeMap<ObjectId, Document>);

impl Document {
    pub fn made_up(value: Value) -> Self {
        Self {
            value: Arc::new(value),
            provenance: Provenance::MadeUp,
            place: None,
            node: None,
        }
    }

    pub fn name(&self) -> &str {
        object::name(&self.value)
    }

    pub fn namespace(&self) -> &str {
        object::namespace(&self.value)
    }

    /// As `namespace/name`.
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace(), self.name())
    }

    pub fn labels(&self) -> Labels {
        texts(object::labels(&self.value))
    }

    pub fn annotations(&self) -> Labels {
        texts(object::annotations(&self.value))
    }

    /// Its `spec`, with its lines if they are known.
    pub fn spec_source(&self) -> Option<Source> {
        Some(Source {
            file: self.place.as_ref()?.file.clone(),
            node: Arc::new(self.node.as_ref()?.get("spec")?.clone()),
        })
    }

    /// Its `spec` as a type, with a warning for each key that nothing reads.
    pub fn spec<T: DeserializeOwned>(
        &self,
        shape: &Shape,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<T, Diagnostic> {
        match self.spec_source() {
            Some(Source { file, node }) => shape.decode(&file, &node, warnings),
            None => decode_value(shape, &self.value["spec"], &self.place, warnings),
        }
    }

    /// The fields of a kind that has no `spec`.
    pub fn fields<T: DeserializeOwned>(&self, shape: &Shape) -> Result<T, Diagnostic> {
        decode_value(shape, &self.value, &self.place, &mut Vec::new())
    }
}

fn decode_value<T: DeserializeOwned>(
    shape: &Shape,
    value: &Value,
    place: &Option<Place>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<T, Diagnostic> {
    let node = yaml::parse_node(yaml::to_string(value)).map_err(|error| syntax_error("", &error));
    let mut found = Vec::new();
    let decoded = node.and_then(|node| shape.decode("", &node, &mut found));
    warnings.extend(found.into_iter().map(|warning| warning.at(place.clone())));
    decoded.map_err(|error| error.at(place.clone()))
}

pub fn texts(map: &Value) -> Labels {
    let entries = map.as_object().into_iter().flatten();
    entries
        .map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().to_owned()))
        .collect()
}

impl Management {
    /// Adds an object in place of any of the same name. One with no namespace is in Fleet's default.
    pub fn insert(&mut self, mut document: Document) {
        if document.namespace().is_empty() && object::kind(&document.value) != "Namespace" {
            object::set_namespace(Arc::make_mut(&mut document.value), DEFAULT_WORKSPACE);
        }
        self.0.insert(ObjectId::of(&document.value), document);
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Document> {
        self.0.get(id)
    }

    /// The objects of a kind, by namespace and name.
    pub fn of(&self, group: &'static str, kind: &'static str) -> impl Iterator<Item = &Document> {
        let from_first = self.0.range(ObjectId::new(group, kind, "", "")..);
        from_first
            .take_while(move |(id, _)| id.group == group && id.kind == kind)
            .map(|(_, document)| document)
    }

    pub fn all(&self) -> impl Iterator<Item = &Document> {
        self.0.values()
    }
}

pub fn is_manifest(file: &str) -> bool {
    [".yaml", ".yml", ".json"]
        .iter()
        .any(|extension| file.to_lowercase().ends_with(extension))
}

/// The objects in a file, or in the files below a folder, as the library's side has them.
pub fn load(library: &Library, path: &Path) -> anyhow::Result<Vec<Document>> {
    let shown = library.shown(path);
    let context = || format!("cannot read {}", path.display());
    if !path.is_dir() {
        return parse(&shown, &library.read(path).with_context(context)?);
    }
    let tree = library.description(path)?;
    let mut documents = Vec::new();
    for file in paths_below(&*tree, "").with_context(context)? {
        let is_options = [
            "fleet.yaml",
            "fleet.yml",
            "kustomization.yaml",
            crate::project::FILE_NAME,
        ]
        .contains(&path::split(&file).1);
        if is_manifest(&file) && !is_options {
            documents.extend(parse(
                &path::join(&shown, &file),
                &tree.read(&file).with_context(context)?,
            )?);
        }
    }
    Ok(documents)
}

/// The kind of Fleet's that an object nearly has. A wholly other one may be a later release's.
fn misspelt_kind(value: &Value) -> Option<&'static str> {
    let kind = Some(object::kind(value)).filter(|_| object::group(value) == FLEET)?;
    let is_near =
        |known: &&str| strsim::osa_distance(&known.to_lowercase(), &kind.to_lowercase()) <= 1;
    let known = [
        "Bundle",
        "BundleNamespaceMapping",
        "Cluster",
        "ClusterGroup",
        "GitRepo",
        "GitRepoRestriction",
        "HelmOp",
        "Policy",
    ];
    known
        .into_iter()
        .find(is_near)
        .filter(|meant| *meant != kind)
}

/// The objects of one file, with lists flattened.
pub fn parse(file: &str, content: &[u8]) -> anyhow::Result<Vec<Document>> {
    let mut documents = Vec::new();
    for node in yaml::parse_nodes(content).map_err(|error| syntax_error(file, &error))? {
        let nodes = match node.get("items") {
            Some(items) => items.items().to_vec(),
            None if node.is_null() => continue,
            None => vec![node],
        };
        for node in nodes {
            let (value, place) = (node.to_value(), Place::line(file, node.line));
            if [
                object::api_version(&value),
                object::kind(&value),
                object::name(&value),
            ]
            .contains(&"")
            {
                bail!("{place}: an object needs an `apiVersion`, a `kind` and a `metadata.name`");
            }
            if let Some(meant) = misspelt_kind(&value) {
                bail!(
                    "{place}: Fleet has no kind `{}`; write `{meant}`",
                    object::kind(&value)
                );
            }
            for sort in ["labels", "annotations"] {
                let entries = node
                    .get("metadata")
                    .and_then(|metadata| metadata.get(sort))
                    .map_or(&[][..], Node::entries);
                if let Some((key, odd)) = entries.iter().find(|(key, _)| {
                    !matches!(
                        value["metadata"][sort][&key.name],
                        Value::String(_) | Value::Null
                    )
                }) {
                    bail!(
                        "{file}:{}: `{}` must be a string; write \"{}\", with the quotes",
                        key.line,
                        key.name,
                        odd.text().unwrap_or_default()
                    );
                }
            }
            documents.push(Document {
                value: Arc::new(value),
                provenance: Provenance::Written,
                place: Some(place),
                node: Some(Arc::new(node)),
            });
        }
    }
    Ok(documents)
}

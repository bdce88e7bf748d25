//! One object of a build, and the names that it has had.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::rc::Rc;

use fleetlab_manifest::object::split_api_version;
use fleetlab_manifest::yaml::Node;

use super::kinds::Kinds;
use super::tree::Tree;
use super::{Error, Outcome, Problem};

/// The namespace in the identity of a cluster-scoped object.
pub const CLUSTER: &str = "_non_namespaceable_";

#[derive(Clone)]
pub struct Resource {
    pub tree: Tree,
    pub cluster_scoped: bool,
    /// Oldest first. Patches and references may use any of them.
    pub former: Vec<Former>,
    pub prefixes: Vec<String>,
    pub suffixes: Vec<String>,
    pub needs_hash: bool,
    /// The `vars` that take their value from this object.
    pub vars: Vec<String>,
    pub file: Rc<str>,
    pub line: Option<usize>,
}

#[derive(Clone)]
pub struct Former {
    kind: String,
    namespace: String,
    name: String,
}

/// The namespace is `default` where none is written, and [`CLUSTER`] where none applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub group: &'a str,
    pub version: &'a str,
}

pub fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() {
        "default"
    } else {
        namespace
    }
}

impl Resource {
    pub fn new(tree: Tree, kinds: &Kinds, file: Rc<str>, line: Option<usize>) -> Self {
        Self {
            cluster_scoped: kinds.is_cluster_scoped(&tree),
            tree,
            former: Vec::new(),
            prefixes: Vec::new(),
            suffixes: Vec::new(),
            needs_hash: false,
            vars: Vec::new(),
            file,
            line,
        }
    }

    /// The objects of a file's documents. Those inside a `List` follow all the others.
    pub fn of_documents(documents: Vec<Node>, kinds: &Kinds, file: &str) -> Outcome<Vec<Self>> {
        let file: Rc<str> = file.into();
        let mut pending: VecDeque<(usize, Tree)> = documents
            .into_iter()
            .map(|node| (node.line, node.into()))
            .collect();
        let mut resources = Vec::new();
        while let Some((line, mut tree)) = pending.pop_front() {
            let refuse = |message: &str| Err(Problem::from(message).at(&file, Some(line)).into());
            let is_list = tree["kind"].text().ends_with("List");
            if tree.is_empty() {
                continue;
            } else if tree["kind"].text().is_empty() {
                return refuse("missing kind: this is not a Kubernetes object");
            } else if !is_list && tree["metadata"]["name"].text().is_empty() {
                return refuse("missing metadata.name");
            }
            match if is_list { tree.remove("items") } else { None } {
                Some(Tree::List(items)) => {
                    pending.extend(items.into_iter().map(|item| (line, item)))
                }
                Some(items) if items.is_null() => {}
                Some(_) => return refuse("`items` must be a list"),
                None => resources.push(Self::new(tree, kinds, file.clone(), Some(line))),
            }
        }
        Ok(resources)
    }

    pub fn kind(&self) -> &str {
        self.tree["kind"].text()
    }

    pub fn name(&self) -> &str {
        self.tree["metadata"]["name"].text()
    }

    pub fn namespace(&self) -> &str {
        self.tree["metadata"]["namespace"].text()
    }

    /// Whether it has a kind and, unless it is a list, a name.
    pub fn has_identity(&self) -> bool {
        self.kind().ends_with("List") || !self.kind().is_empty() && !self.name().is_empty()
    }

    pub fn id(&self) -> Id<'_> {
        let (group, version) = split_api_version(self.tree["apiVersion"].text());
        let namespace = if self.cluster_scoped {
            CLUSTER
        } else {
            or_default(self.namespace())
        };
        Id {
            group,
            version,
            kind: self.kind(),
            namespace,
            name: self.name(),
        }
    }

    pub fn former_ids(&self) -> impl Iterator<Item = Id<'_>> {
        let (group, version) = split_api_version(self.tree["apiVersion"].text());
        (self.former.iter()).map(
            move |Former {
                      kind,
                      namespace,
                      name,
                  }| Id {
                group,
                version,
                kind,
                namespace,
                name,
            },
        )
    }

    pub fn ids(&self) -> impl Iterator<Item = Id<'_>> {
        self.former_ids().chain([self.id()])
    }

    pub fn original_id(&self) -> Id<'_> {
        self.former_ids().next().unwrap_or_else(|| self.id())
    }

    /// A copy with nothing of the object but what identifies it.
    pub fn identity(&self) -> Self {
        let mut tree = Tree::empty_map();
        for key in ["apiVersion", "kind"] {
            tree.map_at(&[])
                .insert(key.to_owned(), self.tree[key].clone());
        }
        for key in ["name", "namespace"] {
            tree.map_at(&["metadata"])
                .insert(key.to_owned(), self.tree["metadata"][key].clone());
        }
        Self {
            tree,
            former: self.former.clone(),
            prefixes: self.prefixes.clone(),
            suffixes: self.suffixes.clone(),
            vars: Vec::new(),
            file: self.file.clone(),
            ..*self
        }
    }

    /// Call before a change of kind, namespace or name.
    pub fn remember_id(&mut self) {
        let Id {
            kind,
            namespace,
            name,
            ..
        } = self.id();
        self.former.push(Former {
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        });
    }

    pub fn set_metadata(&mut self, key: &str, text: &str) {
        self.tree
            .map_at(&["metadata"])
            .insert(key.to_owned(), Tree::string(text));
    }

    /// Rewrites `labels` or `annotations` as strings, spelled as they were, or drops it if empty.
    pub fn stringify(&mut self, section: &str) {
        let Some(metadata) = self.tree.get_mut("metadata") else {
            return;
        };
        if let Some(Tree::Map(mut map)) = metadata.remove(section)
            && !map.is_empty()
        {
            for value in map.values_mut() {
                *value = match value {
                    Tree::Scalar(scalar) => Tree::string(&scalar.text),
                    _ => Tree::string(""),
                };
            }
            metadata
                .map_at(&[])
                .insert(section.to_owned(), Tree::Map(map));
        }
    }

    /// An error at the place where the object was written.
    pub fn error(&self, problem: impl fmt::Display) -> Error {
        Problem::from(format!("{}: {problem}", self.id())).at(&self.file, self.line)
    }
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.namespace {
            CLUSTER | "default" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// The position of the only object that has, or has had, this identity.
pub fn find(resources: &[Resource], wanted: Id) -> Result<Option<usize>, String> {
    let answers = |resource: &Resource| resource.ids().any(|id| id == wanted);
    let mut found = (0..resources.len()).filter(|&index| answers(&resources[index]));
    match (found.next(), found.next()) {
        (first, None) => Ok(first),
        _ => Err(format!(
            "multiple matches for {wanted}: use a name that only one of them has had"
        )),
    }
}

pub fn refuse_duplicates(resources: &[Resource]) -> Result<(), String> {
    let mut seen = BTreeMap::new();
    for resource in resources {
        if let Some(first) = seen.insert(resource.id(), resource) {
            let (id, first, second) = (resource.id(), &first.file, &resource.file);
            return Err(format!(
                "{id} is there twice, from {first} and from {second}"
            ));
        }
    }
    Ok(())
}

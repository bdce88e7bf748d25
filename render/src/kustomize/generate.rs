//! Generated ConfigMaps and Secrets, and the hashes that end their names.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::kustomization::Pairs;
use super::loader::{File, Folder};
use super::origin::ORIGIN;
use super::resource::{self, Resource};
use super::tree::{Map, Tree};
use super::{Outcome, Problem};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Generator {
    pub name: String,
    pub namespace: String,
    pub behavior: String,
    literals: Vec<String>,
    files: Vec<String>,
    envs: Vec<String>,
    env: Option<String>,
    options: GeneratorOptions,
    r#type: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GeneratorOptions {
    labels: Pairs,
    annotations: Pairs,
    disable_name_suffix_hash: bool,
    immutable: bool,
}

impl Generator {
    /// Makes an object of `kind`, ConfigMap or Secret, as configured in `file`.
    pub fn generate(
        &self,
        kind: &str,
        shared: &GeneratorOptions,
        folder: &Folder,
        file: &str,
    ) -> Outcome<Resource> {
        if self.name.is_empty() {
            return Err("a generator needs a `name`".into());
        }
        let mut tree = Tree::from(json!({"apiVersion": "v1", "kind": kind}));
        if kind == "Secret" {
            let kind = self
                .r#type
                .as_deref()
                .filter(|kind| !kind.is_empty())
                .unwrap_or("Opaque");
            tree.map_at(&[]).insert("type".into(), Tree::string(kind));
            tree.map_at(&["data"]);
        } else if self.r#type.is_some() {
            return Err("unknown field `type`: only a Secret has one".into());
        }
        for (key, content) in self.contents(folder)? {
            let (section, text) = match str::from_utf8(&content) {
                _ if kind == "Secret" => ("data", wrapped_base64(&content)),
                Ok(text) => ("data", text.to_owned()),
                Err(_) => ("binaryData", wrapped_base64(&content)),
            };
            tree.map_at(&[section]).insert(key, Tree::string(&text));
        }
        for options in [shared, &self.options] {
            for (section, pairs) in [
                ("labels", &options.labels),
                ("annotations", &options.annotations),
            ] {
                for (key, value) in pairs {
                    tree.map_at(&["metadata", section])
                        .insert(key.clone(), Tree::string(value));
                }
            }
            if options.immutable {
                tree.map_at(&[])
                    .insert("immutable".into(), Value::Bool(true).into());
            }
        }
        let mut resource = Resource::new(tree, &folder.context.kinds, file.into(), None);
        resource.set_metadata("name", &self.name);
        if !self.namespace.is_empty() {
            resource.set_metadata("namespace", &self.namespace);
        }
        resource.needs_hash =
            !shared.disable_name_suffix_hash && !self.options.disable_name_suffix_hash;
        Ok(resource)
    }

    fn contents(&self, folder: &Folder) -> Outcome<BTreeMap<String, Bytes>> {
        let mut pairs = Vec::new();
        for name in self.envs.iter().chain(&self.env) {
            pairs.extend(env_pairs(&folder.read(name)?)?);
        }
        for (index, literal) in self.literals.iter().enumerate() {
            // The message leaves the literal out, as it may be a secret.
            let pair = literal.split_once('=').filter(|(key, _)| !key.is_empty());
            let (key, value) = pair.ok_or(format!("literal {} should be key=value", index + 1))?;
            let unquoted = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
            let value = unquoted('"').or_else(|| unquoted('\'')).unwrap_or(value);
            pairs.push((key.to_owned(), value.to_owned().into()));
        }
        for entry in &self.files {
            let base_name = entry.rsplit('/').next().unwrap_or(entry);
            let (key, name) = entry.split_once('=').unwrap_or((base_name, entry));
            if key.is_empty() || name.is_empty() || name.contains('=') {
                return Err(format!("`{entry}` should be a file's name, or key=name").into());
            }
            pairs.push((key.to_owned(), folder.read(name)?.bytes));
        }
        let mut contents = BTreeMap::new();
        for (key, content) in pairs {
            if contents.insert(key.clone(), content).is_some() {
                return Err(format!("{} repeats the key `{key}`", self.name).into());
            }
        }
        Ok(contents)
    }
}

fn env_pairs(file: &File) -> Outcome<Vec<(String, Bytes)>> {
    let text = str::from_utf8(&file.bytes)
        .map_err(|_| Problem::from("invalid UTF-8: save the file as UTF-8").at(&file.path, None))?;
    let lines = text.strip_prefix('\u{feff}').unwrap_or(text).split('\n');
    Ok(
        (lines.map(|line| line.strip_suffix('\r').unwrap_or(line).trim_start()))
            .map(|line| line.split_once('=').unwrap_or((line, "")))
            .filter(|(key, _)| !key.is_empty() && !key.starts_with('#'))
            .map(|(key, value)| (key.to_owned(), value.to_owned().into()))
            .collect(),
    )
}

fn wrapped_base64(content: &[u8]) -> String {
    const WIDTH: usize = 70;
    let encoded = BASE64_STANDARD.encode(content);
    if encoded.len() < WIDTH {
        return encoded;
    }
    let line = |start| [&encoded[start..encoded.len().min(start + WIDTH)], "\n"];
    (0..encoded.len()).step_by(WIDTH).flat_map(line).collect()
}

/// Adds a generated object, or by its `behavior` puts it in the place of one that is there.
pub fn absorb(resources: &mut Vec<Resource>, mut new: Resource, behavior: &str) -> Outcome {
    let id = new.id();
    let old = match (resource::find(resources, id)?, behavior) {
        (Some(index), "merge" | "replace") => &mut resources[index],
        (Some(_), _) => {
            return Err(format!("{id} exists: set `behavior` to merge or replace").into());
        }
        (None, "merge" | "replace") => return Err(format!("there is no {id} to {behavior}").into()),
        (None, _) => {
            resources.push(new);
            return Ok(());
        }
    };
    let mut inherit = |path: &[&str]| {
        let section = |tree| {
            path.iter()
                .fold(tree, |tree: &Tree, key| &tree[key])
                .entries()
        };
        let entries = section(&old.tree).chain(section(&new.tree));
        let merged: Map = entries
            .map(|(key, value)| (key.clone(), Tree::string(value.text())))
            .collect();
        let (parents, name) = (&path[..path.len() - 1], path[path.len() - 1]);
        new.tree.map_at(parents).remove(name);
        if !merged.is_empty() {
            *new.tree.map_at(path) = merged;
        }
    };
    inherit(&["metadata", "labels"]);
    inherit(&["metadata", "annotations"]);
    if behavior == "merge" {
        inherit(&["data"]);
        inherit(&["binaryData"]);
        if let Some(origin) = old.tree["metadata"]["annotations"].get(ORIGIN) {
            new.tree
                .map_at(&["metadata", "annotations"])
                .insert(ORIGIN.into(), origin.clone());
        }
    }
    let metadata = new.tree.map_at(&["metadata"]);
    for key in ["name", "namespace"] {
        metadata.remove(key);
        metadata.extend(old.tree.map_at(&["metadata"]).remove_entry(key));
    }
    old.tree = new.tree;
    old.needs_hash &= new.needs_hash;
    Ok(())
}

/// Ends the name of each generated object with a hash of its content.
pub fn add_hashes(resources: &mut [Resource]) -> Outcome {
    for resource in resources.iter_mut().filter(|resource| resource.needs_hash) {
        let hash = hash(&resource.tree).map_err(|problem| resource.error(problem))?;
        resource.remember_id();
        resource.set_metadata("name", &format!("{}-{hash}", resource.name()));
    }
    Ok(())
}

fn hash(object: &Tree) -> Result<String, String> {
    let field = |name| match object.get(name) {
        Some(Tree::Scalar(scalar)) => Ok(scalar.text.clone().into()),
        Some(map) => map.clone().into_value(true),
        None => Ok(Value::from("")),
    };
    let kind = object["kind"].text();
    // Kustomize means to hash the name too, but never finds it.
    let mut content = json!({"kind": kind, "name": "", "data": field("data")?});
    if kind == "Secret" {
        content["type"] = field("type")?;
    }
    let optional = if kind == "Secret" {
        "stringData"
    } else {
        "binaryData"
    };
    if let map @ Value::Object(_) = field(optional)? {
        content[optional] = map;
    }
    let digits = hex::encode(&Sha256::digest(escape_like_go(&content.to_string()))[..5]);
    // No vowels, or digits that pass for them, so that no word can form.
    let replacements = [('0', "g"), ('1', "h"), ('3', "k"), ('a', "m"), ('e', "t")];
    Ok(replacements
        .into_iter()
        .fold(digits, |digits, (from, to)| digits.replace(from, to)))
}

/// Go's JSON escapes what would be unsafe inside HTML.
pub fn escape_like_go(json: &str) -> String {
    let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", c as u32));
    ['<', '>', '&', '\u{2028}', '\u{2029}']
        .into_iter()
        .fold(json.to_owned(), escape)
}

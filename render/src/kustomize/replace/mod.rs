//! `replacements`: copying one field into others.

mod embedded;
mod path;

use fleetlab_manifest::yaml::Kind;
use serde::Deserialize;

pub use path::FieldPath;

use super::fields::Gvk;
use super::loader::{Context, Folder};
use super::resource::{Id, Resource, or_default};
use super::select::{Matcher, Target};
use super::tree::Tree;
use super::{Outcome, Problem, decode};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Replacement {
    path: String,
    source: Option<Source>,
    source_value: Option<String>,
    targets: Option<Vec<Destination>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    group: String,
    version: String,
    kind: String,
    name: String,
    namespace: String,
    field_path: String,
    options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Destination {
    select: Option<Target>,
    reject: Vec<Target>,
    field_paths: Vec<String>,
    options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    delimiter: String,
    index: isize,
    create: bool,
    /// Kustomize accepts it and does nothing with it.
    encoding: String,
}

impl Replacement {
    pub fn apply(&self, resources: &mut [Resource], folder: &Folder) -> Outcome {
        if self.path.is_empty() {
            return Ok(self.copy(resources, folder.context)?);
        }
        if self.source.is_some() || self.targets.is_some() {
            return Err("a replacement takes `path` or `source` and `targets`, not both".into());
        }
        let file = folder.read(&self.path)?;
        let node = file.settings()?;
        let entries = match &node.kind {
            Kind::Sequence(items) => items,
            _ => std::slice::from_ref(&node),
        };
        entries.iter().try_for_each(|entry| {
            let copied =
                decode::lenient::<Self>(entry, &file.path)?.copy(resources, folder.context);
            copied.map_err(|problem| {
                Problem::from(problem)
                    .at(&file.path, Some(entry.line))
                    .into()
            })
        })
    }

    fn copy(&self, resources: &mut [Resource], context: &Context) -> Result<(), String> {
        let value = match (&self.source, &self.source_value) {
            (Some(source), None) => source.value(resources)?,
            (None, Some(text)) => Tree::inferred(text),
            _ => return Err("a replacement needs one of `source` and `sourceValue`".into()),
        };
        let destinations = self
            .targets
            .as_ref()
            .ok_or("a replacement needs `targets`")?;
        destinations
            .iter()
            .try_for_each(|destination| destination.fill(resources, &value, context))
    }
}

impl Source {
    fn value(&self, resources: &[Resource]) -> Result<Tree, String> {
        let gvk = Gvk {
            group: &self.group,
            version: &self.version,
            kind: &self.kind,
        };
        let answers = |id: Id| {
            gvk.covers(id.into())
                && (self.name.is_empty() || self.name == id.name)
                && (self.namespace.is_empty() || self.namespace == id.namespace)
        };
        let mut found = resources.iter().filter(|resource| {
            let now = Id {
                namespace: or_default(resource.namespace()),
                ..resource.id()
            };
            resource.former_ids().chain([now]).any(answers)
        });
        let source = match (found.next(), found.next()) {
            (Some(source), None) => source,
            (Some(first), Some(second)) => {
                return Err(format!(
                    "the source matches both {} and {}",
                    first.id(),
                    second.id()
                ));
            }
            _ => {
                return Err(format!(
                    "the source `{} {}` matches nothing",
                    self.kind, self.name
                ));
            }
        };
        let value = FieldPath::parse(&self.field_path)?
            .get(&source.tree)
            .filter(|value| !value.is_empty());
        let mut value = value
            .ok_or_else(|| format!("{} has no field {}", source.id(), self.field_path))?
            .clone();
        if let Some(text) = self.options.delimited(&mut value)? {
            let index = usize::try_from(self.options.index).ok();
            let part = index.and_then(|index| text.split(&self.options.delimiter).nth(index));
            *text = part
                .ok_or("the source's `index` is out of bounds")?
                .to_owned();
        }
        Ok(value)
    }
}

impl Destination {
    fn fill(
        &self,
        resources: &mut [Resource],
        value: &Tree,
        context: &Context,
    ) -> Result<(), String> {
        let select = self
            .select
            .as_ref()
            .ok_or("a target needs `select`")?
            .compile()?;
        let reject: Vec<Matcher> = self
            .reject
            .iter()
            .map(Target::compile)
            .collect::<Result<_, _>>()?;
        let is_chosen = |resource: &Resource| {
            let rejects = |(target, matcher): (&Target, &Matcher)| {
                target.asks_identity() && matcher.matches_some_identity(resource)
                    || target.asks_metadata() && matcher.matches_metadata(resource)
            };
            select.matches_some_identity(resource)
                && select.matches_metadata(resource)
                && !self.reject.iter().zip(&reject).any(rejects)
        };
        let default = [String::new()];
        let written = if self.field_paths.is_empty() {
            &default
        } else {
            &self.field_paths[..]
        };
        let blank = self.options.create.then(|| match value {
            Tree::Scalar(_) => Tree::inferred(""),
            _ => Tree::empty_map(),
        });
        for resource in resources.iter_mut().filter(|resource| is_chosen(resource)) {
            for written in written {
                let path = FieldPath::parse(written)?;
                let mut edit =
                    |field: &mut Tree| self.options.write(field, context.copy(value, path.len())?);
                match path.edit(&mut resource.tree, blank.as_ref(), &mut edit) {
                    Ok(0) => {
                        Err("there is no such field: fix the path, or set `create`".to_owned())
                    }
                    other => other,
                }
                .map_err(|problem| format!("{}: {written}: {problem}", resource.id()))?;
            }
        }
        Ok(())
    }
}

impl Options {
    /// The text to split, if there is a delimiter.
    fn delimited<'t>(&self, field: &'t mut Tree) -> Result<Option<&'t mut String>, String> {
        match field {
            _ if self.delimiter.is_empty() => Ok(None),
            Tree::Scalar(scalar) => Ok(Some(&mut scalar.text)),
            _ => Err("`delimiter` can only be used with scalars".into()),
        }
    }

    /// A scalar keeps its type and takes the value's text.
    fn write(&self, field: &mut Tree, value: Tree) -> Result<(), String> {
        if let Some(text) = self.delimited(field)? {
            let mut parts: Vec<&str> = text.split(&self.delimiter).collect();
            match usize::try_from(self.index) {
                Ok(index) if index < parts.len() => parts[index] = value.text(),
                Ok(_) => parts.push(value.text()),
                Err(_) => parts.insert(0, value.text()),
            }
            *text = parts.join(&self.delimiter);
        } else if let Tree::Scalar(scalar) = field {
            scalar.text = value.text().to_owned();
        } else {
            *field = value;
        }
        Ok(())
    }
}

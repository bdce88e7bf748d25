//! Field specs: which fields of which kinds a transformer touches.

mod config;
mod defaults;

use std::borrow::Cow;

use serde::Deserialize;

pub use config::{Config, Reference, add_specs};

use super::loader::refuse_depth;
use super::resource::{Id, Resource};
use super::tree::Tree;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct FieldSpec {
    pub group: String,
    pub version: String,
    pub kind: String,
    /// Names joined by `/`. Lists are entered without mention.
    pub path: String,
    pub create: bool,
}

/// A group, version and kind. As a filter, each part that is empty matches anything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Gvk<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub kind: &'a str,
}

impl Gvk<'_> {
    pub fn covers(self, other: Gvk) -> bool {
        let covers = |filter: &str, part: &str| filter.is_empty() || filter == part;
        covers(self.kind, other.kind)
            && covers(self.group, other.group)
            && covers(self.version, other.version)
    }
}

impl<'a> From<Id<'a>> for Gvk<'a> {
    fn from(
        Id {
            group,
            version,
            kind,
            ..
        }: Id<'a>,
    ) -> Self {
        Self {
            group,
            version,
            kind,
        }
    }
}

/// An edit of one field.
pub type Edit<'a> = dyn FnMut(&mut Tree) -> Result<(), String> + 'a;

impl FieldSpec {
    /// The field at `path` in every kind, created where it is missing.
    pub fn everywhere(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            create: true,
            ..Self::default()
        }
    }

    pub fn gvk(&self) -> Gvk<'_> {
        Gvk {
            group: &self.group,
            version: &self.version,
            kind: &self.kind,
        }
    }

    /// Edits the fields at this path, whatever the object's kind. If the spec says `create`, a
    /// missing field starts as `blank`.
    pub fn visit(
        &self,
        resource: &mut Resource,
        blank: Option<&Tree>,
        edit: &mut Edit,
    ) -> Result<(), String> {
        let path = self.path.strip_prefix('/').unwrap_or(&self.path);
        let blank = blank.filter(|_| self.create);
        if blank.is_some() {
            refuse_depth(path.matches('/').count())?;
        }
        descend(&mut resource.tree, path, blank, edit)
            .map_err(|problem| format!("{}: {}: {problem}", resource.id(), self.path))
    }
}

/// Edits the fields that the specs for this object's kind name.
pub fn visit<'a>(
    specs: impl IntoIterator<Item = &'a FieldSpec>,
    resource: &mut Resource,
    blank: Option<&Tree>,
    edit: &mut Edit,
) -> Result<(), String> {
    let gvk = resource.id().into();
    let specs: Vec<_> = specs
        .into_iter()
        .filter(|spec| spec.gvk().covers(gvk))
        .collect();
    specs
        .into_iter()
        .try_for_each(|spec| spec.visit(resource, blank, edit))
}

/// Splits off a path's first name, in which a backslash escapes the separator.
pub fn first_name(path: &str, separator: char) -> (Cow<'_, str>, Option<&str>) {
    let mut ends = path.match_indices(separator).map(|(offset, _)| offset);
    let end = ends.find(|&offset| !path[..offset].ends_with('\\'));
    let name = &path[..end.unwrap_or(path.len())];
    let name = match name.contains('\\') {
        true => name
            .replace(&format!("\\{separator}"), &separator.to_string())
            .into(),
        false => name.into(),
    };
    (name, end.map(|end| &path[end + 1..]))
}

fn descend(
    tree: &mut Tree,
    path: &str,
    blank: Option<&Tree>,
    edit: &mut Edit,
) -> Result<(), String> {
    let map = match tree {
        Tree::Map(map) => map,
        Tree::List(items) => {
            return items
                .iter_mut()
                .try_for_each(|item| descend(item, path, blank, edit));
        }
        Tree::Scalar(_) if tree.is_null() => return Ok(()),
        Tree::Scalar(_) => return Err("expected a list or a map, found a scalar".into()),
    };
    let (name, rest) = first_name(path, '/');
    let list_name = name.strip_suffix("[]");
    let name = list_name.unwrap_or(&name);
    if name.is_empty() {
        return Err("the path has an empty name".into());
    }
    let filler = match (list_name, blank) {
        (Some(_), _) => map.contains_key(name).then_some(Tree::List(Vec::new())),
        (None, Some(_)) if rest.is_some() => Some(Tree::empty_map()),
        (None, blank) => blank.cloned(),
    };
    if let Some(filler) = filler.filter(|_| map.get(name).is_none_or(Tree::is_null)) {
        map.insert(name.to_owned(), filler);
    }
    match (map.get_mut(name), rest) {
        (Some(field), Some(rest)) => descend(field, rest, blank, edit),
        (Some(field), None) => edit(field),
        (None, _) => Ok(()),
    }
}

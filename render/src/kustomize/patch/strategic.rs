//! Kustomize's strategic merge, which is not the API server's.
//!
//! It knows only `$patch`, puts the patch's items first in a list, and also walks the parts that the
//! patch does not mention, where it drops fields without a value and repeated items.

use std::collections::BTreeSet;
use std::mem::discriminant;

use crate::kustomize::kinds::{Kinds, Shape};
use crate::kustomize::tree::{Map, Scalar, Tree};

const DIRECTIVE: &str = "$patch";

/// The patched object, unless the patch deletes it.
pub fn merge(object: Tree, patch: Tree, kinds: &Kinds) -> Result<Option<Tree>, String> {
    Merger { kinds }.merge(Some(object), Some(patch), Shape::Unknown)
}

enum Directive {
    Merge,
    Replace,
    Delete,
}

impl Directive {
    fn parse(written: Option<Tree>) -> Result<Self, String> {
        match written.as_ref().map(Tree::text) {
            None | Some("merge") => Ok(Self::Merge),
            Some("replace") => Ok(Self::Replace),
            Some("delete") => Ok(Self::Delete),
            Some(other) => Err(format!("unknown patch strategy `{other}`")),
        }
    }
}

/// Whether a list's item is nothing but a directive, which is then meant for the whole list.
fn is_directive(item: &Tree) -> bool {
    item.get(DIRECTIVE).is_some() && item.entries().count() == 1
}

/// Whether `key` alone tells the items apart, so that without a patch each stays where it is.
fn are_distinct(items: &[Tree], key: &str) -> bool {
    let mut seen = BTreeSet::from([""]);
    items.iter().all(|item| seen.insert(item[key].text()))
}

struct Merger<'a> {
    kinds: &'a Kinds,
}

type Merged = Result<Option<Tree>, String>;

impl<'a> Merger<'a> {
    fn merge(&self, old: Option<Tree>, patch: Option<Tree>, shape: Shape<'a>) -> Merged {
        // An object nested in one of an unknown kind merges by its own kind.
        let own_shape = || {
            old.iter()
                .chain(&patch)
                .find_map(|tree| self.kinds.shape_of(tree))
        };
        let shape = if matches!(shape, Shape::Unknown) {
            own_shape().unwrap_or(shape)
        } else {
            shape
        };
        match (old, patch) {
            (_, Some(patch)) if patch.is_null() => Ok(None),
            (Some(old), patch @ Some(_)) if old.is_null() => self.merge(None, patch, shape),
            (Some(old), Some(patch)) if discriminant(&old) != discriminant(&patch) => Err(format!(
                "the patch has {} where the object has {}",
                patch.shape(),
                old.shape()
            )),
            (Some(Tree::Map(old)), Some(Tree::Map(patch))) => self.maps(Some(old), patch, shape),
            (Some(Tree::Map(old)), None) => self.maps(Some(old), Map::new(), shape),
            (None, Some(Tree::Map(patch))) => self.maps(None, patch, shape),
            (Some(Tree::List(old)), Some(Tree::List(patch))) => {
                self.lists(Some(old), Some(patch), shape)
            }
            (Some(Tree::List(old)), None) => self.lists(Some(old), None, shape),
            (None, Some(Tree::List(patch))) => self.lists(None, Some(patch), shape),
            (Some(Tree::Scalar(old)), Some(Tree::Scalar(patch))) => {
                Ok(Some(Tree::Scalar(Scalar {
                    quoting: old.quoting,
                    ..patch
                })))
            }
            (Some(Tree::Scalar(old)), None) => {
                let is_blank = old.text.is_empty();
                Ok(Some(Tree::Scalar(old)).filter(|old| !(is_blank && old.is_null())))
            }
            (_, patch) => Ok(patch),
        }
    }

    fn maps(&self, old: Option<Map>, mut patch: Map, shape: Shape<'a>) -> Merged {
        let old = match Directive::parse(patch.remove(DIRECTIVE))? {
            Directive::Delete => return Ok(None),
            Directive::Replace => None,
            Directive::Merge => old,
        };
        let is_new = old.is_none();
        let mut merged = Map::new();
        let mut add = |key: String, old: Option<Tree>, patch: Option<Tree>| {
            let shape = shape.child(&key);
            // Where an existing map lacks the list, Kustomize takes its directive for the only item.
            let stray = (patch
                .iter()
                .flat_map(Tree::items)
                .find(|item| is_directive(item)))
            .filter(|_| {
                !is_new && old.as_ref().is_none_or(Tree::is_null) && shape.merge_keys().is_some()
            });
            let value = match stray {
                Some(directive) => Some(Tree::List(vec![directive.clone()])),
                None => self
                    .merge(old, patch, shape)
                    .map_err(|problem| format!("{key}: {problem}"))?,
            };
            merged.extend(value.map(|value| (key, value)));
            Ok::<(), String>(())
        };
        for (key, old) in old.into_iter().flatten() {
            let patch = patch.remove(&key);
            add(key, Some(old), patch)?;
        }
        for (key, patch) in patch {
            add(key, None, Some(patch))?;
        }
        Ok(Some(Tree::Map(merged)))
    }

    fn lists(&self, old: Option<Vec<Tree>>, patch: Option<Vec<Tree>>, shape: Shape<'a>) -> Merged {
        let Some(keys) = shape.merge_keys() else {
            return Ok(patch.or(old).map(Tree::List));
        };
        let mut patch = patch.unwrap_or_default();
        let directive = patch.iter().position(|item| item.get(DIRECTIVE).is_some());
        let directive = directive.filter(|&index| is_directive(&patch[index]));
        let old = match Directive::parse(
            directive.and_then(|index| patch.remove(index).remove(DIRECTIVE)),
        )? {
            Directive::Delete => return Ok(None),
            Directive::Replace => None,
            Directive::Merge => old,
        };
        if keys.is_empty() {
            let mut seen = BTreeSet::new();
            patch.extend(old.into_iter().flatten());
            patch.retain(|item| !item.is_null() && seen.insert(item.text().to_owned()));
            return Ok(Some(Tree::List(patch)));
        }
        if patch.is_empty() && old.as_ref().is_some_and(|old| are_distinct(old, keys[0])) {
            let items = old
                .into_iter()
                .flatten()
                .map(|item| self.merge(Some(item), None, shape.items()));
            return Ok(Some(Tree::List(
                items
                    .filter_map(Result::transpose)
                    .collect::<Result<_, _>>()?,
            )));
        }
        self.keyed_items(old, patch, &keys, shape.items())
            .map(|items| Some(Tree::List(items)))
    }

    fn keyed_items(
        &self,
        old: Option<Vec<Tree>>,
        patch: Vec<Tree>,
        keys: &[&'a str],
        shape: Shape<'a>,
    ) -> Result<Vec<Tree>, String> {
        // A new list is merged with itself.
        let is_new = old.is_none();
        let mut old = old.unwrap_or_else(|| patch.clone());
        for item in old.iter_mut().filter(|_| is_new) {
            item.remove(DIRECTIVE);
        }
        let is_used = |key: &&str| {
            patch
                .iter()
                .chain(&old)
                .any(|item| !item[key].text().is_empty())
        };
        let used: Vec<&str> = keys.iter().copied().filter(is_used).collect();
        let keys = if used.is_empty() { keys } else { &used };
        let mut merged = Vec::new();
        for identity in Identity::all(patch.iter().chain(&old), keys) {
            let position = old.iter().position(|item| identity.finds(item));
            let change = patch.iter().find(|item| identity.finds(item));
            let replaces = change.is_some_and(|change| change[DIRECTIVE].text() == "replace");
            let before = position.filter(|_| !is_new).map(|index| old[index].clone());
            match self
                .merge(before, change.cloned(), shape)?
                .filter(|item| !item.is_empty())
            {
                Some(item) => {
                    if let Some(index) = position.filter(|_| is_new || !replaces) {
                        old[index] = item.clone();
                    }
                    identity.put(item, &mut merged);
                }
                None => old.retain(|item| !item.is_empty() && !identity.covers(item)),
            }
        }
        // What is left of the old list has the last word. Where one key is not enough to tell items
        // apart, it also keeps its own order, after the new items.
        for item in old {
            let present = keys
                .iter()
                .filter_map(|key| Some((*key, item.get(key)?.text().to_owned())));
            let identity = Identity(present.collect());
            if keys.len() > 1 || identity.0.is_empty() {
                merged.retain(|other| !identity.covers(other));
            }
            identity.put(item, &mut merged);
        }
        Ok(merged)
    }
}

/// The text of each key field of an item. It is empty for a field that is left out.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Identity<'a>(Vec<(&'a str, String)>);

impl<'a> Identity<'a> {
    /// In order of appearance. `80` and `80/TCP` are one identity, the fuller one.
    fn all<'t>(items: impl Iterator<Item = &'t Tree>, keys: &[&'a str]) -> Vec<Self> {
        let of = |item: &Tree| {
            Self(
                keys.iter()
                    .map(|key| (*key, item[key].text().to_owned()))
                    .collect(),
            )
        };
        let mut all: Vec<Self> = items.map(of).collect();
        for index in (0..all.len()).filter(|_| keys.len() > 1) {
            if let Some(fuller) = all.iter().find(|other| other.completes(&all[index])) {
                all[index] = fuller.clone();
            }
        }
        let mut seen = BTreeSet::new();
        all.retain(|identity| seen.insert(identity.clone()));
        all
    }

    fn completes(&self, other: &Self) -> bool {
        let pairs = || self.0.iter().zip(&other.0);
        self != other
            && pairs().any(|(mine, theirs)| mine == theirs)
            && pairs().all(|(mine, theirs)| mine == theirs || theirs.1.is_empty())
    }

    /// Whether this is the item to merge: it has the keys that are given.
    fn finds(&self, item: &Tree) -> bool {
        let any_given = self.0.iter().any(|(_, text)| !text.is_empty());
        let mut asked = self
            .0
            .iter()
            .filter(|(_, text)| !(any_given && text.is_empty()));
        asked.all(|(key, text)| item.get(key).is_some_and(|field| field.text() == text))
    }

    /// Whether this is an item to overwrite: it has every key, with the texts that are given.
    fn covers(&self, item: &Tree) -> bool {
        (self.0.iter()).all(|(key, text)| {
            item.get(key)
                .is_some_and(|field| text.is_empty() || field.text() == text)
        })
    }

    fn put(&self, item: Tree, items: &mut Vec<Tree>) {
        match items.iter_mut().find(|other| self.covers(other)) {
            Some(place) => *place = item,
            None => items.push(item),
        }
    }
}

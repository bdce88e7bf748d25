//! From what was read to the tree: types, aliases, merge keys and their limits.

use std::borrow::Cow;

use super::properties::OpenAnchor;
use super::{Parser, Properties, Tree};
use crate::yaml::budget::MAP_NODES;
use crate::yaml::cursor::Mark;
use crate::yaml::resolve::{Meaning, Tag};
use crate::yaml::scalars::Scalar;
use crate::yaml::{Dialect, Error, Key, MAX_ALIASED_NODES, MAX_DEPTH, Style};

/// A node before it is known to be a key or a value.
#[derive(Clone)]
pub(super) enum Content<'a, T> {
    Scalar(Scalar<'a>),
    Collection(T),
    Alias(Box<Anchored<'a, T>>),
}

/// The node that an anchor names.
#[derive(Clone)]
pub(super) struct Anchored<'a, T> {
    content: Content<'a, T>,
    tag: Option<Tag>,
    weight: usize,
    height: usize,
}

pub(super) enum EntryKey {
    Named(Key),
    /// `<<`, at this offset.
    Merge(usize),
}

impl<'a, T: Tree> Parser<'a, T> {
    pub(super) fn descend(&mut self) -> Result<(), Error> {
        self.depth += 1;
        self.grow(1)?;
        self.reach(self.depth)
    }

    fn grow(&mut self, weight: usize) -> Result<(), Error> {
        self.weight += weight;
        self.afford(weight)
    }

    fn afford(&mut self, weight: usize) -> Result<(), Error> {
        let spent = self.budget.spend(weight);
        spent.map_err(|message| self.cursor.error(message))
    }

    fn reach(&mut self, depth: usize) -> Result<(), Error> {
        if depth > MAX_DEPTH {
            return Err(self
                .cursor
                .error(format!("nested deeper than the limit of {MAX_DEPTH}")));
        }
        self.deepest = self.deepest.max(depth);
        Ok(())
    }

    /// Accounts for a copy of an anchored node.
    fn spend(&mut self, weight: usize) -> Result<(), Error> {
        self.alias_budget = self.alias_budget.checked_sub(weight).ok_or_else(|| {
            let limit = MAX_ALIASED_NODES;
            self.cursor.error(format!(
                "excessive aliasing: past the limit of {limit} nodes"
            ))
        })?;
        self.afford(weight)
    }

    pub(super) fn alias(&mut self) -> Result<Content<'a, T>, Error> {
        let start = self.cursor.offset;
        let name = self.anchor_name()?;
        self.cursor.fresh = false;
        self.end = self.cursor.offset;
        let anchored = match self.anchors.get(name) {
            Some(Some(anchored)) => Ok(Box::new(anchored.clone())),
            Some(None) => Err(format!("anchor `{name}` contains itself")),
            // The name is left out, since it may be a password that starts with a star.
            None => Err("unknown anchor: quote the value if it is text".to_owned()),
        };
        let anchored = anchored.map_err(|message| self.cursor.error_at(start, message))?;
        self.spend(anchored.weight)?;
        self.reach(self.depth + anchored.height)?;
        self.weight += anchored.weight;
        Ok(Content::Alias(anchored))
    }

    /// Records the node under its anchor, and looks through an alias.
    fn settle(
        &mut self,
        content: Content<'a, T>,
        properties: Properties<'a>,
    ) -> Result<(Content<'a, T>, Option<Tag>), Error> {
        match content {
            Content::Alias(anchored) if properties.is_empty() => {
                return Ok((anchored.content, anchored.tag));
            }
            Content::Alias(_) => return Err(self.cursor.error("an alias takes no anchor or tag")),
            Content::Scalar(ref scalar) => self.grow(1 + scalar.text.len() / 64)?,
            Content::Collection(_) => {}
        }
        if let Some(anchor) = properties.anchor {
            self.record(anchor, &content, properties.tag)?;
        }
        Ok((content, properties.tag))
    }

    fn record(
        &mut self,
        anchor: OpenAnchor<'a>,
        content: &Content<'a, T>,
        tag: Option<Tag>,
    ) -> Result<(), Error> {
        let (weight, height) = (
            self.weight - anchor.weight,
            self.deepest.saturating_sub(self.depth),
        );
        self.spend(weight)?;
        self.deepest = self.deepest.max(anchor.deepest);
        // An anchor of the same name inside this node was written later, so it stands.
        if let Some(slot @ None) = self.anchors.get_mut(anchor.name) {
            *slot = Some(Anchored {
                content: content.clone(),
                tag,
                weight,
                height,
            });
        }
        Ok(())
    }

    fn meaning(&self, scalar: &Scalar, tag: Option<Tag>) -> Result<Meaning, Error> {
        match tag {
            Some(tag) => Meaning::of_tagged(&scalar.text, tag, self.dialect)
                .map_err(|message| self.cursor.error_at(scalar.start.offset, message)),
            None if scalar.style == Style::Plain => {
                Ok(Meaning::of_plain(&scalar.text, self.dialect))
            }
            None => Ok(Meaning::Text),
        }
    }

    pub(super) fn finish(
        &mut self,
        content: Content<'a, T>,
        properties: Properties<'a>,
    ) -> Result<T, Error> {
        match self.settle(content, properties)? {
            (Content::Scalar(scalar), tag) => {
                let (meaning, offset) = (self.meaning(&scalar, tag)?, scalar.start.offset);
                T::scalar(scalar, |text: Cow<str>| {
                    meaning.into_value(text, self.dialect)
                })
                .map_err(|message| self.cursor.error_at(offset, message))
            }
            (Content::Collection(tree), _) => Ok(tree),
            (Content::Alias(anchored), _) => self.finish(anchored.content, Properties::default()),
        }
    }

    pub(super) fn key(
        &mut self,
        content: Content<'a, T>,
        properties: Properties<'a>,
        start: Mark,
    ) -> Result<EntryKey, Error> {
        let (Content::Scalar(scalar), tag) = self.settle(content, properties)? else {
            let message = "invalid map key: quote a value that starts with `{{`";
            return Err(self.cursor.error_at(start.offset, message));
        };
        let untyped = scalar.style == Style::Plain && tag.is_none();
        if scalar.text == "<<" && (untyped || tag == Some(Tag::Merge)) {
            return Ok(EntryKey::Merge(start.offset));
        }
        let name = match self.dialect {
            Dialect::Kustomize if self.meaning(&scalar, tag)? == Meaning::Text => {
                scalar.text.into_owned()
            }
            Dialect::Kustomize => {
                let message = format!("the key `{}` is not a string: quote it", scalar.text);
                return Err(self.cursor.error_at(start.offset, message));
            }
            Dialect::Helm => (self.meaning(&scalar, tag)?.into_key(scalar.text))
                .map_err(|message| self.cursor.error_at(start.offset, message))?,
        };
        let column = start.column as usize + 1;
        Ok(EntryKey::Named(Key {
            name,
            line: start.line,
            column,
            merged: false,
        }))
    }

    pub(super) fn add_entry(&mut self, key: EntryKey, value: T) -> Result<(), Error> {
        let offset = match key {
            EntryKey::Named(key) => {
                self.entries.push((key, value));
                return Ok(());
            }
            EntryKey::Merge(offset) => offset,
        };
        let mappings = match value.into_entries() {
            Ok(entries) => Some(vec![entries]),
            Err(other) => other.into_items().and_then(|items| {
                items
                    .into_iter()
                    .map(|item| item.into_entries().ok())
                    .collect()
            }),
        };
        let message = "`<<` needs a mapping or a list of mappings";
        let mappings: Vec<_> = mappings.ok_or_else(|| self.cursor.error_at(offset, message))?;
        self.entries.extend(mappings.into_iter().rev().flatten());
        Ok(())
    }

    /// Builds the mapping whose entries start at `base`.
    pub(super) fn close_mapping(&mut self, base: usize, start: Mark) -> Result<T, Error> {
        if self.dialect == Dialect::Kustomize && self.entries.len() > base + 1 {
            let entries = &mut self.entries[base..];
            entries.sort_by_key(|(key, _)| !key.merged);
            refuse_duplicates(
                entries
                    .iter()
                    .map(|(key, _)| key)
                    .filter(|key| !key.merged)
                    .collect(),
            )?;
        }
        if self.entries.len() > base {
            self.grow(MAP_NODES - 1)?;
        }
        self.depth -= 1;
        Ok(T::mapping(self.entries.drain(base..), start, self.end))
    }
}

fn refuse_duplicates(mut keys: Vec<&Key>) -> Result<(), Error> {
    keys.sort_by_key(|key| &key.name);
    match keys
        .array_windows()
        .find(|[first, second]| first.name == second.name)
    {
        Some([first, second]) => Err(Error {
            line: second.line,
            column: second.column,
            message: format!(
                "mapping key `{}` is already defined at line {}",
                first.name, first.line
            ),
        }),
        None => Ok(()),
    }
}

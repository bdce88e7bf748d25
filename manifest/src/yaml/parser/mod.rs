//! One pass of recursive descent from text to a tree, with no tokens or events in between.

mod block;
mod build;
mod flow;
mod properties;
mod tree;

use std::collections::BTreeMap;

use super::cursor::Cursor;
use super::encoding::refuse_control_characters;
use super::scalars::Scalar;
use super::{Budget, Dialect, Error, Key, MAX_ALIASED_NODES};
use build::{Anchored, Content};
use properties::Properties;
use tree::Tree;

pub(super) struct Parser<'a, T> {
    cursor: Cursor<'a>,
    dialect: Dialect,
    /// The entries of all open mappings, innermost last.
    entries: Vec<(Key, T)>,
    /// `None` while the anchor's own node is being read.
    anchors: BTreeMap<&'a str, Option<Anchored<'a, T>>>,
    tag_prefixes: BTreeMap<&'a str, &'a str>,
    /// Where the last node ended.
    end: usize,
    depth: usize,
    /// The greatest depth since the innermost open anchor.
    deepest: usize,
    /// The size of everything built so far, in the unit of [`MAX_ALIASED_NODES`].
    weight: usize,
    alias_budget: usize,
    budget: &'a mut Budget,
}

impl<'a, T: Tree> Parser<'a, T> {
    pub fn new(text: &'a str, dialect: Dialect, budget: &'a mut Budget) -> Result<Self, Error> {
        refuse_control_characters(text)?;
        Ok(Self {
            cursor: Cursor::new(text),
            dialect,
            entries: Vec::new(),
            anchors: BTreeMap::new(),
            tag_prefixes: BTreeMap::new(),
            end: 0,
            depth: 0,
            deepest: 0,
            weight: 0,
            alias_budget: MAX_ALIASED_NODES + text.len(),
            budget,
        })
    }

    pub fn first(mut self) -> Result<T, Error> {
        let document = self.document(true)?;
        self.check_next_token()?;
        Ok(document)
    }

    /// Reads a node that starts with a letter in the first column and goes on to the end.
    pub fn entries_alone(mut self) -> Option<T> {
        self.cursor.skip_to_token().ok()?;
        if self.cursor.column() > 0 || !self.cursor.peek().is_ascii_alphabetic() {
            return None;
        }
        let node = self.block_node(-1, false).ok()?;
        (self.cursor.peek() == 0).then_some(node)
    }

    /// go-yaml looks one token past the first document, and only objects if that is malformed.
    fn check_next_token(&mut self) -> Result<(), Error> {
        let fresh = self.cursor.fresh;
        match self.cursor.peek() {
            b'[' | b'{' | b'*' => {}
            b'|' | b'>' => drop(self.cursor.block_scalar(-1)?),
            b'%' if self.cursor.at_boundary() => drop(self.directives()?),
            _ if self.cursor.at_boundary() => {}
            _ => drop(self.content(-1)?),
        }
        let is_entry = |indicator: &u8| self.cursor.at_indicator(*indicator);
        if !fresh && !self.cursor.fresh && b"-?:".iter().any(is_entry) {
            return Err(self.unexpected("the end of the document"));
        }
        Ok(())
    }

    pub fn all(mut self) -> Result<Vec<T>, Error> {
        let mut documents = Vec::new();
        loop {
            self.cursor.skip_to_token()?;
            if self.cursor.peek() == 0 {
                return Ok(documents);
            }
            documents.push(self.document(documents.is_empty())?);
            while self.cursor.at_marker(b'.') {
                self.skip_marker();
                self.cursor.skip_to_token()?;
            }
        }
    }

    fn document(&mut self, is_first: bool) -> Result<T, Error> {
        self.anchors.clear();
        self.cursor.skip_to_token()?;
        let has_directives = self.directives()?;
        if self.cursor.at_marker(b'-') {
            self.skip_marker();
        } else if has_directives || !is_first || self.cursor.at_marker(b'.') {
            return Err(self.unexpected("`---` or a line indented like the document's first"));
        }
        let document = self.block_node(-1, false)?;
        self.cursor.skip_to_token()?;
        Ok(document)
    }

    fn skip_marker(&mut self) {
        self.cursor.offset += 3;
        self.cursor.fresh = false;
    }

    /// Reads what can be a key: an alias, a flow collection, or a plain or quoted scalar. Before
    /// anything else it reads nothing, and returns `None`.
    fn content(&mut self, parent: isize) -> Result<Option<Content<'a, T>>, Error> {
        let cursor = &mut self.cursor;
        let scalar = match cursor.peek() {
            b'"' | b'\'' => cursor.quoted()?,
            b'[' | b'{' => return Ok(Some(Content::Collection(self.flow_collection(parent)?))),
            b'*' => return self.alias().map(Some),
            b'-' | b'?' | b':' if cursor.is_space(cursor.offset + 1) => return Ok(None),
            b'?' | b':' if cursor.in_flow => return Ok(None),
            b',' | b']' | b'}' | b'&' | b'!' => return Ok(None),
            b'|' | b'>' if !cursor.in_flow => return Ok(None),
            _ if cursor.at_boundary() => return Ok(None),
            reserved @ (b'|' | b'>' | b'%' | b'@' | b'`') => {
                let reserved = char::from(reserved);
                return Err(
                    cursor.error(format!("a value cannot start with `{reserved}`: quote it"))
                );
            }
            _ => cursor.plain(parent)?,
        };
        self.end = scalar.end;
        Ok(Some(Content::Scalar(scalar)))
    }

    /// The content of a node that was left out, just after the last thing read.
    fn nothing(&self) -> Content<'a, T> {
        Content::Scalar(Scalar::empty(self.cursor.mark()))
    }

    fn null(&mut self) -> Result<T, Error> {
        self.finish(self.nothing(), Properties::default())
    }

    #[cold]
    fn unexpected(&self, expected: &str) -> Error {
        let cursor = &self.cursor;
        cursor.error(if !cursor.in_flow && cursor.at_indicator(b':') {
            "mapping values are not allowed in this context: quote the value or fix the indentation"
                .into()
        } else if !cursor.in_flow && cursor.at_indicator(b'-') && !cursor.fresh {
            "block sequence entries are not allowed in this context: start a new line".into()
        } else {
            format!("did not find expected {expected}")
        })
    }
}

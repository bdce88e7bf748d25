//! Collections that are shaped by indentation.

use super::build::{Content, EntryKey};
use super::{Parser, Properties, Tree};
use crate::yaml::Error;
use crate::yaml::cursor::Mark;
use crate::yaml::scalars::Scalar;

impl<'a, T: Tree> Parser<'a, T> {
    /// Reads a node of the collection at column `parent`. In a mapping, a sequence may stand at
    /// that same column.
    pub(super) fn block_node(&mut self, parent: isize, in_mapping: bool) -> Result<T, Error> {
        let before = self.cursor.mark();
        self.end = before.offset;
        // Properties on lines of their own belong to the node; those on a key's line, to the key.
        let mut outer = Properties::default();
        let content = loop {
            self.cursor.skip_to_token()?;
            let (start, fresh) = (self.cursor.mark(), self.cursor.fresh);
            let is_item = self.cursor.at_indicator(b'-');
            let is_text = matches!(self.cursor.peek(), b'|' | b'>');
            let level_with_parent = is_text || is_item && in_mapping;
            if start.column < parent + isize::from(!level_with_parent) || self.cursor.at_boundary()
            {
                break Content::Scalar(Scalar::empty(before));
            }
            if is_text {
                let scalar = self.cursor.block_scalar(parent)?;
                self.end = scalar.end;
                break Content::Scalar(scalar);
            }
            if is_item && fresh {
                break Content::Collection(self.block_sequence(start, parent)?);
            }
            if fresh && self.cursor.at_indicator(b'?') {
                break Content::Collection(self.block_mapping(start, None)?);
            }
            let properties = self.properties()?;
            let at_line_end =
                self.cursor.peek() == b'#' || self.cursor.is_space(self.cursor.offset);
            if at_line_end || matches!(self.cursor.peek(), b'|' | b'>') {
                outer = self.join(outer, properties)?;
                continue;
            }
            let content = match self.content(parent)? {
                Some(content) => content,
                None if properties.is_empty() => return Err(self.unexpected("node content")),
                None => self.nothing(),
            };
            if fresh && self.at_colon_of(start) {
                let key = self.key(content, properties, start)?;
                break Content::Collection(self.block_mapping(start, Some(key))?);
            }
            if !properties.is_empty() {
                outer = self.join(outer, properties)?;
            }
            break content;
        };
        self.finish(content, outer)
    }

    /// Whether a `:` follows that makes a key of what began at `start`.
    pub(super) fn at_colon_of(&mut self, start: Mark) -> bool {
        let cursor = &mut self.cursor;
        if cursor.line != start.line {
            return false;
        }
        cursor.skip_blanks();
        cursor.peek() == b':'
            && (cursor.in_flow || cursor.is_space(cursor.offset + 1))
            && (cursor.offset - start.offset <= 1024
                || cursor.text[start.offset..cursor.offset]
                    .chars()
                    .nth(1024)
                    .is_none())
    }

    fn block_sequence(&mut self, start: Mark, parent: isize) -> Result<T, Error> {
        self.descend()?;
        let mut items = Vec::new();
        loop {
            self.cursor.offset += 1;
            items.push(self.block_node(start.column, false)?);
            if !self.continues(start, "`-`")? {
                break;
            }
            if !self.cursor.at_indicator(b'-') {
                if start.column == parent {
                    break;
                }
                return Err(self.unexpected("`-`: check the indentation"));
            }
        }
        self.depth -= 1;
        Ok(T::sequence(items, start, self.end))
    }

    fn block_mapping(&mut self, start: Mark, mut first: Option<EntryKey>) -> Result<T, Error> {
        self.descend()?;
        let base = self.entries.len();
        loop {
            if first.is_none() && self.cursor.at_indicator(b'?') {
                self.explicit_entry(start)?;
            } else {
                let key = match first.take() {
                    Some(key) => key,
                    None => self.implicit_key(start)?,
                };
                self.cursor.offset += 1;
                self.cursor.fresh = false;
                let value = self.block_node(start.column, true)?;
                self.add_entry(key, value)?;
            }
            if !self.continues(start, "key")? {
                return self.close_mapping(base, start);
            }
        }
    }

    /// Reads a key and stops at its `:`.
    fn implicit_key(&mut self, mapping: Mark) -> Result<EntryKey, Error> {
        let start = self.cursor.mark();
        let properties = self.properties()?;
        let at_line_end = self.cursor.peek() == b'#' || self.cursor.is_space(self.cursor.offset);
        let content = match if at_line_end {
            None
        } else {
            self.content(mapping.column)?
        } {
            Some(content) => content,
            None if properties.is_empty() => {
                return Err(self.unexpected("key: check the indentation"));
            }
            None => self.nothing(),
        };
        if !self.at_colon_of(start) {
            let message = "could not find expected `:` after this key";
            return Err(self.cursor.error_at(start.offset, message));
        }
        self.key(content, properties, start)
    }

    /// Reads `? key`, and `: value` if it follows.
    fn explicit_entry(&mut self, mapping: Mark) -> Result<(), Error> {
        self.cursor.offset += 1;
        self.cursor.skip_to_token()?;
        let start = self.cursor.mark();
        let properties = self.properties()?;
        self.cursor.skip_to_token()?;
        let content = if self.cursor.column() <= mapping.column {
            None
        } else if matches!(self.cursor.peek(), b'|' | b'>') {
            Some(Content::Scalar(self.cursor.block_scalar(mapping.column)?))
        } else {
            self.content(mapping.column)?
        };
        let key = self.key(content.unwrap_or_else(|| self.nothing()), properties, start)?;
        let value = if self.continues(mapping, "`:`")? && self.cursor.at_indicator(b':') {
            self.cursor.offset += 1;
            self.block_node(mapping.column, true)?
        } else {
            self.null()?
        };
        self.add_entry(key, value)
    }

    /// Goes to the next token, and tells whether it is in line with the collection at `start`.
    fn continues(&mut self, start: Mark, entry: &str) -> Result<bool, Error> {
        self.cursor.skip_to_token()?;
        let column = self.cursor.column();
        if column < start.column || self.cursor.at_boundary() {
            Ok(false)
        } else if column == start.column && self.cursor.fresh {
            Ok(true)
        } else {
            Err(self.unexpected(&format!("{entry}: check the indentation and quotes")))
        }
    }
}

//! Collections in brackets, and so JSON.

use super::build::Content;
use super::{Parser, Properties, Tree};
use crate::yaml::Error;
use crate::yaml::cursor::Mark;

impl<'a, T: Tree> Parser<'a, T> {
    pub(super) fn flow_collection(&mut self, parent: isize) -> Result<T, Error> {
        self.descend()?;
        let start = self.cursor.mark();
        let closer = if self.cursor.peek() == b'[' {
            b']'
        } else {
            b'}'
        };
        let was_in_flow = std::mem::replace(&mut self.cursor.in_flow, true);
        let base = self.entries.len();
        let mut items = Vec::new();
        while self.cursor.peek() != closer {
            self.cursor.offset += 1;
            self.cursor.skip_to_token()?;
            if self.cursor.peek() != closer {
                items.extend(self.flow_entry(parent, closer == b'}')?);
                self.cursor.skip_to_token()?;
            }
            if self.cursor.at_boundary() {
                return Err(self
                    .cursor
                    .error_at(start.offset, "this bracket is never closed"));
            }
            if self.cursor.peek() != b',' && self.cursor.peek() != closer {
                return Err(self.unexpected(&format!("`,` or `{}`", char::from(closer))));
            }
        }
        self.cursor.offset += 1;
        self.cursor.in_flow = was_in_flow;
        self.cursor.fresh = false;
        self.end = self.cursor.offset;
        if closer == b'}' {
            return self.close_mapping(base, start);
        }
        self.depth -= 1;
        Ok(T::sequence(items, start, self.end))
    }

    /// Adds an entry to the open mapping, or else returns a sequence's item.
    fn flow_entry(&mut self, parent: isize, in_mapping: bool) -> Result<Option<T>, Error> {
        let explicit = self.cursor.peek() == b'?';
        if explicit {
            self.cursor.offset += 1;
            self.cursor.skip_to_token()?;
        }
        let start = self.cursor.mark();
        let (content, properties) = self.flow_node(parent)?;
        if self.cursor.offset == start.offset {
            if self.cursor.at_boundary() {
                return Ok(None);
            }
            return Err(self.unexpected("node content"));
        }
        let has_value = if explicit {
            self.cursor.skip_to_token()?;
            self.cursor.peek() == b':'
        } else {
            self.at_colon_of(start)
        };
        if !(in_mapping || explicit || has_value) {
            return self.finish(content, properties).map(Some);
        }
        let base = self.entries.len();
        if !in_mapping {
            self.descend()?;
        }
        let key = self.key(content, properties, start)?;
        let value = if has_value {
            self.flow_value(parent)?
        } else {
            self.null()?
        };
        self.add_entry(key, value)?;
        self.close_pair(base, start, in_mapping)
    }

    /// In a sequence, `key: value` is a mapping of its own.
    fn close_pair(
        &mut self,
        base: usize,
        start: Mark,
        in_mapping: bool,
    ) -> Result<Option<T>, Error> {
        if in_mapping {
            Ok(None)
        } else {
            self.close_mapping(base, start).map(Some)
        }
    }

    fn flow_value(&mut self, parent: isize) -> Result<T, Error> {
        self.cursor.offset += 1;
        self.cursor.skip_to_token()?;
        let (content, properties) = self.flow_node(parent)?;
        self.finish(content, properties)
    }

    fn flow_node(&mut self, parent: isize) -> Result<(Content<'a, T>, Properties<'a>), Error> {
        let mut properties = Properties::default();
        while matches!(self.cursor.peek(), b'&' | b'!') {
            let more = self.properties()?;
            properties = self.join(properties, more)?;
            self.cursor.skip_to_token()?;
        }
        let content = self.content(parent)?;
        Ok((content.unwrap_or_else(|| self.nothing()), properties))
    }
}

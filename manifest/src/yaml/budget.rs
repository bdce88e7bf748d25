//! Bounds the memory that parsing takes: a few bytes of text can stand for a map of 700.

use serde_json::{Map, Value};

use super::{Dialect, Error, Parser, decode};

/// How many keys, values, lists and maps one reading may build, with the copies that aliases make.
/// Every 64 bytes of text count as one more, and a map that is not empty as four.
pub const MAX_NODES: usize = 1_000_000;

/// What a map counts for: it has room for eleven entries from its first.
pub(super) const MAP_NODES: usize = 4;

/// The nodes that one or several texts may have in all. The default is [`MAX_NODES`].
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    limit: usize,
    spent: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(MAX_NODES)
    }
}

impl Budget {
    /// A budget of `limit` nodes.
    pub fn new(limit: usize) -> Self {
        Self { limit, spent: 0 }
    }

    /// The nodes counted so far.
    pub fn spent(&self) -> usize {
        self.spent
    }

    /// Counts nodes, and names the limit if they are too many.
    #[inline]
    pub fn spend(&mut self, nodes: usize) -> Result<(), String> {
        self.spent += nodes;
        if self.spent > self.limit {
            return Err(format!("past the limit of {} nodes in all", self.limit));
        }
        Ok(())
    }

    /// Counts as many nodes as a JSON text can have, before another parser reads it.
    pub fn spend_on_json(&mut self, text: &[u8]) -> Result<(), String> {
        let nodes = |&byte: &u8| {
            u8::from(byte == b'{') * MAP_NODES as u8
                + u8::from((byte == b'[') | (byte == b',') | (byte == b':'))
        };
        // Sums that fit a byte are vectorised.
        let sums = text
            .chunks(32)
            .map(|chunk| chunk.iter().map(nodes).sum::<u8>());
        self.spend(sums.map(usize::from).sum())
    }

    /// Like [`parse`](super::parse), within what is left.
    pub fn parse(&mut self, source: &[u8]) -> Result<Value, Error> {
        Parser::new(&decode(source)?, Dialect::Helm, self)?.first()
    }

    /// Reads a text that is nothing but unindented entries of a map. Two such texts, the first ending
    /// in a line break, have the same entries apart as in a row.
    pub fn parse_entries(&mut self, text: &str) -> Option<Map<String, Value>> {
        match Parser::new(text, Dialect::Helm, self)
            .ok()?
            .entries_alone()?
        {
            Value::Object(entries) => Some(entries),
            _ => None,
        }
    }
}

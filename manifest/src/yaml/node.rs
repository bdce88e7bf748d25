//! Documents that remember where each part was written.

use std::fmt::Display;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Error;

/// A value and its place. An alias is a copy of its anchor's node, place included.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// What was written.
    pub kind: Kind,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in bytes.
    pub column: usize,
    /// Byte offsets in the [decoded](super::decode) text: with quotes, without anchor and tag.
    pub span: Range<usize>,
}

/// The three shapes of a [`Node`].
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A null, boolean, number or string.
    Scalar {
        /// What it means.
        value: Value,
        /// How it is spelled, after unquoting and folding: `1.10` where the value is 1.1.
        text: String,
        /// How it is quoted.
        style: Style,
    },
    /// A list.
    Sequence(Vec<Node>),
    /// Every entry, with `<<` expanded. Of equal keys the last one counts.
    Mapping(Vec<(Key, Node)>),
}

/// How a scalar is quoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `text`
    Plain,
    /// `'text'`
    SingleQuoted,
    /// `"text"`
    DoubleQuoted,
    /// `|`
    Literal,
    /// `>`
    Folded,
}

/// A mapping's key and its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// The key in JSON: `on` is `true` in Helm's dialect.
    pub name: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in bytes.
    pub column: usize,
    /// Whether `<<` brought it in.
    pub merged: bool,
}

impl Node {
    /// The node without positions.
    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar { value, .. } => value.clone(),
            Kind::Sequence(items) => items.iter().map(Self::to_value).collect(),
            Kind::Mapping(entries) => Value::Object(
                entries
                    .iter()
                    .map(|(key, node)| (key.name.clone(), node.to_value()))
                    .collect(),
            ),
        }
    }

    /// Reads the node into a type. An error points at the node's start.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(self.to_value()).map_err(|error| self.error(error))
    }

    /// An error at this node.
    pub fn error(&self, message: impl Display) -> Error {
        Error {
            line: self.line,
            column: self.column,
            message: message.to_string(),
        }
    }

    /// A mapping's entry of that name.
    pub fn entry(&self, name: &str) -> Option<&(Key, Node)> {
        self.entries().iter().rfind(|(key, _)| key.name == name)
    }

    /// A mapping's value of that name.
    pub fn get(&self, name: &str) -> Option<&Node> {
        self.entry(name).map(|(_, node)| node)
    }

    /// A mapping's entries, overridden ones too. Other nodes have none.
    pub fn entries(&self) -> &[(Key, Node)] {
        match &self.kind {
            Kind::Mapping(entries) => entries,
            _ => &[],
        }
    }

    /// A sequence's items. Other nodes have none.
    pub fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::Sequence(items) => items,
            _ => &[],
        }
    }

    /// A scalar's spelling, whatever its type.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// Whether the node is null or left empty.
    pub fn is_null(&self) -> bool {
        matches!(
            self.kind,
            Kind::Scalar {
                value: Value::Null,
                ..
            }
        )
    }
}
